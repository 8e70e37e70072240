"""The default token counter: OpenAI's o200k tokenizer, exact in every script and offline."""

import re
from collections.abc import Callable
from functools import cache

Counter = Callable[[str], int]

MOST_CHARACTERS = 12
"""More characters than a token stands for in any real text: what is longer need not be counted to be ruled out."""

# A very long run of spaces overflows the tokenizer's stack.
_PIECE = 40_000
# A cut can save a token or two over the uncut text, and a count must never run low.
_TOKENS_PER_CUT = 4
_REMEMBERED = 100_000
# No token crosses these places, and the lines of a recall were each counted as they were chosen.
_BETWEEN_QUOTES = re.compile(r"(?<=\n)(?=[»§])")

# Keyed by hash, so that no text is kept. Clients resend most of a request on every turn.
_counts: dict[tuple[int, int], int] = {}


def count(text: str) -> int:
    key = (hash(text), len(text))
    if (total := _counts.get(key)) is None:
        total = sum(map(count, _BETWEEN_QUOTES.split(text))) if "\n»" in text else _counted(text)
        if len(_counts) >= _REMEMBERED:
            _counts.clear()
        _counts[key] = total
    return total


def _counted(text: str) -> int:
    pieces = [len(_encoder()(text[start : start + _PIECE])) for start in range(0, len(text), _PIECE)]
    return sum(pieces) + _TOKENS_PER_CUT * len(pieces[1:])


@cache
def _encoder() -> Callable[[str], list[int]]:
    from backstory.text import o200k  # Takes a quarter of a second, which a write or a search need not pay.

    return o200k.ENCODING.encode_ordinary
