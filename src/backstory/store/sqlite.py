"""A store in one SQLite file, shared safely between threads and processes."""

import json
import os
import secrets
import shutil
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path, PurePath
from typing import NoReturn
from urllib.parse import quote

from backstory import forks, limits
from backstory.errors import StoreError
from backstory.store import damage, migrations, schema
from backstory.store.database import ColumnTypes, Connection, Row

IN_MEMORY = ":memory:"

_APPLICATION_ID = int.from_bytes(b"BkSt")
_PATIENCE_SECONDS = 60
_OLDEST = (3, 35)  # For RETURNING.
_OLDEST_IN_MEMORY = (3, 36)  # For a database in memory that connections share.
_LOG_BYTES = 4 * 2**20  # About where SQLite would checkpoint by itself.
_SPARE_BYTES = 2**18  # Enough for an ordinary turn.
_DISK_FAULTS = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY)
_ADVICE = {
    sqlite3.SQLITE_FULL: "the disk is full; free some space and try again",
    sqlite3.SQLITE_IOERR: "the disk may be full or failing; free some space and try again",
    sqlite3.SQLITE_BUSY: f"another process has held it for {_PATIENCE_SECONDS} seconds; try again later",
    sqlite3.SQLITE_NOTADB: "it is not a Backstory store; choose another path",
    sqlite3.SQLITE_CORRUPT: f"the file is damaged; {damage.ADVICE}",
    sqlite3.SQLITE_READONLY: "it is read-only; check the permissions of the file and its folder",
    sqlite3.SQLITE_CANTOPEN: "check that the path is a file, in a folder that you may write to",
}


class SQLiteConnection:
    def __init__(self, raw: sqlite3.Connection) -> None:
        self.raw = raw
        self._synced = True

    def run(self, sql: str, *parameters: object) -> list[Row]:
        if "(??)" in sql:
            sql, parameters = _with_lists(sql, parameters)
        try:
            return self.raw.execute(sql.removesuffix(" FOR UPDATE"), parameters).fetchall()
        except UnicodeDecodeError:  # SQLite's message quotes a damaged schema.
            raise damage.error() from None

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self.raw.executemany(sql, rows)

    def set_synced(self, synced: bool) -> None:
        """Whether its commits wait for the disk."""
        if synced != self._synced:
            self.run(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
            self._synced = synced


class SQLite:
    types = ColumnTypes(serial="INTEGER PRIMARY KEY AUTOINCREMENT", blob="BLOB")
    scrubs_later = False

    def __init__(self, location: str) -> None:
        path = limits.checked_path(location).absolute()
        in_memory = location == IN_MEMORY
        _check_library(_OLDEST_IN_MEMORY if in_memory else _OLDEST)
        self.location = location if in_memory else str(path)
        self._uri = f"file:/{secrets.token_hex(8)}?vfs=memdb" if in_memory else file_uri(path)
        # SQLite keeps the log beside the file itself, not beside a link to it.
        self._log = None if in_memory else f"{os.path.realpath(path)}-wal"
        self._idle: list[SQLiteConnection] = []
        self._closed = False
        self._file: os.stat_result | None = None
        self._logged = False
        self._faulted = False
        self._start_afresh()
        if not in_memory:
            _files.add(self)
        try:
            if not in_memory:
                self._create(path)
            self._prepare()
        except BaseException:
            self.close()
            raise

    def read(self) -> AbstractContextManager[Connection]:
        return self._borrowed("BEGIN")

    @contextmanager
    def write(self, *, alone: bool = False, synced: bool = True) -> Iterator[Connection]:
        with self._writer, self._borrowed() as db:
            self._checkpoint(db)
            db.set_synced(synced)
            db.run("BEGIN IMMEDIATE")
            yield db
            self._check_files()
            db.run("COMMIT")

    def alter(self) -> AbstractContextManager[Connection]:
        return self.write()

    def probe(self) -> None:
        with self._borrowed() as probed:
            probed.run("SELECT 1 FROM meta LIMIT 1")
            self._check_files()
            with closing(self._connect()) as fresh:  # The others answer from their caches.
                for table in ("meta", "spaces", *schema.TABLES):
                    fresh.execute(f"SELECT 1 FROM {table} NOT INDEXED LIMIT 1").fetchall()
            if self._log and shutil.disk_usage(Path(self._log).parent).free < _SPARE_BYTES:
                raise StoreError(f"cannot use {self.location}: {_ADVICE[sqlite3.SQLITE_FULL]}")
        if self._faulted:  # Only a write shows a quota, or that it has been lifted.
            with self.write() as db:
                db.run("INSERT INTO meta (name, value) VALUES ('probe', randomblob(?))", _SPARE_BYTES)
                db.run("DELETE FROM meta WHERE name = 'probe'")
            self._faulted = False

    def scrub(self, table: str | None = None) -> None:
        # Deleting a row is not enough, even with `secure_delete`: balancing a tree leaves stale copies of rows in a
        # page's free space. Emptying a table does zero each of its pages, and those of its indexes.
        if table:
            with self.write() as db:
                rows = db.run(f"SELECT * FROM {table}")
                db.run(f"DELETE FROM {table}")
                if rows:
                    db.run_many(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
        else:
            with self._writer, self._borrowed() as whole:
                whole.set_synced(True)
                whole.run("VACUUM")
        self.empty_log()

    def empty_log(self) -> None:
        """Copy the whole write-ahead log into the file, and truncate it."""
        deadline, wait = time.monotonic() + _PATIENCE_SECONDS, 0.025
        while not self._truncate_log(wait):
            if time.monotonic() > deadline:
                raise StoreError(f"another process keeps reading {self.location}; close it and try again")
            time.sleep(wait)
            wait = min(2 * wait, 2)

    def _truncate_log(self, seconds: float) -> bool:
        """Writers are held up while it waits for readers, so it gives up after that long."""
        with self._writer, self._borrowed() as db:
            db.set_synced(True)
            db.run(f"PRAGMA busy_timeout = {int(seconds * 1000)}")
            try:
                return not db.run("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]
            finally:
                db.run(f"PRAGMA busy_timeout = {int(_PATIENCE_SECONDS * 1000)}")

    def backup(self, path: Path) -> None:
        with self._borrowed() as db:
            _create_private(path)
            with closing(sqlite3.connect(path)) as copy:
                db.raw.backup(copy)

    def close(self) -> None:
        with self._lending:
            self._closed = True
            self._close_idle()

    def _check_files(self) -> None:
        """SQLite goes on writing to a file that was deleted, and all of that is lost when it closes."""
        if not (self._file and self._log):
            return
        here = _stat(self.location)
        if here and os.path.samestat(here, self._file) and (not self._logged or _stat(self._log)):
            return
        raise StoreError(
            f"{self.location} or its log was deleted or replaced while it was open; nothing was changed; "
            "open the store again"
        )

    def _checkpoint(self, db: SQLiteConnection) -> None:
        """If the log is long, copy it into the file while holding the write lock.

        SQLite's automatic checkpoints run without that lock. Before 3.51.3, one that overlaps another process's
        commit can lose transactions (the "WAL-reset bug" of https://sqlite.org/wal.html), so they are turned off.
        """
        if self._log and (log := _stat(self._log)) and log.st_size > _LOG_BYTES:
            db.run("BEGIN IMMEDIATE")
            with closing(self._connect()) as other:  # A connection cannot checkpoint inside its transaction.
                other.execute("PRAGMA wal_checkpoint(PASSIVE)")
            db.run("ROLLBACK")  # Only a transaction that begins after a checkpoint starts the log again.

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().raw.close()

    def _start_afresh(self) -> None:
        # SQLite's own waiting is sleep and retry. Threads queue here instead, which is prompt and fair.
        self._writer = threading.Lock()
        self._lending = threading.RLock()
        self._changed = threading.Condition(self._lending)
        self._lent = 0
        self._forking = False

    def _before_fork(self) -> None:
        """Close every connection. A child that inherited one would assume that it held the file's locks."""
        with self._lending:
            self._forking = True
            self._changed.wait_for(lambda: not self._lent, _PATIENCE_SECONDS)
            self._close_idle()

    def _after_fork(self) -> None:
        with self._lending:
            self._forking = False
            self._changed.notify_all()

    def _create(self, path: Path) -> None:
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _create_private(path)
            self._file = path.stat()
        except OSError as error:
            self._fail(error)
        if self._file.st_size == 1:  # SQLite would take it for an empty database.
            raise StoreError(f"cannot use {path}: {_ADVICE[sqlite3.SQLITE_NOTADB]}")

    def _prepare(self) -> None:
        # Look before any write, so that a file that is not ours stays as it is.
        with self.read() as connection:
            current = self._format(connection)
        self._use_write_ahead_log()
        if not current:
            with self.alter() as connection:
                if not self._format(connection):  # Another process may have got here first.
                    migrations.create(connection, self.types)
                    connection.run(f"PRAGMA application_id = {_APPLICATION_ID}")

    def _format(self, connection: Connection) -> int:
        if connection.run("PRAGMA application_id")[0][0] == _APPLICATION_ID:
            return migrations.stored_format(connection, self.location)
        if connection.run("SELECT 1 FROM sqlite_master LIMIT 1"):
            raise StoreError(
                f"{self.location} is another program's database, not a Backstory store; choose another path"
            )
        return 0

    def _use_write_ahead_log(self) -> None:
        # SQLite does not wait for the lock that this takes, and new processes often start together.
        deadline = time.monotonic() + _PATIENCE_SECONDS
        with self._borrowed() as db:
            while True:
                try:
                    self._logged = db.run("PRAGMA journal_mode = WAL") == [("wal",)]
                    return
                except sqlite3.OperationalError as error:
                    if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)

    @contextmanager
    def _borrowed(self, opening: str = "") -> Iterator[SQLiteConnection]:
        """A connection on which `opening` has run. What the block does not commit is rolled back."""
        if self._closed:
            raise StoreError(f"the store at {self.location} is closed; open it again with Backstory(...)")
        with self._lending:
            while self._forking:
                self._changed.wait()
            self._lent += 1
            db = self._idle.pop() if self._idle else None
        try:
            db = db or SQLiteConnection(self._connect())
            try:
                if opening:
                    db.raw.execute(opening)
                yield db
            finally:
                db.raw.rollback()
        except (sqlite3.DatabaseError, OSError) as error:
            self._fail(error)
        finally:
            with self._lending:
                self._lent -= 1
                self._idle += [db] if db else []
                if self._closed:
                    self._close_idle()
                if self._forking:
                    self._changed.notify_all()

    def _connect(self) -> sqlite3.Connection:
        raw = sqlite3.connect(
            self._uri,
            uri=True,
            timeout=_PATIENCE_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=512,
        )
        try:
            raw.execute("PRAGMA synchronous = FULL")
            raw.execute("PRAGMA secure_delete = ON")
            raw.execute("PRAGMA cache_size = -16000")
            raw.execute("PRAGMA wal_autocheckpoint = 0")
            raw.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES}")
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raw.close()
            raise damage.error() if isinstance(error, UnicodeDecodeError) else error from None
        return raw

    def _fail(self, error: sqlite3.DatabaseError | OSError) -> NoReturn:
        if isinstance(error, OSError):
            raise StoreError(f"cannot use {error.filename or self.location}: {error.strerror}") from error
        self._faulted |= _code(error) in _DISK_FAULTS
        if str(error).startswith("Could not decode"):  # The message would quote the row.
            raise damage.error() from None
        advice = _ADVICE.get(_code(error), "nothing was changed")
        raise StoreError(f"cannot use {self.location} ({error}): {advice}") from error


_files: weakref.WeakSet[SQLite] = weakref.WeakSet()
forks.watch(_files, before=SQLite._before_fork, parent=SQLite._after_fork, child=SQLite._start_afresh)


def file_uri(path: PurePath) -> str:
    """The URI that opens an existing file. `Path.as_uri` gives a UNC path a host, which SQLite refuses."""
    return f"file:{quote(os.fsencode(path), safe='')}?mode=rw"


def _with_lists(sql: str, parameters: tuple[object, ...]) -> tuple[str, tuple[object, ...]]:
    """Spell out `IN (??)`. A list of one, which is common, needs no temporary table."""
    if all(len(p) == 1 for p in parameters if isinstance(p, list)):
        return sql.replace("(??)", "(?)"), tuple(p[0] if isinstance(p, list) else p for p in parameters)
    listed = tuple(json.dumps(p) if isinstance(p, list) else p for p in parameters)
    return sql.replace("(??)", "(SELECT value FROM json_each(?))"), listed


def _stat(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116 (a Path takes several times as long, on every write)
    except FileNotFoundError:
        return None


def _check_library(oldest: tuple[int, int]) -> None:
    if sqlite3.sqlite_version_info >= oldest:
        with closing(sqlite3.connect(IN_MEMORY)) as probe, suppress(sqlite3.OperationalError):
            probe.execute("SELECT * FROM json_each('[]')")  # Optional before 3.38.
            return
    raise StoreError(
        f"this store needs SQLite {oldest[0]}.{oldest[1]} or later with its JSON functions, and this Python has "
        f"{sqlite3.sqlite_version}; use a Python with a newer SQLite, or a postgresql:// store"
    )


def _code(error: sqlite3.Error) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _create_private(path: Path) -> None:
    """Create a file that only its owner can read. SQLite gives its side files the same permissions."""
    # Closing any descriptor of a file drops this process's locks on it, so an existing one is not opened.
    if not path.exists():
        path.touch(mode=0o600)
