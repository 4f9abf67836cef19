"""The links, Back and reload in a stock Firefox, which Playwright cannot drive."""

import shutil
import socket
from pathlib import Path

import pytest
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from tests.builders import wait_for

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
pytestmark = pytest.mark.skipif(FIREFOX is None, reason="this test needs firefox on PATH")


@pytest.fixture
def firefox():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    driver = Marionette(bin=FIREFOX, port=port, headless=True, gecko_log="gecko.log")
    driver.start_session()
    driver.timeout.implicit = 10
    yield driver
    driver.cleanup()


def test_each_kind_of_page_leads_to_a_span_and_back(firefox, cli, logs, view, eval_page):
    def shown(selector):
        return firefox.execute_script(
            "return document.querySelector(arguments[0])?.innerText ?? ''", [selector]
        )

    pages = {eval_page: "[data-title=Results]", view("old", "new"): "[data-title=Sessions]"}
    for name, *options in (["report"], ["compare"], ["check", "--max", "request-time=5s"]):
        cli(name, "old", "new", *options, "-o", f"{name}.html")
        pages[Path(f"{name}.html").resolve().as_uri()] = (
            f"[data-title={'Runs' if name == 'compare' else 'Sessions'}]"
        )
    for url, table in pages.items():
        for by_keyboard in (False, True):
            firefox.navigate(url)
            link = firefox.find_element("css selector", f"#home {table} tbody a")
            link.send_keys(Keys.RETURN) if by_keyboard else link.click()
            wait_for(lambda: shown("#details") and "span=" in firefox.get_url())
            details = shown("#details")
            firefox.refresh()
            wait_for(lambda details=details: shown("#details") == details)
            firefox.go_back()
            wait_for(firefox.find_element("id", "home").is_displayed)
