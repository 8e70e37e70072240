"""How much of a long chat's input a provider can cache, and what a window costs to build.

    python -m benchmarks.window DATA/beam/100K

The chat's words come from the data set, cut to fixed sizes, so that recall has real matter to find.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from backstory import Backstory
from backstory.text.o200k import ENCODING as O200K
from benchmarks import datasets

SYSTEM, MESSAGE, REPLY, TURNS, BUDGET = 500, 60, 250, 150, 16_000


def pieces(history: datasets.History, role: str, size: int) -> Iterator[str]:
    """The role's words, in order, in pieces of `size` tokens."""
    tokens: list[int] = []
    for message in (m for chat in history.chats for m in chat.messages if m["role"] == role):
        tokens += O200K.encode_ordinary(message["content"] + " ")
        while len(tokens) >= size:
            yield O200K.decode(tokens[:size])
            tokens = tokens[size:]


def cost(messages: list[dict[str, str]]) -> int:
    return sum(4 + len(O200K.encode_ordinary(message["content"])) for message in messages)


def chat(store: Backstory, history: datasets.History) -> str:
    memory = store.user(history.name)
    sent = [{"role": "system", "content": next(pieces(history, "assistant", SYSTEM))}]
    turns = zip(
        range(TURNS), pieces(history, "user", MESSAGE), pieces(history, "assistant", REPLY), strict=False
    )
    previous, sizes, cached, seconds, compactions, recalls = [], [], 0, [], 0, 0
    for _, message, reply in turns:
        sent.append({"role": "user", "content": message})
        started = time.process_time()
        context = memory.context(sent, budget=BUDGET)
        seconds.append(time.process_time() - started)
        context.record(reply)
        sent.append({"role": "assistant", "content": reply})
        store.catch_up()

        pairs = zip(context.messages, previous, strict=False)
        cached += cost([now for now, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)])
        sizes.append(cost(context.messages) + 3)
        previous = context.messages
        compactions += context.receipt.compaction is not None
        recalls += bool(context.receipt.recalled)
    return (
        f"{history.name:>10} {len(sizes):6} {max(sizes):8,} {cached / sum(sizes):9.1%} {compactions:12} "
        f"{recalls:8} {statistics.median(seconds) * 1000:7.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    print(f"{'chat':>10}  turns  largest unchanged  compactions  recalls  CPU ms")
    with tempfile.TemporaryDirectory() as folder, Backstory(Path(folder, "w.db"), background=False) as store:
        for history in datasets.load(parser.parse_args().data):
            print(chat(store, history), flush=True)


if __name__ == "__main__":
    main()
