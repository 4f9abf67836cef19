"""Times the pages of `view` in Chromium, from an action until its result has been painted.

Usage: python -m benchmarks.pages FOLDER
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

from playwright.sync_api import Page, sync_playwright

import turnclock
from turnclock.analyzer.model.links import key_of, span_id
from turnclock.analyzer.model.report import SessionReport

ROUNDS = 5
_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-gpu",
]
_READING_MS = 1500
# Runs the action, and answers after the first frame in which the condition holds.
_TIMED = """async ([action, condition]) => {
  const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const change = () => new Promise((done) => {
    const watch = new MutationObserver(() => done(watch.disconnect()));
    watch.observe(document, { subtree: true, childList: true, attributes: true });
    setTimeout(done, 50);
  });
  const began = action ? performance.now() : 0;
  eval(action);
  while (!eval(condition)) await change();
  await frame();
  return performance.now() - began;
}"""
_HAS_STARTED = "document.querySelector('#up')?.textContent"
_HEADING = "document.querySelector('#home h1').textContent"
_HAS_TEXT = "document.querySelector('#details .texts')?.children.length"
_HAS_TABLES = "showing.narrowing && !later.classList.contains('outdated')"
Times = dict[str, float]


@contextmanager
def viewing(folder: str, home: str) -> Iterator[str]:
    command = [sys.executable, "-m", "turnclock", "view", "--no-open", folder]
    out, quiet = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(
        command, env={"HOME": home}, stdout=out, stderr=quiet, text=True
    ) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def timed(page: Page, action: str, condition: str) -> float:
    """Without an action, it counts from the start of the page's loading."""
    ms: float = page.evaluate(_TIMED, [action, condition])
    page.wait_for_timeout(_READING_MS)
    return ms


def narrowing(page: Page, name: str, value: str) -> float:
    heading = page.evaluate(_HEADING)
    field = f"document.querySelector('#choices [name={name}]')"
    action = (
        f"{field}.value = {value!r}; {field}.dispatchEvent(new Event('input', {{bubbles: true}}))"
    )
    ms = timed(page, action, f"{_HEADING} !== {heading!r}")
    timed(
        page,
        "document.querySelector('#choices [name=clear]').click()",
        f"{_HEADING} === {heading!r}",
    )
    return ms


def commonest(sessions: list[SessionReport]) -> dict[str, str]:
    """The choices that leave the most sessions take longest to work out."""
    identities = [session["session"] for session in sessions]
    values: dict[str, list[str | None]] = {
        "agent": [own["agent"] for own in identities],
        "project": [own["project"] for own in identities],
        "model": [model for own in identities for model in own["models"]],
    }
    chosen = {name: Counter(filter(None, own)).most_common(1)[0][0] for name, own in values.items()}
    days = sorted(own["startedAt"][:10] for own in identities if own["startedAt"])
    return chosen | {"since": days[len(days) // 20]}


def one_round(page: Page, folder: str, home: str, sessions: list[SessionReport]) -> Times:
    """Each round has a server of its own, so that none is answered from the last one's memory."""
    times: Times = {}
    began = time.perf_counter()
    with viewing(folder, home) as url:
        waited = (time.perf_counter() - began) * 1000
        page.goto(url, wait_until="commit")
        ms = timed(page, "", _HAS_STARTED)
        times["First screen, from the address being printed"] = ms
        times["First screen, from the start of the command"] = waited + ms
        page.reload(wait_until="commit")
        times["First screen, on a reload"] = timed(page, "", _HAS_STARTED)
        for name, value in commonest(sessions).items():
            times[f"Narrowing: {name}"] = narrowing(page, name, value)
        times["The tables below the trends, after narrowing"] = timed(
            page, f"location.hash = 'agent={commonest(sessions)['agent']}'", _HAS_TABLES
        )
        timed(page, "location.hash = ''", "showing.narrowing === ''")
        times["The first search, which reads all prompts"] = narrowing(page, "find", "test")
        times["A later search"] = narrowing(page, "find", "the")
        longest = max(sessions, key=lambda own: len(own["requests"]) + len(own["toolEvents"]))
        sizes = [call["outputChars"] or 0 for call in longest["toolEvents"]]
        start = f"location.hash = 's={key_of(longest)}&span="
        times["Opening the longest session, with a text"] = timed(
            page, f"{start}0-turn-1'", _HAS_TEXT
        )
        for name, ref in {
            "A reply in it": span_id(0, ("request", len(longest["requests"]))),
            "Its largest result": span_id(0, ("call", sizes.index(max(sizes)) + 1)),
        }.items():
            is_shown = f"details.dataset.span === '{ref}' && {_HAS_TEXT}"
            times[name] = timed(page, f"{start}{ref}'", is_shown)
    return times


if __name__ == "__main__":
    (folder,) = map(os.path.abspath, sys.argv[1:])
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        os.environ["HOME"] = home
        sessions = turnclock.analyze(folder)["sessions"]
        program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        page = browser.new_page(viewport={"width": 1360, "height": 860}, bypass_csp=True)
        # The first round only fills the cache.
        rounds = [one_round(page, folder, home, sessions) for _ in range(ROUNDS + 1)][1:]
    print(f"| On {len(sessions):,} sessions | Median | Slowest of {ROUNDS} |\n|---|--:|--:|")
    for name in rounds[0]:
        own = [times[name] for times in rounds]
        print(f"| {name} | {median(own):,.0f} ms | {max(own):,.0f} ms |")
