"""The store's file."""

import os
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing
from pathlib import PureWindowsPath

import pytest

from backstory import Backstory, InputError, StoreError
from backstory.store import sqlite


def python(code, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def test_files_are_for_their_owner_only(path):
    with Backstory(path, background=False) as store:
        store.user("mira").add("Hello", conversation="c")
        assert [file.stat().st_mode & 0o777 for file in path.parent.iterdir()] == [0o600] * 3


@pytest.mark.parametrize("content", [b"Dear diary, " * 100, b"x", b"SQLite format 3\0" + b"\xff" * 5000])
def test_a_file_that_is_no_store_is_refused_and_left_alone(tmp_path, content):
    file = tmp_path / "diary.txt"
    file.write_bytes(content)
    with pytest.raises(StoreError, match="not a Backstory store"):
        Backstory(file)
    assert (file.read_bytes(), list(tmp_path.iterdir())) == (content, [file])


def test_another_programs_database_is_refused_and_left_alone(tmp_path):
    file = tmp_path / "shop.db"
    with closing(sqlite3.connect(file)) as db:
        db.execute("CREATE TABLE orders (id)")
    before = file.read_bytes()
    with pytest.raises(StoreError, match="another program's database"):
        Backstory(file)
    assert file.read_bytes() == before


def test_a_store_from_a_newer_version_is_refused_and_left_alone(path):
    Backstory(path).close()
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE meta SET value = '99' WHERE name = 'format'")
    before = path.read_bytes()
    with pytest.raises(StoreError, match=r"newer version.*upgrade"):
        Backstory(path)
    assert path.read_bytes() == before


def test_a_place_that_cannot_hold_a_store_is_named(tmp_path):
    (tmp_path / "file").write_text("text")
    for place in (tmp_path, tmp_path / "file" / "memory.db"):
        with pytest.raises(StoreError, match=str(tmp_path)):
            Backstory(place)
    for place in ("", 7, "mysql://host/db"):
        with pytest.raises(InputError):
            Backstory(place)


@pytest.mark.skipif(os.name == "nt", reason="it takes a Windows path for the name of a local file")
@pytest.mark.parametrize(
    "name", [r"\\server\share\my memory.db", r"\\?\UNC\server\share\m.db", r"C:\50%#é.db"]
)
def test_a_windows_path_reaches_the_file_system_unchanged(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).touch()
    with closing(sqlite3.connect(sqlite.file_uri(PureWindowsPath(name)), uri=True)) as db:
        db.execute("CREATE TABLE reached (id)")
    assert (tmp_path / name).stat().st_size


def test_an_old_sqlite_is_named_before_anything_is_written(path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StoreError, match=r"needs SQLite 3\.35 or later"):
        Backstory(path)
    assert not path.parent.exists()
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 35, 0))
    Backstory(path).close()
    with pytest.raises(StoreError, match=r"needs SQLite 3\.36 or later"):
        Backstory(":memory:")


def test_the_log_stays_short_and_no_process_can_commit_during_a_checkpoint(path, monkeypatch):
    """Before 3.51.3, SQLite can lose transactions if one does."""
    locked, connect = [], sqlite3.connect

    class Watched(sqlite3.Connection):
        def execute(self, sql, *parameters):
            if "wal_checkpoint" in sql:
                with (
                    closing(connect(path, timeout=0)) as other,
                    pytest.raises(sqlite3.OperationalError) as busy,
                ):
                    other.execute("BEGIN IMMEDIATE")
                locked.append(busy.value.sqlite_errorname)
            return super().execute(sql, *parameters)

    monkeypatch.setattr(sqlite3, "connect", lambda *given, **named: connect(*given, **named, factory=Watched))
    path.parent.mkdir()
    (link := path.with_name("link.db")).symlink_to(path)
    with closing(sqlite.SQLite(str(link))) as database:
        for number in range(20):
            with database.write() as db:
                assert db.run("PRAGMA wal_autocheckpoint") == [(0,)]
                db.run("INSERT INTO meta (name, value) VALUES (?, ?)", str(number), "x" * 2**20)
            assert path.with_name("memory.db-wal").stat().st_size < 6 * 2**20
    assert locked == ["SQLITE_BUSY"] * 4


def test_a_write_waits_for_the_disk_whatever_the_one_before_did(path):
    levels = []
    with closing(sqlite.SQLite(str(path))) as database:
        for synced in (True, False, False, True, True):
            with database.write(synced=synced) as db:
                levels += db.run("PRAGMA synchronous")[0]
    assert levels == [2, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("among", "but", "found"),
    [([1], ["a"], [1]), ([1], ["b"], []), ([1, 2], ["a"], [1]), ([1], [], [1]), ([], ["a"], [])],
)
def test_a_list_may_have_any_length(among, but, found):
    sql = "SELECT n FROM (SELECT 1 AS n, 'b' AS s) WHERE n IN (??) AND n > ? AND s NOT IN (??)"
    with closing(sqlite.SQLite(sqlite.IN_MEMORY)) as database, database.read() as db:
        assert [n for (n,) in db.run(sql, among, 0, but)] == found


def test_a_closed_store_says_so(path):
    with Backstory(path) as store:
        memory = store.user("mira")
    with pytest.raises(StoreError, match="closed"):
        memory.add("Hello", conversation="c")


def test_a_full_disk_is_an_error_that_loses_nothing(path):
    writer = python(
        """
        import resource, signal, sys
        from backstory import Backstory, StoreError
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        memory = Backstory(sys.argv[1], background=False, embeddings=None).user("mira")
        memory.add("Before", conversation="c")
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, resource.RLIM_INFINITY))
        try:
            memory.add(["filler " * 1000] * 500, conversation="c")
        except StoreError as error:
            print(error)
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        memory.add("After", conversation="c")
        """,
        path,
    )
    assert "free some space" in writer.communicate()[0]
    with Backstory(path, background=False) as store:
        assert [message.text for message in store.user("mira").messages()] == ["Before", "After"]


def test_processes_that_start_together_lose_no_write(location):
    code = """
        import sys
        from backstory import Backstory
        with Backstory(sys.argv[1], embeddings=None) as store:
            memory = store.user("mira")
            for number in range(40):
                if sys.argv[2] == "reader":
                    memory.search("remark")
                else:
                    memory.add(f"Remark {number} of {sys.argv[2]}", conversation="shared")
        """
    processes = [python(code, location, name) for name in ("ash", "elm", "fir", "oak", "reader")]
    assert [process.communicate()[0] for process in processes] == [""] * 5
    with Backstory(location, background=False, embeddings=None) as store:
        said = store.user("mira").messages("shared")
        assert len({message.text for message in said}) == len(said) == 160
        assert [message.parent for message in said] == [None] + [message.id for message in said[:-1]]
        assert len(store.user("mira").search("remark", limit=500)) == 160


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform cannot fork")
def test_a_forked_child_keeps_its_writes_and_does_its_jobs_after_the_parent_closes(path):
    code = """
        import os, sys, time
        from backstory import Backstory
        store = Backstory(sys.argv[1], embeddings=None, llm=lambda messages: '{"notes": []}')
        store.user("mira").add("One", conversation="c")
        (wrote, tell_wrote), (closed, tell_closed) = os.pipe(), os.pipe()
        if not os.fork():
            store.user("mira").add("Two", conversation="c")
            os.write(tell_wrote, b".")
            os.read(closed, 1)
            store.user("mira").add("Three", conversation="c")
            for _ in range(600):
                time.sleep(0.05)
                if not store.status().jobs:
                    print("done", flush=True)
                    break
            os._exit(0)
        os.read(wrote, 1)
        store.close()
        os.write(tell_closed, b".")
        os.wait()
        """
    assert "done" in python(code, path).communicate()[0]
    with Backstory(path, background=False) as store:
        assert [message.text for message in store.user("mira").messages()] == ["One", "Two", "Three"]
