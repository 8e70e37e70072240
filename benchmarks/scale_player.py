"""One phase of `scale.py`, on whichever Backstory is first on the path. It prints its figures as JSON."""

import inspect
import json
import resource
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from backstory import Backstory

BATCH = 1000
START = datetime(2020, 1, 1, tzinfo=UTC)
WIDTH = 384

Figures = dict[str, float]


def cpu(action: Callable[..., object], *arguments: Any, **options: Any) -> float:
    start = time.process_time()
    action(*arguments, **options)
    return time.process_time() - start


def batches(texts: list[str], count: int) -> Iterator[list[str]]:
    numbered = (f"{text} #{n}" if n >= len(texts) else text for n, text in zip(range(count), cycle(texts)))
    while batch := list(islice(numbered, BATCH)):
        yield batch


def fts5(path: str, texts: list[str], queries: list[str], count: int) -> Figures:
    db = sqlite3.connect(path)
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("CREATE VIRTUAL TABLE turns USING fts5(text)")

    def insert(rows: list[tuple[str]]) -> None:
        with db:
            db.executemany("INSERT INTO turns VALUES (?)", rows)

    def search(query: str) -> None:
        db.execute("SELECT text FROM turns WHERE turns MATCH ? ORDER BY rank LIMIT 10", (query,)).fetchall()

    writing = sum(cpu(insert, [(text,) for text in batch]) for batch in batches(texts, count))
    searches = [cpu(search, query) for query in queries[: max(10, len(queries) * 100_000 // count)]]
    return {"write, µs a message": 1e6 * writing / count, "search, ms": 1000 * fmean(searches)}


def write(path: str, texts: list[str], queries: list[str], count: int) -> Figures:
    options = {"spoken_rules": False} if "spoken_rules" in inspect.signature(Backstory).parameters else {}
    with Backstory(path, background=False, **options) as store:
        memory, writing = store.user("reader"), 0.0
        for n, batch in enumerate(batches(texts, count)):
            messages = [{"role": "user", "content": text} for text in batch]
            writing += cpu(memory.add, messages, conversation=f"c{n}", at=START + timedelta(days=n))
    return {"write, µs a message": 1e6 * writing / count}


def catch_up(path: str, texts: list[str], queries: list[str], count: int) -> Figures:
    with Backstory(path, background=False) as store:
        chance, model = np.random.default_rng(0), store._wiring.engine.embedder.model()
        model.sentences = lambda texts, **_: chance.integers(-127, 128, (len(texts), WIDTH), np.int8)
        store.catch_up()
        del model.sentences
        store.user("reader").search(queries[0])
    return {}


def start(path: str, texts: list[str], queries: list[str], count: int) -> Figures:
    with Backstory(path, background=False) as store:
        return {"a new process's first search, s": cpu(store.user("reader").search, queries[-1])}


def read(path: str, texts: list[str], queries: list[str], count: int) -> Figures:
    with Backstory(path, background=False) as store:
        memory = store.user("reader")
        memory.search(queries[-1])
        warm = [cpu(memory.search, query) for query in queries]
        after = []
        for query, text in zip(queries[:10], texts, strict=False):
            memory.add(text, conversation="latest")
            after.append(cpu(memory.search, query))
    return {
        "search, ms": 1000 * fmean(warm),
        "search after a write, ms": 1000 * fmean(after),
        "peak memory, MB": peak_memory(),
    }


def peak_memory() -> float:
    status = Path("/proc/self/status")
    if status.exists():  # On Linux, `ru_maxrss` starts from the parent's.
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


if __name__ == "__main__":
    [phase] = (phase for phase in (fts5, write, catch_up, start, read) if phase.__name__ == sys.argv[1])
    print(json.dumps(phase(**json.load(sys.stdin))))
