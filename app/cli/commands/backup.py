"""The `backup` and `restore` commands."""

import signal
import sys
from pathlib import Path

from app.context import AppContext
from app.services.backups import restore_backup, write_backup
from store.statistics import get_statistics


def create_backup(file: Path) -> None:
    _unwind_on_termination()
    context = AppContext()
    write_backup(context, file)
    with context.database.read() as connection:
        volume_count = get_statistics(connection)["volumes"]
    # Print the source, so that a cron job without RUBRICATOR_DATA_DIR cannot silently back up an
    # empty data directory.
    print(f"Wrote {file} from {context.settings.data_dir}. Volumes: {volume_count:,}")


def restore_from_backup(file: Path) -> None:
    _unwind_on_termination()
    context = AppContext()
    restore_backup(context, file)
    context.search_index.wait_until_current()
    print(f"Restored {file} into {context.settings.data_dir}")


def _unwind_on_termination() -> None:
    """Exit through an exception, which removes the temporary copy of the database."""
    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
