"""The pages' buttons, forms and keyboard shortcuts, in Chromium."""

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.browser import click_button, expect_toast, follow_link
from tests.support.seed_data import MARKUP
from tests.support.server import TOKEN


@pytest.fixture
def api(served_context):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with httpx.Client(
        base_url=f"{served_context.urls.base_url}/api", headers=headers, timeout=60
    ) as client:
        yield client


def click_and_confirm(tab, name):
    click_button(tab.locator("main"), name)
    click_button(tab.get_by_role("dialog"), name)


def test_line_editor_edits_adds_removes_and_restores_lines(tab, seeded, api):
    page_path = f"/volumes/{seeded.volume}/pages/1"

    def get_lines():
        return api.get(f"{page_path}/text").json()["lines"]

    original_texts = [line["text"] for line in get_lines()]
    tab.open_path(f"{page_path}?tab=lines")
    tab.locator("#box-1").click()
    tab.keyboard.press("Enter")
    expect(tab.get_by_label("Line 2", exact=True)).to_be_focused()
    # The second line is typed while the first is still being saved.
    for text in ("in the Endeavour", f"with {MARKUP}"):
        tab.locator(":focus").fill(text)
        tab.keyboard.press("Enter")
    expect(tab.locator("li.corrected")).to_have_count(2)
    tab.keyboard.type("a slip")
    tab.keyboard.press("Escape")
    click_button(tab, "Remove line 1")
    expect_toast(tab, "Removed the line")
    assert [line["text"] for line in get_lines()] == ["in the Endeavour", f"with {MARKUP}"]

    tab.get_by_text("Add a line").click()
    expect(tab.locator("#reset-zoom")).to_be_hidden()
    tab.evaluate("scrollTo(0, 0)")
    image = tab.locator("#page-image image").bounding_box()
    for mouse_action, x_fraction, y_fraction in (
        (tab.mouse.down, 0.6, 0.32),
        (tab.mouse.up, 0.1, 0.3),
    ):
        tab.mouse.move(
            image["x"] + x_fraction * image["width"], image["y"] + y_fraction * image["height"]
        )
        mouse_action()
    tab.keyboard.type("a marginal note\n")
    expect_toast(tab, "Added the line")
    assert get_lines()[-1]["text"] == "a marginal note"
    assert get_lines()[-1]["box"] == pytest.approx([200, 900, 1000, 60], abs=8)

    follow_link(tab, "History")
    for _ in range(4):
        tab.locator(".changes li", has_text="admin").get_by_role("button").first.click()
        expect_toast(tab, "Undone")
    assert [line["text"] for line in get_lines()] == original_texts


def test_text_is_uploaded_and_undone(tab, seeded, api):
    alto = api.get(f"{api.base_url.join('/iiif')}/{seeded.volume}/canvas/2/alto").content
    tab.open_path(f"/volumes/{seeded.volume}/pages/1?tab=lines")
    tab.get_by_text("Upload this page’s text").click()
    tab.get_by_label("File").set_input_files(
        {"name": "a.xml", "mimeType": "text/xml", "buffer": alto}
    )
    click_button(tab, "Upload")
    expect_toast(tab, "Replaced the text")
    expect(tab.locator("[data-line]")).to_have_value("Captain Cooke came home to Plymouth")
    click_button(tab, "Undo")
    expect(tab.locator("[data-line]")).to_have_count(3)


def test_mentions_are_marked_by_mouse_and_keyboard(tab, seeded, api):
    page_path = f"/volumes/{seeded.volume}/pages/1"

    def get_mention_types():
        return {
            mention["text"]: mention["type"]
            for mention in api.get(f"{page_path}/text").json()["names"]
        }

    tab.open_path(f"{page_path}?tab=names")
    tab.get_by_role("option", name="Joseph").drag_to(tab.get_by_role("option", name="Banks"))
    click_button(tab, "Person")
    expect_toast(tab, "Marked")
    tab.get_by_role("option", name="Cook").click()
    tab.keyboard.press("o")
    expect_toast(tab, "Marked")
    tab.keyboard.press("ArrowDown")
    tab.keyboard.press("x")
    expect_toast(tab, "Removed")
    for key in ("ArrowRight", "ArrowRight", "Shift+ArrowRight", "m"):
        tab.keyboard.press(key)
    expect_toast(tab, "Marked")
    expected = {"James Cook": "ORG", "Joseph Banks": "PER", f"{MARKUP}Ltd": "ORG"}
    assert get_mention_types() == expected | {"the Endcavour": "MISC"}
    tab.keyboard.press("u")
    expect_toast(tab, "Undone")
    assert get_mention_types() == expected


def test_sentence_review_empties_the_queue(tab, api):
    tab.open_path("/review/names")
    tab.get_by_role("option", name="Plymouth").click()
    tab.keyboard.press("x")
    expect_toast(tab, "Removed")
    expect(tab.get_by_role("listbox")).to_contain_text("left Plymouth")
    for _ in range(2):
        expect(tab.get_by_role("listbox")).to_be_focused()
        with tab.expect_navigation():
            tab.keyboard.press("Enter")
    expect(tab.get_by_text("Nothing is left to review")).to_be_visible()
    assert api.get("/entities/review").json()["sentences"] == []


def test_pages_are_labelled_in_bulk(tab, seeded, api):
    tab.open_path(f"/volumes/{seeded.volume}/pages/1/similar")
    click_button(tab, "Label selected pages")
    expect_toast(tab, "Select at least one")
    click_button(tab, "Select all")
    tab.get_by_label("An Almanac, p. 2").uncheck()
    tab.get_by_label("Or a new class").fill("chart")
    click_button(tab, "Label selected pages")
    expect_toast(tab, "Labelled")
    assert api.get("/search?q=class:chart").json()["total"] == 3

    tab.open_path(f"/review/clusters?volume={seeded.other}")
    tab.get_by_label("Class", exact=True).select_option("binding")
    click_button(tab, "Label selected pages")
    expect(tab.get_by_text("Nothing is left to cluster")).to_be_visible()
    assert api.get(f"/volumes/{seeded.other}/pages/2/text").json()["class"]["label"] == "binding"


def test_entity_is_merged_edited_and_split(tab, served_context, seeded, api, tmp_path):
    authority_url = "https://authority.example/cook"
    served_context.settings = served_context.settings.model_copy(
        update={"authority": f"{tmp_path}/people.csv"}
    )
    (tmp_path / "people.csv").write_text(f"uri,name\n{authority_url},Cook (<x-stray>)\n")
    entity_path = f"/entities/{seeded.entities['James Cook']}"
    tab.open_path(f"{entity_path}/edit")
    tab.get_by_label("Captain Cooke").check()
    click_button(tab, "Merge")
    expect_toast(tab, "Merged")
    tab.locator("#name").fill("Cook")
    click_button(tab, "Rename")
    expect_toast(tab, "Renamed")
    click_button(tab, "Suggest records")
    click_button(tab, "Link to Cook (<x-stray>)")
    expect_toast(tab, "Linked")
    expect(tab.locator("#candidates")).to_contain_text("<x-stray>")
    tab.get_by_label("Type", exact=True).select_option("ORG")
    click_button(tab, "Change")
    expect_toast(tab, "Changed")
    expected = {"name": "Cook", "type": "ORG", "authority": authority_url, "mentions": 2}
    assert api.get(entity_path).json().items() >= expected.items()
    tab.get_by_label("Captain Cooke").check()
    click_button(tab, "Split")
    expect(tab.locator("h1")).to_have_text("Captain Cooke")
    assert api.get(entity_path).json()["mentions"] == 1


def test_collections_and_volumes_are_managed(tab, seeded, api):
    tab.open_path("/collections")
    tab.get_by_label("New collection").fill("Weather")
    with tab.expect_navigation():
        click_button(tab, "Create")
    tab.get_by_role("searchbox", name="Find a volume to add").fill("alman")
    with tab.expect_navigation():
        tab.keyboard.press("Enter")
    click_button(tab, "Add An Almanac")
    expect(tab.locator(".volume-grid")).to_contain_text("An Almanac")
    tab.get_by_label("Name", exact=True).fill("Forecasts")
    click_button(tab, "Rename")
    expect(tab.locator("h1")).to_have_text("Forecasts")
    tab.get_by_label("Add to a collection").select_option(seeded.collection)
    click_button(tab, "Add")
    expect_toast(tab, "Added to the collection")
    assert (
        api.get(f"/collections/{seeded.collection}").json()["members"][-1]["label"] == "Forecasts"
    )

    follow_link(tab, "An Almanac")
    click_button(tab, "Remove from Forecasts")
    expect(tab.get_by_text("Not in any collection")).to_be_visible()
    click_button(tab, "Make private")
    expect_toast(tab, "only to signed-in users")
    assert api.get(f"/volumes/{seeded.other}").json()["private"]
    click_and_confirm(tab, "Publish")
    expect_toast(tab, "Published")
    click_button(tab, "Delete")
    click_button(tab.get_by_role("dialog"), "Cancel")
    assert not api.get(f"/volumes/{seeded.other}").json()["private"]
    click_and_confirm(tab, "Delete")
    expect(tab.locator("h1")).to_have_text("Volumes 1")

    follow_link(tab, "A Voyage North")
    click_button(tab, "Reprocess")
    expect(tab.locator(".ingest")).to_contain_text("/voyage/manifest.json")


def test_uploaded_list_is_paused_resumed_cancelled_and_retried(tab, library, api):
    tab.open_path("/")
    url_list = f"{library.url}/one.json\n{library.url}/two.json\n".encode()
    upload = {"name": "list.txt", "mimeType": "text/plain", "buffer": url_list}
    tab.get_by_label("Or a file").set_input_files(upload)
    click_button(tab, "Ingest")
    ingest = tab.locator(".ingest", has_text="2 sources")
    for button, state in (
        *(("Pause", "Paused"), ("Resume", "Running")),
        *(("Cancel", "Cancelled"), ("Retry", "Running")),
    ):
        click_button(ingest, button)
        expect(ingest.locator(".badge")).to_have_text(state)


def test_token_is_created_used_and_revoked(tab, api):
    tab.open_path("/tokens")
    tab.get_by_label("Name").fill("reading room #2")
    click_button(tab, "Create token")
    expect(tab.locator("#secret")).to_be_visible()
    bearer = {"Authorization": f"Bearer {tab.locator('#secret-token').input_value()}"}
    assert api.get("/changes", headers=bearer).status_code == 200
    click_button(tab.get_by_role("row", name="reading room #2"), "Revoke")
    click_button(tab.get_by_role("dialog"), "Revoke")
    expect_toast(tab, "Revoked")
    assert api.get("/changes", headers=bearer).status_code == 401
