"""Stream a ZIP archive while it is being written."""

from collections.abc import Iterable, Iterator
from io import RawIOBase
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile


class _UnseekableBuffer(RawIOBase):
    """Unseekable, so that `ZipFile` never rewrites bytes that were already sent."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def write(self, data: Any) -> int:
        self._buffer += data
        return len(data)

    def drain_bytes(self) -> bytes:
        data, self._buffer = self._buffer, bytearray()
        return bytes(data)


def stream_zip(files: Iterable[tuple[str, bytes]]) -> Iterator[bytes]:
    buffer = _UnseekableBuffer()
    with ZipFile(buffer, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in files:
            archive.writestr(name, data)
            yield buffer.drain_bytes()
    yield buffer.drain_bytes()
