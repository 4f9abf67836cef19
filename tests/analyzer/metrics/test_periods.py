"""Work counts on the day when it was done."""

import time
from itertools import pairwise

import pytest

from tests.builders import RECORDINGS, T0, column, pi, write

HOUR, DAY = 3_600_000, 86_400_000
FRIDAY = -T0 % DAY
"""The start of 2026-05-29 in UTC."""


def turn(at, name, ms, tool_ms, usd, context):
    usage = {"input": context, "output": 10, "cost": {"total": usd}}
    return (
        pi.prompt(at),
        pi.reply(at, at + ms, pi.call(name), usage=usage),
        pi.result(at + ms + tool_ms, name, tool_ms),
        pi.reply(at + ms + tool_ms, at + 2 * ms + tool_ms, "Done", usage=usage),
    )


@pytest.fixture
def weekend():
    """A session with turns on Friday evening, Sunday and Monday. That of Sunday has a failure."""
    friday, sunday, monday = (FRIDAY + hours * HOUR for hours in (23, 60, 84))
    _, *rest = turn(sunday + 500, "b", 2000, 700, 2.0, 3000)
    return write(
        pi.header(friday),
        *turn(friday, "a", 1000, 300, 1.0, 1000),
        pi.prompt(sunday),
        pi.failure(sunday, sunday + 500),
        *rest,
        *turn(monday, "c", 4000, 0, 0.5, 2000),
    )


def groups(cli, path, by):
    return cli("report", path, "--by", by, "--summary", "--format", "json").json["groups"]


def test_each_day_has_its_own_figures_and_a_day_without_work_has_no_row(cli, weekend):
    days = groups(cli, weekend, "day")
    right = {
        "day": ["2026-05-29", "2026-05-31", "2026-06-01"],
        "requests": [2, 3, 2],
        "failedRequests": [0, 1, 0],
        "toolCalls": [1, 1, 1],
        "modelMs": [2000, 4500, 8000],
        "toolWallMs": [300, 700, 0],
        "activeMs": [2300, 5200, 8000],
        "wallMs": [37 * HOUR, 24 * HOUR, 8000],
        "totalTokens": [2020, 6020, 4020],
        "peakContextTokens": [1000, 3000, 2000],
        "costUsd": [2, 4, 1],
        "maxMs": [1000, 2000, 4000],
    }
    assert {key: column(days, key) for key in right} == right


def test_a_week_runs_from_monday_to_sunday(cli, weekend):
    weeks = groups(cli, weekend, "week")
    assert [(row["week"], row["requests"], row["sessions"]) for row in weeks] == [
        ("2026-05-25", 5, 1),
        ("2026-06-01", 2, 1),
    ]


def test_days_are_local(cli, weekend, monkeypatch):
    monkeypatch.setenv("TZ", "IST-5:30")
    time.tzset()
    assert groups(cli, weekend, "day")[0]["day"] == "2026-05-30"


def test_the_days_sum_to_the_totals(cli, weekend):
    report = cli("report", RECORDINGS, weekend, "--by", "day", "--summary", "--format", "json").json
    days = column(report["groups"], "day")
    assert all(later is None or earlier < later for earlier, later in pairwise(days))
    for key in (
        "wallMs",
        "activeMs",
        "modelMs",
        "toolWallMs",
        "requests",
        "totalTokens",
        "costUsd",
    ):
        assert sum(filter(None, column(report["groups"], key))) == pytest.approx(
            report["totals"][key]
        )
