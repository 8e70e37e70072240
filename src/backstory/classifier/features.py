"""A sentence's word features. They ignore case, apostrophes and most punctuation, as people's typing does."""

import re
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

T = TypeVar("T")

_WORD = re.compile(r"[^\W\d_\u3040-\u9fff]+|[\u3040-\u9fff]|\d+|[?:/`]")
_PLAIN = re.compile(r"[a-z ,.!?-]*")
_SPACED = bytes.maketrans(b",.!-", b"    ")
_MOST_CHARACTERS = 600
_SPELLINGS = {
    variant: spellings.split()[0]
    for spellings in (
        "you u ya,your ur,are r,please pls plz,thanks thx ty thanx,with w,what wat wot,because cos cuz coz bc,"
        "whenever anytime,ok okay k"
    ).split(",")
    for variant in spellings.split()[1:]
}
# With every other word blanked, these show a sentence's form, whatever its subject.
GRAMMAR = frozenset(
    """^ $ ? : 0 a about after again all also always am an and any anymore anything are as at be because been
    before but by can cant could did do does doesnt dont ever every everything for from get give got had has have
    he her here his how i id if ill im in instead is isnt it its ive just keep let lets like make me more must my
    need never no not now of off on once one only or our please said say says she should since so stop tell than
    that the their them they this to today unless until up us use want was we were what whats when whenever where
    which while who why will with without would you your""".split()
)


class Features(Generic[T]):
    """A sentence's words, their beginnings and endings, its pairs of words, and the triples of its grammar."""

    def __init__(self, look_up: Callable[[str], T], common: Iterable[str] = ()) -> None:
        """`look_up` gives what stands for a feature of that name. The `common` words are worked out in advance."""
        self._look_up = look_up
        self._common = {word: self._read(word) for word in common}

    def __call__(self, sentence: str) -> set[T]:
        look_up, common, words = self._look_up, self._common.get, _words(sentence)
        found = [look_up("^"), look_up(f"#{len(words).bit_length()}")]
        last_word, last_form, form_before = "^", "^", ""
        for typed in (*words, "$"):
            word, form, own = common(typed) or self._read(typed)
            found += own
            found.append(look_up(f"{last_word} {word}"))
            if form_before:
                found.append(look_up(f"{form_before} {last_form} {form}"))
            last_word, last_form, form_before = word, form, last_form
        return set(found)

    def _read(self, typed: str) -> tuple[str, str, tuple[T, ...]]:
        """The word as it is usually spelt, its form, and the features that it has by itself."""
        word = "0" if typed.isdigit() else _SPELLINGS.get(typed, typed)
        form = word if word in GRAMMAR else "_ed" if word.endswith("ed") else "_"
        names = [word]
        if len(typed) > 3:
            names.append(f"{typed[:4]}-")
        if len(typed) > 4:
            names.append(f"-{typed[-3:]}")
        return word, form, tuple(map(self._look_up, names))


def spelt(sentence: str) -> list[str]:
    """Its words, as they are usually spelt."""
    return [_SPELLINGS.get(word, word) for word in _words(sentence)]


def _words(sentence: str) -> list[str]:
    text = sentence[:_MOST_CHARACTERS].casefold().replace("'", "").replace("’", "")
    if _PLAIN.fullmatch(text):  # Most sentences are, and splitting is three times as quick.
        return text.replace("?", " ? ").encode().translate(_SPACED).decode().split()
    return _WORD.findall(text)


features = Features(str)
"""Gives the features' names."""
