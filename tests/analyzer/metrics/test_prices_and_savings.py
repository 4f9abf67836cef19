"""Costs and savings, against sums that can be checked by hand."""

from datetime import datetime
from pathlib import Path

import pytest

from tests.builders import T0, claude, column, pi, read, session_of, write
from turnclock.analyzer.metrics.cost import Rates, worth
from turnclock.analyzer.metrics.findings.evidence import spared_tokens, spent
from turnclock.analyzer.metrics.summary import record_of
from turnclock.analyzer.metrics.tokens import Tokens
from turnclock.analyzer.model.session import Prompt, Request, Session, Usage
from turnclock.analyzer.pipeline.price import priced
from turnclock.analyzer.pipeline.price_list import Prices

PRICES = Prices({"m": Rates(1, 10, 0.1, 2, 3)})


def request(*counts, **fields):
    made = Request(1, Prompt(1, T0), model="m", **fields)
    made.use(Usage(*counts, model="m"))
    return made


def record(*requests, **fields):
    session = Session("pi", prompts=[r.prompt for r in requests], requests=list(requests), **fields)
    return record_of(session, is_subagent=False)


def test_each_kind_of_token_has_its_own_rate():
    report = priced(record(request(1000, 100, 50_000, 3000, 500)), PRICES)
    usd = (1000 * 1 + 100 * 10 + 50_000 * 0.1 + 2500 * 2 + 500 * 3) / 1e6
    assert report["usage"]["costUsd"] == report["requests"][0]["costUsd"] == pytest.approx(usd)
    assert (report["usage"]["cacheReadTokens"], report["usage"]["cacheWriteTokens"]) == (
        50_000,
        3000,
    )


def test_a_service_tier_and_searches_count_in_the_request_and_in_the_total():
    usage = {"input_tokens": 1000, "output_tokens": 0, "service_tier": "batch"}
    reply = claude.block(
        9, "a", "Hi", "end_turn", usage | {"server_tool_use": {"web_search_requests": 3}}
    )
    reply["message"]["model"] = "claude-sonnet-4-5"
    session = read(claude.prompt(0), reply)
    usd = 1000 * 3 / 1e6 / 2 + 3 * 0.01
    assert session["usage"]["costUsd"] == session["requests"][0]["costUsd"] == pytest.approx(usd)


@pytest.mark.parametrize(
    ("when", "usd"),
    [
        ("2025-06-02T16:15Z", 0.27),
        ("2025-06-02T16:45Z", 0.135),
        ("2025-06-02T17:15Z", 0.135),
        ("2025-11-03T16:15Z", 0.28),
        ("2025-11-03T16:45Z", 0.28),
    ],
)
def test_a_request_has_the_price_of_its_date_and_its_half_hour(when, usd):
    """DeepSeek halved this model's price at 16:30 UTC each day until 5 September 2025."""
    at = round(datetime.fromisoformat(when).timestamp() * 1000) - T0
    reply = pi.reply(at, at + 1, "Hi", model="deepseek-chat", context=10**6)
    session = read(pi.header(at), pi.prompt(at), reply)
    assert session["usage"]["costUsd"] == pytest.approx(usd, abs=0.0001)


def test_no_saving_is_above_what_the_session_cost():
    failure = request(1000, 0, stop="error")
    made = record(failure, family_cost=0.25)
    made["findings"][0]["savedTokens"] = [("m", None, 0, [10**6, 0, 0, 0, 0])]
    assert column(priced(made, PRICES)["findings"], "savesUsd") == [0.25]


def test_a_saving_goes_by_the_logs_own_rates_where_it_has_all_that_it_needs():
    billing = record(request(1, 1), logged_rates={"m": [2.0, 0.0, 0.5, 2.5]})["billing"]
    # A write that is kept for an hour costs twice the input, which is 1.5 more than other writes.
    assert worth([("m", None, 0, [1, 0, 4, 10, 6])], billing, PRICES) == 2 + 2 + 25 + 6 * 1.5
    assert worth([("m", None, 0, [0, 10**6, 0, 0, 0])], billing, PRICES) == 10


@pytest.mark.parametrize(("context", "rate"), [(200_000, 3), (200_001, 6)])
def test_a_saving_goes_by_the_rate_for_the_size_of_its_request(context, rate):
    saved = Tokens()
    saved.add_input(Usage(context, 0, model="claude-sonnet-4-5"), 0, 10**6)
    billing = record(request(1, 1))["billing"] | {"at": 1_767_225_600_000}
    assert worth(saved.tally(), billing, Prices()) == rate


@pytest.mark.parametrize(
    ("counts", "needless", "unread"),
    [
        ((700, 9, 0, 0), [700, 9, 0, 0, 0], [50, 0, 0, 0, 0]),
        ((5, 9, 600, 0), [0, 9, 600, 0, 0], [50, 0, 0, 0, 0]),
        ((5, 9, 600, 80), [0, 9, 600, 0, 0], [3, 0, 0, 47, 0]),
        ((5, 9, 0, 80, 80), [0, 9, 0, 0, 0], [3, 0, 0, 47, 47]),
    ],
)
def test_saved_tokens_are_of_the_kind_that_the_request_paid_for(counts, needless, unread):
    saved = Tokens()
    saved.add_input(request(*counts).usage, 0, 50)
    assert (spared_tokens([request(*counts)]).tally(), saved.tally()) == (
        [("m", None, 0, needless)],
        [("m", None, 0, unread)],
    )
    assert spent([request(*counts)])[1] == sum(counts[:4])


def test_trimming_a_result_saves_its_write_its_reads_and_its_write_after_a_lost_cache(cli):
    def reply(number, read, written, *content):
        usage = {"input": 0, "output": 0, "cacheRead": read, "cacheWrite": written}
        return pi.reply(number * 10, number * 10 + 5, *content, usage=usage)

    calls = [pi.call(f"c{number}", "inspect") for number in range(4)]
    usages = [(0, 1000), (1000, 25_000), (26_000, 0), (0, 26_000)]
    records = [pi.header(), pi.prompt(0)]
    for number, (call, usage) in enumerate(zip(calls, usages, strict=True)):
        text = "x" * 50_000 if number == 0 else ""
        records += [reply(number, *usage, call), pi.result(number * 10 + 9, call["id"], 1, text)]
    prices = "input = 1\noutput = 1\ncacheRead = 1\ncacheWrite = 10"
    Path("turnclock.toml").write_text(f"[prices.m]\n{prices}\n")
    (session,) = cli("report", write(*records), "--format", "json").json["sessions"]
    (bloat,) = (found for found in session["findings"] if found["code"] == "context-bloat")
    one_more_request = 1000
    saved = 0.9 * 25_000 * (10 + 1 + 10) - one_more_request
    assert bloat["savesUsd"] == pytest.approx(saved / 1e6, rel=0.001)


def test_each_requests_cost_survives_an_otlp_export(cli):
    usage = {"input": 10, "output": 10, "cacheWrite": 9000, "cacheWrite1h": 9000}
    log = write(
        pi.header(), pi.prompt(0), pi.reply(0, 5, "Hi", model="claude-sonnet-4-5", usage=usage)
    )
    cli("export", log, "--to", "otlp", "--out", "spans.jsonl")
    before, after = (column(session_of(p)["requests"], "costUsd") for p in (log, "spans.jsonl"))
    assert after == before != [None]


def fast_reply(model):
    reply = claude.block(9, "a", "Hi", "end_turn", {"output_tokens": 0, "speed": "fast"})
    reply["message"]["model"] = model
    return reply


def test_a_price_of_ones_own_rises_with_the_service_tier(cli):
    Path("turnclock.toml").write_text('[prices."claude-opus-5-6"]\ninput = 1\noutput = 1')
    log = write(claude.prompt(0), fast_reply("claude-opus-5-6"))
    assert cli("report", log, "--format", "json").json["totals"]["costUsd"] == 2 * 100 / 1e6


@pytest.mark.parametrize(
    ("provider", "model", "is_free"),
    [("local", "qwen3-coder", True), ("local", "gpt-5.5", False), ("ollama", "glm-5:cloud", False)],
)
def test_a_hosted_model_behind_a_local_name_is_not_free(provider, model, is_free):
    reply = pi.reply(0, 9, "Hi", provider=provider, model=model)
    assert (read(pi.header(), pi.prompt(0), reply)["usage"]["costUsd"] == 0) is is_free


def test_a_batch_costs_half_where_the_list_lacks_the_tier():
    reply = claude.block(9, "a", "Hi", "end_turn", {"output_tokens": 0, "service_tier": "batch"})
    reply["message"]["model"] = "claude-sonnet-4-20250514"
    assert read(claude.prompt(0), reply)["usage"]["costUsd"] == 100 * 3 / 1e6 / 2
