"""Which of the passages that a message found are worth a place in the window."""

from collections.abc import Sequence, Set

from backstory.recall import packing
from backstory.recall.packing import Piece
from backstory.recall.quoting import Found, SourceKey

# All in log-odds. A score above 0 says that there is something relevant.
_DEPTH = 7.0
_CLEARLY = 0.5
_ALREADY_ANSWERED = 4.0


def admit(found: Sequence[Found], held: Set[SourceKey], quoted: str) -> tuple[list[Piece], list[Piece]]:
    """The passages that are worthwhile, and those among them that clearly beat all that the window shows."""
    best_shown = float("-inf")
    offers = []
    for score, (item, (start, end)) in packing.offers(found):
        if item.key in held or item.source.text[start:end].strip() in quoted:
            best_shown = max(best_shown, score)
        else:
            offers.append((score, (item, (start, end))))
    best = max((score for score, _ in offers), default=-1.0)
    if best < max(0, best_shown - _ALREADY_ANSWERED):
        return [], []
    offers = [offer for offer in offers if offer[0] >= max(best, best_shown) - _DEPTH]
    return [piece for _, piece in offers], [piece for score, piece in offers if score > best_shown + _CLEARLY]
