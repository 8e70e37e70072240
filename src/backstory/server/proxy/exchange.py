"""One proxied chat: a `Turn`, with a time limit on memory, and its warnings in the response's headers."""

import json
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from prometheus_client import Counter, Histogram
from starlette.requests import Request

from backstory import limits
from backstory.chat.dialects import Dialect
from backstory.errors import InputError, StoreError
from backstory.memory import Backstory
from backstory.records import Json
from backstory.server import callers
from backstory.server.access_log import without_text
from backstory.server.metrics import SECONDS, Metrics
from backstory.server.proxy import answers, budgets, clients, scopes
from backstory.server.proxy.answers import Answer
from backstory.server.proxy.providers import Providers
from backstory.server.proxy.threads import Threads
from backstory.server.settings import ServerSettings
from backstory.turn import ChatRequest, Policy, Turn, events
from backstory.turn.turn import SKIPPED

log = logging.getLogger(__name__)

_WARNING_CHARACTERS = 1_000


class Proxy:
    """What a server's chats share."""

    def __init__(self, store: Backstory, settings: ServerSettings, metrics: Metrics) -> None:
        self.settings = settings
        self.providers = Providers(settings.upstreams)
        self.sessions = clients.Sessions()
        self.owner = scopes.Owner(store)
        self.threads = Threads(settings.memory_seconds, store._wiring.worker.quiet)
        registry = metrics.registry
        self.chats = Counter("backstory_chats", "Chats, by what memory did.", ["memory"], registry=registry)
        self.retries = Counter("backstory_chat_retries", "Second attempts.", ["cause"], registry=registry)
        self.seconds = Histogram(
            "backstory_window_seconds", "Time to build a chat's window.", buckets=SECONDS, registry=registry
        )

    async def close(self) -> None:
        await self.threads.close()
        await self.providers.close()


class ProxiedChat:
    def __init__(self, proxy: Proxy, request: Request, dialect: Dialect, raw: bytes) -> None:
        self._proxy, self._request, self._raw = proxy, request, raw
        self._warnings: list[str] = []
        # No method, since the turn keeps it: a cycle would hold the whole request until a full collection.
        self._warn = partial(_warn, self._warnings)
        self._destination = proxy.providers.destination(request)
        chat, key = (
            ChatRequest(dialect, events.parsed(raw) or {}, request.scope["path"]),
            callers.caller_of(request).key,
        )
        client = clients.recognise(request.headers, chat)
        self._client = client = proxy.sessions.placed(client, key, has_tools=bool(chat.tools))
        memory = scopes.memory_for(
            request, client, client.device or dialect.end_user(chat.body) or client.user
        )
        named = callers.header(request, "Conversation")
        conversation = (
            client.conversation if named is None else limits.checked_name(named, "X-Backstory-Conversation")
        )
        self._thread = callers.flag(request, "Thread")
        if self._thread and conversation is None:
            raise InputError("X-Backstory-Thread needs the conversation's id in X-Backstory-Conversation")
        self._turn = Turn(
            memory,
            replace(budgets.POLICY, thread=self._thread),
            chat,
            conversation,
            self._warn,
            scripted=client.scripted,
        )

    async def answer(self) -> Answer:
        self._proxy.chats.labels(await self._prepare()).inc()
        answer = await self._ask()
        try:
            while answer.error and (again := await self._recover(answer.error)):
                self._turn = again
                self._proxy.retries.labels(again.remedies[-1]).inc()
                await answer.close()
                answer = await self._ask()
            if self._turn.context:
                await answer.record_with(self._record)
        except BaseException:
            await answer.close()
            raise
        answer.headers += self._headers()
        return answer

    async def _prepare(self) -> str:
        """Returns what memory did, as the metrics name it."""
        if not self._turn.request.body:
            self._warn(f"{SKIPPED}: the body is not an uncompressed JSON object")
            return "failed"
        if self._client.aside or not self._turn.needs_memory:
            return "not needed"
        chat, authorization = self._turn.request, self._request.headers.get("authorization")
        settings = self._proxy.settings
        window = await budgets.window(self._destination.upstream, chat, authorization)
        policy, warning = budgets.policy(chat, window, settings.budget, agent=bool(self._client.agent))
        policy = replace(policy, profile=settings.profile, gate=settings.gate)
        if warning:
            self._warn(warning)
        began = time.perf_counter()
        try:
            self._turn = await self._proxy.threads.run(partial(self._prepared, policy, window))
        except TimeoutError:
            self._late(SKIPPED)
        except policy.tolerates as error:
            self._warn(SKIPPED, error)
        self._proxy.seconds.observe(time.perf_counter() - began)
        return "used" if self._turn.context else "failed"

    def _prepared(self, policy: Policy, window: int | None) -> Turn:
        memory = self._proxy.owner.settled(self._request, self._client, self._turn.memory)
        turn = replace(self._turn, memory=memory, policy=replace(policy, thread=self._thread)).prepare()
        if policy.trim == "never" and turn.context and window and turn.context.tokens > window:
            self._warn(
                f"the request has about {turn.context.tokens:,} tokens, but the model's context window is "
                f"{window:,}; tell the client so, or load the model with a larger window"
            )
        return turn

    async def _ask(self) -> Answer:
        chat = self._turn.outgoing
        raw = self._raw if chat is self._turn.request else _encoded(chat.body)
        response = await self._destination.send(self._request, raw, readable=True)
        return await answers.watched(response, chat.dialect, chat.streamed)

    async def _recover(self, error: Json) -> Turn | None:
        if self._turn.context:
            try:
                return await self._proxy.threads.run(partial(self._turn.recover, error))
            except TimeoutError:
                self._late("the window was not built again")
        return replace(self._turn, context=None).recover(error)  # With no window, this needs no store.

    def _record(self, read: Callable[[], Json | None]) -> Awaitable[None]:
        return self._proxy.threads.finish(lambda: self._turn.record(read()))

    def _late(self, what: str) -> None:
        self._warn(f"{what}: it took more than {self._proxy.threads.seconds:g} s")

    def _headers(self) -> list[tuple[bytes, bytes]]:
        receipt = self._turn.context.receipt if self._turn.context else None
        headers = [(b"x-backstory-receipt", receipt.id.encode())] if receipt else []
        if warnings := dict.fromkeys([*self._warnings, *(receipt.warnings if receipt else ())]):
            printable = " | ".join(warnings).encode("unicode_escape")
            headers.append((b"x-backstory-warning", printable[:_WARNING_CHARACTERS].strip()))
        return headers


def _warn(warnings: list[str], what: str, error: Exception | None = None) -> None:
    """The caller may see their own words but not where the store is, and the log the reverse."""
    if error is None:
        shown = logged = ""
    elif isinstance(error, InputError):
        shown, logged = f": {error}", ": the messages could not be read"
    elif isinstance(error, StoreError):
        shown, logged = ": the store is unavailable", f": {error}"
    else:
        shown, logged = ": it failed, and the server's log says where", f": {without_text(error)}"
    warnings.append(what + shown)
    log.warning("%s", what + logged)


def _encoded(body: Json) -> bytes:
    # This turns a lone surrogate back into the JSON escape that it came as.
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")
