"""Back, reload and the size of a saved page."""

from pathlib import Path

from playwright.sync_api import expect

from tests.pages.samples import DAY, MARKUP, log
from turnclock.analyzer.output.render import page as page_module


def test_back_returns_from_a_zoom_and_then_to_the_place_on_the_first_page(open_page, logs):
    page = open_page("report", "old", "new", "--agent", "pi")
    expect(page.locator("#scope")).to_have_text("Filters: agent pi · Times are in UTC")
    link, shown = page.get_by_role("link", name="1 failed request"), page.locator("#range")
    link.focus()
    left_at = page.evaluate("scrollY")
    link.press("Enter")
    expect(page.locator("#details")).to_contain_text(MARKUP)
    landed = shown.inner_text()
    for key in ("+", "+", "ArrowRight"):
        page.keyboard.press(key)
    zoomed, selected = shown.inner_text(), page.locator("#details h2").inner_text()
    row = page.locator("#opened [data-title=Turns] tbody a").first
    row.focus()
    scrolled_to = page.evaluate("scrollY")
    row.press("Enter")
    expect(page.locator("#details h2")).to_have_text("Turn 1")
    page.evaluate("history.back()")
    expect(shown).to_have_text(zoomed)
    assert page.evaluate("scrollY") == scrolled_to
    page.reload()
    expect(page.locator("#details h2")).to_have_text(selected)
    expect(shown).to_have_text(zoomed)
    page.evaluate("history.back()")
    expect(shown).to_have_text(landed)
    page.evaluate("history.back()")
    expect(page.locator("h1:visible")).to_have_text("3 sessions")
    assert page.evaluate("scrollY") == left_at > 0 and zoomed != landed


def test_a_reload_right_after_a_key_or_a_click_keeps_what_it_did(open_page, logs):
    page = open_page("report", "new/b.jsonl")
    for zoom_in in (lambda: page.locator("#lanes").press("+"), page.locator("#zoom-in").click):
        page.evaluate("void (window.setTimeout = () => 0)")
        zoom_in()
        shown = page.locator("#range").inner_text()
        page.reload()
        expect(page.locator("#range")).to_have_text(shown)


def test_a_page_stays_within_its_size_and_names_what_it_left_out(open_page, logs, monkeypatch):
    for number in range(20):
        log(f"more/{number}.jsonl", f"Filler {number}", 3 * DAY + number)
    monkeypatch.setattr(page_module, "MOST_BYTES", 220_000)
    page = open_page("report", "new", "more")
    assert Path("page0.html").stat().st_size < 225_000
    expect(page.locator("#left-out")).not_to_contain_text("Slow zebra")
    page.get_by_role("link", name="Filler 1", exact=True).click()
    expect(page.locator("#opened")).to_contain_text("did not fit")
