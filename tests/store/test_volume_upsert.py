import pytest

from manifests.iiif.source import SourceVolume
from models.errors import GoneError, NotFoundError
from models.visibility import VisibilityChoice
from store.ingest.volume_upsert import upsert_volume
from store.pages import get_content, list_pages
from store.volumes import delete_volume, get_volume, set_volume_private
from tests.support.volumes import add_volume, build_source_page


def reharvest_volume(context, volume, names, **options):
    with context.database.write() as connection:
        url = get_volume(connection, volume, True).source
        source = SourceVolume("Again", tuple(map(build_source_page, names)))
        assert (
            upsert_volume(connection, source, url, url, private_source=False, **options) == volume
        )
        return [
            (page.number, (content := get_content(connection, page.id)) and content.text.plain_text)
            for page in list_pages(connection, volume)
        ]


def test_reharvest_keeps_text_and_page_number_of_each_image(context):
    volume = add_volume(context, ["one", "two", "three"], label="V")
    assert reharvest_volume(context, volume, ["v-3", "new", "v-1"]) == [
        (3, "three"),
        (4, None),
        (1, "one"),
    ]
    assert reharvest_volume(context, volume, ["v-2"]) == [(2, "two")]


def test_reharvest_keeps_volume_private_unless_public_is_set(context):
    volume = add_volume(context, ["one"], label="V")
    with context.database.write() as connection:
        set_volume_private(connection, volume, True)
    reharvest_volume(context, volume, ["v-1"])
    with context.database.read() as connection, pytest.raises(NotFoundError):
        get_volume(connection, volume, include_private=False)
    reharvest_volume(context, volume, ["v-1"], choice=VisibilityChoice(public=True, revision=10**6))
    with context.database.read() as connection:
        assert not get_volume(connection, volume, include_private=False).private


def test_urls_with_same_redirect_target_share_volume(context):
    source = SourceVolume("V", (build_source_page("a"),))
    with context.database.write() as connection:
        ids = {
            upsert_volume(connection, source, url, "https://x.example/m", private_source=False)
            for url in ("https://x.example/ark", "https://x.example/m", "http://x.example/m")
        }
    assert len(ids) == 1


def test_deleted_volume_raises_gone_until_reingested(context):
    volume = add_volume(context, ["one"])
    with context.database.write() as connection:
        delete_volume(connection, volume)
        with pytest.raises(GoneError):
            get_volume(connection, volume, include_private=True)
    assert add_volume(context, ["again"]) == volume


def test_nul_in_label_is_replaced(context):
    source = SourceVolume("a\0b", (build_source_page("a"),))
    with context.database.write() as connection:
        volume = upsert_volume(connection, source, "u", "u", private_source=False)
        assert get_volume(connection, volume, False).label == "a\ufffdb"
