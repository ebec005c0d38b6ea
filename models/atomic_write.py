"""Atomic file writes: even if the process is killed, no partial file has the target's name."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4


def write_bytes_atomic(path: Path, data: bytes, *, durable: bool = False) -> None:
    with open_atomic(path, durable=durable) as file:
        file.write(data)


@contextmanager
def open_atomic(path: Path, *, durable: bool = False) -> Iterator[BinaryIO]:
    with (
        replace_atomically(path, durable=durable) as temporary_path,
        temporary_path.open("wb") as file,
    ):
        yield file


@contextmanager
def replace_atomically(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path for the caller to write, and rename it to `path` on success.

    With `durable`, the file is synced first, so a power failure cannot leave `path` empty.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f"{uuid4().hex}.part")
    try:
        yield temporary_path
        if durable:
            with temporary_path.open("r+b") as file:
                os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
