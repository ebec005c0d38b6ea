"""A single HTTP request, with the SSRF guard, a size limit and timeouts, but no retries."""

import asyncio
import ssl
import zlib
from contextlib import suppress
from dataclasses import dataclass

import httpcore
import httpx

from models.errors import LimitError, PermanentError, SetupError, TransientError
from workers.http import ssrf_guard
from workers.http.errors import HostUnreachableError

CONNECT_TIMEOUT_SECONDS = 5.0
IDLE_TIMEOUT_SECONDS = 25.0
DOWNLOAD_TIMEOUT_SECONDS = 300.0
_MAX_ERROR_BODY_BYTES = 2**20
_X509_V_ERR_CA_CERT_MISSING_KEY_USAGE = 92  # From OpenSSL's x509_vfy.h.


@dataclass(frozen=True, slots=True)
class HttpResponse:
    status: int
    headers: httpx.Headers
    body: bytes
    """Empty unless the status is 2xx, or 403, whose body may be a bot challenge."""
    is_public: bool


class HttpTransport:
    def __init__(self, proxy: str | None) -> None:
        self._proxy = _parse_proxy(proxy) if proxy else None
        ssl_context = httpx.create_ssl_context()
        # Two pools, so that a request without an allowlist entry never reuses a private connection.
        self._guarded_pool, self._allowlisted_pool = (
            httpcore.AsyncConnectionPool(
                ssl_context,
                self._proxy,
                max_connections=None,
                keepalive_expiry=15,
                network_backend=ssrf_guard.GuardedNetworkBackend(public_only=public_only),
            )
            for public_only in (not proxy, False)
        )

    async def aclose(self) -> None:
        await self._guarded_pool.aclose()
        await self._allowlisted_pool.aclose()

    async def send_request(
        self, request: httpx.Request, max_bytes: int, *, is_allowlisted: bool
    ) -> HttpResponse:
        url = request.url
        try:
            async with asyncio.timeout(DOWNLOAD_TIMEOUT_SECONDS):
                return await self._send_request(request, max_bytes, is_allowlisted)
        except (httpcore.ConnectError, httpcore.ConnectTimeout, ssl.SSLError) as error:
            raise self._build_connection_error(url, error) from error
        except httpcore.ProxyError as error:
            raise HostUnreachableError(f"The proxy did not connect to {url}: {error}.") from error
        except (httpcore.TimeoutException, TimeoutError) as error:
            raise TransientError(f"The request to {url} timed out.") from error
        except (httpcore.NetworkError, httpcore.ProtocolError, zlib.error) as error:
            raise TransientError(f"The response from {url} is truncated or corrupt.") from error

    async def _send_request(
        self, request: httpx.Request, max_bytes: int, is_allowlisted: bool
    ) -> HttpResponse:
        url = request.url
        is_public = await _check_proxied_host(url, is_allowlisted) if self._proxy else True
        target = httpcore.URL(
            scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path
        )
        timeout = {
            "connect": CONNECT_TIMEOUT_SECONDS,
            "read": IDLE_TIMEOUT_SECONDS,
            "write": IDLE_TIMEOUT_SECONDS,
        }
        async with (self._allowlisted_pool if is_allowlisted else self._guarded_pool).stream(
            request.method,
            target,
            headers=request.headers.raw,
            content=request.content or None,
            extensions={"timeout": timeout},
        ) as response:
            if is_allowlisted and not self._proxy:
                peer = response.extensions["network_stream"].get_extra_info("server_addr")
                is_public = bool(peer) and ssrf_guard.is_public_address(peer[0])
            headers = httpx.Headers(response.headers)
            succeeded = 200 <= response.status < 300
            body = await _read_body(response, headers, url, max_bytes) if succeeded else b""
            if response.status == 403:
                with suppress(LimitError):
                    body = await _read_body(response, headers, url, _MAX_ERROR_BODY_BYTES)
            return HttpResponse(response.status, headers, body, is_public)

    def _build_connection_error(self, url: httpx.URL, error: BaseException) -> Exception:
        timed_out = isinstance(error, httpcore.ConnectTimeout)
        cause = error.args[0] if error.args else error
        if isinstance(cause, ssl.SSLCertVerificationError):
            return _build_certificate_error(url, cause)
        if isinstance(cause, ssl.SSLError) or isinstance(error, ssl.SSLError):
            reason = "the TLS handshake failed"
        elif timed_out:
            reason = "the connection timed out"
        else:
            reason = cause if isinstance(cause, str) else "the connection was refused"
        route = " through the proxy" if self._proxy else ""
        return HostUnreachableError(f"Cannot reach {url}{route}: {reason}.")


def _build_certificate_error(url: httpx.URL, error: ssl.SSLCertVerificationError) -> PermanentError:
    if error.verify_code == _X509_V_ERR_CA_CERT_MISSING_KEY_USAGE:
        return PermanentError(
            f"The TLS certificate of {url} was issued by a certificate authority without a "
            "key-usage extension, which Python 3.13 and later reject although browsers may not. "
            "Ask the authority's administrator to reissue its certificate with "
            "keyUsage=keyCertSign."
        )
    return PermanentError(f"{url} has an invalid TLS certificate: {error.verify_message}.")


async def _check_proxied_host(url: httpx.URL, is_allowlisted: bool) -> bool:
    """Apply the SSRF guard to `url` and return whether its host is public.

    A host that does not resolve locally passes, because only the proxy can resolve it. If it is
    allowlisted, it may be an intranet host, so it does not count as public.
    """
    addresses = []
    with suppress(OSError, UnicodeError):
        async with asyncio.timeout(CONNECT_TIMEOUT_SECONDS):
            addresses = await ssrf_guard.resolve_host(url.raw_host.decode())
    if not is_allowlisted:
        ssrf_guard.require_public_addresses(url.host, addresses)
        return True
    return bool(addresses) and all(map(ssrf_guard.is_public_address, addresses))


async def _read_body(
    response: httpcore.Response, headers: httpx.Headers, url: httpx.URL, max_bytes: int
) -> bytes:
    limit_error = LimitError(f"{url} is larger than the limit of {max_bytes // 2**20} MB.")
    length = headers.get("content-length", "")
    if length.isdecimal() and int(length) > max_bytes:
        raise limit_error
    body = bytearray()
    async for chunk in response.aiter_stream():
        body += chunk
        if len(body) > max_bytes:
            raise limit_error
    if headers.get("content-encoding", "").lower() not in ("gzip", "x-gzip", "deflate"):
        return bytes(body)
    # httpx's decoder has no output limit, and 1 kB can decompress to 1 MB.
    decompressor = zlib.decompressobj(zlib.MAX_WBITS | 32)
    decompressed = await asyncio.to_thread(decompressor.decompress, body, max_bytes + 1)
    if len(decompressed) > max_bytes:
        raise limit_error
    if not decompressor.eof:
        raise zlib.error("incomplete stream")
    return decompressed


def _parse_proxy(proxy_url: str) -> httpcore.Proxy:
    with suppress(ValueError, httpx.InvalidURL):
        proxy = httpx.Proxy(proxy_url)
        if proxy.url.scheme in ("http", "https") and proxy.url.host:
            return httpcore.Proxy(str(proxy.url), proxy.raw_auth)
    raise SetupError("RUBRICATOR_PROXY must look like http://proxy.example.org:3128.")
