"""The visibility that a migration infers for the rows of release 0.1.0."""

import sqlite3
import zipfile
from contextlib import closing

import pytest

from app.context import AppContext
from store.collections import list_collections
from store.volumes import get_volume
from tests.support.first_release import FIXTURE_PATH, VOLUME_ID

DEGRADED_NOTE = '{"image":"The image is restricted; the server sent a degraded copy."}'


@pytest.mark.parametrize(
    ("statement", "expected_reason"),
    [
        ("UPDATE volumes SET restricted = 0, private = 0", None),
        ("UPDATE volumes SET restricted = 1, private = 0", None),
        ("UPDATE volumes SET restricted = 0, private = 1", "choice"),
        ("UPDATE volumes SET restricted = 1, private = 1", "private_source"),
        (
            f"UPDATE volumes SET restricted = 0; UPDATE pages SET notes = '{DEGRADED_NOTE}'",
            "authentication",
        ),
    ],
)
def test_migration_infers_visibility_and_removes_keys(tmp_path, statement, expected_reason):
    with zipfile.ZipFile(FIXTURE_PATH) as archive:
        archive.extractall(tmp_path / "data")
    with closing(sqlite3.connect(tmp_path / "data" / "rubricator.db")) as database:
        database.executescript(
            f"{statement}; UPDATE volumes SET label = 'https://x.example/m?key=s'"
        )
    context = AppContext()
    with closing(context.database), context.database.read() as connection:
        volume = get_volume(connection, VOLUME_ID, include_private=True)
        assert (volume.privacy_reason, volume.private) == (expected_reason, bool(expected_reason))
        assert volume.label == "https://x.example/m"
        assert bool(list_collections(connection, include_private=False)) != volume.private
