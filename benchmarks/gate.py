"""What the gate in `context` lets through: evidence for real questions, and tokens for unrelated turns.

    python -m benchmarks.gate DATA/locomo DATA/longmemeval DATA/beam DATA/prefeval --folds folds

Each turn opens a new chat in mode "read". `recall` is given the tokens that the window allows its own recall.
"""

import random

from backstory import Memory
from benchmarks import accuracy, datasets, everyday, scoring
from benchmarks.datasets import History
from benchmarks.scoring import Table

WINDOW = 8000
RECALL = 2000
UNRELATED_PER_QUESTION = 2


def score(table: Table, state: str, history: History, memory: Memory, fold: int) -> None:
    row = (history.dataset, state)
    questions = [question for question in history.questions if question.evidence]
    for question in questions:
        context = memory.context(
            [{"role": "user", "content": question.text}], budget=WINDOW, now=question.now
        )
        sent = "\n".join(str(message["content"]) for message in context.messages)
        recalled = memory.recall(question.text, budget=RECALL, now=question.now).text
        figures = {
            f"by {name}": len(scoring.arrived(history, question, text)) / len(question.evidence)
            for name, text in (("recall", recalled), ("context", sent))
        }
        table.add(row, figures)
        table.add(row, {"tokens": context.tokens}, scale=1)

    chance = random.Random(history.name)
    for kind in ("small_talk", "unrelated"):
        texts = everyday.REQUESTS[kind][fold :: everyday.FOLDS]
        for text in chance.sample(texts, min(len(texts), UNRELATED_PER_QUESTION * len(questions))):
            context = memory.context([{"role": "user", "content": text}], budget=WINDOW, now=questions[0].now)
            name = kind.replace("_", " ")
            table.add(row, {f"{name}: nothing": not context.receipt.recalled})
            table.add(row, {f"{name}: tokens": context.receipt.parts.get("recall", 0)}, scale=1)


def main() -> None:
    table = Table("set", "state")
    with accuracy.stores(accuracy.arguments(__doc__).parse_args()) as each:
        for fold, history, store in each:
            datasets.fill(store.user("reader"), history)
            memory = store.user("reader", mode="read")
            score(table, "at once", history, memory, fold)
            store.catch_up()
            score(table, "caught up", history, memory, fold)
    table.show()


if __name__ == "__main__":
    main()
