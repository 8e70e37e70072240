"""Memory for an `openai` client: Chat Completions and Responses."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from backstory.adapters._exchange import Chat, Exchange
from backstory.adapters._turns import AnyMemory, Budget, synchronous
from backstory.errors import InputError
from backstory.extras import extra
from backstory.records import DialectName

with extra("openai"):
    from openai import AsyncOpenAI, NotGiven, Omit, OpenAI

__all__ = ["wrap"]

_Client = TypeVar("_Client", bound=OpenAI | AsyncOpenAI)
_DIALECTS: dict[str, DialectName] = {"/chat/completions": "openai", "/responses": "responses"}


def wrap(
    client: _Client,
    memory: AnyMemory,
    *,
    budget: int,
    conversation: str | None = None,
    recall: int | None = None,
) -> _Client:
    """A copy of `client` that builds each request with `memory.context`, and records each finished reply.

    It shares the client's connections, so it is cheap to make one for each user or request.
    """
    if not isinstance(client, OpenAI | AsyncOpenAI):
        raise InputError(f"client must be an OpenAI or an AsyncOpenAI, not {type(client).__name__}")
    chat = Chat(synchronous(memory), Budget(budget, recall), conversation)
    wrapped: _Client = _copy(client, chat)
    return wrapped


def _copy(original: Any, chat: Chat, **options: Any) -> Any:
    """The SDK has no middleware, but all its calls pass through `request`.

    The class's own methods are called, so wrapping a wrapped client replaces its memory.
    """
    client = type(original).copy(original, **options)
    send = partial(type(client).request, client)
    client.request = partial(_arequest if isinstance(client, AsyncOpenAI) else _request, chat, send)
    client.copy = client.with_options = partial(_copy, client, chat)
    return client


def _request(chat: Chat, send: Callable[..., Any], cast_to: Any, options: Any, **more: Any) -> Any:
    exchange = _begin(chat, options)
    if exchange is None:
        return send(cast_to, options, **more)
    unparsed: list[Any] = []
    result = send(cast_to, _rewritten(options, exchange, unparsed), **more)
    if (response := _http_response(result)) is not None:
        exchange.watch(response)
    else:
        _record(exchange, unparsed)
    return result


async def _arequest(chat: Chat, send: Callable[..., Any], cast_to: Any, options: Any, **more: Any) -> Any:
    exchange = await asyncio.to_thread(_begin, chat, options)
    if exchange is None:
        return await send(cast_to, options, **more)
    unparsed: list[Any] = []
    result = await send(cast_to, _rewritten(options, exchange, unparsed), **more)
    if (response := _http_response(result)) is not None:
        await exchange.awatch(response)
    else:
        await asyncio.to_thread(_record, exchange, unparsed)
    return result


def _begin(chat: Chat, options: Any) -> Exchange | None:
    dialect = _DIALECTS.get(options.url.partition("?")[0])
    if dialect is None or options.method != "post" or not isinstance(options.json_data, dict):
        return None
    body = {**options.json_data, **(options.extra_json or {})}
    return chat.begin(dialect, {k: v for k, v in body.items() if not isinstance(v, Omit | NotGiven)})


def _rewritten(options: Any, exchange: Exchange, unparsed: list[Any]) -> Any:
    """`parse` adds the caller's own objects to a reply, so the reply is put in `unparsed` before that."""

    def post_parser(reply: Any) -> Any:
        unparsed.append(reply)
        return options.post_parser(reply) if options.post_parser else reply

    changes = {"json_data": exchange.body, "extra_json": None}
    return options.model_copy(
        update=changes | ({} if exchange.body.get("stream") else {"post_parser": post_parser})
    )


def _http_response(result: Any) -> Any:
    """Of a raw response, or of a stream."""
    found = getattr(result, "http_response", None) or getattr(result, "response", None)
    return found if hasattr(found, "iter_bytes") else None


def _record(exchange: Exchange, unparsed: list[Any]) -> None:
    for reply in unparsed:
        if hasattr(reply, "to_dict"):
            exchange.record(reply.to_dict(mode="json", exclude_none=True, warnings=False))
