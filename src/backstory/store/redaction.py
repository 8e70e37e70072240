"""Takes credentials and card numbers out of text before it is stored."""

import re
import string
from collections.abc import Callable, Iterable
from typing import Any

from backstory import limits
from backstory.errors import InputError, LimitError

MARK = "[redacted]"

_CREDENTIAL = re.compile(
    r"""(?<![A-Za-z0-9])(?:
        (?:sk|rk|pk)[-_](?=[\w-]{0,200}?[0-9A-Z])[\w-]{16,}      # OpenAI, Anthropic, Stripe and others
      | (?:gh[pousr]|github_pat|hf|npm|gsk|whsec|r8|shpat|dop_v1)_(?=\w{0,200}?[0-9A-Z])\w{20,}
      | (?:glpat|xai|pplx|tvly|xox[abeprs]|xapp|GOCSPX|m0)-(?=[\w-]{0,200}?[0-9A-Z])[\w-]{16,}
      | pypi-AgE[\w-]{20,}
      | (?:AKIA|ASIA)[0-9A-Z]{16}(?![A-Za-z0-9])
      | AIza[\w-]{30,}
      | ya29\.[\w.-]{20,}
      | SG\.[\w-]{16,}\.[\w-]{16,}
      | (?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}            # JSON web token
    )""",
    re.ASCII | re.VERBOSE,
)
# A key whose end is missing is taken for as long as it looks like one.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:[^-]|-(?!----)){0,20000}+-----END [A-Z ]{0,40}-----|(?:(?:\s|\\n)*+[A-Za-z0-9+/=]{16,}+)*+)"
)
_LABELLED = re.compile(
    r"""(?P<label>
        (?:api[ _-]?key|access[ _-]?key|secret(?:[ _-]?key)?|token)
        \\?["']?[ ]{0,3}(?:[:=]|\bis:?)[ ]{0,3}\\?["']?
      | bearer[ ] | authorization:[ ]basic[ ]
    )(?=[\w+/.~-]{0,200}?[0-9])[\w+/~-][\w+/.~-]{14,}[\w+/~-]=*""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
# After "password is", only what does not look like a word: "my password is too weak" stays.
_PASSWORD = re.compile(
    r"""(?P<label>pass(?:word|wd|phrase)\\?["']?[ ]{0,3}(?:[:=]|\bis:?)[ ]{0,3}\\?["']?)
        (?=[^\s"'(\[{]{0,60}?(?:[0-9@\#%^&*]|[!$]\w))(?![$<{])[^\s"'\\,;()\[\]{}]{5,200}[^\s"'\\,;()\[\]{}.]""",
    re.IGNORECASE | re.VERBOSE,
)
_URL_PASSWORD = re.compile(r"(?P<label>://[^\s:/@]{0,100}:)[^\s/@\[]{1,200}(?=@)")
_CARD = re.compile(
    r"(?<![0-9A-Za-z_/=.+-])(?=[3-6]|2[2-7])"
    r"(?:[0-9]{14,16}|[0-9]{4}([ -])(?:[0-9]{4}\1[0-9]{4}\1[0-9]{4}|[0-9]{6}\1[0-9]{4,5}))"
    r"(?![0-9A-Za-z_]|[.-][0-9])"
)

# Every write passes through here. Folding bytes to their class and looking for a run is about twenty times
# faster than the patterns, and rules out nearly all text.
_TOKEN_BYTES = (string.ascii_letters + string.digits + "_-+/.~").encode()
_TOKEN_SHAPE = bytes(ord("a") if byte in _TOKEN_BYTES else ord(" ") for byte in range(256))
_DIGIT_SHAPE = bytes(ord("0") if byte in string.digits.encode() else ord("a") for byte in range(256))

# Attachments and signed thinking are not text, and are of no use once altered.
_OPAQUE_FIELDS = frozenset({"signature", "encrypted_content", "file_data"})
_BASE64 = re.compile(r"(?:data:[\w/+.-]{1,100};base64,)?[A-Za-z0-9+/=]{1000}")
_SECRET_FIELD = re.compile(
    r"(?i)(?:\w*_)?(?:api_?key|secret(?:_key)?|password|(?:access|auth|refresh)_token)"
)


class Redactor:
    """Replaces secrets with `MARK`. Redacting twice gives what redacting once gave."""

    def __init__(self, setting: bool | Iterable[str | re.Pattern[str]] = True) -> None:
        """`True` for the built-in patterns, `False` for none, or patterns to add to them."""
        self._enabled = setting is not False
        if isinstance(setting, str | re.Pattern):
            setting = [setting]
        try:
            self._extra = [] if isinstance(setting, bool) else [re.compile(pattern) for pattern in setting]
        except (re.error, TypeError) as error:
            raise InputError(
                f"redact must be True, False or a list of regular expressions: {error}"
            ) from None

    def __call__(self, text: str) -> str:
        if not self._enabled:
            return text
        data = text.encode("ascii", "replace")
        if b"a" * 16 in data.translate(_TOKEN_SHAPE):
            text = _LABELLED.sub(_keep_label, _CREDENTIAL.sub(MARK, _PRIVATE_KEY.sub(MARK, text)))
        if b"pass" in data.lower():
            text = _PASSWORD.sub(_keep_label, text)
        if "://" in text:
            text = _URL_PASSWORD.sub(_keep_label, text)
        if b"0" * 14 in data.translate(_DIGIT_SHAPE, b" -"):
            text = _CARD.sub(_card, text)
        for pattern in self._extra:
            text = MARK.join(pattern.sub(_unless_empty, part) for part in text.split(MARK))
        return text

    def everywhere(self, value: Any) -> Any:
        """A copy of a JSON value, with every string in it redacted."""
        return _map_strings(value, self, self._enabled, limits.MESSAGE_DEPTH)


def _map_strings(value: Any, redact: Callable[[str], str], by_name: bool, depth: int) -> Any:
    if isinstance(value, str):
        return value if _BASE64.match(value) else redact(value)
    if not depth:
        raise LimitError(f"a message is nested more than {limits.MESSAGE_DEPTH} levels deep; flatten it")
    if isinstance(value, list | tuple):
        return [_map_strings(item, redact, by_name, depth - 1) for item in value]
    if not isinstance(value, dict):
        return value
    copy = {}
    for name, item in value.items():
        if name in _OPAQUE_FIELDS and isinstance(item, str):
            copy[name] = item
        elif by_name and item and isinstance(item, str) and _SECRET_FIELD.fullmatch(str(name)):
            copy[name] = MARK
        else:
            copy[name] = _map_strings(item, redact, by_name, depth - 1)
    return copy


def _keep_label(match: re.Match[str]) -> str:
    return match["label"] + MARK


def _unless_empty(match: re.Match[str]) -> str:
    return MARK if match[0] else ""


def _card(match: re.Match[str]) -> str:
    """Only a number with a valid Luhn check digit is a card's."""
    digits = [int(digit) for digit in reversed(match[0]) if digit.isdigit()]
    total = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return match[0] if total % 10 else MARK
