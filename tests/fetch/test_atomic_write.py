import pytest

from models.atomic_write import open_atomic, replace_atomically, write_bytes_atomic


@pytest.mark.parametrize("durable", [False, True])
def test_target_changes_only_when_block_ends(tmp_path, durable):
    path = tmp_path / "new" / "file"
    write_bytes_atomic(path, b"old", durable=durable)
    with replace_atomically(path, durable=durable) as temporary_path:
        temporary_path.write_bytes(b"new")
        assert path.read_bytes() == b"old"
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"new"]


def test_failed_write_keeps_target_and_removes_temporary_file(tmp_path):
    def write_partially():
        with open_atomic(path) as file:
            file.write(b"partial")
            raise RuntimeError

    path = tmp_path / "new" / "file"
    write_bytes_atomic(path, b"old")
    with pytest.raises(RuntimeError):
        write_partially()
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]
