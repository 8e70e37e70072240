"""What a process keeps from one turn for the next changes no window, and goes when anything is forgotten."""

import gc
import random
import types
from datetime import UTC, datetime, timedelta

import pytest

from backstory import Backstory
from backstory.lru import LRU
from backstory.store import receipts
from backstory.window import saver
from backstory.window.continuations import Continuations
from tests.window.histories import assistant, text_of, user

pytestmark = pytest.mark.sqlite_only

NOW = datetime(2031, 5, 4, tzinfo=UTC)


def long_chat(turns=6):
    return [
        speaker(f"Line {n} of the {speaker.__name__}.") for n in range(turns) for speaker in (user, assistant)
    ]


def turn(memory, messages, question, **options):
    messages.append(user(question))
    context = memory.context(messages, budget=4000, **options)
    context.record("Noted.")
    messages.append(assistant("Noted."))
    return context


def reachable_strings(root):
    seen, waiting = set(), [root]
    while waiting:
        if id(each := waiting.pop()) not in seen and not isinstance(
            each, type | types.ModuleType | types.FunctionType
        ):
            seen.add(id(each))
            waiting += gc.get_referents(each)
            if isinstance(each, str):
                yield each


def holds(store, word):
    return any(word in text for text in reachable_strings(store))


@pytest.fixture
def wordy(location):
    with Backstory(location, background=False, embeddings=None) as store:
        yield store


def test_a_message_that_is_changed_in_place_is_an_edit(wordy):
    memory, messages = wordy.user("mira"), long_chat()
    messages[6] = user([{"type": "text", "text": "The gate is green."}])
    for question in ("One?", "Two?"):
        turn(memory, messages, question, conversation="c")
    messages[6]["content"][0]["text"] = "The gate is red."
    turn(memory, messages, "Three?", conversation="c")
    assert memory.history("c") == messages
    messages[8]["content"] = "Line 4, corrected."
    turn(memory, messages, "Four?", conversation="c")
    assert memory.history("c") == messages


@pytest.mark.parametrize("conversation", [None, "c"])
def test_windows_are_those_of_a_process_that_has_just_started(new_location, conversation, monkeypatch):
    def play(location, opened):
        rng, messages, windows = random.Random(3), long_chat(), []
        with Backstory(location, background=False, embeddings=None) as elsewhere:
            other = elsewhere.user("mira")
            changes = [
                lambda: other.remember(f"Mention the number {len(windows)}.", pin=True),
                lambda: other.end(other.notes()[0].id),
                lambda: other.rewind(other.messages()[-3].id),
                lambda: other.forget(other.messages()[rng.randrange(4, 10)].id),
                lambda: messages.__delitem__(slice(-2, None)),
                lambda: messages[9].update(content=f"Edit {len(windows)}."),
            ]
            for number, change in enumerate(step for each in changes for step in (None, None, each)):
                if change:
                    change()
                now = NOW + timedelta(minutes=number)
                context = turn(
                    opened().user("mira"), messages, f"And {number}?", conversation=conversation, now=now
                )
                assert other.get(context.receipt.id).request == context.request
                windows.append((context.messages, context.receipt.unchanged, other.status().messages))
        return windows

    stores = []

    def reopened(location):
        stores.append(Backstory(location, background=False, embeddings=None))
        return stores[-1]

    def restarted():
        stores[-1].close()
        return reopened(cold)

    warm, cold = new_location(), new_location()
    running = reopened(warm)
    windows = play(warm, lambda: running)
    monkeypatch.setattr(Continuations, "branch", lambda *_: [])  # So that every list is matched in full.
    assert windows == play(cold, restarted)
    stores[-1].close()


def test_a_receipt_is_whole_though_the_earlier_ones_were_blanked_as_it_was_built(wordy, monkeypatch):
    memory, messages = wordy.user("mira"), long_chat()
    turn(memory, messages, "One?")
    save = saver.save

    def blanked_first(tx, snapshot, conversation, *rest):
        receipts.blank(tx, [(tx.space, conversation)])
        save(tx, snapshot, conversation, *rest)

    monkeypatch.setattr(saver, "save", blanked_first)
    context = turn(memory, messages, "Two?")
    assert memory.get(context.receipt.id).request == context.request


def test_a_receipt_keeps_the_blocks_of_a_message_and_not_its_secret(wordy):
    memory, secret = wordy.user("mira"), "ghp_" + "a1B2" * 9
    memory.remember("Reply in verse.", pin=True)
    context = turn(memory, [], f"Is {secret} valid?")
    [sent], [stored] = context.messages, memory.get(context.receipt.id).request["messages"]
    assert "in verse" in sent["content"] and secret in sent["content"]
    assert stored["content"] == sent["content"].replace(secret, "[redacted]")


def test_a_rule_lapses_with_no_write(wordy):
    memory = wordy.user("mira")
    memory.remember("Reply in verse.", pin=True, expires=NOW)

    def ruled(now):
        return "in verse" in text_of(memory.context("Why?", budget=4000, now=now).messages[0])

    assert [ruled(NOW + timedelta(days=days)) for days in (-1, 1, -1)] == [True, False, True]


@pytest.mark.parametrize("erase", [False, True])
def test_forgotten_text_leaves_the_process_and_a_resend_does_not_bring_it_back(wordy, erase):
    memory, messages = wordy.user("mira"), long_chat()
    messages[6] = user("From now on, always call me Plumtrellis.")
    turn(memory, messages, "One?")
    assert holds(wordy, "me Plumtrellis")
    if erase:
        memory.erase()
    else:
        memory.forget(memory.messages()[6].id)
        assert not holds(wordy, "me Plumtrellis")
        turn(memory, messages, "Two?")
    assert not holds(wordy, "me Plumtrellis")


@pytest.mark.parametrize(("mode", "said"), [("read", "plumtrellis"), ("on", "ghp_" + "a1B2" * 9)])
def test_what_the_record_does_not_hold_is_not_kept(wordy, mode, said):
    messages = long_chat()
    messages[6] = user(f"Here it is: {said}")
    turn(wordy.user("mira", mode=mode), messages, "One?")
    assert not holds(wordy, said)


def test_a_cache_drops_what_was_used_longest_ago():
    cache = LRU(10)
    for key, size in (("a", 4), ("b", 4), ("a", 4), ("c", 4), ("huge", 11)):
        cache.put(key, key, size)
    assert [cache.get(key) for key in ("a", "b", "c", "huge")] == ["a", None, "c", None]
