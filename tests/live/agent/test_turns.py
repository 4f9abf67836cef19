import json
import signal
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import jsonschema
import pytest

from tests.builders import column, has_ended, pid_in, session_of, spawn, wait_for
from tests.live.helpers import DONE, bash, calls, script
from turnclock.live.agent.anthropic_client import _retry_after_ms

LINGERS = "sleep 600 & echo $! > pid; wait"


def test_the_result_is_the_report_of_the_log_with_the_text(run, cli):
    usage = {"input": 5, "output": 40, "cacheRead": 100, "cacheWrite": 20}
    ran = run(
        [
            bash("echo hi")
            | {"text": "Looking.", "usage": usage, "firstTokenMs": 30, "durationMs": 60},
            DONE,
        ]
    )
    result = ran.json
    replayed = session_of(result["log"])
    assert (ran.code, result["success"], result["textSegments"]) == (0, True, ["Looking.", "Done."])
    assert {key: result[key] for key in replayed} == replayed and replayed["blindSpots"] == []
    assert (
        result["log"].startswith(".turnclock/runs/") and result["toolResults"][0]["text"] == "hi\n"
    )
    first = result["requests"][0]
    assert (first["contextTokens"], first["outputTokens"]) == (125, 40)
    assert 30 <= first["firstTokenMs"] <= first["durationMs"] >= 60
    assert "output tokens/s" in cli("report", result["log"], "--details").out
    jsonschema.validate(result, cli("schema", "result").json)


def test_the_request_streams_caches_and_returns_thinking_intact(run):
    Path("system.md").write_text("Be brief.")
    options = [
        "--system",
        "system.md",
        "--model",
        "m1",
        "--param",
        "temperature=0",
        "--param",
        "max_tokens=9",
    ]
    _, second = run([bash("true") | {"thinking": "Hm. "}, DONE], *options).sent
    assert [second[key] for key in ("system", "model", "temperature", "max_tokens", "stream")] == [
        "Be brief.",
        "m1",
        0,
        9,
        True,
    ]
    assert second["cache_control"] == {"type": "ephemeral"}
    assert second["messages"][1]["content"][0]["thinking"] == "Hm. "
    assert [sorted(block) for block in second["messages"][1]["content"]] == [
        ["signature", "thinking", "type"],
        ["id", "input", "name", "type"],
    ]


def test_every_entry_is_in_one_chain_as_pi_needs(run):
    log = Path(run([{"status": 500}, bash("true", "true"), DONE]).json["log"])
    header, *entries = map(json.loads, log.read_text().splitlines())
    assert (header["version"], column(entries, "parentId")) == (
        3,
        [None, *column(entries, "id")[:-1]],
    )
    replies = [e["message"] for e in entries if e.get("message", {}).get("role") == "assistant"]
    assert [reply["usage"]["cost"]["total"] for reply in replies] == [0, 0, 0]


FAULTS = [{"status": status} for status in (408, 409, 429, 500, 529)]
FAULTS += [
    bash("touch ran") | {"fault": fault}
    for fault in ("cut", "stall", "error-event", "no-stop", "disconnect")
]


@pytest.mark.parametrize(
    "fault", FAULTS, ids=lambda fault: str(fault.get("status") or fault["fault"])
)
def test_a_passing_fault_is_recorded_and_retried_and_its_calls_never_run(run, fault):
    ran = run(
        [fault, DONE], *(["--request-timeout", "1s"] if fault.get("fault") == "stall" else [])
    )
    failed, _ = ran.json["requests"]
    assert (ran.code, failed["stopReason"], failed["retried"], failed["backoffMs"] >= 15) == (
        0,
        "error",
        True,
        True,
    )
    assert (ran.json["toolEvents"], Path("work/ran").exists(), ran.sent[0] == ran.sent[1]) == (
        [],
        False,
        True,
    )


@pytest.mark.parametrize(
    "body", [b"", b"<html>Sign in</html>", b"event: message_start\ndata: {oops\n\n"]
)
def test_a_200_that_is_no_stream_is_a_failure(cli, body):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n" + body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}"
        ran = cli("run", "Go", "--base-url", url, "--max-retries", 1, "--format", "json")
        server.shutdown()
    assert (ran.code, ran.json["timing"]["failedRequests"]) == (3, 2)


@pytest.mark.parametrize(
    ("status", "message", "code"),
    [
        (400, "prompt is too long", 1),
        (401, "bad key", 1),
        (404, "model: nope", 1),
        (400, "credit balance is too low", 3),
    ],
)
def test_a_refusal_is_never_retried_and_gets_one_clear_line(run, status, message, code):
    ran = run([{"status": status, "message": message}, DONE])
    assert (ran.code, len(ran.sent), ran.json["session"]["ending"]) == (code, 1, "error")
    assert ran.err.splitlines()[-1].startswith(f"turnclock: {status}") and message in ran.err


def test_a_provider_that_never_comes_back_is_exit_3(run, cli):
    assert (lambda ran: (ran.code, len(ran.sent)))(
        run([{"status": 529}] * 9, "--max-retries", 2)
    ) == (3, 3)
    unreachable = cli("run", "Go", "--base-url", "http://127.0.0.1:9", "--max-retries", 0)
    assert unreachable.code == 3 and "127.0.0.1:9" in unreachable.err.splitlines()[-1]


def test_retry_after_is_honoured_up_to_the_deadline(run):
    assert run([{"status": 429, "retryAfterMs": 300}, DONE]).json["breakdown"]["retryWaitMs"] >= 300
    ran = run([{"status": 429, "retryAfterMs": 3_600_000}, DONE], "--timeout", "10m")
    assert (ran.code, len(ran.sent), ran.json["timedOut"]) == (3, 1, False)


def test_retry_after_comes_in_three_forms():
    assert _retry_after_ms({"retry-after": "9", "retry-after-ms": "250"}) == 250
    assert [_retry_after_ms({"retry-after": text}) for text in ("1.5", "soon", "nan")] == [
        1500,
        None,
        None,
    ]
    assert (
        50_000
        < _retry_after_ms({"retry-after": formatdate(time.time() + 60, usegmt=True)})
        <= 60_000
    )


@pytest.mark.parametrize(
    "empty", [{}, {"text": " "}, {"thinking": "Hm."}, {"stopReason": "tool_use"}]
)
def test_an_empty_stop_ends_the_turn_and_a_follow_up_still_works(run, empty):
    assert run([empty]).code == 1
    ran = run([bash("true"), empty, DONE], "--follow-up", "And?")
    assert (ran.code, ran.json["timing"]["emptyStops"], len(ran.json["turns"])) == (0, 1, 2)


def test_a_paused_reply_is_continued(run):
    ran = run([{"text": "So far.", "stopReason": "pause_turn"}, DONE])
    assert (ran.code, ran.sent[1]["messages"][-1]["role"], len(ran.json["turns"])) == (
        0,
        "assistant",
        1,
    )


@pytest.mark.parametrize(
    ("reason", "logged"),
    [
        ("max_tokens", "length"),
        ("model_context_window_exceeded", "length"),
        ("refusal", "error"),
        ("schema_enforcement_failed", "error"),
        ("something_new", "error"),
    ],
)
def test_a_call_from_a_reply_that_stopped_badly_is_not_run(run, reason, logged):
    ran = run([bash("touch ran") | {"stopReason": reason}, DONE])
    assert (ran.code, column(ran.json["requests"], "stopReason"), Path("work/ran").exists()) == (
        1,
        [logged],
        False,
    )


def test_a_stop_sequence_completes_the_turn(run):
    assert run([DONE | {"stopReason": "stop_sequence"}]).code == 0


def test_max_requests_stops_a_loop(run):
    ran = run([bash("true")] * 5, "--max-requests", 2)
    assert (ran.code, len(ran.sent), ran.json["error"]) == (
        1,
        2,
        "stopped at the limit of 2 requests",
    )


def test_a_timeout_ends_the_tools_processes_and_still_reports(run):
    result = run([bash(LINGERS)], "--timeout", "1.5s").json
    assert (
        result["timedOut"],
        result["session"]["ending"],
        result["timing"]["toolWallMs"] > 0,
    ) == (True, "aborted", True)
    wait_for(lambda: has_ended(pid_in(Path("work/pid"))))


def test_a_timeout_in_a_stream_aborts_the_request(run):
    result = run([{"text": "Half", "fault": "stall"}], "--timeout", "0.5").json
    assert (result["timing"]["abortedRequests"], result["timing"]["failedRequests"]) == (1, 0)


def test_ctrl_c_closes_the_log_and_prints_the_report():
    process = spawn(
        "run", "Go", "--script", script(bash(LINGERS)), "--workspace", ".", "--log", "log"
    )
    child = pid_in(Path("pid"))
    process.send_signal(signal.SIGINT)
    out, err = process.communicate()
    assert (process.returncode, "aborted" in out, "Traceback" in err) == (130, True, False)
    wait_for(lambda: has_ended(child))


def test_the_log_streams_to_stdout_and_replays_after_kill_9():
    process = spawn("run", "Go", "--script", script(bash("true"), {"fault": "stall"}), "--log", "-")
    lines = [process.stdout.readline() for _ in range(6)]
    process.kill()
    process.communicate()
    Path("log").write_text("".join(lines))
    session = session_of("log")
    assert (session["session"]["ending"], column(session["requests"], "stopReason")) == (
        "unfinished",
        ["toolUse", None],
    )


def test_with_the_log_on_stdout_the_report_goes_to_stderr(cli, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    ran = cli(
        "run",
        "Go",
        "--script",
        script(calls(("write", {"path": "a", "content": "b"})), DONE),
        "--log",
        "-",
    )
    header, *_ = map(json.loads, ran.out.splitlines())
    assert (ran.code, header["turnclock"]["origin"], "scripted model" in ran.err) == (
        0,
        "scripted",
        True,
    )
    assert f"workspace: {header['cwd']}" in ran.err and Path(header["cwd"], "a").read_text() == "b"


def test_an_existing_log_is_never_overwritten(run):
    Path("log").write_text("mine")
    assert (run([DONE], "--log", "log").code, Path("log").read_text()) == (2, "mine")


def test_a_missing_key_gets_one_line_and_leaves_nothing(cli, monkeypatch, scratch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    ran = cli("run", "Go")
    assert (ran.code, ran.err.count("\n"), "ANTHROPIC_API_KEY" in ran.err) == (2, 1, True)
    assert not Path(".turnclock").exists() and not list(scratch.iterdir())


def test_a_gateway_that_took_too_long_is_an_outage_and_not_the_agents_fault(run):
    ran = run([{"status": 504, "message": "the request took too long"}], "--max-retries", 0)
    (row,) = ran.json["requests"]
    assert (ran.code, row["failure"], row["status"]) == (3, "timeout", 504)
