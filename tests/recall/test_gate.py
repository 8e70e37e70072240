import pytest


def recalled(memory, text, earlier=()):
    context = memory.context([*earlier, {"role": "user", "content": text}], budget=8000)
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
