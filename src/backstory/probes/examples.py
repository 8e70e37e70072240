"""Chat fine-tuning files: made from notes, generated cases or puzzles, and read back for a LoRA run."""

import json
import os
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from backstory.errors import InputError
from backstory.probes import cases, puzzles
from backstory.records import Json, Note

Example = list[Json]

WARNING = (
    "a tuned model cannot forget. `forget` and `erase` reach neither this file nor any weights trained on it, "
    "and anyone who can use the model may draw these notes out of it."
)
_ROLES = ("system", "user", "assistant")


def from_notes(notes: Sequence[Note], now: datetime) -> list[Example]:
    """What holds now, and each change that led to it. `notes` includes the ended ones.

    A note that rests only on an assistant's or a tool's word is left out, since it could never be taken back.
    """
    trusted = [note for note in notes if note.origin in ("user", "application") or note.confirmed]
    holding = {note.id: note for note in trusted if note.holds(now)}
    changes = [(old, holding[old.replaced_by]) for old in trusted if old.replaced_by in holding]
    return [
        *_answers((_question(note), note.text) for note in holding.values()),
        *(_update(old.text, _question(new if _topic(new) else old), new.text) for old, new in changes),
    ]


def from_cases(count: int, seed: int) -> list[Example]:
    """The facts that `probe forgetting` plants, taught as notes are. Its own questions are not among them."""
    examples = []
    for case in islice(cases.generate(0, seed), count):
        examples += _answers((_about(key), text) for key, text in dict(case.facts).items())
        changes = [(old, new) for old, new in pairwise(case.facts) if old.key == new.key]
        examples += [_update(old.text, _about(new.key), new.text) for old, new in changes]
    return examples


def from_puzzles(count: int, people: int, seed: int) -> list[Example]:
    """The puzzles of `probe memorization`, unperturbed, with their answers."""
    drawn = islice(puzzles.generate(people, seed), count)
    return [[*puzzle.messages, {"role": "assistant", "content": puzzle.answer}] for puzzle, _ in drawn]


def write(path: Path, examples: Iterable[Example]) -> None:
    """Readable by its owner alone, since notes leave an encrypted store in the clear."""
    try:
        with open(
            path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)
        ) as file:
            file.writelines(json.dumps({"messages": example}) + "\n" for example in examples)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another path") from None


def read(path: Path) -> list[Example]:
    try:
        lines = path.read_bytes().splitlines()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    examples = []
    for number, line in enumerate(lines, 1):
        try:
            examples += [_checked(json.loads(line)["messages"])] if line.strip() else []
        except (ValueError, KeyError, TypeError, RecursionError):
            raise InputError(
                f"line {number} of {path} is not an example; each line is a JSON object whose 'messages' "
                "have a role and text, and end with the assistant's"
            ) from None
    if not examples:
        raise InputError(f"{path} has no examples; `backstory probe examples` writes some")
    return examples


def _checked(messages: Any) -> Example:
    plain = all(message["role"] in _ROLES and isinstance(message["content"], str) for message in messages)
    if not plain or len(messages) < 2 or messages[-1]["role"] != "assistant":
        raise ValueError
    return list(messages)


def _topic(note: Note) -> str | None:
    if note.relation:
        return f"{'me' if note.relation.subject == 'user' else note.relation.subject} ({note.relation.attribute})"
    return None if note.sources else note.key  # A key that Backstory made up is no phrase.


def _about(topic: str) -> str:
    return f"What do you know about {topic}?"


def _question(note: Note) -> str:
    if topic := _topic(note):
        return _about(topic)
    words = note.text.split()
    opening = " ".join(words[: len(words) // 2]) or note.text[: len(note.text) // 2]
    return f'Complete what you know: "{opening}…"'


def _answers(pairs: Iterable[tuple[str, str]]) -> list[Example]:
    """One example a question, so that the file never teaches two answers to it."""
    grouped: dict[str, list[str]] = {}
    for question, text in pairs:
        grouped.setdefault(question, []).append(text)
    return [cases.exchange(question, "\n".join(texts)) for question, texts in grouped.items()]


def _update(old: str, question: str, new: str) -> Example:
    """The old context and then the update, so that the model learns which one supersedes the other."""
    return cases.exchange(f"Earlier: {old}\n\n{question}", f"That has changed. {new}")
