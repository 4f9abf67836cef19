"""A page of `view` while the logs grow, and after its server has stopped."""

import re

from playwright.sync_api import expect

from tests.builders import pi
from tests.pages.samples import DAY, append, log, with_texts

TOP_OF = "selector => Math.round(document.querySelector(selector).getBoundingClientRect().top)"


def test_a_growing_session_keeps_its_selection_zoom_and_scroll_positions(page, view):
    path = with_texts()
    view(path)
    page.locator("#tree .slowest").click()
    expect(page.locator("#details")).to_contain_text("middle")
    page.locator("#lanes").press("+")
    page.locator("#search").focus()
    page.evaluate("details.scrollTop = 300; workspace.scrollIntoView()")
    before = page.locator("#range").inner_text(), page.evaluate(TOP_OF, "#workspace")
    # The wait and the failure add lines above the timeline.
    append(path, pi.prompt(60_000, "One more thing"), pi.failure(60_000, 200_000))
    expect(page.locator("#tree")).to_contain_text("One more thing")
    expect(page.locator("[aria-selected] > .node")).to_contain_text("pytest -q")
    expect(page.locator("#search")).to_be_focused()
    assert page.evaluate("details.scrollTop") == 300
    assert (page.locator("#range").inner_text(), page.evaluate(TOP_OF, "#workspace")) == before


def test_a_history_grows_under_a_focused_filter_and_says_when_it_stops(page, view, logs):
    server = view("old", "new")
    table = page.locator("[data-title=Sessions]")
    table.get_by_role("button", name="Started").click()
    table.locator("input").fill("zebra")
    top = page.evaluate(TOP_OF, "[data-title=Sessions]")
    log("new/d.jsonl", "Fresh zebra", 3 * DAY)
    log("new/e.jsonl", "Fresh yak", 4 * DAY)
    expect(page).to_have_title("5 sessions · turnclock")
    expect(table.locator("tbody tr")).to_have_count(5)
    expect(table.locator("tbody tr:visible").last).to_contain_text("Fresh zebra")
    expect(table.locator("input")).to_be_focused()
    assert abs(page.evaluate(TOP_OF, "[data-title=Sessions]") - top) <= 1
    server.terminate()
    assert server.wait() == 0
    table.get_by_role("link", name="Fresh zebra").click()
    expect(page).to_have_title("Stopped · Not shown · turnclock")
    page.evaluate("history.back()")
    expect(page).to_have_title("Stopped · 5 sessions · turnclock")
    expect(page.locator("#problem")).to_have_text(re.compile("has stopped, .* as they were at"))
    expect(page.locator("#problem")).to_be_in_viewport()
