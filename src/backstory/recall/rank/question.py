"""A query, read against one space: which of its terms count and by how much, and whom and when it names."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import reduce
from itertools import pairwise
from operator import or_

import numpy as np

from backstory import times
from backstory.arrays import Array, distinct
from backstory.classifier import network as classifier
from backstory.embeddings.models import EmbeddingModel
from backstory.recall.index import statements
from backstory.recall.index.segment import KINDS
from backstory.recall.index.view import View
from backstory.recall.index.word_index import NONE, Index
from backstory.text import cues, dates, terms
from backstory.text.cues import Cue

_MOST_TERMS = 40
_MOST_WORDS_WEIGHED = 4000
_CHARACTERS_READ_CLOSELY = 2000
_MOST_DATES = 4
# Word vectors count for nothing at the first cosine, and for nearly as much as the word itself at the second.
_UNLIKE, _SYNONYM = 0.25, 0.9
# Rarity in a small space says little, so it is blended with that of this many everyday messages.
_EVERYDAY_MESSAGES = 100
# The weight of a word that says who, when or in what form, and not about what.
_ASIDE = 0.3
_COMMON, _PAST, _FORM = Cue.COMMON.value, Cue.PAST.value, (Cue.TALK | Cue.SURVEY).value

_TALK = Cue.TALK.value

_SUMMARY = re.compile(r"\b(?:summary|summari[sz]e|recap|overview)\b")
_WHEN = re.compile(
    r"^(?:\w+ ){0,2}when\b|\b(?:how long|what (?:date|day)|which (?:year|month)|many (?:day|week|month|year)s)\b"
)
_COUNT = re.compile(r"\b(?:total|how (?:many|much|often))\b")
_TO_ASSISTANT = re.compile(
    r"\b(?:did (?:you|u)|(?:you|u) (?:said|told|wrote|gave|suggested|recommended)|"
    r"(?:your|ur) (?:\w+ )?(?:ideas?|fix|suggestions?|advice|recommendations?|tips?))\b"
)
_MAYBE_A_NAME = re.compile(r"\b(?![a-z])(\w+)(['’]s\b)?")
_LAST_TIME = re.compile(r"\b(?:last|previous|latest) (?:time|chat|conversation|session)\b")
_OF_TALKING = frozenset(
    "talk talking discuss discussing say tell ask asked cover covered happened last latest time session summary "
    "summarize summarise recap".split()
)
_ABOUT_SELF = re.compile(
    r"\b(?:(?<!^how )(?:do|am) i|(?:did|have|had|was|were) (?:i|we)|about me|remind me"
    r"|(?:what|who|whose|where|when|which|remember|know|old|much|many|about)(?: \w+){0,2} (?:my|our))\b"
)


def in_first_person(text: str, index: Index) -> str:
    """The query as a speaker whom it names would put it: a name pulls a vector to those who say the name."""

    def replaced(word: re.Match[str]) -> str:
        named = word[1][0].isupper() and terms.stems([word[1].lower()])[0] in index.named
        return word[0] if not named else "my" if word[2] else "I"

    if not index.named or len(text) > _CHARACTERS_READ_CLOSELY:
        return text
    return _MAYBE_A_NAME.sub(replaced, text)


class Question:
    def __init__(
        self,
        text: str,
        now: datetime,
        view: View,
        model: EmbeddingModel | None,
        sentence: tuple[Array, float] | None,
        repeats: int = 0,
        earlier: Callable[[], Array] | None = None,
        asker: str | None = None,
    ) -> None:
        """`sentence` is the query's vector, with the model's baseline. `repeats` is how often the query itself
        is in the index, which says nothing about its words. `earlier` marks what "last time" could mean."""
        index, spoken = view.index, terms.words(text)
        classes = {word: cues.of(word) for word in dict.fromkeys(spoken)}
        stems = dict(zip(classes, terms.stems(list(classes)), strict=True))
        self._cues = reduce(or_, classes.values(), 0)
        self.vector = sentence[0] if sentence and sentence[0].any() else None
        self.baseline = sentence[1] if sentence else 0.0

        # The classifier reads only its own model's vectors.
        vector = self.vector if statements.usable(model) else None
        self.labels = classifier.shipped()([text], None if vector is None else vector[None])[0]
        self.need = None if vector is None else classifier.shipped().need(vector)
        """To compare with the vectors of statements."""
        phrase = " ".join(spoken[-100:])
        self.about_self, self.asks_summary, self.asks_when, self.asks_count = (
            bool(form.search(phrase)) for form in (_ABOUT_SELF, _SUMMARY, _WHEN, _COUNT)
        )
        self.to_assistant = bool(_TO_ASSISTANT.search(phrase)) or any(
            first == "you" and classes[second] & _PAST for first, second in pairwise(spoken)
        )
        """Whether it asks what the assistant said."""
        self.looks_back = self.has(Cue.TALK) or self.has(Cue.PAST) or self.asks_summary
        self.only_asks = cues.only_asks(text)
        self.speakers = np.zeros(len(index.speakers), bool)
        """By speaker: whether it names them, or is theirs and says "I" or "my"."""
        self.speakers[[who for stem in stems.values() for who in index.named.get(stem, ())]] = True
        mine = asker is not None and self.has(Cue.SELF | Cue.OWN) and not self.speakers.any()
        self.asker = index.speakers.get(asker or "", NONE) if mine else None
        """If a named person asks of themselves: their number as a speaker, or `NONE` if they have yet to speak."""
        if self.asker not in (None, NONE) and len(index.named) > 1:
            self.speakers[self.asker] = True
        self.of_others = bool(self.speakers.any()) and not self.has(Cue.SELF | Cue.OWN)
        self.broad = self.of_others or self.asks_summary
        """Whether its answer may lie in many places."""
        dated = not dates.TRIGGERS.isdisjoint(classes)
        mentions = (
            dates.mentions(text[-_CHARACTERS_READ_CLOSELY:], now.date(), backwards=True) if dated else []
        )
        self.days = [(m.first.toordinal(), m.last.toordinal()) for m in mentions[:_MOST_DATES]]

        content = [word for word in classes if not classes[word] & _COMMON]
        self.all_common = not content
        by_stem = {stems[word]: word for word in content or classes if word != "?"}
        words = list(by_stem.values())[:_MOST_WORDS_WEIGHED]
        numbers = np.array([index.terms[stems[word]] for word in words], np.int64)
        holders = np.maximum(
            index.postings.frequencies(numbers) - np.maximum(index.shapes.repeats(numbers), repeats), 0
        )
        everyday = model.familiarity(words) if model else np.full(len(words), 0.5)
        dating = set(terms.words(" ".join(m.phrase for m in mentions))) if mentions else set()
        aside = [
            stems[word] in index.named or word in dating or bool(classes[word] & _FORM) for word in words
        ]
        formal = all(word in dating or word in _OF_TALKING or classes[word] & _TALK for word in words)
        if formal and not self.days and _LAST_TIME.search(phrase):
            self.days = _latest_day(index, index["visible"] if earlier is None else earlier(), now)
        self.only_when = formal and bool(self.days) and self.looks_back
        """Whether it asks for whatever was said on those days."""
        weights = _rarity(holders, everyday, len(index) - repeats) * np.where(aside, _ASIDE, 1)
        kept = np.sort(np.argsort(-weights * np.where(holders > 0, 1, 0.5), kind="stable")[:_MOST_TERMS])

        self.words = [words[n] for n in kept.tolist()]
        """One for each term that is searched for."""
        self.terms, self.everyday = numbers[kept], everyday[kept]
        self.familiar = any(bits & _COMMON and len(word) > 2 for word, bits in classes.items())
        """Whether it has any of the everyday words that the cues know, as nearly all English does."""
        self.weights = weights[kept].astype(np.float32)
        self.shares = self.weights / (self.weights.sum() + np.float32(1e-6))
        positions = {stems[word]: n for n, word in enumerate(self.words)}
        order = [
            positions.get(stems[word], NONE)
            for word in spoken
            if self.all_common or not classes[word] & _COMMON
        ]
        pairs = sorted({pair for pair in pairwise(order) if NONE not in pair and pair[0] != pair[1]})
        self.pairs = np.array(pairs, np.intp).reshape(-1, 2)
        """Positions in `words` of those that stand next to each other."""
        self._find_related(view, model)

    def has(self, cue: Cue) -> bool:
        return bool(self._cues & cue.value)

    def _find_related(self, view: View, model: EmbeddingModel | None) -> None:
        near, cosines = np.zeros(0, np.intp), np.zeros((0, len(self.words)), np.float32)
        self.topical = np.zeros(len(view.index.terms), np.float32)
        """By term of the index: its cosine with the query's words taken together."""
        if model and self.words and not self.all_common:
            near, cosines = view.words.similarities(view.index, model, self.words)
            self.topical[near] = cosines @ (self.weights / np.linalg.norm(self.weights))
            close = distinct(np.flatnonzero(cosines > _UNLIKE) // len(self.words))
            near, cosines = near[close], cosines[close]
        known = np.flatnonzero(self.terms != NONE)
        self.related = distinct(np.concatenate([near, self.terms[known]]))
        """The terms of the index that are, or resemble, any of `words`."""
        self.likeness = np.zeros((len(self.related), len(self.words)), np.float32)
        """For each related term (a row) and each of `words`: 1 for the same term, down to 0."""
        self.likeness[self.related.searchsorted(near)] = ((cosines - _UNLIKE) / (_SYNONYM - _UNLIKE)).clip(
            0, 0.9
        )
        self.likeness[self.related.searchsorted(self.terms[known]), known] = 1


def _latest_day(index: Index, among: Array, now: datetime) -> list[tuple[int, int]]:
    said = among & (index["kind"] == KINDS["message"]) & (index["at"] <= times.micros(now))
    day = int((index["day"] * said).max())
    return [(day, day)] if day else []


def _rarity(holders: Array, everyday: Array, sources: int) -> Array:
    expected = _EVERYDAY_MESSAGES * np.exp(5 * everyday) / 2000
    found: Array = np.maximum(np.log((sources + _EVERYDAY_MESSAGES) / (holders + expected + 0.5)), 0.1)
    return found
