"""The index directory: its synchronization state and integrity check."""

import secrets
import shutil
import struct
import zlib
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from tantivy import Index

from store.search.documents import INDEX_VERSION, SCHEMA

_STATE_FILENAME = "state.json"
_SEGMENT_SUFFIXES = ("term", "idx", "pos", "store", "fast", "fieldnorm")


class IndexState(Struct, frozen=True):
    """Saved after each index commit. A crash in between only causes pages to be reindexed."""

    version: str
    installation: str
    """The id of the indexed database, from the `clock` table."""
    build: str
    """A random id with which other processes detect a rebuild."""
    revision: int = -1
    complete: bool = False
    """False until the first pass over the database ends."""


def read_state(index_directory: Path) -> IndexState | None:
    try:
        state = msgspec.json.decode(
            (index_directory / _STATE_FILENAME).read_bytes(), type=IndexState
        )
    except OSError, msgspec.DecodeError:
        return None
    return state if state.version == INDEX_VERSION else None


def save_state(index_directory: Path, state: IndexState) -> None:
    # Not `write_bytes_atomic`, which would recreate a deleted directory with a state but no index.
    temporary_path = index_directory / f"{_STATE_FILENAME}.new"
    temporary_path.write_bytes(msgspec.json.encode(state))
    temporary_path.replace(index_directory / _STATE_FILENAME)


def invalidate_index(index_directory: Path) -> None:
    """Delete the state file, so that the writer process rebuilds the index."""
    (index_directory / _STATE_FILENAME).unlink(missing_ok=True)


def create_index(index_directory: Path, database_id: str) -> IndexState:
    invalidate_index(index_directory)
    shutil.rmtree(index_directory, ignore_errors=True)
    index_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    Index(SCHEMA, str(index_directory), reuse=False)
    state = IndexState(INDEX_VERSION, database_id, secrets.token_hex(8))
    save_state(index_directory, state)
    return state


def open_index(index_directory: Path) -> Index:
    index = Index.open(str(index_directory))
    index.config_reader("manual")
    return index


def is_index_intact(index_directory: Path) -> bool:
    """Return whether the index opens and its checksums match. Tantivy never verifies them."""
    try:
        open_index(index_directory)
        segments = msgspec.json.decode((index_directory / "meta.json").read_bytes())["segments"]
        return all(
            _matches_checksum(index_directory / name)
            for segment in segments
            for name in _list_segment_files(segment)
        )
    except BaseException as error:
        if is_index_failure(error) or isinstance(error, OSError | struct.error | KeyError):
            return False
        raise


def is_index_failure(error: BaseException) -> bool:
    """Detect Tantivy's corruption errors: `ValueError`, or a Rust panic (not importable)."""
    return isinstance(error, ValueError) or type(error).__name__ == "PanicException"


def _list_segment_files(segment: dict[str, Any]) -> list[str]:
    deletes = [f"{segment['deletes']['opstamp']}.del"] if segment["deletes"] else []
    stem = segment["segment_id"].replace("-", "")
    return [f"{stem}.{part}" for part in (*_SEGMENT_SUFFIXES, *deletes)]


def _matches_checksum(path: Path) -> bool:
    """Verify the CRC. A file ends with a JSON footer, the footer size and a magic number."""
    with path.open("rb") as file:
        file.seek(-8, 2)
        footer_size, _ = struct.unpack("<II", file.read(8))
        remaining_bytes = file.seek(-8 - footer_size, 2)
        expected: int = msgspec.json.decode(file.read(footer_size))["crc"]
        file.seek(0)
        checksum = 0
        while block := file.read(min(remaining_bytes, 1 << 20)):
            checksum, remaining_bytes = zlib.crc32(block, checksum), remaining_bytes - len(block)
    return checksum == expected
