"""What `context` sends from a memory of a few everyday facts: see `benchmarks.everyday`.

python -m benchmarks.small_memories --folds folds
"""

import argparse
import random
from itertools import product
from pathlib import Path

from backstory import Backstory, Memory
from benchmarks import datasets, everyday, fit, scoring
from benchmarks.datasets import History
from benchmarks.scoring import Table

SIZES = (2, 30)


def figures(memory: Memory, history: History, unrelated: str) -> dict[str, float]:
    [question] = history.questions
    hits = memory.context(question.text, budget=8000, now=question.now).receipt.recalled
    found = scoring.arrived(history, question, "\n".join(hit.text for hit in hits))
    result = {
        "all arrives": found == question.evidence,
        "other quotes": (len(hits) - len(found)) / 100,  # A count, in a table of percentages.
        "unrelated: nothing": not memory.context(unrelated, budget=8000, now=question.now).receipt.recalled,
    }
    return result | ({"stale only": found == question.stale} if question.stale else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--folds", type=Path, help="the folder that `benchmarks.fit --folds` wrote")
    options = parser.parse_args()
    table = Table("case", "state")
    with Backstory(":memory:", background=False) as store:
        for number, case in enumerate(everyday.cases()):
            if options.folds:
                store._wiring.engine.finder.weights = fit.held_out(options.folds, case.fold)
            chance = random.Random(number)
            for size, again in product(SIZES, (False, True)):
                history = everyday.history(case, chance, size=size, asked_before=again)
                user = f"{number} {size} {again}"
                datasets.fill(store.user(user), history)
                for state in ("at once", "caught up"):
                    scored = figures(store.user(user, mode="read"), history, chance.choice(case.unrelated))
                    table.add(("asked before" if again else case.kind, state), scored)
                    store.catch_up()
    table.show()


if __name__ == "__main__":
    main()
