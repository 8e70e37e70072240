"""From an id to the page that shows it, and the whole text of a document or a long message."""

from starlette.responses import Response

from backstory.errors import NotFoundError
from backstory.records import Document, Message, Note
from backstory.server.pages import paging, routing
from backstory.server.pages.visit import Visit

_DOCUMENTS = 25
_CHARACTERS = 20_000


def open_source(visit: Visit) -> Response:
    match visit.memory.get(visit.id):
        case Message(id=id, conversation=conversation):
            return visit.go(f"{visit.url('conversation', id=conversation, at=id)}#{id}")
        case found:
            page = "note" if isinstance(found, Note) else "text" if isinstance(found, Document) else "request"
            return visit.go(visit.url(page, id=found.id))


def text(visit: Visit) -> Response:
    source = visit.memory.get(visit.id)
    if not isinstance(source, Message | Document):
        raise NotFoundError(f"{visit.id} is not a message or a document")
    return visit.show(
        "text.html",
        source=source,
        name=source.name if isinstance(source, Document) else None,
        page=paging.page_of(source.text, visit.number("page", 1), _CHARACTERS),
    )


def documents(visit: Visit) -> Response:
    page = paging.page_of(visit.memory.documents(), visit.number("page", 1), _DOCUMENTS)
    return visit.show("documents.html", page=page)


ROUTES = [routing.page("open", open_source), routing.page("text", text), routing.page("documents", documents)]
