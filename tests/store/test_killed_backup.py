import signal
import subprocess
import sys

import pytest

from app.context import AppContext
from app.services.backups import write_backup
from app.services.staging import create_staging_directory

# Runs `backup`, and sends the process a signal when it starts to write the archive.
KILLED_BACKUP = """
import os, sys, zipfile
from pathlib import Path
from app.cli.commands.backup import create_backup
zipfile.ZipFile.write = lambda *_: os.kill(os.getpid(), int(sys.argv[2]))
create_backup(Path(sys.argv[1]))
"""


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_killed_backup_leaves_no_copy_after_the_next(tmp_path, signal_number):
    (directory := tmp_path / "backups").mkdir()
    command = [sys.executable, "-c", KILLED_BACKUP, directory / "a.zip", str(int(signal_number))]
    assert subprocess.run(command).returncode
    assert any(directory.iterdir()) == (signal_number == signal.SIGKILL)
    write_backup(AppContext(), directory / "b.zip")
    assert [path.name for path in directory.iterdir()] == ["b.zip"]


def test_running_backup_keeps_its_directory(tmp_path):
    with create_staging_directory(tmp_path) as running:
        (running / "rubricator.db").touch()
        write_backup(AppContext(), tmp_path / "b.zip")
        assert (running / "rubricator.db").exists()
