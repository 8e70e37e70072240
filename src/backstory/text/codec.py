"""Text and JSON as UTF-8 bytes, with lone surrogates kept."""

import json
from typing import Any

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_decode = json.JSONDecoder().raw_decode


def to_bytes(text: str) -> bytes:
    # Clients do send half of an emoji, and the record keeps text as it came.
    return text.encode("utf-8", "surrogatepass")


def from_bytes(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def to_json(value: object) -> bytes:
    return to_bytes(_encode(value))


def from_json(data: bytes) -> Any:
    """Read what `to_json` wrote, which has no white space to skip."""
    value, end = _decode(text := from_bytes(data))
    if end < len(text):
        raise ValueError("there is more after the JSON value")
    return value
