"""Recovers when Anthropic refuses thinking because what came before it has changed.

Windows only grow, so this is rare. It happens when a turn went through without memory: its request lacked
the blocks that earlier thinking was bound to, and its own thinking is bound to a request without them.
"""

from collections import OrderedDict
from typing import Any

from backstory.records import Json

_REFUSAL = "bound to a different conversation"
_SEALS = {"thinking": "signature", "redacted_thinking": "data"}
_KEPT = 100_000


def is_refusal(error: Json) -> bool:
    return _REFUSAL in str(error.get("message"))


def seals(messages: list[Any]) -> set[int]:
    """A number for each block of thinking."""
    return {seal for message in messages for seal in map(_seal, _blocks(message)) if seal is not None}


def without(messages: list[Any], refused: set[int]) -> list[Any]:
    kept = []
    for message in messages:
        blocks = [block for block in _blocks(message) if _seal(block) not in refused]
        if len(blocks) == len(_blocks(message)):
            kept.append(message)
        elif blocks:
            kept.append(message | {"content": blocks})
    return kept


class Refused:
    """The thinking that was stripped once. Putting it back would invalidate all the thinking done since."""

    def __init__(self) -> None:
        self._seals: OrderedDict[int, None] = OrderedDict()

    def among(self, messages: list[Any]) -> set[int]:
        return seals(messages) & self._seals.keys() if self._seals else set()

    def add(self, refused: set[int]) -> None:
        self._seals |= dict.fromkeys(refused)
        while len(self._seals) > _KEPT:
            self._seals.popitem(last=False)


def _blocks(message: Any) -> list[Any]:
    return (
        content if isinstance(message, dict) and isinstance(content := message.get("content"), list) else []
    )


def _seal(block: Any) -> int | None:
    field = _SEALS.get(str(block.get("type"))) if isinstance(block, dict) else None
    return hash(str(block.get(field))) if field else None
