"""The interface that SQLite and PostgreSQL both implement.

Statements use `?` for a parameter and `IN (??)` for a list of integers or strings, may end in `FOR UPDATE`
to lock the rows that they read, and otherwise use only SQL that SQLite and PostgreSQL share.
"""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

Row = tuple[Any, ...]


class ColumnTypes(NamedTuple):
    """The column types that SQLite and PostgreSQL spell differently."""

    serial: str
    """An integer primary key that is assigned on insert, and never reused."""
    blob: str


class Connection(Protocol):
    """One open transaction."""

    def run(self, sql: str, *parameters: object) -> list[Row]: ...

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None: ...


class Database(Protocol):
    """A SQLite file or a PostgreSQL schema. Thread-safe; every failure is a `StoreError`.

    Opening one creates the tables of a new store, and leaves an older store as it is for `migrations.migrate`.
    """

    location: str
    """The path or URL, without any password."""
    types: ColumnTypes
    scrubs_later: bool
    """Whether this process leaves scrubbing to another."""

    def read(self) -> AbstractContextManager[Connection]:
        """A read-only transaction that sees one snapshot."""

    def write(self, *, alone: bool = False, synced: bool = True) -> AbstractContextManager[Connection]:
        """A transaction that is on disk when the block ends, or leaves no trace if the block raises.

        Writes to different spaces may run side by side, but none runs beside one that is `alone`. One that is
        not `synced` may reach the disk only with the next that is, provided that this process could not outlive it.
        """

    def alter(self) -> AbstractContextManager[Connection]:
        """A write that runs alone, and may create, change or drop tables."""

    def probe(self) -> None:
        """Raise `StoreError` unless the store can be read, and as far as is known, written."""

    def scrub(self, table: str | None = None) -> None:
        """Remove from the database's files the bytes of all deleted rows, or those of one small table."""

    def backup(self, path: Path) -> None:
        """Write a snapshot to a new SQLite file. `backups.write` cleans up after a failure."""

    def close(self) -> None: ...
