"""The CPU time of a whole turn, `context` and `record`, in this checkout and in another release.

    python -m benchmarks.turns DATA/locomo --release FOLDER

Each version runs in a process of its own, on a store that it filled itself. They take turns, so that whatever else
the machine is doing falls on both alike. Release `0239b07` needs `pip install bpe-openai`.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count, cycle, islice, product
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import datasets
from benchmarks.scoring import print_table

STORED = 10_000
TURNS_PER_CHAT = 5
LINES_PER_RESULT = 15

_HERE = Path(__file__).resolve().parent
Messages = list[dict[str, Any]]


class Case(NamedTuple):
    name: str
    length: int
    """Of its requests, on average."""
    turns_are_tools: bool = False
    past_is_tools: bool = False
    budget: int = 16_000


SHORT, LONG = Case("10 messages", 10), Case("2,000 messages", 2_000)
CASES = (
    SHORT,
    Case("200 messages", 200),
    LONG,
    Case("a tool's result after 200 messages", 200, turns_are_tools=True),
    Case("a tool's result after 100 others", 200, turns_are_tools=True, past_is_tools=True, budget=180_000),
)


class Player:
    """`turns_player.py`, running on one version's source."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def __call__(self, **order: object) -> dict[str, float]:
        print(json.dumps(order), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


def environment(checkout: Path) -> dict[str, str]:
    return os.environ | {"PYTHONPATH": str(checkout / "src")}


@contextmanager
def player(checkout: Path, store: Path) -> Iterator[Player]:
    command = [sys.executable, "-P", str(_HERE / "turns_player.py"), str(store)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment(checkout)
    ) as process:
        yield Player(process)


def chat(texts: Iterator[str], length: int) -> Messages:
    return [{"role": role, "content": next(texts)} for role in islice(cycle(("user", "assistant")), length)]


def material(data: str) -> tuple[list[str], list[str]]:
    """A data set's messages, and its questions."""
    histories = list(datasets.load(data))
    said = [m["content"] for history in histories for each in history.chats for m in each.messages]
    return said, [question.text for history in histories for question in history.questions]


def numbered(said: list[str], first: int) -> Iterator[str]:
    """Without numbers, a chat would be recognised as the stored one that it repeats."""
    return (f"{text} ({serial})" for serial in count(first) for text in said)


def stores(
    release: Path | None, said: list[str], folder: Path, kept: Path | None
) -> Iterator[tuple[str, Path, Path]]:
    """For each version: its name, its checkout, and a fresh copy in `folder` of a store that it filled."""
    for name, checkout in ({"this": _HERE.parent} | ({"release": release} if release else {})).items():
        if not (filled := Path(kept or folder, f"{name}-filled.db")).exists():
            texts = numbered(said, 1)
            with player(checkout, filled) as play:
                for number in range(STORED // 50):
                    play(earlier=chat(texts, 50), conversation=f"earlier-{number}")
        yield name, checkout, shutil.copy(filled, folder / f"{name}.db")


def requests(
    texts: Iterator[str], questions: Iterator[str], case: Case, turns: int
) -> Iterator[tuple[Messages, dict[str, Any]]]:
    """Each request of a chat, and its reply. The first records the chat's past."""
    past = max(case.length // 2 - turns // 2 - 1, 0)
    messages = [] if case.past_is_tools else chat(texts, 2 * past)
    for turn in range(-past if case.past_is_tools else 0, turns + 1):
        if calls := messages and messages[-1].get("tool_calls"):
            result = "\n".join(islice(texts, LINES_PER_RESULT))
            messages.append({"role": "tool", "tool_call_id": calls[0]["id"], "content": result})
        else:
            messages.append({"role": "user", "content": next(questions)})
        reply: dict[str, Any] = {"role": "assistant", "content": next(texts)}
        if case.turns_are_tools:
            function = {"name": "look_up", "arguments": json.dumps({"page": turn})}
            reply["tool_calls"] = [{"id": f"call_{turn}", "type": "function", "function": function}]
        if turn >= 0:
            yield messages, reply
        messages.append(reply)


def measure(
    players: list[Player], texts: Iterator[str], questions: Iterator[str], chats: int
) -> dict[Case, list[list[dict[str, float]]]]:
    """By case: for each turn, what each player reports."""
    results = defaultdict(list)
    for number, case in product(range(chats), CASES):
        if case == LONG and number:
            continue  # One chat of more turns, or the store would double.
        turns = TURNS_PER_CHAT * (chats if case == LONG else 1)
        for turn, (messages, reply) in enumerate(requests(texts, questions, case, turns)):
            spent = [play(messages=messages, reply=reply, budget=case.budget) for play in players]
            results[case] += [spent] if turn else []
    return results


def report(results: dict[Case, list[list[dict[str, float]]]]) -> None:
    rows, medians = [], {}
    for case, turns in results.items():
        sides = list(zip(*turns, strict=True))
        medians[case] = [statistics.median(turn["turn"] for turn in side) for side in sides]
        whole = [statistics.mean(turn["turn"] + turn["jobs"] for turn in side) for side in sides]
        recalls = "/".join(str(sum(turn["recalled"] for turn in side)) for side in sides)
        rows.append([case.name, str(len(turns)), recalls, *_compared(medians[case]), *_compared(whole)])
    compared = ["release", "ratio"] if len(medians[LONG]) > 1 else []
    print_table(["", "turns", "with quotes", "median ms", *compared, "mean with jobs", *compared], rows)
    growth = (f"{long / short:.1f} times" for long, short in zip(medians[LONG], medians[SHORT], strict=True))
    print(f"{LONG.name} against {SHORT.length}:", ", release ".join(growth))


def _compared(seconds: list[float]) -> list[str]:
    return [*(f"{each * 1000:.1f}" for each in seconds), *(f"{seconds[0] / s:.2f}" for s in seconds[1:])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", help="a data set, for its messages and questions")
    parser.add_argument("--release", type=Path, help="a checkout to compare with")
    parser.add_argument("--chats", type=int, default=8)
    parser.add_argument("--stores", type=Path, help="keep the filled stores in this folder, for later runs")
    options = parser.parse_args()
    said, questions = material(options.data)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        players = [
            stack.enter_context(player(checkout, store))
            for _, checkout, store in stores(options.release, said, Path(folder), options.stores)
        ]
        report(measure(players, numbered(said, STORED), cycle(questions), options.chats))


if __name__ == "__main__":
    main()
