import random
from itertools import combinations

import pytest

from turnclock.analyzer.metrics.intervals import lanes, length, subtract, union
from turnclock.analyzer.metrics.summary import record_of
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.session import (
    Compaction,
    Prompt,
    Request,
    Session,
    ToolCall,
)
from turnclock.analyzer.wording.units import amount, duration, exact, parse


def intervals(chance, most=8):
    return [tuple(sorted(chance.choices(range(1, 80), k=2))) for _ in range(chance.randrange(most))]


def points(spans):
    return {ms for start, end in spans for ms in range(start, end)}


def test_union_and_subtraction_agree_with_brute_force():
    chance = random.Random(1)
    for _ in range(3000):
        some, others = intervals(chance), intervals(chance)
        assert length(union(some)) == len(points(some))
        rest = subtract(union(some), union(others))
        assert (points(rest), length(rest)) == (points(some) - points(others), len(points(rest)))


def test_spans_in_one_lane_never_overlap():
    chance = random.Random(2)
    for _ in range(500):
        spans = intervals(chance)
        for (a, lane), (b, other) in combinations(zip(spans, lanes(spans), strict=True), 2):
            assert lane != other or not points([a]) & points([b])


def random_session(chance):
    session = Session(
        "test", prompts=[Prompt(1, at) for at in sorted(chance.sample(range(1, 80), 3))]
    )
    makers = (
        (session.requests, lambda: Request(1, stop=chance.choice(["stop", "error"]))),
        (
            session.calls,
            lambda: ToolCall(1, kind=chance.choice(["tool", "question"]), finished=True),
        ),
        (session.compactions, lambda: Compaction(1)),
    )
    for spans, make in makers:
        for start, end in intervals(chance):
            spans.append(span := make())
            span.prompt = chance.choice(session.prompts)
            span.place(start, end, "measured")
    session.approvals = intervals(chance, 3)
    return session


def test_the_breakdown_puts_every_ms_in_exactly_one_bucket():
    chance = random.Random(3)
    for _ in range(1000):
        session = random_session(chance)
        session.subagents = [random_session(chance) for _ in range(chance.randrange(2))]
        report = record_of(session, is_subagent=False)
        parts = report["breakdown"]
        model = points((r.start, r.end) for r in session.requests)
        tools = points((c.start, c.end) for c in session.calls if c.kind == "tool")
        assert sum(parts.values()) == report["timing"]["wallMs"] and min(parts.values()) >= 0
        assert [parts[key] for key in ("modelMs", "toolsMs", "bothMs")] == [
            len(model - tools),
            len(tools - model),
            len(model & tools),
        ]


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [
        ("150k", "tokens", 150_000),
        (" 1.5M ", "tokens", 1_500_000),
        ("150,000", "tokens", 150_000),
        ("1.1k", "count", 1100),
        ("90s", "ms", 90_000),
        ("2m30s", "ms", 150_000),
        ("1h 5 min", "ms", 3_900_000),
        ("250ms", "ms", 250),
        ("0", "ms", 0),
        ("$0.50", "usd", 0.5),
        (".5", "usd", 0.5),
    ],
)
def test_limits_read_as_people_type_them(text, unit, value):
    assert parse(text, unit) == value


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        *((text, "ms") for text in ("90", "2m30", "5k", "-1s", "", "1,5s")),
        *((text, "tokens") for text in ("150.000k1", "1.5", "1,500k", "90s", "nan", "inf", "$5")),
        *((text, "usd") for text in ("0,50", "0,500", "5k")),
    ],
)
def test_an_ambiguous_limit_is_refused(text, unit):
    with pytest.raises(TurnclockError):
        parse(text, unit)


def test_rounding_never_shows_sixty_seconds_or_a_thousand_k():
    assert [duration(ms) for ms in (999.6, 10_500, 181_000, 359_600, 3_599_900)] == [
        "1.0s",
        "10.5s",
        "181s",
        "6m00s",
        "1h00m",
    ]
    assert [amount(n) for n in (999, 9_960, 101_000, 999_600)] == ["999", "10k", "101k", "1.0M"]
    assert (exact(150_001, "tokens"), exact(90_000, "ms"), exact(0.5, "usd")) == (
        "150,001",
        "90s",
        "$0.50",
    )
