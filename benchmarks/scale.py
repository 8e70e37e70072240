"""One user with very many messages, beside another release and SQLite's FTS5 on the same ones.

    python -m benchmarks.scale DATA/longmemeval --messages 100000 --release FOLDER --fts5

The messages are the people's turns of the given sets, repeated as needed with a serial number in each, and the
queries are the sets' questions. Each version fills a store of its own, with spoken rules off, finishes its
background work, and searches once. Random vectors stand in for the stored ones, which would take hours to compute;
queries get real ones. Times are CPU time, and each phase runs in a process of its own.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import datasets
from benchmarks.baselines import any_word
from benchmarks.scale_player import Figures
from benchmarks.scoring import print_table
from benchmarks.turns import environment

QUERIES = 60

_HERE = Path(__file__).resolve().parent


def material(paths: list[str]) -> tuple[list[str], list[str]]:
    """The sets' distinct user turns, and a sample of their questions."""
    texts: dict[str, None] = {}
    queries: list[str] = []
    for history in (history for path in paths for history in datasets.load(path)):
        if asked := [question.text for question in history.questions if question.evidence]:
            texts |= {
                m["content"]: None for chat in history.chats for m in chat.messages if m["role"] == "user"
            }
            queries += asked
    return list(texts), queries[:: len(queries) // QUERIES or 1]


def play(checkout: Path, phase: str, store: Path, **given: object) -> Figures:
    command = [sys.executable, "-P", str(_HERE / "scale_player.py"), phase]
    order = json.dumps({"path": str(store), **given})
    return json.loads(subprocess.check_output(command, input=order, text=True, env=environment(checkout)))


def measure(checkout: Path, filled: Path, scratch: Path, **given: object) -> Figures:
    """A store that is filled already gives no figure for writing. The first search is the median of three."""
    figures = {} if filled.exists() else play(checkout, "write", filled, **given)
    play(checkout, "catch_up", filled, **given)
    starts = sorted((play(checkout, "start", filled, **given) for _ in range(3)), key=lambda f: [*f.values()])
    return figures | starts[1] | play(checkout, "read", shutil.copy(filled, scratch / "copy.db"), **given)


def report(count: int, columns: dict[str, Figures]) -> None:
    def cell(figures: Figures, name: str) -> str:
        ratio = f" (this: {ours[name] / figures[name]:.2f}x)" if figures is not ours else ""
        return f"{figures[name]:,.2f}{ratio}"

    ours = columns["this"]
    rows = [[name, *(cell(c, name) if name in c else "" for c in columns.values())] for name in ours]
    print_table([f"{count:,} messages", *columns], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--release", type=Path, help="a checkout to compare with")
    parser.add_argument("--fts5", action="store_true", help="compare with FTS5")
    parser.add_argument("--stores", type=Path, help="keep the filled stores in this folder, for later runs")
    options = parser.parse_args()
    texts, queries = material(options.data)
    given = {"texts": texts, "count": options.messages}
    checkouts = {"this": _HERE.parent} | ({"release": options.release} if options.release else {})
    columns = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, checkout in checkouts.items():
            filled = Path(options.stores or scratch, f"{name}-{options.messages}.db")
            columns[name] = measure(checkout, filled, Path(scratch), queries=queries, **given)
        if options.fts5:
            store = Path(scratch, "fts5.db")
            columns["FTS5"] = play(_HERE.parent, "fts5", store, queries=[*map(any_word, queries)], **given)
    report(options.messages, columns)


if __name__ == "__main__":
    main()
