"""Map exceptions to HTTP responses. Programs get JSON: anything else hangs Universal Viewer."""

import logging
from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from starlette.exceptions import HTTPException

from app.schemas import ErrorResponse
from app.server.responses import JsonResponse
from app.server.validation_messages import format_validation_error
from app.web.errors import accepts_html, render_error_page
from models.errors import (
    BadInputError,
    GoneError,
    NotFoundError,
    RubricatorError,
    SetupError,
    StaleError,
    TransientError,
)
from store.db.storage_failures import DISK_FULL_MESSAGE, is_disk_full
from workers.http.errors import PrivateAddressError, RefusalError

log = logging.getLogger(__name__)

_STATUS_BY_ERROR_TYPE: dict[type, int] = {
    BadInputError: 400,
    NotFoundError: 404,
    GoneError: 410,
    StaleError: 412,
    # An upstream server, such as a library's image service, failed permanently.
    PrivateAddressError: 502,
    RefusalError: 502,
    SetupError: 503,
    TransientError: 503,
    # Any other failure, such as a worker crash, is not the client's fault.
    RubricatorError: 500,
}


def register_error_handlers(app: FastAPI) -> None:
    for error_type in (
        RubricatorError,
        HTTPException,
        RequestValidationError,
        OperationalError,
        PoolTimeoutError,
        Exception,
    ):
        app.add_exception_handler(error_type, handle_error)


def get_error_status(error_type: type[RubricatorError]) -> int:
    """Return the HTTP status of the nearest base class of `error_type` that has one."""
    return next(
        _STATUS_BY_ERROR_TYPE[base] for base in error_type.__mro__ if base in _STATUS_BY_ERROR_TYPE
    )


async def handle_error(request: Request, error: Exception) -> Response:
    status, detail, headers = _describe_error(error)
    if status == 500 and isinstance(error, RubricatorError):  # Uvicorn logs other exceptions.
        log.error("%s", detail)
    if status >= 400 and accepts_html(request):
        response = render_error_page(request, status, detail)
    else:
        cors_header = {"Access-Control-Allow-Origin": "*"}
        response = JsonResponse(ErrorResponse(detail), status, cors_header)
    # An unexpected exception is handled outside all middleware, so set this here too.
    response.headers.update({**headers, "Cache-Control": "no-store"})
    return response


def _describe_error(error: Exception) -> tuple[int, str, Mapping[str, str]]:
    match error:
        case HTTPException():
            return error.status_code, error.detail, error.headers or {}
        case RubricatorError():
            return get_error_status(type(error)), _replace_surrogates(str(error)), {}
        case RequestValidationError():
            return 422, _replace_surrogates(format_validation_error(error.errors()[0])), {}
        case _ if is_disk_full(error):
            return 503, DISK_FULL_MESSAGE, {"Retry-After": "60"}
        case OperationalError() | PoolTimeoutError():
            return 503, "The database is unavailable.", {"Retry-After": "5"}
    return 500, "Internal server error. The server log has the cause.", {}


def _replace_surrogates(message: str) -> str:
    """Messages quote input, which may contain a lone surrogate that JSON cannot encode."""
    return message.encode(errors="replace").decode()
