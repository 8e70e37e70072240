"""What is known about each candidate, as numbers of about unit size. A name's first part is its family."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from backstory.recall import matching
from backstory.recall.arrays import Array, maxima
from backstory.recall.candidates import Pool
from backstory.recall.cues import Cue
from backstory.recall.index import NONE, Index
from backstory.recall.matching import Match
from backstory.recall.question import Question
from backstory.recall.segment import KINDS, ORIGINS
from backstory.recall.view import View

Signal = tuple[str, Array | float]

_LEADERS = 5
_TINY = 1e-6


@dataclass(frozen=True)
class Scene:
    """The candidates and the turns around them. `own` and the like are positions in `match`."""

    question: Question
    index: Index
    pool: Pool
    match: Match
    rows: Array
    own: Array
    around: dict[str, Array]
    shares: Array
    coverage: Array
    """By source: the share of the query's weight that its best passage has, close words counting in part."""


def observe(question: Question, view: View, pool: Pool, live: Array) -> Scene:
    index = view.index

    def step(rows: Array, column: str) -> Array:
        return np.where(rows != NONE, index[column][rows], NONE)

    before, after = step(pool.rows, "previous"), step(pool.rows, "following")
    around = {
        "before": before,
        "after": after,
        "before2": step(before, "previous"),
        "after2": step(after, "following"),
    }
    around = {name: np.where(live[rows], rows, NONE) for name, rows in around.items()}
    rows = np.unique(np.concatenate([[NONE], pool.rows, *around.values()]))[1:]
    match = matching.match(question, view, rows)
    shares = question.weights / (question.weights.sum() + _TINY)
    positions = {name: np.where(near != NONE, rows.searchsorted(near), NONE) for name, near in around.items()}
    coverage = (match.covered * shares).sum(axis=1)
    return Scene(
        question, index, pool, match, rows, rows.searchsorted(pool.rows), positions, shares, coverage
    )


def measure(scene: Scene) -> tuple[list[str], Array]:
    """The names of the signals, and a row of them for each candidate."""
    found = [signal for family in _FAMILIES for signal in family(scene)]
    values = np.empty((len(found), len(scene.own)), np.float32)
    for row, (_, value) in zip(values, found, strict=True):
        row[:] = value
    return [name for name, _ in found], values.T


def _relative(values: Array) -> Array:
    found: Array = values / (values.max() + _TINY)
    return found


def _words(scene: Scene) -> Iterator[Signal]:
    match, own, shares = scene.match, scene.own, scene.shares
    yield "words.first_pass", scene.pool.first_pass[scene.pool.rows]
    yield "words.exact", _relative(match.exact)[own]
    yield "words.close", _relative(scene.coverage)[own]
    yield "words.share", scene.coverage[own]
    yield "words.anywhere", _relative((match.anywhere * shares).sum(axis=1))[own]
    yield "words.phrases", np.sqrt(match.phrases[own])
    covered = match.covered[own]
    yield "words.rarest", (covered * _relative(shares)).max(axis=1, initial=0)
    yield "words.loose", _relative((np.sqrt(covered) * shares).sum(axis=1))
    # A word that most candidates have cannot tell them apart, however rare it is elsewhere.
    telling = shares / (1 + (covered**2).sum(axis=0)) ** 0.5
    yield "words.telling", _relative((covered * telling).sum(axis=1))
    yield "words.best_at", _relative((covered / (covered.max(axis=0) + 0.1) * shares).sum(axis=1))


def _meaning(scene: Scene) -> Iterator[Signal]:
    match, own = scene.match, scene.own
    embedded = match.embedded[own]
    yield "meaning.known", embedded
    yield "meaning.cosine", 2 * match.cosine[own]
    yield "meaning.relative", _relative(match.cosine)[own] ** 2
    yield "meaning.any_known", float(embedded.any())


def _neighbours(scene: Scene) -> Iterator[Signal]:
    match, own, around = scene.match, scene.own, scene.around
    coverage, cosine = _relative(scene.coverage), _relative(match.cosine) ** 2
    together = covered = match.covered[own]
    for name, near in around.items():
        yield f"neighbours.{name}_words", coverage[near]
        yield f"neighbours.{name}_meaning", cosine[near]
        together = np.maximum(together, match.covered[near])
    yield "neighbours.together", _relative((together * scene.shares).sum(axis=1))
    earlier = np.maximum(match.covered[around["before"]], match.covered[around["before2"]])
    yield "neighbours.introduces", _relative((np.maximum(covered - earlier, 0) * scene.shares).sum(axis=1))
    asked = np.append(scene.index["cues"][scene.rows] & Cue.QUESTION.value > 0, False)[around["before"]]
    yield "neighbours.answers", asked * coverage[around["before"]]
    pair = np.maximum(covered, match.covered[around["before"]])
    yield "neighbours.with_before", _relative((pair * scene.shares).sum(axis=1))


def _conversation(scene: Scene) -> Iterator[Signal]:
    index, own, match = scene.index, scene.own, scene.match
    groups, group = np.unique(index["group"][scene.pool.rows], return_inverse=True)
    coverage, cosine = _relative(scene.coverage[own]), _relative(match.cosine[own]) ** 2
    best = maxima(group, coverage, len(groups))[group]
    yield "conversation.best_words", best
    yield "conversation.best_meaning", maxima(group, cosine, len(groups))[group]
    yield "conversation.mass", _relative(np.sqrt(np.bincount(group, coverage**2 + cosine**2)))[group]
    whole = np.zeros((len(groups), len(scene.shares)), np.float32)
    np.maximum.at(whole, group, match.anywhere[own])
    spread = scene.shares / (1 + (whole**2).sum(axis=0)) ** 0.5
    yield "conversation.words", _relative((whole * spread).sum(axis=1))[group]
    # The best of each conversation gains, which spreads hits over the conversations that matter.
    strength = match.strength[match.best[own]] * _voice(scene)
    yield "conversation.leads", (strength / (maxima(group, strength, len(groups))[group] + _TINY)) ** 4
    yield "conversation.opens", scene.around["before"] == NONE
    yield "conversation.early", scene.around["before2"] == NONE


def _voice(scene: Scene) -> Array:
    """Halves what the assistant said, unless that is what is asked about."""
    replies = scene.index["origin"][scene.pool.rows] == ORIGINS["assistant"]
    return np.where(replies & (not scene.question.to_assistant), 0.5, 1.0)


def _speaker(scene: Scene) -> Iterator[Signal]:
    question, index, rows = scene.question, scene.index, scene.pool.rows
    named = np.isin(index["speaker"][rows], question.speakers)
    # A note or a document has no speaker, and may be about anyone.
    message = index["kind"][rows] == KINDS["message"]
    yield "speaker.other", ~named & message & bool(len(question.speakers))
    reply = message & (index["origin"][rows] == ORIGINS["assistant"])
    yield "speaker.assistant", reply
    yield "speaker.assistant_asked", reply & question.to_assistant
    yield "speaker.assistant_recalled", reply & bool(question.cues & Cue.TALK)
    yield "speaker.user_not_asked", ~reply & question.to_assistant


def _time(scene: Scene) -> Iterator[Signal]:
    question, index, rows = scene.question, scene.index, scene.pool.rows
    days = index["day"][rows]
    said, soon_after, about = np.zeros((3, len(rows)))
    for first, last in question.days:
        sharpness = 1 / (1 + np.log1p(last - first) / 4)
        said = np.maximum(said, sharpness * np.exp(-np.maximum(np.maximum(first - days, days - last), 0) / 2))
        soon_after = np.maximum(
            soon_after, sharpness * (days >= first) * np.exp(-np.maximum(days - last, 0) / 10)
        )
        mentions = index["mentions"]
        mentions = mentions[(mentions["first"] <= last + 1) & (mentions["last"] >= first - 1)]
        fit = 1 / (1 + np.log1p(np.maximum(mentions["last"] - mentions["first"], last - first)) / 4)
        about = np.maximum(about, maxima(index.rows(mentions["seq"]), fit, len(index))[rows])
    yield "date.said", said
    yield "date.soon_after", soon_after
    yield "date.mentioned", about
    dating = index["mentions"]["seq"]
    seqs = index["seq"][rows]
    has_date = dating.searchsorted(seqs, "right") > dating.searchsorted(seqs)
    yield "date.has_one", has_date
    yield "date.asked_for", (has_date | (index["cues"][rows] & Cue.TIME.value > 0)) & question.asks_when
    order = np.lexsort((rows, index["at"][rows]))
    lateness = np.empty(len(rows))
    lateness[order] = (np.arange(len(rows)) + 0.5) / len(rows) - 0.5
    yield "recency.order", lateness
    # Of the sources that hold a word of the query, the first often introduces the matter.
    covered = scene.match.covered[scene.own][order] * _voice(scene)[order, None]
    for name, direction in (("first", 1), ("last", -1)):
        ordered = covered[::direction]
        seen = np.cumsum(ordered**2, axis=0) - ordered**2
        novel = np.empty(len(rows))
        novel[order[::direction]] = (ordered / (1 + seen) * scene.shares).sum(axis=1)
        yield f"recency.{name}_mention", _relative(novel)


def _importance(scene: Scene) -> Iterator[Signal]:
    index, question, rows = scene.index, scene.question, scene.pool.rows
    found = index["cues"][rows]
    own = index["origin"][rows] != ORIGINS["assistant"]
    for cue in (Cue.SELF, Cue.OWN, Cue.OTHER, Cue.QUESTION, Cue.TIME, Cue.PAST, Cue.NUMBER, Cue.NEGATION,
                Cue.TASTE, Cue.HABIT, Cue.CHANGE, Cue.PLAN, Cue.COURTESY):  # fmt: skip
        yield f"importance.{(cue.name or '').lower()}", (found & cue.value > 0) & own
    yield "importance.number_asked_for", (found & Cue.NUMBER.value > 0) & own & question.asks_count
    yield "importance.length", np.log1p(np.minimum(index["length"][rows], 100)) - 3.5
    yield "importance.long", np.log(np.minimum(index["passages"][rows], 16)) / 2


def _echoes(scene: Scene) -> Iterator[Signal]:
    """Likeness to the leading candidates, which finds the same matter in other words."""
    match, own = scene.match, scene.own
    strength = match.strength[match.best[own]] * _voice(scene)
    leaders = np.argsort(-strength, kind="stable")[:_LEADERS]
    trust = _relative(strength[leaders]) ** 3
    others = leaders != np.arange(len(own))[:, None]

    cosines = match.units[own] @ match.units[own[leaders]].T
    cosines = np.round(cosines, 3) * others * trust
    yield "links.meaning", cosines.max(axis=1)
    yield "links.meaning_mean", cosines.sum(axis=1) / ((others * trust).sum(axis=1) + 0.5)

    slots = np.full(len(match.passages), NONE)
    slots[match.best[own]] = np.arange(len(own))
    holder = slots[match.term_passages]
    kept = np.flatnonzero(holder != NONE)
    holder, terms = holder[kept], match.terms[kept]
    shared = np.unique(terms[np.isin(holder, leaders)])
    column = np.full(len(scene.index.terms), NONE, np.int32)
    column[shared] = np.arange(len(shared))
    holds = np.zeros((len(own), len(shared) + 1))
    holds[holder, column[terms]] = 1
    holds = holds[:, :-1]
    rarity = np.log((len(scene.index) + 1) / scene.index.postings.frequencies(shared))
    rarity = np.rint(rarity**2 * 16) * ~np.isin(shared, scene.question.terms)
    sizes = np.sqrt(np.bincount(holder, minlength=len(own)) + 5)
    overlap = (holds * rarity) @ holds[leaders].T / np.outer(sizes, sizes[leaders]) * others * trust
    overlap /= 16 * np.log(len(scene.index) + 20) ** 2 / 10
    yield "links.words", np.sqrt(overlap.max(axis=1))
    yield "links.words_mean", np.sqrt(overlap.sum(axis=1) / ((others * trust).sum(axis=1) + 0.5))
    at, rows = scene.index["at"][scene.pool.rows], scene.pool.rows
    later = (at[:, None] > at[leaders]) | ((at[:, None] == at[leaders]) & (rows[:, None] > rows[leaders]))
    yield "links.later_words", np.sqrt((overlap * later).max(axis=1))
    yield "links.later_meaning", (cosines * later).max(axis=1)


def _query(scene: Scene) -> Iterator[Signal]:
    """The same for every candidate, so they act only on how the others are weighed."""
    question = scene.question
    yield "query.best_share", float(scene.coverage.max())
    yield "query.terms", float(np.log1p(min(len(question.words), 20))) - 2
    yield "query.counts", question.asks_count
    yield "query.when", question.asks_when
    yield "query.looks_back", bool(question.cues & (Cue.TALK | Cue.PAST))


_FAMILIES = (_words, _meaning, _neighbours, _conversation, _speaker, _time, _importance, _echoes, _query)
