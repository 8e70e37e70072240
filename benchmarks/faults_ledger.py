"""Writes whose content follows from their names, so that a store can be checked against a list of names."""

import json
import random
from dataclasses import dataclass, field
from typing import Any

from backstory import Backstory, Memory

USERS = ("ayla", "bruno", "chidi")


def open_store(location: str, **options: Any) -> Backstory:
    settings: dict[str, Any] = {"background": False, "embeddings": None, "daily_tokens": 10**12}
    return Backstory(location, **settings | {"llm": scripted_model} | options)


def scripted_model(messages: list[dict[str, Any]]) -> str:
    """Proposes one note for each message, so that a lost or repeated job shows in the notes."""
    fields = {"subject": "user", "attribute": "owns"}
    said = json.loads(messages[-1]["content"])
    return json.dumps({"notes": [{"quote": s, "text": s, "value": s.split()[-1], **fields} for s in said]})


def tag(name: str) -> str:
    """A word that shares no part or stem with another write's."""
    return "".join(random.Random(name).choices("bcfhkmnpqrtvwxz", k=14))


def batch(name: str) -> list[dict[str, str]]:
    """One message from the user, and up to 30 from the assistant: enough to write index segments often."""
    replies = range(random.Random(name).randint(0, 30))
    return [
        {"id": "first", "role": "user", "content": f"I own the crate {tag(name)}"},
        *(
            {"id": str(n), "role": "assistant", "content": f"Shelf {n} has room for {tag(name)}"}
            for n in replies
        ),
    ]


def owner(store: Backstory, name: str) -> Memory:
    return store.user(random.Random(name).choice(USERS))


def write(store: Backstory, name: str) -> None:
    owner(store, name).add(batch(name), conversation=name)


@dataclass
class Ledger:
    begun: set[str] = field(default_factory=set)
    acknowledged: set[str] = field(default_factory=set)

    def write(self, store: Backstory, name: str) -> None:
        self.begun.add(name)
        write(store, name)
        self.acknowledged.add(name)

    def audit(self, store: Backstory) -> dict[str, int]:
        """Counts of what is wrong, all of which should be 0. It finishes the jobs and retries the writes."""
        wrong = dict.fromkeys(("lost", "half written", "wrong after a retry", "not searchable"), 0)
        for name in sorted(self.begun):
            memory, expected = owner(store, name), [message["content"] for message in batch(name)]
            held = _texts(memory, name)
            wrong["lost"] += name in self.acknowledged and held != expected
            wrong["half written"] += held not in ([], expected)
            if name not in self.acknowledged:
                write(store, name)
                wrong["wrong after a retry"] += _texts(memory, name) != expected
            hits = memory.search(tag(name), kind="message", limit=len(expected))
            wrong["not searchable"] += sorted(hit.text for hit in hits) != sorted(expected)
        left = store.catch_up(retry=True)
        notes = [note for user in USERS for note in store.user(user).notes()]
        noted = [note.text.split()[-1] for note in notes if len(note.sources) == 1]
        return wrong | {
            "stray messages": abs(store.status().messages - self.messages(self.begun)),
            "jobs left": len(left),
            "notes missing": len(set(map(tag, self.begun)).difference(noted)),
            "notes repeated": store.status().notes - len(set(noted)),
        }

    @staticmethod
    def messages(names: set[str]) -> int:
        return sum(len(batch(name)) for name in names)


def _texts(memory: Memory, conversation: str) -> list[str]:
    return [message["content"] for message in memory.history(conversation)]
