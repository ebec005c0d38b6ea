"""The download errors that callers handle differently."""

from models.errors import PermanentError, TransientError


class HostPausedError(TransientError):
    """Requests to the host are suspended. The page has not failed: retry after `seconds`."""

    def __init__(self, host: str, seconds: float) -> None:
        minutes = max(1, round(seconds / 60))
        super().__init__(f"{host} is refusing requests, so it is paused for {minutes} min.")
        self.seconds = seconds


class HostBusyError(TransientError):
    """HTTP 429 or 503."""


class RemoteServerError(TransientError):
    """HTTP 408 or 5xx for this request. Other requests to the host may succeed."""


class GatewayError(RemoteServerError):
    """HTTP 502 or 504, which a host returns for every URL while its image server is down."""


class HostUnreachableError(TransientError):
    """The TCP, TLS or proxy connection failed."""


class NotAnImageError(TransientError):
    """The response to an image request is not an image, for example an HTML error page."""


class PrivateAddressError(PermanentError):
    """The host resolves to a non-public IP address and is not on the allowlist."""


class RefusalError(PermanentError):
    """The host refuses the request. `status` is `None` for a bot challenge or a bad body."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class RequestRejectedError(RefusalError):
    """The host rejects this URL. Another image size or size syntax may succeed."""


class RemoteNotFoundError(RequestRejectedError):
    """HTTP 404, or 406 if the host has none of the accepted media types."""


class AccessRestrictedError(RefusalError):
    """The host requires authentication, or blocks this client."""


class ForbiddenError(AccessRestrictedError, RequestRejectedError):
    """HTTP 403, which image servers also return for a size above their limit."""


def get_withdrawal_status(error: BaseException) -> int | None:
    """Return the HTTP status if `error` means that the resource was removed or is now closed."""
    status = error.status if isinstance(error, RefusalError) else None
    return status if status in (401, 403, 404, 410, 451) else None
