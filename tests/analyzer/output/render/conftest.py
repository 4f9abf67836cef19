import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.analyzer.output.render.samples import DAY, MARKUP, log
from tests.builders import spawn

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("the browser tests need chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def page(browser):
    """Fails the test on any console error, and on any request but to the page's own source."""
    page, trouble = browser.new_page(viewport={"width": 1200, "height": 900}), []
    own = ("file:", "data:", "http://127.0.0.1:")
    page.set_default_timeout(10_000)
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda request: request.url.startswith(own) or trouble.append(request.url))
    yield page
    page.close()
    assert trouble == []


@pytest.fixture
def open_page(page, cli):
    def opened(*command, code=0):
        name = Path(f"page{len(list(Path().glob('page*.html')))}.html")
        assert cli(*command, "-o", name).code == code
        page.goto(name.resolve().as_uri())
        return page

    return opened


@pytest.fixture
def logs():
    log("old/a.jsonl", "Calm zebra")
    log("new/b.jsonl", f"Slow zebra {MARKUP}", DAY, 9000, fails=True)
    log("new/c.jsonl", "Late zebra", 2 * DAY)


@pytest.fixture
def view():
    started = []

    def start(*arguments):
        started.append(spawn("view", "--no-open", *arguments))
        return started[-1].stdout.readline().strip()

    yield start
    for server in started:
        server.terminate()
        assert server.wait() == 0


@pytest.fixture
def eval_page():
    """An eval cannot run in this process, since Playwright holds its event loop."""
    Path("s.yaml").write_text(
        "replies: [{toolCalls: [{name: bash, input: {command: cat nothing}}]}, {text: Done}]"
    )
    Path("suite.yaml").write_text(
        "arms: {a: {script: s.yaml}}\ncases: [{name: c, prompt: Go, checks: [{file: {path: out}}]}]"
    )
    assert spawn("eval", "suite.yaml", "--repeat", "1", "-o", "eval.html").wait() == 1
    return Path("eval.html").resolve().as_uri()
