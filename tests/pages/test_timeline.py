"""The timeline and the tables of one session. Chromium alone is enough for their arithmetic."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks.measure import pi_lines
from tests.builders import BAKERY, pi, recorded, write

pytestmark = [
    pytest.mark.parametrize("browser", ["chromium"], indirect=True),
    pytest.mark.xdist_group("chromium"),
]


def picture(page):
    return page.evaluate(
        "new Promise(requestAnimationFrame).then(() => session.timeline.canvas.toDataURL())"
    )


def test_zooming_redraws_a_shorter_range(open_page):
    page = open_page("report", BAKERY)
    whole = picture(page)
    page.get_by_label("Zoom in").click()
    expect(page.locator("#range")).to_have_text("45s to 136s")
    assert picture(page) != whole
    page.locator("#zoom-all").click()
    assert picture(page) == whole


def test_a_finding_jumps_to_its_span(open_page):
    page = open_page("report", BAKERY)
    page.locator("li", has_text="Skill gave 2 large results").get_by_role("link").click()
    expect(page.locator("#details")).to_contain_text("site-design")
    page.get_by_text("1 more finding").click()
    page.locator("li", has_text="1 request failed").get_by_role("link").click()
    expect(page.locator("#details")).to_contain_text("Request timed out.")


def test_hover_and_click_show_details(open_page):
    page = open_page("report", BAKERY)
    picture(page)
    page.locator("#lanes").hover(position={"x": 125, "y": 58})
    expect(page.locator("#tip")).to_contain_text("request 2")
    page.locator("#lanes").click(position={"x": 125, "y": 58})
    expect(page.locator("#details")).to_contain_text("10.5s")


def test_the_keyboard_selects_and_zooms(open_page):
    page = open_page("report", recorded("claude-code-2.1.358/subagents"))
    before = page.locator("#range").inner_text()
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "+"):
        page.locator("#lanes").press(key)
    expect(page.locator("#details")).to_contain_text(": request 1")
    expect(page.locator("#range")).not_to_have_text(before)


def test_a_long_wait_is_folded(open_page):
    later = pi.prompt(3_600_000), pi.reply(3_600_000, 3_601_000, "b")
    page = open_page("report", write(pi.header(), pi.prompt(0), pi.reply(0, 1000, "a"), *later))
    share = "session.data.spans[0].to / session.timeline.axis.length"
    assert page.evaluate(share) > 0.45
    page.locator("#fold").click()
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
        page.locator("#lanes").press("ArrowRight")
    expect(page.locator("#details")).to_contain_text(name)
    assert page.locator("img").count() == 0


def test_five_thousand_spans_load_and_zoom(open_page):
    Path("long.jsonl").write_bytes(b"".join(pi_lines(2500)))
    page = open_page("report", "long.jsonl")
    whole = picture(page)
    page.locator("#lanes").press("+")
    assert page.evaluate("session.data.spans.length") == 5000 and picture(page) != whole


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
    page.locator("li", has_text="The log ends during 2 calls").locator("a").dispatch_event("click")
    expect(page.locator("#details")).to_contain_text("also lost")


def click_on(page, span_id, aside=0):
    picture(page)
    x, y, width, height = page.evaluate(
        "id => session.timeline.painter.box(session.timeline, session.all.find(s => s.id === id))",
        span_id,
    )
    page.locator("#lanes").click(position={"x": x + width / 2 + aside, "y": y + height / 2})


def test_the_mark_of_a_short_failure_selects_that_failure(open_page):
    rows = pi.reply(0, 60_000, pi.call("a")), pi.result(60_000, "a", 0), pi.failure(60_000, 60_010)
    page = open_page(
        "report", write(pi.header(), pi.prompt(0), *rows, pi.reply(60_010, 120_000, "b"))
    )
    click_on(page, "0-request-2", aside=4)
    expect(page.locator("#details")).to_contain_text("request 2")


def test_each_of_many_parallel_calls_can_be_seen_and_chosen(open_page):
    calls = [pi.call(f"c{n}", f"tool{n}x") for n in range(30)]
    results = [pi.result(900, f"c{n}", 800) for n in range(30)]
    page = open_page("report", write(pi.header(), pi.prompt(0), pi.reply(0, 100, *calls), *results))
    for number in (1, 13, 30):
        click_on(page, f"0-call-{number}")
        expect(page.locator("#details")).to_contain_text(f"tool{number - 1}x")


def test_the_tree_and_the_lanes_follow_each_other_and_search_finds_errors(open_page):
    command = "make " + "long " * 60 + "end"
    rows = (
        pi.reply(0, 500, pi.call("a", command=command)),
        pi.result(900, "a", 400, "no zebra rule", isError=True),
    )
    page = open_page("report", write(pi.header(), pi.prompt(0, "Build it"), *rows))
    click_on(page, "0-call-1")
    expect(page.locator("#tree [aria-selected]")).to_contain_text("make")
    expect(page.locator("#details")).to_contain_text(command)
    expect(page.locator("#details")).to_be_in_viewport()
    page.locator("#tree b").first.click()
    expect(page.locator("#details")).to_contain_text("Build it")
    page.locator("#search").fill("zebra")
    page.locator("#search").press("Enter")
    expect(page.locator("#matches")).to_have_text("1 found")
    expect(page.locator("#details")).to_contain_text("no zebra rule")


def test_a_path_with_a_line_opens_at_that_place(open_page, cli):
    expect(open_page("report", f"{BAKERY}:6").locator("#details")).to_contain_text("request 2")
    assert "> 6 3.2s 10.5s request 2 timed out, retried" in cli("report", f"{BAKERY}:6").words
    assert "▶ request 2" in cli("replay", f"{BAKERY}:6").out
