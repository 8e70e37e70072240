"""Puts the server together."""

import logging

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from backstory.errors import BackstoryError, StoreError
from backstory.memory import Backstory
from backstory.server import operations, refusals
from backstory.server.guard import Guard
from backstory.server.metrics import Metrics
from backstory.server.settings import ServerSettings
from backstory.server.watching import Watch

log = logging.getLogger(__name__)


def create_app(store: Backstory, settings: ServerSettings) -> ASGIApp:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.metrics = metrics = Metrics()
    for kind in (HTTPException, BackstoryError, Exception):
        app.add_exception_handler(kind, _answer)
    operations.install(app, store)
    return Watch(Guard(app, store, settings, sign_in="/inspector/sign-in"), metrics)


async def _answer(request: Request, error: Exception) -> Response:
    if isinstance(error, StoreError):
        log.error("%s", error)
    return refusals.response_for(error)
