"""The whole record of a space, row for row: reading it out in order, and putting it back."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from backstory import times
from backstory.records import Citation, Json, Note, Origin
from backstory.store import conversations, documents, messages, notes
from backstory.store.conversations import Tree
from backstory.store.documents import Section
from backstory.store.drafts import Draft, plain_message
from backstory.store.spaces import Source, Transaction

_PAGE = 500


class ConversationEntry(NamedTuple):
    name: str
    title: str | None
    capture: bool


class MessageEntry(NamedTuple):
    id: str
    conversation: str
    parent: str | None
    copy_of: str | None
    origin: Origin
    speaker: str | None
    key: str | None
    at: datetime
    dated: bool
    recorded: datetime
    retired: bool
    message: Json


class NoteEntry(NamedTuple):
    id: str
    origin: Origin
    pinned: bool
    conversation: str | None
    at: datetime
    recorded: datetime
    expires: datetime | None
    ended: datetime | None
    sources: tuple[Citation, ...]
    body: Json
    """Its text, its key, and whatever else is kept with them."""


class DocumentEntry(NamedTuple):
    id: str
    name: str
    at: datetime
    sections: list[Section]


Entry = ConversationEntry | MessageEntry | NoteEntry | DocumentEntry


def entries(tx: Transaction) -> Iterator[Entry]:
    """Everything, in the order in which it was written. A forgotten message's children get its parent."""
    forgotten: dict[str | None, str | None] = {}
    for first in range(1, tx.last_seq + 1, _PAGE):
        span = (first, first + _PAGE - 1)
        page = [*_conversations(tx, span), *_messages(tx, span, forgotten), *_notes(tx, span)]
        page += [(stored.seq, stored) for stored in documents.select(tx, "seq BETWEEN ? AND ?", *span)]
        for _, entry in sorted(page, key=lambda numbered: numbered[0]):
            if isinstance(entry, documents.Stored):
                yield DocumentEntry(entry.id, entry.name, entry.at, documents.contents(tx, entry.seq))
            else:
                yield entry


def _conversations(tx: Transaction, span: tuple[int, int]) -> Iterator[tuple[int, Any]]:
    rows = tx.db.run(
        "SELECT seq FROM conversations WHERE space = ? AND seq BETWEEN ? AND ? AND body IS NOT NULL",
        *(tx.space, *span),
    )
    for seq, tree in conversations.fetch(tx, (seq for (seq,) in rows)).items():
        yield seq, ConversationEntry(tree.name, tree.title, tree.capture)


def _messages(
    tx: Transaction, span: tuple[int, int], forgotten: dict[str | None, str | None]
) -> Iterator[tuple[int, Any]]:
    rows = tx.db.run(
        "SELECT seq, id, conversation, origin, at, utc_offset, dated, recorded, retired, body, "
        "(SELECT p.id FROM messages p WHERE p.space = m.space AND p.seq = m.parent), "
        "(SELECT o.id FROM messages o WHERE o.space = m.space AND o.seq = m.original AND o.body IS NOT NULL) "
        "FROM messages m WHERE space = ? AND seq BETWEEN ? AND ? ORDER BY seq",
        *(tx.space, *span),
    )
    trees = conversations.fetch(tx, (row[2] for row in rows))
    for seq, id, group, origin, at, offset, dated, recorded, retired, body, parent, original in rows:
        parent = forgotten.get(parent, parent)
        if body is None:
            forgotten[id] = parent
            continue
        role, speaker, text, key, chat = tx.vault.unpack(body)
        entry = MessageEntry(
            *(id, trees[group].name, parent, original, origin, speaker, key),
            *(times.restore(at, offset), bool(dated), times.restore(recorded), bool(retired)),
            chat or plain_message(role, speaker, text),
        )
        yield seq, entry


def _notes(tx: Transaction, span: tuple[int, int]) -> Iterator[tuple[int, Any]]:
    bodies: dict[int, bytes] = dict(
        tx.db.run("SELECT seq, body FROM notes WHERE space = ? AND seq BETWEEN ? AND ?", tx.space, *span)
    )
    for stored in notes.fetch(tx, bodies):
        note = stored.note
        entry = NoteEntry(
            *(note.id, note.origin, note.pinned, note.conversation, note.at, note.recorded, note.expires),
            *(stored.ended, note.sources, tx.vault.unpack(bodies[stored.seq])),
        )
        yield stored.seq, entry


def size(tx: Transaction) -> int:
    """How many messages, notes and documents the space holds."""
    return sum(
        tx.db.run(f"SELECT count(*) FROM {table} WHERE space = ? AND body IS NOT NULL", tx.space)[0][0]
        for table in ("messages", "notes", "documents")
    )


def put_message(
    tx: Transaction, tree: Tree, entry: MessageEntry, draft: Draft, parent: int | None, original: int | None
) -> int:
    """Write one message after `parent`, and return its `seq`. The caller moves the conversation's head."""
    seq = tx.allocate()
    tx.db.run(
        "INSERT INTO messages (space, seq, id, conversation, parent, fingerprint, retry_hash, original, "
        "retired, origin, at, utc_offset, dated, recorded, body, depth) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, CASE WHEN ? = 0 THEN "
        "coalesce((SELECT p.depth + 1 FROM messages p WHERE p.space = ? AND p.seq = ?), 0) END)",
        *(tx.space, seq, entry.id, tree.seq, parent, tx.vault.hash(draft.identity)),
        *(messages.retry_hash(tx, tree.name, draft.key), original, int(entry.retired), entry.origin),
        *(times.micros(entry.at), times.offset(entry.at), int(entry.dated), times.micros(entry.recorded)),
        *(messages.pack(tx, draft), int(draft.aside), tx.space, parent),
    )
    if draft.text and not draft.aside:
        said = (entry.at, entry.dated, draft.text)
        tx.written.append(
            Source(seq, entry.id, "message", entry.origin, draft.speaker, tree.seq, tree.name, *said)
        )
    if entry.retired or original is not None:
        tx.revision += 1
    return seq


def put_note(tx: Transaction, entry: NoteEntry) -> int:
    """Write a note without its sources, and return its `seq`."""
    note = Note(
        *(entry.id, entry.body["text"], entry.origin, entry.at, entry.recorded, entry.body.get("key")),
        pinned=entry.pinned,
        conversation=entry.conversation,
        expires=entry.expires,
    )
    seq = notes.insert(tx, note).seq
    tx.db.run(
        "UPDATE notes SET body = ? WHERE space = ? AND seq = ?", tx.vault.pack(entry.body), tx.space, seq
    )
    if entry.ended:
        notes.set_ended(tx, seq, entry.ended)
    return seq
