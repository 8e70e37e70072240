"""A server's copy of the store's keys."""

import asyncio
import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor

from backstory.errors import StoreError
from backstory.store import access
from backstory.store.access import Key
from backstory.store.database import Database

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 1.0


class Keyring:
    """Checked against the store before each request. While the store is down, the last copy decides."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._stamp: str | None = None
        self._keys: dict[bytes, Key] = {}
        self.required = False
        """Whether there has ever been a key. Revoking the last one must not open the server."""
        self._load()
        self._reachable = True
        # A thread of its own, so that calls that are stuck on the store cannot hold up authentication.
        self._thread = ThreadPoolExecutor(1, "backstory-keys")
        self._next: Future[bool] | None = None
        self._busy_since: float | None = None

    def find(self, secret: str) -> Key | None:
        key = self._keys.get(access.digest(secret))
        return None if key is None or key.revoked else key

    async def refresh(self) -> bool:
        """Catch up with every change made before this call. Returns whether the store answered in time."""
        check = self._next
        if check is None or check.running() or check.done():  # One that has not begun serves all who wait.
            check = self._next = self._thread.submit(self._check)
        busy_since = self._busy_since
        if busy_since is not None and time.monotonic() - busy_since > _PATIENCE_SECONDS:
            return False
        done, _ = await asyncio.wait([asyncio.wrap_future(check)], timeout=_PATIENCE_SECONDS)
        return bool(done) and check.result()

    def _check(self) -> bool:
        self._busy_since = time.monotonic()
        try:
            self._load()
        except StoreError as error:
            if self._reachable:
                log.warning("The store is unavailable, so the keys as last read apply: %s", error)
            self._reachable = False
        else:
            if not self._reachable:
                log.info("The store is available again")
            self._reachable = True
        finally:
            self._busy_since = None
        return self._reachable

    def _load(self) -> None:
        with self._database.read() as db:
            stamp = access.stamp(db)
            if stamp != self._stamp:
                self._keys, self._stamp = access.every(db), stamp
                self.required |= bool(self._keys)
