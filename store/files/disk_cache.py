"""An LRU cache on disk. Entries can be recomputed, so an I/O failure is a miss, not an error."""

import hashlib
import os
import shutil
import threading
import zlib
from contextlib import suppress
from pathlib import Path

from models.atomic_write import write_bytes_atomic

RESERVED_BYTES = 256 * 2**20
"""Free disk space that the cache leaves for the database."""


class DiskCache:
    """Evicts the least recently used entries above `capacity` bytes. All methods block."""

    def __init__(self, directory: Path, capacity: int) -> None:
        self._directory, self._capacity = directory, capacity
        self._used_bytes: int | None = None
        self._lock = threading.Lock()

    def get_entry(self, key: str) -> bytes | None:
        path = self._get_path(key)
        try:
            with path.open("rb") as file:
                checksum, value = file.read(4), file.read()
            os.utime(path)
        except OSError:
            return None
        # Entries are not synced, so a power failure can truncate one.
        return value if checksum == _compute_checksum(value) else None

    def put_entry(self, key: str, value: bytes) -> None:
        if len(value) > self._capacity:
            return
        with self._lock:
            if self._used_bytes is None or self._used_bytes + len(value) > self._capacity:
                self._evict_to_size(int(self._capacity * 0.9) - len(value))
            self._used_bytes = (self._used_bytes or 0) + len(value)
        with suppress(OSError):
            self._directory.mkdir(parents=True, exist_ok=True)
            if shutil.disk_usage(self._directory).free - len(value) > RESERVED_BYTES:
                write_bytes_atomic(self._get_path(key), _compute_checksum(value) + value)
                return
        with self._lock:
            self._evict_to_size(self._used_bytes // 2)

    def _evict_to_size(self, target_bytes: int) -> None:
        """Rescan the directory, to include other processes' entries and stale temporary files."""
        files = []
        for path in self._directory.glob("*/*"):
            with suppress(OSError):
                stat_result = path.stat()
                files.append((stat_result.st_mtime, stat_result.st_size, path))
        used_bytes = sum(size for _, size, _ in files)
        for _, size, path in sorted(files):
            if used_bytes <= target_bytes:
                break
            with suppress(OSError):
                path.unlink()
            used_bytes -= size
        self._used_bytes = used_bytes

    def _get_path(self, key: str) -> Path:
        digest = hashlib.sha256(key.encode()).hexdigest()
        return self._directory / digest[:2] / digest[2:]


def _compute_checksum(value: bytes) -> bytes:
    return zlib.crc32(value).to_bytes(4)
