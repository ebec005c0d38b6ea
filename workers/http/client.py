"""The rate-limited HTTP client: redirects, retries, and the mapping of statuses to errors."""

import asyncio
import hashlib
import random
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from importlib.metadata import version
from pathlib import Path
from typing import Self

import httpx

from manifests.iiif.json_access import MAX_DOCUMENT_BYTES as MAX_DOCUMENT_BYTES
from models.errors import BadInputError, LimitError, TransientError
from models.http_validator import HttpValidator
from workers.http import errors
from workers.http.challenges import is_challenge
from workers.http.rate_limiter import RateLimiter, RequestKind
from workers.http.ssrf_guard import find_allowlist_entry
from workers.http.transport import HttpResponse, HttpTransport

MAX_IMAGE_BYTES = 256 * 2**20
MAX_REDIRECTS = 10
RETRY_DELAYS_SECONDS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
"""Each delay is multiplied by a random jitter factor between 1 and 1.5."""
ACCEPT_JSON = "application/ld+json, application/json;q=0.9, */*;q=0.8"
# The total time for all attempts at one URL, excluding waits in the rate limiter.
_RETRY_BUDGET_SECONDS = 55.0
_SHORT_RETRY_BUDGET_SECONDS = 1.5
_HOST_FAILURE_ERRORS = (errors.HostBusyError, errors.GatewayError, errors.HostUnreachableError)
_MAX_RETRY_AFTER_SECONDS = 24 * 3600
_REDIRECT_STATUSES = (301, 302, 303, 307, 308)
_PERMANENT_REDIRECT_STATUSES = (301, 308)


@dataclass(frozen=True, slots=True)
class FetchResult:
    url: str
    """The final URL, after redirects."""
    data: bytes
    private_hosts: frozenset[str]
    """The allowlist entries, over all redirects, that resolved to a non-public address."""
    validator: HttpValidator
    is_unchanged: bool
    """Whether it matches the validator that was passed. If so, `data` may be empty."""
    moved_urls: tuple[str, ...]
    """The targets of the permanent redirects that precede any temporary one."""

    @property
    def is_private(self) -> bool:
        return bool(self.private_hosts)


@dataclass
class _RequestState:
    url: str
    kind: RequestKind
    accept: str
    allowed_hosts: frozenset[str]
    form: Mapping[str, str] | None = None
    validator: HttpValidator | None = None
    attempt: int = 0
    elapsed_seconds: float = 0.0
    """The duration of the latest attempt, excluding waits in the rate limiter."""
    latest_url: str = ""


class HttpClient:
    """Holds the rate limiter's state, so all requests on one event loop should share a client."""

    def __init__(
        self,
        *,
        allow_hosts: Iterable[str] = (),
        proxy: str | None = None,
        contact: str | None = None,
        host_limits: Mapping[str, float] | None = None,
        pause_file: Path | None = None,
    ) -> None:
        self.allow_hosts = frozenset(allow_hosts)
        self.rate_limiter = RateLimiter(host_limits or {}, pause_file)
        self._transport = HttpTransport(proxy)
        comment = " ".join(f"IIIF harvester; {contact}".split()) if contact else "IIIF harvester"
        self._user_agent = f"Rubricator/{version('rubricator')} ({comment})".encode()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def get_document(
        self,
        url: str,
        allowed_hosts: frozenset[str] = frozenset(),
        validator: HttpValidator | None = None,
    ) -> FetchResult:
        """Fetch a manifest or other document. `allowed_hosts` may have non-public addresses."""
        try:
            try:
                return await self.fetch_with_retries(
                    url,
                    "documents",
                    allowed_hosts,
                    _return_result,
                    accept=ACCEPT_JSON,
                    validator=validator,
                )
            except errors.RemoteNotFoundError:  # Some ARK resolvers return 404 if Accept has JSON.
                return await self.fetch_with_retries(
                    url, "documents", allowed_hosts, _return_result, validator=validator
                )
        except errors.AccessRestrictedError as error:
            advice = "If it opens in your browser, save it and ingest the file."
            raise errors.AccessRestrictedError(f"{error} {advice}", error.status) from error

    async def is_modified(
        self, validator: HttpValidator, kind: RequestKind, allowed_hosts: frozenset[str]
    ) -> bool:
        """Repeat the request of `validator` conditionally, and return whether the body differs."""
        if kind == "documents":
            result = await self.get_document(validator.url, allowed_hosts, validator)
        else:
            result = await self.fetch_with_retries(
                validator.url, kind, allowed_hosts, _return_result, validator=validator
            )
        return result.validator.digest != validator.digest

    async def post_query(
        self, url: str, form: Mapping[str, str], allowed_hosts: frozenset[str]
    ) -> FetchResult:
        """POST `form`, which must be idempotent because it may be retried."""
        return await self.fetch_with_retries(
            url, "documents", allowed_hosts, _return_result, accept=ACCEPT_JSON, form=form
        )

    async def post_once(self, url: str, body: bytes, headers: Mapping[str, str]) -> int:
        """POST `body` through the SSRF guard and return the status. No redirect is followed."""
        request = httpx.Request("POST", _parse_url(url), headers=headers, content=body)
        request.headers.update({b"User-Agent": self._user_agent})
        is_allowlisted = bool(find_allowlist_entry(request.url, self.allow_hosts))
        response = await self._transport.send_request(
            request, MAX_DOCUMENT_BYTES, is_allowlisted=is_allowlisted
        )
        return response.status

    async def fetch_with_retries[T](
        self,
        url: str,
        kind: RequestKind,
        allowed_hosts: frozenset[str],
        parse: Callable[[FetchResult], Awaitable[T]],
        *,
        accept: str = "*/*",
        retry: bool = True,
        form: Mapping[str, str] | None = None,
        validator: HttpValidator | None = None,
    ) -> T:
        """Fetch `url` and return `parse(result)`. A `TransientError` from `parse` also retries."""
        state = _RequestState(url, kind, accept, allowed_hosts | self.allow_hosts, form, validator)
        delays, spent_seconds = iter(RETRY_DELAYS_SECONDS if retry else ()), 0.0
        while True:
            try:
                return await parse(await self._follow_redirects(state))
            except errors.HostPausedError:
                raise
            except TransientError as error:
                delay = next(delays, float("inf")) * random.uniform(1, 1.5)
                spent_seconds += state.elapsed_seconds + delay
                budget_seconds = self._get_retry_budget(error, state)
                if spent_seconds + state.elapsed_seconds > budget_seconds:
                    if (
                        retry
                        and budget_seconds == _RETRY_BUDGET_SECONDS
                        and isinstance(error, _HOST_FAILURE_ERRORS)
                    ):
                        self.rate_limiter.record_exhausted_retries(state.latest_url)
                    raise
            await asyncio.sleep(delay)
            state.attempt += 1

    def _get_retry_budget(self, error: TransientError, state: _RequestState) -> float:
        if isinstance(error, errors.HostUnreachableError):
            # Wait out an outage in the middle of a volume, but fail fast on a mistyped URL.
            was_reachable = self.rate_limiter.has_responded_recently(state.latest_url)
            is_outage = state.kind != "documents" and was_reachable
            return _RETRY_BUDGET_SECONDS if is_outage else _SHORT_RETRY_BUDGET_SECONDS
        if isinstance(error, errors.NotAnImageError):
            return _SHORT_RETRY_BUDGET_SECONDS
        return _RETRY_BUDGET_SECONDS

    async def _follow_redirects(self, state: _RequestState) -> FetchResult:
        url, private_hosts, cookies = _parse_url(state.url), set(), httpx.Cookies()
        is_document = state.kind == "documents" or state.accept == ACCEPT_JSON
        max_bytes = MAX_DOCUMENT_BYTES if is_document else MAX_IMAGE_BYTES
        headers = {
            b"User-Agent": self._user_agent,
            b"Accept": state.accept.encode(),
            b"Accept-Encoding": b"gzip",
        }
        state.elapsed_seconds, form = 0.0, state.form
        moved_urls: list[str] = []
        for redirect_count in range(MAX_REDIRECTS + 1):
            state.latest_url = str(url)
            # An ETag or a date means nothing at any other URL.
            previous = state.validator
            previous = previous if previous and previous.final_url == state.latest_url else None
            method = "POST" if form else "GET"
            request = httpx.Request(
                method,
                url,
                headers=headers | (previous.build_headers() if previous else {}),
                cookies=cookies,
                data=form,
            )
            allowlist_entry = find_allowlist_entry(url, state.allowed_hosts)
            async with self.rate_limiter.acquire_slot(state.latest_url, state.kind):
                start = time.monotonic()
                try:
                    response = await self._transport.send_request(
                        request, max_bytes, is_allowlisted=bool(allowlist_entry)
                    )
                finally:
                    state.elapsed_seconds += time.monotonic() - start
                self._update_rate_limiter(response, state)
            if allowlist_entry and not response.is_public:
                private_hosts.add(allowlist_entry)
            if response.status not in _REDIRECT_STATUSES or "location" not in response.headers:
                if previous and response.status == 304:
                    validator = previous
                else:
                    _check_status(response, url)
                    validator = _build_validator(state, response)
                is_unchanged = previous is not None and previous.digest == validator.digest
                return FetchResult(
                    state.latest_url,
                    response.body,
                    frozenset(private_hosts),
                    validator,
                    is_unchanged,
                    tuple(moved_urls),
                )
            cookies.extract_cookies(httpx.Response(302, headers=response.headers, request=request))
            url = _parse_url(response.headers["location"], base=url)
            if (
                response.status in _PERMANENT_REDIRECT_STATUSES
                and len(moved_urls) == redirect_count
            ):
                moved_urls.append(str(url))
            form = None if response.status == 303 else form
        raise LimitError(f"{state.url} redirects more than {MAX_REDIRECTS} times.")

    def _update_rate_limiter(self, response: HttpResponse, state: _RequestState) -> None:
        if response.status in (429, 503):
            if state.attempt == 0:  # A URL that is always throttled slows its host only once.
                self.rate_limiter.increase_interval(state.latest_url)
            self.rate_limiter.record_throttling(
                state.latest_url, response.status, _parse_retry_after(response.headers)
            )
        elif response.status not in (502, 504):
            self.rate_limiter.record_response(state.latest_url)


async def _return_result(result: FetchResult) -> FetchResult:
    return result


def _build_validator(state: _RequestState, response: HttpResponse) -> HttpValidator:
    etag, modified = map(response.headers.get, ("etag", "last-modified"))
    if modified == response.headers.get("date"):  # It may change again within the same second.
        modified = None
    digest = hashlib.sha256(response.body).hexdigest()[:16]
    return HttpValidator(state.url, state.latest_url, digest, etag, modified)


def _parse_url(text: str, base: httpx.URL | None = None) -> httpx.URL:
    with suppress(httpx.InvalidURL, ValueError):
        url = base.join(text) if base else httpx.URL(text.strip())
        if url.userinfo:
            raise BadInputError(f"The URL for {url.host} contains a password. Remove it.")
        has_valid_authority = url.host and "%" not in url.host and 0 <= (url.port or 0) < 2**16
        if has_valid_authority and url.scheme in ("http", "https"):
            return url.copy_with(fragment=None) if url.fragment else url
    subject = f"{base} redirects to {text[:200]!r}, which" if base else repr(text[:200])
    raise BadInputError(f"{subject} is not an http or https URL.")


def _check_status(response: HttpResponse, url: httpx.URL) -> None:
    status = response.status
    if 200 <= status < 300:
        return
    message = f"{url} returned HTTP {status} {httpx.codes.get_reason_phrase(status)}".rstrip()
    if status in (429, 503):
        raise errors.HostBusyError(f"{message}.")
    if status in (502, 504):
        raise errors.GatewayError(f"{message}.")
    if status == 408 or (status >= 500 and status != 501):
        raise errors.RemoteServerError(f"{message}.")
    if status in (401, 451):
        raise errors.AccessRestrictedError(f"{message}: access is restricted.", status)
    if status == 403 and is_challenge(response.headers, response.body):
        raise errors.ForbiddenError(f"{message}: the host blocks automated clients.")
    if status == 403:
        raise errors.ForbiddenError(
            f"{message}: access is restricted, or the host blocks automated clients.", status
        )
    if status in (404, 406):
        raise errors.RemoteNotFoundError(f"{message}.", status)
    raise errors.RequestRejectedError(f"{message}.", status)


def _parse_retry_after(headers: httpx.Headers) -> float | None:
    """Return Retry-After in seconds. A date is taken relative to the response's Date header."""
    value = headers.get("retry-after", "").strip()
    if value.replace(".", "", 1).isdecimal():
        return min(float(value), _MAX_RETRY_AFTER_SECONDS)
    with suppress(ValueError, OverflowError):
        if retry_date := parsedate_tz(value):
            server_date = parsedate_tz(headers.get("date", ""))
            now = mktime_tz(server_date) if server_date else time.time()
            return min(max(mktime_tz(retry_date) - now, 0.0), _MAX_RETRY_AFTER_SECONDS)
    return None
