"""A filtered search beside a plain one, in one user's 100,000 messages.

    python -m benchmarks.filters DATA/locomo

Every message has metadata of its own, which is the worst case, and no filter is used twice where it can vary. The
messages are the given sets' turns, repeated with a serial number. Times are CPU time, with each query put to both
in turn, before the messages' sentence vectors are made. On words alone a plain search is at its quickest.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from backstory import Backstory, Memory
from benchmarks import datasets
from benchmarks.scale_player import BATCH, batches, cpu
from benchmarks.scoring import print_table

QUERIES = 30


def labels(n: int) -> dict[str, Any]:
    lot = n * 7919 % 1000
    return {
        "region": "eu" if lot == 0 else "us" if lot <= 900 else "uk",
        "lot": lot + n / 1e7,
        "order": f"{lot:03}-{n:06}",
        "tags": [f"lot-{lot}", "open" if lot < 900 else "closed"],
    }


# Each is made from the query's number.
FILTERS: dict[tuple[str, str], Callable[[int], dict[str, Any]]] = {
    ("equal", "0.1%"): lambda n: {"region": "eu"},
    ("equal", "90%"): lambda n: {"region": "us"},
    ("range of numbers", "0.1%"): lambda n: {"lot": {"gte": n, "lt": n + 1}},
    ("range of numbers", "90%"): lambda n: {"lot": {"gte": n, "lt": n + 900}},
    ("range of strings", "90%"): lambda n: {"order": {"gte": f"{n:03}", "lt": f"{n + 900}"}},
    ("item of a list", "0.1%"): lambda n: {"tags": {"contains": f"lot-{n}"}},
    ("part of a string", "0.1%"): lambda n: {"order": {"contains": f"{n:03}-"}},
    ("OR and NOT", "90%"): lambda n: {"OR": [{"region": {"in": ["eu", None]}}, {"NOT": {"tags": "closed"}}]},
}


def ratio(
    memory: Memory, queries: list[str], make: Callable[[int], dict[str, Any]], *, writing: bool
) -> list[str]:
    memory.search(queries[0], filters=make(0))
    spent = {False: 0.0, True: 0.0}
    for n, query in enumerate(queries):
        for filtered in (True, False) if n % 2 else (False, True):
            if writing:
                memory.add(f"Note {n}.", conversation="latest", metadata=labels(n))
            spent[filtered] += cpu(memory.search, query, filters=make(n) if filtered else None)
    return [f"{1000 * spent[False] / len(queries):.1f}", f"{spent[True] / spent[False]:.2f}x"]


def measure(location: Path, queries: list[str], embeddings: str | None) -> None:
    with Backstory(location, background=False, embeddings=embeddings) as store:
        memory = store.user("reader")
        plain, filtered = cpu(memory.search, queries[0]), cpu(memory.search, queries[0], filters={"lot": 0})
        rows = [
            [
                *case,
                *ratio(memory, queries, make, writing=False),
                *ratio(memory, queries[::3], make, writing=True),
            ]
            for case, make in FILTERS.items()
        ]
    print(
        f"embeddings={embeddings}: the first search takes {plain:.2f} s, and the first filter {filtered:.2f} s."
    )
    print_table(["filter", "matches", "plain, ms", "filtered", "plain after a write, ms", "filtered"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--messages", type=int, default=100_000)
    options = parser.parse_args()
    histories = [history for path in options.data for history in datasets.load(path)]
    texts = [m["content"] for history in histories for chat in history.chats for m in chat.messages]
    queries = [question.text for history in histories for question in history.questions]
    queries = queries[:: len(queries) // QUERIES or 1][:QUERIES]
    with tempfile.TemporaryDirectory() as scratch:
        location = Path(scratch, "store.db")
        with Backstory(location, background=False, spoken_rules=False) as store:
            for number, batch in enumerate(batches(texts, options.messages)):
                said = enumerate(batch, number * BATCH)
                messages = [{"role": "user", "content": text, "metadata": labels(n)} for n, text in said]
                store.user("reader").add(messages, conversation=f"c{number}")
        for embeddings in (None, "english"):
            measure(location, queries, embeddings)


if __name__ == "__main__":
    main()
