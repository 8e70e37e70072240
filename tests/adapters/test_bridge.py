"""Whatever window the library builds, the changes rebuild it from the caller's messages."""

from hypothesis import given, settings
from hypothesis import strategies as st

from backstory import Backstory, BudgetError
from backstory.adapters import _bridge
from tests.adapters.story import FACT, LOG, QUESTION, RULE, SECRET, chatter

WORDS = st.sampled_from(["ok", "", " <b>", QUESTION, chatter(1), [{"type": "text", "text": "ok"}]])
OUTPUTS = st.lists(st.sampled_from(["ok", LOG[:4000], f"{SECRET} {LOG[:4000]}"]), max_size=3)
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}


def rebuilt(messages, changes):
    for position, change in sorted(changes.items()):
        content = messages[position]["content"]
        if change.before and isinstance(content, str):
            content = f"{change.before}\n\n{content}"
        elif change.before:
            content = [{"type": "text", "text": change.before}, *content]
        elif change.bare:
            content = [block for block in content if block != THINKING]
        yield messages[position] | {"content": change.shortened or content}
        if change.after:
            yield {"role": "user", "content": change.after}


@settings(max_examples=15)
@given(st.lists(st.tuples(WORDS, OUTPUTS), min_size=1, max_size=5), st.integers(400, 1500))
def test_the_changes_rebuild_the_window(turns, budget):
    def check():
        try:
            window = memory.context(messages, budget=budget, conversation="trip").messages
        except BudgetError:
            return
        assert list(rebuilt(messages, _bridge.changes(memory, messages, window))) == window

    with Backstory(":memory:", background=False, embeddings=None) as store:
        memory, messages = store.user("mira"), [{"role": "system", "content": "Be brief."}]
        memory.remember(FACT)
        for words, outputs in turns:
            messages.append({"role": "user", "content": words})
            check()
            for output in outputs:
                memory.remember(RULE, pin=True)
                call = {
                    "id": f"c{len(messages)}",
                    "type": "function",
                    "function": {"name": "f", "arguments": ""},
                }
                messages.append({"role": "assistant", "content": [THINKING], "tool_calls": [call]})
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})
                check()
            messages.append({"role": "assistant", "content": [THINKING, {"type": "text", "text": "ok"}]})
