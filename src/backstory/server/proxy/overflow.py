"""Reads a provider's complaint that a request is too long, and keeps the smaller budget that follows."""

import json
import re
import time
from collections.abc import Hashable

from backstory.records import Json

_TOO_LONG = re.compile(
    r"context_length_exceeded|exceed_context_size|prompt is too long|maximum (?:context|model) length"
    r"|exceeds? (?:the )?(?:available )?context (?:limit|size|window)|longer than the context length",
    re.IGNORECASE,
)
_LIMIT = re.compile(
    r'(?:> |maximum context length is |maximum model length of |limit of |"n_ctx": )(\d{3,9})'
)
_SENT = re.compile(
    r'(?:too long: |context limit: |resulted in |request has |"n_prompt_tokens": )(\d{3,9})'
    r"|(\d{3,9}) (?:in the messages|input tokens)"
)
_MARGIN = 0.9
_BLIND_SHARE = 0.6
# One odd request, or a local model that is then reloaded with a larger window, must not cost for ever.
_KEPT_SECONDS = 3600
_KEPT_BUDGETS = 10_000


def smaller_budget(error: Json, estimated: int, reply_tokens: int) -> int | None:
    """What should fit, by our own count of tokens, or `None` if the error is about something else."""
    text = json.dumps(error)
    if not _TOO_LONG.search(text):
        return None
    limit, sent = _number(_LIMIT, text), _number(_SENT, text) or estimated
    if not limit:
        return max(int(estimated * _BLIND_SHARE), 1)
    room = max(limit - reply_tokens, limit // 4)
    return max(int(estimated * min(room / sent, 1) * _MARGIN), 1)


def _number(pattern: re.Pattern[str], text: str) -> int:
    return int(match[match.lastindex or 0]) if (match := pattern.search(text)) else 0


class Budgets:
    """The server's budget, or a lower one where that proved too large."""

    def __init__(self, configured: int) -> None:
        self._configured = configured
        self._lowered: dict[int, tuple[int, float]] = {}

    def of(self, key: Hashable) -> int:
        budget, until = self._lowered.get(hash(key), (0, 0))
        return budget if time.monotonic() < until else self._configured

    def lower(self, key: Hashable, budget: int) -> None:
        if len(self._lowered) >= _KEPT_BUDGETS:
            del self._lowered[next(iter(self._lowered))]
        self._lowered[hash(key)] = (min(budget, self._configured), time.monotonic() + _KEPT_SECONDS)
