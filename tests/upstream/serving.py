import socket
import threading
import time
from contextlib import contextmanager

import uvicorn


@contextmanager
def serving(app, **config):
    """Run an ASGI app on a free loopback port, in a thread, and give its URL."""
    # Asyncio turns Nagle's algorithm off only for sockets that name their protocol.
    with socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", 0))
        defaults = {"log_config": None, "access_log": False, "ws": "none", "timeout_graceful_shutdown": 2}
        server = uvicorn.Server(uvicorn.Config(app, **defaults | config))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while not server.started:
            assert thread.is_alive(), "the server did not start"
            time.sleep(0.002)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
