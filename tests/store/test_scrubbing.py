"""Forgetting in a store of many users gives one space a new key, and destroys the old one."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from backstory import Backstory, Memory
from backstory.store import schema, scrubbing
from backstory.store.keys import StoreKey, Vault
from tests.disk import files
from tests.store.test_removal import QUESTION, SECRET

PLAIN = {"background": False, "embeddings": None}
WORD = "marzipanwalrus"


def crowd(store, users=1):
    for number in range(users):
        store.user(f"user {number}").add([f"Remark {n}." for n in range(100 // users)], conversation="c")


def bodies(path, user):
    with closing(sqlite3.connect(path)) as db:
        sql = "SELECT body FROM messages JOIN spaces USING (space) WHERE owner = ?"
        return db.execute(sql, [user.encode()]).fetchall()


@pytest.mark.parametrize("key", [None, "five green oars"])
def test_no_key_is_left_that_ever_opened_the_text_and_other_users_are_not_rewritten(path, sealed, key):
    with (
        Backstory(path, encryption_key=key, **PLAIN) as store,
        Backstory(path, encryption_key=key, **PLAIN) as other,
    ):
        memory = store.user("mira")
        reader = store.user("noah", include=[memory])
        first, said, kept = memory.add(
            ["An early remark.", f"{SECRET} " * 400, "I live in Tartu."], conversation="c"
        )
        assert WORD in str(reader.context(QUESTION, budget=2_000).request)
        crowd(other, users=100)  # So that the table of keys outgrows its first pages.
        memory.forget(first.id)
        before = bodies(path, "user 7")
        assert len(sealed.keys_in(files(path), WORD)) == 2

        memory.forget(said.id)
        assert (sealed.keys_in(files(path), WORD), WORD.encode() in files(path)) == (set(), False)
        assert bodies(path, "user 7") == before
        assert other.user("mira").search("Tartu")[0].source == kept.id
        assert (len(reader.messages()), other.status().users) == (1, 102)

        assert sealed.keys_in(files(path), "Tartu") and b"mira" in files(path)
        store.erase("mira")
        assert not sealed.keys_in(files(path), "Tartu") and b"mira" not in files(path)


@pytest.mark.skipif(os.name != "posix", reason="it needs SIGKILL")
@pytest.mark.parametrize("step", ["schema.change_batch", "scrubbing.time.sleep", "SQLite.empty_log"])
def test_a_scrub_that_is_killed_loses_nothing_and_is_finished_later(path, sealed, step):
    with Backstory(path, **PLAIN) as store:
        crowd(store)
        said, kept = store.user("mira").add([SECRET, "I live in Tartu."], conversation="c")
    code = (
        "import os, sys; from backstory import Backstory; from backstory.store import schema, scrubbing;"
        "scrubbing._STEP_SECONDS = -1;"
        f"from backstory.store.sqlite import SQLite; {step} = lambda *_: os.kill(os.getpid(), 9);"
        "Backstory(sys.argv[1], background=False, embeddings=None).user('mira').forget(sys.argv[2])"
    )
    assert (
        subprocess.run([sys.executable, "-c", code, path, said.id], check=False).returncode == -signal.SIGKILL
    )
    assert sealed.keys_in(files(path), WORD)
    with Backstory(path, **PLAIN) as store:
        assert [message.id for message in store.user("mira").messages()] == [kept.id]
        store.catch_up(only=[])
        assert not sealed.keys_in(files(path), WORD)


def test_a_space_is_read_and_written_while_its_key_changes(location):
    with Backstory(location, **PLAIN) as store, Backstory(location, **PLAIN) as other:
        crowd(store)
        doomed = store.user("mira").add([f"Passing thought {n}." for n in range(6)], conversation="old")

        def talk():
            for number in range(12):
                other.user("mira").add(f"Otter {number}.", conversation="new")
                assert len(other.user("mira").history("new")) == number + 1

        with ThreadPoolExecutor(1) as thread:
            talking = thread.submit(talk)
            for message in doomed:
                store.user("mira").forget(message.id)
            talking.result()
        assert len(store.user("mira").search("otter", limit=20)) == len(store.user("mira").messages()) == 12


@pytest.fixture
def between_steps(monkeypatch):
    """Makes each step of a rotation one body long, and runs the calls in this list after them, one after each."""
    calls = []
    clock = SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: calls and calls.pop(0)())
    monkeypatch.setattr(scrubbing, "time", clock)
    monkeypatch.setattr(scrubbing, "_STEP_SECONDS", -1)
    monkeypatch.setattr(schema, "_BATCH_ROWS", 1)
    return calls


def die():
    raise KeyboardInterrupt


def key_count(memory):
    with memory._space.read() as tx:
        return len(tx.vault.keys[1:])


@pytest.mark.parametrize("steps", range(8))
def test_a_rotation_that_stops_after_any_step_loses_nothing(path, sealed, between_steps, steps):
    with Backstory(path, **PLAIN) as store:
        memory = store.user("mira")
        said, *kept = memory.add([SECRET, "One otter.", "Two otters.", "Three otters."], conversation="c")
        between_steps += [*[str] * steps, die]
        with pytest.raises(KeyboardInterrupt):
            memory.forget(said.id)
        kept += memory.add("Four otters.", conversation="c")
        assert (memory.messages(), key_count(memory)) == (kept, 2)
        store.catch_up(only=[])
        assert (memory.messages(), key_count(memory)) == (kept, 1)
        assert not sealed.keys_in(files(path), WORD)


def test_a_space_that_an_older_process_made_after_the_upgrade_survives_forgetting(path, monkeypatch):
    with Backstory(path, **PLAIN) as store:
        memory = store.user("mira")
        with monkeypatch.context() as older:
            older.setattr(StoreKey, "wrap", lambda self, secret: secret)
            said, *kept = memory.add([SECRET, "One otter."], conversation="c")
        assert SECRET.encode() in b"".join(body for (body,) in bodies(path, "mira"))
        memory.forget(said.id)
        assert memory.messages() == kept
        assert SECRET.encode() not in files(path)


@pytest.mark.parametrize("steps", [0, 2, 4, 6])
@pytest.mark.parametrize("call", ["fork", "forget", "half forget"])
def test_another_process_changes_a_space_between_two_steps(location, between_steps, call, steps):
    with Backstory(location, **PLAIN) as store, Backstory(location, **PLAIN) as other:
        memory, theirs = store.user("mira"), other.user("mira")
        texts = ["One otter.", "Two otters.", "Three otters."]
        *_, first, second = memory.add([*texts, "A heron.", "A stork."], conversation="c")

        def half_forget():
            between_steps.extend([str, str, die])
            with pytest.raises(KeyboardInterrupt):
                theirs.forget(second.id)

        calls = {
            "fork": lambda: theirs.context([*texts, "Goodbye."], budget=500),
            "forget": lambda: theirs.forget(second.id),
            "half forget": half_forget,
        }
        between_steps += [*[str] * steps, calls[call]]
        memory.forget(first.id)
        assert key_count(memory) == 1 + (call == "half forget")
        after = ["A stork.", *texts, "Goodbye."] if call == "fork" else []
        assert [message.text for message in memory.messages()] == texts + after


def before_the_write(monkeypatch, call):
    change = Memory._change
    monkeypatch.setattr(Memory, "_change", lambda memory: (call(), change(memory))[1])


def test_what_is_pasted_between_the_search_and_the_write_goes_too(memory, monkeypatch):
    [said] = memory.add(SECRET, conversation="c")
    memory.context("Hello.", budget=500, conversation="chat", recall=0, profile=0)

    def paste():
        memory.add(memory.recall(QUESTION).text, conversation="pasted")
        memory.context("Hi.", system=SECRET, budget=500, conversation="chat", recall=0, profile=0)

    before_the_write(monkeypatch, paste)
    removed = memory.forget(said.id)
    assert (removed.messages, removed.receipts, memory.containing(WORD)) == (2, 2, [])


def test_the_write_that_forgets_does_not_read_the_space_again(memory, monkeypatch):
    memory.add([f"Remark {number}." for number in range(300)], conversation="long")
    [said] = memory.add(SECRET, conversation="c")
    open, opened = Vault.open, []
    monkeypatch.setattr(Vault, "open", lambda vault, body: opened.append(body) or open(vault, body))
    monkeypatch.setattr(scrubbing, "scrub", lambda _: None)
    before_the_write(monkeypatch, lambda: (memory.add("One more.", conversation="long"), opened.clear()))
    assert memory.forget(said.id).messages == 1
    assert 0 < len(opened) < 100
