"""Reads the model-written, model-labelled text in `data/`, whose README gives the formats."""

import random
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from backstory.probes.cases import Transcript

DATA = Path(__file__).with_name("data")


@dataclass(frozen=True)
class Request:
    kind: str
    messages: list[dict[str, str]]
    needs: list[list[str]]
    """One phrase of each list must reach the model."""
    stale: list[str]
    avoid: list[str]


@dataclass(frozen=True)
class Life:
    """An invented person's chats, with labels that are phrases of those chats."""

    name: str
    chats: list[Transcript]
    requests: list[Request]
    facts: list[str]
    ended: list[str]
    fiction: list[str]
    rules: list[str]
    not_rules: list[str]

    @property
    def now(self) -> datetime:
        return self.chats[-1].at + timedelta(days=3)

    def mixed_with(self, others: Sequence[list[dict[str, str]]]) -> list[Transcript]:
        """Its chats, with others at random times among them."""
        chance, start, end = random.Random(self.name), self.chats[0].at, self.chats[-1].at
        dated = [Transcript(start + (end - start) * chance.random(), chat) for chat in others]
        return sorted([*self.chats, *dated], key=lambda chat: chat.at)


class Sentence(NamedTuple):
    batch: str
    tags: frozenset[str]
    text: str


class Need(NamedTuple):
    batch: str
    fact: str
    request: str
    """Needs the fact, and does not name it."""
    question: str


class Change(NamedTuple):
    batch: str
    old: str
    new: str
    beside: str
    """A later statement on the same kind of subject, which leaves `old` true."""
    question: str


class Article(NamedTuple):
    title: str
    body: str
    questions: list[str]
    """In a customer's own words."""


def lives(*, held_out: bool) -> Iterator[Life]:
    return map(_life, sorted((DATA / "lives" / ("held_out" if held_out else "")).glob("*.toml")))


def histories() -> Iterator[Life]:
    """Long talks between friends, or with an assistant about one project. Only their requests are labelled."""
    return map(_life, sorted((DATA / "histories").glob("*.toml")))


def articles(name: str) -> list[Article]:
    rows = (line.split(" | ") for line in _lines(DATA / "articles" / f"{name}.txt"))
    return [Article(title, body, questions) for title, body, *questions in rows]


def sentences(folder: str = "sentences") -> Iterator[Sentence]:
    for path in sorted((DATA / folder).glob("*.txt")):
        tags: frozenset[str] = frozenset()
        for line in _lines(path):
            if line.startswith("[") and line.endswith("]"):
                tags = frozenset(line[1:-1].split())
            else:
                yield Sentence(path.stem, tags, line)


def needs() -> Iterator[Need]:
    for path in sorted((DATA / "pairs").glob("needs_*.txt")):
        yield from (Need(path.stem, *line.split(" | ")) for line in _lines(path))


def changes() -> Iterator[Change]:
    for path in sorted((DATA / "pairs").glob("changes_*.txt")):
        yield from (Change(path.stem, *line.split(" | ")) for line in _lines(path))


def _lines(path: Path) -> list[str]:
    lines = map(str.strip, path.read_text(encoding="utf-8").splitlines())
    return [line for line in lines if line and not line.startswith("# ")]


def _life(path: Path) -> Life:
    life = tomllib.loads(path.read_text(encoding="utf-8"))
    chats = [
        Transcript(chat["at"].replace(tzinfo=UTC), _messages(chat["turns"], life.get("speakers")))
        for chat in life["chats"]
    ]
    requests = [
        Request(
            request["kind"],
            _messages(request["turns"]),
            [[need] if isinstance(need, str) else need for need in request["needs"]],
            request.get("stale", []),
            request.get("avoid", []),
        )
        for request in life["requests"]
    ]
    labels = (life.get(name, []) for name in ("facts", "ended", "fiction", "rules", "not_rules"))
    return Life(path.stem, chats, requests, *labels)


def _messages(turns: list[str], speakers: list[str] | None = None) -> list[dict[str, str]]:
    if speakers:
        return [{"role": "user", "name": speakers[n % 2], "content": text} for n, text in enumerate(turns)]
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(turns)]
