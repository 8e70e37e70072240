"""What was handed out, exported or taken back does not bring forgotten text back."""

import json
import random

import pytest

from backstory import Backstory, Removal
from tests.disk import files
from tests.window.histories import assistant, text_of, user

FACT = "I am allergic to marzipanwalrus, so we decided on the fish."
QUESTION = "What am I allergic to?"


def recalled_by_tool(memory, query, dialect="openai", id="call"):
    """The model's call of `memory_recall`, and its result."""
    arguments = {"query": query}
    function = {"name": "memory_recall", "arguments": json.dumps(arguments)}
    call = {
        "openai": {"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": function}]},
        "anthropic": assistant([{"type": "tool_use", "id": id, "name": "memory_recall", "input": arguments}]),
    }[dialect]
    return [call, *memory.tools(dialect).run(call)]


class Application:
    """Uses a user's space, and another that includes it, at random. It resends all that it has ever sent."""

    def __init__(self, store, folder, rng):
        self.store, self.folder, self.rng = store, folder, rng
        self.own = store.user("mira")
        self.reader = store.user("noah", include=[self.own])
        self.secrets, self.forgotten, self.files, self.chats, self.turns = {}, set(), [], {}, 0

    def secret(self):
        word = "".join(self.rng.choices("bcdfghjklmnpqrstvwxz", k=12))
        sentence = self.rng.choice(
            ["I am allergic to {}.", "We decided on the {} boat.", "Always call me {}."]
        )
        return word, self.rng.choice(["", "Good morning to you. "]) + sentence.format(word)

    def query(self):
        return f"What am I allergic to, and which boat is it? Turn {self.turns}."

    def handout(self, memory):
        return self.rng.choice(
            [
                lambda: self.own.brief(f"said {self.rng.randrange(2)}").text,
                lambda: self.own.profile().text,
                lambda: memory.recall(self.query()).text,
            ]
        )()

    def say(self):
        word, text = self.secret()
        said = self.own.add(
            [text, assistant("Noted.")], conversation=f"said {self.rng.randrange(2)}", metadata={"tag": word}
        )
        self.secrets[word] = said[0].id

    def note(self):
        word, text = self.secret()
        self.secrets[word] = self.own.remember(text, pin=self.rng.random() < 0.3, key=word).id

    def document(self):
        word, text = self.secret()
        self.files.append(self.folder / f"{self.turns}.txt")
        self.files[-1].write_text(text)
        self.own.load(self.files[-1])
        self.secrets[word] = self.own.containing(word)[0].id

    def keep_a_handout(self):
        memory = self.rng.choice([self.own, self.reader])
        if (text := self.handout(memory)) and self.rng.random() < 0.5:
            memory.remember(text)
        elif text:
            memory.add([text, assistant("Carrying on.")], conversation=f"fresh {self.turns}")

    def chat(self):
        memory = self.rng.choice([self.own, self.reader])
        name = f"chat {self.rng.randrange(2)}"
        history, system = self.chats.get((memory, name), ([], None))
        way = "system" if name == "chat 0" else self.rng.choice(["window", "system", "message", "tool"])
        pasted = f"{self.handout(memory)}\n\n" if way == "message" else ""
        history = [*history, user(pasted + self.query())]
        history += recalled_by_tool(memory, self.query(), id=f"call{self.turns}") if way == "tool" else []
        system = f"Be kind.\n{self.handout(memory)}" if way == "system" else system
        self.send(memory, name, history, system).record("I see.")
        self.chats[memory, name] = [*history, assistant("I see.")], system

    def send(self, memory, name, history, system):
        recall = 0 if name == "chat 0" else None  # It gets only what the application gives it.
        return memory.context(history, system=system, budget=20_000, recall=recall, conversation=name)

    def export(self):
        self.files.append(self.folder / f"{self.turns}.{self.rng.choice(['jsonl', 'md'])}")
        self.own.export(self.files[-1])

    def curate(self):
        if lines := [line for lines in self.own.profile().sections.values() for line in lines]:
            self.own.hide(self.rng.choice(lines).source)
        self.store.catch_up()

    def forget(self):
        word = self.rng.choice(sorted(self.secrets))
        id = self.secrets.pop(word)
        preview = self.own.forget(id, preview=True)
        assert self.own.forget(id) == preview
        for memory, named in ((self.own, preview.related), (self.reader, preview.elsewhere)):
            if keeping := [thing.id for thing in memory.containing(word)]:
                assert set(keeping) <= set(named)
                memory.forget(*keeping)
        self.forgotten.add(word)

    def requests(self):
        for (memory, name), (history, system) in self.chats.items():
            history = [*history, user(self.query())]
            yield self.send(memory, name, history, system).request
        yield self.own.profile(), self.reader.recall(self.query()), self.own.review()


@pytest.mark.parametrize("seed", range(2))
def test_after_any_calls_forgotten_text_is_in_no_file_and_no_request(path, tmp_path, sealed, seed):
    rng = random.Random(seed)
    with Backstory(path, background=False, embeddings=None) as store:
        store.user("tom").add(["Hello."] * 300 * seed, conversation="c")
        app = Application(store, tmp_path, rng)
        calls = [
            app.say,
            app.say,
            app.note,
            app.document,
            app.keep_a_handout,
            app.export,
            app.curate,
            *[app.chat] * 4,
        ]
        for _ in range(4):
            for call in [app.say, *rng.choices(calls, k=12)]:
                app.turns += 1
                call()
            app.forget()
            left = files(path)
            for file in rng.sample(app.files, min(len(app.files), 2)):
                app.own.load(file)
            seen = left + str(list(app.requests())).encode() + files(path)
            assert [word for word in app.forgotten if sealed.reveals(seen, word[:10])] == []
        assert [word for word, id in app.secrets.items() if word not in app.own.get(id).text] == []


def test_what_was_made_from_a_brief_goes_with_its_source_and_not_with_its_twin(memory):
    [said] = memory.add(FACT, conversation="old")
    brief = memory.brief("old").text
    twin, _ = memory.remember(brief), memory.remember(brief.replace("\n", "\r\n") + "\nAnd more.")
    memory.add([brief, assistant("Understood.")], conversation="fresh")
    assert memory.forget(twin.id).notes == 1
    assert memory.forget(said.id) == Removal(messages=3, conversations=2, notes=1)


def test_a_brief_is_not_taken_for_a_quote_of_its_labels_or_of_words_that_another_source_has(memory):
    year, _, repeat = memory.add(["2025", FACT, FACT], conversation="old", at="2025-03-01")
    brief = memory.remember(memory.brief("old").text)
    assert "2025" in brief.text and FACT in brief.text
    assert memory.forget(year.id) == Removal(messages=1)
    removal = memory.forget(repeat.id)
    assert (removal.notes, brief.id in removal.related) == (0, True)


def test_the_preview_names_what_keeps_the_words_but_not_a_stock_phrase(store, memory):
    closing = "Let me know if you need anything else."
    for number in range(3):
        memory.add([f"Question {number}", assistant(f"Answer {number}. {closing}")], conversation="other")
    said = memory.add([f"Hello there. {FACT}", assistant(closing + " Bye.")], conversation="c")
    copies = [memory.remember(f"She said: {FACT}"), memory.add_document(f"# Diary\n\n{FACT}", name="diary")]
    copies += memory.add("Hi", conversation="labelled", metadata={"about": FACT})
    [there] = store.user("mira", space="work").add(FACT, conversation="c")
    store.user("noah").add(FACT, conversation="c")
    removal = memory.forget(said[0].id, preview=True)
    assert (removal.related, removal.elsewhere) == (tuple(each.id for each in copies), (there.id,))


def test_the_preview_says_which_older_rule_will_hold_again(memory):
    for day, language in enumerate(["Welsh", "French", "German"], 1):
        [said] = memory.add(f"From now on, answer in {language}.", conversation="c", at=f"2025-01-0{day}")
    welsh, french, _ = memory.notes(ended=True)
    assert memory.forget(said.id, preview=True).revived == (french.id,)
    memory.end(french.id)
    assert memory.forget(said.id, preview=True).revived == ()
    assert memory.forget(french.id, said.id).revived == (welsh.id,)
    assert [note.id for note in memory.notes()] == [welsh.id]


@pytest.mark.parametrize("erase", [False, True])
def test_a_receipt_loses_a_pasted_passage_even_in_a_space_that_includes_this_one(store, erase):
    library = store.user("library")
    [said] = library.add(
        f"It has been a long while since we last spoke, and much has happened. {FACT}", conversation="c"
    )
    reader = store.user("reader", include=[library])
    pasted, plain = (
        reader.context("Hello", system=system, recall=0, budget=900, conversation=system[:5]).receipt
        for system in (json.dumps({"known": ["Some\n" + FACT]}), "Be kind.")
    )
    library.erase() if erase else library.forget(said.id)
    assert (reader.get(pasted.id).request, reader.get(plain.id).request) == (None, plain.request)


def test_a_stale_profile_loses_its_forgotten_line_unless_that_is_said_again(memory):
    said = memory.add([FACT, "I live in Tartu with my two daughters."], conversation="c")
    system = memory.profile().text
    memory.forget(said[0].id)
    sent = text_of(memory.context("Hello", system=system, recall=0, budget=900).request)
    assert ("marzipanwalrus" in system, "marzipanwalrus" in sent, "Tartu" in sent) == (True, False, True)
    memory.add(FACT, conversation="c")
    assert memory.context("Hi", system=system, recall=0, budget=900).messages[0]["content"] == system


@pytest.mark.parametrize("dialect", ["openai", "anthropic"])
def test_a_tool_result_is_resent_until_one_of_its_sources_is_forgotten(memory, dialect):
    [said], other = memory.add(FACT, conversation="c"), memory.remember("Zebras.")
    history = [
        user("Look it up"),
        *recalled_by_tool(memory, "marzipanwalrus", dialect),
        assistant("Yes"),
        user("Thanks"),
    ]
    options = {"budget": 2_000, "dialect": dialect, "conversation": "chat"}
    history[1] = json.loads(json.dumps(history[1]).replace("marzipanwalrus", "food"))
    memory.forget(other.id)
    assert memory.context(history, **options).messages == history
    memory.forget(said.id)
    sent = memory.context(history, **options).messages
    assert (len(sent), "marzipanwalrus" in str(sent), "Call the tool again" in str(sent)) == (5, False, True)


@pytest.mark.parametrize("name", ["all.jsonl", "all.md"])
def test_an_earlier_export_brings_back_nothing_forgotten(memory, tmp_path, name):
    said = memory.add(
        [f"{FACT}\r\n```\n**User**\n", assistant("Noted."), "I live in Tartu."], conversation="c"
    )
    note = memory.remember("The *safe* is behind [marzipanwalrus].", metadata={"about": "marzipanwalrus"})
    document = memory.add_document("An early marzipanwalrus.", name="a_plan")
    memory.export(tmp_path / name)
    memory.add_document("A later plan.", name="a_plan")
    memory.forget(said[0].id, note.id, document.id)
    memory.load(tmp_path / name)
    assert memory.containing("marzipanwalrus") == []
    assert len(memory.containing("Tartu")) == 1 + name.endswith(".md")


def test_a_file_that_is_imported_again_stays_forgotten_until_it_is_added_on_purpose(memory, tmp_path):
    folder = tmp_path / "files"
    folder.mkdir()
    (folder / "diet.md").write_text(FACT)
    (folder / "mem0.json").write_text(
        json.dumps({"results": [{"id": "1", "memory": "Keeps a marzipanwalrus"}]})
    )
    memory.load(folder)
    assert memory.forget(*(thing.id for thing in memory.containing("marzipanwalrus"))) == Removal(
        notes=1, documents=1
    )
    (folder / "diet.md").rename(folder / "food.md")
    loaded = memory.load(folder)
    assert (loaded.known, memory.containing("marzipanwalrus")) == (2, [])
    assert "food.md was forgotten" in loaded.warnings[0]
    memory.add_document(FACT, name="files/food.md")
    assert memory.load(folder).warnings == ()


def test_a_rule_that_was_said_twice_keeps_no_metadata_of_the_forgotten_message(memory):
    first, _ = (memory.add("Always call me Skipper.", conversation=c, metadata={"from": c})[0] for c in "ab")
    memory.forget(first.id)
    assert [note.metadata for note in memory.notes()] == [{"from": "b"}]


def test_an_answer_that_was_taken_back_leaves_a_chat_that_had_recalled_it(memory):
    _, answer = memory.add(
        ["Name my boat.", assistant("Your boat is called Marzipanwalrus.")], conversation="a"
    )
    history = [user("What is my boat called?")]
    first = memory.context(history, budget=2_000, conversation="b")
    first.record("I forget.")
    memory.rewind(answer.id, keep=False)
    second = memory.context(
        [*history, assistant("I forget."), user("Thanks")], budget=2_000, conversation="b"
    )
    assert ("Marzipanwalrus" in str(first.request), "Marzipanwalrus" in str(second.request)) == (True, False)
    assert second.receipt.compaction == "something in it was taken back"


@pytest.mark.parametrize("resends", [True, False])
def test_an_answer_that_was_taken_back_leaves_a_fork_until_it_is_brought_back(memory, resends):
    opening = [user("Name my boat."), assistant("Your boat is called Marzipanwalrus.")]
    first, fork = (memory.context([*opening, user(ending)], budget=2_000) for ending in ("One", "Two"))
    fork.record("Fine.")
    history, answer = memory.history(fork.conversation), memory.messages(first.conversation)[1]
    memory.rewind(answer.id, keep=False)
    history = [*(history if resends else memory.history(fork.conversation)), user("What is my boat called?")]
    later = memory.context(history, budget=2_000, conversation=fork.conversation)
    assert "Marzipanwalrus" not in str(
        [later.request, memory.search("boat"), memory.history(fork.conversation)]
    )
    assert [message.text for message in memory.messages(fork.conversation)][1:3] == ["Two", "Fine."]
    memory.rewind(answer.id)
    assert memory.history(fork.conversation)[:3] == [*opening, user("Two")]
