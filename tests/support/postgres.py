"""A temporary PostgreSQL cluster on loopback."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from tests.support.ports import find_free_port


def _find_binary_directory():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = debian[-1] if debian else shutil.which("initdb")
    assert initdb, "PostgreSQL is not installed: run scripts/test"
    return Path(initdb).parent


class PostgresCluster:
    def __init__(self):
        self.port = find_free_port()
        self._directory = Path(tempfile.mkdtemp(prefix="rubricator-postgres-"))
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._directory, self._user)

    def __enter__(self):
        self._run_program(
            "initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "-N"
        )
        self.start_server()
        return self

    def __exit__(self, *_):
        self.crash_server()
        shutil.rmtree(self._directory)

    def start_server(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._directory} -F"
        self._run_program("pg_ctl", "start", "-o", options, "-l", self._directory / "log")

    def crash_server(self):
        """Stop without a checkpoint, so that the next start has to recover."""
        self._run_program("pg_ctl", "stop", "-m", "immediate")

    def create_database(self):
        name = f"test_{uuid.uuid4().hex}"
        server = f"postgresql://postgres@127.0.0.1:{self.port}"
        with psycopg.connect(server, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run_program(self, program, *arguments):
        command = [_find_binary_directory() / program, "-D", self._directory / "data", *arguments]
        subprocess.run(
            command, user=self._user, cwd=self._directory, check=True, stdout=subprocess.DEVNULL
        )
