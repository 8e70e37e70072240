"""Import as an upload, and export as a download. No caller names a path on the server, or learns one."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

from fastapi import UploadFile
from fastapi.responses import StreamingResponse

from backstory.errors import InputError
from backstory.formats.dates import DateOrder
from backstory.formats.results import ExportFormat, Loaded, Skipped
from backstory.server.api.routing import Own, router_for

router = router_for("Your data")

_NAME_BYTES = 255
_CHUNK_BYTES = 1 << 20
_EXPORTS = {
    "archive": ("backstory.jsonl", "application/jsonl"),
    "markdown": ("backstory.md", "text/markdown"),
}


@router.post("/import")
def load(
    memory: Own, file: UploadFile, conversation: str | None = None, date_order: DateOrder | None = None
) -> Loaded:
    """Read an archive, chat messages, another product's export, a document, or a zip of them."""
    with TemporaryDirectory(prefix="backstory-") as folder:
        path = Path(folder, _name(file.filename or ""))
        with path.open("wb") as copy:
            shutil.copyfileobj(file.file, copy, _CHUNK_BYTES)

        def shown(text: str) -> str:
            return text.replace(folder + os.sep, "")

        try:
            loaded = memory.load(path, conversation=conversation, date_order=date_order)
        except InputError as error:
            error.args = (shown(str(error)),)
            raise
    skipped = tuple(Skipped(shown(each.place), shown(each.reason)) for each in loaded.skipped)
    return replace(loaded, skipped=skipped, warnings=tuple(map(shown, loaded.warnings)))


def _name(given: str) -> str:
    """The name without any folder. It tells the kind of file, and names a document."""
    name = PureWindowsPath(given).name  # This one splits at both kinds of slash.
    if name in ("", "..") or "\0" in name or len(name.encode("utf-8", "replace")) > _NAME_BYTES:
        raise InputError(f"the file's name is {given!r:.60}; upload it under a plain one, such as chats.json")
    return name.encode("utf-8", "replace").decode()


@router.get(
    "/export",
    response_class=StreamingResponse,
    responses={200: {"content": {media_type: {} for _, media_type in _EXPORTS.values()}}},
)
def export(memory: Own, format: ExportFormat = "archive") -> StreamingResponse:
    """Everything in this space: as an archive for `import`, or as Markdown."""
    name, media_type = _EXPORTS[format]
    with TemporaryDirectory(prefix="backstory-") as folder:
        path = Path(folder, name)
        memory.export(path, format=format)
        size = path.stat().st_size
        # A file with no name, so that no copy stays behind however the download ends.
        download = TemporaryFile()  # noqa: SIM115
        with path.open("rb") as written:
            shutil.copyfileobj(written, download, _CHUNK_BYTES)
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Content-Length": str(size)}
    return StreamingResponse(_chunks(download), media_type=media_type, headers=headers)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk
