"""The `messages` table: appending to a conversation's live branch, and reading messages.

A row with no `depth` is an aside, such as a system prompt: it is never another message's parent. A row with no
`body` was forgotten, and stays only so that a client's resend is recognised.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from backstory import times
from backstory.chat.parser import ParsedMessage
from backstory.errors import InputError
from backstory.metadata.filters import Filter
from backstory.records import Json, Message, Origin
from backstory.store import bodies, conversations, damage, metadata, pagination, speech
from backstory.store.conversations import Tree
from backstory.store.pagination import EVERYTHING, PageRequest
from backstory.store.spaces import Source, Transaction

COLUMNS = (
    "space, seq, id, conversation, parent, depth, fingerprint, retry_hash, original, receipt, retired, "
    "origin, at, utc_offset, dated, recorded, body"
)
INSERT = f"INSERT INTO messages ({COLUMNS}) VALUES ({', '.join('?' * len(COLUMNS.split()))})"
LIVE = "retired = 0 AND withdrawn IS NULL"
_SCAN = 2_000


class MessageRow(NamedTuple):
    seq: int
    conversation: int
    message: Message
    chat: Json
    """The message as the client sent it."""
    key: str | None
    """The caller's retry key."""
    words: str
    """The message's text, less whatever a client wrapped a person's words in."""


def new_ids(count: int) -> list[str]:
    # A batch shares its random part, so that its rows land together in the index on ids.
    batch = os.urandom(7).hex()
    return [f"m{batch}{position:02x}" for position in range(count)]


def retry_hash(tx: Transaction, conversation: str, key: str | None) -> int | None:
    return None if key is None else tx.vault.hash(f"{len(conversation)}:{conversation}{key}")


def as_known(tx: Transaction, batch: Sequence[ParsedMessage]) -> list[ParsedMessage]:
    """The messages, each with the identity under which the space first stored it.

    A fingerprint is taken after redaction, and a forgotten message's cannot be taken again when the rules change.
    """
    hashes = {i: tx.vault.hash(i) for p in batch if p.earlier for i in (p.identity, *p.earlier)}
    if not hashes:
        return list(batch)
    rows = tx.db.run(
        "SELECT fingerprint, min(seq) FROM messages WHERE space = ? AND fingerprint IN (??) GROUP BY fingerprint",
        *(tx.space, list(hashes.values())),
    )
    stored = {row[0]: row[1] for row in rows}
    first = {identity: stored[hashed] for identity, hashed in hashes.items() if hashed in stored}
    known = []
    for seq, parsed in enumerate(batch, tx.last_seq + 1):
        if parsed.earlier:
            identity = min((parsed.identity, *parsed.earlier), key=lambda each: first.get(each, seq))
            parsed = parsed._replace(identity=identity, earlier=())
        first.setdefault(parsed.identity, seq)
        known.append(parsed)
    return known


def unrecorded(batch: Sequence[ParsedMessage], conversation: str, at: datetime) -> list[Message]:
    """Unstored `Message` values, for a call that the mode or the capture setting keeps from storing."""
    return [
        Message(
            id=id,
            conversation=conversation,
            role=p.role,
            origin=_origin(p),
            speaker=p.speaker,
            text=p.text,
            at=p.at or at,
            recorded=times.now(),
            dated=p.dated,
            metadata=dict(p.metadata or {}),
        )
        for id, p in zip(new_ids(len(batch)), batch, strict=True)
    ]


def _origin(parsed: ParsedMessage) -> Origin:
    return "application" if parsed.scripted else parsed.origin


def add(
    tx: Transaction,
    conversation: str,
    batch: Sequence[ParsedMessage],
    at: datetime,
    *,
    title: str | None = None,
) -> list[Message]:
    """Append the messages whose retry keys are new, and return a `Message` for each one given."""
    tree = conversations.find(tx, conversation)
    if not batch or not conversations.is_captured(tx, tree):
        return unrecorded(batch, conversation, at)
    batch = as_known(tx, batch)
    known = by_key(tx, conversation, [parsed.key for parsed in batch if parsed.key is not None])
    fingerprints = {key: fingerprint for key, (fingerprint, _) in known.items()}
    new: dict[int, ParsedMessage] = {}
    for position, parsed in enumerate(batch):
        if parsed.key not in fingerprints:
            new[position] = parsed
            if parsed.key is not None:
                fingerprints[parsed.key] = tx.vault.hash(parsed.identity)
        elif fingerprints[parsed.key] != tx.vault.hash(parsed.identity):
            raise InputError(
                f"messages[{position}]: the id {parsed.key!r} already names another message of conversation "
                f"{conversation!r}; give each message its own id, or rewind to edit"
            )
    added = (
        append(tx, conversations.ensured(tx, tree, conversation, title), [*new.values()], at) if new else []
    )
    if len(added) == len(batch):
        return added

    by_position = dict(zip(new, added, strict=True))
    keyed = {key: message for key, (_, message) in known.items()}
    keyed |= {parsed.key: by_position[position] for position, parsed in new.items() if parsed.key is not None}
    return [
        by_position.get(position) or keyed[parsed.key or ""] or unrecorded([parsed], conversation, at)[0]
        for position, parsed in enumerate(batch)
    ]


def by_key(tx: Transaction, conversation: str, keys: list[str]) -> dict[str, tuple[int, Message | None]]:
    """For each retry key in use: its message's fingerprint, and the message unless it was forgotten."""
    if not keys:
        return {}
    hashes = {retry_hash(tx, conversation, key): key for key in keys}
    rows = tx.db.run(
        "SELECT retry_hash, fingerprint, seq FROM messages WHERE space = ? AND retry_hash IN (??)",
        *(tx.space, list(hashes)),
    )
    found = {row.seq: row.message for row in fetch(tx, [seq for _, _, seq in rows])}
    return {hashes[hashed]: (fingerprint, found.get(seq)) for hashed, fingerprint, seq in rows}


def append(
    tx: Transaction, tree: Tree, batch: Sequence[ParsedMessage], at: datetime, *, receipt: int | None = None
) -> list[Message]:
    """Write `batch` after the head of `tree`. They take the next values of `seq`, in order."""
    parent, parent_id, depth = tree.head, None, -1
    if parent is not None:
        [(parent_id, depth)] = tx.db.run(
            "SELECT id, depth FROM messages WHERE space = ? AND seq = ?", tx.space, parent
        )
    recorded = times.now()
    recorded_micros = times.micros(recorded)
    clock = (at, times.micros(at), times.offset(at))
    rows, messages = [], []
    numbered = enumerate(
        zip(new_ids(len(batch)), batch, speech.settle(tx, batch), strict=True), tx.allocate(len(batch))
    )
    for seq, (id, parsed, words) in numbered:
        role, origin, speaker, text = parsed.role, _origin(parsed), parsed.speaker, parsed.text
        aside, own_time, dated = parsed.aside, parsed.at, parsed.dated
        said, micros, offset = (
            (own_time, times.micros(own_time), times.offset(own_time)) if own_time else clock
        )
        rows.append(
            (
                *(tx.space, seq, id, tree.seq, parent, None if aside else depth + 1),
                *(tx.vault.hash(parsed.identity), retry_hash(tx, tree.name, parsed.key), None, receipt, 0),
                *(
                    origin,
                    micros,
                    offset,
                    int(dated),
                    recorded_micros,
                    bodies.pack(tx, bodies.of(parsed, words)),
                ),
            )
        )
        messages.append(
            Message(
                id=id,
                conversation=tree.name,
                role=role,
                origin=origin,
                speaker=speaker,
                text=text,
                at=said,
                recorded=recorded,
                dated=dated,
                retired=False,
                parent=parent_id,
                metadata=dict(parsed.metadata or {}),
            )
        )
        if not aside:
            parent, parent_id, depth = seq, id, depth + 1
            source = Source(seq, id, "message", origin, speaker, tree.seq, tree.name, said, dated, words)
            if (source := source.with_calls(parsed.message)).text:
                tx.written.append(source)
    tx.db.run_many(INSERT, rows)
    first = tx.last_seq - len(batch) + 1
    metadata.put(tx, {seq: parsed.metadata for seq, parsed in enumerate(batch, first) if parsed.metadata})
    conversations.set_head(tx, tree.seq, parent)
    return messages


def get(tx: Transaction, id: str) -> MessageRow | None:
    return next(iter(select(tx, "m.id = ?", id)), None)


def fetch(tx: Transaction, seqs: Iterable[int]) -> list[MessageRow]:
    return select(tx, "m.seq IN (??)", list(seqs))


def first_spoken(tx: Transaction, conversation: int, first: int, last: int, count: int) -> list[MessageRow]:
    """The first live messages of the user and the assistant in a range."""
    where = (
        f"conversation = ? AND seq BETWEEN ? AND ? AND {LIVE} AND depth IS NOT NULL AND body IS NOT NULL "
        "AND origin IN ('user', 'assistant')"
    )
    return fetch(
        tx, pagination.keys(tx, "messages", "seq", PageRequest(count), where, conversation, first, last)
    )


def unanswered(tx: Transaction, conversation: int, before: int, count: int) -> Iterator[str | None]:
    """Who said each of the `count` live messages before a `seq`, latest first; nothing unless all are users'."""
    latest = (
        f"FROM messages WHERE space = ? AND conversation = ? AND seq < ? AND {LIVE} AND body IS NOT NULL "
        "ORDER BY seq DESC LIMIT ?"
    )
    given = (tx.space, conversation, before, count)
    if not tx.db.run(f"SELECT 1 FROM (SELECT origin {latest}) m WHERE origin <> 'user' LIMIT 1", *given):
        yield from (bodies.unpack(tx, body).speaker for (body,) in tx.db.run(f"SELECT body {latest}", *given))


def listed(
    tx: Transaction,
    conversation: str | None,
    page: PageRequest = EVERYTHING,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    retired: bool = False,
    filter: Filter | None = None,
    speaker: str | None = None,
) -> list[MessageRow]:
    where, parameters = ["body IS NOT NULL" if retired else f"body IS NOT NULL AND {LIVE}"], list[int]()
    if conversation is not None:
        tree = conversations.find(tx, conversation)
        where.append("conversation = ?")
        parameters.append(tree.seq if tree else 0)
    for condition, moment in (("at >= ?", since), ("at < ?", until)):
        if moment is not None:
            where.append(condition)
            parameters.append(times.micros(moment))
    sifted = filter is not None or speaker is not None
    scanned = page._replace(limit=None) if sifted else page
    seqs = pagination.keys(tx, "messages", "seq", scanned, " AND ".join(where), *parameters)
    found: list[MessageRow] = []
    for start in range(0, len(seqs), _SCAN):
        rows = fetch(tx, metadata.matching(tx, seqs[start : start + _SCAN], filter))
        found += [row for row in sorted(rows, reverse=page.reverse) if speaker in (None, row.message.speaker)]
        if page.limit is not None and len(found) >= page.limit:
            break
    return found[: page.limit]


def seqs(tx: Transaction, conversation: str, page: PageRequest) -> list[int]:
    """The `seq` of each of a conversation's live messages on the page."""
    tree = conversations.find(tx, conversation)
    where = f"conversation = ? AND {LIVE} AND body IS NOT NULL"
    return pagination.keys(tx, "messages", "seq", page, where, tree.seq) if tree else []


def with_fingerprints(tx: Transaction, conversation: int, fingerprints: list[int]) -> list[MessageRow]:
    return (
        select(tx, "m.conversation = ? AND m.fingerprint IN (??)", conversation, fingerprints)
        if fingerprints
        else []
    )


def set_origins(tx: Transaction, origins: Mapping[int, Origin]) -> None:
    """Change who is held to have said these messages, by `seq`. The word index must then be rebuilt for them."""
    rows = [(origin, tx.space, seq) for seq, origin in origins.items()]
    tx.db.run_many("UPDATE messages SET origin = ? WHERE space = ? AND seq = ?", rows)
    tx.epoch += 1


@damage.decodes
def select(tx: Transaction, where: str, *parameters: object) -> list[MessageRow]:
    """The messages, in order, that meet a condition on the table `m`."""
    rows = tx.db.run(
        "SELECT m.seq, m.conversation, m.id, m.origin, m.at, m.utc_offset, m.recorded, m.dated, "
        "m.retired = 1 OR m.withdrawn IS NOT NULL, "
        "(SELECT p.id FROM messages p WHERE p.space = m.space AND p.seq = m.parent), "
        "(SELECT r.id FROM receipts r WHERE r.space = m.space AND r.number = m.receipt), "
        "(SELECT d.body FROM metadata d WHERE d.space = m.space AND d.source = m.seq), m.body "
        f"FROM messages m WHERE m.space = ? AND m.body IS NOT NULL AND {where}",
        *(tx.space, *parameters),
    )
    rows.sort()  # With ORDER BY, SQLite walks the whole space in order rather than use a narrower index.
    trees = conversations.fetch(tx, (row[1] for row in rows)) if rows else {}
    found = []
    for seq, conversation, id, origin, at, offset, recorded, dated, retired, *joined, body in rows:
        parent, receipt, labels = joined
        role, speaker, text, key, chat, words = bodies.unpack(tx, body)
        message = Message(
            id=id,
            conversation=trees[conversation].name,
            role=role,
            origin=damage.ORIGINS[origin],
            speaker=speaker,
            text=text,
            at=times.restore(at, offset),
            recorded=times.restore(recorded),
            dated=bool(dated),
            retired=bool(retired),
            parent=parent,
            receipt=receipt,
            metadata={} if labels is None else tx.vault.unpack(labels),
        )
        found.append(MessageRow(seq, conversation, message, chat, key, words))
    return found
