"""Recognises a standing instruction, or the lifting of one, in a sentence that the user says.

A false rule follows the user into every request, while a missed one can still be recalled or pinned by hand.
So a sentence must both tell the assistant to do something and show that it is meant to last.
"""

import re
from typing import NamedTuple

from backstory.notes import phrasing, words
from backstory.notes.voice import TYPED_CHARACTERS, own_sentences

_MOST_CHARACTERS = 400
# Instructions inside a long prompt are part of that task, unless they say that they go on.
_TASK_CHARACTERS = 350


class Instruction(NamedTuple):
    text: str
    """The sentence, word for word."""
    here: bool = False
    """Whether it is for this conversation only."""
    key: str | None = None
    """What it is about, if it sets a rule. A later rule with the same key replaces it."""
    lifts: frozenset[str] | None = None
    """The stems that a rule must have for this to end it; none of them for the latest rule."""
    lifts_all: bool = False
    lifts_key: str | None = None
    forbids: bool = False
    """Whether it is against the thing that it names, and so lifts only a rule in favour."""


def find(text: str) -> list[Instruction]:
    if not _might_instruct(text):
        return []
    found = []
    lasting = False
    for sentence in own_sentences(text):
        said = words.plain(sentence)
        if sentence.endswith(":"):  # "From now on:" over a list.
            lasting = bool(phrasing.LASTING.search(said) or "rule" in said)
        elif len(sentence) <= _MOST_CHARACTERS and (instruction := _read(sentence, said, lasting)):
            in_task = (
                len(text) > _TASK_CHARACTERS
                and instruction.lifts is None
                and not phrasing.LASTING.search(said)
            )
            found.append(instruction._replace(here=True) if in_task and not lasting else instruction)
    return found


def _might_instruct(text: str) -> bool:
    opening = text[:TYPED_CHARACTERS]
    data = b". " + opening.replace("’", " ").encode("ascii", "replace").translate(phrasing.CLAUSES)
    if (
        phrasing.OPENS.search(data)
        or phrasing.PHRASE.search(data)
        or not phrasing.TELLTALES.isdisjoint(data.replace(b".", b" ").split())
    ):
        return True
    return not opening.isascii() and bool(phrasing.OTHER_SCRIPT.search(opening))


def wanted(rule: str) -> frozenset[str]:
    """The stems of what a rule is about: for "use euros, not pounds", not the pounds."""
    swap = phrasing.SWAP.search(words.plain(rule))
    return words.stems(rule) - (
        words.stems(swap["unwanted"]) - words.stems(swap["wanted"]) if swap else frozenset()
    )


def forbids(rule: str) -> bool:
    return words.negated(phrasing.SWAP.sub("", words.plain(rule)))


def _read(sentence: str, said: str, lasting: bool) -> Instruction | None:
    here = any(cue.search(said) for cue in (phrasing.HERE, phrasing.MENTIONS_HERE, phrasing.WORK_IN_HAND))
    lasting = lasting or bool(phrasing.HERE.search(said) or phrasing.LASTING.search(said))
    command = _bare(phrasing.MENTIONS_HERE.sub("", phrasing.LASTING.sub("", phrasing.HERE.sub("", said))))
    if phrasing.ONCE.search(command) or phrasing.REPORTED.search(said):
        return None
    lift = _lift(sentence, command, here)
    addressed = phrasing.ADDRESSED.match(command)
    command = _bare(command[addressed.end() :]) if addressed else command
    if phrasing.ELSEWHERE.match(said) and not said.endswith(("?", "？")):
        return Instruction(sentence, key=_key(said))
    if (said.endswith("?") and not addressed) or phrasing.ENCOURAGEMENT.search(command):
        return lift
    # "For now" is too weak to make any request a rule, but enough for one about how to answer.
    lasting = lasting or (said.startswith(("for now", "for today")) and bool(_topics(command)))
    if not _lasts(command, lasting, bool(addressed) or "please" in said):
        return lift
    swap = phrasing.SWAP.match(command)
    if swap and not lift:
        lift = Instruction(sentence, lifts=words.stems(swap["unwanted"]) or None, forbids=True)
    return (lift or Instruction(sentence))._replace(here=here, key=_key(command))


def _lasts(command: str, lasting: bool, addressed: bool) -> bool:
    if condition := phrasing.WHENEVER.match(command):
        lasting, command = True, _bare(command[condition.end() :])
    if command.startswith("let's") or not words.stems(command):
        return False
    if always := phrasing.ALWAYS.match(command):
        rest = command[always.end() :]
        lasting = lasting or bool(phrasing.ON_REQUEST.search(rest))
        return bool(re.match(phrasing.VERB, rest)) or (
            (addressed or lasting) and not re.match(r"be\b|feel|have|know", rest)
        )
    if phrasing.STANDING_BY_ITSELF.match(command):
        return True
    if phrasing.SWAP.match(command):
        # "Use a set, not a list" is about the work in hand. Bare plurals and names are about all of it.
        general = command.startswith(("use ", "prefer ")) and not re.search(
            r"\b(?:an?|the|this|that|it|my)\b|[`(_\d]", command
        )
        return lasting or general or bool(_topics(command))
    if not lasting or phrasing.STATEMENT.match(command):
        return False
    negative = phrasing.DONT.match(command)
    return bool(
        phrasing.WISH.match(command)
        or re.match(rf"{phrasing.VERB}|no \w", command[negative.end() :] if negative else command)
    )


def _lift(sentence: str, command: str, here: bool) -> Instruction | None:
    if (back := phrasing.RETURN.match(command)) and _topics(f"answer in {back['language']}") == ["language"]:
        return Instruction(sentence, here, lifts=frozenset(), lifts_key="rule: language")
    match = phrasing.LIFT.match(command)
    if not match or command.endswith("?"):
        return None
    stems = words.stems(match["what"] or match["allowed"] or match["ceased"]) - phrasing.LIFT_WORDS
    if not stems and not re.search(r"rule|instruction", command):
        return None
    ceasing = bool(match["ceased"]) or command.startswith(("stop", "quit"))
    return Instruction(
        sentence,
        here,
        lifts=stems,
        lifts_all=bool(phrasing.EVERY_RULE.search(command)) and not stems,
        forbids=ceasing,
    )


def _bare(clause: str) -> str:
    clause = clause.strip(" ,:;—–-")
    filler = phrasing.FILLER.match(clause)
    bare = clause[filler.end() :] if filler else clause
    return (
        _bare(bare[3:])
        if bare.startswith("to ") and "remember" in clause[: len(clause) - len(bare)]
        else bare
    )


def _topics(command: str) -> list[str]:
    return [topic for topic, pattern in phrasing.TOPICS.items() if re.search(pattern, command)]


def _key(command: str) -> str:
    command = phrasing.ALWAYS.sub("", command, count=1) if command.startswith("always") else command
    topics = _topics(command)
    if len(topics) == 1 and not forbids(command):
        # "Tabs in Go" and "four spaces in Python" can both hold, so only an unqualified rule has a topic.
        rest = re.sub(phrasing.TOPICS[topics[0]], "", command)
        if not phrasing.CONDITION.search(command) and not re.search(r" (?:and|in|to|with) \w", rest):
            return f"rule: {topics[0]}"
    return f"rule: {' '.join(sorted(words.stems(words.NEGATION.sub('', command)) - phrasing.GENERAL)) or command}"
