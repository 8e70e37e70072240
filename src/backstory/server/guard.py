"""What every request passes first, whichever way in it takes: site, key, rate and size."""

import asyncio
import math
import time
from collections.abc import Callable

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from backstory.memory import Backstory
from backstory.server import callers, credentials, sites
from backstory.server.callers import Caller
from backstory.server.keyring import Keyring
from backstory.server.rates import Rates
from backstory.server.refusals import Refusal, response_for
from backstory.server.settings import ServerSettings

READY = "backstory.ready"
"""In a request's scope: whether the store answered when the request came."""

_PROBES = ("/health", "/ready")
_STATIC = "/inspector/static/"
_UPLOADS = ("/api/import", "/inspector/data/import")
_AT_ONCE = 8


class Guard:
    """ASGI middleware. Behind it, `callers.caller_of` and `callers.memory_for` work on any request.

    Args:
        sign_in: The path of a page that asks for a key. It and the pages' static files then need none.
        refuse_page: The answer to a refused request for a page, or `None` if it is not one.
    """

    def __init__(
        self,
        app: ASGIApp,
        store: Backstory,
        settings: ServerSettings,
        *,
        sign_in: str | None = None,
        refuse_page: Callable[[HTTPConnection, Refusal], Response | None] = lambda request, refusal: None,
    ) -> None:
        self._app = app
        self._store = store
        self._settings = settings
        self._sign_in = sign_in
        self._refuse_page = refuse_page
        self._keyring = Keyring(store._record.database)
        self._rates = Rates()
        self._turnstile = asyncio.Semaphore(_AT_ONCE)
        self._entry: ASGIApp = self._guarded
        if settings.origins:
            self._entry = CORSMiddleware(
                self._guarded,
                settings.origins,
                allow_methods=["*"],
                allow_headers=["*"],
                expose_headers=["*"],
            )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._entry(scope, receive, send)
        elif scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        else:
            await send({"type": "websocket.close"})

    async def _guarded(self, scope: Scope, receive: Receive, send: Send) -> None:
        limit = self._settings.upload_bytes if scope["path"] in _UPLOADS else self._settings.body_bytes
        try:
            await self._admit(scope)
            length = Headers(scope=scope).get("content-length", "")
            _check_size(int(length) if length.isdecimal() else 0, limit)
        except Refusal as refusal:
            response = self._refuse_page(HTTPConnection(scope), refusal) or response_for(refusal)
            await response(scope, receive, send)
            return
        # A burst goes in over several turns of the loop, and streams flow between them.
        async with self._turnstile:
            await asyncio.sleep(0)
        await self._app(scope, _limited(receive, limit), _private(send))

    async def _admit(self, scope: Scope) -> None:
        secret, scope["headers"] = credentials.take(scope["headers"])
        headers, method, path = Headers(scope=scope), scope["method"], scope["path"]
        sites.check_origin(headers, method, self._settings.origins)
        if path != "/health" or not self._is_public(method, path):
            scope[READY] = await self._keyring.refresh()
        scope[credentials.SCOPE_KEY] = self._keyring
        if not self._keyring.required:
            sites.check_host(headers, self._settings.hosts)
            _check_peer(scope)
            caller = Caller(self._store, self._settings)
        elif key := secret and self._keyring.find(secret):
            caller = Caller(self._store, self._settings, key.id, key.user)
        elif self._is_public(method, path):
            return
        elif secret:
            raise callers.no_key("the key is unknown or revoked; make another with `backstory keys create`")
        else:
            raise callers.no_key()
        scope[callers.SCOPE_KEY] = caller
        if not self._is_public(method, path):
            self._check_rate(caller)

    def _is_public(self, method: str, path: str) -> bool:
        if path == self._sign_in:
            return method in ("GET", "POST")
        if path in _PROBES:
            return method in ("GET", "HEAD")
        return method == "GET" and self._sign_in is not None and path.startswith(_STATIC)

    def _check_rate(self, caller: Caller) -> None:
        rate = self._settings.rate if caller.user is None else self._settings.user_rate
        if wait := math.ceil(self._rates.wait(caller.key, rate, time.monotonic())):
            message = f"the limit is {rate:,} requests a minute; try again in {wait} s"
            raise Refusal(429, message, {"Retry-After": str(wait)})


def _check_peer(scope: Scope) -> None:
    """`serve` will not listen elsewhere without keys, but a reverse proxy can bring callers from afar."""
    if (peer := scope.get("client")) and not sites.is_loopback(peer[0]):
        raise Refusal(403, "a server without keys answers only its own machine; run `backstory keys create`")


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Refusal(413, f"the request's body is over the limit of {limit:,} bytes; shorten or split it")


def _limited(receive: Receive, limit: int) -> Receive:
    """A chunked body states no length."""
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        _check_size(size, limit)
        return message

    return counting


def _private(send: Send) -> Send:
    """All users share each URL, so a cache on the way must not keep an answer unless its route says so."""

    async def marking(message: Message) -> None:
        if message["type"] == "http.response.start":
            message.setdefault("headers", [])
            headers = MutableHeaders(scope=message)
            headers.setdefault("cache-control", "no-store")
            headers.setdefault("x-content-type-options", "nosniff")
        await send(message)

    return marking
