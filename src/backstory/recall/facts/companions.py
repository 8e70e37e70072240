"""What must be said with a quote, or come with it: its voice, the statement that replaced it, and its answer."""

from collections.abc import Sequence

import numpy as np

from backstory.arrays import Array, matches
from backstory.classifier.labels import Label
from backstory.classifier.voices import Voice
from backstory.recall.facts import changes, choice
from backstory.recall.index.segment import KINDS, ORIGINS
from backstory.recall.index.view import View
from backstory.recall.index.word_index import NONE
from backstory.recall.quotes.formatter import Need
from backstory.recall.rank.question import Question
from backstory.recall.rank.ranker import Ranked
from backstory.text.cues import Cue

_CHECKED_FOR_CHANGES = 24
_BRINGING_A_GUESS = 3
_AHEAD, _BEHIND = 0.05, 1.0
_ANSWERED = 2
_UNRANKED = -12.0


def with_voices(view: View, ranked: Sequence[Ranked]) -> list[Ranked]:
    voices = view.ownership.voices[_rows(view, ranked)].tolist()
    return [
        item._replace(voice=Voice(voice)) if voice else item
        for item, voice in zip(ranked, voices, strict=True)
    ]


def with_needs(
    view: View, question: Question, ranked: list[Ranked], allowed: Array, speaker: str | None
) -> list[Ranked]:
    """Adds the facts that a request may need, which the gate admits whatever it makes of the rest."""
    found = {item.seq: item for item in ranked}
    for statement, likeness in reversed(choice.for_request(view, question, allowed, speaker)):
        seq, span = int(view.statements.seqs[statement]), view.statements.span(statement)
        score = round(_UNRANKED + likeness, 4)
        item = found.get(seq) or Ranked(seq, score, [(span, 1.0)], {"facts": score})
        found[seq] = item._replace(need=Need(likeness, (span, *(item.need.spans if item.need else ()))))
    return sorted(found.values(), key=lambda item: -item.score)


def with_changes(
    view: View, question: Question, ranked: list[Ranked], allowed: Array, *, guess: bool
) -> list[Ranked]:
    """What holds now goes ahead of what it surely replaced. With `guess`, a likely change comes just behind."""
    statements, index = view.statements, view.index
    usable = choice.usable(view) & (index["kind"][statements.sources] == KINDS["message"])
    checked = [
        (place, item) for place, item in enumerate(ranked) if place < _CHECKED_FOR_CHANGES or item.need
    ]
    theirs, whose = _quoted_statements(view, [item for _, item in checked])
    facts = usable[theirs] & (statements[Label.FACT][theirs] > 0.5)
    quoted = {
        statement: checked[n]
        for statement, n in zip(theirs[facts].tolist(), whose[facts].tolist(), strict=True)
    }
    if not quoted:
        return sorted(ranked, key=lambda item: -item.score)
    found = {item.seq: item for item in ranked}
    present = not (question.has(Cue.PAST) or question.days)
    earlier = np.array(list(quoted))
    guessed = earlier[[guess and place < _BRINGING_A_GUESS for place, _ in quoted.values()]]
    rivals = changes.latest(statements, usable & allowed[statements.sources])
    replaced = changes.find(
        index, statements, earlier, changes.shortlist(index, statements, earlier, guessed, rivals)
    )
    for statement, (later, probability) in replaced.items():
        (place, item), seq, sure = quoted[statement], int(statements.seqs[later]), probability >= changes.SURE
        if sure:
            found[item.seq] = found[item.seq]._replace(replaced_by=seq)
        elif not guess or place >= _BRINGING_A_GUESS:
            continue
        score = item.score + (_AHEAD if sure and present else -_BEHIND)
        found[seq] = _lifted(
            found.get(seq) or Ranked(seq, -np.inf, [(statements.span(later), 1.0)], {}), score, "recency"
        )
    return sorted(found.values(), key=lambda item: -item.score)


def _quoted_statements(view: View, ranked: Sequence[Ranked]) -> tuple[Array, Array]:
    """The statements in the best passages of these sources, and whose each is."""
    statements = view.statements
    theirs, whose = matches(statements.sources, _rows(view, ranked))
    starts, ends = np.array([item.passages[0][0] for item in ranked]).reshape(-1, 2)[whose].T
    within = (statements.starts[theirs] < ends) & (statements.ends[theirs] > starts)
    return theirs[within], whose[within]


def with_answers(view: View, question: Question, ranked: list[Ranked], allowed: Array) -> list[Ranked]:
    """For a question about what was said: each leading message of the user's brings the reply to it."""
    index, found = view.index, {item.seq: item for item in ranked}
    if not (question.to_assistant or question.has(Cue.TALK) or question.labels[Label.QUESTION] > 0.5):
        return ranked
    leaders = ranked[:_ANSWERED]
    for item, row in zip(leaders, _rows(view, leaders).tolist(), strict=True):
        reply = int(index["following"][row])
        answered = reply != NONE and allowed[reply] and index["origin"][reply] == ORIGINS["assistant"]
        wanted = question.to_assistant or question.has(Cue.TALK) or index["asks"][row]
        if answered and wanted and index["origin"][row] == ORIGINS["user"]:
            seq, first = int(index["seq"][reply]), index["first_passage"][reply]
            opening = Ranked(
                seq, -np.inf, [((int(index["start"][first]), int(index["end"][first])), 1.0)], {}
            )
            found[seq] = _lifted(found.get(seq, opening), item.score - _AHEAD, "neighbours")
    return sorted(found.values(), key=lambda item: -item.score)


def _lifted(item: Ranked, score: float, family: str) -> Ranked:
    if score <= item.score:
        return item
    share = round(item.signals.get(family, 0) + score - sum(item.signals.values()), 4)
    return item._replace(score=round(score, 4), signals={**item.signals, family: share})


def _rows(view: View, ranked: Sequence[Ranked]) -> Array:
    return view.index["seq"].searchsorted([item.seq for item in ranked])
