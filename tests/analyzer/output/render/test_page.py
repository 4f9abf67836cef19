import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.measure import pi_lines
from tests.builders import BAKERY, pi, recorded, write

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="the browser tests need chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def open_page(browser, cli):
    """Fails the test on any console error, and on any request but for the page itself."""
    page, trouble = browser.new_page(viewport={"width": 1200, "height": 900}), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on(
        "request", lambda request: request.url.endswith("page.html") or trouble.append(request.url)
    )

    def opened(*command):
        assert cli(*command, "-o", "page.html").code == 0
        page.goto(Path("page.html").resolve().as_uri())
        return page

    yield opened
    page.close()
    assert trouble == []


def picture(page):
    return page.evaluate(
        "new Promise(requestAnimationFrame).then(() => timeline.canvas.toDataURL())"
    )


def test_zooming_redraws_a_shorter_range(open_page):
    page = open_page("report", BAKERY)
    whole = picture(page)
    page.get_by_label("Zoom in").click()
    expect(page.locator("#range")).to_have_text("45s to 2m16s")
    assert picture(page) != whole
    page.locator("#zoom-all").click()
    assert picture(page) == whole


def test_a_finding_jumps_to_its_span(open_page):
    page = open_page("report", BAKERY)
    page.get_by_role("button", name="Skill: 52k chars").click()
    expect(page.locator("#details")).to_contain_text("site-design")
    page.get_by_role("button", name="1 request failed").click()
    expect(page.locator("#details")).to_contain_text("Request timed out.")


def test_hover_and_click_show_details(open_page):
    page = open_page("report", BAKERY)
    picture(page)
    page.locator("canvas").hover(position={"x": 125, "y": 34})
    expect(page.locator("#tip")).to_contain_text("request 2")
    page.locator("canvas").click(position={"x": 125, "y": 34})
    expect(page.locator("#details")).to_contain_text("10.5s")


def test_the_keyboard_selects_and_zooms(open_page):
    page = open_page("report", recorded("claude-code-2.1.358/subagents"))
    before = page.locator("#range").inner_text()
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "+"):
        page.locator("canvas").press(key)
    expect(page.locator("#details")).to_contain_text("subagent 1: request 1")
    expect(page.locator("#range")).not_to_have_text(before)


def test_a_long_wait_is_folded(open_page):
    later = pi.prompt(3_600_000), pi.reply(3_600_000, 3_601_000, "b")
    page = open_page("report", write(pi.header(), pi.prompt(0), pi.reply(0, 1000, "a"), *later))
    share = "timeline.data.spans[0].to / timeline.axis.length"
    assert page.evaluate(share) > 0.45
    page.locator("#fold").uncheck()
    assert page.evaluate(share) < 0.001


def test_tables_sort_by_value(open_page):
    table = open_page("report", BAKERY).locator("table").first
    table.get_by_role("button", name="Longest").click()
    expect(table.locator("tbody tr").first).to_contain_text("site_start")


def test_the_theme_reaches_the_canvas(open_page):
    page = open_page("report", BAKERY)
    light = picture(page)
    page.locator("#theme").click()
    assert picture(page) != light


def test_markup_in_a_tool_name_does_nothing(open_page):
    name = "</script><img src=x onerror=alert(1)><!--<script>"
    page = open_page(
        "report", write(pi.header(), pi.reply(0, 5, pi.call("a", name)), pi.result(9, "a", 4))
    )
    for _ in range(2):
        page.locator("canvas").press("ArrowRight")
    expect(page.locator("#details")).to_contain_text(name)
    assert page.locator("img").count() == 0


def test_five_thousand_spans_load_and_zoom(open_page):
    Path("long.jsonl").write_bytes(b"".join(pi_lines(2500)))
    page = open_page("report", "long.jsonl")
    whole = picture(page)
    page.locator("canvas").press("+")
    assert page.evaluate("timeline.data.spans.length") == 5000 and picture(page) != whole


def test_overviews_and_comparisons_draw_every_run_beside_its_median(open_page):
    for number in range(6):
        pi.run(f"{'ab'[number % 2]}/{number}.jsonl", ms=1000 + number)
    for command, medians in ((["report", "a", "b"], 2), (["compare", "a", "b"], 4)):
        page = open_page(*command)
        assert (page.locator(".dot").count(), page.locator(".median").count()) == (12, medians)


def test_a_finding_goes_to_its_own_call_among_several_on_one_line(open_page):
    calls = pi.call("a", path="lost"), pi.call("b", path="also lost"), pi.call("c", path="done")
    page = open_page(
        "report", write(pi.header(), pi.reply(0, 5, *calls[::-1]), pi.result(9, "c", 4))
    )
    page.get_by_role("button", name="never finished").click()
    expect(page.locator("#details")).to_contain_text("also lost")
