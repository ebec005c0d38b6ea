"""The index is a cache: it tracks the database and recovers from corruption automatically."""

import shutil
import subprocess
import sys
import time

import pytest
from sqlalchemy import event, update

from app.context import AppContext
from app.services.search import search_corpus
from app.settings import Settings
from models.errors import TransientError
from store.page_contents import save_machine_content
from store.pages import get_page, update_page
from store.schema.core_tables import clock
from store.search import index, index_directory, index_writer
from store.volumes import delete_volume
from tests.support.volumes import add_volume, build_page_content

sqlite_only = pytest.mark.parametrize("database_url", [None])


def count_matches(context, q):
    return search_corpus(context, q, include_private=True)["total"]


def replace_page_text(context, volume, number, text):
    with context.database.write() as connection:
        save_machine_content(
            connection, get_page(connection, volume, number).id, build_page_content(text)
        )


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def open_context(context):
    """A factory of additional contexts on the same data, which simulate other processes."""
    contexts = []

    def create_context(**options):
        contexts.append(AppContext(context.settings, **options))
        return contexts[-1]

    yield create_context
    for app_context in contexts:
        app_context.search_index.close()
        app_context.database.close()


def test_index_tracks_changed_removed_and_deleted_pages(context, monkeypatch):
    monkeypatch.setattr(index_writer, "_PAGES_PER_COMMIT", 100)
    volume = add_volume(context, ["old text"] * 203)
    assert count_matches(context, "old") == 203
    build = index_directory.read_state(path := context.settings.data_dir / "index").build
    replace_page_text(context, volume, 1, "new text")
    with context.database.write() as connection:
        update_page(connection, get_page(connection, volume, 2).id, position=None)
    assert (count_matches(context, "old"), count_matches(context, "new")) == (201, 1)
    with context.database.write() as connection:
        delete_volume(connection, volume)
    assert add_volume(context, ["other text"]) == volume
    assert (count_matches(context, "old"), count_matches(context, "text")) == (0, 1)
    assert index_directory.read_state(path).build == build


def test_background_sync_serves_all_processes_and_fails_over(context, open_context):
    server, replica = open_context(), open_context(read_only=True)
    for app_context in (server, replica):
        app_context.search_index.start_background_sync()
    volume = add_volume(context, ["first"])
    wait_until(lambda: count_matches(server, "first") == count_matches(replica, "first") == 1)
    replace_page_text(context, volume, 1, "second")
    assert count_matches(context, "second") == 1
    server.search_index.close()
    replace_page_text(context, volume, 1, "third")
    wait_until(lambda: count_matches(replica, "third") == 1)
    assert count_matches(context, "third") == 1


@sqlite_only
def test_result_is_rendered_from_index_without_reading_pages(context):
    add_volume(context, ["one two three four\nfive target"])
    count_matches(context, "target")
    statements = []
    event.listen(
        context.database.engine, "before_cursor_execute", lambda *args: statements.append(args[2])
    )
    assert search_corpus(context, "target", True)["results"][0]["boxes"] == ["200,160,120,40"]
    assert statements
    assert all(statement.endswith("FROM clock") for statement in statements)


def build_file_corruptor(pattern, transform):
    def corrupt_files(path):
        files = list(path.glob(pattern))
        assert files
        for file in files:
            data = transform(file.read_bytes())
            file.unlink()
            file.write_bytes(data)

    return corrupt_files


CORRUPTIONS = {
    "missing": shutil.rmtree,
    "missing meta.json": lambda path: (path / "meta.json").unlink(),
    "missing positions file": lambda path: next(path.glob("*.pos")).unlink(),
    "invalid state file": build_file_corruptor("state.json", lambda data: b"\0"),
    "older version": build_file_corruptor(
        "state.json", lambda data: data.replace(b'sion":"', b'sion":"0')
    ),
    "truncated file": build_file_corruptor("*.term", lambda data: data[:40]),
    "checksum mismatch": build_file_corruptor("*.store", lambda data: bytes(30) + data[30:]),
}


@sqlite_only
@pytest.mark.parametrize("corrupt", CORRUPTIONS.values(), ids=CORRUPTIONS)
@pytest.mark.parametrize("background_sync", [False, True])
def test_corrupt_index_is_rebuilt(context, open_context, corrupt, background_sync):
    add_volume(context, ["a voyage north"] * 3)
    open_context().search_index.wait_until_current()
    path = context.settings.data_dir / "index"
    previous_state = index_directory.read_state(path)
    corrupt(path)
    restarted = open_context()
    if background_sync:
        restarted.search_index.start_background_sync()
        wait_until(
            lambda: (
                (state := index_directory.read_state(path)) and state.build != previous_state.build
            )
        )
    assert count_matches(restarted, '"voyage north"') == 3


@sqlite_only
def test_index_deleted_while_serving_is_rebuilt(context, open_context):
    add_volume(context, ["a voyage"])
    server = open_context()
    server.search_index.start_background_sync()
    server.search_index.wait_until_current()
    shutil.rmtree(context.settings.data_dir / "index")
    assert count_matches(server, "voyage") == 1


@sqlite_only
def test_index_of_different_or_newer_database_is_rebuilt(context, tmp_path):
    add_volume(context, ["ours"])
    other_context = AppContext(Settings(data_dir=tmp_path / "elsewhere"))
    add_volume(other_context, ["theirs"])
    other_context.search_index.wait_until_current()
    other_context.database.close()
    shutil.copytree(tmp_path / "elsewhere" / "index", path := context.settings.data_dir / "index")
    assert (count_matches(context, "ours"), count_matches(context, "theirs")) == (1, 0)
    previous_state = index_directory.read_state(path)
    add_volume(context, ["later"], label="Later")
    context.search_index.wait_until_current()
    with context.database.engine.begin() as connection:
        connection.execute(update(clock).values(revision=previous_state.revision))
    context.search_index.wait_until_current()
    assert index_directory.read_state(path).build != previous_state.build


@sqlite_only
def test_incomplete_index_raises_transient_error(context, open_context, monkeypatch):
    monkeypatch.setattr(index, "_REBUILD_TIMEOUT_SECONDS", 0.1)
    monkeypatch.setattr(index_writer.IndexWriter, "index_changes", lambda *_: None)
    server = open_context()
    server.search_index.start_background_sync()
    with pytest.raises(TransientError, match="being rebuilt"):
        count_matches(server, "voyage")


@sqlite_only
def test_writer_killed_between_commit_and_state_save_loses_nothing(context):
    volume = add_volume(context, ["old", "old"])
    context.search_index.wait_until_current()
    replace_page_text(context, volume, 1, "new")
    script = (
        "import os; from app.context import AppContext; from store.search import index_writer;"
        "index_writer.save_state = lambda *_: os.kill(os.getpid(), 9);"
        "AppContext().search_index.wait_until_current()"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -9
    assert (count_matches(context, "old"), count_matches(context, "new")) == (1, 1)
