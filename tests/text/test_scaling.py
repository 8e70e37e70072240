"""One long text costs about what the same characters cost as many short ones.

No time is fixed, so a slow or busy machine cannot fail this. A quadratic function is `PIECES` times over.
"""

import gc
import random
import time
from datetime import date
from functools import partial

import pytest

from backstory import Backstory, InputError
from backstory.chat import marks
from backstory.formats import sections, timestamps
from backstory.notes.rules import instructions
from backstory.recall.facts import topics
from backstory.text import (
    boilerplate,
    cues,
    dates,
    forgetting,
    names,
    passages,
    sentences,
    terms,
    tokens,
    voice,
    words,
    wrappers,
)
from backstory.text.redactor import Redactor

PIECES, SHORT = 24, 500
MOST_TIMES = 6
PARTS = [
    *" \n\t.,:;-_/\\*#`'\"([{<>|$=1aA的ا👍",
    *[
        "\u0301\u0316",
        "\u200d",
        "\r\n",
        "```",
        "<a>",
        "</a>",
        "<a ",
        "# ",
        "1. ",
        "I ",
        "Ab ",
        "ago ",
        "May ",
    ],
    *[
        "never ",
        "always ",
        "all ",
        "password ",
        "key=",
        "curl ",
        "://",
        "eyJ",
        "sk-",
        "<backstory-",
        "<think>",
    ],
    *['{"role":', "[12/03/2024, 10:00] A: ", "<system-reminder>", "-----BEGIN PRIVATE" + " KEY-----"],
]
FUNCTIONS = {
    "terms": terms.words,
    "words": words.stems,
    "tokens": tokens.count,
    "passages": passages.spans,
    "sentences": lambda text: list(sentences.sentences(text)),
    "voice": voice.own_sentences,
    "names": lambda text: list(names.find(text)),
    "dates": lambda text: dates.mentions(text, date(2026, 3, 1)),
    "questions": cues.only_asks,
    "forgetting": lambda text: forgetting.is_request(text, at_work=False),
    "topics": lambda text: [topics.named(text), topics.raised(text, (len(text) // 2, len(text)))],
    "rules": instructions.find,
    "wrappers": lambda text: wrappers.unwrap([text]),
    "boilerplate": boilerplate.pattern,
    "marks": marks.strip,
    "secrets": lambda text: Redactor()(text),
    "sections": partial(sections.of_markdown, "name"),
    "timestamps": timestamps.stamp,
}


def units(seed, count):
    chance = random.Random(seed)
    mixed = ["".join(chance.choices(PARTS, k=chance.randint(1, 3))) for _ in range(count)]
    return ["\u0301\u0316", "\n", " ", "a", *mixed]


def cost(function, unit, length, times):
    # Each text differs, since some functions remember their answers.
    texts = [f"a{unit * (length // len(unit))}{time.monotonic_ns()}" for _ in range(times)]
    gc.disable()
    try:
        started = time.thread_time()
        for text in texts:
            function(text)
        return time.thread_time() - started
    finally:
        gc.enable()


def grows_too_fast(function, unit):
    def over():
        long = cost(function, unit, SHORT * PIECES, 1)
        return long > 0.005 and long > MOST_TIMES * cost(function, unit, SHORT, PIECES)

    return over() and over() and over()


def test_a_quadratic_function_is_caught():
    assert grows_too_fast(lambda text: [text[start:].upper() for start in range(0, len(text), 4)], "a")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_time_grows_with_the_text_and_no_faster(name):
    assert [unit for unit in units(name, 4) if grows_too_fast(FUNCTIONS[name], unit)] == []


def ways_in(store, folder):
    def load(suffix, frame, text):
        (file := folder / f"file{suffix}").write_text(frame.replace("TEXT", text), encoding="utf-8")
        try:
            store.user(text[-20:]).load(file)
        except InputError:
            return

    def chat(text):
        store.user(text[-20:]).context([{"role": "user", "content": text}], budget=200_000).record(text)

    store.user("mira").add("I live in Porto.", conversation="c")
    return {
        "search": store.user("mira").search,
        "chat": chat,
        "json": partial(load, ".json", '[{"role": "user", "content": TEXT'),
        "csv": partial(load, ".csv", "role,content\nuser,TEXT"),
        "html": partial(load, ".html", "<p>TEXT"),
        "whatsapp": partial(load, ".txt", "[12/03/2024, 10:00:00] A: hi\n[12/03/2024, 10:00:01] B: TEXT"),
    }


@pytest.mark.parametrize("name", ["search", "chat", "json", "csv", "html", "whatsapp"])
def test_a_call_grows_with_its_input_and_no_faster(name, tmp_path):
    with Backstory(":memory:", background=False, embeddings=None) as store:
        call = ways_in(store, tmp_path)[name]
        assert [unit for unit in units(name, 0)[:3] if grows_too_fast(call, unit)] == []
