"""Each test here runs in Chromium and in Firefox. One worker starts each browser, and only once."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.builders import spawn
from tests.pages.samples import DAY, MARKUP, log

PROGRAMS = {
    "chromium": ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"),
    "firefox": ("firefox-esr", "firefox"),
}
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
]
FIREFOX_SETTINGS = {
    # A test follows links much faster than Firefox lets a page change its address.
    "dom.navigation.navigationRateLimit.count": 0,
    # These save starting a process for each page.
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "dom.ipc.processCount": 1,
    "dom.ipc.keepProcessesAlive.file": 1,
    "dom.ipc.keepProcessesAlive.web": 1,
}
SIZE = {"width": 1200, "height": 900}
expect.set_options(timeout=15_000)


@pytest.fixture(
    scope="package", params=[pytest.param(n, marks=pytest.mark.xdist_group(n)) for n in PROGRAMS]
)
def browser(request, tmp_path_factory):
    program = next(filter(None, map(shutil.which, PROGRAMS[request.param])), None)
    if program is None:
        pytest.skip(f"the browser tests need {request.param} on PATH")
    options = {"executable_path": program, "env": {"HOME": str(tmp_path_factory.mktemp("browser"))}}
    with sync_playwright() as playwright:
        if request.param == "chromium":
            yield playwright.chromium.launch(args=QUIET, **options)
        else:
            firefox = playwright.firefox
            yield firefox.launch(
                channel="moz-firefox", firefox_user_prefs=FIREFOX_SETTINGS, **options
            )


@pytest.fixture(scope="package")
def tab(browser):
    """The tests share it, because a new one takes longer than most of them do."""
    page, trouble = browser.new_page(), []
    own = ("file:", "data:", "about:", "http://127.0.0.1:")
    page.set_default_timeout(15_000)
    page.on("console", lambda line: "Failed to load" in line.text or trouble.append(line.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda request: request.url.startswith(own) or trouble.append(request.url))
    return page, trouble


@pytest.fixture
def page(tab):
    """Fails the test on any script error, and on any request but to the page's own source."""
    page, trouble = tab
    trouble.clear()
    if page.viewport_size != SIZE:
        page.set_viewport_size(SIZE)
    yield page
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
def view(page):
    """Opens the page of `turnclock view`, and gives its server."""

    def start(*arguments):
        server = spawn("view", "--no-open", *arguments)
        page.goto(server.stdout.readline().strip())
        return server

    return start
