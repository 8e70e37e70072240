"""Sets passages out as dated, attributed quotes.

Only Backstory's own lines start with one of the two marks. A quote's words are never changed, except that a
line of it that starts with a mark gets a backslash; and one of several lines is fenced, to show its end.
"""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from types import MappingProxyType
from typing import Any, NamedTuple

from backstory.classifier.voices import Voice
from backstory.records import Hit, Note
from backstory.store.spaces import Source
from backstory.text import dates
from backstory.text.passages import Span

SourceKey = tuple[int, int]
"""A space's number and a `seq` in it."""

HEADING, QUOTE = "§", "»"
_GAP = " […] "
_LINE_BREAK = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_POSING = re.compile(
    f"(?<={_LINE_BREAK.pattern})(?=[ \t\xa0\u200b-\u200f\u2060\ufeff]{{0,80}}[{HEADING}{QUOTE}])"
)
_MOST_DATES = 4
_NOTHING: Mapping[str, Any] = MappingProxyType({})
_LONGEST_NAME = 120
_VOICES = {
    Voice.FICTION: "role-play, not real",
    Voice.HYPOTHESIS: "hypothetical, not real",
    Voice.DRAFT: "draft or translation, perhaps not their own life",
}
_EARLIER = "earlier, since changed"
_ROLES = {
    "user": "user",
    "assistant": "assistant",
    "tool": "tool output",
    "application": "application",
    "document": "document",
}


class Need(NamedTuple):
    """The sentences of a source that a request may need, and how like the request they are."""

    likeness: float
    spans: tuple[Span, ...]


class Found(NamedTuple):
    """A source that a query found."""

    key: SourceKey
    source: Source
    score: float
    passages: Sequence[tuple[Span, float]]
    signals: Mapping[str, float] = _NOTHING
    note: Note | None = None
    successor: SourceKey | None = None
    """For a note or a statement that was replaced: the one that holds now."""
    voice: Voice = Voice.OWN
    need: Need | None = None
    metadata: Mapping[str, Any] = _NOTHING
    document: str | None = None
    """For a section: its document's name."""

    def hit(self, span: Span) -> Hit:
        source = self.source
        within = (source.place or "").removeprefix(self.document or "").removeprefix(", ").removeprefix(" › ")
        return Hit(
            text=source.text[span[0] : span[1]].strip(),
            kind=source.kind,
            source=source.id,
            origin=source.origin,
            speaker=source.speaker,
            conversation=source.conversation,
            at=source.at,
            score=self.score,
            place=source.place,
            signals=dict(self.signals),
            metadata=dict(self.metadata),
            document=self.document,
            section=within or None,
        )


def render(chosen: Sequence[tuple[Found, str]]) -> str:
    """Quotes under their headings: each conversation in time order, and the one with the strongest quote last.

    Conversations of one day stay together and in order, with their times, or the earlier could read as the later.
    Statements that were replaced follow all the rest.
    """
    parts = ([item for item in chosen if _replaced(item[0]) == replaced] for replaced in (False, True))
    return "\n".join(line for part in parts for line in _lines(part))


def _replaced(found: Found) -> bool:
    return found.successor is not None and found.source.kind == "message"


def _lines(chosen: Sequence[tuple[Found, str]]) -> list[str]:
    groups: dict[tuple[int, int], list[tuple[Found, str]]] = {}
    for item in sorted(chosen, key=lambda item: -item[0].score):
        groups.setdefault(group(item[0]), []).append(item)
    days: dict[str, list[list[tuple[Found, str]]]] = {}
    for members in groups.values():
        members.sort(key=lambda item: _moment(item[0].source))
        days.setdefault(heading(members[0][0].source), []).append(members)
    lines = []
    for day in reversed(days.values()):
        timed = len({_clock(members[0][0].source) for members in day}) > 1
        for members in sorted(day, key=lambda members: _moment(members[0][0].source)):
            above = None
            for found, line in members:
                if above != (above := heading(found.source)):
                    lines.append(above + _clock(found.source) * timed)
                lines.append(line)
    return lines


def _moment(source: Source) -> tuple[datetime, int]:
    return source.at, source.seq


def _clock(source: Source) -> str:
    return f", {source.at:%H:%M}" if source.kind == "message" and source.dated else ""


def group(found: Found) -> tuple[int, int]:
    return found.key[0], found.source.group


def heading(source: Source) -> str:
    if source.kind == "note":
        return f"{HEADING} Notes"
    if source.kind == "document":
        return f"{HEADING} Document: {_one_line(source.place or 'untitled')}"
    return f"{HEADING} {dates.describe_day(source.at.date()) if source.dated else 'Date unknown'}"


def quote(found: Found, spans: Sequence[Span], now: datetime) -> str:
    source = found.source
    text = _POSING.sub(r"\\", _excerpt(source.text, spans))
    label = _label(found, now)
    if caveat := _EARLIER if _replaced(found) else _VOICES.get(found.voice):
        label += f" ({caveat})"
    resolved = _resolved(text, source)
    if _LINE_BREAK.search(text):
        fence = '"' * max([3, *(len(run) + 1 for run in re.findall('"{3,}', text))])
        text = f"{fence}\n{text}\n{fence}"
    return f"{QUOTE} {label}: {text}{resolved}"


def _excerpt(text: str, spans: Sequence[Span]) -> str:
    parts, reached = [], 0
    for start, end in sorted(spans):
        parts += [_GAP if start > reached else "", text[start:end]]
        reached = end
    return "".join([*parts, _GAP if reached < len(text) else ""]).strip()


def _label(found: Found, now: datetime) -> str:
    source, note = found.source, found.note
    role = _ROLES[source.origin]
    if note:
        day = note.at.date()
        if note.until and note.until <= now:
            last = note.until.astimezone(note.at.tzinfo).date()
            return f"past note from {role} ({dates.describe(day, day)}, ended {dates.describe(last, last)})"
        return f"note from {role} ({dates.describe(day, day)})"
    name = _one_line(source.speaker or "").replace(":", " ")
    # A person's name alone is enough, unless it could be taken for one of the other labels.
    if (
        source.origin == "user"
        and name
        and not re.search(r"\(|user|assistant|tool|applic|document|note|system", name.lower())
    ):
        return name
    return f"{role} ({name})" if name else role


def _resolved(text: str, source: Source) -> str:
    if not source.dated or source.origin == "tool":
        return ""
    said = source.at.date()
    meanings = {
        mention.phrase: dates.describe(mention.first, mention.last)
        for mention in dates.mentions(text, said)
        if mention.relative and not mention.first <= said <= mention.last
    }
    listed = "; ".join(f"{phrase} = {days}" for phrase, days in list(meanings.items())[:_MOST_DATES])
    return f" [{listed}]" if listed else ""


def _one_line(name: str) -> str:
    return " ".join(name[:_LONGEST_NAME].split())
