"""A doubt has a size, and counts only where it could change the verdict."""

import json
import shutil
from itertools import pairwise
from pathlib import Path

import pytest

import turnclock
from benchmarks.truth import TELEMETRY
from tests.builders import RECORDINGS, claude, log_of, pi, recorded, write
from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.verdicts.budgets import Budget, check
from turnclock.analyzer.verdicts.coverage import Allowed

COUNTS = ("tokens", "cost", "peak-context", "requests", "failed-requests", "empty-stops")


def verdict(path, budget, *allow):
    result = check(turnclock.analyze(path), [Budget.typed(budget)], Allowed.typed(allow))
    return result["verdicts"][0]


def assert_in_range(part, whole, names):
    """Returns the names of the figures that are bounded, although the part lacks some of them."""
    (truth,), report = turnclock.analyze(whole)["sessions"], turnclock.analyze(part)
    budgets = [Budget(Figure.named(name), 1e12) for name in names]
    bounded = []
    for own in check(report, budgets, Allowed())["verdicts"]:
        true = Figure.named(own["budget"]).read(truth)
        if own["atMost"] is not None and true is not None:
            assert own["atLeast"] - 1e-9 <= true <= own["atMost"] + 1e-9, own
            bounded += [own["budget"]] if true > own["value"] else []
    return bounded


def test_the_range_from_a_log_alone_holds_what_its_telemetry_shows():
    bounded = set()
    for number, logs in enumerate(sorted(TELEMETRY.glob("*/*/logs"))):
        alone = shutil.copytree(logs, str(number), ignore=lambda *_: ["telemetry.jsonl"])
        if "tokens" in assert_in_range(alone, logs, COUNTS):
            bounded.add("/".join(logs.parts[-3:-1]))
    assert bounded == {
        "claude-code-2.1.358/cut_stream",
        "claude-code-2.1.358/empty_stop",
        "claude-code-2.1.358/interactive",
        "claude-code-2.1.358/interactive_retry",
        "codex-0.177.3/interactive",
        "gemini-0.72.0/empty_reasoning",
    }


@pytest.mark.parametrize(
    "name",
    [
        "claude-code-2.0.76/subagents",
        "claude-code-2.1.358/subagents",
        "claude-code-2.1.358/subagents_background",
    ],
)
def test_what_a_parent_says_of_its_subagents_bounds_their_missing_work(name):
    alone = shutil.copy(log_of(name), log_of(name).name)
    assert {"tokens", "tool-calls"} <= {
        *assert_in_range(alone, recorded(name), [*COUNTS, "tool-calls"])
    }


def chained(*records):
    for before, record in pairwise(records[1:]):
        record["parentId"] = before["id"]
    return list(records)


def steps(count):
    """A synthetic log of `count` calls, each a second apart, whose context grows by 1,000."""
    records = [pi.header(), pi.prompt(0)]
    for n in range(count):
        at, context = 1000 * n, 1000 * (n + 1)
        reply = pi.reply(at, at + 900, pi.call(f"c{n}"), context=context, model="gpt-4o")
        records += [reply, pi.result(at + 1000, f"c{n}", 100)]
    last = pi.reply(1000 * count, 1000 * count + 900, "Done", context=1000 * (count + 1))
    last["message"]["model"] = "gpt-4o"
    return chained(*records, last)


@pytest.mark.parametrize("lost", [slice(4, 5), slice(4, 14)], ids=["one line", "ten lines"])
def test_a_gap_passes_far_from_the_limit_and_is_inconclusive_near_it(lost):
    records = steps(10)
    whole = write(*records, name="whole.jsonl")
    del records[lost]
    part = write(*records)
    assert "tokens" in assert_in_range(part, whole, [*COUNTS, "tool-calls", "model-time"])
    near = verdict(part, "tokens=66k")
    assert (near["status"], near["doubts"][0]["reason"]) == ("inconclusive", "unreadable-lines")
    assert f"may be up to {near['atMost']:,}" in near["message"]
    assert verdict(part, "tokens=66k", "blind-spot")["status"] == "inconclusive"
    assert verdict(part, "tokens=66k", "unreadable-lines")["status"] == "pass"
    assert verdict(part, "tokens=200k")["status"] == "pass"
    assert verdict(part, "tokens=20k")["status"] == "fail"


@pytest.mark.parametrize("budget", ["wall-time=30s", "tokens=30k"])
@pytest.mark.parametrize("lost", [slice(4, 5), slice(3, 5)], ids=["a reply", "a conversation"])
def test_a_gap_in_a_servers_log_may_hold_any_other_conversation(budget, lost):
    other = [pi.prompt(1100), pi.reply(1100, 60_000, "Done", output=50_000)]
    records = chained(
        pi.header(turnclock={"version": "0.2.0", "server": "anthropic-messages"}),
        *(pi.prompt(0), pi.reply(0, 1000, "Done")),
        *(record | {"thread": 1} for record in other),
        *(pi.prompt(1050), pi.reply(1050, 2000, "Done")),
    )
    assert verdict(write(*records), budget)["status"] == "fail"
    del records[lost]
    assert verdict(write(*records), budget)["status"] == "inconclusive"


LOST, UNREADABLE = b"", b'{"type":\n'


@pytest.mark.parametrize(
    ("name", "first", "last", "damage"),
    [
        ("copilot-1.0.102/subagents", 44, 44, LOST),
        ("copilot-1.0.102/subagents", 9, 46, LOST),
        ("qwen-code-0.24.4/parallel", 4, 4, LOST),
        ("claude-code-2.1.358/subagents_background/stream.jsonl", 3, 32, UNREADABLE),
        ("claude-code-2.1.358/compaction", 19, 48, LOST),
        ("claude-code-2.1.358/compaction", 30, 48, UNREADABLE),
    ],
)
def test_a_gap_that_may_hide_a_subagent_or_a_compaction_has_no_bound(name, first, last, damage):
    log = RECORDINGS / name if name.endswith(".jsonl") else log_of(name)
    lines = log.read_bytes().splitlines(True)
    Path("log.jsonl").write_bytes(b"".join([*lines[: first - 1], damage, *lines[last:]]))
    own = verdict("log.jsonl", "peak-context=9M", "blind-spot")
    assert (own["status"], own["atMost"]) == ("inconclusive", None)


@pytest.mark.parametrize(
    ("version", "shows_a_subagent", "status"),
    [("1.0.98", False, "inconclusive"), ("2.0.5", True, "inconclusive"), ("2.0.5", False, "pass")],
)
def test_a_claude_code_log_with_subagents_inside_has_no_bound(version, shows_a_subagent, status):
    records = [claude.prompt(0), *(claude.block(n * 900, f"m{n}", "Hm") for n in range(1, 5))]
    records[-1]["message"]["stop_reason"] = "end_turn"
    for before, record in pairwise([{"uuid": None}, *records]):
        record |= {"parentUuid": before["uuid"], "version": version}
    inside = [claude.block(1000, "s", "Done", "end_turn", isSidechain=True)]
    records[2:3] = inside if shows_a_subagent else []
    own = verdict(write(*records), "peak-context=9M", "blind-spot", "unfinished")
    assert own["status"] == status


@pytest.mark.parametrize(
    ("lost", "is_cache_kept", "status"),
    [
        (slice(4, 8), False, "inconclusive"),
        (slice(4, 8), True, "pass"),
        (slice(7, 8), False, "pass"),
    ],
)
def test_a_cold_cache_after_a_gap_of_several_requests_may_mean_a_compaction(
    lost, is_cache_kept, status
):
    records = steps(6)
    for index in (8, 10) if is_cache_kept else (10,):
        records[index]["message"]["usage"] |= {"input": 1000, "cacheRead": 500 * index - 1000}
    records[6]["timestamp"] = records[8]["timestamp"]  # No request fits into the shorter gap.
    del records[lost]
    assert verdict(write(*records), "peak-context=9M", "blind-spot")["status"] == status


def test_the_context_may_have_grown_and_been_compacted_within_a_long_gap():
    records = steps(40)
    for record in records[62::2]:  # From the 31st reply on, the context starts again at 3,000.
        record["message"]["usage"]["input"] -= 28_000
    whole = write(*records, name="whole.jsonl")
    del records[6:64]
    assert assert_in_range(write(*records), whole, ["peak-context"]) == ["peak-context"]


def test_an_unreadable_line_has_a_size_between_replies_but_none_at_the_end():
    lines = [json.dumps(record) + "\n" for record in steps(4)]
    path = write()
    path.write_text("".join([*lines[:4], lines[4][:50] + "\n", *lines[5:]]))
    assert [verdict(path, f"tokens={n}")["status"] for n in ("15k", "1M")] == [
        "inconclusive",
        "pass",
    ]
    path.write_text("".join([*lines, lines[1][:50]]))
    assert verdict(path, "tokens=1M")["status"] == "inconclusive"


def test_the_sizes_of_doubts_add_up():
    def room(*lost):
        kept = (record for index, record in enumerate(steps(10)) if index not in lost)
        own = verdict(write(*kept), "requests=100")
        return own["atMost"] - own["value"]

    assert room(4, 14) == room(4) + room(14) > 0


def test_a_reply_without_its_output_count_is_bounded_by_its_size():
    thought = {"type": "thinking", "thinking": "x" * 300, "signature": "s" * 5000}
    log = write(
        claude.prompt(0),
        claude.block(100, "m1", thought, usage={"output_tokens": 1}),
        claude.block(200, "m1", "y" * 700, usage={"output_tokens": 1}),
    )
    assert verdict(log, "tokens=6k")["status"] == "inconclusive"
    assert verdict(log, "tokens=7k")["status"] == "pass"


def test_hidden_retries_have_no_bound():
    own = verdict(recorded("codex-0.177.3/parallel"), "failed-requests=1000")
    assert (own["status"], own["atMost"]) == ("inconclusive", None)
    assert "nothing bounds the rest" in own["message"]


def test_a_command_may_have_run_in_a_missing_subagent_for_as_long_as_that_worked():
    log = shutil.copy(log_of("claude-code-2.0.76/subagents"), "alone.jsonl")
    statuses = [verdict(log, f"command-time:make={limit}")["status"] for limit in ("1s", "1m")]
    assert statuses == ["inconclusive", "pass"]


@pytest.mark.parametrize(
    ("near", "far"),
    [
        ("p50:tokens=66k", "p50:tokens=200k"),
        ("rate:failed-requests=5%", "rate:failed-requests=50%"),
        ("p95:request-time=1s", "p50:request-time=1s"),
    ],
)
def test_percentiles_and_rates_go_by_the_sizes_too(near, far):
    records = steps(10)
    del records[4]
    log = write(*records)
    assert [verdict(log, budget)["status"] for budget in (near, far)] == ["inconclusive", "pass"]


def test_a_comparison_goes_by_the_sizes_too(cli):
    def code(base_has_gap, new_has_gap, new_steps, limit):
        for side, has_gap, count in (("base", base_has_gap, 10), ("new", new_has_gap, new_steps)):
            for run in range(4):
                records = steps(count)
                write(*records[:16], *records[16 + has_gap :], name=f"{side}/{run}.jsonl")
        return cli("compare", "base", "new", "--fail-on", f"tokens={limit}").code

    assert [code(False, True, 10, limit) for limit in ("+0%", "+50%")] == [3, 0]
    assert [code(True, False, count, "+5%") for count in (10, 20)] == [3, 1]


def launching(name, parent, last_request, calls=0, context=100, **asked):
    stated = {"agentId": "a", "totalTokens": last_request, "totalToolUseCount": calls}
    launch = claude.block(10, "m", claude.call("t", "Task", **asked), "tool_use")
    answer = claude.block(3000, "n", "Done", "end_turn", {"input_tokens": context})
    for reply in (launch, answer):
        reply["message"] |= {"model": parent, "id": reply["uuid"]}
    result = claude.result(2000, "t", toolUseResult=stated | {"totalDurationMs": 1900})
    return write(claude.prompt(0), launch, result, answer, name=name)


@pytest.mark.parametrize(("asked", "status"), [("haiku", "pass"), ("opus", "inconclusive")])
def test_a_missing_subagent_is_not_priced_as_its_cheaper_parent(asked, status):
    log = launching("log.jsonl", "claude-haiku-4-5", 50_000, model=asked)
    assert verdict(log, "cost=0.15")["status"] == status


def test_missing_subagents_on_both_sides_do_not_cancel_out(cli):
    for run in range(4):
        launching(f"base/{run}.jsonl", "m", 50_000, calls=30)
        launching(f"new/{run}.jsonl", "m", 100, context=900)
    assert cli("compare", "base", "new", "--fail-on", "tokens=+10%").code == 3


def test_a_subagents_log_with_fewer_calls_than_its_parent_states_is_cut():
    logs = shutil.copytree(recorded("claude-code-2.0.76/subagents"), Path("logs"))
    subagent = next(logs.rglob("agent-a1695b0.jsonl"))
    subagent.write_bytes(b"".join(subagent.read_bytes().splitlines(True)[:5]))
    assert verdict(logs, "tokens=100k")["status"] == "inconclusive"


@pytest.mark.parametrize("agent", ["claude-code-2.0.76", "qwen-code-0.24.4", "pi-1.10.0"])
def test_a_gap_shows_also_where_all_records_are_on_one_line(agent):
    lines = log_of(f"{agent}/parallel").read_bytes().splitlines()
    del lines[len(lines) // 2]
    Path("log.jsonl").write_bytes(b"\r".join(lines))
    assert verdict("log.jsonl", "tokens=9M")["status"] == "inconclusive"


def test_a_check_of_many_sessions_shows_one_range_for_each_budget(cli):
    for number in range(6):
        records = steps(10)
        write(*records[:4], *records[5:], name=f"logs/{number}.jsonl")
    assert cli("check", "logs", "--max", "tokens=66k").words.count("may be up to") == 1
