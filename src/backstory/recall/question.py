"""A query, read against one space: which of its terms count and by how much, and whom and when it names."""

from dataclasses import dataclass
from datetime import datetime
from functools import reduce
from itertools import pairwise
from operator import or_

import numpy as np

from backstory.recall import cues, dates, terms
from backstory.recall.arrays import Array
from backstory.recall.cues import Cue
from backstory.recall.index import NONE
from backstory.recall.models import Model
from backstory.recall.view import View

_MOST_TERMS = 40
_MOST_CANDIDATE_TERMS = 4000
_DATED_CHARACTERS = 2000
_SIMILAR = 0.3
# Rarity in a small space says little, so it is blended with that of this many everyday messages.
_EVERYDAY_MESSAGES = 100
_ASIDE = 0.3


@dataclass(frozen=True)
class Question:
    words: list[str]
    """One for each term that is searched for."""
    terms: Array
    """Their numbers in the index, or `NONE`."""
    weights: Array
    related: Array
    """The terms of the index that are, or resemble, any of them, in order."""
    likeness: Array
    """For each related term (a row) and each of `words`: 1 for the same term, down to 0."""
    pairs: Array
    """Positions in `words` of those that stand next to each other, common words apart."""
    speakers: Array
    days: list[tuple[int, int]]
    cues: int
    to_assistant: bool
    """Whether it asks what the assistant said."""
    asks_when: bool
    asks_count: bool
    length: int
    now: datetime
    vector: Array | None
    baseline: float


def read(
    text: str,
    now: datetime,
    view: View,
    model: Model | None,
    vector: tuple[Array, float] | None,
    repeats: int = 0,
) -> Question:
    """`repeats` is how often the query itself is in the index, which says nothing about its words."""
    index = view.index
    spoken = terms.words(text)
    classes = {word: cues.of(word) for word in dict.fromkeys(spoken)}
    stems = dict(zip(classes, terms.stems(list(classes)), strict=True))
    content = [word for word in classes if not classes[word] & _COMMON] or [w for w in classes if w != "?"]
    words = list({stems[word]: word for word in reversed(content)}.values())[::-1][:_MOST_CANDIDATE_TERMS]

    numbers = np.array([index.terms.get(stems[word], NONE) for word in words], np.int64)
    holders = np.maximum(index.postings.frequencies(numbers) - repeats, 0)
    everyday = np.exp(5 * (model.familiarity(words) if model else np.full(len(words), 0.5))) / 2000
    rarity = np.log(
        (len(index) - repeats + _EVERYDAY_MESSAGES) / (holders + _EVERYDAY_MESSAGES * everyday + 0.5)
    )
    mentions = dates.mentions(text[-_DATED_CHARACTERS:], now.date(), backwards=True)
    dating = set(terms.words(" ".join(m.phrase for m in mentions))) if mentions else set()
    aside = [stems[word] in index.named or word in dating or bool(classes[word] & _TALK) for word in words]
    weights = np.maximum(rarity, 0.1) * np.where(aside, _ASIDE, 1)
    if len(words) > _MOST_TERMS:
        kept = np.sort(np.argsort(-weights * np.where(holders > 0, 1, 0.5), kind="stable")[:_MOST_TERMS])
        words, numbers, weights = [words[n] for n in kept], numbers[kept], weights[kept]

    positions = {stems[word]: n for n, word in enumerate(words)}
    order = [positions.get(stems[word]) for word in spoken if not classes[word] & _COMMON]
    pairs = sorted({(a, b) for a, b in pairwise(order) if a is not None and b is not None and a != b})
    bigrams = set(pairwise(spoken))
    return Question(
        words,
        numbers,
        weights.astype(np.float32),
        *_resemblances(words, numbers, view, model),
        pairs=np.array(pairs, np.intp).reshape(-1, 2),
        speakers=np.array(
            sorted({who for stem in stems.values() for who in index.named.get(stem, ())}), np.intp
        ),
        days=[(mention.first.toordinal(), mention.last.toordinal()) for mention in mentions[:4]],
        cues=reduce(or_, classes.values(), 0),
        to_assistant=any(
            (a == "you" and (classes[b] & _PAST or b in _SAID)) or (a, b) == ("did", "you")
            for a, b in bigrams
        ),
        asks_when="when" in spoken[:3] or not bigrams.isdisjoint(_WHEN),
        asks_count="total" in classes or not bigrams.isdisjoint(_COUNT),
        length=len(spoken),
        now=now,
        vector=vector[0] if vector and vector[0].any() else None,
        baseline=vector[1] if vector else 0.0,
    )


_COMMON, _TALK, _PAST = Cue.COMMON.value, Cue.TALK.value, Cue.PAST.value
_SAID = frozenset({"said", "told", "wrote", "gave"})
_WHEN = frozenset({("how", "long"), ("what", "date"), ("which", "year"), ("which", "month"), ("what", "day"),
                   ("many", "days"), ("many", "weeks"), ("many", "months"), ("many", "years")})  # fmt: skip
_COUNT = frozenset({("how", "many"), ("how", "much"), ("how", "often")})


def _resemblances(words: list[str], numbers: Array, view: View, model: Model | None) -> tuple[Array, Array]:
    near, cosines = np.zeros(0, np.intp), np.zeros((0, len(words)), np.float32)
    if model and words:
        near, cosines = view.words.similarities(view.index, model, words)
        close = np.unique(np.flatnonzero(cosines > _SIMILAR) // len(words))
        near, cosines = near[close], cosines[close]
    known = np.flatnonzero(numbers != NONE)
    related = np.union1d(near, numbers[known])
    likeness = np.zeros((len(related), len(words)), np.float32)
    likeness[related.searchsorted(near)] = np.clip((cosines - _SIMILAR) / (0.9 - _SIMILAR), 0, 0.9)
    likeness[related.searchsorted(numbers[known]), known] = 1
    return related, likeness
