"""Whether a space holds anything that bears on a query. Ranks cannot say: something is always first."""

import numpy as np

from backstory.recall import cues, terms
from backstory.recall.arrays import Array
from backstory.recall.cues import Cue
from backstory.recall.scene import Scene
from backstory.recall.segment import KINDS

_EMPTY = (Cue.COMMON | Cue.COURTESY).value
_ASKING = frozenset({"who", "where", "when", "what", "which"})
_LONGEST_COURTESY = 300
_LEADERS = 3
_CLOSE_WORD = 0.25
_CLOSE_MEANING = 0.2
_BETTER_THAN_CHANCE = 0.25
_CLOSE_DATE = 0.3


def is_courtesy(text: str) -> bool:
    """Whether it is all greeting, thanks or assent, with no subject of its own."""
    if len(text) > _LONGEST_COURTESY:
        return False
    words = terms.words(text)
    about_self = not _ASKING.isdisjoint(words) and not {"i", "my", "we", "our"}.isdisjoint(words)
    return not about_self and all(cues.of(word) & _EMPTY for word in words)


def related(scene: Scene, names: list[str], signals: Array) -> Array:
    """By candidate: whether it, or the other party's turn beside it, shares anything with the query."""
    match, index, own = scene.match, scene.index, scene.own
    alike = (match.anywhere.max(axis=1, initial=0) >= _CLOSE_WORD) | (match.cosine >= _CLOSE_MEANING)
    voices = np.append(index["speaker"][scene.rows] * 8 + index["origin"][scene.rows], 0)
    found: Array = alike[own] | scene.named | _personal(scene)
    for near in (scene.around["before"], scene.around["after"]):
        found |= alike[near] & (voices[near] != voices[own])
    for name in ("date.soon_after", "date.mentioned"):
        found |= signals[:, names.index(name)] > _CLOSE_DATE
    return found


def stands_out(scene: Scene, scores: Array) -> Array:
    """By candidate: whether it is about as likely to be evidence as a source picked at random, or more.

    In a large space that admits a long tail. In a small one it leaves only what really matches.
    """
    odds = np.exp(scores - scores.max())
    found: Array = odds / odds.sum() * len(scene.index) >= _BETTER_THAN_CHANCE
    return found


def measure(scene: Scene, among: Array | bool = True) -> tuple[list[str], Array]:
    """Absolute signals of the strongest of the candidates that `among` marks, for the gate."""
    question, match = scene.question, scene.match
    chosen = np.flatnonzero(np.broadcast_to(among, len(scene.own)))
    everyone = scene.own[chosen]
    leaders = everyone[np.argsort(-scene.strength[chosen], kind="stable")[:_LEADERS]]
    weighed = match.covered[leaders] * (question.weights / np.log(2 * len(scene.index) + 200))
    found = {
        "share": scene.coverage[leaders].max(),
        "share_anywhere": scene.coverage[everyone].max(),
        "exact": match.exact[leaders].max(),
        "weight": np.log1p(weighed.sum(axis=1).max()),
        "rarest": weighed.max(initial=0),
        "phrases": np.sqrt(match.phrases[leaders].max()),
        "known_words": match.anywhere[everyone].max(axis=0) @ question.shares,
        "embedded": match.embedded[leaders].any(),
        "cosine": 2 * match.cosine[leaders].max(),
        "cosine_anywhere": 2 * match.cosine[everyone].max(),
        "names_speaker": question.speakers.any(),
        "own": question.has(Cue.OWN),
        "self": question.has(Cue.SELF),
        "looks_back": question.has(Cue.PAST),
        "about_self": question.about_self,
        "personal": _personal(scene)[chosen].any(),
        "topic": np.sqrt(question.topical[match.terms].max(initial=0)),
        "talk": question.has(Cue.TALK),
        "terms": np.log1p(len(question.words)) - 2,
        "size": np.log10(min(len(scene.index), 3000)) - 2,
    }
    return [f"relevance.{name}" for name in found], np.array([list(found.values())], np.float32)


def _personal(scene: Scene) -> Array:
    """What could answer a question about oneself, which often shares no word with its answer."""
    statements = (scene.stated & scene.has(Cue.SELF | Cue.OWN)) | (scene.column("kind") == KINDS["note"])
    found: Array = statements & scene.question.about_self
    return found
