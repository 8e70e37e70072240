"""Parse and check the caller's messages, system prompt and tools."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from backstory import limits
from backstory.chat import annotations, controls, parser
from backstory.chat.dialects import Dialect
from backstory.chat.parse_cache import Memo, ParsedList
from backstory.chat.parser import ParsedMessage
from backstory.errors import InputError
from backstory.records import Json
from backstory.text.codec import to_json
from backstory.text.redactor import Redactor


@dataclass(frozen=True)
class History:
    dialect: Dialect
    leading: list[Json]
    system: Any
    tools: list[Any] | None
    messages: list[Json]
    """As the caller wrote them, secrets and all, less Backstory's own blocks."""
    parsed: list[ParsedMessage]
    """The same messages, as the record would keep them."""
    cacheable: ParsedList
    memos: dict[int, Memo]
    """By the `id` of one of `messages`. A message that is trimmed or added to is another object, and has none."""


def read(
    messages: object,
    dialect: Dialect,
    system: Any,
    tools: Any,
    redact: Redactor,
    parse: Callable[[Sequence[Any], Redactor], ParsedList],
    *,
    whole: bool,
    metadata: Json | None = None,
) -> History:
    """If the list is not `whole`, the provider holds what came before it, and it may open with a tool's result."""
    given, annotated = annotations.split(parser.listed(messages), redact, strict=False)
    cacheable = parse(given, redact)
    read = annotations.applied(cacheable.messages, annotated, metadata or {})
    kept = [
        (position, sent, parsed)
        for position, (message, parsed, entry) in enumerate(zip(given, read, cacheable.entries, strict=True))
        if (sent := message if entry else _as_sent(parser.as_dict(message), parsed, dialect)) is not None
    ]
    leading = [
        sent for _, sent, _ in takewhile(lambda k: k[2].origin == "application" and "role" in k[1], kept)
    ]
    del kept[: len(leading)]
    if whole:
        kept = _from_a_whole_round(kept)
        _check_rounds(kept)
    if all(parsed.aside for _, _, parsed in kept) or (whole and all(d.origin != "user" for _, _, d in kept)):
        parser.read_all(given, redact)  # A mistyped role or field is the likelier cause.
        raise InputError("the messages hold nothing from the user; add the new message to the list")
    leading, system = dialect.opening(leading, _checked_system(system))
    memos = {id(sent): entry.memo for position, sent, _ in kept if (entry := cacheable.entries[position])}
    sent_messages, parsed_messages = [m for _, m, _ in kept], [d for _, _, d in kept]
    return History(
        dialect, leading, system, _checked_tools(tools), sent_messages, parsed_messages, cacheable, memos
    )


def _as_sent(written: Json, parsed: ParsedMessage, dialect: Dialect) -> Json | None:
    """The message without what is for Backstory or from it; `None` if that is all of it."""
    if written == parsed.message:
        return written
    ours = ("at", "id") if parsed.key is not None and not dialect.message_ids else ("at",)
    written = {name: value for name, value in written.items() if name not in ours}
    sent = parser.unmarked(written, results=False) if parsed.role == "user" else written
    return sent if sent.get("content") or not written.get("content") else None


def _from_a_whole_round(kept: list[tuple[int, Json, ParsedMessage]]) -> list[tuple[int, Json, ParsedMessage]]:
    """A client that trims its history by count can leave results at the front whose call is gone."""
    first = next((index for index, (_, _, parsed) in enumerate(kept) if parsed.origin == "user"), 0)
    calls = {call for _, _, parsed in kept[:first] for call in parsed.calls}
    if all(calls.issuperset(parsed.results) for _, _, parsed in kept[:first]):
        return kept
    return [each for each in kept[:first] if controls.kind(each[2]) and not each[2].calls] + kept[first:]


def _check_rounds(kept: Sequence[tuple[int, Json, ParsedMessage]]) -> None:
    """Only function calls are checked. How other kinds of item pair up is for the provider to judge."""
    called: set[str] = set()
    waiting: dict[str, int] = {}
    for position, message, parsed in kept:
        if not (waiting or parsed.calls or parsed.results):
            continue
        for result in parsed.results:
            if result not in called and _is_function_item(message):
                raise InputError(
                    f"messages[{position}] is the result of tool call {result!r:.80}, but no earlier message "
                    "makes that call; keep a call and its results together"
                )
            waiting.pop(result, None)
        if not parsed.results and (parsed.origin == "tool" or "tool_call_id" in message):
            waiting.clear()  # It may answer any of them.
        if waiting and parsed.origin == "user":
            call, asked = waiting.popitem()
            raise InputError(
                f"messages[{asked}] makes tool call {call!r:.80}, but the user speaks again before its "
                "result; add the result, or remove the call"
            )
        called.update(parsed.calls)
        if parsed.calls and _is_function_item(message) and not message.get("async"):
            waiting |= dict.fromkeys(parsed.calls, position)


def _is_function_item(message: Json) -> bool:
    return "role" in message or str(message.get("type")).startswith(("function_call", "custom_tool_call"))


def _checked_system(system: Any) -> Any:
    if isinstance(system, list | tuple):
        return _checked_json(list(system), "system")
    if system is None:
        return None
    return limits.checked_text(system, "system", limits.MESSAGE_CHARACTERS, empty=True) or None


def _checked_tools(tools: Any) -> list[Any] | None:
    if tools is not None and not isinstance(tools, list | tuple):
        raise InputError(
            f"tools must be a list of the provider's tool definitions, not {type(tools).__name__}"
        )
    return _checked_json(list(tools), "tools") if tools else None


def _checked_json(items: list[Any], what: str) -> list[Any]:
    try:
        size = len(to_json(items))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{what} must be plain JSON data ({error})") from None
    limits.within(size, limits.MESSAGE_CHARACTERS, what)
    if not all(isinstance(item, dict) for item in items):
        raise InputError(f"each item of {what} must be a dict")
    return items
