"""Splits a message into the sentences that its author says in their own voice."""

import re
from collections.abc import Iterator

_FENCED = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)", re.DOTALL | re.MULTILINE)
_SENTENCE = re.compile(
    r"\S(?:[^.!?。！？।\n]++|.)*?"  # As `.*?`, but it skips to the next place where a sentence may end.
    r"(?:(?<!\b[A-Z][a-z])(?<!\b[A-Za-z])(?<![.!?])[.!?]++[\"'”’)]*(?=\s|$)|[。！？।]+|$)",
    re.MULTILINE,
)
_BULLET = re.compile(r"(?:[-*•#]+|\d{1,2}[.)])(?:\s+|$)")


def sentences(text: str) -> Iterator[str]:
    """Each one is a stretch of `text`, word for word. Code and quoted lines are passed over."""
    for line in (_FENCED.sub("", text) if "```" in text or "~~~" in text else text).splitlines():
        line = line.strip()
        if not line.startswith((">", "|")):
            bullet = _BULLET.match(line)
            yield from map(str.rstrip, _SENTENCE.findall(line, bullet.end() if bullet else 0))
