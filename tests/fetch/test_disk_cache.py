import errno
import os
import shutil
from types import SimpleNamespace

import pytest

from store.files.disk_cache import DiskCache


def list_files(directory):
    return [path for path in directory.rglob("*") if path.is_file()]


def test_eviction_removes_least_recently_used_entries_and_stale_temporary_files(tmp_path):
    cache = DiskCache(tmp_path, 10_000)
    for key in "abc":
        cache.put_entry(key, bytes(3000))
    (tmp_path / "00").mkdir(exist_ok=True)
    (tmp_path / "00" / "stale.part").write_bytes(bytes(3000))
    for path in list_files(tmp_path):
        os.utime(path, (1, 1))
    assert cache.get_entry("a")
    DiskCache(tmp_path, 10_000).put_entry("d", bytes(3000))
    assert [key for key in "abcd" if cache.get_entry(key)] == ["a", "d"]
    assert len(list_files(tmp_path)) == 2


def test_corrupt_entry_is_a_miss(tmp_path):
    cache = DiskCache(tmp_path, 10_000)
    cache.put_entry("a", b"x" * 100)
    os.truncate(list_files(tmp_path)[0], 50)
    assert cache.get_entry("a") is None


@pytest.mark.parametrize("disk_state", ["almost full", "full"])
def test_full_disk_evicts_entries_without_raising(tmp_path, monkeypatch, disk_state):
    def raise_no_space(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    cache = DiskCache(tmp_path, 10_000)
    for key in "abcd":
        cache.put_entry(key, bytes(1000))
    if disk_state == "almost full":
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**6))
    else:
        monkeypatch.setattr(os, "replace", raise_no_space)
    cache.put_entry("e", bytes(1000))
    assert cache.get_entry("e") is None
    assert len(list_files(tmp_path)) == 2
