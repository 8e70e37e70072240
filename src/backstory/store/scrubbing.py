"""Makes deleted text unreadable in the store's files.

Both databases leave copies of deleted rows in their pages, and rewriting all of them would stall every user. So a
space's bodies are always encrypted. A scrub encrypts those that remain under a new key, and then rewrites only the
small table that held the old one. It works in short writes, between which the space has both keys and is in use.

A scrub is first recorded as a debt, a row of `meta`, in the transaction that makes it due. A crash cannot skip it.
"""

import os
import secrets
import time
from collections import deque
from contextlib import suppress
from functools import partial

from backstory.errors import StoreError
from backstory.store import schema
from backstory.store.database import Connection, Row
from backstory.store.keys import KEY_BYTES, SECRET_BYTES, StoreKey, Vault
from backstory.store.spaces import Record

EVERYTHING, KEYS = "", "keys"

_SEALED = {table: columns for table, columns in schema.TABLES.items() if columns}
_STEP_SECONDS = 0.005
_LONGEST_PAUSE_SECONDS = 0.1


def owe(db: Connection, what: int | str) -> None:
    """Record that a space needs a new key, or that the `KEYS` or `EVERYTHING` must be rewritten."""
    db.run("INSERT INTO meta (name, value) VALUES (?, ?)", f"scrub {secrets.token_hex(8)}", str(what))


def scrub(record: Record) -> None:
    """Pay the debts, if there are any."""
    database = record.database
    with database.read() as db:
        debts: dict[str, str] = dict(
            db.run("SELECT name, value FROM meta WHERE substr(name, 1, 6) = 'scrub '")
        )
        spaces = sorted({int(what) for what in debts.values() if what.isdecimal()})
        whole = EVERYTHING in debts.values() or _any_in_the_clear(db, spaces)
    if not debts or database.scrubs_later:
        return
    try:
        for space in () if whole else spaces:
            _Rotation(record, space).run()
        database.scrub(None if whole else "spaces")
    except StoreError as error:
        raise StoreError(
            f"it is deleted, but traces may remain in the store's files until catch_up() succeeds: {error}"
        ) from error
    with database.write(synced=False) as db:
        db.run("DELETE FROM meta WHERE name IN (??)", list(debts))


def _any_in_the_clear(db: Connection, spaces: list[int]) -> bool:
    """A process of format 1 that outlives the upgrade still makes such spaces. No change of key scrubs them."""
    sql = "SELECT 1 FROM spaces WHERE space IN (??) AND length(secret) = ?"
    return bool(spaces and db.run(sql, spaces, SECRET_BYTES))


class _Rotation:
    """Adds a key to a space, encrypts each body afresh, and drops the keys that are older.

    Every write uses the newest key, so rotations may overlap, and one that is killed only leaves a key for the next
    to drop. A fork copies bodies as they are, but to rows that lie ahead.
    """

    def __init__(self, record: Record, space: int) -> None:
        self._record, self._space = record, space
        self._key = os.urandom(KEY_BYTES)
        self._added = False
        self._tables = deque(_SEALED.items())
        self._after: Row = ()

    def run(self) -> None:
        lock = "UPDATE spaces SET version = version + 1 WHERE space = ? RETURNING secret"
        done = False
        while not done:
            began = time.monotonic()
            with self._record.database.write(synced=False) as db:
                rows = db.run(lock, self._space)
                done = not rows or self._step(db, self._record.key.vault(rows[0][0]))
            # SQLite's writers do not queue. They try again after about as long as they have waited so far.
            time.sleep(min(time.monotonic() - began, _LONGEST_PAUSE_SECONDS))

    def _step(self, db: Connection, vault: Vault) -> bool:
        """Returns whether the older keys are gone."""
        deadline = time.monotonic() + _STEP_SECONDS
        if not self._added:
            vault = _store(db, self._space, self._record.key, [vault.keys[0], self._key, *vault.keys[1:]])
            self._added = True
        if self._key not in vault.keys:  # A later rotation has overtaken this one.
            return True
        reseal = partial(_resealed, vault, vault)
        while self._tables:
            self._after = schema.change_batch(db, *self._tables[0], self._space, reseal, self._after) or ()
            if not self._after:
                self._tables.popleft()
            if time.monotonic() > deadline:
                return False
        _store(db, self._space, self._record.key, vault.keys[: vault.keys.index(self._key) + 1])
        return True


def rekey(db: Connection, space: int, old: Vault, key: StoreKey) -> None:
    """In one write, encrypt a locked space's bodies under a new key of its own, which `key` wraps."""
    # The key for hashes stays, since a forgotten message's fingerprint cannot be made again.
    new = _store(db, space, key, [old.keys[0], os.urandom(KEY_BYTES)])
    for table, columns in _SEALED.items():
        schema.change_bodies(db, table, columns, space, partial(_resealed, old, new))


def _store(db: Connection, space: int, key: StoreKey, keys: list[bytes]) -> Vault:
    wrapped = key.wrap(b"".join(keys))
    db.run("UPDATE spaces SET secret = ? WHERE space = ?", wrapped, space)
    return key.vault(wrapped)


def _resealed(old: Vault, new: Vault, body: bytes) -> bytes:
    with suppress(StoreError, TypeError):
        return new.seal(old.open(body))
    return body  # It is damaged, which must not keep anything else from being forgotten.
