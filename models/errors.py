"""The exception hierarchy, which separates retryable from permanent errors.

Messages are shown to users verbatim, so each names the cause and, if there is one, the remedy.
"""


class RubricatorError(Exception):
    """An expected failure, reported to users as a one-line message."""


class TransientError(RubricatorError):
    """The request may succeed if it is retried."""


class OutageError(TransientError):
    """Rubricator's own infrastructure is unavailable, so tasks wait instead of failing."""


class PermanentError(RubricatorError):
    """The request will fail again if it is retried."""


class BadInputError(PermanentError):
    """A document, image, query or option is invalid."""


class LimitError(BadInputError):
    """The input exceeds a documented limit."""


class SetupError(PermanentError):
    """A program, language pack or model is missing."""


class UnavailableOptionError(BadInputError, SetupError):
    """An option names a model or language pack that is not installed, so another may work."""


class NotFoundError(PermanentError):
    """The resource does not exist, or the caller is not allowed to see it."""


class GoneError(NotFoundError):
    """The resource was deleted."""


class StaleError(PermanentError):
    """The resource was modified after the caller read it."""
