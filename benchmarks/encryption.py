"""What encryption adds to a warm search: the same history in a plain store and an encrypted one, in turns.

python -m benchmarks.encryption DATA/locomo
"""

import argparse
import tempfile
import time
from pathlib import Path

from backstory import Backstory
from benchmarks import datasets

ROUNDS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    history = next(datasets.load(parser.parse_args().data))
    with (
        tempfile.TemporaryDirectory() as folder,
        Backstory(Path(folder, "plain.db"), background=False) as plain,
        Backstory(Path(folder, "locked.db"), background=False, encryption_key="benchmark") as locked,
    ):
        seconds = {}
        for store in (plain, locked):
            memory = store.user("user")
            datasets.fill(memory, history)
            store.catch_up()
            for question in history.questions:
                memory.search(question.text, now=question.now)
            seconds[memory] = 0.0
        for round in range(ROUNDS):
            for number, question in enumerate(history.questions):
                # Whichever goes second finds the query's words cached, so they take turns.
                for memory in list(seconds)[:: 1 if (round + number) % 2 else -1]:
                    started = time.process_time()
                    memory.search(question.text, now=question.now)
                    seconds[memory] += time.process_time() - started
    without, with_key = seconds.values()
    print(
        f"{ROUNDS * len(history.questions)} searches: {with_key / without:.3f} times the CPU time when encrypted"
    )


if __name__ == "__main__":
    main()
