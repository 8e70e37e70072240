"""The schema calls a message just an object, so Schemathesis seldom makes one. These are nearly right."""

import copy
import json
import os
import random

import pytest

ROUNDS = int(os.environ.get("BACKSTORY_TEST_EXAMPLES", 4)) * 10
ODD = [
    None,
    True,
    7,
    -1.5,
    10**30,
    "",
    "x",
    "\0",
    "\ud83d",
    [],
    [None],
    ["x"],
    [[]],
    [{}],
    {},
    {"type": "x"},
    {"type": []},
]
RECALL = {"name": "memory_recall", "arguments": '{"query": "kiln"}'}
ASKED = {
    "role": "user",
    "name": "Mira",
    "id": "1",
    "at": "2026-01-01",
    "content": [{"type": "text", "text": "Hi"}],
}
CALLS = {
    "openai": {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "t", "type": "function", "function": RECALL}],
    },
    "responses": {"type": "function_call", "call_id": "t", **RECALL},
    "anthropic": {
        "role": "assistant",
        "content": [
            {"type": "thinking", "thinking": "Hm.", "signature": "s"},
            {"type": "tool_use", "id": "t", "name": "memory_recall", "input": {"query": "kiln"}},
        ],
    },
}
PICTURE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
RESULTS = {
    "openai": {"role": "tool", "tool_call_id": "t", "content": "None."},
    "responses": {"type": "function_call_output", "call_id": "t", "output": "None."},
    "anthropic": {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": "t", "content": [PICTURE]}],
    },
}
REPLIES = {
    "openai": {"id": "r", "choices": [{"message": CALLS["openai"]}], "usage": {"prompt_tokens": 9}},
    "responses": {"id": "r", "output": [CALLS["responses"]], "usage": {"input_tokens": 9}},
    "anthropic": {"id": "r", **CALLS["anthropic"], "usage": {"input_tokens": 9}},
}


@pytest.fixture
def location(path):
    return str(path)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def damaged(body, chance):
    body = copy.deepcopy(body)
    holder, key = chance.choice(list(places(body)))
    if chance.random() < 0.2:
        del holder[key]
    else:
        holder[key] = chance.choice(ODD)
    return body


@pytest.mark.parametrize("dialect", list(CALLS))
def test_a_damaged_message_or_reply_is_never_a_server_error(api, http, dialect):
    chance, failed = random.Random(dialect), []
    messages = [ASKED, CALLS[dialect], RESULTS[dialect]]
    for number in range(ROUNDS):
        headers = {"Content-Type": "application/json", "X-Backstory-Space": str(number)}
        receipt = api.using(headers).post("context", messages="Hi", dialect=dialect)["receipt"]["id"]
        bodies = {
            "record": {"receipt": receipt, "reply": REPLIES[dialect]},
            "messages": {"messages": messages, "conversation": "added"},
            "context": {
                "messages": messages,
                "dialect": dialect,
                "system": [ASKED["content"][0]],
                "tools": [RECALL],
            },
            "tools/run": {"reply": REPLIES[dialect], "dialect": dialect},
        }
        for route, body in bodies.items():
            sent = json.dumps(damaged(body, chance))
            if http.post(f"/api/{route}", content=sent, headers=headers).status_code >= 500:
                failed.append((route, sent))
    assert failed == []
