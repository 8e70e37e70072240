"""Takes credentials and card numbers out of text before it is stored."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

from backstory import limits
from backstory.errors import InputError, LimitError
from backstory.text.secrets import cards, commands, format_1, keys, passwords
from backstory.text.secrets.values import Span

MARK = "[redacted]"

Patterns = Iterable[str | re.Pattern[str]]

_REMEMBERED = 20_000
_PASSES = 3

# Attachments and signed thinking are not text, and are of no use once altered.
_OPAQUE_FIELDS = frozenset({"signature", "encrypted_content", "file_data"})
_BASE64 = re.compile(r"(?:data:[\w/+.-]{1,100};base64,)?[A-Za-z0-9+/=]{1000,}+")
_USUAL_FIELDS = frozenset("role content type text name id arguments tool_call_id tool_use_id call_id".split())
_SECRET_FIELD = re.compile(
    r"(?i)[\w-]{0,40}(?:api[_-]?key|secret(?:[_-]?(?:access[_-]?)?key)?|pass(?:word|wd|phrase)|[_-]pass"
    r"|(?:access|auth|refresh|api|bot)[_-]?token)|token|authorization"
)


class Rules(NamedTuple):
    """One way to redact: what becomes of a text, and which fields are secret by their name."""

    text: Callable[[str], str]
    field: Callable[[str, str], object]

    def everywhere(self, value: Any, depth: int = limits.MESSAGE_DEPTH) -> Any:
        """A copy of a JSON value, with every string in it redacted."""
        if isinstance(value, str):
            return value if _BASE64.fullmatch(value) else self.text(value)
        if not depth:
            raise LimitError(f"a message is nested more than {limits.MESSAGE_DEPTH} levels deep; flatten it")
        if isinstance(value, list | tuple):
            return [self.everywhere(item, depth - 1) for item in value]
        if not isinstance(value, dict):
            return value
        copy = {}
        for name, item in value.items():
            if name in _OPAQUE_FIELDS and isinstance(item, str):
                copy[name] = item
            elif item and isinstance(item, str) and self.field(str(name), item):
                copy[name] = MARK
            else:
                copy[name] = self.everywhere(item, depth - 1)
        return copy


NO_RULES = Rules(lambda text: text, lambda name, value: False)


class Redactor:
    """Replaces secrets with `MARK`. Redacting twice gives what redacting once gave."""

    def __init__(self, setting: bool | Patterns = True, exempt: Patterns = ()) -> None:
        """`True` for the built-in rules, `False` for none, or patterns to add. What `exempt` matches is kept."""
        added = [] if isinstance(setting, bool) else _compiled(setting, "redact must be True, False or")
        kept = _compiled(exempt, "redact_except must be")
        # Clients resend their messages on every turn. No text is kept here, since it may be forgotten.
        self._ignored: dict[tuple[int, int], bool] = {}
        self.rules = NO_RULES
        self.earlier: list[Rules] = []
        """The rules under which a message may have been stored before: format 1's, or with fewer settings."""
        if setting is not False:
            self.rules = _current(added, kept)
            self.earlier = [NO_RULES, _format_1(added)]
            self.earlier += [_current([], []), _format_1([])] if added or kept else []
            self.earlier += [_current(added, [])] if added and kept else []

    def __call__(self, text: str) -> str:
        return text if self._ignored.get((hash(text), len(text))) else self.rules.text(text)

    def everywhere(self, value: Any) -> Any:
        return Rules(self, self.rules.field).everywhere(value)

    def ignores(self, value: Any) -> bool:
        """Whether these rules and all the earlier ones leave a JSON value as it is."""
        if not self.earlier:
            return True
        if isinstance(value, str):
            return self._ignores(value)
        probe = Rules(lambda text: text if self._ignores(text) else MARK, _is_secret_field)
        return bool(probe.everywhere(value) == value)

    def _ignores(self, text: str) -> bool:
        if (ignored := self._ignored.get(key := (hash(text), len(text)))) is None:
            if len(self._ignored) >= _REMEMBERED:
                self._ignored.clear()
            ignored = all(rules.text(text) == text for rules in (self.rules, *self.earlier))
            self._ignored[key] = ignored
        return ignored


def _compiled(patterns: Patterns, must_be: str) -> list[re.Pattern[str]]:
    try:
        compiled = [
            re.compile(p) for p in ([patterns] if isinstance(patterns, str | re.Pattern) else patterns)
        ]
        for pattern in compiled:
            pattern.search("")  # Raises if it is a pattern of bytes.
    except (re.error, TypeError) as error:
        raise InputError(f"{must_be} a list of regular expressions: {error}") from None
    return compiled


def _is_secret_field(name: str, value: str) -> bool:
    return name not in _USUAL_FIELDS and bool(_SECRET_FIELD.fullmatch(name))


def _current(added: list[re.Pattern[str]], kept: list[re.Pattern[str]]) -> Rules:
    def field(name: str, value: str) -> bool:
        return _is_secret_field(name, value) and not any(pattern.fullmatch(value) for pattern in kept)

    return Rules(partial(_redact, added, kept), field)


def _format_1(added: list[re.Pattern[str]]) -> Rules:
    return Rules(
        lambda text: _redact_added(format_1.redact(text), added, []),
        lambda name, _: format_1.FIELD.fullmatch(name),
    )


def _redact(added: list[re.Pattern[str]], kept: list[re.Pattern[str]], text: str) -> str:
    for _ in range(_PASSES):  # Taking one secret out can bring another within reach of its label.
        spans = [*keys.find(text), *passwords.find(text), *commands.find(text), *cards.find(text)]
        before, text = text, _redact_added(_replace(text, spans, kept), added, kept)
        if text == before:
            break
    return text


def _redact_added(text: str, added: list[re.Pattern[str]], kept: list[re.Pattern[str]]) -> str:
    for pattern in added:
        text = MARK.join(
            _replace(part, [match.span() for match in pattern.finditer(part) if match[0]], kept)
            for part in text.split(MARK)
        )
    return text


def _replace(text: str, spans: list[Span], kept: list[re.Pattern[str]]) -> str:
    """Put one mark for each run of overlapping spans, except for those that lie inside a match of `kept`."""
    if not spans:
        return text
    exempt = sorted(match.span() for pattern in kept for match in pattern.finditer(text))
    reach = [0, *accumulate((end for _, end in exempt), max)]
    pieces, done = [], 0
    for start, end in sorted(spans):
        if end > reach[bisect_right(exempt, (start, len(text)))]:
            if start >= done:
                pieces += [text[done:start], MARK]
            done = max(done, end)
    return "".join([*pieces, text[done:]])
