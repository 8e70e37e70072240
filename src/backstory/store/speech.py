"""The person's words in each of their messages, which are settled when it is stored, and kept in its body.

So the offsets that caches hold stay true, whatever is forgotten later and however wrappers come to be recognised.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from backstory.chat import parser
from backstory.chat.parser import ParsedMessage
from backstory.store import bodies, notes, segments
from backstory.store.bodies import MessageBody
from backstory.store.spaces import Transaction
from backstory.text import boilerplate
from backstory.text.boilerplate import RECENT, Earlier

_REVISED = 200
_LARGEST_BODY = 200_000  # Larger ones hold images, and take long to read.


class _Stored(NamedTuple):
    seq: int
    body: MessageBody

    @property
    def earlier(self) -> Earlier:
        return Earlier(parser.unwrapped(self.body.message), self.body.words)


def for_window(tx: Transaction | None, parsed: list[ParsedMessage]) -> list[ParsedMessage]:
    """A request's messages, which now know the boilerplate that its last human message has."""
    theirs = [message for message in parsed if message.origin == "user"]
    if not theirs or not boilerplate.possible(text := theirs[-1].words):
        return parsed
    stored = [each.earlier for each in _latest(tx, RECENT, tx.last_seq)] if tx else []
    sent = [Earlier(words, words) for message in theirs[-RECENT - 1 : -1] if (words := message.words)]
    found = boilerplate.find(text, stored) or boilerplate.find(text, sent)
    return [message._replace(boilerplate=found) for message in parsed] if found else parsed


def settle(tx: Transaction, batch: Sequence[ParsedMessage]) -> list[str]:
    """The `words` of each new message. A wrapper that only now shows itself is taken off the earlier ones too."""
    words = [message.words for message in batch]
    theirs = [n for n, message in enumerate(batch) if message.origin == "user" and words[n]]
    if not any(boilerplate.possible(words[n]) for n in theirs):
        return words
    recent = [stored.earlier for stored in _latest(tx, RECENT, tx.last_seq)]
    said = [
        Earlier(parser.unwrapped(batch[n].message) if batch[n].boilerplate else words[n], words[n])
        for n in theirs
    ]
    settled, found = _without_boilerplate(recent, said)
    for n, kept in zip(theirs, settled, strict=True):
        words[n] = kept
    for patterns in found:
        if any(boilerplate.remove(earlier.words, patterns) != earlier.words for earlier in recent):
            stale = _latest(tx, _REVISED, tx.last_seq)
            _replace(tx, [(stored, boilerplate.remove(stored.body.words, patterns)) for stored in stale])
            _end_unfounded(tx, stale[0].seq)
    return words


def revise(tx: Transaction, *, after: int) -> None:
    """Settle the words of messages that were stored whole, from an archive or by an earlier version."""
    reached, recent = after, [stored.earlier for stored in _latest(tx, RECENT, after)]
    while page := list(_select(tx, "seq > ? ORDER BY seq LIMIT ?", reached, 5 * _REVISED)):
        said = [Earlier(text, text) for text in (parser.unwrapped(stored.body.message) for stored in page)]
        settled, _ = _without_boilerplate(recent, said)
        _replace(tx, zip(page, settled, strict=True))
        reached = page[-1].seq
        recent = [Earlier(each.text, kept) for each, kept in zip(said, settled, strict=True) if kept][
            -RECENT:
        ]
    _end_unfounded(tx, after)


def _without_boilerplate(recent: list[Earlier], said: list[Earlier]) -> tuple[list[str], set[frozenset[str]]]:
    """The words of each of `said`, which follow `recent`; and the boilerplate that was found."""
    run, found = list(recent), set()
    places: list[int] = []
    for message in said:
        if patterns := boilerplate.find(message.text, run[-RECENT:]):
            message = message._replace(words=boilerplate.remove(message.text, patterns))
            first = max(len(run) - (RECENT if patterns in found else _REVISED), 0)
            run[first:] = [e._replace(words=boilerplate.remove(e.words, patterns)) for e in run[first:]]
            found.add(patterns)
        places.append(len(run) if message.text else -1)
        run += [message] if message.text else []
    return [run[place].words if place >= 0 else "" for place in places], found


def _replace(tx: Transaction, revisions: Iterable[tuple[_Stored, str]]) -> None:
    """Store other words for these messages, and drop the caches that hold the old ones."""
    changed = {seq: body._replace(words=words) for (seq, body), words in revisions if words != body.words}
    if not changed:
        return
    tx.db.run_many(
        "UPDATE messages SET body = ? WHERE space = ? AND seq = ?",
        [(bodies.pack(tx, body), tx.space, seq) for seq, body in changed.items()],
    )
    written = (s._replace(text=changed[s.seq].words) if s.seq in changed else s for s in tx.written)
    tx.written[:] = [source for source in written if source.text]
    segments.clear_from(tx, min(changed))
    tx.epoch += 1


def _end_unfounded(tx: Transaction, after: int) -> None:
    """End the later notes and rules that were drawn from wrappers alone, unless the owner has confirmed them."""
    drawn = notes.select(
        tx, "seq IN (SELECT note FROM citations WHERE space = ? AND note > ?)", tx.space, after
    )
    for row in drawn:
        said = bodies.fetch(tx, row.sources)
        quotes = [(cited.quote, said[seq]) for seq, cited in zip(row.sources, row.note.sources, strict=True)]
        wrapped = all(quote in body.text and quote not in body.words for quote, body in quotes)
        if wrapped and not (row.ended or row.note.confirmed):
            notes.set_ended(tx, row.seq, row.note.at)


def _latest(tx: Transaction, count: int, through: int) -> list[_Stored]:
    """The user's latest messages that have any words, in order."""
    rest = "seq <= ? AND length(body) < ? ORDER BY seq DESC LIMIT ?"
    found = _select(tx, rest, through, _LARGEST_BODY, 2 * count)
    return list(islice((stored for stored in found if stored.body.words), count))[::-1]


def _select(tx: Transaction, rest: str, *parameters: object) -> Iterator[_Stored]:
    sql = (
        f"SELECT seq, body FROM messages WHERE space = ? AND origin = 'user' AND body IS NOT NULL AND {rest}"
    )
    return (_Stored(seq, bodies.unpack(tx, body)) for seq, body in tx.db.run(sql, tx.space, *parameters))
