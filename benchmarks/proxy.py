"""What `backstory serve` adds to a request, against the same request sent straight to a scripted upstream.

    python -m benchmarks.proxy DATA/locomo

The client, the proxy and the upstream are three processes on loopback.
"""

import argparse
import asyncio
import json
import multiprocessing
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from itertools import count, cycle, islice
from pathlib import Path

import numpy as np

from backstory import Backstory
from benchmarks import datasets
from benchmarks.scoring import print_table

STORED = 10_000
TURNS = 100
TURNS_PER_CHAT = 20
STREAMS = 200
EVENTS = 160
EVENT_SECONDS = 0.05

_PATH = "/v1/chat/completions"
_STAMP = re.compile(rb"@([0-9.]+)@")


def upstream(listener: socket.socket) -> None:
    """Streams the request's `say`, and then `events` more deltas, each of which holds the time it was sent."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        def send(data: bytes) -> None:
            writer.write(b"%x\r\n%b\r\n" % (len(data), data))

        def delta(text: str, finish: str | None = None) -> None:
            choice = {"index": 0, "delta": {"content": text}, "finish_reason": finish}
            send(b"data: %b\n\n" % json.dumps({"id": "c", "choices": [choice]}).encode())

        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with closing(writer), suppress(ConnectionError):
            while await reader.read(1):
                length = re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
                request = json.loads(await reader.readexactly(int(length[1])))
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n")
                writer.write(b"transfer-encoding: chunked\r\n\r\n")
                delta(request["say"])
                await asyncio.sleep(
                    EVENT_SECONDS
                )  # So that recording the reply is no part of the first byte.
                for _ in range(request["events"]):
                    await asyncio.sleep(EVENT_SECONDS)
                    delta(f"@{time.monotonic()}@")
                delta("", "stop")
                send(b"data: [DONE]\n\n")
                send(b"")

    async def serve() -> None:
        await (await asyncio.start_server(answer, sock=listener, backlog=1024)).serve_forever()

    asyncio.run(serve())


@contextmanager
def servers(database: Path, budget: int) -> Iterator[tuple[int, int]]:
    """The upstream's port and the proxy's."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        provider = multiprocessing.Process(target=upstream, args=(listener,), daemon=True)
        provider.start()
        flags = f"--port 0 --json --memory-timeout 60 --budget {budget} --upstream http://127.0.0.1:{port}/v1"
        command = [sys.executable, "-m", "backstory", "serve", *flags.split(), "--db", str(database)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as proxy:
            try:
                yield port, int(json.loads(b"".join(islice(proxy.stdout, 3)))["url"].rpartition(":")[2])
            finally:
                proxy.terminate()
                provider.terminate()


def fill(database: Path, texts: Iterator[str]) -> None:
    with Backstory(database, background=False) as store:
        memory = store.user("default")
        for number in range(STORED // 50):
            turns = _turns(texts, 25)
            if not memory.history(f"earlier-{number}"):
                memory.add(turns, conversation=f"earlier-{number}")
        store.catch_up()


def first_byte(connection: HTTPConnection, messages: list[dict[str, str]], say: str) -> float:
    """Milliseconds until the first byte of the response's body."""
    body = _body(messages, say, events=0)
    began = time.perf_counter()
    connection.request("POST", _PATH, body)
    response = connection.getresponse()
    response.read(1)
    elapsed = time.perf_counter() - began
    response.read()
    if response.status != 200 or response.getheader("x-backstory-warning"):
        raise SystemExit(f"{response.status}: {response.getheader('x-backstory-warning')}")
    return elapsed * 1000


def latency(ports: tuple[int, int], texts: Iterator[str], questions: Iterator[str], chats: int) -> None:
    direct, proxied = (HTTPConnection("127.0.0.1", port) for port in ports)
    pairs, firsts, spent = [], [], np.zeros(2)
    for _ in range(chats):
        messages = _turns(texts, TURNS - TURNS_PER_CHAT // 2)
        for turn in range(TURNS_PER_CHAT + 1):
            messages.append({"role": "user", "content": next(questions)})
            say = next(texts)
            pair = [first_byte(connection, messages, say) for connection in (direct, proxied)]
            (pairs if turn else firsts).append(pair)  # A chat's first request records all of its past.
            messages.append({"role": "assistant", "content": say})
            if turn in (0, TURNS_PER_CHAT):
                spent += _spent(proxied) * (1 if turn else -1)
    straight, through = np.array(pairs).T
    rows = [("direct", straight), ("through the proxy", through), ("added", through - straight)]
    print(f"{len(pairs)} requests of about {len(_body(messages, '', 0)) // 1000} kB; ms to the first byte")
    print_table(["", "median", "p95"], [[name, *_percentiles(ms, 50, 95)] for name, ms in rows])
    window, cpu = spent / len(pairs) * 1000
    print(f"Mean added: {np.mean(through - straight):.1f} ms, of which {window:.1f} in building the window.")
    print(f"The proxy's CPU time for a whole turn, background work included: {cpu:.1f} ms.")
    print(f"The first request after the start took {firsts[0][1]:,.0f} ms.")


async def stream(port: int, number: int, question: str) -> tuple[float, list[float]]:
    """The wait for a stream to begin, and how late each of its events was."""
    began = time.monotonic()
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    body = _body([{"role": "user", "content": question}], "Well.", EVENTS)
    head = f"POST {_PATH} HTTP/1.1\r\nHost: localhost\r\nX-Backstory-User: user-{number}\r\n"
    writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
    with closing(writer), suppress(ConnectionError):
        if b"x-backstory-warning" in await reader.readuntil(b"\r\n\r\n"):
            raise SystemExit("a stream went through without memory")
        waited, late = time.monotonic() - began, []
        while b"[DONE]" not in (event := await reader.readuntil(b"\n\n")):
            late += [time.monotonic() - float(stamp) for stamp in _STAMP.findall(event)]
    return waited, late


async def load(port: int, questions: Iterator[str]) -> list[str]:
    results = await asyncio.gather(*(stream(port, number, next(questions)) for number in range(STREAMS)))
    waits = np.array([waited for waited, _ in results]) * 1000
    late = np.array([seconds for _, each in results for seconds in each]) * 1000
    return [f"{len(late):,}", *_percentiles(late, 50, 99, 100), *_percentiles(waits, 100)]


def _spent(proxy: HTTPConnection) -> np.ndarray:
    """The proxy's seconds so far in building windows, and of CPU time, which is known only on Linux."""
    proxy.request("GET", "/metrics")
    values = dict(re.findall(r"(?m)^(\w+) (\S+)$", proxy.getresponse().read().decode()))
    names = ("backstory_window_seconds_sum", "process_cpu_seconds_total")
    return np.array([float(values.get(name, "nan")) for name in names])


def _body(messages: list[dict[str, str]], say: str, events: int) -> bytes:
    return json.dumps(
        {"model": "m", "stream": True, "messages": messages, "say": say, "events": events}
    ).encode()


def _turns(texts: Iterator[str], length: int) -> list[dict[str, str]]:
    return [{"role": role, "content": next(texts)} for role in ("user", "assistant") * length]


def _percentiles(values: np.ndarray, *ranks: int) -> list[str]:
    return [f"{value:,.1f}" for value in np.percentile(values, ranks)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a data set, for its messages and questions")
    parser.add_argument("--budget", type=int, default=16_000)
    parser.add_argument("--chats", type=int, default=10)
    parser.add_argument("--store", type=Path, help="keep the filled store here, for later runs to copy")
    options = parser.parse_args()
    histories = list(datasets.load(options.data))
    said = [m["content"] for history in histories for chat in history.chats for m in chat.messages]
    # Numbered, or a chat would be recognised as the stored one that it repeats.
    texts = (f"{text} ({serial})" for serial in count(1) for text in said)
    questions = cycle([question.text for history in histories for question in history.questions])
    with tempfile.TemporaryDirectory() as folder:
        fill(filled := options.store or Path(folder, "filled.db"), texts)
        database = Path(shutil.copy(filled, Path(folder, "store.db")))
        with servers(database, options.budget) as ports:
            latency(ports, texts, questions, options.chats)
            print(f"\n{STREAMS} streams opened at once, each with {1 / EVENT_SECONDS:g} events a second; ms")
            rows = zip(("direct", "through the proxy"), ports, strict=True)
            print_table(
                ["", "events", "median delay", "p99", "worst", "until the last stream began"],
                [[name, *asyncio.run(load(port, questions))] for name, port in rows],
            )


if __name__ == "__main__":
    main()
