"""The one shape of the server's errors, which the providers' SDKs also know how to show."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from backstory.errors import (
    BackstoryError,
    BudgetError,
    InputError,
    LimitError,
    ModelError,
    NotFoundError,
    StoreError,
)

log = logging.getLogger(__name__)

_TYPES = {
    400: "invalid_request",
    401: "unauthenticated",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    413: "too_large",
    422: "over_budget",
    429: "rate_limited",
    500: "internal",
    502: "upstream",
    503: "unavailable",
}
_STATUSES = (
    (LimitError, 413),
    (InputError, 400),
    (NotFoundError, 404),
    (BudgetError, 422),
    (ModelError, 502),
)


class Refusal(HTTPException):
    """The caller may not do this. It is no `BackstoryError`, so nothing takes it for a failure of memory."""


def install(app: FastAPI) -> None:
    async def answer(request: Request, error: Exception) -> Response:
        if isinstance(error, StoreError):
            log.error("%s", error)
        return response_for(error)

    for kind in (HTTPException, RequestValidationError, BackstoryError, Exception):
        app.add_exception_handler(kind, answer)


def explain(error: BaseException) -> tuple[int, str]:
    """The status for an error, and what a caller may be told of it."""
    if isinstance(error, HTTPException):
        return error.status_code, str(error.detail)
    if isinstance(error, RequestValidationError):
        return 400, "; ".join(_mistake(each) for each in error.errors()[:3])
    for kind, status in _STATUSES:
        if isinstance(error, kind):
            return status, str(error)
    if isinstance(error, StoreError):  # Its message says where the store is.
        return 503, "the store is unavailable; try again shortly, or see the server's log for the cause"
    return 500, "the server failed; its log says where"


def response_for(error: BaseException) -> Response:
    return error_response(*explain(error), error.headers if isinstance(error, HTTPException) else None)


def error_response(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    kind = _TYPES.get(status) or HTTPStatus(status).name.lower()
    shown = message.encode("utf-8", "backslashreplace").decode()
    return JSONResponse({"error": {"type": kind, "message": shown}}, status, headers)


def _mistake(found: Mapping[str, Any]) -> str:
    if found["type"] == "json_invalid":
        return f"the body is not valid JSON: {found['ctx']['error']} at character {found['loc'][-1]}"
    if found["loc"] == ("body",):
        return "the body must be a JSON object, sent with Content-Type: application/json"
    return f"{'.'.join(map(str, found['loc'][1:])):.80}: {found['msg']}"
