"""Recognises what a file holds, and hands it to the reader for that."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from backstory.errors import InputError
from backstory.formats import archive, chatgpt, claude, claude_code, documents, jsonstream, mem0, tables
from backstory.formats.chats import ChatFile
from backstory.formats.dates import AmbiguousDateError, DateOrder
from backstory.formats.files import File, readable
from backstory.formats.items import Archive, Caution, Item, Parsed
from backstory.formats.results import Skipped

_JSON_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson"})
_TABLE_SUFFIXES = frozenset({".csv", ".tsv"})
SUFFIXES = _JSON_SUFFIXES | _TABLE_SUFFIXES | documents.SUFFIXES

_ARCHIVE = re.compile(rf'"format"\s*:\s*"{archive.FORMAT}"')
_CONVERSIONS = {
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), "save the sheet as CSV"),
    **dict.fromkeys((".doc", ".odt", ".rtf", ".pages", ".pptx", ".epub"), "save it as .docx or PDF"),
    **dict.fromkeys((".gz", ".tgz", ".tar", ".bz2", ".xz", ".7z", ".rar"), "unpack it first"),
}


class Options(NamedTuple):
    user: str
    conversation: str | None
    date_order: DateOrder | None


def read(file: File, options: Options) -> Iterator[Item]:
    """Raises `InputError` where the file cannot be read any further."""
    opening = jsonstream.opening(file)
    if not opening:
        raise InputError("it is empty")
    if file.suffix in _CONVERSIONS:
        raise InputError(f"{file.suffix} files are not read; {_CONVERSIONS[file.suffix]}")
    if file.suffix in documents.SUFFIXES:
        with readable():
            yield from documents.read(file)
    elif file.suffix in _TABLE_SUFFIXES:
        yield from _Records(file, options).read(tables.read(file))
    elif file.suffix in _JSON_SUFFIXES or opening[0] in "[{":
        yield from _json(file, options, opening)
    else:
        raise InputError(
            f"its kind is not known; give it one of the suffixes {' '.join(sorted(SUFFIXES))} .zip"
        )


def _json(file: File, options: Options, opening: str) -> Iterator[Item]:
    def again() -> Iterator[Parsed | Skipped]:
        with readable():
            file.stream.seek(0)
            yield from jsonstream.read(file)

    if _ARCHIVE.search(opening[:1000].partition("}")[0]):
        yield Archive(file.place, again)
    else:
        yield from _Records(file, options).read(jsonstream.read(file))


class _Records:
    """Each record is recognised by itself, so a file's name does not matter, nor a bad first record."""

    def __init__(self, file: File, options: Options) -> None:
        self._file = file
        self._chats = ChatFile(file.name, options.conversation, options.date_order)
        self._log = claude_code.Log(file.name)
        self._dump = mem0.Dump(file.place, options.user)

    def read(self, records: Iterator[Parsed | Skipped | Caution]) -> Iterator[Item]:
        failure = None
        try:
            with readable():
                for record in records:
                    yield from self._take(record) if isinstance(record, Parsed) else [record]
        except AmbiguousDateError:
            raise
        except InputError as error:  # What came before the damage is still good.
            failure = error
        yield from self._chats.finish()
        yield from self._log.finish()
        yield from self._dump.finish()
        if failure:
            raise failure

    def _take(self, record: Parsed) -> Iterator[Item]:
        try:
            yield from self._recognise(record)
        except AmbiguousDateError:
            raise
        except InputError as error:
            yield Skipped(record.place, str(error))

    def _recognise(self, record: Parsed) -> Iterator[Item]:
        place, value, _ = record
        if isinstance(value, list) and any(_is_conversation(item) for item in value[:10]):
            yield from self._each(place, [item if isinstance(item, dict) else None for item in value])
        elif not isinstance(value, dict):
            yield from self._chats.take(record)
        elif "mapping" in value:
            yield from chatgpt.read(place, value)
        elif "chat_messages" in value:
            yield from claude.conversation(place, value)
        elif "conversations_memory" in value or "project_memories" in value:
            yield from claude.memories(place, value)
        elif "docs" in value and "uuid" in value:
            yield from claude.project(place, value)
        elif claude_code.recognises(value):
            self._log.take(place, value)
        elif mem0.recognises(value):
            self._dump.take(place, value)
        elif (listed := mem0.listed(value)) is not None:
            self._dump.continues |= bool(value.get("next"))
            yield from self._each(place, listed)
        elif "manifest" in self._file.name.rpartition("/")[2].lower() and "role" not in value:
            raise InputError(
                "this is an export's manifest, which only lists its files; download the zips that it names "
                "and import those"
            )
        else:
            yield from self._chats.take(record)

    def _each(self, place: str, values: list[object]) -> Iterator[Item]:
        for number, value in enumerate(values, 1):
            yield from self._take(Parsed(f"{place}, record {number}", value, 0))


def _is_conversation(value: object) -> bool:
    return isinstance(value, dict) and not value.keys().isdisjoint(("mapping", "chat_messages", "messages"))
