"""Chooses the passages that are worth most for their tokens, until a budget is full."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

from backstory.recall.quotes import formatter
from backstory.recall.quotes.formatter import Found, SourceKey
from backstory.records import Recall
from backstory.text import terms
from backstory.text.passages import Span
from backstory.text.tokens import MOST_CHARACTERS, Counter

# How much a passage's length counts against it, and what a source's further passages trail its best by.
_THRIFT = 0.7
_FURTHER = 2.0
_SMALLEST_QUOTE = 8
_MOST_MISSES = 24
_PLAIN = "Everyone agreed that the evening would have been better spent walking along the river together."

SHORT = 160
"""The end of a budget goes first to passages of up to this many characters."""
USUAL_PASSAGE = 400
"""The characters that any passage of a long text counts as, so that its short last one gains nothing."""

Piece = tuple[Found, Span]


@dataclass(frozen=True)
class Recalled:
    recall: Recall
    sources: tuple[SourceKey, ...]
    """Every source whose words are in the text."""


NOTHING = Recalled(Recall("", 0, ()), ())


def worth(score: float, characters: int) -> float:
    return score - _THRIFT * math.log(characters + 60)


def capacity(budget: int, count: Counter) -> int:
    """A generous estimate of the characters in a budget: hardly any text is cheaper than plain English."""
    return math.ceil(budget * len(_PLAIN) / max(count(_PLAIN), 1))


def offers(found: Sequence[Found]) -> list[tuple[float, Piece]]:
    """Every passage with its score, in the order in which they should be taken."""
    valued = []
    for item in found:
        for position, (span, share) in enumerate(item.passages):
            score = item.score + (2 * math.log(share) - _FURTHER if position else 0)
            size = span[1] - span[0] if len(item.passages) == 1 else USUAL_PASSAGE
            valued.append((worth(score, size), score, (item, span)))
    valued.sort(key=lambda offer: -offer[0])
    return [(score, piece) for _, score, piece in valued]


class Packer:
    def __init__(self, found: Sequence[Found], query: str, now: datetime, count: Counter) -> None:
        self._by_key = {item.key: item for item in found}
        self._query, self._now, self._count = query, now, count
        self._taken: list[list[Piece]] = []
        self._texts: set[str] = set()
        self._headings: set[tuple[tuple[int, int], str]] = set()
        self._text, self._used = "", 0
        self._quotes: dict[tuple[SourceKey, tuple[Span, ...]], str] = {}

    @property
    def tokens(self) -> int:
        return self._used

    def fill(self, pieces: Sequence[Piece], budget: int) -> None:
        """Add what fits of `pieces` to what was taken before."""
        waiting = self._add(pieces, budget)
        # Quotes cost a little less together than apart, and that leaves room.
        if waiting and budget - self._used >= _SMALLEST_QUOTE:
            self._add(waiting, budget)
        if not self._taken and pieces:
            self._clip(pieces[0], budget)

    def recalled(self) -> Recalled:
        pieces = list(chain(*self._taken))
        hits = tuple(item.hit(span) for item, span in sorted(pieces, key=lambda piece: -piece[0].score))
        return Recalled(
            Recall(self._text, self._used, hits), tuple(dict.fromkeys(item.key for item, _ in pieces))
        )

    def _add(self, pieces: Sequence[Piece], budget: int) -> list[Piece]:
        """Returns the pieces that did not fit."""
        settled = len(self._taken)
        waiting = self._take(pieces, budget)
        if len(self._taken) > settled:
            self._render()
        while self._used > budget and len(self._taken) > settled:
            fitting = int(len(self._taken) * budget / self._used)
            del self._taken[max(settled, min(len(self._taken) - 1, fitting)) :]
            self._render()
        return waiting

    def _take(self, pieces: Sequence[Piece], budget: int) -> list[Piece]:
        waiting: list[Piece] = []
        for position, piece in enumerate(pieces):
            if budget - self._used < _SMALLEST_QUOTE or len(waiting) >= _MOST_MISSES:
                return waiting + sorted(pieces[position:], key=lambda rest: rest[1][1] - rest[1][0] > SHORT)
            if _surely_over(piece, budget - self._used):
                waiting.append(piece)
                continue
            bundle = [part for part in self._bundle(piece) if _identity(part) not in self._texts]
            headings = {
                (formatter.group(item), formatter.heading(item.source)) for item, _ in bundle
            } - self._headings
            lines = [heading for _, heading in headings]
            lines += [self._quote(item, span) for item, span in bundle]
            cost = sum(self._count(line + "\n") for line in lines)
            if self._used + cost > budget:
                waiting.append(piece)
            elif bundle:
                self._taken.append(bundle)
                self._texts.update(map(_identity, bundle))
                self._headings |= headings
                self._used += cost
        return waiting

    def _quote(self, item: Found, *spans: Span) -> str:
        if (item.key, spans) not in self._quotes:
            self._quotes[item.key, spans] = formatter.quote(item, spans, self._now)
        return self._quotes[item.key, spans]

    def _bundle(self, piece: Piece) -> list[Piece]:
        """A note that was replaced never goes without the one that holds now."""
        current = self._by_key.get(piece[0].successor) if piece[0].successor else None
        return [piece, (current, current.passages[0][0])] if current else [piece]

    def _render(self) -> None:
        spans: dict[SourceKey, list[Span]] = {}
        for item, span in chain(*self._taken):
            spans.setdefault(item.key, []).append(span)
        self._text = formatter.render(
            [(self._by_key[key], self._quote(self._by_key[key], *spans[key])) for key in spans]
        )
        self._used = self._count(self._text) if spans else 0

    def _clip(self, piece: Piece, budget: int) -> None:
        """Take as much as fits of a passage, from the sentence that has most of the query's words."""
        item, (start, end) = piece
        text, wanted = item.source.text, set(terms.stems(terms.words(self._query[-2000:])))
        sentences = _SENTENCE.finditer(text, start, end)
        best = max(
            sentences,
            key=lambda s: sum(map(len, wanted.intersection(terms.stems(terms.words(s[0]))))),
            default=None,
        )
        start = best.start() if best else start
        while not item.successor and end - start >= 16:
            self._taken = [[(item, (start, end))]]
            self._render()
            if self._used <= budget:
                return
            end = start + (end - start) * 7 // 8
            end = max(text.rfind(" ", max(start, end - 16), end), 0) or end
        self._taken = []
        self._render()


_SENTENCE = re.compile(r"\S[^.?!。？！\n]*")


def _surely_over(piece: Piece, tokens: int) -> bool:
    """Each word takes a token at the least, and so do a quote's mark and label."""
    item, (start, end) = piece
    return end - start > MOST_CHARACTERS * tokens or len(item.source.text[start:end].split()) + 2 > tokens


def _identity(piece: Piece) -> str:
    item, (start, end) = piece
    # An ended note and the same words said afresh are different facts.
    return item.source.text[start:end].strip() + ("\0" if item.note and item.note.until else "")
