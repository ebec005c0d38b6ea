"""One-line terminal messages for expected errors."""

from sqlalchemy.exc import OperationalError

from app.cli.output import strip_control_characters
from models.errors import RubricatorError


def format_error_line(error: Exception) -> str | None:
    """Return the message for `error`, or `None` if it is a bug and needs its traceback."""
    if isinstance(error, OperationalError):
        message = "The database failed: " + str(error.orig).partition("\n")[0]
    elif isinstance(error, OSError) and error.filename:
        message = f"{error.filename}: {error.strerror}."
    elif isinstance(error, RubricatorError | OSError):
        message = str(error)
    else:
        return None
    return f"Error: {strip_control_characters(message)}"
