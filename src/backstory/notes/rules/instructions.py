"""Recognises a standing instruction, or the lifting of one, in what a user says.

The classifier says which sentences instruct. It reads their words alone, so a rule holds from the write that
records it, with no model loaded. What is quoted or pasted never reaches it.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Literal, NamedTuple

from backstory.arrays import Array
from backstory.classifier import network, voices
from backstory.classifier.labels import Label
from backstory.classifier.voices import Voice
from backstory.notes.rules import patterns, subjects
from backstory.text import forgetting, words
from backstory.text.sentences import sentences
from backstory.text.voice import own_sentences

# A false rule follows the user into every request, while a missed one can still be recalled or pinned by hand.
_SURE = 0.6
_SURE_OF_LIFTING = 0.5
_INSTRUCTING = slice(Label.RULE, Label.LIFT + 1)
_WORTH_READING = 0.05
_OTHER_SCRIPT = re.compile(r"[\u0370-\u1dff\u3040-\ud7af]")
_MOST_CHARACTERS = 400
_BATCH = 32
# Instructions inside a long prompt, or after "write a…", are part of that task, unless they say that they go on.
_TASK_CHARACTERS = 350
_IN_A_TASK = 0.9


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
    restores: Literal["language", "manner"] | None = None
    """What it asks to have as it was before. `lifts` is then the language that it wants, if any."""
    forbids: bool = False
    """Whether it is against the thing that it names, and so lifts only a rule in favour."""
    surely_lifts: bool = False
    """Whether it is about an instruction, so that one of its stems is enough to name a rule."""


def find(text: str) -> list[Instruction]:
    return next(find_each([text]))


def find_each(texts: Sequence[str]) -> Iterator[list[Instruction]]:
    """As `find`, for each text. Classifying many at once is quicker."""
    for first in range(0, len(texts), _BATCH):
        batch = texts[first : first + _BATCH]
        spoken = [[s for s in own_sentences(text) if len(s) <= _MOST_CHARACTERS] for text in batch]
        labels = network.shipped()([sentence for some in spoken for sentence in _under_headings(some)])
        promising = [sum(row) > _WORTH_READING for row in labels[:, _INSTRUCTING].tolist()]
        for text, some, end in zip(batch, spoken, accumulate(map(len, spoken)), strict=True):
            rows = slice(end - len(some), end)
            worth_reading = any(promising[rows]) or (not text.isascii() and _OTHER_SCRIPT.search(text))
            yield _find(text, some, labels[rows]) if worth_reading else []


def _find(text: str, spoken: list[str], labels: Array) -> list[Instruction]:
    found = []
    voice, commissioned, listed = Voice.OWN, False, False
    for sentence, row, opens in zip(spoken, labels, voices.of_sentences(labels).tolist(), strict=True):
        said = words.plain(sentence)
        lasting = bool(patterns.LASTING.search(said))
        if sentence.endswith(":"):
            listed = _heads_rules(said)
        elif instruction := _read(sentence, said, row):
            goes_on = lasting or listed or not instruction.key
            in_task = len(text) > _TASK_CHARACTERS and (
                voice or row[Label.RULE] < _IN_A_TASK or _assigns_a_part(text)
            )
            in_task = in_task or _assigns_a_part(sentence)
            in_task = in_task or (commissioned and not subjects.names_the_speaker(said))
            if voice != Voice.DRAFT:
                here = instruction.here or voice == Voice.FICTION or (in_task and not goes_on)
                found.append(instruction._replace(here=bool(here)))
            continue
        voice = Voice(opens) or (Voice.DRAFT if addresses_someone(sentence) else voice)
        commissioned = commissioned or bool(patterns.COMMISSION.match(_bare(said)))
    return found


def addresses_someone(text: str) -> bool:
    """Whether it asks for a message to another person, whose orders are then not the assistant's."""
    return bool(patterns.TO_SOMEONE.search(words.plain(text[:_MOST_CHARACTERS])))


def _under_headings(spoken: list[str]) -> list[str]:
    """Each item of a list under "From now on:" is read as if it said so itself."""
    read, opening = [], ""
    for sentence in spoken:
        read.append(opening + _placeless(sentence).lstrip(" ,:"))
        if sentence.endswith(":"):
            opening = "from now on " if _heads_rules(words.plain(sentence)) else ""
    return read


def _heads_rules(heading: str) -> bool:
    return bool(patterns.LASTING.search(heading)) or "rule" in heading


def _assigns_a_part(text: str) -> bool:
    return bool(patterns.PART.search(words.plain(text[:_TASK_CHARACTERS])))


def command_of(sentence: str) -> str:
    """What a rule says to do, without the words that make it polite or lasting."""
    command = _unaddressed(_timeless(words.plain(sentence[:_MOST_CHARACTERS])))
    return patterns.ALWAYS.sub("", command) if command.startswith("always") else command


def key_of(rule: str) -> str | None:
    """The key that a rule would have if it were spoken, unless it may say more than one thing."""
    if len(rule) > _MOST_CHARACTERS or len(list(sentences(rule))) > 1:
        return None
    command = command_of(rule)
    return None if re.search(r";|, (?!not |please)", command) else subjects.key(command)


def _read(sentence: str, said: str, labels: Array) -> Instruction | None:
    cues = (patterns.HERE, patterns.MENTIONS_HERE, patterns.WORK_IN_HAND, patterns.FRESH_START)
    here = any(cue.search(said) for cue in cues)
    command = _timeless(said)
    if patterns.ONCE.search(command) or patterns.CJK_REMARK.match(said):
        return None
    if forgetting.REPROACH.search(said) and re.search(r"\b(?:rule|instruction)s?\b[^:,]*$", said):
        return None  # It points to a rule, and must not take that rule's place.
    if back := patterns.BACK_TO_LANGUAGE.match(command):
        return Instruction(
            sentence, here, lifts=words.stems(back["language"] or "english"), restores="language"
        )
    if patterns.BACK_TO_NORMAL.match(command):
        return Instruction(sentence, here, lifts=frozenset(), restores="manner")
    if patterns.OTHER_SCRIPTS.match(said) and not said.endswith(("?", "？")):
        return Instruction(sentence, key=subjects.key(said))
    lift = _lift(sentence, command, here, labels)
    one_off = patterns.CLEARING_OUT.match(_unaddressed(command)) or patterns.REMARK.match(_bare(said))
    if one_off and not patterns.LASTING.search(said):
        return lift
    swap = patterns.SWAP.match(_unaddressed(command))
    # Most corrections are of the work in hand. One of units, spelling or the like is for all that follows.
    general = swap and subjects.topics(command) and not re.search(r"\b(?:an?|the|this|that|it)\b", command)
    if labels[Label.RULE] + labels[Label.CHAT_RULE] < _SURE and not general:
        return lift
    if swap and not lift:
        lift = Instruction(sentence, lifts=words.stems(swap["unwanted"]) or None, forbids=True)
    here = here or labels[Label.CHAT_RULE] > labels[Label.RULE]
    return (lift or Instruction(sentence))._replace(here=here, key=subjects.key(command_of(sentence)))


def _lift(sentence: str, command: str, here: bool, labels: Array) -> Instruction | None:
    if (tired := patterns.ENOUGH_OF.search(command)) and (
        stems := words.stems(tired[1]) - patterns.LIFT_WORDS
    ):
        return Instruction(sentence, here, lifts=stems, forbids=True)
    match = patterns.LIFT.match(command)
    if not match and (
        labels[Label.LIFT] < _SURE_OF_LIFTING or forgetting.asks_to_keep(words.plain(sentence))
    ):
        return None
    named = match["what"] or match["allowed"] or match["ceased"] if match else command
    stems = words.stems(named) - patterns.LIFT_WORDS
    if (match and command.endswith("?")) or not (stems or re.search(r"rule|instruction", command)):
        return None
    return Instruction(
        sentence,
        here,
        lifts=stems,
        lifts_all=bool(patterns.EVERY_RULE.search(command)) and not stems,
        forbids=bool(match and (match["ceased"] or command.startswith(("stop", "quit")))),
        surely_lifts=labels[Label.LIFT] >= _SURE_OF_LIFTING,
    )


def _placeless(sentence: str) -> str:
    lower = sentence.lower()
    possible = any(map(lower.__contains__, patterns.EVERYWHERE_WORDS))
    return patterns.EVERYWHERE.sub("", sentence) if possible else sentence


def _timeless(said: str) -> str:
    said = _placeless(said)
    return _bare(patterns.MENTIONS_HERE.sub("", patterns.LASTING.sub("", patterns.HERE.sub("", said))))


def _unaddressed(command: str) -> str:
    addressed = patterns.ADDRESSED.match(command)
    return _bare(command[addressed.end() :]) if addressed else command


def _bare(clause: str) -> str:
    clause = clause.strip(" ,:;—–-")
    filler = patterns.FILLER.match(clause)
    bare = clause[filler.end() :] if filler else clause
    return (
        _bare(bare[3:])
        if bare.startswith("to ") and "remember" in clause[: len(clause) - len(bare)]
        else bare
    )
