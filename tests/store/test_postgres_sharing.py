"""Several servers on one store. Each is a `Backstory` of its own, with its own connections and cache."""

import gc
import json
import random
import threading
import time
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import pytest

from backstory import EncryptionError
from backstory.store import keys
from benchmarks.faults_ledger import Ledger, open_store, scripted_model


@pytest.fixture
def server(location):
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(open_store(location, **options))


def together(*calls):
    with ThreadPoolExecutor(len(calls)) as threads:
        return [future.result() for future in [threads.submit(call) for call in calls]]


def test_writers_to_one_new_conversation_form_one_chain(server):
    def write(store, name):
        for number in range(15):
            store.user("mira").add(f"{name} {number}", conversation="c")

    together(*(partial(write, server(), name) for name in "abcd"))
    said = [message["content"] for message in server().user("mira").history("c")]
    for name in "abcd":
        assert [text for text in said if text[0] == name] == [f"{name} {number}" for number in range(15)]


def test_workers_share_the_jobs_and_do_each_once(server):
    asked, everyone = [], threading.Barrier(3, timeout=30)

    def model(messages):
        first = threading.get_ident() not in {thread for thread, _ in asked}
        asked.extend((threading.get_ident(), text) for text in json.loads(messages[-1]["content"]))
        if first:
            everyone.wait()  # Passes only once three workers hold a job each.
        return scripted_model(messages)

    ledger, writer = Ledger(), server()
    for number in range(60):
        ledger.write(writer, f"box{number}")
    together(*(server(llm=model).catch_up for _ in range(3)))
    assert list(Counter(text for _, text in asked).values()) == [1] * 60
    assert not any(ledger.audit(writer).values())


def test_what_one_server_forgets_the_other_never_serves(server):
    one, other = server().user("mira"), server().user("mira")
    forgotten, done = [], threading.Event()
    said = [one.add(f"The gate code is otter{n}x", conversation=f"c{n}")[0] for n in range(4)]

    def served():
        asked = "What is the gate code?"
        return f"{other.search(asked)} {other.recall(asked).text} {other.context(asked, budget=2000).request}"

    def read():
        while not done.is_set():
            gone = list(forgotten)
            text = served()
            assert not [word for word in gone if word in text]

    def forget():
        try:
            for message in said:
                one.forget(message.id)
                forgotten.append(message.text.split()[-1])
        finally:
            done.set()

    assert served().count("otter") >= 8
    together(read, forget)
    assert "otter" not in served()


def test_interleaved_users_see_nothing_of_each_other(server):
    servers, users = [server(cache_bytes=60_000) for _ in range(2)], ["ana", "Ana", "ana ", "anna"]

    def chat(number):
        chance = random.Random(number)
        for turn in range(5):
            memory = chance.choice(servers).user(users[number])
            memory.remember(f"Robin owes mark{number}x {turn} coins")
            context = memory.context(
                f"What does Robin owe mark{number}x?", budget=2000, conversation=f"c{turn}"
            )
            context.record(f"Ask mark{number}x.")
            memory = chance.choice(servers).user(users[number])
            seen = f"{context.request} {memory.search('Robin')} {memory.notes()} {memory.history('c0')}"
            assert [n for n in range(len(users)) if f"mark{n}x" in seen] == [number]

    together(*(partial(chat, number) for number in range(len(users))))


def test_users_who_include_each_other_do_not_deadlock(server):
    store = server()
    for name in ("ana", "bo"):
        store.user(name).add(f"The locker of {name} is by the pool", conversation="old")

    def ask(name, other):
        memory = store.user(name, include=[store.user(other)])
        for turn in range(10):
            context = memory.context(f"Where is the locker of {other}?", budget=2000, conversation=f"c{turn}")
            assert f"{other} is by the pool" in str(context.request)

    together(lambda: ask("ana", "bo"), lambda: ask("bo", "ana"))


def test_a_user_who_arrives_during_a_change_of_key_is_not_locked_out(server, monkeypatch):
    one, other, arriving = server(), server(), threading.Event()
    new_secret = keys.StoreKey.new_secret

    def slowly(key):
        arriving.set()
        time.sleep(0.5)
        return new_secret(key)

    monkeypatch.setattr(keys.StoreKey, "new_secret", slowly)
    together(
        lambda: other.user("mira").add("Just in time", conversation="c"),
        lambda: arriving.wait(30) and one.change_key("a new key"),
    )
    assert one.user("mira").history("c") == [{"role": "user", "content": "Just in time"}]
    with pytest.raises(EncryptionError):
        other.user("mira").history("c")


def test_the_indexes_in_memory_stay_near_their_cap(path):
    def held(cap):
        with open_store(str(path), cache_bytes=cap) as store:
            store.user("user 0").search("w1")
            tracemalloc.start()
            try:
                assert all(store.user(f"user {number}").search("w1 w2 w3") for number in range(40))
                gc.collect()
                return tracemalloc.get_traced_memory()[0]
            finally:
                tracemalloc.stop()

    chance, cap = random.Random(3), 500_000
    with open_store(str(path), llm=None) as store:
        for number in range(40):
            said = [" ".join(f"w{chance.randrange(300)}" for _ in range(12)) for _ in range(100)]
            store.user(f"user {number}").add([{"role": "user", "content": s} for s in said], conversation="c")
    assert held(2**30) > 4 * cap
    assert held(cap) < 1.25 * cap
