"""The SSRF guard: URLs in third-party documents must not reach non-public IP addresses."""

import asyncio
import socket
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpcore
import httpx

from workers.http.errors import PrivateAddressError

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# `is_global` accepts parts of the first network. The second is Azure's platform service address.
_EXTRA_PRIVATE_NETWORKS = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))

# In the event loop's small default executor, one slow DNS server would delay all other hosts.
_dns_executor = ThreadPoolExecutor(64, "dns")


def is_public_address(address: str) -> bool:
    """Return whether `address`, or the IPv4 address embedded in it, is globally routable."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        embedded_ipv4 = (
            IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        )
        if embedded_ipv4:
            return is_public_address(str(embedded_ipv4))
        return ip in _GLOBAL_UNICAST and ip.is_global
    return (
        ip.is_global
        and not ip.is_multicast
        and not any(ip in network for network in _EXTRA_PRIVATE_NETWORKS)
    )


def extract_hosts(urls: Iterable[str]) -> frozenset[str]:
    """Return the hosts of `urls`. Sources on the command line are implicitly allowlisted."""
    hosts = set()
    for url in urls:
        with suppress(httpx.InvalidURL, UnicodeError):
            hosts.add(httpx.URL(url.strip()).host)
    return frozenset(hosts - {""})


def find_allowlist_entry(url: httpx.URL, allowed_hosts: frozenset[str]) -> str | None:
    """Return the entry of `allowed_hosts`, `host` or `host:port`, that matches `url`."""
    host = f"[{url.host}]" if ":" in url.host else url.host
    port = url.port or (443 if url.scheme == "https" else 80)
    names = (url.host, host, url.raw_host.decode(), f"{host}:{port}")
    return next((name for name in names if name in allowed_hosts), None)


async def resolve_host(host: str) -> list[str]:
    """Return the addresses of `host`, IPv4 first because a broken IPv6 route costs a timeout."""
    address_infos = await asyncio.get_running_loop().run_in_executor(
        _dns_executor, socket.getaddrinfo, host, None, socket.AF_UNSPEC, socket.SOCK_STREAM
    )
    return sorted(
        dict.fromkeys(str(entry[4][0]) for entry in address_infos), key=lambda ip: ":" in ip
    )


def require_public_addresses(host: str, addresses: Iterable[str]) -> None:
    if not all(map(is_public_address, addresses)):
        raise PrivateAddressError(
            f"{host} is not a public address. To fetch from it, add it to RUBRICATOR_ALLOW_HOSTS."
        )


class GuardedNetworkBackend(httpcore.AsyncNetworkBackend):
    """Connects to the IP addresses that it validated, which prevents DNS rebinding."""

    def __init__(self, *, public_only: bool) -> None:
        self._public_only = public_only
        self._backend = httpcore.AnyIOBackend()

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[httpcore.SOCKET_OPTION] | None = None,
    ) -> httpcore.AsyncNetworkStream:
        try:
            async with asyncio.timeout(timeout):
                *other_addresses, last_address = addresses = await resolve_host(host)
                if self._public_only:
                    require_public_addresses(host, addresses)
                for address in other_addresses:
                    with suppress(httpcore.ConnectError, httpcore.ConnectTimeout):
                        attempt_timeout = timeout and timeout / 3
                        return await self._backend.connect_tcp(address, port, attempt_timeout)
                return await self._backend.connect_tcp(last_address, port)
        except TimeoutError as error:
            raise httpcore.ConnectTimeout from error
        except (socket.gaierror, UnicodeError) as error:
            raise httpcore.ConnectError("the host name could not be resolved") from error
