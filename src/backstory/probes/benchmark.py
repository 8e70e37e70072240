"""Reads a benchmark file as cases: LoCoMo, LongMemEval, or plain messages with questions."""

import bz2
import gzip
import json
import lzma
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from backstory.errors import InputError
from backstory.probes.cases import START, Case, Chat, Question
from backstory.records import Json

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
_LOCOMO_UNANSWERABLE = 5


def read(path: Path, questions: int, seed: int) -> list[Case]:
    """A seeded sample of the questions that have an answer, with their histories."""
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            data = json.load(file)
    except (OSError, EOFError, lzma.LZMAError, ValueError, RecursionError) as error:
        raise InputError(f"cannot read {path} as JSON: {getattr(error, 'strerror', None) or error}") from None
    cases = []
    for number, item in enumerate(data if isinstance(data, list) else [data], 1):
        try:
            cases.append(
                _locomo(item) if "qa" in item else _longmemeval(item) if "question" in item else _plain(item)
            )
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"cannot read item {number} of {path}: {cause}; "
                "give LoCoMo, LongMemEval, or objects with 'messages' and 'questions'"
            ) from None
    places = [(at, number) for at, case in enumerate(cases) for number in range(len(case.questions))]
    if not places:
        raise InputError(f"{path} has no question with an answer")
    # Shuffled whole, so that a larger sample holds the smaller one and reuses its answers.
    Random(f"benchmark {seed}").shuffle(places)
    chosen: dict[int, list[Question]] = {}
    for at, number in sorted(places[:questions]):
        chosen.setdefault(at, []).append(cases[at].questions[number])
    return [replace(cases[at], questions=asked) for at, asked in chosen.items()]


def matches(answer: str, reply: str) -> bool:
    """Whether the reply holds the answer's words in a row, whatever the case, punctuation and articles."""
    return f" {_words(answer)} " in f" {_words(reply)} "


def _words(text: str) -> str:
    words = re.findall(
        r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", re.sub(r"(?<=\d),(?=\d{3})", "", text.casefold())
    )
    return " ".join([word for word in words if word not in ("a", "an", "the")] or words)


def _question(item: Json, kind: str, now: datetime) -> Question:
    answer = str(item["answer"])
    if not _words(answer):
        raise ValueError("an answer is empty")
    return Question(str(item["question"]), kind, now, answer, partial(matches, answer))


def _message(role: str, text: object, name: object = None) -> Json:
    if role not in ("user", "assistant") or not isinstance(text, str):
        raise ValueError("a message is not the text of a user or an assistant")
    return {"role": role, "content": text} | ({"name": str(name)} if name else {})


def _plain(item: Json) -> Case:
    said = [m for m in item["messages"] if m["role"] != "system"]
    chat = Chat(START, [_message(m["role"], m["content"], m.get("name")) for m in said])
    now = START + timedelta(days=1)
    return Case([chat], [_question(asked, str(asked.get("kind", "all")), now) for asked in item["questions"]])


def _locomo(item: Json) -> Case:
    def chats(source: Json) -> Iterator[Chat]:
        for key in [key for key in source if re.fullmatch(r"session_\d+", key)]:
            messages = []
            for turn in source[key]:
                photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
                messages.append(_message("user", turn["text"] + photo, turn["speaker"]))
            yield Chat(_time(source[f"{key}_date_time"], "%I:%M %p on %d %B, %Y"), messages)

    said = sorted(chats(item["conversation"]), key=lambda chat: chat.at)
    now = max(chat.at for chat in said) + timedelta(days=1)
    answerable = [qa for qa in item["qa"] if qa["category"] != _LOCOMO_UNANSWERABLE]
    return Case(said, [_question(qa, f"category {qa['category']}", now) for qa in answerable])


def _longmemeval(item: Json) -> Case:
    form = "%Y/%m/%d (%a) %H:%M"
    chats = [
        Chat(_time(date, form), [_message(turn["role"], turn["content"]) for turn in session])
        for date, session in zip(item["haystack_dates"], item["haystack_sessions"], strict=True)
    ]
    question = _question(item, item["question_type"], _time(item["question_date"], form))
    return Case(
        sorted(chats, key=lambda chat: chat.at), [] if item["question_id"].endswith("_abs") else [question]
    )


def _time(text: str, form: str) -> datetime:
    return datetime.strptime(text, form).replace(tzinfo=UTC)
