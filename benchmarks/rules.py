"""Do spoken instructions reach the window, and does ordinary chat stay ordinary?

python -m benchmarks.rules DATA/beam DATA/locomo
"""

import argparse
from collections import defaultdict
from pathlib import Path

from backstory import Backstory, Memory
from benchmarks import datasets

BUDGET = 8_000


def reached(memory: Memory, history: datasets.History) -> list[tuple[float, float]]:
    """For each instruction-following question, asked in a new chat: the share of its evidence in the window,
    and the share that is there as a rule."""
    shares = []
    rules = [note.text for note in memory.notes() if note.pinned]
    for question in history.questions:
        if question.category == "instruction_following" and question.evidence:
            window = memory.context(question.text, budget=BUDGET, now=question.now).messages[0]["content"]
            texts = [history.text(place).strip() for place in question.evidence]
            shown = [text for text in texts if text[:300] in window]
            shares.append((len(shown) / len(texts), sum(text in rules for text in shown) / len(texts)))
    return shares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--show", action="store_true", help="print every rule that was found")
    arguments = parser.parse_args()
    shares, turns, rules = defaultdict(list), defaultdict(int), defaultdict(set)
    for history in (history for path in arguments.data for history in datasets.load(path)):
        with Backstory(":memory:", background=False) as store:
            memory = store.user("user")
            datasets.fill(memory, history)
            turns[history.dataset] += sum(
                m["role"] == "user" for chat in history.chats for m in chat.messages
            )
            rules[history.dataset] |= {(history.name, note.text) for note in memory.notes(ended=True)}
            shares[history.dataset] += reached(store.user("user", mode="read"), history)
    for dataset, count in turns.items():
        print(f"{dataset}: {len(rules[dataset])} rules in {count:,} users' turns", end="")
        print(f" ({1000 * len(rules[dataset]) / count:.2f} per 1,000)")
        if asked := shares[dataset]:
            arrived, as_rule = (sum(column) / len(asked) for column in zip(*asked, strict=True))
            print(
                f"  {len(asked)} instruction questions: {arrived:.1%} of evidence arrives, {as_rule:.1%} as a rule"
            )
        for _, text in sorted(rules[dataset]) if arguments.show else []:
            print(f"    {text}")


if __name__ == "__main__":
    main()
