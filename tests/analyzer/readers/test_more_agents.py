"""Databases, trajectories, and the warnings that show a change of format."""

import json
import re
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.builders import (
    RECORDINGS,
    ROOT,
    claude,
    codex,
    column,
    figures,
    pi,
    read,
    recorded,
    session_of,
    stamp,
    write,
)

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def openclaw(path, sessions):
    path.parent.mkdir(parents=True, exist_ok=True)
    agent = sqlite3.connect(path, isolation_level=None)
    agent.execute("PRAGMA journal_mode = WAL")
    agent.execute("CREATE TABLE transcript_events (session_id, seq, event_json, event_zstd)")
    for name, rows in sessions.items():
        for seq, row in enumerate(rows):
            text = json.dumps(row)
            values = (None, zstd.compress(text.encode())) if seq % 2 else (text, None)
            agent.execute("INSERT INTO transcript_events VALUES (?, ?, ?, ?)", (name, seq, *values))
    return closing(agent)


def test_a_database_is_read_with_its_wal_while_in_use_and_never_changed(cli):
    rows = {
        name: [pi.header(id=name), pi.prompt(0), pi.reply(0, ms, "Done")]
        for name, ms in (("first-01", 700), ("second-02", 900))
    }
    path = Path.home() / ".openclaw/agents/main/agent/openclaw-agent.sqlite"
    with openclaw(path, rows):
        before = [Path(f"{path}{suffix}").read_bytes() for suffix in ("", "-wal")]
        assert cli("report", "--format", "json").json["totals"]["modelMs"] == 1600
        assert cli("report", path.parent, "--format", "json").json["skipped"] == []
        assert cli("report", path, "second-02", "--format", "json").json["totals"]["modelMs"] == 900
        assert before == [Path(f"{path}{suffix}").read_bytes() for suffix in ("", "-wal")]
    assert cli("report", path).code == 0
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("scenario", ["subagents", "stream_cut"])
def test_an_opencode_export_gives_the_databases_figures(scenario):
    folder = RECORDINGS / "opencode-1.19.5" / scenario
    assert (
        figures(session_of(folder / "export"))
        == figures(session_of(folder / "logs"))
        == figures(session_of(folder))
    )


@pytest.mark.parametrize(
    ("agent", "home"),
    [
        ("opencode-1.19.5", ".local/share/opencode"),
        ("copilot-1.0.102", ".copilot/session-state"),
        ("qwen-code-0.24.4", ".qwen/projects"),
    ],
)
def test_each_agent_is_found_at_home_and_every_command_takes_it(cli, agent, home):
    logs = shutil.copytree(recorded(f"{agent}/subagents"), Path.home() / home)
    assert (
        cli("report", "--agent", agent.rpartition("-")[0], "--format", "json").json["totals"][
            "sessions"
        ]
        == 1
    )
    for command in (
        ["replay", logs],
        ["compare", logs, logs],
        ["report", logs, "-o", "p.html"],
        ["export", logs, "--to", "otlp", "--out", "o"],
    ):
        assert cli(*command).code == 0
    assert cli("check", logs, "--max", "tool-calls=0").code == 1


def trajectory(times):
    call = {
        "tool_call_id": "a",
        "function_name": "bash_command",
        "arguments": {"keystrokes": "make test\n"},
    }
    metrics = {
        "prompt_tokens": 900,
        "cached_tokens": 600,
        "completion_tokens": 50,
        "cost_usd": 0.01,
    }
    steps = [
        {"source": "user", "message": "Fix it"},
        {
            "source": "agent",
            "tool_calls": [call],
            "observation": {"results": [{"content": "ok"}]},
            "metrics": metrics,
        },
        {"source": "agent", "message": "Done", "metrics": metrics},
    ]
    steps = [step | {"timestamp": stamp(at)} for step, at in zip(steps, times, strict=True)]
    return {
        "schema_version": "ATIF-v1.6",
        "session_id": "t",
        "agent": {"name": "terminus-2"},
        "steps": steps,
    }


def test_a_trajectory_gives_tokens_and_only_bounds_on_time():
    session = read(trajectory([0, 4000, 9000]))
    assert [session["usage"][key] for key in ("inputTokens", "totalTokens", "costUsd")] == [
        600,
        1900,
        0.02,
    ]
    assert (session["timing"]["modelMs"], session["bounds"]["modelPrecision"]) == (
        9000,
        "upperBound",
    )
    assert (session["timing"]["toolWallMs"], column(session["toolEvents"], "command")) == (
        None,
        ["make test"],
    )


def test_a_step_from_an_unknown_source_is_refused_and_not_dropped(cli):
    odd = trajectory([0, 4000, 9000])
    odd["steps"][1]["source"] = "Agent"
    ran = cli("report", write(odd))
    assert ran.code == 2 and "source" in ran.err


def test_steps_that_were_stamped_at_once_have_unknown_times():
    timing = read(trajectory([0, 1, 2]))["timing"]
    assert (timing["wallMs"], timing["modelMs"], timing["requests"]) == (None, None, 2)


@pytest.mark.parametrize(
    ("records", "code"),
    [
        (
            [pi.header(), pi.reply(0, 5, "a"), {"type": "novel", "usage": {"input": 9}}],
            "unknown-usage",
        ),
        (
            [
                claude.prompt(0),
                claude.block(5, "m", "a"),
                {"type": "novel", "usage": {"input_tokens": 9}},
            ],
            "unknown-usage",
        ),
        (
            [claude.prompt(0), claude.record("assistant", 5, message={"id": "m", "blocks": ["a"]})],
            "no-content",
        ),
        (
            [
                codex.meta(0, "0.140.0"),
                codex.event(0, "user_message"),
                codex.said(5),
                codex.count(5, 9000, 100),
            ],
            "totals-disagree",
        ),
        (
            [trajectory([0, 999, 9999]) | {"final_metrics": {"total_prompt_tokens": 9000}}],
            "totals-disagree",
        ),
    ],
)
def test_a_change_of_format_is_warned_of_and_passes_no_gate(cli, records, code):
    assert column(read(*records)["warnings"], "code") == [code]
    assert cli("check", "log.jsonl", "--max", "tokens=1M", "--allow", "unreadable-lines").code == 3


def test_a_tier_without_a_known_price_makes_the_cost_a_minimum(cli):
    block = claude.block(5, "m", "a", "end_turn", {"service_tier": "priority"})
    block["message"]["model"] = "claude-sonnet-4-6"
    ran = cli("check", write(claude.prompt(0), block), "--max", "cost=1")
    assert ran.code == 3 and "the cost is a minimum" in ran.words


def test_a_command_that_fails_inside_a_codex_script_is_an_error_of_its_own_tool():
    item = {
        "type": "CommandExecution",
        "id": "exec-1",
        "command": ["bash", "-lc", "make"],
        "exit_code": 2,
        "duration": {"secs": 1},
    }
    session = read(
        codex.meta(0, "0.177.3"),
        codex.event(0, "user_message"),
        codex.item(100, "custom_tool_call", name="exec", call_id="a", input="run()"),
        codex.event(1300, "item_completed", item=item),
        codex.item(1400, "custom_tool_call_output", call_id="a", output="Script completed"),
    )
    assert [(c["toolName"], c["isError"]) for c in session["toolEvents"]] == [
        ("exec", False),
        ("exec_command", True),
    ]


def test_tools_have_a_median_and_a_p90(cli):
    for number in range(11):
        pi.run(f"logs/{number}.jsonl", tool_ms=100 * number)
    (row,) = cli("report", "logs", "--by", "tool", "--format", "json").json["groups"]
    assert (row["medianMs"], row["p90Ms"]) == (500, 900)


def test_a_trajectory_with_an_untimed_end_passes_no_time_budget_and_is_not_followed(cli):
    partial = trajectory([0, 4000, 9000])
    del partial["steps"][-1]["timestamp"]
    assert cli("check", write(partial), "--max", "wall-time=1m").code == 3
    assert "does not grow" in cli("replay", "--follow", "log.jsonl").err


def test_the_answer_says_that_minis_first_request_has_no_time(cli):
    text = cli("report", ROOT / "tests/cases/agents/mini-2").out
    assert "worked for at least" in text and re.search(r"over \d of \d requests", text)


def test_the_first_chunk_of_the_vercel_sdk_is_no_first_token():
    session = session_of(ROOT / "tests/cases/agents/otel-vercel-ai/traces.jsonl")
    assert set(column(session["requests"], "firstTokenMs")) == {None}


@pytest.mark.parametrize(("error", "failed"), [("", 2), ("API call aborted", 1)])
def test_qwens_span_without_a_finish_reason_has_failed_unless_it_was_cancelled(error, failed):
    shutil.copytree(ROOT / "tests/cases/agents/qwen-recorded", "rec")
    spans = Path("rec/telemetry.jsonl")
    said = f'"error","value":{{"stringValue":"{error}"}}}},{{"key":' if error else ""
    spans.write_text(spans.read_text().replace('"gen_ai.response.finish_reasons"', f'{said}"x"', 1))
    assert session_of("rec")["timing"]["failedRequests"] == failed
