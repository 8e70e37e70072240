"""Rules: the pinned notes that every request carries. Users' standing instructions become rules by themselves."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np

from backstory import times
from backstory.arrays import maxima, owners
from backstory.classifier import network, voices
from backstory.classifier.voices import Voice
from backstory.notes.rules import instructions, subjects
from backstory.notes.rules.instructions import Instruction
from backstory.records import Note
from backstory.store import messages, notes, sources
from backstory.store.messages import MessageRow
from backstory.store.notes import NoteRow
from backstory.store.pagination import PageRequest
from backstory.store.spaces import Source, Transaction
from backstory.text import voice, words

_COMMON = words.stems("ask use include provide give answer reply detail")
# Far more than any window has room for. They keep the cost of a write or a request from growing without end.
_MOST_RULES = 5_000
_MOST_LIFTABLE = 100
_MOST_SOURCES = 10
_UNANSWERED = 4  # After this many messages between named people, no assistant is listening.


def in_force(tx: Transaction, conversation: str | None, now: datetime) -> list[NoteRow]:
    """The rules for a request. Those pinned by a call come first, and the newer before the older."""
    return applying(tx, unended(tx, max(now, times.now())), conversation, now)


def unended(tx: Transaction, at: datetime) -> list[NoteRow]:
    return notes.pinned(tx, at, _MOST_RULES)


def applying(
    tx: Transaction, rules: Sequence[NoteRow], conversation: str | None, now: datetime
) -> list[NoteRow]:
    """`in_force`, from what was `unended` at some time before."""
    present = max(now, times.now())
    holding = [
        rule for rule in rules if _binds(rule, now, present) and (tx.spoken_rules or not is_spoken(rule.note))
    ]
    local = {rule.note.key for rule in holding if rule.note.conversation == conversation and conversation}
    found = [
        rule
        for rule in holding
        if rule.note.conversation == conversation
        or (rule.note.conversation is None and (rule.note.key is None or rule.note.key not in local))
    ]
    return sorted(found, key=lambda rule: (not rule.sources, rule.note.at, rule.seq), reverse=True)


def is_spoken(rule: Note) -> bool:
    """Whether it is a rule only because the user said it, and nobody has pinned or confirmed it."""
    return bool(rule.sources) and not (rule.confirmed or rule.relation)


def speakers(tx: Transaction, rules: Sequence[NoteRow]) -> dict[int, str]:
    """By rule: who spoke it, if they have a name."""
    first = {rule.seq: rule.sources[0] for rule in rules if rule.sources}
    names = {source.seq: source.speaker for source in sources.fetch(tx, set(first.values()))}
    return {rule: name for rule, source in first.items() if (name := names.get(source))}


def _binds(rule: NoteRow, now: datetime, present: datetime) -> bool:
    """A caller's `now` may lie in the past, which must not undo what they have just pinned or ended."""
    note = rule.note
    lapses = now if note.until == note.expires else present
    ended = rule.ended is not None and rule.ended <= present
    return note.at <= present and not ended and (note.until is None or lapses < note.until)


def bearing(rules: Sequence[str], question: str) -> str | None:
    """The rule that shares most words with a question, if any does."""
    asked = words.stems(question[:2_000]) - _COMMON if rules else frozenset()
    shared = {rule: len(asked & words.stems(rule)) for rule in rules}
    return max((rule for rule in reversed(shared) if shared[rule]), key=shared.__getitem__, default=None)


def observe(tx: Transaction) -> None:
    """Set and lift rules as the users' messages in this write say."""
    said = [source for source in tx.written if source.kind == "message"]
    unaddressed = _between_people(tx, said)
    theirs = [source for source in said if source.origin == "user" and source.group not in unaddressed]
    for source, found in zip(theirs, instructions.find_each([source.text for source in theirs]), strict=True):
        for instruction in _in_context(tx, source, found):
            lifted = instruction.lifts is not None and _lift(tx, instruction, source)
            # "Stop using emoji" ends a rule that asks for them, and is a rule itself if there is none.
            if instruction.key and not (lifted and subjects.forbids(instruction.text)):
                _set(tx, instruction, source)


def _in_context(tx: Transaction, source: Source, found: list[Instruction]) -> list[Instruction]:
    """What a message's instructions come to, given the conversation before it."""
    if not any(instruction.key and not instruction.here for instruction in found):
        return found
    if _unheard(tx, source):
        return []
    page = PageRequest(voices.MOST_MESSAGES, source.id, reverse=True)
    earlier = messages.listed(tx, source.conversation, page)
    return [each._replace(here=True) for each in found] if _in_character(source, earlier) else found


def _between_people(tx: Transaction, said: Sequence[Source]) -> set[int]:
    """The conversations in which several people speak and no assistant does: they instruct each other."""
    answered = {source.group for source in said if source.origin == "assistant"}
    named: dict[int, list[Source]] = {}
    for source in said:
        if source.origin == "user" and source.speaker and source.group not in answered:
            named.setdefault(source.group, []).append(source)
    return {
        group
        for group, some in named.items()
        if len({source.speaker for source in some}) > 1 or _unheard(tx, some[0])
    }


def _unheard(tx: Transaction, source: Source) -> bool:
    """Whether the messages before this one show that no assistant is listening."""
    names = set()
    for count, name in enumerate(messages.unanswered(tx, source.group, source.seq, voices.MOST_MESSAGES), 1):
        names.add(name)
        if count >= _UNANSWERED and len(names) > 1:
            return None not in names
    return False


def _in_character(source: Source, earlier: Sequence[MessageRow]) -> bool:
    """Whether a message is part of a role-play, or supplies the words of a draft that the one before asked for."""
    said = [(row.message.at, row.words) for row in reversed(earlier) if row.message.origin == "user"]
    said.append((source.at, source.text))
    typed = [[text[start:end] for start, end in voice.typed_spans(text)] for _, text in said]
    labels = network.shipped()([sentence for some in typed for sentence in some])
    whose = owners(np.array([len(some) for some in typed]))
    opened = maxima(whose, voices.of_sentences(labels), len(said))
    resumed = maxima(whose, voices.resumes(labels), len(said))
    playing = voices.in_play(np.array([times.micros(at) for at, _ in said]), opened == Voice.FICTION, resumed)
    prompted = bool(earlier) and earlier[0].message.origin == "assistant" and "?" in earlier[0].words
    drafting = len(said) > 1 and (opened[-2] == Voice.DRAFT or instructions.addresses_someone(said[-2][1]))
    return bool(playing[-1] or (prompted and drafting))


def _theirs(tx: Transaction, rules: Sequence[NoteRow], speaker: str | None) -> list[NoteRow]:
    """Less the rules of other named people."""
    names = speakers(tx, rules) if speaker else {}
    return [rule for rule in rules if names.get(rule.seq, speaker) == speaker]


def _own_key(tx: Transaction, key: str, speaker: str | None) -> str:
    """The first person to set a rule on a subject has its plain key, and each other person a key of their own."""
    if not speaker:
        return key
    own, shared = subjects.personal_key(key, speaker), notes.with_key(tx, key)
    return own if notes.with_key(tx, own) or len(_theirs(tx, shared, speaker)) < len(shared) else key


def _set(tx: Transaction, instruction: Instruction, source: Source) -> None:
    scope = source.conversation if instruction.here else None
    quotes = {source.seq: instruction.text}
    for known in _theirs(tx, notes.with_text(tx, instruction.text), source.speaker):
        if known.note.pinned and known.note.conversation == scope and known.note.holds(source.at):
            notes.cite(tx, known.seq, quotes if 0 < len(known.sources) < _MOST_SOURCES else {})
            return
    key = instruction.key and _own_key(tx, instruction.key, source.speaker)
    note = Note(notes.new_id(), instruction.text, "user", source.at, times.now(), key, True, scope)
    _adopt_pins(tx, note)
    notes.insert(tx, note, quotes)


def _adopt_pins(tx: Transaction, spoken: Note) -> None:
    """Put the user's keyless pins on the timeline of a spoken rule about the same thing, so that the later holds.

    A pin that says more than that, or is the application's, stays as it is, and the review reports the pair.
    """
    for pin in notes.keyless_pins(tx, "user", _MOST_LIFTABLE):
        if instructions.key_of(pin.note.text) == spoken.key:
            notes.update(tx, pin.seq, replace(pin.note, key=spoken.key))


def _lift(tx: Transaction, instruction: Instruction, source: Source) -> bool:
    """End the user's own rules that the instruction names. The application's cannot be talked away."""
    stems = instruction.lifts or frozenset()
    scopes = {source.conversation} if instruction.here else {source.conversation, None}
    theirs = [
        rule
        for rule in _theirs(tx, notes.pinned(tx, source.at, _MOST_LIFTABLE), source.speaker)
        if rule.note.origin == "user"
        and rule.note.conversation in scopes
        and rule.note.holds(source.at)
        and not (instruction.forbids and subjects.forbids(rule.note.text))
    ]
    if instruction.restores:
        theirs = _departures(theirs, instruction)
    elif stems:
        shared = {rule.seq: len(stems & subjects.wanted(rule.note.text)) for rule in theirs}
        most = max(shared.values(), default=0)
        theirs = [
            rule
            for rule in theirs
            if shared[rule.seq] == most > (0 if instruction.surely_lifts else len(stems) / 2)
        ]
    elif not instruction.lifts_all:
        theirs = theirs[-1:]
    for rule in theirs:
        notes.set_ended(tx, rule.seq, source.at)
    return bool(theirs)


def _departures(rules: Sequence[NoteRow], plea: Instruction) -> list[NoteRow]:
    """The rules that "English, please" or "talk normally" answers."""
    commands = [(rule, instructions.command_of(rule.note.text)) for rule in rules]
    languages = [rule for rule, command in commands if subjects.topic(command) == "language"]
    if plea.restores == "language":
        return [rule for rule in languages if subjects.wanted(rule.note.text).isdisjoint(plea.lifts or ())]
    manners = [rule for rule, command in commands if subjects.is_manner(command) and rule not in languages]
    return (manners or languages)[-1:]
