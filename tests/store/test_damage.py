import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from backstory import Backstory, StoreError
from tests.cli import running
from tests.disk import on_disk
from tests.window.histories import assistant, user

EMPTY = {"background": False, "embeddings": None}
SAID = [f"Odile keeps otter number {n} in Porto." for n in range(300)]
FORGOTTEN = user("The gate code is plumtrellis.")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("sound") / "store.db"
    with Backstory(path, **EMPTY) as store:
        memory = store.user("mira")
        memory.add(SAID, conversation="otters")
        memory.remember("Odile likes figs.", key="fruit")
        memory.add_document("# Care\n\nOtters eat fish.", name="care")
        memory.forget(memory.add(FORGOTTEN, conversation="gate")[0].id)
        memory.context([user("Where are the otters?")], conversation="chat", budget=2000).record("In Porto.")
        store.catch_up()
    return path


@pytest.fixture
def file(original, tmp_path):
    return shutil.copy(original, tmp_path / "copy.db")


@pytest.fixture
def check(capsys, file):
    return lambda *more, db=file: running.run(capsys, "check", "--db", db, "--embeddings", "none", *more)


def alter(file, sql):
    with closing(sqlite3.connect(file)) as db, db:
        return db.execute(sql).fetchall()


def use(file):
    with Backstory(file, **EMPTY) as store:
        memory = store.user("mira")
        found = [hit.text for hit in memory.search("otter number 17")], memory.about("Odile").mentions
        memory.messages(), memory.notes(), memory.documents(), memory.conversations(), memory.profile()
        chat = [user("Where are the otters?"), assistant("In Porto."), user("What do otters eat?")]
        memory.context(chat, conversation="chat", budget=2000).record("Fish.")
        return found


damages = pytest.mark.parametrize(
    "change",
    ["body = substr(body, 1, 20)", "body = zeroblob(length(body))", "body = 7", "last_seq = last_seq - 9"],
)


@damages
def test_a_damaged_word_index_changes_no_answer_and_is_rebuilt(original, file, tmp_path, check, change):
    assert alter(file, f"UPDATE segments SET {change} WHERE kind = 'words' RETURNING 1")
    assert use(file) == use(shutil.copy(original, tmp_path / "sound.db"))
    assert check("--json").json == {"faults": [], "rebuilt": 0}


@damages
def test_with_every_cache_damaged_search_works_and_the_jobs_restore_its_order(original, file, check, change):
    def search(file):
        with Backstory(file, **EMPTY) as store:
            hits = store.user("mira").search("otter number 17")
            store.catch_up()
            return [hit.text for hit in hits]

    sound = search(original)
    alter(file, f"UPDATE segments SET {change}")
    assert search(file)[0] == SAID[17]
    assert search(file) == sound
    assert check("--json").json == {"faults": [], "rebuilt": 0}


def test_forgetting_works_over_a_damaged_cache(file):
    alter(file, "UPDATE segments SET body = substr(body, 2)")
    with Backstory(file, **EMPTY) as store:
        memory = store.user("mira")
        memory.forget("otters")
    assert b"keeps" not in on_disk(file)


def test_check_renews_a_damaged_cache(file, check):
    [(count,)] = alter(file, "SELECT count(*) FROM segments")
    alter(file, "UPDATE segments SET body = x'00'")
    assert [check("--json").json["rebuilt"] for _ in range(2)] == [count, 0]


@pytest.mark.parametrize(
    "change", ["body = x'ff00'", "body = CAST('[1]' AS BLOB)", "at = 1e18", "origin = 'usfr'"]
)
def test_a_damaged_message_is_a_store_error_and_the_rest_is_salvaged(file, tmp_path, check, change):
    alter(file, f"UPDATE messages SET {change} WHERE seq = 19")
    with pytest.raises(StoreError, match="backstory check"):
        use(file)
    result = check()
    assert (result.code, "1 of its messages" in result.out) == (1, True)

    saved = tmp_path / "saved.db"
    assert check("--salvage", saved).code == check(db=saved).code == 0
    with Backstory(saved, **EMPTY) as store:
        memory = store.user("mira")
        assert [message["content"] for message in memory.history("otters")] == SAID[:17] + SAID[18:]
        assert (len(memory.notes()), len(memory.documents())) == (1, 1)
        resent = [FORGOTTEN, assistant("Noted."), user("Hello")]
        assert "plumtrellis" not in str(memory.context(resent, conversation="gate", budget=2000).messages)


def test_salvage_steps_over_a_lost_page(file, tmp_path, check):
    data = bytearray(file.read_bytes())
    bodies = [body for (body,) in alter(file, "SELECT body FROM messages ORDER BY seq LIMIT 300")]
    start = data.index(bodies[150]) // 4096 * 4096
    spared = [text for text, body in zip(SAID, bodies, strict=True) if body not in data[start : start + 4096]]
    data[start : start + 4096] = bytes(4096)
    file.write_bytes(data)
    assert check().code == 1
    saved = tmp_path / "saved.db"
    assert check("--salvage", saved).code == check(db=saved).code == 0
    with Backstory(saved, **EMPTY) as store:
        assert [message["content"] for message in store.user("mira").history("otters")] == spared


def test_salvage_reads_a_file_whose_schema_is_garbled(file, tmp_path, check):
    file.write_bytes(file.read_bytes().replace(b"CREATE TABLE messages", b"CREATE T\xffBLE messages"))
    assert check().code == 1
    assert check("--salvage", tmp_path / "saved.db", "--json").json["messages"] == len(SAID) + 2


def test_check_notices_a_garbled_name_of_a_column(file, check):
    file.write_bytes(file.read_bytes().replace(b"figures", b"figurez"))
    assert check().code == 1


def spoil(file, seed):
    chance, data = random.Random(seed), bytearray(file.read_bytes())
    for place in chance.sample([place for place, byte in enumerate(data) if byte], 6):
        data[place] = chance.randrange(256)
    file.write_bytes(data)


@pytest.mark.parametrize("seed", range(6))
def test_random_damage_raises_nothing_but_a_store_error(file, check, seed):
    spoil(file, seed)
    try:
        use(file)
    except StoreError:
        assert check().code == 1
