"""Thread pool for memory calls, with a timeout."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from backstory import times
from backstory.memory import Memory
from backstory.recall.engine import Query

T = TypeVar("T")

_THREADS = 8
# Most of a call holds the interpreter's lock, so calls that run together only take turns from each other and from
# open streams. So only a few start at once, and one that outlasts its head start gives up its place.
_AT_ONCE = 2
_HEAD_START_SECONDS = 0.05
_QUESTION = "Which day is the meeting?"


class Threads:
    def __init__(self, seconds: float, quiet: threading.Event) -> None:
        """`quiet` is kept clear while any chat waits in `run`."""
        self.seconds = seconds
        self._quiet, self._waiting = quiet, 0
        self._pool = ThreadPoolExecutor(_THREADS, "backstory-proxy")
        self._starting = asyncio.Semaphore(_AT_ONCE)
        self._finishing: set[asyncio.Task[None]] = set()

    async def run(self, call: Callable[[], T]) -> T:
        """Raises `TimeoutError` if it is late. A call that has not begun by then never does."""
        self._waiting += 1
        self._quiet.clear()
        try:
            async with asyncio.timeout(self.seconds):
                return await (await self._start(call))
        finally:
            self._waiting -= 1
            if not self._waiting:
                self._quiet.set()

    async def _start(self, call: Callable[[], T]) -> asyncio.Future[T]:
        async with self._starting:
            running = asyncio.wrap_future(self._pool.submit(call))
            try:
                await asyncio.wait([running], timeout=_HEAD_START_SECONDS)
            except asyncio.CancelledError:
                running.cancel()
                raise
        return running

    def finish(self, call: Callable[[], None]) -> asyncio.Future[None]:
        """Start a call that goes on to its end, even if it is late or nobody waits. It must not raise."""
        running = asyncio.wrap_future(self._pool.submit(call))

        async def wait() -> None:
            await asyncio.wait([running], timeout=self.seconds)

        waiting = asyncio.create_task(wait())
        self._finishing.add(waiting)
        waiting.add_done_callback(self._finishing.discard)
        return asyncio.shield(waiting)

    def warm_up(self, memory: Memory) -> None:
        """Load the tokenizer and the models now, so that the first chat does not wait for them."""

        def load() -> None:
            memory.context(_QUESTION, budget=1000)
            # An empty memory is not searched.
            memory._wiring.engine.query_for(Query(_QUESTION, times.now()), ())

        self._pool.submit(load)

    async def close(self) -> None:
        await asyncio.gather(*self._finishing)
        self._pool.shutdown(wait=False, cancel_futures=True)
