import pytest

from backstory.recall.index.embedder import Embedder

pytestmark = pytest.mark.sqlite_only


def recalled(memory, text, earlier=()):
    context = memory.context([*earlier, {"role": "user", "content": text}], budget=8000, profile=0)
    return [hit.text for hit in context.receipt.recalled]


@pytest.mark.parametrize(
    "text",
    ["Thank you!", "hello again", "ok, sounds great", "👍", "谢谢", "How many sides has a dodecagon?",
     "Write a quicksort in Haskell.", "Who composed the Goldberg Variations?"],
)  # fmt: skip
def test_small_talk_and_unrelated_requests_recall_nothing(either, text):
    either.add(["Thank you!", "Hello again, that sounds great."], conversation="polite")
    assert recalled(either, text) == []


@pytest.mark.parametrize(
    ("fact", "question"),
    [
        ("My tortoise is called Admiral.", "What is my tortoise called?"),
        ("I moved to Trieste last spring.", "Which city do I live in?"),
        ("The storage unit's padlock opens with 5190.", "padlock combination for the storage unit"),
        ("我的自行车是绿色的。", "我的自行车是什么颜色？"),
    ],
)
def test_a_question_about_one_fact_gets_it(either, fact, question):
    either.add(fact, conversation="fact", at="2024-02-01")
    assert fact in recalled(either, question)


def test_a_store_of_one_message_gives_it_up_only_when_asked(memory):
    memory.add("My tortoise is called Admiral.", conversation="fact")
    assert recalled(memory, "How many sides has a dodecagon?") == []
    assert recalled(memory, "What's my tortoise's name?") == ["My tortoise is called Admiral."]


def test_earlier_askings_are_not_evidence(either):
    for _ in range(3):
        assert recalled(either, "Explain the Coriolis effect.") == []


def test_what_the_window_shows_is_not_recalled_and_nor_is_filler_in_its_place(either):
    earlier = [
        {"role": "user", "content": "The regatta starts from the north pontoon."},
        {"role": "assistant", "content": "Understood."},
    ]
    assert recalled(either, "Which pontoon does the regatta start from?", earlier) == []


def test_a_stated_preference_arrives_for_a_request_that_it_bears_on(store, lived_in):
    lived_in.add("I can't stand spicy food.", conversation="taste")
    store.catch_up()
    assert "I can't stand spicy food." in recalled(
        lived_in, "Can you recommend a curry for me to order tonight?"
    )


def turn(memory, text, reply, conversation):
    context = memory.context(
        [{"role": "user", "content": text}], budget=8000, conversation=conversation, profile=0
    )
    context.record(reply)
    return [hit.text for hit in context.receipt.recalled]


def test_a_fact_still_arrives_after_it_was_asked_for_in_other_words(store, lived_in):
    lived_in.add("My uncle Anselm cannot eat gluten.", conversation="fact")
    askings = [
        "What can I bake for Anselm?",
        "what can i bake for anselm this sunday",
        "Suggest something to bake for Anselm.",
        "What should I bake for Anselm, do you think?",
    ]
    for number, asking in enumerate(askings):
        store.catch_up()
        arrived = turn(lived_in, asking, "You could bake Anselm an almond cake.", f"chat {number}")
        assert "My uncle Anselm cannot eat gluten." in arrived
        assert not set(arrived) & set(askings)


def test_a_question_that_gave_a_fact_away_is_still_evidence(either):
    said = "How do I stop my tortoise Admiral from digging under the fence?"
    either.add(said, conversation="fact")
    assert said in recalled(either, "What is my tortoise called?")


def test_an_earlier_asking_arrives_when_it_is_what_is_asked_about(either):
    either.add("How do I reglaze a sash window?", conversation="asked")
    assert "How do I reglaze a sash window?" in recalled(
        either, "Did I mention how to reglaze a sash window?"
    )


@pytest.mark.parametrize(
    ("old", "new", "question"),
    [
        ("I rent a studio in Graz.", "We moved to a cottage near Linz.", "Where do I rent?"),
        (
            "My violin lesson is on Monday.",
            "The teacher switched me to Thursdays.",
            "When is my violin lesson?",
        ),
        (
            "Our shop takes payments through Stripe.",
            "We migrated the checkout to Adyen.",
            "What takes our shop's payments?",
        ),
    ],
)
def test_a_change_told_in_other_words_comes_with_the_old_fact(store, lived_in, old, new, question):
    lived_in.add(old, conversation="before", at="2023-06-01")
    lived_in.add(new, conversation="after", at="2024-06-01")
    store.catch_up()
    assert {old, new} <= set(recalled(lived_in, question))


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("What did we talk about last time?", "The piano tuner recommends new hammers."),
        ("What did we discuss in March?", "Asparagus crowns go in a trench."),
    ],
)
def test_a_question_that_names_only_a_time_gets_what_was_said_then(either, question, expected):
    either.add(
        "We talked about the march last time, and discussed it.", conversation="decoy", at="2024-01-20"
    )
    either.add("Asparagus crowns go in a trench.", conversation="garden", at="2024-03-09")
    either.add("The piano tuner recommends new hammers.", conversation="piano", at="2024-04-02")
    assert either.search(question, now="2024-05-01")[0].text == expected
    context = either.context(question, budget=8000, now="2024-05-01")
    assert context.receipt.recalled[0].text == expected


def test_thanks_beside_a_fact_are_not_recalled_with_it(either):
    said = ["My tortoise is called Admiral.", "A fine name for a tortoise.", "ok, thanks!"]
    roles = ["user", "assistant", "user"]
    either.add([{"role": r, "content": c} for r, c in zip(roles, said, strict=True)], conversation="fact")
    assert "ok, thanks!" in either.recall("Tell me about my tortoise").text
    assert "ok, thanks!" not in recalled(either, "Tell me about my tortoise")


def test_a_window_full_of_the_subject_does_not_crowd_out_what_it_lacks(memory):
    memory.add("The orchard's quince tree was planted by Ottoline.", conversation="old")
    earlier = [
        {"role": role, "content": f"Planted the orchard tree in row {number}."}
        for number in range(150)
        for role in ("user", "assistant")
    ]
    arrived = recalled(memory, "Who planted the orchard's quince tree?", earlier)
    assert arrived == ["The orchard's quince tree was planted by Ottoline."]


@pytest.mark.parametrize(
    ("fact", "question"),
    [
        ("Remind me that my locker code is 8260", "What is my locker code?"),
        ("Can't eat shellfish.", "Can I eat shellfish?"),
        ("Draft is due on Friday.", "When is the draft due?"),
        ("Will is my cousin.", "Who is my cousin?"),
        ("When I fly I want an aisle seat.", "Which seat do I want when I fly?"),
        ("Did I mention I'm allergic to kiwi?", "Am I allergic to kiwi?"),
        ("Ola is my landlord.", "Who is Ola?"),
    ],
)
def test_a_statement_that_opens_like_a_question_is_still_a_fact(either, fact, question):
    either.add(fact, conversation="fact")
    assert fact in recalled(either, question)


def test_a_gate_that_leaves_no_candidate_recalls_nothing(store, memory):
    memory.add("Thanks", conversation="a")
    memory.add("My sister Oksana is getting married in June.", conversation="b")
    store.catch_up()
    assert "Thanks" not in recalled(memory, "Who am I?")


def test_last_time_is_about_a_subject_if_the_question_has_one(either):
    either.add("I ordered the lamb biryani.", conversation="dinner", at="2023-11-02")
    assert either.search("What did I order last time?")[0].text == "I ordered the lamb biryani."


def test_last_time_is_neither_this_chat_nor_a_later_one_nor_someone_elses(store, lived_in):
    lived_in.add("The piano tuner recommends new hammers.", conversation="piano", at="2024-04-02")
    lived_in.add("The tiles arrived cracked.", conversation="later", at="2024-06-02")
    store.user("team").add("The office closes in August.", conversation="news", at="2024-04-20")
    memory = store.user("mira", include=[store.user("team")])
    messages = [
        {"role": role, "content": f"Line {number} of a long exchange about the colour of the hallway."}
        for number in range(60)
        for role in ("user", "assistant")
    ]
    memory.add(messages, conversation="now", at="2024-05-01")
    asking = {"role": "user", "content": "What did we talk about last time?"}
    context = memory.context([*messages, asking], budget=1000, conversation="now", now="2024-05-01T12:00")
    assert context.receipt.recalled[0].text == "The piano tuner recommends new hammers."


def test_a_first_chat_is_not_embedded_until_there_is_something_else_to_recall(store, memory, monkeypatch):
    embedded, messages = [], []
    monkeypatch.setattr(Embedder, "sentence", lambda _, text: embedded.append(text))
    for question in ("My boat is called Tern.", "What is my boat called?"):
        messages.append({"role": "user", "content": question})
        memory.context(messages, budget=4000).record("I see.")
        messages.append({"role": "assistant", "content": "I see."})
    assert embedded == []
    assert "Tern" in str(memory.context("Tell me the name of my boat.", budget=4000).messages)
    noted = store.user("noor")
    noted.remember("The boat is called Petrel.")
    assert "Petrel" in str(store.user("noor", mode="read").context("Name the boat.", budget=4000).messages)
