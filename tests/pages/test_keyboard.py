"""The keyboard, and small screens."""

import pytest
from playwright.sync_api import expect

from tests.builders import BAKERY
from tests.pages.samples import DAY, log

MOST_STOPS = """() => {
    const isStop = (item) => item.tabIndex >= 0 && !item.matches("a:not([href])");
    const boxes = [...document.querySelectorAll("table, figure, .dots, .stage, #tree")];
    const stops = (box) => [box, ...box.querySelectorAll("*")].filter(isStop).length;
    return Math.max(...boxes.map(stops));
}"""
IS_UNCOVERED = """(item) => {
    const { left, top, width, height } = item.getBoundingClientRect();
    const above = document.elementFromPoint(left + width / 2, top + Math.min(9, height / 2));
    return item.contains(above);
}"""


def test_a_table_or_a_chart_is_one_tab_stop_with_arrow_keys_inside(open_page):
    for day in range(30):
        log(f"logs/{day}.jsonl", f"Task {day}", day * DAY, 1000 + 100 * day)
    page = open_page("report", "logs")
    assert page.evaluate(MOST_STOPS) == 1

    def after(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.evaluate("document.activeElement.textContent || document.activeElement.title")

    page.locator("[data-title=Sessions] input").focus()
    assert after("Tab", "ArrowDown", "ArrowDown") == "Task 28"
    assert after("ArrowRight", "ArrowUp") == "4.5s"
    assert after("Tab") == "Requests by model"
    assert after("Shift+Tab", "End", "Enter", "ArrowDown") == "Task 3"
    assert page.evaluate(MOST_STOPS) == 1
    page.locator("figure", has_text="95th").locator("a").first.focus()
    assert after("ArrowRight").endswith("2026-05-29")
    after("Enter")
    expect(page.locator("#details")).to_contain_text("logs/1.jsonl:5")
    expect(page.locator("#lanes")).to_be_focused()


@pytest.mark.parametrize("width", [1200, 380])
def test_the_details_never_cover_the_focus(open_page, width):
    page = open_page("report", BAKERY)
    page.set_viewport_size({"width": width, "height": 700})
    page.get_by_role("link", name="slowest call").click()
    for part in ("#lanes", "[aria-selected] > .node", "#details h2"):
        assert page.locator(part).evaluate(IS_UNCOVERED)
    for key in ("Tab", "Tab", "End", "ArrowUp", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("#details")).to_have_attribute("data-span", "0-call-34")
    assert page.locator("[aria-selected] > .node").evaluate(IS_UNCOVERED)
    for _ in range(8):
        page.keyboard.press("Tab")
        assert page.locator(":focus").evaluate(IS_UNCOVERED)
    assert page.evaluate(MOST_STOPS) == 1
    wide = "[document.documentElement, ...document.querySelectorAll('[open] .scroll')]"
    assert page.evaluate(f"{wide}.every(box => box.scrollWidth <= box.clientWidth + 1)")
