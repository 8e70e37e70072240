import io
import json
import socket
import sys

import pytest

from backstory.cli import main
from tests.upstream import Failure, Reply

FACT = "My cello teacher is called Ysolde Marrin."
QUESTION = "What is my cello teacher called?"
MODELS = {
    "openai": ["--model", "openai:m"],
    "responses": ["--model", "openai:m", "--dialect", "responses"],
    "anthropic": ["--model", "anthropic:m"],
}


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def location(path):
    return str(path)


@pytest.fixture
def provider(upstream):
    yield upstream
    assert upstream.refusals == []


@pytest.fixture
def chat(provider, location, monkeypatch, capsys):
    """Types the lines into `backstory chat`, and returns what it printed."""

    def run(*lines, flags=(), dialect="openai", status=0, stdin=io.StringIO):
        monkeypatch.setattr("sys.stdin", stdin("".join(f"{line}\n" for line in lines)))
        monkeypatch.setenv("COLUMNS", "200")
        with pytest.raises(SystemExit) as stopped:
            main(["chat", "--db", location, "--user", "mira", *MODELS[dialect], *flags])
        printed = capsys.readouterr()
        assert (stopped.value.code or 0) == status, printed.err
        return printed

    return run


def said(memory, **options):
    return [message.text for message in memory.messages(**options)]


@pytest.mark.parametrize("dialect", MODELS)
def test_a_fact_is_recalled_in_the_next_chat_and_explained(chat, provider, memory, dialect):
    memory.set_profile(False)
    provider.script(Reply("A fine name.", thinking="Hm."), "Quite.", "Ysolde.")
    assert chat(FACT, "Is it not?", dialect=dialect).out == "A fine name.\nQuite.\n"
    printed = chat(QUESTION, "/why", "/window", dialect=dialect)
    assert FACT in provider.last.text
    assert FACT in printed.out
    assert "the whole history would take" in printed.out
    assert "of 8,000 tokens" in printed.err
    assert "recalled (/why)" in printed.err
    assert [conversation.messages for conversation in memory.conversations()] == [
        2,
        5 if dialect == "responses" else 4,
    ]


def test_why_points_to_the_profile_when_that_held_the_fact(chat, provider):
    printed = chat(FACT, "/new", QUESTION, "/why")
    assert FACT in provider.last.text
    assert "`backstory profile`" in printed.out


def test_a_conversation_continues_with_another_provider(chat, provider, memory):
    provider.default = Reply("Noted.", thinking="Hm.")
    for dialect in ("anthropic", "responses", "openai", "anthropic"):
        chat(f"Hello, {dialect}.", flags=["--conversation", "tour"], dialect=dialect)
    assert [message["role"] for message in provider.last.messages] == ["user", "assistant"] * 3 + ["user"]
    assert not any(message.retired for message in memory.messages(retired=True))


def test_a_rewound_turn_is_neither_sent_nor_recalled(chat, provider, memory):
    provider.script("Hello.", "Your teacher is Bartholomew.", "No, Bartholomew.", "I do not know.")
    chat("Hi.", QUESTION, "Are you sure?", "/rewind 2", QUESTION + " Guess nothing.")
    assert "Bartholomew" not in provider.last.text
    assert said(memory) == ["Hi.", "Hello.", QUESTION + " Guess nothing.", "I do not know."]
    assert len(said(memory, retired=True)) == 8


def test_rewinding_the_only_turn_leaves_an_empty_chat(chat, provider, memory):
    chat(FACT, "/rewind", QUESTION)
    assert provider.last.messages == [{"role": "user", "content": QUESTION}]
    assert said(memory) == [QUESTION, "Noted."]


def test_incognito_neither_recalls_nor_stores_even_afterwards(chat, provider, memory):
    chat(FACT, "/new", "Hi.", "/incognito", QUESTION, "/remember A secret.", "/incognito", "Bye.", status=1)
    assert FACT not in provider.requests[2].text
    assert QUESTION not in provider.last.text
    assert said(memory, retired=True) == [FACT, "Noted.", "Hi.", "Noted.", "Bye.", "Noted."]
    assert memory.notes() == []


def test_notes_and_rules(chat, provider, memory):
    printed = chat(
        "/remember The rosin is in the blue case.", "/pin Answer in one line.", "Hi.", "/notes", "/brief"
    )
    assert "Answer in one line." in provider.last.text
    assert printed.out.count("Answer in one line.") == 3
    note, rule = memory.notes()
    chat(f"/pin {note.id}", f"/unpin {rule.id}")
    assert [each.pinned for each in memory.notes()] == [True, False]


@pytest.mark.parametrize("command", ["/forget", "/forget ysolde"])
def test_forgetting_asks_first_and_takes_the_text_out_of_the_chat(chat, provider, memory, command):
    printed = chat("Hi.", FACT, command, "no", command, "y", QUESTION)
    assert printed.out.index("Nothing was forgotten.") < printed.out.index("Forgot 2 messages.")
    assert "Ysolde" not in provider.last.text
    assert said(memory, retired=True) == ["Hi.", "Noted.", QUESTION, "Noted."]


@pytest.mark.parametrize("dialect", MODELS)
@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (Reply("It is rather", error=Failure(529, "Too busy.")), "Too busy."),
        (Reply("It is rather long.", cut=330), "broke off"),
    ],
)
def test_a_failed_turn_is_taken_back_and_the_chat_goes_on(chat, provider, memory, dialect, answer, complaint):
    provider.script(answer)
    assert complaint in chat("First try.", "Second try.", dialect=dialect, status=1).err
    assert provider.last.messages == [{"role": "user", "content": "Second try."}]
    assert said(memory) == ["Second try.", "Noted."]


def test_a_reply_cannot_drive_the_terminal(chat, provider):
    provider.script("[bold]a\x1b[2Jb :smile:")
    assert chat("Hi.").out == "[bold]a\ufffd[2Jb :smile:\n"


def test_only_commands_are_commands(chat, provider):
    printed = chat(
        "/etc/hosts is odd", "//why not", "/rewnd", "/rewind 9", "/pin", "/quit", "Unsent.", status=1
    )
    assert [received.messages[-1]["content"] for received in provider.requests] == [
        "/etc/hosts is odd",
        "/why not",
    ]
    assert all(hint in printed.err for hint in ("did you mean /rewind?", "has 2 turns", "/pin TEXT or ID"))


def test_json_has_the_reply_and_its_receipt(chat):
    turn = json.loads(chat("Hi.", "/window", flags=["--json"]).out)
    assert (turn["reply"], turn["receipt"]["budget"]) == ("Noted.", 8000)


def test_the_providers_key_does_not_go_to_another_server(chat, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-real-one")
    chat("Hi.", flags=["--model", f"tiny:1b@{provider.base_url()}", "--max-tokens", "9"])
    assert provider.last.headers["authorization"] == "Bearer none"
    assert (provider.last.body["model"], provider.last.body["max_tokens"]) == ("tiny:1b", 9)


def test_the_budget_fits_a_local_models_window_unless_it_is_set(chat, provider):
    provider.pages["/props"] = {"default_generation_settings": {"n_ctx": 4096}}
    local = ["--model", f"m@{provider.base_url()}"]
    assert "of 3,072 tokens" in chat("Hi.", flags=local).err
    printed = chat("Hi.", flags=[*local, "--budget", "8000"]).err
    assert "of 8,000 tokens" in printed and "context window is 4,096" in printed


def test_mistakes_in_setting_up_are_explained(chat, monkeypatch):
    assert "MODEL@URL" in chat(flags=["--model", "llama3"], status=1).err
    assert "leave out --dialect" in chat(flags=["--dialect", "anthropic"], status=1).err
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        flags = ["--model", f"m@http://127.0.0.1:{unlistened.getsockname()[1]}/v1"]
        assert "did not answer" in chat("Hi.", flags=flags, status=1).err
    monkeypatch.delenv("OPENAI_API_KEY")
    assert "set OPENAI_API_KEY" in chat(status=1).err


def test_a_terminal_takes_plain_lines_where_prompt_toolkit_is_missing(chat, provider, monkeypatch):
    monkeypatch.setitem(sys.modules, "prompt_toolkit", None)
    provider.script("A fine name.")
    printed = chat(FACT, stdin=Terminal)
    assert "A fine name." in printed.out
    assert "pip install prompt-toolkit\n> " in printed.err
