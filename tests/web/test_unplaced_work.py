from msgspec.structs import replace
from playwright.sync_api import expect

from store.ingest.volume_upsert import upsert_volume
from store.pages import list_page_sources
from store.volumes import get_volume, get_volume_source
from tests.support.browser import (
    NARROW_VIEWPORT,
    click_button,
    expect_toast,
    find_accessibility_violations,
)


def test_editor_attaches_work_of_removed_page(tab, seeded, served_context):
    with served_context.database.write() as connection:
        url = get_volume(connection, seeded.volume, include_private=True).source
        pages = tuple(source for _, source in list_page_sources(connection, seeded.volume))
        source = replace(get_volume_source(connection, seeded.volume), pages=pages[1:])
        upsert_volume(connection, source, url, url, private_source=False)
    tab.open_path("/review/unplaced")
    expect(tab.locator("article")).to_contain_text("A gloss")
    tab.get_by_label("Current page").select_option("2")
    expect(tab.locator("article img")).to_be_visible()
    assert find_accessibility_violations(tab) == []
    viewport = tab.viewport_size
    tab.set_viewport_size(NARROW_VIEWPORT)
    assert tab.evaluate("document.documentElement.scrollWidth") <= NARROW_VIEWPORT["width"]
    tab.set_viewport_size(viewport)

    click_button(tab.locator("article"), "Attach")
    click_button(tab.locator("dialog"), "Attach")
    expect_toast(tab, "Attached.")
    expect(tab.locator("main")).to_contain_text("No unplaced work")
    tab.open_path(f"/volumes/{seeded.volume}/pages/2?tab=history")
    expect(tab.locator("main")).to_contain_text("A gloss")
