"""Finds the files under a path. Folders are walked, and zips are read in place."""

import io
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from backstory.errors import InputError, LimitError
from backstory.formats.items import Caution
from backstory.formats.results import Skipped

ZIP_DEPTH = 3
ZIP_EXPANSION = 200
ZIP_ALLOWANCE = 100_000_000
"""Bytes that any zip may expand to, on top of `ZIP_EXPANSION` times its size."""
HEAD_BYTES = 1 << 20

_SHARD = re.compile(r"conversations(-\d+)?\.json", re.IGNORECASE)
_EXPORTED = re.compile(
    rf"(?:.*/)?(?:{_SHARD.pattern}|memories\.json|projects(?:/[^/]+)?\.json|[^/]+\.zip)", re.IGNORECASE
)
_COMPANIONS = ("chat.html", "user.json", "users.json", "export_manifest.json", "shared_conversations.json")
_SESSION = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CLUTTER = (".", "~$", "__MACOSX", "node_modules")
_DAMAGE = (OSError, EOFError, zipfile.BadZipFile, zlib.error)


class File(NamedTuple):
    name: str
    """Its path, starting with the name of the folder that was given. A zip counts as a folder."""
    place: str
    stream: IO[bytes]
    head: bytes
    """Its first bytes, by which it is recognised. `stream` still holds them."""

    @property
    def suffix(self) -> str:
        return suffix(self.name)


def suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


@dataclass
class Allowance:
    """How far a zip may still expand, with all that is nested in it."""

    left: int

    @classmethod
    def of(cls, size: int) -> "Allowance":
        return cls(ZIP_ALLOWANCE + ZIP_EXPANSION * size)

    def spend(self, member: zipfile.ZipInfo) -> None:
        # zipfile stops at a member's declared size, but bounds the work of one read for deflate alone.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError("it is compressed by a method other than deflate; unpack the zip first")
        if member.flag_bits & 1:
            raise InputError("it is protected by a password; unpack the zip first")
        if member.file_size > self.left:
            raise LimitError(
                f"the zip expands to more than {ZIP_EXPANSION} times its size; if you trust it, unpack it "
                "first"
            )
        self.left -= member.file_size


@contextmanager
def readable() -> Iterator[None]:
    """Turns a failure to read bytes into an error for the user."""
    try:
        yield
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"it cannot be read: {error.strerror}") from None
        raise InputError(f"it is damaged or cut short ({error}); copy or download it again") from None


class Walk:
    """The files under a path that have one of the given suffixes. A file given itself may have any."""

    def __init__(self, path: Path, suffixes: Collection[str]) -> None:
        self._suffixes = {*suffixes, ".zip"}
        self._passed: list[str] = []
        self._open: IO[bytes] | None = None
        self._before = self._done = 0
        if path.is_dir():
            found = dict(self._list(path))
            folder = Path(os.path.abspath(path)).name  # noqa: PTH100 (a link keeps its own name)
            self._files = {f"{folder}/{name}": found[name] for name in self._choose(sorted(found))}
        elif path.is_file():
            self._files = {path.name: (path, path.stat().st_size)}
        elif path.exists():
            raise InputError("it is not a regular file or a folder; save its content to a file first")
        else:
            raise InputError("there is no such file or folder; check the path")
        self.total = sum(size for _, size in self._files.values())

    def done(self) -> int:
        """How many of `total` bytes have been read."""
        position = self._open.tell() if self._open and not self._open.closed else 0
        self._done = min(max(self._done, self._before + position), self.total)
        return self._done

    def __iter__(self) -> Iterator[File | Skipped | Caution]:
        for name, (path, size) in self._files.items():
            yield from self._enter(name, str(path), partial(self._begin, path), Allowance.of(size), 0)
            self._before += size
        if self._passed:
            yield Caution(
                f"{len(self._passed):,} file(s) were not read, being of other kinds or no part of an "
                f"export's chats: {', '.join(self._passed[:3])}{', …' * (len(self._passed) > 3)}"
            )

    def _begin(self, path: Path) -> IO[bytes]:
        self._open = path.open("rb", buffering=0)
        return self._open

    def _enter(
        self, name: str, place: str, begin: Callable[[], IO[bytes]], allowance: Allowance, depth: int
    ) -> Iterator[File | Skipped]:
        try:
            with readable(), begin() as raw:
                if suffix(name) == ".zip" and not _opens_as_json(raw):
                    yield from self._unzip(name[: -len(".zip")], place, raw, allowance, depth + 1)
                else:
                    stream = io.BufferedReader(raw, HEAD_BYTES)  # type: ignore[type-var]
                    yield File(name, place, stream, stream.peek(HEAD_BYTES))
        except InputError as error:
            yield Skipped(place, str(error))

    def _unzip(
        self, folder: str, place: str, raw: IO[bytes], allowance: Allowance, depth: int
    ) -> Iterator[File | Skipped]:
        if depth > ZIP_DEPTH:
            raise LimitError(f"zips are nested more than {ZIP_DEPTH} deep; unpack them first")
        with _zip_errors():
            zipped = zipfile.ZipFile(raw)
        # In the order stored, since going back in a nested zip means expanding it again from its start.
        members = {m.filename: m for m in sorted(zipped.infolist(), key=lambda m: m.header_offset)}
        visible = [name for name in members if name[-1:] != "/" and not _cluttered(name.split("/"))]
        # The zip of a folder gives the names that the folder gives.
        enclosed = len({name.partition("/")[0] + "/" * ("/" in name) for name in visible}) == 1

        def begin(member: zipfile.ZipInfo) -> IO[bytes]:
            allowance.spend(member)
            with _zip_errors():
                return zipped.open(member)

        for name in self._choose(visible):
            full = name if enclosed and "/" in name and "/" not in folder else f"{folder}/{name}"
            yield from self._enter(full, f"{place}/{name}", partial(begin, members[name]), allowance, depth)

    def _list(self, root: Path) -> Iterator[tuple[str, tuple[Path, int]]]:
        def refuse(error: OSError) -> None:
            raise InputError(f"{error.filename} cannot be read: {error.strerror}")

        for folder, folders, names in os.walk(root, onerror=refuse):
            folders[:] = [name for name in folders if not _cluttered([name])]
            for name in names:
                if not _cluttered([name]) and (path := Path(folder, name)).is_file():
                    yield path.relative_to(root).as_posix(), (path, path.stat().st_size)

    def _choose(self, names: list[str]) -> list[str]:
        """Leaves out what accompanies an export, such as `chat.html`, which holds hidden text too."""
        paths = {name: PurePosixPath(name) for name in names}
        exports = {path.parent for path in paths.values() if _SHARD.fullmatch(path.name)}
        exports &= {path.parent for path in paths.values() if path.name in _COMPANIONS}
        sessions = {path.with_suffix("") for path in paths.values() if _SESSION.fullmatch(path.stem)}
        chosen = []
        for name, path in paths.items():
            accompanies = not exports.isdisjoint(path.parents) and not _EXPORTED.fullmatch(name)
            accompanies |= path.parent.name == "tool-results" and path.parent.parent in sessions
            if suffix(name) in self._suffixes and not accompanies:
                chosen.append(name)
            else:
                self._passed.append(name)
        return chosen


def _opens_as_json(raw: IO[bytes]) -> bool:
    first = raw.read(1)
    raw.seek(0)
    return first == b"{"


def _cluttered(parts: list[str]) -> bool:
    return any(part.startswith(_CLUTTER) and part != "." for part in parts)


@contextmanager
def _zip_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, NotImplementedError, RuntimeError, OverflowError) as error:
        raise zipfile.BadZipFile(str(error)) from None
