"""The conversation beside the timeline."""

from pathlib import Path

from playwright.sync_api import expect

from tests.pages.samples import KEY, MARKUP, with_texts


def row(page, text):
    return page.locator("#tree .node", has_text=text).last.locator("b")


def test_view_reads_the_whole_texts_on_demand_and_masks_them(page, view):
    view(with_texts())
    details = page.locator("#details")
    expect(page.locator("#tree")).to_contain_text("I will edit")
    assert "reply-end" not in page.content()
    row(page, "edit app.py").click()
    for text in ("prompt-end", "reply-end", MARKUP, "talk.jsonl:3"):
        expect(details).to_contain_text(text)
    row(page, "edit app.py").click()
    expect(details).to_contain_text("Saved with [masked]")
    assert "newText:\none\ntwo" in details.inner_text()
    page.locator("#up").click()
    page.locator("[data-title=Sessions] tbody a").first.click()
    row(page, "Reply").click()
    expect(details).to_contain_text("Done with [masked]")
    assert "hunter2x9" not in page.content()
    page.locator("#tree .slowest").click()
    for text in ("input-end", "FAILED word", "middle"):
        expect(details).to_contain_text(text)
    assert KEY not in page.content() and page.locator("img").count() == 0
    expect(details).not_to_contain_text("(cut)")
    page.locator("#search").fill("middle")
    expect(page.locator("#matches")).to_have_text("1 found")
    page.locator("#search").press("Enter")
    expect(details.locator("mark")).to_have_text("middle")
    page.locator("#search").fill(KEY[-12:])
    expect(page.locator("#matches")).to_have_text("0 found")


def test_rows_say_what_was_done_and_follow_the_timeline(open_page):
    page = open_page("report", with_texts())
    assert page.locator("#tree b").all_inner_texts() == [
        "Turn 1",
        "edit app.py",
        "✕ pytest",
        "Reply",
    ]
    expect(page.locator("#tree .slowest")).to_have_text("slowest: pytest 6.0s")
    page.locator("#lanes").press("ArrowRight")
    page.locator("#lanes").press("ArrowDown")
    expect(page.locator("[aria-selected] > .node")).to_contain_text("/work/src/app.py")
    row(page, "Reply").click()
    expect(page.locator("#range")).to_have_text("7s to 9.5s")


def test_a_saved_page_marks_each_cut_text_and_says_how_to_see_the_rest(open_page):
    page = open_page("report", with_texts("my talk.jsonl"))
    saved = Path("page0.html").read_text()
    for beyond in ("prompt-end", "I will edit", "input-end", "Saved with", "middle word", KEY):
        assert beyond not in saved
    headings = page.locator("#details h3")
    row(page, "Turn 1").click()
    expect(headings).to_have_text(["Prompt (cut)"])
    page.locator("#details a", has_text="slowest call pytest").click()
    expect(headings).to_have_text(["Input (cut)", "Error (cut)"])
    expect(page.locator("#details")).to_contain_text("turnclock view 'my talk.jsonl':5")
    row(page, "edit app.py").click()
    row(page, "edit app.py").click()
    expect(headings).to_have_text(["Input"])
