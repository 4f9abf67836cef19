"""From a figure to the request or call behind it, and back, on each kind of page."""

import re
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.analyzer.output.render.samples import DAY, MARKUP, log
from tests.builders import pi, write
from tests.work import Work
from turnclock.analyzer.output.render import page as page_module


def there_and_back(page, link, detail, by_keyboard=False):
    heading = page.locator("#home h1").inner_text()
    link.press("Enter") if by_keyboard else link.click()
    expect(page.locator("#details")).to_contain_text(detail)
    assert page.locator("img").count() == 0
    page.evaluate("history.back()")
    expect(page.locator("h1:visible")).to_have_text(heading)


def place_survives_a_reload(page):
    page.locator("#home .table[data-title=Sessions] tbody a").first.click()
    expect(page.locator("#details")).to_contain_text("request 1")
    for key in ("ArrowRight", "+"):
        page.locator("#lanes").press(key)
    shown = page.locator("#range").inner_text()
    page.wait_for_url(re.compile("span=0-(request-2|backoff).*from="))
    page.reload()
    expect(page.locator("#range")).to_have_text(shown)
    expect(page.locator("#details")).to_contain_text("request 2")
    page.evaluate("history.back()")
    expect(page.locator("#home")).to_be_visible()


def test_the_overview_leads_to_requests_and_calls(open_page, logs):
    page = open_page("report", "old", "new", "--agent", "pi")
    expect(page.locator("#scope")).to_have_text("Filters: agent pi · Times are in UTC")
    there_and_back(page, page.get_by_role("link", name="pytest", exact=True), "pytest zebra")
    there_and_back(
        page, page.get_by_role("link", name="1 failed request, 0 empty"), MARKUP, by_keyboard=True
    )
    there_and_back(page, page.locator(".dot[title*='Slow']").first, "turn 1")
    there_and_back(page, page.locator("#trends figure").nth(1).locator("a").nth(1), "9.0s")
    place_survives_a_reload(page)


def test_a_finding_of_a_history_leads_to_its_worst_example(open_page):
    for ms, command in ((200_000, "npm test -- quick"), (400_000, "npm test -- slowest")):
        Work().prompt().call().call("Bash", ms=ms, command=command).reply().write()
    page = open_page("report", "logs")
    there_and_back(page, page.get_by_role("link", name="npm test took"), "npm test -- slowest")


def test_a_breach_and_a_compared_figure_lead_to_their_spans(open_page, logs):
    page = open_page("check", "old", "new", "--max", "request-time=5s", code=1)
    first = page.locator("[data-title=Verdicts] tbody tr").first
    expect(first).to_contain_text("failed")
    there_and_back(page, first.locator("a"), "request 3", by_keyboard=True)
    place_survives_a_reload(page)
    page = open_page("compare", "old", "new")
    expect(page.locator(".notes").first).to_contain_text("From old to new,")
    there_and_back(page, page.get_by_role("link", name="Model time"), "9.0s")


def test_a_reload_right_after_a_key_or_a_click_keeps_what_it_did(open_page, logs):
    page = open_page("report", "new/b.jsonl")
    page.add_init_script("window.setTimeout = () => 0")
    page.reload()
    for zoom_in in (lambda: page.locator("#lanes").press("+"), page.locator("#zoom-in").click):
        zoom_in()
        shown = page.locator("#range").inner_text()
        page.reload()
        expect(page.locator("#range")).to_have_text(shown)


def test_a_failed_eval_run_shows_its_checks_and_calls(page, eval_page):
    page.goto(eval_page)
    page.locator("[data-title=Runs] tbody a").first.click()
    for text in ("Failed checks", "cat failed", "No such file"):
        expect(page.locator("#opened")).to_contain_text(text)
    page.reload()
    page.locator("#up").click()
    there_and_back(page, page.locator("[data-title=Results] tbody a").first, "cat nothing")


def test_sessions_can_be_filtered(open_page, logs):
    table = open_page("report", "old", "new").locator("[data-title=Sessions]")
    table.locator("input").fill("calm")
    expect(table.locator("tbody tr:visible")).to_have_count(1)


def test_a_page_stays_within_its_size_and_names_what_it_left_out(open_page, logs, monkeypatch):
    for number in range(20):
        log(f"more/{number}.jsonl", f"Filler {number}", 3 * DAY + number)
    monkeypatch.setattr(page_module, "MOST_BYTES", 200_000)
    page = open_page("report", "new", "more")
    assert Path("page0.html").stat().st_size < 205_000
    expect(page.locator("#left-out")).not_to_contain_text("Slow zebra")
    page.get_by_role("link", name="Filler 1", exact=True).click()
    expect(page.locator("#opened")).to_contain_text("did not fit")


@pytest.mark.parametrize(
    "command", [["report"], ["compare"], ["check", "--max", "request-time=1s"]]
)
def test_redact_covers_the_embedded_sessions(cli, logs, command):
    html = cli(*command, "old", "new", "--redact", "--format", "html").out
    assert html.count("<template") == 3
    assert not re.search("zebra|onerror|jsonl", html)


def test_view_serves_the_pages_and_picks_up_new_and_growing_sessions(page, logs, view):
    page.goto(view("old", "new"))
    there_and_back(
        page, page.get_by_role("link", name="1 failed request, 0 empty"), MARKUP, by_keyboard=True
    )
    place_survives_a_reload(page)
    grown = log("new/d.jsonl", "Fresh", 3 * DAY)
    page.get_by_role("link", name="Fresh", exact=True).click()
    more = write(pi.prompt(3 * DAY + 5000, "One more thing"), name="more").read_text()
    grown.write_text(grown.read_text() + more)
    expect(page.locator("#tree")).to_contain_text("One more thing", timeout=10_000)


def test_view_refuses_other_tokens_hosts_and_paths(logs, view):
    base, _, token = view("old", "new", "--redact").partition("?")

    def get(path, **headers):
        try:
            with urllib.request.urlopen(
                urllib.request.Request(base + path, headers=headers)
            ) as reply:
                return reply.read().decode()
        except urllib.error.HTTPError as error:
            return error.code

    home = get(f"?{token}")
    assert "zebra" not in home + get(f"session/{re.search('#s=([0-9a-f]+)', home)[1]}?{token}")
    assert [get(""), get("stamp?token=%C3%A9"), get(f"?{token}", Host="example.test")] == [403] * 3
    assert [get(f"{path}?{token}") for path in ("old/a.jsonl", "session/old%2Fa.jsonl")] == [
        404
    ] * 2


def test_view_notices_an_agents_folder_that_appears_later(view):
    pi.run(Path.home() / ".pi/agent/sessions/a.jsonl")
    url = view()
    assert "2 sessions" not in urllib.request.urlopen(url).read().decode()
    pi.run(Path.home() / ".omp/agent/sessions/b.jsonl", ms=2000)
    assert "2 sessions" in urllib.request.urlopen(url).read().decode()
