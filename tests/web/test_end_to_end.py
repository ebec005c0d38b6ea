"""Ingest, search and correct in a browser, with a real server behind a reverse proxy."""

import io
import re

import pytesseract
import pytest
from PIL import Image, ImageOps
from playwright.sync_api import expect

from tests.support.browser import (
    click_button,
    expect_toast,
    find_accessibility_violations,
    follow_link,
    run_reverse_proxy,
)
from tests.support.pages import render_word_page
from tests.support.server import TOKEN, ServerProcess, wait_until

# Mirador draws hits on a separate canvas element above the image.
MIRADOR_HIGHLIGHT = """() => {
  const canvas = document.querySelector('.openseadragon-canvas > div > canvas');
  if (!canvas?.width) return null;
  const { data, width } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
  const [xs, ys] = [new Set(), new Set()];
  for (let index = 0; 4 * index < data.length; index++) {
    if (data[4 * index + 3]) xs.add(index % width), ys.add(Math.floor(index / width));
  }
  const { x, y } = canvas.getBoundingClientRect();
  if (!xs.size) return null;
  return { x: x + Math.min(...xs), y: y + Math.min(...ys), width: xs.size, height: ys.size };
}"""
UV_HIGHLIGHT = "() => document.querySelector('.annotationRect')?.getBoundingClientRect().toJSON()"


def wait_for_highlighted_word(tab, highlight_script, word):
    """Run OCR on a screenshot of the viewer's highlight until it contains exactly `word`."""

    def read_highlighted_words():
        tab.wait_for_timeout(700)
        if not (box := tab.evaluate(highlight_script)) or box["width"] < 10:
            return None
        clip = {side: box[side] for side in ("x", "y", "width", "height")}
        # A yellow highlight is nearly invisible in the red channel.
        red_channel = Image.open(io.BytesIO(tab.screenshot(clip=clip))).getchannel("R")
        enhanced = ImageOps.expand(ImageOps.autocontrast(ImageOps.scale(red_channel, 3)), 20, 255)
        return re.findall("[a-z]+", pytesseract.image_to_string(enhanced, config="--psm 7"))

    wait_until(lambda: read_highlighted_words() == [word], 60)


@pytest.mark.timeout(900)
def test_ingest_search_and_correct_in_browser(browser, library):
    tab = browser
    with (
        run_reverse_proxy("/tools/rubricator") as proxy,
        ServerProcess(base_url=proxy.url, workers=1) as server,
    ):
        proxy.upstream = server.url
        tab.goto(f"{proxy.url}/")
        follow_link(tab, "Sign in")
        tab.get_by_label("Token").fill(TOKEN)
        with tab.expect_navigation():
            click_button(tab, "Sign in")
        ingest_volumes(tab, library)
        search_in_both_viewers(tab, proxy.url)
        correct_line(tab, proxy.url)
        relabel_and_retrain(tab)
        click_button(tab, "Sign out")
        # Volumes ingested from a non-public IP address are private.
        expect(tab.get_by_text("Nothing is published here yet")).to_be_visible()
        tab.goto("about:blank")  # Cancel pending font requests before the server stops.


def ingest_volumes(tab, library):
    log = [render_word_page("apple"), render_word_page("candle")]
    diary = [render_word_page("garden")]
    sources = [
        library.add_volume("log", log, presentation=2, api=2, canvas_scale=0.5, label="The Log"),
        library.add_volume("diary", diary, label="The Diary"),
    ]
    library.inject_fault("/diary/manifest.json", 404, times=None)
    tab.get_by_label("Manifests").fill("\n".join(sources))
    tab.get_by_text("Options", exact=True).click()
    tab.get_by_label("English", exact=True).check()
    tab.get_by_label("Material").select_option("print")
    click_button(tab, "Ingest")
    report = tab.locator(".ingest")
    expect(report.get_by_role("progressbar")).to_be_visible()
    expect(report.locator(".badge.done")).to_be_visible(timeout=300_000)
    expect(report).to_contain_text("2 of 2 pages done")
    expect(report.locator(".error-list")).to_contain_text("404")
    assert find_accessibility_violations(tab) == []
    library.clear_faults()
    click_button(report, "Retry")
    expect(report).to_contain_text("3 of 3 pages done")
    expect(report.locator(".badge.done")).to_be_visible()
    expect(tab.locator(".volume-grid > li")).to_have_count(2)


def search_for_word(tab, base_url, word):
    tab.goto(f"{base_url}/search")
    tab.get_by_role("combobox").fill(word)
    click_button(tab, "Search")
    expect(tab.locator(".hits mark")).to_have_text([word])


def search_in_both_viewers(tab, base_url):
    search_for_word(tab, base_url, "candle")
    follow_link(tab, "The Log, p. 2")
    wait_for_highlighted_word(tab, MIRADOR_HIGHLIGHT, "candle")
    search_input = tab.locator(".mirador-companion-window-left form input")
    search_input.fill("apple")
    search_input.press("Enter")
    wait_for_highlighted_word(tab, MIRADOR_HIGHLIGHT, "apple")

    follow_link(tab, "Universal Viewer")
    wait_for_highlighted_word(tab, UV_HIGHLIGHT, "candle")
    search_input = tab.locator("input.searchText:visible")
    tab.locator(".clearSearch").click()
    search_input.fill("harbour")
    search_input.press("Enter")
    wait_for_highlighted_word(tab, UV_HIGHLIGHT, "harbour")


def correct_line(tab, base_url):
    search_for_word(tab, base_url, "garden")
    follow_link(tab, "Correct")
    tab.locator("[data-line]").last.fill("orchard is the word of this page.")
    tab.keyboard.press("Enter")
    expect_toast(tab, "Saved")
    search_for_word(tab, base_url, "orchard")


def relabel_and_retrain(tab):
    follow_link(tab, "Review")
    expect(tab.locator("#review-question")).to_be_focused()
    class_button = tab.locator(".classes button", has=tab.get_by_text("text", exact=True))
    for key_name, message in (
        *(("1", "Labelled binding"), ("u", "Undone")),
        *[(class_button.get_attribute("data-shortcut"), "Labelled text")] * 3,
    ):
        tab.keyboard.press(key_name)
        expect_toast(tab, message)
    expect(tab.get_by_text("Nothing is left to review")).to_be_visible()
    follow_link(tab, "Retrain")
    click_button(tab, "Retrain print")
    expect(tab.locator("#retrain-result")).to_contain_text(
        re.compile(r"% accuracy before\s+[\d.]+% accuracy after")
    )
    assert find_accessibility_violations(tab) == []
