"""Other tests rely on the upstream to refuse what a provider would, so that is tested too."""

import pytest

from tests.upstream import Call, Refusal, Reply, check, wire

ASK = {"role": "user", "content": "Which ferry leaves first?"}
CHAT_CALL = {"role": "assistant", "tool_calls": [{"id": "a"}]}
USE = {"role": "assistant", "content": [{"type": "tool_use", "id": "a"}]}
RESULT = {"type": "tool_result", "tool_use_id": "a"}
REASONING = {"type": "reasoning", "id": "rs_1r", "summary": []}


@pytest.mark.parametrize(
    ("dialect", "messages", "complaint"),
    [
        ("openai", [ASK, CHAT_CALL, ASK], "no result"),
        ("openai", [ASK, {"role": "tool", "tool_call_id": "a", "content": "7"}], "without its call"),
        ("openai", [ASK, ASK], "must alternate"),
        ("openai", [ASK, {"role": "system", "content": "Be brief."}], "at the beginning"),
        ("responses", [ASK, {"type": "function_call", "call_id": "a"}], "no tool output"),
        ("responses", [{"type": "function_call_output", "call_id": "a"}], "no tool call"),
        ("responses", [REASONING, ASK], "following item"),
        ("responses", [ASK, {"role": "assistant", "id": "msg_1r", "content": "x"}], "reasoning item"),
        ("anthropic", [USE], "first message"),
        ("anthropic", [ASK, USE, ASK], "immediately after"),
        ("anthropic", [{"role": "user", "content": [RESULT]}], "unexpected tool_use_id"),
        ("anthropic", [ASK, USE, ASK | {"content": [{"type": "text", "text": "x"}, RESULT]}], "come first"),
        ("anthropic", [ASK | {"content": " "}], "non-empty"),
    ],
)
def test_a_broken_list_is_refused(dialect, messages, complaint):
    with pytest.raises(Refusal, match=complaint):
        check(dialect, {"input" if dialect == "responses" else "messages": messages}, template=True)


def test_thinking_is_bound_to_all_that_came_before():
    messages = [ASK]
    for turn in range(3):
        reply = wire.body("anthropic", {"messages": messages}, Reply("The 6:40.", thinking=f"step {turn}"))
        messages = [*messages, {"role": "assistant", "content": reply["content"]}, ASK]

    def without(*positions):
        return [m | {"content": m["content"][1:]} if at in positions else m for at, m in enumerate(messages)]

    for allowed in (messages, without(1), without(5), without(1, 3, 5)):
        check("anthropic", {"messages": allowed})
    for changed in (
        {"messages": without(3)},
        {"messages": messages[2:]},
        {"messages": [ASK | {"content": "Which bus?"}, *messages[1:]]},
        {"messages": messages, "system": "Be brief."},
        {"messages": messages, "tools": [{"name": "timetable"}]},
    ):
        with pytest.raises(Refusal, match="bound to a different conversation"):
            check("anthropic", changed)


def test_the_official_sdks_read_its_streams(upstream):
    upstream.default = Reply("Let me look.", [Call("timetable", {"pier": 2})], thinking="Pier two.")
    with upstream.openai().chat.completions.stream(model="m", messages=[ASK]) as chat:
        message = chat.get_final_completion().choices[0].message
    assert (message.content, message.tool_calls[0].function.arguments) == ("Let me look.", '{"pier": 2}')
    with upstream.openai().responses.stream(model="m", input=[ASK]) as response:
        assert response.get_final_response().output_text == "Let me look."
    with upstream.anthropic().messages.stream(model="m", max_tokens=50, messages=[ASK]) as stream:
        thinking, text, use = stream.get_final_message().content
    assert (thinking.thinking, text.text, use.input) == ("Pier two.", "Let me look.", {"pier": 2})
