"""Finds damage in a store."""

from collections.abc import Callable, Iterator, Sequence

from backstory.errors import StoreError
from backstory.store import (
    access,
    conversations,
    damage,
    documents,
    messages,
    metadata,
    migrations,
    notes,
    schema,
    sources,
    transfer,
)
from backstory.store.spaces import Record, Transaction
from backstory.store.sqlite import SQLite

_BATCH = 256

_LACKS = "NOT EXISTS (SELECT 1 FROM {} o WHERE o.space = t.space AND o.seq = t.{})"
DANGLING = [
    ("messages", _LACKS.format("conversations", "conversation")),
    ("messages", "parent IS NOT NULL AND " + _LACKS.format("messages", "parent")),
    ("conversations", "head IS NOT NULL AND " + _LACKS.format("messages", "head")),
    ("sections", _LACKS.format("documents", "document")),
    ("citations", _LACKS.format("notes", "note")),
    ("citations", _LACKS.format("messages", "source")),
]

_READERS: dict[str, Callable[[Transaction, list[int]], object]] = {
    "conversations": conversations.fetch,
    "metadata": metadata.fetch,
    "messages": messages.fetch,
    "documents": lambda tx, seqs: documents.select(tx, "seq IN (??)", seqs),
    "sections": sources.fetch,
    "notes": notes.fetch,
}
"""The tables of the record, each after those that its reader depends on."""


def faults(record: Record) -> Iterator[str]:
    """What is wrong with the file or the record, neither of which can be made again. It reads everything."""
    try:
        with record.database.read() as db:
            if isinstance(record.database, SQLite) and db.run("PRAGMA integrity_check(1)") != [("ok",)]:
                yield "the file's structure is damaged"
            for table in transfer.tables(len(migrations.MIGRATIONS)):
                db.run(f"SELECT {', '.join(table.columns)} FROM {table.name} LIMIT 0")
            access.every(db)
        for space in record.spaces():
            with space.read() as tx:
                yield from (f"user {space.user!r}, space {space.name!r}: {fault}" for fault in _of_space(tx))
    except StoreError as error:
        yield str(error.__cause__ or "some rows cannot be read")


def _of_space(tx: Transaction) -> Iterator[str]:
    for table, seqs in unreadable(tx):
        yield f"{len(seqs):,} of its {table} cannot be read"
    for table in ("receipts", "pieces", "summaries"):
        try:
            for _, body in schema.bodies(tx.db, table, schema.TABLES[table], tx.space):
                tx.vault.unpack(body)
        except StoreError:
            yield f"some of its {table} cannot be read"
    for table, condition in DANGLING:
        if tx.db.run(f"SELECT 1 FROM {table} t WHERE space = ? AND {condition} LIMIT 1", tx.space):
            yield f"some of its {table} refer to rows that are missing"


def unreadable(tx: Transaction) -> Iterator[tuple[str, list[int]]]:
    """Each table of the record that has rows which cannot be read, and their keys."""
    for table, read in _READERS.items():
        [key] = schema.TABLES[table]
        seqs = [seq for (seq,) in tx.db.run(f"SELECT {key} FROM {table} WHERE space = ?", tx.space)]
        found: set[int] = set()
        for start in range(0, len(seqs), _BATCH):
            found.update(_failing(tx, read, seqs[start : start + _BATCH]))
        if found:
            yield table, sorted(found)


def _failing(
    tx: Transaction, read: Callable[[Transaction, list[int]], object], seqs: Sequence[int]
) -> list[int]:
    try:
        damage.decodes(read)(tx, list(seqs))
    except StoreError:
        half = len(seqs) // 2
        return _failing(tx, read, seqs[:half]) + _failing(tx, read, seqs[half:]) if half else list(seqs)
    return []
