"""A disk cache for values that every worker process would otherwise compute at its start."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from platformdirs import user_cache_path

from models.atomic_write import write_bytes_atomic


def load_or_compute[T](
    name: str, inputs: Iterable[Path | str], value_type: type[T], compute: Callable[[], T]
) -> T:
    """Return the cached value. `inputs` are the data and source files that determine it."""
    versions = [
        (str(file), (status := Path(file).stat()).st_size, status.st_mtime_ns) for file in inputs
    ]
    key = hashlib.sha256(repr(versions).encode()).hexdigest()[:16]
    file = user_cache_path("rubricator") / "startup" / f"{name}-{key}"
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.msgpack.decode(file.read_bytes(), type=value_type)
    value = compute()
    with suppress(OSError):  # The cache directory may be read-only.
        write_bytes_atomic(file, msgspec.msgpack.encode(value))
    return value
