from playwright.sync_api import expect

from tests.support.seed_data import MARKUP


def test_markup_is_escaped_in_both_viewers(tab, seeded):
    tab.open_path(f"/view/{seeded.volume}?q=Endcavour")
    expect(tab.locator(".mirador-companion-window-left ul")).to_contain_text(f"{MARKUP}Ltd")
    assert not tab.locator("x-stray").count()
    tab.open_path(f"/view/{seeded.volume}?viewer=uv&q=<x-stray>")
    expect(tab.locator(".searchResultsInfo")).to_contain_text("x-stray")
    assert not tab.locator("x-stray").count()
