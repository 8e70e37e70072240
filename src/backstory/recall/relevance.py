"""Whether a space holds anything that bears on a query. Ranks cannot say: something is always first."""

import numpy as np

from backstory.recall import cues, terms
from backstory.recall.arrays import Array
from backstory.recall.cues import Cue
from backstory.recall.signals import Scene

_EMPTY = (Cue.COMMON | Cue.COURTESY).value
_LONGEST_COURTESY = 300
_LEADERS = 3
_CLOSE_WORD = 0.2
_CLOSE_MEANING = 0.2


def is_courtesy(text: str) -> bool:
    """Whether it is all greeting, thanks or assent, with no subject of its own."""
    if len(text) > _LONGEST_COURTESY:
        return False
    words = terms.words(text)
    asks_about_self = not {"who", "where", "when", "what", "which"}.isdisjoint(words) and not {
        "i",
        "my",
    }.isdisjoint(words)
    return not asks_about_self and all(cues.of(word) & _EMPTY for word in words)


def related(scene: Scene, names: list[str], signals: Array) -> Array:
    """By candidate: whether it, or the other party's turn beside it, shares anything with the query."""
    match, index, own = scene.match, scene.index, scene.own
    alike = (match.anywhere.max(axis=1, initial=0) >= _CLOSE_WORD) | (match.cosine >= _CLOSE_MEANING)
    voices = np.append(index["speaker"][scene.rows] * 8 + index["origin"][scene.rows], 0)
    found: Array = alike[own] | np.isin(index["speaker"][scene.pool.rows], scene.question.speakers)
    for near in (scene.around["before"], scene.around["after"]):
        found |= alike[near] & (voices[near] != voices[own])
    for name in ("date.soon_after", "date.mentioned"):
        found |= signals[:, names.index(name)] > 0.3
    return found


def measure(scene: Scene, scores: Array) -> tuple[list[str], Array]:
    """Absolute signals of the leading candidates, for the gate."""
    question, match = scene.question, scene.match
    leaders = scene.own[np.argsort(-scores, kind="stable")[:_LEADERS]]
    weights = question.weights / np.log(2 * len(scene.index) + 200)
    covered = match.covered[leaders]
    embedded = bool(match.embedded[leaders].any())
    found = {
        "share": scene.coverage[leaders].max(),
        "share_anywhere": scene.coverage.max(),
        "exact": match.exact[leaders].max(),
        "weight": np.log1p((covered * weights).sum(axis=1).max()),
        "rarest": (covered * weights).max(initial=0),
        "phrases": np.sqrt(match.phrases[leaders].max()),
        "known_words": (match.anywhere.max(axis=0) * scene.shares).sum(),
        "embedded": embedded,
        "cosine": 2 * match.cosine[leaders].max(),
        "cosine_anywhere": 2 * match.cosine.max(),
        "names_speaker": bool(len(question.speakers)),
        "own": bool(question.cues & Cue.OWN),
        "self": bool(question.cues & Cue.SELF),
        "looks_back": bool(question.cues & Cue.PAST),
        "talk": bool(question.cues & Cue.TALK),
        "terms": np.log1p(len(question.words)) - 2,
        "size": np.log10(min(len(scene.index), 3000)) - 2,
    }
    return [f"relevance.{name}" for name in found], np.array([list(found.values())], np.float32)
