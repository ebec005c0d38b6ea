from playwright.sync_api import expect

from tests.support.books_of_hours import BOOK, add_book
from tests.support.browser import click_button, expect_toast, find_accessibility_violations


def test_edit_compare_and_upload_in_browser(tab, served_context):
    volume = add_book(served_context, "Hours A")
    add_book(served_context, "Hours B", BOOK[1:6])
    tab.route("**/image?*", lambda route: route.fulfill(status=204))
    tab.open_path(f"/volumes/{volume}/contents")
    with tab.expect_navigation():
        tab.get_by_label("Edit Litany").click()
    expect(tab.locator("#first-line option")).to_have_count(21)
    tab.get_by_label("Name, if not").fill("Litany of Rouen")
    with tab.expect_navigation():
        click_button(tab, "Save")
    expect(tab.get_by_label("Edit Litany of Rouen")).to_be_visible()
    assert find_accessibility_violations(tab) == []
    click_button(tab, "Undo")
    expect(tab.get_by_label("Edit Litany of Rouen")).to_have_count(0)

    with tab.expect_navigation():
        click_button(tab, "Compare")
    expect(tab.locator("tr.different").first).to_contain_text("In principio")
    assert find_accessibility_violations(tab) == []

    tab.open_path("/references")
    tab.get_by_label("Name", exact=True).fill("poems")
    text_file = {"name": "Ode.txt", "mimeType": "text/plain", "buffer": b"many words " * 9}
    tab.get_by_label("Text files").set_input_files(text_file)
    click_button(tab, "Upload")
    expect_toast(tab, "Added")
    expect(tab.get_by_role("rowheader")).to_have_text("poems")
