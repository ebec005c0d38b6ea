"""Two editors, each in a browser context of their own, with the same page open."""

import pytest
from playwright.sync_api import expect

from app.server.auth import AUTH_COOKIE_NAME
from store.pages import get_content, get_page
from store.tokens import create_token
from tests.support.browser import click_button, expect_toast, find_accessibility_violations


@pytest.fixture
def open_tabs(tab, served_context):
    """A function that opens a path as the admin and as `bob`, and returns both tabs."""
    base_url = served_context.urls.base_url
    with served_context.database.write() as connection:
        token = create_token(connection, "bob", "editor")
    with tab.context.browser.new_context() as browser_context:
        browser_context.set_default_timeout(90_000)
        browser_context.add_cookies([{"name": AUTH_COOKIE_NAME, "value": token, "url": base_url}])
        tabs = tab, browser_context.new_page()

        def open_path(path):
            for editor_tab in tabs:
                editor_tab.goto(base_url + path)
            return tabs

        yield open_path
    tab.errors[:] = [error for error in tab.errors if "status of 412" not in error]


def get_field(tab, line_id):
    return tab.locator(f'[data-line="{line_id}"]')


def submit_line(tab, line_id, text, message="Saved"):
    get_field(tab, line_id).fill(text)
    tab.keyboard.press("Enter")
    expect_toast(tab, message)


def test_two_editors_correct_one_page_without_loss(open_tabs, served_context, seeded):
    def get_lines():
        with served_context.database.read() as connection:
            content = get_content(connection, get_page(connection, seeded.volume, 1).id)
        return [line.text for line in content.text.lines]

    alice, bob = open_tabs(f"/volumes/{seeded.volume}/pages/1?tab=lines")
    submit_line(alice, 2, "an early edit")
    submit_line(bob, 3, "his third")
    submit_line(bob, 2, "his second")
    submit_line(alice, 1, "her first")
    expect(get_field(alice, 2)).to_have_value("his second")
    for _ in range(2):
        alice.keyboard.press("Enter")
    assert get_lines() == ["her first", "his second", "his third"]

    submit_line(bob, 3, "his newer third")
    submit_line(alice, 3, "her third", "bob changed this line")
    expect(alice.get_by_role("alert")).to_contain_text("his newer third")
    expect(get_field(alice, 3)).to_have_value("her third")
    alice.keyboard.press("Enter")
    assert find_accessibility_violations(alice) == []
    assert get_lines()[2] == "his newer third"
    click_button(alice, "Save my version")
    expect_toast(alice, "Saved")
    submit_line(bob, 3, "his last", "admin changed this line")
    click_button(bob, "Discard my version")
    expect(get_field(bob, 3)).to_have_value("her third")

    click_button(bob, "Remove line 2")
    expect_toast(bob, "Removed")
    submit_line(alice, 2, "her second", "This line was removed")
    expect(alice.get_by_role("alert")).to_contain_text("was removed", use_inner_text=True)
    click_button(alice, "Save my version")
    expect_toast(alice, "Added the line again")
    assert get_lines() == ["her first", "her second", "her third"]
    alice.get_by_role("button", name="Remove line 1").dblclick(delay=700)
    expect(alice.locator("[data-line]")).to_have_count(2)
    submit_line(alice, 3, "the end")
    assert get_lines() == ["her second", "the end"]


def test_name_selection_stays_on_its_words(open_tabs, seeded):
    alice, bob = open_tabs(f"/volumes/{seeded.volume}/pages/1?tab=names")
    alice.get_by_role("option", name="Joseph").drag_to(alice.get_by_role("option", name="Banks"))
    bob.get_by_role("link", name="Correct lines").click()
    bob.wait_for_load_state()
    submit_line(bob, 3, "and also with Joseph Banks aboard")
    click_button(alice, "Organisation")
    expect_toast(alice, "were changed after you loaded them")
    expect(alice.get_by_role("option", name="also")).to_be_visible()
    expect(alice.get_by_role("option", selected=True)).to_have_text(["Joseph", "Banks"])
    submit_line(bob, 1, "In August James Cook left Plymouth")
    click_button(alice, "Organisation")
    expect_toast(alice, "Marked")
    expect(alice.locator(".ORG").get_by_role("option", selected=True)).to_have_text(
        ["Joseph", "Banks"]
    )


def test_stale_label_and_entity_edit_are_rejected_then_accepted(open_tabs, seeded):
    for path, field, button, message in (
        (f"/volumes/{seeded.volume}/pages/1", "[name=label]", "Relabel", "Labelled"),
        (f"/entities/{seeded.entities['James Cook']}/edit", "#name", "Rename", "Renamed"),
    ):
        alice, bob = open_tabs(path)
        for tab, value, expected in ((bob, "his", message), (alice, "hers", "bob")):
            tab.locator(field).fill(value)
            click_button(tab, button)
            expect_toast(tab, expected)
        expect(alice.locator("main [aria-busy]")).to_have_count(0)
        expect(alice.locator(field)).to_have_value("hers")
        click_button(alice, button)
        expect_toast(alice, message)
