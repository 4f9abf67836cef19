from pathlib import Path

import pytest
from genai_prices import Usage, calc_price

import turnclock
from tests.builders import T0, pi, read, write
from turnclock.analyzer.model.clock import moment


@pytest.mark.parametrize(
    "model", ["claude-sonnet-4-5", "claude-opus-4-5", "gpt-5.4", "gemini-2.5-pro"]
)
@pytest.mark.parametrize("cached", [1000, 199_000, 199_001, 400_000])
def test_an_estimate_is_what_genai_prices_gives(model, cached):
    usage = {
        "input": 400,
        "output": 900,
        "cacheRead": cached,
        "cacheWrite": 600,
        "cacheWrite1h": 100,
    }
    session = read(pi.header(), pi.reply(0, 1, "a", model=model, usage=usage))
    theirs = Usage(
        input_tokens=1000 + cached,
        output_tokens=900,
        cache_read_tokens=cached,
        cache_write_tokens=600,
        cache_write_1h_tokens=100,
    )
    price = calc_price(theirs, model, genai_request_timestamp=moment(T0)).total_price
    assert (session["usage"]["costUsd"], session["pricing"]["estimated"]) == (
        pytest.approx(float(price)),
        True,
    )


def test_a_total_says_what_it_leaves_out(cli):
    paid = {"input": 5, "output": 5, "cost": {"total": 0.25}}
    write(pi.header(), pi.reply(0, 1, "a", usage=paid), name="logs/a.jsonl")
    write(
        pi.header(),
        pi.reply(0, 1, "a", usage=paid),
        pi.reply(1, 2, "b", model="mystery"),
        name="logs/b.jsonl",
    )
    report = turnclock.analyze("logs")
    assert [session["usage"]["costUsd"] for session in report["sessions"]] == [0.25, None]
    details = cli("report", "logs", "--details").words
    assert "$0.25, leaving out 1 session; no price for mystery" in details
    brief = cli("report", "logs").words
    assert "at least $0.25" in brief and "unknown for 1 session (no price for mystery)" in brief


def test_a_users_prices_come_first(cli):
    Path("turnclock.toml").write_text('[prices."claude-opus-4-5"]\ninput = 2\noutput = 10\n')
    log = write(
        pi.header(), pi.reply(0, 1, "a", model="claude-opus-4-5", context=10**6, output=10**5)
    )
    assert cli("report", log, "--format", "json").json["totals"]["costUsd"] == 3
