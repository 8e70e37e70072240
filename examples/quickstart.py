"""Builds the request for a new message from an invented history. Needs no API key."""

from pathlib import Path

from backstory import Backstory

with Backstory(":memory:") as store:
    memory = store.user("mira")
    memory.load(Path(__file__).with_name("history.jsonl"))

    # A long chat about a trip goes on, and the answer depends on another chat, seven months earlier.
    question = {
        "role": "user",
        "content": "Where should we take Odile to eat? Is there any food she must avoid?",
    }
    context = memory.context(
        [*memory.history("lisbon-trip"), question], budget=750, conversation="lisbon-trip"
    )

    # A real application now calls: client.chat.completions.create(model=..., **context.request)
    for message in context.messages:
        print(f"[{message['role']}]\n{message['content']}\n")

    receipt = context.receipt
    parts = ", ".join(f"{part} {tokens}" for part, tokens in receipt.parts.items())
    print(f"{receipt.tokens} of {receipt.budget} tokens: {parts}")
