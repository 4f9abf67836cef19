"""The first screen of a check, a comparison and an eval."""

from pathlib import Path

from playwright.sync_api import expect

from tests.builders import pi, spawn


def first_screen_says(page, *texts):
    for text in texts:
        expect(page.locator("#home").get_by_text(text).first).to_be_in_viewport()


def test_a_check_says_which_budget_failed_where_and_what_was_never_called(open_page):
    for number in range(8):
        pi.run(f"runs/{number}/session.jsonl", ms=1000 * number, tokens=1000 * (number + 1))
    limits = ("request-time=5s", "p90:tokens=2k", "tool-time:bsah=1s")
    page = open_page("check", "runs", *(f"--max={limit}" for limit in limits), code=1)
    expect(page.locator(".fail h1")).to_have_text("Check failed")
    first_screen_says(
        page,
        "request-time failed in 2 of 8",
        "7s, over the limit",
        "No session called bsah; did you mean bash?",
    )
    assert len(set(page.locator("[data-title=Runs] td:first-child").all_inner_texts())) == 8
    page.locator(".notes li", has_text="p90:tokens").get_by_role("link").click()
    expect(page.locator("#details")).to_contain_text("runs/7/session.jsonl:5")
    expect(page).to_have_title("7/session.jsonl: Go · turnclock")


def test_a_comparison_leads_to_its_breach_and_to_the_step_diff(open_page):
    for number in range(5):
        pi.run(f"old/{number}.jsonl", ms=1000 + number)
        pi.run(f"new/{number}.jsonl", ms=1000 + number, tool_ms=9000)
    page = open_page("compare", "old", "new", "--fail-on", "tool-time=+10%", code=1)
    first_screen_says(
        page, "Comparison failed", "From old to new, tool time rose", "see it in new/"
    )
    page.get_by_role("link", name="the median runs by tool time").click()
    expect(page.locator("#opened header")).to_contain_text("old/2.jsonl → new/2.jsonl")
    page.locator("#opened [data-title=Steps]").get_by_role("link", name="9.0s").click()
    expect(page.locator("#details")).to_contain_text("new/2.jsonl:3")


def test_a_failed_eval_run_shows_its_check_the_call_behind_it_and_its_diff(page):
    """An eval cannot run in this process, since Playwright holds its event loop."""
    for arm, text in (("good", "right"), ("bad", "<b>wrong</b>")):
        calls = (f"echo '{text}' > out.txt", "cat out.txt", "cat nothing")
        replies = [f'{{toolCalls: [{{name: bash, input: {{command: "{c}"}}}}]}}' for c in calls]
        Path(f"{arm}.yaml").write_text(f"replies: [{', '.join(replies)}, {{text: Done}}]")
    Path("suite.yaml").write_text(
        "arms: {good: {script: good.yaml}, bad: {script: bad.yaml}}\n"
        "cases: [{name: c, prompt: Go, checks: [{file: {path: out.txt, contains: right}}]}]"
    )
    assert spawn("eval", "suite.yaml", "--repeat", "1", "-o", "eval.html").wait() == 1
    page.goto(Path("eval.html").resolve().as_uri())
    first_screen_says(page, "Eval failed", "c on bad: 0 of 1 correct", "does not contain 'right'")
    page.get_by_role("link", name="open a run that failed").click()
    opened = page.locator("#opened")
    expect(opened.locator("h1")).to_have_text("bad/c/1: Go")
    for text in ("does not contain 'right'", "+<b>wrong</b>"):
        expect(opened.get_by_text(text)).to_be_in_viewport()
    opened.get_by_role("link", name="the last call that names the file").click()
    expect(page.locator("#details")).to_contain_text("wrong</b>' > out.txt")
    page.locator("#up").click()
    page.get_by_role("link", name="c: the median runs").click()
    expect(opened).to_contain_text("good/c/1 → bad/c/1")
