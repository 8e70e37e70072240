"""The page about a space's data, with export and the capture switch."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from starlette.responses import Response, StreamingResponse

from backstory import times
from backstory.server.pages import routing
from backstory.server.pages.visit import Visit

_CHUNK = 1 << 20


def data(visit: Visit) -> Response:
    return visit.show("data.html", settings=visit.memory.settings())


def export(visit: Visit) -> Response:
    markdown = visit.get("format") == "markdown"
    # The folder goes when this object does, so a download that is cut off leaves no copy either.
    folder = TemporaryDirectory(prefix="backstory-")
    path = Path(folder.name, f"backstory-{times.now():%Y-%m-%d}.{'md' if markdown else 'jsonl'}")
    try:
        visit.memory.export(path)
    except BaseException:
        folder.cleanup()
        raise

    def chunks() -> Iterator[bytes]:
        with folder, path.open("rb") as file:
            yield from iter(lambda: file.read(_CHUNK), b"")

    headers = {
        "Content-Disposition": f'attachment; filename="{path.name}"',
        "Content-Length": str(path.stat().st_size),
    }
    return StreamingResponse(chunks(), media_type="application/octet-stream", headers=headers)


def capture(visit: Visit) -> Response:
    on = bool(visit.get("on"))
    visit.memory.set_capture(on)
    return visit.go(visit.url("data"), f"Capture is {'on' if on else 'off'}.")


ROUTES = [
    routing.page("data", data),
    routing.action("data/export", export),
    routing.action("data/capture", capture),
]
