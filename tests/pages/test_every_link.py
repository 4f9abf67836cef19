"""Follows every link of a page, and holds the span that it selects against the JSON report."""

import random
import re
import shutil
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from tests.builders import pi, recorded, write
from tests.pages.samples import DAY
from tests.work import Work
from turnclock.analyzer.model.report import threads
from turnclock.analyzer.wording.units import amount, dollars, duration

FOLLOW_ALL = Path(__file__).with_name("follow_all.js").read_text()
LISTS = {
    "request": "requests",
    "backoff": "requests",
    "call": "toolEvents",
    "turn": "turns",
    "wait": "waits",
    "compaction": "compactions",
}


def random_log(name, chance, at):
    """Its sizes are all different, so that only one span can be the largest."""
    records = [pi.header(at)]
    for turn in range(2):
        at += chance.randrange(20_000, 90_000)
        records.append(pi.prompt(at, f"Task {name} {turn}"))
        for step in range(3):
            usage = {"input": chance.randrange(1000, 90_000), "output": 10}
            usage["cost"] = {"total": chance.uniform(0.1, 2)}
            fields = {"model": chance.choice(["big", "small"]), "usage": usage}
            if chance.random() < 0.2:
                records.append(pi.failure(at, at := at + chance.randrange(500, 9000)))
                at += chance.randrange(5000, 9000)
            tool = chance.choice(["bash", "read", "mcp__docs__find"])
            call = pi.call(f"{turn}{step}", tool, command=chance.choice(["make", "pytest"]))
            records.append(pi.reply(at, at := at + chance.randrange(500, 40_000), call, **fields))
            ms, text = chance.randrange(50, 50_000), "x" * chance.randrange(10, 30_000)
            has_failed = chance.random() < 0.3
            records.append(pi.result(at := at + ms, call["id"], ms, text, isError=has_failed))
        records.append(pi.reply(at, at := at + 700, *["Done"] * (chance.random() < 0.7), **fields))
    write(*records, name=name)


def with_hooks_and_approvals():
    work = Work(day=1).prompt()
    for number, ms in enumerate((150_000, 260_000)):
        work.call(asks=ms + 30_000)
        work.now += ms
        work.attach(
            type="hook_success", hookEvent="PostToolUse", toolUseID=f"h{number}", durationMs=ms
        )
    work.reply().write()


class Landing:
    """A link, with the row of the JSON report that the page has selected for it."""

    def __init__(self, found, sessions):
        self.__dict__ |= found | {"row": dict(found["row"] or ())}
        self.kind, self.data, self.sessions = "session", {}, sessions
        if self.span:
            index, self.kind, number = self.span.split("-")
            path = re.sub(r":\d+$", "", self.place)
            self.session = next(
                s for s in sessions if path in {t["session"]["path"] for t in threads(s)}
            )
            self.thread = threads(self.session)[int(index)]
            self.number, self.data = int(number), self.thread[LISTS[self.kind]][int(number) - 1]
            assert self.selected == self.span
            assert self.place == path + (f":{self.data['line']}" if self.data["line"] else "")

    def is_a(self, kind, /, **values):
        return self.kind == kind and all(self.data[key] == value for key, value in values.items())

    def is_top(self, key):
        """No span of its kind in its thread is larger."""
        return self.data[key] == max(row[key] or 0 for row in self.thread[LISTS[self.kind]])

    def shows(self, key, figure):
        """The figure's text ends with the span's own size."""
        show = {"costUsd": dollars, "contextTokens": amount}.get(key, duration)
        own = self.data[key] if key else self.data["endedAtMs"] - self.data["startedAtMs"]
        return re.split(r"[ ≈≤]", figure)[-1] == show(own)


NAMED = {
    "slowest request": lambda at: (
        at.is_a("request") and at.shows("durationMs", at.text) and at.is_top("durationMs")
    ),
    "slowest call": lambda at: (
        at.is_a("call") and at.is_top("durationMs") and at.shows("durationMs", at.text)
    ),
    "longest wait": lambda at: at.is_a("wait", kind="user") and at.shows(None, at.text),
    "dearest request": lambda at: at.shows("costUsd", at.text) and at.is_top("costUsd"),
    "largest request": lambda at: at.shows("contextTokens", at.text) and at.is_top("contextTokens"),
    "a failed request": lambda at: at.is_a("request", stopReason="error"),
    "an empty stop": lambda at: at.is_a("request", emptyStop=True),
    "a failed call": lambda at: at.is_a("call", isError=True),
    "show": lambda at: at.around.startswith(f"line {at.data['line']} "),
}
PHASES = {
    "model": lambda at: at.is_a("request") and at.is_top("durationMs"),
    "tools": lambda at: at.is_a("call") and at.is_top("durationMs"),
    "backoff": lambda at: at.is_a("backoff") and at.is_top("backoffMs"),
    "hooks": lambda at: at.is_a("wait", kind="hook"),
    "background": lambda at: at.is_a("wait", kind="background"),
    "compaction": lambda at: at.is_a("compaction"),
}
COLUMNS = {
    "Longest": lambda at: at.shows("durationMs", at.text),
    "Max": lambda at: at.shows("durationMs", at.text),
    "Errors": lambda at: at.is_a("call", isError=True),
    "Failed": lambda at: at.is_a("request", stopReason="error"),
    "Empty": lambda at: at.is_a("request", emptyStop=True),
    "Outcome": lambda at: (
        at.data["emptyStop"] if "empty" in at.text else at.data["stopReason"] == "error"
    ),
    "Active": lambda at: at.is_a("turn") and at.is_top("activeMs"),
    "Peak": lambda at: at.shows("contextTokens", at.text),
    "Cost": lambda at: at.is_a("request") and at.is_top("costUsd"),
    "Chars": lambda at: (
        at.data["outputChars"]
        == max(row["outputChars"] or 0 for row in at.thread["toolEvents"] if is_in_row(row, at.row))
    ),
    "Slowest call": lambda at: (
        at.shows("durationMs", at.text)
        and at.thread["requests"][at.data["request"] - 1]["turn"] == int(at.row["#"])
    ),
    "Peak at line": lambda at: at.is_a("request", line=int(at.text)),
    "Source": lambda at: at.is_a("call", toolName=at.text),
    "Subagent": lambda at: at.span == f"{at.row['#']}-request-1",
    "Session": lambda at: at.title == at.text,
    "Run": lambda at: at.title.startswith(at.text) or at.text == "all sessions",
    **dict.fromkeys(("Median", "p50", "p90", "p95"), lambda at: at.kind in ("call", "request")),
}
METRICS = {
    "Wall time": ("turn", "activeMs"),
    "Active time": ("turn", "activeMs"),
    "Model time": ("request", "durationMs"),
    "Slowest request": ("request", "durationMs"),
    "Tool time": ("call", "durationMs"),
    "Tokens": ("request", "contextTokens"),
    "Peak context": ("request", "contextTokens"),
    "Cost": ("request", "costUsd"),
    "Largest result": ("call", "outputChars"),
}
FAILURES = {
    "Failed requests": "a failed request",
    "Empty stops": "an empty stop",
    "Tool errors": "a failed call",
}


def is_in_row(data, row):
    """Whether a span belongs to the tool, command, server or model of a table's row."""
    if "Tool" in row:
        return data["toolName"] == row["Tool"].split(" (")[0]
    if "Server" in row:
        return f"__{row['Server']}__" in data["toolName"]
    if "Command" in row:
        return data["command"] == row["Command"]
    return next(iter(row)) != "Model" or data["model"] in (row["Model"], None)


def is_in_its_cell(at):
    row, is_first = at.row, at.column == next(iter(at.row))
    if "Metric" in row:
        label = row["Metric"].rstrip("*†")
        if label in METRICS:
            return (
                at.is_a(METRICS[label][0])
                and at.is_top(METRICS[label][1])
                and at.place.startswith(at.column)
            )
        return NAMED[FAILURES[label]](at) if label in FAILURES else at.kind == "session"
    if "Line" in row and is_first:
        return at.data["line"] == int(row["Line"])
    if "Budget" in row and "failed" in row["Status"]:
        return f"line {at.data['line']}" in row["Why"]
    if (
        "Id" in row
        and at.span
        and "Subagent" not in row
        and not re.search(row["Id"], at.session["session"]["id"])
    ):
        return False
    if at.column in COLUMNS:
        return is_in_row(at.data, row) and COLUMNS[at.column](at)
    return is_in_row(at.data, row) and at.shows("durationMs", row.get("Longest") or row["Max"])


def is_at_its_point(at):
    figure, model, dates = at.text.split(" · ")
    began = datetime.fromisoformat(at.thread["session"]["startedAt"])
    day = (began + timedelta(milliseconds=at.data["startedAtMs"] or 0)).date().isoformat()
    if "Peak" in at.chart and not at.shows("contextTokens", figure.split()[0]):
        return False
    if "Failed" in at.chart and at.data["stopReason"] != "error":
        return False
    return at.data["model"] in (model, None) and dates[:10] <= day <= dates[-10:]


def rule_for(at):
    """The name of the rule that covers a link, and whether the link keeps to it."""
    if at.column is not None:
        return f"column {at.column}", is_in_its_cell(at)
    if at.block.startswith("Trends"):
        return "trend", is_at_its_point(at)
    if at.block.startswith("Dots"):
        kind, key = METRICS[at.chart]
        name = at.text.partition(" · ")[2]
        return "dot", at.is_a(kind) and at.is_top(key) and at.title.startswith(name)
    if at.block.startswith("Bar"):
        return at.text.split()[0], PHASES[at.text.split()[0]](at)
    if line := re.search(r"line (\d+)$", at.text):
        return f"line of a {at.kind}", at.data["line"] == int(line[1])
    name = next(name for name in NAMED if at.text.startswith(name))
    return name, NAMED[name](at)


@pytest.fixture
def follow_all(page, cli):
    def follow(*paths, with_sessions=False):
        report, rules = cli("report", *paths, "--format", "json").json["sessions"], Counter()
        for found in page.evaluate(FOLLOW_ALL, with_sessions):
            name, holds = rule_for(Landing(found, report))
            assert holds, found
            rules[name] += 1
        return set(rules)

    return follow


@pytest.fixture
def chance(browser):
    """Each browser gets other logs."""
    return random.Random(browser.browser_type.name)


def test_every_link_of_a_history_and_of_its_sessions(open_page, follow_all, chance):
    for day in range(3):
        random_log(f"logs/{day}.jsonl", chance, day * DAY)
    with_hooks_and_approvals()
    for name in ("subagents_background", "compaction"):
        shutil.copytree(recorded(f"claude-code-2.1.358/{name}"), f"logs/{name}")
    open_page("report", "logs")
    rules = follow_all("logs", with_sessions=True)
    assert rules >= {*PHASES, *NAMED, "trend", "dot", "line of a wait", "line of a call"}
    assert rules >= {f"column {name}" for name in COLUMNS} - {"column Run"}


def test_every_link_of_a_check_and_of_a_comparison(open_page, follow_all, chance):
    for number in range(4):
        random_log(f"{'old' if number % 2 else 'new'}/{number}.jsonl", chance, number * DAY)
    limits = "request-time=9s", "p50:cost=0.1", "rate:tool-errors=1%", "p90:turn-time=1s"
    page = open_page("check", "old", "new", *(f"--max={limit}" for limit in limits), code=1)
    assert page.locator(".notes .bad a").count() == len(limits)
    assert follow_all("old", "new") >= {"line of a request", "line of a call", "line of a turn"}
    open_page("compare", "old", "new")
    assert follow_all("old", "new") >= {"column old", "column new", "dot"}
