"""The figures by which recall is scored. They see only what `search` and `recall` return."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from benchmarks.datasets import History, Place, Question

ENOUGH = 300
"""A message counts as recalled if the text holds all of it, or this many characters of it in a row."""


def holds(text: str, message: str) -> bool:
    message = message.strip()
    if len(message) <= ENOUGH:
        return message in text
    # Any stretch that is long enough holds one of these shorter ones whole, so most messages are ruled out fast.
    half = ENOUGH // 2
    return any(
        message[start : start + ENOUGH] in text
        for anchor in range(0, len(message), half)
        if message[anchor : anchor + half] in text
        for start in range(max(0, anchor - half), min(anchor, len(message) - ENOUGH) + 1)
    )


def arrived(history: History, question: Question, text: str) -> set[Place]:
    return {place for place in question.evidence if holds(text, history.text(place))}


def score(
    history: History, question: Question, ranking: Sequence[Place], texts: Mapping[int, str]
) -> dict[str, float]:
    """The figures that apply to this question. `texts` is what was recalled, by budget."""
    evidence = question.evidence
    figures = {"top 10": len(evidence & set(list(dict.fromkeys(ranking))[:10])) / len(evidence)}
    for budget, text in texts.items():
        figures[f"within {budget:,}"] = len(arrived(history, question, text)) / len(evidence)
    if question.chats:
        figures["all in 5"] = question.chats <= set(list(dict.fromkeys(chat for chat, _ in ranking))[:5])
    text = texts[max(texts)]
    answer = question.answer.casefold()
    if answer and any(answer in history.text(place).casefold() for place in evidence):
        figures["answer kept"] = answer in text.casefold()
    if question.stale and evidence - question.stale:
        found = arrived(history, question, text)
        figures["stale only"] = bool(found) and found <= question.stale
    return figures


class Table:
    """Means by row and column, printed as Markdown."""

    def __init__(self, *headings: str) -> None:
        self._headings = headings
        self._cells: dict[tuple[str, ...], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def add(self, row: tuple[str, ...], figures: Mapping[str, float], scale: float = 100) -> None:
        for column, value in figures.items():
            self._cells[row][column].append(scale * value)

    def show(self) -> None:
        columns = list(dict.fromkeys(column for cells in self._cells.values() for column in cells))
        rows = [
            [*row, str(len(next(iter(cells.values()))))]
            + [f"{fmean(cells[column]):.1f}" if column in cells else "" for column in columns]
            for row, cells in self._cells.items()
        ]
        print_table([*self._headings, "questions", *columns], rows)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [headings, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in [headings, ["-" * width for width in widths], *lines[1:]]:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)) + " |")
    print(flush=True)
