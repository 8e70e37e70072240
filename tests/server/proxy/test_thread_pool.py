import asyncio
import threading

import pytest

from backstory.server.proxy.threads import Threads


def test_stuck_calls_hold_up_no_other_and_a_late_call_never_begins():
    release, begun = threading.Event(), []

    async def main():
        threads = Threads(10, quiet := threading.Event())
        stuck = [asyncio.create_task(threads.run(release.wait)) for _ in range(4)]
        await asyncio.sleep(0)
        threads.seconds = 0.01
        with pytest.raises(TimeoutError):
            await threads.run(lambda: begun.append("late"))
        threads.seconds = 10
        await threads.run(lambda: begun.append("prompt"))
        assert not any(task.done() for task in stuck) and not quiet.is_set()
        release.set()
        await asyncio.gather(*stuck)
        assert quiet.is_set()
        await threads.close()

    try:
        asyncio.run(main())
    finally:
        release.set()
    assert begun == ["prompt"]
