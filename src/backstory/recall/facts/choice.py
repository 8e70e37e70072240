"""Chooses among a person's facts: those that matter whatever is asked, and those that a request may need."""

import numpy as np

from backstory.arrays import Array, distinct, largest
from backstory.classifier.labels import Label
from backstory.recall.facts import changes
from backstory.recall.index.segment import KINDS, ORIGINS
from backstory.recall.index.view import View
from backstory.recall.index.word_index import NONE
from backstory.recall.rank.question import Question

_PROFILE_FACT = 0.6
_PROFILE_LINES, _SPARE_LINES, _TOKENS_PER_LINE = 200, 40, 20
_PERHAPS_REPLACED = 0.45
_NOTED = 0.35
_USUAL_CHARACTERS = 160
_PASTED_WORDS = 200  # The longer a message, the less of it is the user's own talk.

_FACT = 0.1
_MOST_COMPARED, _COMPARED_EXACTLY = 4096, 768
_NEEDS = 24
# Likeness is a cosine, to which these add.
_IMPORTANCE, _CERTAINTY, _BREVITY = 0.08, 0.12, 0.05
_LEAST_IF_PERSONAL, _LEAST = 0.02, 0.36
_BEHIND = 0.55


def usable(view: View) -> Array:
    """By statement: whether it may be quoted as its speaker's own."""
    found: Array = view.ownership.own & view.live[view.statements.sources]
    return found


def for_profile(view: View, allowed: Array, speaker: str | None, tokens: int | None) -> list[int]:
    """The statements that matter most and that no later one has replaced, best first: ample for these `tokens`."""
    lines = (
        _PROFILE_LINES if tokens is None else min(_SPARE_LINES + tokens // _TOKENS_PER_LINE, _PROFILE_LINES)
    )
    statements, among = view.statements, usable(view) & allowed[view.statements.sources]
    fact, noted = statements[Label.FACT], view.index["kind"][statements.sources] == KINDS["note"]
    worth = fact**2 * (0.15 + statements[Label.IMPORTANT]) + _NOTED * noted
    worth /= 1 + (statements.ends - statements.starts) / _USUAL_CHARACTERS
    worth /= 1 + (view.index["length"][statements.sources] / _PASTED_WORDS) ** 2
    worth *= among & (fact > _PROFILE_FACT) & _of(view, speaker)
    best = largest(worth, lines)
    replaced = changes.find(view.index, statements, best, changes.latest(statements, among))
    # What holds now matters as much as what it replaced, however lightly it was said.
    for statement, change in replaced.items():
        if change.probability >= _PERHAPS_REPLACED:
            worth[change.later] = max(worth[change.later], worth[statement])
    worth[[s for s, change in replaced.items() if change.probability >= changes.SURE and not noted[s]]] = 0
    hidden = np.flatnonzero(view.ownership.dismissed & (worth > 0))  # They keep their repeats out.
    best = distinct(np.concatenate([largest(worth, lines), hidden]))[::-1]
    found: list[int] = best[np.argsort(-worth[best], kind="stable")].tolist()
    return found


def for_request(
    view: View, question: Question, allowed: Array, speaker: str | None
) -> list[tuple[int, float]]:
    """The facts that are likeliest to bear on a request, even if it does not name them, with their likeness."""
    statements = view.statements
    if question.need is None or question.of_others:
        return []
    fact, importance = statements[Label.FACT], statements[Label.IMPORTANT]
    among = (
        usable(view) & allowed[statements.sources] & statements.embedded & (fact > _FACT) & _of(view, speaker)
    )
    among &= ~view.ownership.dismissed
    compared = largest(among * fact * (0.5 + importance), _MOST_COMPARED)
    merit = _IMPORTANCE * (importance[compared] - 0.5) + _CERTAINTY * (fact[compared] - 1)
    merit -= _BREVITY * np.log((statements.ends[compared] - statements.starts[compared] + 20) / 80)
    if len(compared) > _COMPARED_EXACTLY:
        [rough] = statements.rough_cosines(compared, question.need[None])
        close = largest(rough + merit + 2, _COMPARED_EXACTLY)
        compared, merit = compared[close], merit[close]
    likeness = statements.cosines(compared, question.need) + merit
    personal = min(1, question.labels[Label.QUESTION] + question.labels[Label.ADVICE])
    least = max(_LEAST + (_LEAST_IF_PERSONAL - _LEAST) * personal**0.5, likeness.max(initial=0) - _BEHIND)
    best = (likeness >= least).nonzero()[0]
    best = best[np.argsort(-likeness[best], kind="stable")[:_NEEDS]]
    return list(zip(compared[best].tolist(), likeness[best].tolist(), strict=True))


def _of(view: View, speaker: str | None) -> Array:
    """By statement: whether it is the asker's. Unnamed words are the user's, and with none, everybody's count."""
    index = view.index
    speakers, unnamed = index["speaker"][view.statements.sources], index.speakers.get("", NONE)
    theirs: Array = speakers == unnamed
    if speaker:
        theirs |= speakers == index.speakers.get(speaker, NONE)
    elif not theirs.all():
        said = index["speaker"][(index["origin"] == ORIGINS["user"]) & (index["kind"] == KINDS["message"])]
        several = len(np.flatnonzero(np.bincount(said[said != unnamed]))) > 1
        theirs |= not (several and (said == unnamed).any())
    return theirs
