import gc
import threading
import time
from datetime import timedelta

from backstory import Backstory, providers
from backstory.store import jobs

NOTHING = '{"notes": []}'


def test_the_thread_does_the_work_by_itself(location):
    model = providers.Scripted([NOTHING])
    with Backstory(location, llm=model, embeddings=None) as store:
        store.user("mira").add("Hello", conversation="c")
        for _ in range(600):
            if not store.status().jobs:
                break
            time.sleep(0.05)
        assert (store.status().jobs, len(model.requests)) == ((), 1)


def test_close_does_not_wait_and_the_job_is_not_lost(location):
    called, release = threading.Event(), threading.Event()

    def stuck(messages):
        called.set()
        release.wait()
        return NOTHING

    with Backstory(location, llm=stuck, embeddings=None) as store:
        store.user("mira").add("Hello", conversation="c")
        assert called.wait(30)
        store.user("mira").add("Writes go on meanwhile", conversation="c")
    model = providers.Scripted([NOTHING])
    with Backstory(location, llm=model, background=False, embeddings=None) as store:
        assert store.catch_up() == ()
    release.set()
    assert model.requests[0][-1]["content"] == '["Hello", "Writes go on meanwhile"]'


def test_a_job_whose_lease_ran_out_is_done_once(location, monkeypatch):
    note = '{"quote": "I like tea", "text": "Likes tea.", "subject": "user", "attribute": "likes", "value": "tea"}'
    monkeypatch.setattr(jobs, "LEASE", timedelta())
    with Backstory(location, llm=providers.Scripted([NOTHING]), background=False, embeddings=None) as other:

        def overtaken(messages):
            other.catch_up()
            return f'{{"notes": [{note}]}}'

        with Backstory(location, llm=overtaken, background=False, embeddings=None) as store:
            store.user("mira").add("I like tea.", conversation="c")
            assert (store.catch_up(), store.user("mira").notes()) == ((), [])


def test_a_job_that_keeps_failing_stops_until_it_is_retried(location, monkeypatch):
    monkeypatch.setattr(jobs, "_FIRST_BACKOFF", timedelta())
    model = providers.Scripted([ConnectionError()] * jobs.ATTEMPTS + [NOTHING])
    with Backstory(location, llm=model, background=False, embeddings=None) as store:
        store.user("mira").add("Hello", conversation="c")
        [backlog] = store.catch_up()
        assert (backlog.pending, backlog.failed, len(model.requests)) == (0, 1, jobs.ATTEMPTS)
        assert store.catch_up(retry=True) == ()


def test_a_store_that_is_dropped_unclosed_lets_its_thread_end(path):
    before = set(threading.enumerate())
    memory = Backstory(path, embeddings=None).user("mira")
    [thread] = set(threading.enumerate()) - before
    gc.collect()
    assert memory.add("The handle keeps it open", conversation="c")
    del memory
    for _ in range(30):
        gc.collect()
        thread.join(0.5)
        if not thread.is_alive():
            break
    assert not thread.is_alive()
