import re
import shutil
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import msgspec
import pytest

import turnclock
from benchmarks.truth import TELEMETRY, Replay, recordings
from tests.builders import ROOT, T0, column, figures, recorded, replaced, session_of, write
from turnclock.analyzer.model.report import threads
from turnclock.analyzer.pipeline.follow import Follower
from turnclock.analyzer.readers.otel.signals import storable
from turnclock.analyzer.sources.otlp import Body, Signal, body_of, signals_of
from turnclock.analyzer.verdicts.budgets import Budget, check
from turnclock.analyzer.verdicts.coverage import Allowed

ALL = recordings(TELEMETRY)
LOST = ("codex-0.177.3/fatal_400", "codex-0.177.3/max_tokens")
GENEROUS = ("--max", "failed-requests=9", "--max", "empty-stops=9")


def name(path):
    return f"{path.parent.name}/{path.name}"


def copy_of(scenario):
    """The folder of logs, its telemetry, and the telemetry's lines."""
    logs = Path(shutil.copytree(TELEMETRY / scenario / "logs", "logs"))
    return logs, logs / "telemetry.jsonl", (logs / "telemetry.jsonl").read_bytes().splitlines(True)


def spots(session):
    return column(session["blindSpots"], "code")


@pytest.mark.parametrize("recording", ALL, ids=name)
def test_first_tokens_and_each_calls_own_time_are_known(recording):
    replay = Replay.of(recording)
    assert [session["session"]["telemetry"] for session in replay.sessions] == [True]
    assert {row["precision"] for row, _ in replay.stamped_calls} <= {"measured", "inferred"}
    for row, fact in () if replay.truth.is_blind("firstTokenMs") else replay.requests:
        if fact["first_token_ms"] and fact["outcome"] == "ok" and not fact["empty"]:
            assert row["firstTokenMs"] == pytest.approx(
                fact["first_token_ms"] - fact["start_ms"], abs=300
            )


@pytest.mark.parametrize("recording", ALL, ids=name)
def test_a_gate_on_failures_is_conclusive_unless_telemetry_was_lost(recording, cli):
    assert cli("check", recording / "logs", *GENEROUS).code == (3 if name(recording) in LOST else 0)


@pytest.mark.parametrize("recording", ALL, ids=name)
def test_telemetry_alone_gives_true_counts_or_says_that_it_cannot(recording):
    replay = Replay.of(recording, "logs/telemetry.jsonl")
    (session,), true = replay.sessions, replay.truth.requests
    blind = {figure for spot in session["blindSpots"] for figure in spot["figures"]}
    counts = {
        "requests": len(true),
        "failedRequests": column(true, "outcome").count("error"),
        "emptyStops": sum(column(true, "empty")),
    }
    for figure, count in counts.items():
        assert replay.total(figure) == count or (figure in blind and replay.total(figure) < count)
    assert len(threads(session)) == len(threads(Replay.of(recording).sessions[0]))


@pytest.mark.parametrize(
    "source",
    [
        *(r / "logs/telemetry.jsonl" for r in ALL),
        *sorted(ROOT.glob("tests/cases/frameworks/*/trace.jsonl")),
    ],
    ids=lambda path: "/".join(path.parts[-4:-1]),
)
def test_what_is_stored_gives_the_same_figures_without_text_or_identity(source):
    folder = Path(shutil.copytree(source.parent, "copy"))
    bodies = (msgspec.json.decode(line, type=Body) for line in source.read_bytes().splitlines())
    kept = [signals for body in bodies if (signals := storable(signals_of(body, 0), False))]
    stored = write(*(body_of(signals, "test") for signals in kept), name=folder / source.name)
    assert not re.search(
        r"slugify|Lyon|xxxx|\./ci |Chunk ID|user\.id|host\.name|installation|malformed",
        stored.read_text(),
    )
    for before, after in ((source.parent, folder), (source, stored)):
        assert figures(session_of(after)) == figures(session_of(before))


def test_an_error_after_which_gemini_gives_up_is_no_empty_stop():
    logs, telemetry, lines = copy_of("gemini-0.72.0/fatal_400")
    # Gemini CLI sends this event after any error in mid-stream that it does not retry.
    given_up = b"".join(lines).replace(
        b"plan.approval_mode_duration", b"chat.content_retry_failure"
    )
    telemetry.write_bytes(given_up)
    timing = session_of(logs)["timing"]
    assert (timing["failedRequests"], timing["emptyStops"]) == (1, 0)


@pytest.mark.parametrize("scenario", ["codex-0.177.3/retry_5xx", "gemini-0.72.0/retry_5xx"])
def test_no_lost_batch_lets_a_budget_pass_that_the_whole_run_breaks(scenario, cli):
    logs, telemetry, lines = copy_of(scenario)
    limit = session_of(logs)["timing"]["failedRequests"] - 1
    for lost in range(len(lines)):
        for kept in (lines[:lost] + lines[lost + 1 :], lines[:lost], lines[lost:]):
            telemetry.write_bytes(b"".join(kept))
            assert cli("check", logs, "--max", f"failed-requests={limit}").code in (1, 3), lost


def test_a_part_that_was_resumed_without_telemetry_keeps_the_blind_spot():
    logs, telemetry, lines = copy_of("codex-0.177.3/subagents")
    resumed = [n for n, line in enumerate(lines) if b"codex.conversation_starts" in line][1]
    telemetry.write_bytes(b"".join(lines[:resumed]))
    (spot,) = session_of(logs)["blindSpots"]
    assert spot["code"] == "hidden-retries" and "covers only a part" in spot["message"]


def test_a_killed_run_keeps_the_blind_spot():
    logs, telemetry, lines = copy_of("gemini-0.72.0/parallel")
    log = next(logs.rglob("session-*"))
    records = log.read_bytes().splitlines(True)
    log.write_bytes(
        b"".join(records[: next(n for n, r in enumerate(records) if b"functionResponse" in r)])
    )
    telemetry.write_bytes(
        b"".join(takewhile(lambda line: b"gemini_cli.tool_call" not in line, lines))
    )
    assert "hidden-retries" in spots(session_of(logs))


def test_a_torn_line_of_telemetry_is_a_warning_and_lifts_nothing():
    logs, telemetry, lines = copy_of("codex-0.177.3/retry_429")
    telemetry.write_bytes(b"".join([*lines, lines[-1][:50]]))
    session = session_of(logs)
    assert (
        spots(session) == ["hidden-retries"]
        and "of the telemetry" in session["warnings"][0]["message"]
    )


def test_bodies_that_were_sent_twice_or_rotated_count_once():
    logs, telemetry, lines = copy_of("claude-code-2.1.358/subagents")
    whole = figures(session_of(logs))
    telemetry.write_bytes(b"".join(lines[3:] * 2))
    (logs / "telemetry-older.jsonl").write_bytes(b"".join(lines[:5]))
    assert figures(session_of(logs)) == whole


def test_a_named_log_takes_the_telemetry_beside_it_but_not_its_other_sessions():
    logs, _, lines = copy_of("codex-0.177.3/retry_429")
    log = next(logs.rglob("rollout-*"))
    other = (TELEMETRY / "gemini-0.72.0/parallel/logs/telemetry.jsonl").read_bytes()
    log.with_name("telemetry.jsonl").write_bytes(b"".join(lines) + other)
    assert session_of(log)["timing"]["failedRequests"] == 1
    assert turnclock.analyze(log.parent)["totals"]["sessions"] == 2
    (followed,) = Follower(log, None, False).poll()
    assert [request.stop for request in followed.requests] == ["toolUse", "error", "stop"]


def test_a_hidden_attempt_has_its_status_and_its_backoff():
    failed = session_of(TELEMETRY / "codex-0.177.3/retry_429/logs")["requests"][1]
    assert (failed["failure"], failed["status"]) == ("rate-limit", 429)
    assert failed["backoffMs"] == pytest.approx(2030, abs=150)


def test_a_title_call_costs_tokens_but_is_no_request():
    session = session_of(TELEMETRY / "codex-0.177.3/interactive/logs")
    listed = sum((r["contextTokens"] or 0) + (r["outputTokens"] or 0) for r in session["requests"])
    assert (session["timing"]["requests"], session["usage"]["totalTokens"] - listed) == (3, 1493)


def test_a_blind_spot_and_an_inconclusive_check_name_the_command_that_settles_them(cli):
    ran = cli("check", recorded("gemini-0.72.0/parallel"), "--max", "failed-requests=0")
    assert ran.code == 3 and "turnclock record -- gemini" in ran.out


@pytest.mark.parametrize("recording", ALL, ids=name)
def test_telemetry_that_lost_its_end_lets_no_budget_pass_that_the_run_breaks(recording):
    logs, telemetry, lines = copy_of(name(recording))
    whole = session_of(logs)["withSubagents"]
    limits = {"failed-requests": whole["failedRequests"], "empty-stops": whole["emptyStops"]}
    budgets = [Budget.of(figure, count - 1) for figure, count in limits.items() if count]
    is_one_turn = len(session_of(logs)["turns"]) == 1  # Alone, it cannot show a later turn.
    for kept in range(len(lines)) if budgets else ():
        replaced(telemetry, b"".join(lines[:kept]))
        for source in [logs, telemetry][: 1 + is_one_turn]:
            with suppress(turnclock.TurnclockError):
                verdicts = check(turnclock.analyze(source), budgets, Allowed.typed(["error"]))[
                    "verdicts"
                ]
                assert "pass" not in column(verdicts, "status"), (source, kept)


@pytest.mark.parametrize("scenario", ["parallel", "retry_5xx", "stream_cut", "subagents"])
def test_a_reply_whose_start_was_not_sent_counts_once_and_lifts_nothing(scenario):
    logs, telemetry, lines = copy_of(f"codex-0.177.3/{scenario}")
    whole = session_of(logs)
    telemetry.write_bytes(b"".join(lines).replace(b"codex.api_request", b"codex.other"))
    session = session_of(logs)
    assert session["withSubagents"]["totalTokens"] == whole["withSubagents"]["totalTokens"]
    assert spots(session) == ["hidden-retries", *spots(whole)]


def test_an_interrupted_claude_request_is_aborted_and_costs_come_from_the_telemetry():
    logs, telemetry, lines = copy_of("claude-code-2.1.358/cut_stream")
    assert (
        session_of(logs)["requests"][1]["costUsd"]
        == session_of(telemetry)["requests"][1]["costUsd"]
    )
    telemetry.write_bytes(b"".join(lines).replace(b'"failed"', b'"cancelled"'))
    assert session_of(telemetry)["requests"][2]["stopReason"] == "aborted"


def test_a_reply_of_no_tokens_over_a_websocket_is_no_warm_up():
    text = (ROOT / "tests/cases/agents/codex-websocket/telemetry.jsonl").read_text()
    text, count = re.subn(r'("output_token_count", ?"value": ?\{"\w+": ?)"50"', r'\1"0"', text)
    assert (count, session_of(replaced("t.jsonl", text.encode()))["timing"]["requests"]) == (3, 5)


def test_a_refused_websocket_is_a_failure_unless_it_was_a_warm_up_or_asks_for_http():
    def event(at, name, **fields):
        attributes = {"conversation.id": "c", **fields}
        return Signal(f"codex.{name}", T0 + at, T0 + at, attributes, {})

    def refused(at, status):
        fields = {"error.message": "refused", "http.response.status_code": status}
        return event(at, "websocket_connect", duration_ms=1, **fields)

    done = {"event.kind": "response.completed", "input_token_count": 9, "output_token_count": 1}
    events = [
        *(event(0, "conversation_starts"), refused(5, 503), event(10, "user_prompt")),
        *(refused(20, 502), refused(30, 426), event(40, "api_request", duration_ms=1)),
        event(50, "sse_event", **done),
    ]
    session = session_of(write(body_of(events, "codex")))
    assert [request["status"] for request in session["requests"]] == [502, None]
