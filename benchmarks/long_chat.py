"""The main job at full size: import one very long chat, then ask its questions through `context`.

    python -m benchmarks.long_chat DATA/beam/1M

Each question is asked in a new chat, and at the end of the whole history, as a client that resends it would.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from statistics import fmean, median
from typing import Any

from backstory import Backstory, Memory
from backstory.text.tokens import count
from benchmarks import datasets, scoring
from benchmarks.datasets import History
from benchmarks.scale_player import cpu, peak_memory

BUDGET = 8000


def ask(memory: Memory, history: History, earlier: list[dict[str, Any]]) -> list[str]:
    seconds, tokens, shares = [], [], []
    for question in history.questions:
        messages = [*earlier, {"role": "user", "content": question.text}]
        start = time.process_time()
        context = memory.context(messages, budget=BUDGET, now=question.now)
        seconds.append(time.process_time() - start)
        sent = "\n".join(message["content"] for message in context.messages)
        tokens.append(count(sent))
        if question.evidence:
            shares.append(len(scoring.arrived(history, question, sent)) / len(question.evidence))
    figures = (1000 * median(seconds), 1000 * max(seconds), max(tokens), 100 * fmean(shares))
    return [f"{figure:,.0f}" for figure in figures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("beam")
    history = next(datasets.load(parser.parse_args().beam))
    whole = [message for chat in history.chats for message in chat.messages]
    dated = [message | {"at": chat.at.isoformat()} for chat in history.chats for message in chat.messages]
    print(f"{len(whole):,} messages, {sum(count(message['content']) for message in whole):,} tokens")
    with (
        tempfile.TemporaryDirectory() as scratch,
        Backstory(Path(scratch, "store.db"), background=False) as store,
    ):
        (file := Path(scratch, "chat.json")).write_text(json.dumps(dated))
        print(f"import: {cpu(store.user('reader').load, file):.1f} CPU-s")
        memory = store.user("reader", mode="read")
        rows = [["in a new chat, at once", *ask(memory, history, [])]]
        print(f"sentence vectors: {cpu(store.catch_up):.1f} CPU-s")
        rows.append(["in a new chat, caught up", *ask(memory, history, [])])
        rows.append(["after the whole history", *ask(memory, history, whole)])
        print(f"store: {sum(path.stat().st_size for path in Path(scratch).glob('store.db*')) / 2**20:.0f} MB")
    print(f"peak memory: {peak_memory():.0f} MB\n")
    scoring.print_table(["asked", "median CPU-ms", "longest", "most tokens sent", "evidence sent, %"], rows)


if __name__ == "__main__":
    main()
