"""Runs jobs on a background thread, or on the caller's thread in `catch_up`."""

import atexit
import logging
import threading
import time
import weakref
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from backstory import forks
from backstory.errors import BackstoryError, StoreError
from backstory.store import jobs, scrubbing
from backstory.store.jobs import Job
from backstory.store.spaces import Record, Space

Handler = Callable[[Space, Job], None]
"""Does a bounded part of a job with no transaction open, then stores the results and calls `jobs.advance`."""

_POLL_SECONDS = 2.0
# Lets a burst of writes gather into one batch, and keeps the worker off the core that a request is using.
_GATHER_SECONDS = 0.25
_DEFERENCE_SECONDS = 3.0

logger = logging.getLogger("backstory")


class Worker:
    def __init__(self, record: Record, handlers: Mapping[str, Handler]) -> None:
        self._record = record
        self._handlers = handlers
        self._background = False
        self._scrubbed = False
        self._start_afresh()
        _workers.add(self)

    def _start_afresh(self) -> None:
        """Reset the thread state. A forked child inherits no thread, and starts its own at its first write."""
        self._wake = threading.Event()
        self._stopped = threading.Event()
        self.quiet = threading.Event()
        """A server clears this while requests wait for memory. Jobs then give way, for the first seconds of a round."""
        self.quiet.set()
        self._running: set[Job] = set()
        self._claiming = threading.Lock()  # So that a leased job is never missing from `_running`.
        self._unstarted = [threading.Thread(target=_serve, args=(weakref.ref(self), self._wake), daemon=True)]

    def start(self) -> None:
        self._background = True
        with suppress(IndexError):
            self._unstarted.pop().start()

    def wake(self) -> None:
        if self._background and self._unstarted:
            self.start()
        if not self._wake.is_set():
            self._wake.set()

    def stop(self) -> None:
        """Return at once, handing back any job in progress for the next worker to take."""
        self._stopped.set()
        self._wake.set()
        with self._claiming:  # A claim that is under way must be handed back too.
            running = list(self._running)
        for job in running:
            with suppress(StoreError), self._record.database.write() as db:
                jobs.hand_back(db, job)

    def catch_up(self, kinds: Collection[str], on_step: Callable[[], None]) -> None:
        """Run jobs of these kinds until none is due, and none is running in this process."""
        while not self._stopped.is_set():
            busy = self._busy(kinds)
            if self._step(kinds):
                on_step()
            elif busy or self._busy(kinds):
                time.sleep(0.01)
            else:
                return

    def _busy(self, kinds: Collection[str]) -> bool:
        return any(job.kind in kinds for job in list(self._running))

    def _work(self) -> bool:
        """Run what is due. False once the worker is stopped."""
        self._stopped.wait(_GATHER_SECONDS)
        self._wake.clear()
        try:
            if not self._scrubbed:  # A process may have died between deleting something and scrubbing it.
                scrubbing.scrub(self._record)
                self._scrubbed = True
            deadline, more = time.monotonic() + _DEFERENCE_SECONDS, True
            while more:
                self.quiet.wait(max(deadline - time.monotonic(), 0))
                more = self._step(self._handlers)
        except StoreError as error:
            if not self._stopped.is_set():
                logger.warning("background work is waiting for the store: %s", error)
        return not self._stopped.is_set()

    def _step(self, kinds: Collection[str]) -> bool:
        with self._claiming:
            claimed = None if self._stopped.is_set() else jobs.claim(self._record, kinds)
            if claimed is None:
                return False
            space, job = claimed
            self._running.add(job)
        try:
            self._handlers[job.kind](space, job)
        except jobs.LeaseLostError:
            pass
        except jobs.PostponedError as pause:
            with self._record.database.write() as db:
                jobs.postpone(db, job, pause.until, str(pause))
        except Exception as error:
            # Other libraries' messages may quote the text that they choked on.
            reason = str(error) if isinstance(error, BackstoryError) else type(error).__name__
            with self._record.database.write() as db:
                jobs.fail(db, job, reason)
            logger.warning("a %s job failed: %s", job.kind, reason)
        except BaseException:
            with self._record.database.write() as db:
                jobs.hand_back(db, job)
            raise
        finally:
            self._running.discard(job)
        return True


def _serve(reference: "weakref.ref[Worker]", wake: threading.Event) -> None:
    """The thread's loop. It holds its worker weakly while idle, so that an unclosed store can be freed."""
    while True:
        wake.wait(_POLL_SECONDS)
        worker = reference()
        if worker is None or not worker._work():
            return
        del worker


@atexit.register
def _stop_all() -> None:
    for worker in list(_workers):
        worker.stop()


_workers: weakref.WeakSet[Worker] = weakref.WeakSet()
forks.watch(_workers, child=Worker._start_afresh)
