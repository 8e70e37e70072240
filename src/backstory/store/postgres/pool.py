"""A connection pool that lends each connection with a transaction begun.

Connections are made on the caller's thread. So when the server is down a call fails at once and with the
reason, and the first call after it is back succeeds. psycopg's own pool connects in the background with a
growing delay, and can only tell its callers that they waited too long.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg
from psycopg.pq import TransactionStatus

from backstory.errors import StoreError
from backstory.store.postgres import dialect
from backstory.store.postgres.address import Address
from backstory.store.postgres.dialect import Raw

_PATIENCE_SECONDS = 30


class Pool:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._closed = False
        # By process: a connection cannot cross a fork.
        self._idle: dict[int, list[Raw]] = {}
        self._turns: dict[int, threading.Semaphore] = {}

    @contextmanager
    def begun(self, opening: bytes) -> Iterator[Raw]:
        """A connection on which `opening` has run. What the block does not commit is rolled back."""
        shown, size = self._address.shown, self._address.pool_size
        if self._closed:
            raise StoreError(f"the store at {shown} is closed; open it again with Backstory(...)")
        idle = self._idle.setdefault(process := os.getpid(), [])
        turns = self._turns.get(process) or self._turns.setdefault(process, threading.Semaphore(size))
        if not turns.acquire(timeout=_PATIENCE_SECONDS):
            raise StoreError(
                f"all {size} connections to {shown} have been busy for {_PATIENCE_SECONDS} seconds; try again "
                "later, or raise pool_size in the URL"
            )
        try:
            raw = self._begin(idle, opening)
            try:
                yield raw
            finally:
                self._give_back(idle, raw)
        finally:
            turns.release()

    def close(self) -> None:
        self._closed = True
        for raw in self._idle.pop(os.getpid(), []):
            raw.close()

    def _begin(self, idle: list[Raw], opening: bytes) -> Raw:
        while True:
            try:
                raw, reused = idle.pop(), True
            except IndexError:
                raw, reused = dialect.connect(self._address.parameters), False
            try:
                raw.execute(opening)
                return raw
            except BaseException as error:
                lost = raw.broken and isinstance(error, psycopg.Error)
                raw.close()
                if not (reused and lost):
                    raise
                # The server has probably restarted, and finding each of the others dead could take a while.
                with suppress(IndexError):
                    while True:
                        idle.pop().close()

    def _give_back(self, idle: list[Raw], raw: Raw) -> None:
        with suppress(psycopg.Error):
            raw.rollback()
        if self._closed or raw.pgconn.transaction_status != TransactionStatus.IDLE:
            raw.close()
        else:
            idle.append(raw)
