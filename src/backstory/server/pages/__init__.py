"""The inspector: pages that show what the model saw, and let a memory's owner correct and erase it."""

from fastapi import FastAPI

from backstory.server.pages import (
    briefs,
    conversations,
    data,
    deleting,
    importing,
    names,
    notes,
    overview,
    receipts,
    routing,
    search,
    signing,
    sources,
)

_SECTIONS = (
    overview,
    conversations,
    receipts,
    notes,
    briefs,
    names,
    search,
    sources,
    data,
    importing,
    deleting,
)


def install(app: FastAPI) -> None:
    """Add `/` and `/inspector/…`. The guard in front of `app` decides who may see them."""
    app.router.routes += [route for section in _SECTIONS for route in section.ROUTES]
    app.router.routes += [*signing.ROUTES, *routing.ROUTES]
