import zipfile

import pytest
from fastapi.testclient import TestClient
from PIL import Image
from sqlalchemy import insert, select

from app.context import AppContext
from app.server.application import create_app
from app.services.backups import restore_backup, write_backup
from app.settings import Settings
from models.errors import BadInputError
from models.ingest_options import IngestOptions
from models.sections.contents import DetectedContents
from models.sections.overlay import PageContents
from models.sections.references import ReferenceSet
from store.db.database_copy import RESTORE_ID_GAP
from store.entities.queries import list_entities
from store.entities.resolution import resolve_entities
from store.ingest.ingests import cancel_ingest
from store.schema.all_tables import metadata
from store.schema.core_tables import revoked_tokens
from store.schema.source_tables import page_redirects
from store.tokens import create_session
from store.volumes import delete_volume
from tests.support.user_edits import create_user_edits
from tests.support.volumes import add_volume
from workers.sources.parser import parse_source_argument


def read_all_rows(context):
    with context.database.read() as connection:
        return {
            table.name: connection.execute(select(table).order_by(*table.primary_key)).all()
            for table in metadata.sorted_tables
            if table.name != "clock"
        }


def fill_section_and_authority_tables(connection, volume_id):
    uri = "https://authority.example/plymouth"
    rows = {
        "volume_sections": {"volume_id": volume_id, "text_ids": "psalm-50", "revision": 1}
        | {"detected": DetectedContents(), "entries": ()},
        "page_sections": {"page_id": 1, "contents": PageContents(sections=("litany",))},
        "reference_sets": {"name": "ours", "text_count": 0, "character_count": 0}
        | {"author": "test", "texts": ReferenceSet("ours", "digest", ())},
        "link_suggestions": {"entity_id": 1, "position": 0, "uri": uri, "name": "Plymouth"}
        | {"description": "A port", "doubt": "Ambiguous"},
        "place_coordinates": {"uri": uri, "latitude": 50.37, "longitude": -4.14},
    }
    for table_name, row in rows.items():
        connection.execute(insert(metadata.tables[table_name]), row)


@pytest.mark.parametrize("backend", ["sqlite", "postgresql"])
def test_restore_reproduces_all_data_on_both_databases(
    context, client, admin_headers, postgres, tmp_path, backend
):
    volume_id = create_user_edits(context, client, admin_headers)
    Image.new("L", (60, 80), "white").save(scan := tmp_path / "scan.png")
    source = parse_source_argument(str(scan), context.settings.data_dir, print)
    for _ in range(2):  # The second ingest leaves a pending document, and then a webhook.
        ingest_id = context.submit_ingest([source], IngestOptions(), "test")
    with context.database.write() as connection:
        cancel_ingest(connection, ingest_id)
        connection.execute(insert(page_redirects), {"page_id": 1, "target_id": 2})
        create_session(connection, "reviewer", "editor")
        connection.execute(insert(revoked_tokens), {"digest": "0" * 64})
        fill_section_and_authority_tables(connection, volume_id)
    with context.model_registry.create_model("tagger", "ours") as model_directory:
        (model_directory / "weights").write_bytes(b"trained")
    write_backup(context, tmp_path / "backup.zip")

    url = postgres.create_database() if backend == "postgresql" else None
    restored_context = AppContext(
        Settings(data_dir=tmp_path / "new", database_url=url, token=context.settings.token)
    )
    restored_context.set_listen_url("http://testserver")
    restore_backup(restored_context, tmp_path / "backup.zip")

    expected_rows = read_all_rows(context)
    assert read_all_rows(restored_context) == expected_rows
    assert {name for name, rows in expected_rows.items() if not rows} == {"page_features"}
    assert (
        restored_context.model_registry.get_model("tagger", "ours").directory / "weights"
    ).read_bytes() == b"trained"
    image = next(page.local_image for page in expected_rows["pages"] if page.local_image)
    assert restored_context.image_fetcher.local_images.read_image(image, 2000) == scan.read_bytes()
    restored_context.search_index.wait_until_current()
    restored_client = TestClient(create_app(restored_context))
    assert restored_client.get("/api/search?q=Endeavour").json()["total"] == 1
    add_volume(restored_context, ["New rows get ids of their own"], label="After")
    restored_context.search_index.close()
    restored_context.database.close()


def test_restore_issues_no_id_that_was_issued_before_or_after_backup(context, postgres, tmp_path):
    def add_entity(app_context, name):
        volume = add_volume(app_context, [name], label=name, names={name: "LOC"})
        with app_context.database.write() as connection:
            resolve_entities(connection, volume)
            return volume, list_entities(connection, True, volume_id=volume)[1][0].id

    volume, deleted_id = add_entity(context, "Plymouth")
    with context.database.write() as connection:
        delete_volume(connection, volume)
    write_backup(context, tmp_path / "backup.zip")
    _, later_id = add_entity(context, "Tahiti")
    url = None if context.database.is_sqlite else postgres.create_database()
    restored_context = AppContext(Settings(data_dir=tmp_path / "new", database_url=url))
    restore_backup(restored_context, tmp_path / "backup.zip")
    assert deleted_id < later_id < add_entity(restored_context, "Batavia")[1]
    assert add_entity(restored_context, "Lisbon")[1] == deleted_id + RESTORE_ID_GAP + 2
    restored_context.database.close()


def test_backup_and_restore_never_overwrite_data(context, tmp_path):
    add_volume(context, ["kept"])
    write_backup(context, tmp_path / "backup.zip")
    with pytest.raises(BadInputError, match="already contains"):
        restore_backup(context, tmp_path / "backup.zip")
    with pytest.raises(BadInputError, match="exists already"):
        write_backup(context, tmp_path / "backup.zip")


@pytest.mark.parametrize("corruption", ["truncated", "zeroed bytes", "unrelated zip"])
def test_restore_rejects_corrupt_backup(tmp_path, corruption):
    context, backup_path = AppContext(), tmp_path / "backup.zip"
    write_backup(context, backup_path)
    data = backup_path.read_bytes()
    if corruption == "unrelated zip":
        zipfile.ZipFile(backup_path, "w").close()
    else:
        backup_path.write_bytes(
            data[:500] if corruption == "truncated" else data[:500] + bytes(50) + data[550:]
        )
    with pytest.raises(BadInputError, match="not a Rubricator backup"):
        restore_backup(context, backup_path)
