"""Runs an app on uvicorn."""

import gc
import signal
import socket
import sys
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp

from backstory.errors import InputError
from backstory.memory import Backstory
from backstory.server import sites
from backstory.server.settings import GRACE_SECONDS
from backstory.store import access

# Longer than load balancers and SDKs keep an idle connection, so that it is never we who close one in use.
_KEEP_ALIVE_SECONDS = 75
_DESCRIPTORS = 10_000


def listen(store: Backstory, host: str, port: int) -> socket.socket:
    """Take the address, which must be loopback's unless the store has keys. Port 0 is any free one."""
    if not sites.is_loopback(host):
        with store._record.database.read() as db:
            if not access.every(db):
                raise InputError(
                    f"other machines can reach {host!r}, and this store has no keys; create one with "
                    "`backstory keys create`, or leave out --host"
                )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        raise InputError(
            f"cannot listen on {host}:{port} ({error}); choose another --port or --host"
        ) from None
    # Connections inherit this. asyncio sets it only on sockets that it made itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def allow_many_streams() -> None:
    """A proxied stream takes two descriptors, and macOS starts a process with 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _DESCRIPTORS)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def server_for(app: ASGIApp, grace: int = GRACE_SECONDS) -> uvicorn.Server:
    """Call its `run([listener])`. Told to stop, it takes no new requests, and gives open ones `grace` seconds."""
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,  # It would log paths and queries.
        server_header=False,
        ws="none",
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=grace,
    )
    return uvicorn.Server(config)


def serve(
    app: ASGIApp, store: Backstory, host: str, port: int, grace: int, listening: Callable[[str], None]
) -> None:
    """Until SIGINT or SIGTERM. `listening` gets the URL once requests can be sent to it."""
    with listen(store, host, port) as listener:
        server = server_for(app, grace)
        # uvicorn raises a signal again when it has stopped, which would skip closing the store.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        listening(url_of(listener))
        sys.stdout.flush()
        _favour_streams()
        server.run([listener])


def _favour_streams() -> None:
    # A full collection pauses every stream, so it is rare, and leaves out the modules' objects.
    gc.freeze()
    gc.set_threshold(5_000, 5, 20)
    # The event loop waits this long for a busy thread to yield the interpreter, and does so for each event.
    sys.setswitchinterval(0.001)
