"""The one shape of the server's errors, which the providers' SDKs also know how to show."""

from collections.abc import Mapping
from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from backstory.errors import BudgetError, InputError, LimitError, ModelError, NotFoundError, StoreError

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


def explain(error: BaseException) -> tuple[int, str]:
    """The status for an error, and what a caller may be told of it."""
    if isinstance(error, HTTPException):
        return error.status_code, str(error.detail)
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
