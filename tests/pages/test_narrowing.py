"""Narrowing a history in the page of `view`."""

import re

import pytest
from playwright.sync_api import expect

from tests.builders import pi, write
from tests.pages.samples import DAY
from tests.work import Work

LONG_PROMPT = "Refactor the parser. " * 100 + "Then rename the Okapi module."


@pytest.fixture
def history():
    """The first day is 2026-05-28. Each of pi's sessions takes 10 s, and has a model of its own."""
    for day in range(8):
        at, model = day * DAY, f"model-{day}"
        write(
            pi.header(at, cwd="/work/even" if day % 2 == 0 else "/work/odd"),
            pi.prompt(at, f"Task {day}"),
            pi.reply(at, at + 4000, "Half", model=model),
            pi.prompt(at + 4000, LONG_PROMPT if day == 5 else "More"),
            pi.reply(at + 4000, at + 10_000, "Done", model=model),
            name=f"logs/{day}.jsonl",
        )
    slow = Work(day=8).prompt().call("Bash", ms=400_000, command="npm test").reply()
    slow.prompt(pause=DAY).reply().write()


def test_totals_trends_and_findings_follow_each_choice(page, view, history):
    view("logs")
    home, heading = page.locator("#home"), page.locator("h1:visible")
    models, rows = (
        page.locator("#trends .key button"),
        page.locator("[data-title=Sessions] tbody tr"),
    )
    expect(models).to_have_count(9)
    expect(page.get_by_text("Slow command: npm test")).to_be_in_viewport()
    page.get_by_label("Agent", exact=True).select_option("claude-code")
    expect(heading).to_have_text("1 of 9 sessions")
    expect(home).to_contain_text("Slow command: npm test")
    page.get_by_label("Agent", exact=True).select_option("pi")
    expect(home).to_contain_text("worked for 80.0s")
    expect(home).to_contain_text("1 other session, a request took 5.0s against ≈2.0s, on average")
    expect(home).not_to_contain_text("npm test")
    page.get_by_label("Project", exact=True).select_option("/work/odd")
    expect(heading).to_have_text("4 of 9 sessions")
    expect(models).to_have_text(["model-1", "model-3", "model-5", "model-7"])
    page.locator("[name=since]").fill("2026-06-01")
    expect(rows).to_have_count(2)
    page.reload()
    expect(heading).to_have_text("2 of 9 sessions")
    expect(page.get_by_label("Project", exact=True)).to_have_value("/work/odd")
    models.first.click()
    expect(home).to_contain_text("worked for 10.0s")
    expect(page.locator("figure").first).to_contain_text("Time in requests per day")
    page.get_by_role("link", name="slowest request").click()
    page.locator("#up").click()
    expect(heading).to_have_text("1 of 9 sessions")
    page.get_by_role("button", name="Clear").click()
    expect(heading).to_have_text("9 sessions")
    page.evaluate("history.back()")
    expect(heading).to_have_text("1 of 9 sessions")


def test_dragging_chooses_days_and_a_search_reads_whole_prompts(page, view, history):
    view("logs")
    plot, heading = page.locator(".plot").first, page.locator("h1:visible")
    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()

    def point_at(day):
        page.mouse.move(round(box["x"] + box["width"] * day / 10), round(box["y"] + 20))

    point_at(2.2)
    page.mouse.down()
    point_at(4.8)
    page.mouse.up()
    expect(heading).to_have_text("3 of 9 sessions")
    assert page.url.endswith("#since=2026-05-30&until=2026-06-01")
    page.evaluate("location.hash = 'since=2026-06-06'")
    expect(page.locator("#home")).to_contain_text("count whole, with 6m44s of work on other days")
    page.get_by_role("button", name="Clear").click()
    page.get_by_label("Search titles and prompts").press_sequentially("okapi mod")
    expect(heading).to_have_text("1 of 9 sessions")
    expect(page).to_have_url(re.compile("#find=okapi.mod$"))
    page.get_by_role("link", name="Task 5, turn 2").click()
    expect(page.locator("#details")).to_contain_text("rename the Okapi module")


def test_trends_have_axes_and_put_work_on_the_day_when_it_was_done(open_page, history):
    page = open_page("report", "logs")
    chart = page.locator("figure", has_text="Active time per day")
    expect(chart.locator(".tick")).to_have_text(["0", "2 min", "4 min", "6 min", "8 min"])
    expect(chart.locator(".dates span")).to_have_text(["2026-05-28", "2026-06-01", "2026-06-06"])
    last = chart.locator(".modelMs .column").last
    expect(last).to_have_attribute("title", "model 2.0s of 2.0s · 2026-06-06")
    expect(page.locator("figure", has_text="Median request").locator(".series")).to_have_count(9)
