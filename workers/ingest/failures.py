"""Classify and propagate the errors that occur during an ingest."""

import asyncio
import errno
import logging
from collections.abc import Coroutine, Iterable
from typing import Any

from sqlalchemy.exc import InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from models.errors import OutageError, RubricatorError
from workers.http.errors import HostPausedError

logger = logging.getLogger(__name__)


def is_outage(error: BaseException) -> bool:
    """Return whether `error` is an infrastructure failure, which fails no page and is retried."""
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EMFILE)
    database_errors = OperationalError | InterfaceError | PoolTimeoutError
    return isinstance(error, OutageError | HostPausedError | database_errors)


def format_failure_message(error: Exception) -> str:
    """Return the message for users. Re-raises an outage, and logs an unexpected exception."""
    if is_outage(error):
        raise error
    if isinstance(error, RubricatorError):
        return str(error)
    logger.error("Unexpected failure", exc_info=error)
    return f"An unexpected {type(error).__name__} occurred. See the log for the traceback."


def log_background_error(activity: str, error: Exception) -> None:
    """Log an error in a loop that will try again."""
    if is_outage(error):
        logger.warning("%s delayed, will retry: %s", activity, str(error).partition("\n")[0])
    else:
        logger.error("Unexpected failure", exc_info=error)


async def gather_or_cancel[Result](
    coroutines: Iterable[Coroutine[Any, Any, Result]],
) -> list[Result]:
    """Like `asyncio.gather`, but cancel the other coroutines before raising the first error."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(coroutine) for coroutine in coroutines]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]
