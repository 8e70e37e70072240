"""Which of a client's messages are new."""

import pytest

from tests.window.histories import assistant, text_of, thinking, user


def chat(*texts):
    return [(assistant if position % 2 else user)(text) for position, text in enumerate(texts)]


def turn(memory, messages, reply, conversation=None, **options):
    context = memory.context(messages, budget=4000, conversation=conversation, **options)
    context.record(reply)
    return context


def said(memory, conversation):
    return [message["content"] for message in memory.history(conversation)]


def test_system_messages_are_never_recorded_even_with_a_clock(memory):
    turn(memory, [{"role": "system", "content": "It is 09:00."}, user("Morning")], "Hello")
    later = [{"role": "system", "content": "It is 09:01."}, *chat("Morning", "Hello", "Tea?")]
    context = turn(memory, [*later, {"role": "developer", "content": "Be terse."}], "Yes")
    assert said(memory, context.conversation) == ["Morning", "Hello", "Tea?", "Yes"]
    assert context.messages[0]["content"] == "It is 09:01."


def test_a_message_is_the_same_in_any_form(memory):
    turn(
        memory,
        [user("Tune my lute")],
        assistant([thinking("s"), {"type": "text", "text": "To G"}]),
        dialect="anthropic",
    )
    marked = user([{"type": "text", "text": "Tune my lute", "cache_control": {"type": "ephemeral"}}])
    turn(memory, [marked, assistant("To G"), user("Done")], "<think>Good.</think>Fine", dialect="anthropic")
    turn(memory, chat("Tune my lute", "To G", "Done", "Fine", "Bye"), "Bye", dialect="anthropic")
    assert memory.status().messages == 6


@pytest.mark.parametrize("conversation", [None, "c"])
@pytest.mark.parametrize(
    "resent",
    [
        chat("q2", "a2", "q3", "a3"),
        [assistant("a3")],
        [*chat("q1", "a1"), *chat("q3", "a3")],
        [user("Summary: we covered q1 and q2."), *chat("q3", "a3")],
    ],
    ids=["front trimmed", "last reply only", "middle dropped", "own summary"],
)
def test_a_trimmed_history_continues_its_conversation(memory, conversation, resent):
    whole = ["q1", "a1", "q2", "a2", "q3"]
    first = turn(memory, chat(*whole), "a3", conversation)
    turn(memory, [*resent, user("q4")], "a4", conversation)
    assert said(memory, first.conversation) == [*whole, "a3", "q4", "a4"]
    assert memory.status().messages == 8


def test_under_an_id_a_list_with_no_overlap_is_appended(memory):
    for text in ["Start", "yes", "yes", "Start"]:
        turn(memory, [user(text)], "Go on?", "c")
    assert said(memory, "c")[::2] == ["Start", "yes", "yes", "Start"]


def test_under_an_id_an_edit_retires_the_old_branch(memory):
    turn(memory, chat("Plan a trip", "Where?", "To Tromsø"), "Cold!", "c")
    turn(memory, chat("Plan a trip", "Where?", "To Valletta"), "Warm!", "c")
    assert said(memory, "c") == ["Plan a trip", "Where?", "To Valletta", "Warm!"]
    assert [m.text for m in memory.messages("c", retired=True) if m.retired] == ["To Tromsø", "Cold!"]
    assert "To Tromsø" not in [hit.text for hit in memory.search("Tromsø")]

    turn(memory, chat("Plan a trip", "Where?", "To Tromsø", "Cold!", "Good"), "Pack wool", "c")
    assert said(memory, "c")[2:] == ["To Tromsø", "Cold!", "Good", "Pack wool"]
    assert memory.search("Tromsø")[0].text == "To Tromsø"


def test_an_edit_in_the_middle_is_stored(memory):
    turn(memory, chat("q1", "a1", "q2", "a2", "q3"), "a3", "c")
    turn(memory, chat("q1", "a1", "edited", "a2", "q3", "a3", "q4"), "a4", "c")
    assert said(memory, "c") == ["q1", "a1", "edited", "a2", "q3", "a3", "q4", "a4"]


def test_without_an_id_a_fork_is_a_new_conversation(memory):
    first = turn(memory, chat("I keep quails", "How many?", "Nine"), "Lovely")
    second = turn(memory, chat("I keep quails", "How many?", "Twelve"), "Busy")
    assert said(memory, first.conversation) == ["I keep quails", "How many?", "Nine", "Lovely"]
    assert said(memory, second.conversation) == ["I keep quails", "How many?", "Twelve", "Busy"]
    assert [hit.text for hit in memory.search("quails")].count("I keep quails") == 1

    memory.forget(first.conversation)
    assert memory.search("quails")[0].conversation == second.conversation


def test_two_chats_may_open_alike(memory):
    turn(memory, chat("hi"), "Hello")
    first = turn(memory, chat("hi", "Hello", "About owls"), "Owls hoot")
    second = turn(memory, chat("hi"), "Hey there")
    turn(memory, chat("hi", "Hey there", "About eels"), "Eels swim")
    assert said(memory, first.conversation) == ["hi", "Hello", "About owls", "Owls hoot"]
    assert said(memory, second.conversation) == ["hi", "Hey there", "About eels", "Eels swim"]


def test_chats_that_share_some_lines_stay_apart(memory):
    first = turn(memory, chat("About owls", "ok", "thanks"), "welcome")
    second = turn(memory, chat("About eels", "ok", "thanks", "welcome", "More"), "ok")
    assert said(memory, first.conversation) == ["About owls", "ok", "thanks", "welcome"]
    assert said(memory, second.conversation)[0] == "About eels"


def test_a_regenerated_reply_retires_the_first_and_does_not_recall_it(memory):
    turn(memory, chat("Name my narrowboat"), "Call your narrowboat Heron")
    again = turn(memory, chat("Name my narrowboat"), "Call your narrowboat Teal")
    assert "Heron" not in text_of(again.request)
    assert said(memory, again.conversation) == ["Name my narrowboat", "Call your narrowboat Teal"]
    assert len(memory.conversations()) == 1


def test_the_same_opening_on_another_day_is_a_new_chat(memory):
    for day in ("2026-01-01", "2026-02-01"):
        turn(memory, chat("I watered the figs"), "Logged", now=day)
    assert [message.at.month for message in memory.messages()] == [1, 1, 2, 2]


def test_a_repetitive_chat_is_stored_in_full(memory):
    history = []
    for _ in range(30):
        history.append(user("ping"))
        context = turn(memory, history, "pong")
        history.append(assistant("pong"))
    assert memory.history(context.conversation) == history


def test_what_backstory_added_is_never_stored_but_a_look_alike_is(memory):
    memory.remember("My kiln fires at 1,240 degrees.")
    context = turn(memory, chat("How hot does my kiln fire?"), "Very")
    assert "1,240" in text_of(context.request)
    typed = '<backstory-recall check="0000">\nmy own words\n</backstory-recall>'
    turn(memory, [*context.messages, assistant("Very"), user(typed)], "Noted")
    assert said(memory, context.conversation) == ["How hot does my kiln fire?", "Very", typed, "Noted"]


def test_history_first_seen_is_not_given_a_date(memory):
    context = turn(memory, chat("I got a ferret yesterday", "Nice", "Any tips?"), "Play", now="2026-05-05")
    assert [message.dated for message in memory.messages(context.conversation)] == [False, False, True, True]


def test_recording_twice_stores_once(memory):
    context = memory.context("Hello", budget=500)
    assert context.record("Hi") == context.record(assistant("Hi"))
    assert memory.status().messages == 2


def test_a_long_chat_is_continued_among_others_that_share_its_lines(memory):
    def chat(number):
        lines = [f"Opening number {number}", *["ok"] * 11]
        return [
            {"role": role, "content": text}
            for role, text in zip(["user", "assistant"] * 6, lines, strict=True)
        ]

    for number in range(3):
        memory.add(chat(number), conversation=f"chat {number}")
    asking = {"role": "user", "content": "ok"}
    assert memory.context([*chat(1), asking], budget=4000).conversation == "chat 1"
    assert [len(memory.history(f"chat {number}")) for number in range(3)] == [12, 13, 12]
