"""Start the HTTP server and its background tasks."""

import gc
import socket
import sys
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager

import uvicorn
from fastapi import FastAPI

from app.context import AppContext
from app.lifecycle import create_executor, run_background_tasks, start_critical_task
from app.server.application import create_app
from models.errors import SetupError
from store.tokens import create_token, list_tokens

_WILDCARD_HOSTS = ("0.0.0.0", "::")
# A search releases the GIL dozens of times. At the default of 5 ms, it would wait that long after
# each release while another thread builds a report.
_GIL_SWITCH_INTERVAL_SECONDS = 0.0005


def run_server(
    context: AppContext,
    host: str,
    port: int,
    startup_job: Callable[[AppContext], Coroutine[None, None, None]] | None = None,
) -> None:
    executor = None if context.read_only else create_executor(context.settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        gc.freeze()  # Exclude imported objects from collection, whose scans stall requests.
        gc.enable()
        sys.setswitchinterval(_GIL_SWITCH_INTERVAL_SECONDS)
        async with run_background_tasks(context, executor):
            job = start_critical_task(startup_job(context)) if startup_job else None
            yield
            if job:
                job.cancel()

    with _create_listener(host, port) as listener:
        url_host = "127.0.0.1" if host in _WILDCARD_HOSTS else f"[{host}]" if ":" in host else host
        context.set_listen_url(f"http://{url_host}:{listener.getsockname()[1]}")
        app = create_app(context, lifespan)
        _print_startup_message(context, host)
        config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=5)
        uvicorn.Server(config).run([listener])


def _create_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, TypeError) as error:  # TypeError: `host` is not a valid host name.
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise SetupError(
            f"Cannot listen on {host}:{port}: {cause}. Try another --host or --port."
        ) from error
    # Connections inherit this. Nagle's algorithm would delay a short body by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def _print_startup_message(context: AppContext, host: str) -> None:
    print(f"Rubricator is at {context.urls.base_url}/", flush=True)
    if host in _WILDCARD_HOSTS and not context.settings.base_url:
        print("Set RUBRICATOR_BASE_URL to the URL that other machines use.", flush=True)
    if context.settings.token or context.read_only:
        return
    with context.database.write() as connection:
        secret = None if list_tokens(connection) else create_token(connection, "admin", "admin")
    if secret:
        print(f"Sign in, and keep this link: {context.build_sign_in_url(secret)}", flush=True)
