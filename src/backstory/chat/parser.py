"""Parse a chat message: its role, text, tool calls and fingerprint.

The three dialects' shapes do not collide, so one reader serves them all, and `add` needs no dialect.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from itertools import zip_longest
from typing import Any, NamedTuple

from backstory import limits, times
from backstory.chat import marks
from backstory.errors import InputError
from backstory.records import Json, Origin
from backstory.text import boilerplate, wrappers
from backstory.text.codec import to_bytes, to_json
from backstory.text.redactor import NO_RULES, Redactor, Rules

ORIGINS: dict[str, Origin] = {
    "user": "user",
    "assistant": "assistant",
    "system": "application",
    "developer": "application",
    "tool": "tool",
    "function": "tool",
}
TEXT_BLOCKS = frozenset({"text", "input_text", "output_text"})
TEXT_OUTPUTS = frozenset({"function_call_output", "custom_tool_call_output"})
REFERENCE = "item_reference"
THINKING_BLOCKS = frozenset({"thinking", "redacted_thinking", "reasoning"})

_PLAIN_FIELDS = frozenset({"role", "content", "name", "at", "id"})
_HINTS = frozenset({"cache_control", "prompt_cache_breakpoint"})
# Local servers put reasoning at the start of the reply, and clients drop it when they resend.
_INLINE_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)


class ParsedMessage(NamedTuple):
    """A message that has been read, and not yet recorded."""

    message: Json
    """As the record keeps it: without secrets, Backstory's blocks, `at` or the retry key."""
    role: str
    origin: Origin
    speaker: str | None
    text: str
    identity: str
    """What makes it the same message when it is sent again, in any form. Hashed, this is its fingerprint."""
    aside: bool = False
    """Whether clients may change or drop it without meaning an edit: system text, or thinking alone."""
    calls: tuple[str, ...] = ()
    results: tuple[str, ...] = ()
    at: datetime | None = None
    key: str | None = None
    dated: bool = True
    earlier: tuple[str, ...] = ()
    """Its other identities, under rules of redaction that a store may have had before."""
    metadata: Json | None = None
    scripted: bool = False
    """Whether the application wrote it in the user's or the assistant's role. It is stored as the application's."""
    boilerplate: frozenset[str] = frozenset()
    """The lines that its client adds to nearly every message, as far as they are known."""

    @property
    def words(self) -> str:
        """The text; of a user's message, only what the person wrote. Queries, rules and quotes come from this."""
        if self.origin != "user":
            return self.text
        return boilerplate.remove(unwrapped(self.message), self.boilerplate)

    @property
    def digest(self) -> str:
        """Of a tool's output: names the whole of it, even after it is shortened."""
        return self.identity.rpartition("\0")[2]

    def blank(self) -> "ParsedMessage":
        """Only the fingerprint, which is all that is kept of something forgotten."""
        return self._replace(message={}, speaker=None, text="", metadata=None)


def listed(messages: object) -> list[Any]:
    """The messages of a call that takes a string, one message or several."""
    if isinstance(messages, str | Mapping) or hasattr(messages, "model_dump"):
        return [messages]
    if isinstance(messages, bytes) or not isinstance(messages, Iterable):
        raise InputError(f"messages must be a string or a list of dicts, not {type(messages).__name__}")
    found = list(messages)
    limits.within(len(found), limits.MESSAGES_PER_CALL, "the list", "messages")
    return found


def read_all(
    messages: Iterable[object],
    redact: Redactor,
    *,
    strict: bool = True,
    known: Iterable[ParsedMessage | None] = (),
) -> list[ParsedMessage]:
    """`known` has, by position, any that have been read already."""
    found = []
    for position, (message, parsed) in enumerate(zip_longest(messages, known)):
        try:
            found.append(parsed or read(message, redact, strict=strict))
        except InputError as error:
            raise type(error)(f"messages[{position}]: {error}") from None
    return found


def read(message: object, redact: Redactor, *, strict: bool = True) -> ParsedMessage:
    """Unless `strict`, a shape that we do not know is taken for a provider's extension, and not for a mistake."""
    given = as_dict(message)
    parsed = _read(given, NO_RULES, strict)
    plain = parsed.message == plain_message(parsed.role, parsed.speaker, parsed.text)
    if all(map(redact.ignores, (parsed.text, parsed.speaker or "") if plain else [parsed.message])):
        return parsed
    parsed = _read(given, Rules(redact, redact.rules.field), strict)
    earlier = {_read(given, rules, strict).identity for rules in redact.earlier} - {parsed.identity}
    return parsed._replace(earlier=tuple(earlier))


def _read(given: Json, redact: Rules, strict: bool) -> ParsedMessage:
    if _is_setting(given) or (not strict and _is_unknown(given)):
        _check_size(given)
        return ParsedMessage(
            redact.everywhere(given), "system", "application", None, "", "system\0", aside=True
        )
    at = times.optional(given["at"], "'at'") if "at" in given else None
    role, content, speaker = given.get("role"), given.get("content"), given.get("name")
    # In an item of the Responses API, `id` is the provider's and must go back to it.
    key = None if "type" in given else given.get("id")
    if key is not None:
        key = limits.checked_name(str(key) if type(key) is int else key, "'id'")
    if role is None and isinstance(given.get("type"), str) and given["type"] != "message":
        speaker = None
    elif not isinstance(role, str) or role not in ORIGINS:
        raise InputError(f"the role is {role!r:.40}; use one of {', '.join(ORIGINS)}")
    if speaker is not None:
        speaker = (
            redact.text(limits.checked_text(speaker, "'name'", limits.NAME_CHARACTERS, empty=True)) or None
        )

    # Nearly every message is plain text, which is read several times faster this way.
    if role in ("user", "assistant") and isinstance(content, str) and given.keys() <= _PLAIN_FIELDS:
        limits.within(len(content), limits.MESSAGE_CHARACTERS, "the message")
        text = redact.text(marks.strip(content))
        if said := _said(role, text):
            plain = plain_message(role, speaker, text)
            return ParsedMessage(
                plain, role, ORIGINS[role], speaker, text, f"{role}\0{said}", False, (), (), at, key
            )

    kept = {name: value for name, value in given.items() if name != "at" and (name != "id" or key is None)}
    _check_size(kept)
    return _interpret(redact.everywhere(unmarked(kept, results=True)), speaker, strict)._replace(
        at=at, key=key
    )


def _is_setting(message: Json) -> bool:
    """A system or developer message that has settings in place of content."""
    return (
        message.get("role") in ("system", "developer")
        and message.get("content") is None
        and ("output_config" in message or message.get("type", "message") != "message")
    )


def _is_unknown(message: Json) -> bool:
    role, content = message.get("role"), message.get("content")
    if role is None:
        return bool(message) and message.get("type") is None and content is None
    if role in ("user", "system", "developer", "tool") and content is None:
        return not message.keys() <= _PLAIN_FIELDS | {"type"}
    return isinstance(role, str) and role not in ORIGINS


def is_reference(item: Json) -> bool:
    """Whether it points at an item that the provider holds. Such an item may omit its `type`."""
    return item.get("type") == REFERENCE or (
        "id" in item and {k for k, v in item.items() if v is not None} == {"id"}
    )


def unwrapped(message: Json) -> str:
    """The text of a user's message, less the wrappers that can be told from this message alone."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return wrappers.unwrap([content])
    texts = (block.get("text") for block in content if block.get("type", "text") in TEXT_BLOCKS)
    return wrappers.unwrap(text for text in texts if isinstance(text, str))


def plain_message(role: str, speaker: str | None, text: str) -> Json:
    return {"role": role, "content": text, "name": speaker} if speaker else {"role": role, "content": text}


def as_dict(message: object) -> Json:
    """A message as plain data. Applications put the SDKs' own objects in their histories, at either level."""
    if isinstance(message, str):
        return {"role": "user", "content": message}
    if isinstance(message, dict) and isinstance(message.get("content"), str) and "tool_calls" not in message:
        return message
    found = _plain(message)
    if not isinstance(found, dict):
        raise InputError(f"a message must be a dict with 'role' and 'content', not {type(message).__name__}")
    for name in ("content", "tool_calls"):
        if isinstance(found.get(name), list | tuple):
            found = {**found, name: [_plain(item) for item in found[name]]}
    return found


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude_none=True)
    return dict(value) if isinstance(value, Mapping) else value


def strings(value: Any) -> Iterator[str]:
    """Every string in a message, apart from its roles and kinds of block."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        items = (
            [item for name, item in value.items() if name not in ("role", "type")]
            if isinstance(value, dict)
            else value
        )
        for item in items:
            yield from strings(item)


def unmarked(message: Json, *, results: bool) -> Json:
    """`message` without Backstory's blocks; with `results`, also those that its memory tools returned."""
    for name in ("content", "output"):
        content = message.get(name)
        if isinstance(content, str):
            message = {**message, name: marks.strip(content)}
        elif isinstance(content, list):
            blocks = (_unmarked_block(block, results) for block in content)
            message = {**message, name: [block for block in blocks if block is not _NOTHING]}
    return message


_NOTHING = object()


def _unmarked_block(block: Any, results: bool) -> Any:
    if not isinstance(block, dict):
        return block
    if results and block.get("type") == "tool_result":
        return unmarked(block, results=False)
    text = block.get("text")
    if isinstance(text, str) and (stripped := marks.strip(text)) != text:
        return {**block, "text": stripped} if stripped else _NOTHING
    return block


def _check_size(message: Json) -> None:
    if isinstance(content := message.get("content"), str):
        limits.within(len(content), limits.MESSAGE_CHARACTERS, "the message")
    try:
        size = len(to_json(message))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"the message is not plain JSON data ({error})") from None
    limits.within(size, limits.MESSAGE_CHARACTERS_WITH_ATTACHMENTS, "the message, with its attachments,")


@dataclass
class _Content:
    strict: bool
    texts: list[str] = field(default_factory=list)
    media: list[str] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)

    def take(self, content: object) -> None:
        if isinstance(content, str):
            self.texts.append(content)
        elif isinstance(content, list):
            for block in content:
                self._take_block(block)
        elif content is not None:
            raise InputError(f"content must be a string or a list of blocks, not {type(content).__name__}")

    def _take_block(self, block: object) -> None:
        if not self.strict and isinstance(block, dict) and block and "type" not in block:
            block = {"type": "text" if isinstance(block.get("text"), str) else "", **block}
        if not isinstance(block, dict) or not isinstance(kind := block.get("type"), str):
            raise InputError("each block of the content must be a dict with a 'type'")
        if kind in TEXT_BLOCKS or kind == "refusal":
            self.texts.append(_string(block, "refusal" if kind == "refusal" else "text"))
        elif kind == "tool_use":
            self.calls.append(_string(block, "id"))
        elif kind == "tool_result":
            self.results.append(_string(block, "tool_use_id"))
            self.take(block.get("content"))
        elif kind not in THINKING_BLOCKS:
            self.take_unknown(block)

    def take_unknown(self, block: Json) -> None:
        essence = {str(name): value for name, value in block.items() if name not in _HINTS and value}
        self.media.append(_digest(json.dumps(essence, sort_keys=True)))


def _interpret(message: Json, speaker: str | None, strict: bool) -> ParsedMessage:
    content = _Content(strict)
    role = _take_chat_message(message, content) if message.get("role") else _take_item(message, content)
    origin = "tool" if content.results else ORIGINS[role]
    text = "\n".join(content.texts)
    limits.within(len(text), limits.MESSAGE_CHARACTERS, "the message")

    essence = "\0".join([_said(role, text), *content.media])
    if origin == "tool":
        essence = marks.digest_of_cut(text) or _digest(essence)
    identity = "\0".join([role, *content.calls, *content.results, essence])
    aside = origin == "application" or (origin == "assistant" and not essence and not content.calls)
    return ParsedMessage(
        message, role, origin, speaker, text, identity, aside, tuple(content.calls), tuple(content.results)
    )


def _said(role: str, text: str) -> str:
    return (_INLINE_THINKING.sub("", text) if role == "assistant" and "</think>" in text else text).strip()


def _take_chat_message(message: Json, content: _Content) -> str:
    role: str = message["role"]
    if message.get("content") is None and role not in ("assistant", "function"):
        raise InputError(f"a {role} message needs 'content'")
    if role == "assistant" and message.keys() <= _PLAIN_FIELDS - {"content"}:
        raise InputError("an assistant message needs 'content' or 'tool_calls'")
    content.take(message.get("content"))
    if isinstance(message.get("refusal"), str):
        content.take(message["refusal"])
    calls = message.get("tool_calls") or []
    if not isinstance(calls, list) or not all(isinstance(call, dict) for call in calls):
        raise InputError("'tool_calls' must be a list of dicts")
    content.calls += [_string(call, "id") for call in calls]
    if isinstance(message.get("function_call"), dict):
        content.calls.append(_string(message["function_call"], "name"))
    if role in ("tool", "function"):
        answers = message.get("tool_call_id" if role == "tool" else "name")
        content.results += [answers] if isinstance(answers, str) else []
    return role


def _take_item(item: Json, content: _Content) -> str:
    """An item of the Responses API that is not a message."""
    kind, call = item["type"], item.get("call_id")
    if kind == REFERENCE:
        return "system"  # Nobody says it: the application points at something that the provider holds.
    if kind.endswith(("_output", "_response")):
        content.results += [call] if isinstance(call, str) else []
        output = item.get("output")
        if isinstance(output, str) or kind in TEXT_OUTPUTS:
            content.take(output)
        else:
            content.take_unknown(item)
        return "tool"
    if isinstance(call, str):
        content.calls.append(call)
    elif kind == "function_call":
        raise InputError("a function_call needs a 'call_id'")
    elif kind not in THINKING_BLOCKS:
        content.take_unknown(item)
    return "assistant"


def _string(block: Json, name: str) -> str:
    if not isinstance(value := block.get(name), str):
        raise InputError(f"a {block.get('type', 'tool call')!s:.40} block needs {name!r}, as a string")
    return value


def _digest(text: str) -> str:
    return hashlib.blake2b(to_bytes(text), digest_size=8).hexdigest()
