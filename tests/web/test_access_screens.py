from playwright.sync_api import expect

from app.server.auth import AUTH_COOKIE_NAME
from store.tokens import create_token, revoke_token
from store.visibility import record_failed_harvest
from tests.support.browser import click_button, expect_toast, find_accessibility_violations


def test_public_option_applies_to_one_ingest_only(tab, library):
    tab.open_path("/")
    form = tab.locator("#new-ingest")
    form.locator("summary").click()
    form.locator("[name=public]").select_option("true")
    form.locator("[name=sources]").fill(f"{library.url}/manifest.json")
    form.locator("button.primary").click()
    expect_toast(tab, "started")
    expect(form.locator("[name=public]")).to_have_value("")


def test_withdrawn_volume_says_why_and_can_be_kept_private(tab, served_context, seeded):
    with served_context.database.write() as connection:
        record_failed_harvest(connection, seeded.volume, 410, None)
    tab.open_path(f"/volumes/{seeded.volume}")
    expect(tab.locator("main")).to_contain_text("has returned HTTP 410")
    click_button(tab, "Keep private")
    expect(tab.locator("main")).to_contain_text("An administrator made it private.")


def test_revoked_user_sees_a_banner_until_it_is_dismissed(tab, served_context):
    with served_context.database.write() as connection:
        secret = create_token(connection, "former", "editor")
        revoke_token(connection, "former", has_configured_admin=True)
    url = served_context.urls.base_url
    tab.context.add_cookies([{"name": AUTH_COOKIE_NAME, "value": secret, "url": url}])
    tab.open_path("/review")
    expect(tab.get_by_role("alert")).to_contain_text("Your token was revoked.")
    assert find_accessibility_violations(tab) == []
    click_button(tab, "Dismiss")
    expect(tab.get_by_role("alert")).to_have_count(0)
