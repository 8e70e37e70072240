"""Users' spaces, and the transactions through which everything in one is read and written."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from backstory.chat import calls
from backstory.chat.calls import Call
from backstory.records import Json, Kind, Origin, Settings
from backstory.store import damage
from backstory.store.database import Connection, Database, Row
from backstory.store.keys import StoreKey, Vault
from backstory.text import progress
from backstory.text.codec import from_bytes, to_bytes
from backstory.text.redactor import Redactor

_READ = (
    "SELECT space, secret, last_seq, version, revision, epoch, capture, retention, profile, spoken_rules "
    "FROM spaces WHERE owner = ? AND name = ?"
)
_LOCK = f"{_READ} FOR UPDATE"
_MICROSECOND = timedelta(microseconds=1)


class Source(NamedTuple):
    """A text that can be recalled: a message, a note, or a section of a document."""

    seq: int
    id: str
    kind: Kind
    origin: Origin
    speaker: str | None
    group: int
    """The `seq` of its conversation or document; 0 for a note."""
    conversation: str | None
    at: datetime
    dated: bool
    text: str
    """Of a user's message, only the person's words. An assistant's ends with a line for each of its `calls`."""
    place: str | None = None
    calls: tuple[Call, ...] = ()

    @property
    def speech(self) -> str:
        """The text before the calls; none if an assistant only says what it is about to look at."""
        said = self.text[: max(len(self.text) - sum(len(call.text) + 1 for call in self.calls), 0)]
        return "" if self.origin == "assistant" and progress.is_narration(said) else said

    def with_calls(self, message: Json) -> "Source":
        if self.origin != "assistant" or not (made := calls.of(message)):
            return self
        lines = [self.text] * bool(self.text) + [call.text for call in made]
        return self._replace(text="\n".join(lines), calls=made)


@dataclass(slots=True)
class Transaction:
    """One space, as one transaction sees it. A space that does not exist reads as number 0, and empty."""

    db: Connection
    vault: Vault
    space: int = 0
    """The space's number, which is never used again after it is erased."""
    last_seq: int = 0
    version: int = 0
    """Rises with every write."""
    revision: int = 0
    """Rises when a branch is retired or revived, or a note or document is added or changed."""
    epoch: int = 0
    """Rises when anything is deleted. Nothing cached under an earlier epoch may be served."""
    settings: Settings = field(default_factory=Settings)
    opened_at: int = 0
    """What `last_seq` was when the transaction began."""
    written: list[Source] = field(default_factory=list)
    """What this transaction has added, in order."""
    restoring: bool = False
    """Whether it restores an archive, which brings its own notes."""
    sets_rules: bool = True
    """Whether instructions in the messages that it adds may set and lift rules."""
    spoken_rules: bool = True
    """Whether both the store and the space allow spoken rules."""
    damaged: bool = False
    """Whether it has met a damaged segment."""
    key: StoreKey = field(default_factory=StoreKey)
    """The store's, which opens the other spaces."""

    def allocate(self, count: int = 1) -> int:
        """Take the next `count` values of `seq`, and return the first."""
        self.last_seq += count
        return self.last_seq - count + 1


@dataclass
class Record:
    """An open store: the database, with the key, redactor and hooks that its spaces share."""

    database: Database
    key: StoreKey
    redact: Redactor
    spoken_rules: bool = True
    derive: Callable[[Transaction], None] = lambda tx: None
    """Called inside each write that added something, so that no way in can skip indexing."""
    committed: Callable[[], None] = lambda: None
    """Called after such a write, which may have queued jobs."""

    def space(self, user: str, name: str) -> "Space":
        return Space(self, user, name)

    def spaces(self, user: str | None = None) -> list["Space"]:
        where, parameters = ("", ()) if user is None else ("WHERE owner = ?", (to_bytes(user),))
        with self.database.read() as db:
            rows = db.run(f"SELECT owner, name FROM spaces {where} ORDER BY owner, name", *parameters)
        return [self.named(row) for row in rows]

    @damage.decodes
    def named(self, row: Row) -> "Space":
        return Space(self, from_bytes(row[0]), from_bytes(row[1]))


@dataclass(frozen=True)
class Space:
    """A handle on one user's space, which need not exist yet."""

    record: Record = field(compare=False, repr=False)
    user: str
    name: str
    includes: tuple["Space", ...] = field(default=(), compare=False, repr=False)
    """What is written through this handle may quote these spaces, so each write records that it reads them."""

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self.record.database.read() as db:
            yield self._transaction(db, db.run(_READ, *self._names()))

    @contextmanager
    def nothing(self) -> Iterator[Transaction]:
        """A read transaction in which the space appears not to exist."""
        with self.record.database.read() as db:
            yield self._transaction(db, [])

    @contextmanager
    def write(
        self, *, create: bool = True, holding: Collection[int] = (), synced: bool = True
    ) -> Iterator[Transaction]:
        """A write transaction that locks the space. Work that must not recreate an erased space passes `create=False`.

        To lock several spaces, give all their numbers, this one's too, in `holding`. They are locked in order, so
        that two such writes cannot deadlock.
        """
        with self.record.database.write(synced=synced) as db:
            for number in sorted(holding):
                db.run("SELECT 1 FROM spaces WHERE space = ? FOR UPDATE", number)
            rows = db.run(_LOCK, *self._names())
            while not rows and create:  # Another process may create it, and a third erase it, in between.
                self.record.key.confirm(db)
                db.run(
                    "INSERT INTO spaces (owner, name, secret) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                    *self._names(),
                    self.record.key.new_secret(),
                )
                rows = db.run(_LOCK, *self._names())
            tx = self._transaction(db, rows)
            for included in self.includes if rows else ():
                db.run(
                    "INSERT INTO inclusions (space, included) SELECT ?, space FROM spaces "
                    "WHERE owner = ? AND name = ? ON CONFLICT DO NOTHING",
                    *(tx.space, *included._names()),
                )
            tx.version += bool(rows)
            yield tx
            if tx.written:
                self.record.derive(tx)
            _save(tx)
        if tx.written:
            self.record.committed()

    def _names(self) -> tuple[bytes, bytes]:
        return to_bytes(self.user), to_bytes(self.name)

    @damage.decodes
    def _transaction(self, db: Connection, rows: list[Row]) -> Transaction:
        if not rows:
            return Transaction(db, _NO_VAULT)
        number, secret, last_seq, version, revision, epoch = rows[0][:6]
        key, settings = self.record.key, _settings(*rows[0][6:])
        state = (number, last_seq, version, revision, epoch, settings, last_seq)
        spoken_rules = self.record.spoken_rules and settings.spoken_rules
        return Transaction(db, key.vault(secret), *state, spoken_rules=spoken_rules, key=key)


_NO_VAULT = Vault(bytes(64), encrypted=False)


@lru_cache
def _settings(capture: int, retention: int | None, profile: int, spoken_rules: int) -> Settings:
    kept_for = None if retention is None else retention * _MICROSECOND
    return Settings(bool(capture), kept_for, bool(profile), bool(spoken_rules))


def _save(tx: Transaction) -> None:
    settings = tx.settings
    tx.db.run(
        "UPDATE spaces SET version = version + 1, last_seq = ?, revision = ?, epoch = ?, capture = ?, "
        "retention = ?, profile = ?, spoken_rules = ? WHERE space = ?",
        *(tx.last_seq, tx.revision, tx.epoch, int(settings.capture)),
        settings.retention // _MICROSECOND if settings.retention else None,
        *(int(settings.profile), int(settings.spoken_rules), tx.space),
    )
