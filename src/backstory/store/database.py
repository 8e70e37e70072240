"""What the record needs from a database.

Statements use `?` for a parameter and `IN (??)` for a list of integers or strings, and otherwise only SQL
that SQLite and PostgreSQL share.
"""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

Row = tuple[Any, ...]


class Connection(Protocol):
    """One open transaction."""

    def run(self, sql: str, *parameters: object) -> list[Row]: ...

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None: ...


class Database(Protocol):
    """Thread-safe. Every failure is a `StoreError`."""

    location: str
    """Where it is, fit to show: with no password."""

    def read(self) -> AbstractContextManager[Connection]:
        """A snapshot."""

    def write(self, *, alone: bool = False, synced: bool = True) -> AbstractContextManager[Connection]:
        """A transaction that is on disk when the block ends, or leaves no trace if the block raises.

        Writes to different spaces may run side by side, but none runs beside one that is `alone`. One that is
        not `synced` may reach the disk only with the next that is, provided that this process could not outlive it.
        """

    def scrub(self) -> None:
        """Remove from the files whatever deleted rows left in them."""

    def backup(self, path: Path) -> None: ...

    def close(self) -> None: ...
