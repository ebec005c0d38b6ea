"""Settings and checks for PostgreSQL connections."""

from typing import Any

from sqlalchemy import Connection, Engine, func, select

from models.errors import SetupError

# Both ends detect a dead peer in 30 s. With the system's defaults that takes over two hours,
# during which a dead server would keep its locks, and a client would wait for a dead database.
_IDLE_SECONDS, _PROBE_INTERVAL_SECONDS, _PROBE_COUNT, _DEAD_PEER_MILLISECONDS = 15, 5, 3, 30_000
CONNECT_ARGUMENTS = {
    "connect_timeout": 10,
    "fallback_application_name": "rubricator",
    "keepalives_idle": _IDLE_SECONDS,
    "keepalives_interval": _PROBE_INTERVAL_SECONDS,
    "keepalives_count": _PROBE_COUNT,
    "tcp_user_timeout": _DEAD_PEER_MILLISECONDS,
}
_POOLER_PROBE_COUNT = 3


def configure_connection(connection: Any, _: object) -> None:
    """Use SET, because poolers reject the `options` connection parameter."""
    connection.execute(
        f"SET tcp_keepalives_idle = {_IDLE_SECONDS};"
        f"SET tcp_keepalives_interval = {_PROBE_INTERVAL_SECONDS};"
        f"SET tcp_keepalives_count = {_PROBE_COUNT};"
        f"SET tcp_user_timeout = {_DEAD_PEER_MILLISECONDS}"
    )
    connection.commit()


def reject_transaction_pooler(engine: Engine) -> None:
    """Raise unless each connection keeps a server process to itself between transactions."""
    with engine.connect() as first:
        driver_connection: Any = first.connection.driver_connection
        first_ids = {_get_backend_id(first)}
        if first_ids == {driver_connection.info.backend_pid}:  # A pooler reports an id of its own.
            return
        with engine.connect() as second:
            second_ids = {_get_backend_id(second) for _ in range(_POOLER_PROBE_COUNT)}
            first_ids |= {_get_backend_id(first) for _ in range(_POOLER_PROBE_COUNT)}
    if len(first_ids) > 1 or len(second_ids) > 1 or first_ids == second_ids:
        raise SetupError(
            "RUBRICATOR_DATABASE_URL leads to a pooler in transaction mode, through which two "
            "servers could run the same ingest. Connect directly, or set pool_mode = session."
        )


def _get_backend_id(connection: Connection) -> int:
    backend_id = connection.execute(select(func.pg_backend_pid())).scalar_one()
    connection.rollback()
    return int(backend_id)
