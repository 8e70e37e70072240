"""Time and peak memory of importing a large, generated ChatGPT export.

    python -m benchmarks.imports [--megabytes 1000] [--folder SCRATCH]

Each step runs in a process of its own. The yardstick is the time that `json` takes to parse the same records.
"""

import argparse
import json
import multiprocessing
import random
import resource
import sys
import tempfile
import time
import uuid
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from backstory import Backstory

_SYLLABLES = [onset + vowel for onset in "bdfghklmnprstvw" for vowel in "aeiou"]
_TURNS = (("user", 2), ("tool", 40), ("assistant", 16))
"""Each exchange, with its lengths in sentences. As in real exports, most of the bytes are not the dialogue."""


def conversations(seed: int = 0) -> Iterator[dict[str, object]]:
    rng = random.Random(seed)
    words = ["".join(rng.choices(_SYLLABLES, k=rng.randint(1, 4))) for _ in range(50_000)]
    drawn = rng.choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=2_400_000)
    sentences = [" ".join(drawn[at : at + 12]).capitalize() + "." for at in range(0, len(drawn), 12)]
    clock = 1_600_000_000.0
    while True:
        mapping, parent = {}, None
        for role, length in _TURNS * rng.randint(1, 20):
            id, clock = str(uuid.UUID(int=rng.getrandbits(128))), clock + rng.uniform(1, 600)
            message = {
                "id": id,
                "author": {"role": role, "name": None, "metadata": {}},
                "create_time": clock,
                "content": {"content_type": "text", "parts": [" ".join(rng.choices(sentences, k=length))]},
                "status": "finished_successfully",
                "metadata": {"request_id": id, "citations": [], "finish_details": {"type": "stop"}},
                "recipient": "all",
            }
            mapping[id], parent = {"id": id, "parent": parent, "children": [], "message": message}, id
        yield {"id": parent, "title": rng.choice(sentences), "current_node": parent, "mapping": mapping}


def generate(folder: Path, size: int) -> str:
    """One array in one zip, with a conversation on each line so that the yardstick needs no splitting."""
    with (
        zipfile.ZipFile(folder / "export.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped,
        zipped.open("conversations.json", "w", force_zip64=True) as file,
    ):
        written = 0
        for conversation in conversations():
            written += file.write((b"," if written else b"[") + json.dumps(conversation).encode() + b"\n")
            if written >= size:
                break
        file.write(b"]")
    return f"{written / 1e6:,.0f} MB of JSON"


def parse(folder: Path) -> str:
    with zipfile.ZipFile(folder / "export.zip") as zipped, zipped.open("conversations.json") as file:
        return f"{sum(bool(json.loads(line[1:])) for line in file if line != b']'):,} conversations"


def load(folder: Path, file: str = "export.zip", database: str = "first.db") -> str:
    with Backstory(folder / database, background=False) as store:
        loaded = store.user("reader").load(folder / file)
    return f"{loaded.messages:,} messages added, {loaded.known:,} known"


def export(folder: Path) -> str:
    with Backstory(folder / "first.db", background=False) as store:
        store.user("reader").export(folder / "archive.jsonl")
    return f"{(folder / 'archive.jsonl').stat().st_size / 1e6:,.0f} MB"


def _measured(step: Callable[..., str], *arguments: object) -> tuple[str, float, float, float]:
    start = time.perf_counter()
    outcome = step(*arguments)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return outcome, time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--folder", help="where to put the temporary files, about three times that size")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name)

        def run(step: Callable[..., str], *arguments: object) -> tuple[str, float, float, float]:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                return pool.submit(_measured, step, folder, *arguments).result()

        print(run(generate, options.megabytes * 10**6)[0])
        print("| step | outcome | seconds | CPU seconds | CPU, times parsing | peak memory, MB |")
        print("|---|---|---|---|---|---|")
        yardstick = None
        for label, *step in [
            ("unzip and parse only", parse),
            ("import", load),
            ("import again", load),
            ("export an archive", export),
            ("load the archive", load, "archive.jsonl", "second.db"),
        ]:
            outcome, seconds, cpu, megabytes = run(*step)
            yardstick = yardstick or cpu
            figures = f"{seconds:.0f} | {cpu:.0f} | {cpu / yardstick:.1f} | {megabytes:.0f}"
            print(f"| {label} | {outcome} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
