"""The connection limit, failover and pooler detection."""

import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from app.context import AppContext
from app.settings import Settings
from models.errors import SetupError
from store.db import leader_election
from store.db.database import Database
from tests.support.ports import find_free_port
from tests.support.server import wait_until

PGBOUNCER = Path("/usr/sbin/pgbouncer")


@pytest.fixture
def database_url(postgres):
    return postgres.create_database()


def test_connections_are_bounded_and_detect_a_dead_peer(database_url):
    context = AppContext(Settings(database_url=database_url, database_connections=4))

    def get_backend_id(_):
        with context.database.read() as connection:
            assert connection.scalar(text("SHOW tcp_keepalives_idle")) == "15"
            return connection.scalar(text("SELECT pg_backend_pid() FROM pg_sleep(0.05)"))

    with closing(context.database), ThreadPoolExecutor(20) as executor:
        assert len(set(executor.map(get_backend_id, range(20)))) <= 4


def test_unresponsive_leader_loses_its_lock(database_url, tmp_path, monkeypatch):
    with closing(Database(tmp_path, database_url)) as database:
        leader, standby = (leader_election.create_election(database) for _ in range(2))
        with monkeypatch.context() as patch:
            patch.setattr(leader_election, "LEASE_SECONDS", 2)
            assert leader.try_acquire()
        assert not standby.try_acquire()
        wait_until(standby.try_acquire, timeout_seconds=30)
        with pytest.raises(DBAPIError):
            leader.try_acquire()
        assert not leader.try_acquire()
        leader.release_lock()
        standby.release_lock()


def is_accepting_connections(url):
    with suppress(psycopg.OperationalError), psycopg.connect(url):
        return True
    return False


@pytest.mark.skipif(not PGBOUNCER.exists(), reason="PgBouncer is not installed")
def test_only_session_pooling_is_accepted(postgres, database_url):
    port, target = find_free_port(), f"host=127.0.0.1 port={postgres.port} user=postgres"
    target += f" dbname={database_url.rpartition('/')[2]}"
    with ExitStack() as stack:
        file = stack.enter_context(tempfile.NamedTemporaryFile("w", suffix=".ini"))
        file.write(
            f"[databases]\nsession = {target} pool_mode=session\n"
            f"transaction = {target} pool_mode=transaction\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n"
            "auth_type = any\nunix_socket_dir =\n"
        )
        file.flush()
        Path(file.name).chmod(0o644)
        user = "nobody" if os.geteuid() == 0 else None  # PgBouncer refuses to run as root.
        pooler = stack.enter_context(subprocess.Popen([PGBOUNCER, "-q", file.name], user=user))
        stack.callback(pooler.kill)
        pooler_url = f"postgresql://postgres@127.0.0.1:{port}"
        wait_until(lambda: is_accepting_connections(f"{pooler_url}/session"), timeout_seconds=30)
        AppContext(Settings(database_url=f"{pooler_url}/session")).database.close()
        with pytest.raises(SetupError, match="transaction mode"):
            AppContext(Settings(database_url=f"{pooler_url}/transaction"))
