"""Notes that a language model proposes."""

import json

import pytest

from backstory import Backstory, Completion, InputError, ModelError, Relation, providers
from tests.upstream import Failure, Upstream
from tests.window.histories import assistant, user

NOTHING = '{"notes": []}'


def proposing(*notes):
    fields = ("quote", "text", "subject", "attribute", "value")
    return json.dumps({"notes": [dict(zip(fields, note, strict=True)) for note in notes]})


@pytest.fixture
def opened(location):
    stores = []

    def open_with(*answers, **options):
        model = providers.Scripted(answers)
        stores.append(Backstory(location, llm=model, background=False, embeddings=None, **options))
        return stores[-1], stores[-1].user("mira"), model

    yield open_with
    for store in stores:
        store.close()


def extracted(opened, *steps):
    """Each step is a time, what the user says, and what the model proposes for it."""
    store, memory, _ = opened(*(proposing(note) for _, _, note in steps))
    for at, text, _ in steps:
        memory.add(text, conversation="c", at=at)
        assert store.catch_up() == ()
    return memory


def texts(notes):
    return [note.text for note in notes]


def test_a_note_is_kept_with_its_quote_and_relation(opened):
    note = ("i adopted a whippet", "The user has adopted a whippet.", "user", "pet", "whippet")
    memory = extracted(opened, ("2025-04-01", "Big news. I adopted a whippet!", note))
    [kept], [said] = memory.notes(), memory.messages()
    assert (kept.text, kept.at, kept.pinned) == (note[1], said.at, False)
    assert kept.relation == Relation("user", "pet", "whippet")
    assert [(citation.source, citation.quote) for citation in kept.sources] == [
        (said.id, "I adopted a whippet")
    ]


def test_a_note_stays_in_its_sources_language(opened):
    note = ("我住在成都", "用户住在成都。", "user", "home", "成都")
    memory = extracted(opened, ("2025-04-01", "我住在成都，喜欢喝茶。", note))
    assert texts(memory.notes()) == ["用户住在成都。"]
    assert memory.names() == {"成都": 1}


@pytest.mark.parametrize(
    ("said", "note"),
    [
        ("ping", ("I am a pilot", "The user is a pilot.", "user", "occupation", "pilot")),
        ("ping pong", ("ping pong", "The user is a 51-year-old pilot.", "user", "occupation", "pilot")),
        ("I like tea.", ("I like tea", "The user likes tea from Assam.", "user", "likes", "tea")),
        ("Where did Yusuf park?", ("Where did Yusuf park", "The user is Yusuf.", "user", "name", "Yusuf")),
        (
            "My aunt hates camping.",
            ("hates camping", "The user hates camping.", "user", "dislikes", "camping"),
        ),
        ("Jo hates camping.", ("hates camping", "The user hates camping.", "user", "dislikes", "camping")),
        ("I don't eat fish.", ("eat fish", "The user eats fish.", "user", "eats", "fish")),
        (
            "If I lived in Lima, I'd surf.",
            ("I lived in Lima", "The user lives in Lima.", "user", "home", "Lima"),
        ),
        (
            "Fix this letter:\nI owe Vic 900.",
            ("I owe Vic 900", "The user owes Vic 900.", "user", "owes", "900"),
        ),
    ],
    ids=["no quote", "invented", "name", "question", "relative", "other", "reversed", "supposed", "pasted"],
)
def test_what_the_source_does_not_say_is_rejected(opened, said, note):
    assert extracted(opened, (None, said, note)).notes(ended=True) == []


@pytest.mark.parametrize(("quote", "subject"), [("....", "user"), ("I...", "user"), ("I like tea", "None")])
def test_a_placeholder_is_no_quote_and_no_subject(opened, quote, subject):
    note = (quote, "Likes tea.", subject, "likes", "tea")
    assert extracted(opened, (None, "I like tea.", note)).notes(ended=True) == []


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("I used to live in Lima.", 0),
        ("I heard my aunt moved to Lima.", 0),
        ("I moved to Lima, not far off.", 1),
    ],
)
def test_a_home_is_noted_only_if_it_is_the_users_now(opened, said, kept):
    assert (
        len(
            extracted(opened, (None, said, (said, "The user lives in Lima.", "user", "home", "Lima"))).notes()
        )
        == kept
    )


def test_only_the_users_words_reach_the_model(opened):
    store, memory, model = opened(NOTHING)
    history = [user("Look it up, key sk-proj-Zx81Lm42Qp09Rt55Vb77"), assistant("Try knitting.")]
    tool = {"role": "tool", "tool_call_id": "a", "content": "PLANTED " * 30_000}
    memory.add([{"role": "system", "content": "You are Quill."}, *history, tool], conversation="c")
    store.catch_up()
    assert [request[-1]["content"] for request in model.requests] == ['["Look it up, key [redacted]"]']


@pytest.mark.parametrize("order", [1, -1])
def test_a_single_valued_attribute_forms_a_timeline(opened, order):
    steps = [
        (
            "2025-03-01",
            "I live in Cork.",
            ("I live in Cork", "The user lives in Cork.", "user", "home", "Cork"),
        ),
        (
            "2025-08-01",
            "I moved to Graz.",
            ("I moved to Graz", "The user lives in Graz.", "user", "home", "Graz"),
        ),
    ]
    memory = extracted(opened, *steps[::order])
    assert texts(memory.notes()) == ["The user lives in Graz."]
    assert texts(memory.notes(as_of="2025-04-01")) == ["The user lives in Cork."]


def test_other_notes_end_nothing_however_the_model_labels_them(opened):
    facts = [
        ("Bex is a chemist at Norwell.", "Bex", "employer", "Norwell"),
        ("Bex runs the choir.", "Bex", "employer", "choir"),
        ("Bex speaks Welsh.", "Bex", "language", "Welsh"),
        ("Bex speaks Czech.", "Bex", "language", "Czech"),
        ("I live in Cork.", "user", "home", "Cork"),
        ("My sister lives in Hull.", "user", "home", "Hull"),
        ("I don't live in Graz.", "user", "home", "Graz"),
        ("I work as a nurse.", "user", "occupation", "nurse"),
        ("I am a vegetarian.", "user", "occupation", "vegetarian"),
    ]
    memory = extracted(opened, *((None, text, (text, text, *parts)) for text, *parts in facts))
    assert texts(memory.notes()) == [text for text, *_ in facts]


def test_a_change_of_heart_or_a_retraction_ends_the_old_note(opened):
    facts = [
        ("I enjoy rowing.", "likes", "rowing"),
        ("I own a canoe.", "owns", "canoe"),
        ("I can't stand rowing now.", "dislikes", "rowing"),
        ("I no longer own a canoe.", "owns", "canoe"),
    ]
    memory = extracted(opened, *((None, text, (text, text, "user", *parts)) for text, *parts in facts))
    assert texts(memory.notes()) == [text for text, *_ in facts[2:]]
    assert len(memory.notes(ended=True)) == 4


def test_repeats_merge_and_a_note_goes_with_its_source(opened):
    memory = extracted(
        opened,
        (None, "I live in Cork.", ("I live in Cork", "The user lives in Cork.", "user", "home", "Cork")),
        (None, "My home is Cork.", ("My home is Cork", "The user's home is Cork.", "user", "home", "Cork")),
    )
    [note] = memory.notes()
    first, second = (citation.source for citation in note.sources)
    assert memory.forget(first).related == (second,)
    assert memory.notes(ended=True) == []


@pytest.mark.parametrize(
    "answer",
    [
        "Sure! The user likes green.",
        '{"notes": "none"}',
        '{"notes": ' + "[" * 20_000,
        Completion('{"notes": []}', finished=False),
        "",
        ModelError("the provider answered with status 429"),
        RuntimeError("it quoted: my padlock is green"),
    ],
    ids=range(7),
)
def test_a_failure_shows_survives_a_restart_and_can_be_retried(opened, answer):
    store, memory, _ = opened(answer)
    memory.add("My padlock is green.", conversation="c")
    store.catch_up()
    assert memory.search("padlock")
    store.close()

    store, memory, _ = opened(
        proposing(("My padlock is green", "The padlock is green.", "padlock", "colour", "green"))
    )
    [backlog] = store.catch_up()
    assert (backlog.kind, backlog.failed) == ("notes", 1)
    assert "padlock" not in backlog.error
    assert store.catch_up(retry=True) == ()
    assert len(memory.notes()) == 1


def test_hostile_fields_change_nothing(opened):
    kept = {
        "quote": "I like tea",
        "text": "The user likes tea.",
        "subject": "user",
        "attribute": "likes",
        "value": "tea",
    }
    junk = [None, 7, [], {"quote": {}}, kept | {"pinned": True, "origin": "application", "key": "bank"}]
    store, memory, _ = opened(json.dumps({"notes": junk, "delete": "all"}))
    mine = memory.remember("My bank is Ardent.", key="bank")
    memory.add("I like tea.", conversation="c")
    store.catch_up()
    assert [(note.text, note.pinned, note.origin) for note in memory.notes()] == [
        (mine.text, False, "user"),
        (kept["text"], False, "user"),
    ]


def test_one_bad_batch_holds_no_other_up(opened):
    store, memory, model = opened("prose", NOTHING)
    memory.add([f"Remark {number}" for number in range(30)], conversation="c")
    [backlog] = store.catch_up()
    assert (len(model.requests), backlog.failed) == (3, 12)


def test_work_pauses_at_the_daily_cap(opened):
    store, memory, model = opened(NOTHING, daily_tokens=5_000)
    memory.add([f"Entry {number}: " + "word " * 20_000 for number in range(40)], conversation="c")
    [backlog] = store.catch_up()
    assert "cap of 5,000" in backlog.error
    assert backlog.pending > 20
    assert 2_000 < store.status().spent <= 5_000
    assert max(len(str(request)) for request in model.requests) < 7_000


def test_a_message_forgotten_during_the_call_leaves_no_note(opened):
    def forgetting(request):
        memory.forget(said.id)  # This would wait for ever if a transaction were open.
        return proposing(("I like tea", "The user likes tea.", "user", "likes", "tea"))

    store, memory, _ = opened(forgetting)
    [said] = memory.add("I like tea.", conversation="c")
    assert store.catch_up() == ()
    assert memory.notes(ended=True) == []


@pytest.mark.parametrize("dialect", ["openai", "anthropic"])
def test_the_providers_work_over_http(path, dialect):
    provider = providers.OpenAI if dialect == "openai" else providers.Anthropic
    with Upstream() as upstream:
        upstream.script(
            Failure(429, "slow down, I like tea"),
            proposing(("I like tea", "The user likes tea.", "user", "likes", "tea")),
        )
        model = provider("small", base_url=upstream.base_url(dialect), api_key="test")
        with Backstory(path, llm=model, background=False, embeddings=None) as store:
            store.user("mira").add("I like tea.", conversation="c")
            assert store.catch_up()[0].error == "the provider answered with status 429"
            assert store.status().spent == 0
            store.catch_up(retry=True)
            assert texts(store.user("mira").notes()) == ["The user likes tea."]
            assert store.status().spent > 0
        assert upstream.refusals == []
        assert "temperature" not in upstream.last.body


@pytest.mark.parametrize(
    ("dialect", "provider"), [("openai", providers.OpenAI), ("anthropic", providers.Anthropic)]
)
def test_a_key_in_the_environment_goes_to_no_other_server(upstream, monkeypatch, dialect, provider):
    provider("small", base_url=upstream.base_url(dialect))([user("Hello")])
    assert "scripted" not in str(upstream.last.headers)
    monkeypatch.delenv(f"{dialect.upper()}_API_KEY")
    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
    with pytest.raises(InputError, match=f"set {dialect.upper()}_API_KEY"):
        provider("small")
