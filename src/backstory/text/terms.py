"""Turns text in any script into words, and words into the terms that are searched.

Work is done once for each distinct chunk of a batch, and not for each occurrence.
"""

import re
import threading
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, count
from operator import add
from typing import NamedTuple

import numpy as np
import Stemmer

from backstory.arrays import Array, offsets, ranges

# Scripts written without spaces, or (Korean) with particles joined to the word.
_IDEOGRAPHS = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_SYLLABLES = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff"
_UNSPACED = re.compile(f"([{_IDEOGRAPHS}{_SYLLABLES}\uac00-\ud7af]+)")
_MEANINGFUL_ALONE = re.compile(f"[{_IDEOGRAPHS}\uac00-\ud7af]")
_ALONE = re.compile(f"(?<={_MEANINGFUL_ALONE.pattern})")
_PARTS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
# Signs that are part of a name: C++, C#, Disney+, the blood group O+. Not those of "a+b" or "issue#12".
_SIGNED = re.compile(r"(?<![^+#])([A-Za-z]+\+\+(?![A-Za-z+])|[A-Za-z]#(?!#)|[A-Za-z]+\+$)|[+#]")
_DOT_NET = re.compile(rb"\.(?:NET|(?i:(?:(?<![\w.*].)|(?<=\basp.)|(?<=\bvb.))net))(?![A-Za-z])")
# Normalising sorts a run of combining marks in quadratic time. Unicode's own limit for real text is 30.
_PILED_MARKS = re.compile(r"([^\w\s]{30})[^\w\s]+")
_LONGEST_WORD = 64
_BOUNDARY = b"\xff"  # Never occurs in UTF-8.
_SEPARATORS = bytes(
    byte if byte > 127 or chr(byte).isalnum() or chr(byte) in "?+#" else 32 for byte in range(256)
)
_CASES = bytes(
    ord("a" if byte.islower() else "A" if byte.isupper() else " " if byte in b" ?" else "0")
    for byte in map(int.to_bytes, range(256))
)
_TOO_LONG = b"a" * _LONGEST_WORD
_PLAIN_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "Ø": "O", "Ł": "L", "Đ": "D"}
_PLAIN_SIGNS = {"?": " ? ", "+": "+", "#": "#", "♯": "#", "ʼ": " "}
# Not "its", "ill", "id", "well", "were", "shed" or "lets", which are everyday words as they stand.
_CONTRACTIONS = {
    contraction.replace("'", ""): contraction.split("'")
    for contraction in (
        "don't doesn't didn't isn't aren't wasn't weren't hasn't haven't hadn't can't won't couldn't wouldn't "
        "shouldn't mustn't needn't ain't i'm i've you're you've you'll you'd they're they've they'll they'd "
        "we've he's she's it'll that'll that's there's here's what's who's where's when's why's how's "
        "what're what'll who've could've would've should've must've might've y'all"
    ).split()
}
# Hebrew and Arabic join "and", "the" and prepositions to the front of a word.
_PREFIX = re.compile("ו?(?:ש|כש|מש|לכש)?[בכלמ]?ה?|[وف]?(?:لل|[بك]?ال|[بكل])?")
_LONGEST_PREFIX = 5
# Most words of three letters would leave two that mean nothing, so only these are looked for.
_TWO_LETTERS = frozenset("אב אח אם בן בת גב גן דג דם הר חג יד ים לב עץ שן תה اب اخ ام يد دم".split())
_ALPHABETS = (("\u0370", "\u03ff", "greek"), ("\u0400", "\u04ff", "russian"), ("\u0600", "\u06ff", "arabic"),
              ("\u0900", "\u097f", "hindi"), ("\u0b80", "\u0bff", "tamil"))  # fmt: skip
_IRREGULAR = {
    form: forms.split()[0]
    for forms in (
        "go went gone,buy bought,eat ate eaten,take took taken,make made,meet met,get got gotten,run ran,"
        "see saw seen,give gave given,win won,lose lost,write wrote written,drive drove driven,sell sold,"
        "fly flew flown,teach taught,think thought,tell told,say said,find found,feel felt,pay paid,"
        "spend spent,begin began begun,bring brought,build built,catch caught,choose chose chosen,come came,"
        "draw drew drawn,drink drank,grow grew grown,hear heard,keep kept,know knew known,lead led,"
        "ride rode ridden,send sent,sing sang sung,sleep slept,speak spoke spoken,swim swam,wear wore worn,"
        "break broke broken,wake woke,hold held,child children,person people,woman women,man men,"
        "favorite favourite,color colour,mother mom mum,father dad,c++ cpp,c# csharp,f# fsharp"
    ).split(",")
    for form in forms.split()[1:]
}


class Words(NamedTuple):
    vocabulary: list[str]
    """In order of first appearance."""
    tokens: Array
    """Every word of every text, as its position in the vocabulary."""
    counts: Array
    """How many words each text has."""


def split(texts: Sequence[str]) -> Words:
    found = _spaced(b" \xff ".join([*(text.encode("utf-8", "replace") for text in texts), b""])).split()
    chunks: dict[bytes, int] = defaultdict(count(1).__next__, {_BOUNDARY: 0})
    occurrences = np.fromiter(map(chunks.__getitem__, found), np.intp, len(found))
    del chunks[_BOUNDARY]

    vocabulary: dict[str, int] = defaultdict(count().__next__)
    spelled, sizes = array("I"), np.ones(len(chunks) + 1, np.intp)
    sizes[0] = 0
    for number, chunk in enumerate(chunks, 1):
        plain = chunk.isalpha() and (chunk.islower() or chunk.istitle()) and len(chunk) <= _LONGEST_WORD
        if plain and (word := chunk.decode().lower()) not in _CONTRACTIONS:  # Nearly all of English.
            spelled.append(vocabulary[word])
        else:
            spelled.extend(map(vocabulary.__getitem__, parts := _words_of(chunk)))
            sizes[number] = len(parts)
    repeats = sizes[occurrences]
    tokens = np.asarray(spelled)[ranges(offsets(sizes)[occurrences], repeats)]
    ends = np.cumsum(repeats)[occurrences == 0]
    return Words(list(vocabulary), tokens, np.diff(ends, prepend=0))


def words(text: str) -> list[str]:
    data = _spaced(text.encode("utf-8", "replace"))
    cases = data.translate(_CASES)
    plain = b"0" not in cases and b"aA" not in cases and b"AA" not in cases and _TOO_LONG not in cases
    if plain and _CONTRACTIONS.keys().isdisjoint(found := data.decode().lower().split()):
        return found
    chunks = data.split()
    parts = {chunk: _words_of(chunk) for chunk in set(chunks)}
    return [word for chunk in chunks for word in parts[chunk]]


def unpaired(text: str) -> str:
    """The text with a space after each character that is a word alone, so that it forms no pair."""
    return " ".join(_ALONE.split(text))


def stems(words: Sequence[str]) -> list[str]:
    return list(map(stem, words))


def stem(word: str) -> str:
    if word < "\u0370":
        return _stemmers.english(_IRREGULAR.get(word, word))
    if word[0] <= _ALPHABETS[-1][1]:
        for first, last, language in _ALPHABETS:
            if first <= word[0] <= last:
                return _stemmers[language].stemWord(word) or word
    return word


def _spaced(data: bytes) -> bytes:
    """With spaces, and nothing else, between its chunks."""
    return _DOT_NET.sub(b" dotnet ", data).translate(_SEPARATORS).replace(b"?", b" ? ")


def _words_of(data: bytes) -> list[str]:
    if data.isalpha() and (data.islower() or data.istitle()):
        word = data[:_LONGEST_WORD].decode().lower()
        return _CONTRACTIONS.get(word) or [word]
    if not (chunk := data.decode()).isascii():
        chunk = unicodedata.normalize("NFC", _PILED_MARKS.sub(r"\1", chunk.translate(_FOLDED)))
    found: list[str] = []
    for piece in chunk.split():
        for position, run in enumerate([piece] if piece.isascii() else _UNSPACED.split(piece)):
            if position % 2:
                found += _grams(run)
            elif "+" in run or "#" in run:
                found += _signed(run)
            elif run:
                found += _forms(run)
    return found


def _forms(run: str) -> list[str]:
    """A word, and what else it is found by: an identifier's parts, or what follows a prefix."""
    word = run[:_LONGEST_WORD].casefold()
    if not run.isascii():
        return [word, *_without_prefixes(word)] if "א" <= word[0] <= "ي" else [word]
    if word in _CONTRACTIONS and run != "IM":
        return _CONTRACTIONS[word]
    if len(run) <= _LONGEST_WORD and 1 < len(parts := _PARTS.findall(run)) < 8:
        return [word, *(part.lower() for part in parts if len(part) > 1 or part.isdigit())]
    return [word]


def _signed(run: str) -> Iterator[str]:
    """Notepad++ is also found as Notepad, but C++ is not C."""
    for position, part in enumerate(_SIGNED.split(run)):
        if part and position % 2:
            yield part[:_LONGEST_WORD].lower()
            if len(name := part.rstrip("+#")) > 1:
                yield from _forms(name)
        elif part:
            yield from _forms(part)


def _without_prefixes(word: str) -> Iterator[str]:
    """Every reading, since only a dictionary could tell a prefix from a word's own first letter."""
    for cut in range(1, _LONGEST_PREFIX + 1):
        if _PREFIX.fullmatch(word, 0, cut) and (len(rest := word[cut:]) > 2 or rest in _TWO_LETTERS):
            yield rest


def _grams(run: str) -> Iterable[str]:
    """With no spaces to go by, every pair of characters is a word, and so is each ideograph."""
    return chain(map(add, run, run[1:]), _MEANINGFUL_ALONE.findall(run)) if len(run) > 1 else [run]


class _Folding(dict[int, str]):
    """A table for `str.translate` that decomposes and folds each character when it is first met."""

    def __missing__(self, code: int) -> str:
        self[code] = "".join(map(_folded, unicodedata.normalize("NFKD", chr(code))))
        return self[code]


def _folded(character: str) -> str:
    """Drops accents and optional vowel points, and puts a space for whatever is no part of a word."""
    code, category = ord(character), unicodedata.category(character)
    optional = 0x300 <= code <= 0x36F or 0x591 <= code <= 0x6FF or 0xFE00 <= code <= 0xFE0F
    if (category == "Mn" and optional) or (category == "Cf" and code != 0x200B) or character == "ـ":
        return ""
    if character in _PLAIN_SIGNS:
        return _PLAIN_SIGNS[character]
    if category[0] in "LMN":
        return _PLAIN_LETTERS.get(character, character)
    return f" {character} " if category == "So" else " "


class _Stemmers(threading.local):
    """A stemmer has state, so each thread has its own."""

    def __init__(self) -> None:
        self.english: Callable[[str], str] = Stemmer.Stemmer("english", 0).stemWord

    def __getitem__(self, language: str) -> Stemmer.Stemmer:
        if language not in vars(self):
            vars(self)[language] = Stemmer.Stemmer(language, 0)
        return vars(self)[language]


_FOLDED = _Folding()
_stemmers = _Stemmers()
