from tests.support.browser import NARROW_VIEWPORT, WIDE_VIEWPORT, find_accessibility_violations
from tests.support.seed_data import list_web_page_paths


def test_every_page_meets_wcag_and_fits_narrow_viewport(tab, seeded):
    paths, violations = list_web_page_paths(seeded), []
    assert paths
    for path in paths:
        tab.set_viewport_size(WIDE_VIEWPORT)
        tab.open_path(path)
        tab.locator("details").evaluate_all("items => items.forEach(item => item.open = true)")
        violations += find_accessibility_violations(tab)
        tab.set_viewport_size(NARROW_VIEWPORT)
        width = tab.evaluate("document.documentElement.scrollWidth")
        if width > NARROW_VIEWPORT["width"]:
            violations.append((path, f"{width} pixels wide"))
    assert violations == []
