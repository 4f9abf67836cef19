"""The scripted model, its log and the proxy, with the providers' real SDKs."""

import gzip
import json
import sys
import threading
import time
import urllib.error
import urllib.request
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import anthropic
import pytest

from tests.builders import ROOT, column, session_of, spawn
from tests.live.helpers import saved
from turnclock.live.servers.proxy import forwarding
from turnclock.live.servers.scripted.script import Script
from turnclock.live.servers.scripted.server import serving
from turnclock.live.servers.server_log import ServerLog

KEY = "sk-test-0123456789abcdef"
USAGE = {"input": 10, "output": 20, "cacheRead": 30}
CALL = {
    "thinking": "Hm",
    "toolCalls": [{"name": "bash", "input": {"command": "ls zebra"}}],
    "usage": USAGE,
}
DONE = {"text": "Done zebra", "usage": USAGE, "firstTokenMs": 60, "durationMs": 90}


def with_messages(url, stream, retries):
    client, history = (
        anthropic.Anthropic(api_key=KEY, base_url=url, max_retries=retries),
        [{"role": "user", "content": "Go zebra"}],
    )
    while True:
        request = {"model": "m", "max_tokens": 9, "messages": history}
        if stream:
            with client.messages.stream(**request) as events:
                reply = events.get_final_message()
        else:
            reply = client.messages.create(**request)
        if (last := reply.content[-1]).type == "text":
            return last.text
        result = {"type": "tool_result", "tool_use_id": last.id, "content": last.input["command"]}
        history += [
            {"role": "assistant", "content": reply.content},
            {"role": "user", "content": [result]},
        ]


def openai_client(url, retries):
    import openai  # At the top, every worker would spend seconds on it.

    return openai.OpenAI(api_key=KEY, base_url=f"{url}/v1", max_retries=retries)


def with_chat(url, stream, retries):
    client, history = (
        openai_client(url, retries),
        [{"role": "user", "content": "Go zebra"}],
    )
    while True:
        if stream:
            with client.chat.completions.stream(
                model="m", messages=history, stream_options={"include_usage": True}
            ) as events:
                reply = events.get_final_completion()
        else:
            reply = client.chat.completions.create(model="m", messages=history)
        if not (message := reply.choices[0].message).tool_calls:
            return message.content
        (call,) = message.tool_calls
        history += [
            message,
            {
                "role": "tool",
                "tool_call_id": call.id,
                "content": json.loads(call.function.arguments)["command"],
            },
        ]


def with_responses(url, stream, retries):
    client, request = (
        openai_client(url, retries),
        {"input": "Go zebra"},
    )
    while True:
        if stream:
            with client.responses.stream(model="m", **request) as events:
                reply = events.get_final_response()
        else:
            reply = client.responses.create(model="m", **request)
        if (call := reply.output[-1]).type == "message":
            return reply.output_text
        result = {
            "type": "function_call_output",
            "call_id": call.call_id,
            "output": json.loads(call.arguments)["command"],
        }
        request = {"input": [result], "previous_response_id": reply.id}


clients = pytest.mark.parametrize("client", [with_messages, with_chat, with_responses])
streams = pytest.mark.parametrize("stream", [True, False])


@contextmanager
def logged(replies, port=None):
    """Both the script's server and a proxy before it write a log."""
    with (
        closing(ServerLog(Path("mock.jsonl"), keep_text=True, scripted=True)) as own,
        closing(ServerLog(Path("proxy.jsonl"), keep_text=False, scripted=False)) as passing,
        serving(Script.model_validate({"replies": replies}), log=own, port=port) as server,
        forwarding(server.url, passing) as url,
    ):
        yield url


def send(url, prompt="Go", headers=(), **fields):
    """Sends a request that is valid in each protocol, and returns the status and the body."""
    body = {"model": "m", "messages": [{"role": "user", "content": prompt}], "input": prompt}
    request = urllib.request.Request(url, json.dumps(body | fields).encode(), dict(headers))
    try:
        with urllib.request.urlopen(request) as reply:
            return reply.status, reply.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


@clients
@streams
def test_each_sdk_finishes_a_turn_and_both_logs_show_its_hidden_retry(client, stream):
    with logged([{"status": 429, "retryAfterMs": 1, "message": f"bad {KEY}"}, CALL, DONE]) as url:
        assert client(url, stream, retries=1) == "Done zebra"
    for session in map(session_of, ("mock.jsonl", "proxy.jsonl")):
        assert column(session["requests"], "stopReason") == ["error", "toolUse", "stop"]
        assert (
            session["timing"]["retriedRequests"],
            session["usage"]["totalTokens"],
            len(session["turns"]),
        ) == (1, 120, 1)
        assert [
            (c["command"], c["outputChars"], c["precision"]) for c in session["toolEvents"]
        ] == [("ls", 8, "inferred")]
        last = session["requests"][-1]
        assert last["durationMs"] >= 88 and (
            last["firstTokenMs"] >= 58 if stream else last["firstTokenMs"] is None
        )
    assert "zebra" not in Path("proxy.jsonl").read_text()
    assert KEY not in Path("proxy.jsonl").read_text() + Path("mock.jsonl").read_text()


@clients
@streams
@pytest.mark.parametrize("fault", ["cut", "error-event", "disconnect"])
def test_a_fault_fails_the_request_in_each_protocol(client, stream, fault):
    with logged([{"text": "Half", "fault": fault}]) as url, pytest.raises(Exception):  # noqa: B017
        client(url, stream, retries=0)
    for name in ("mock.jsonl", "proxy.jsonl"):
        assert column(session_of(name)["requests"], "stopReason") == ["error"]


def test_a_request_is_logged_after_those_that_were_answered_before_it(monkeypatch):
    add, delays = ServerLog.add, iter([0.2, 0])
    monkeypatch.setattr(ServerLog, "add", lambda *own: (time.sleep(next(delays)), add(*own)))
    script = Script.model_validate({"replies": [CALL, {"text": "Done"}]})
    log = ServerLog(Path("mock.jsonl"), keep_text=True, scripted=True)
    with closing(log), serving(script, log=log) as server:
        with_chat(server.url, stream=True, retries=0)
    assert column(session_of("mock.jsonl")["requests"], "stopReason") == ["toolUse", "stop"]


def test_each_conversation_is_a_thread():
    with logged([CALL, DONE], port=0) as url:
        assert [with_chat(url, False, 0), with_messages(url, True, 0)] == ["Done zebra"] * 2
    session = session_of("mock.jsonl")
    assert [thread["timing"]["requests"] for thread in (session, *session["subagents"])] == [2, 2]


def test_the_proxy_passes_on_what_it_cannot_parse_and_nothing_outside_its_upstream():
    answer, seen = gzip.compress(b"not a reply"), []

    class Upstream(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(
                (
                    self.path,
                    self.headers["x-own"],
                    self.rfile.read(int(self.headers["content-length"])),
                )
            )
            self.wfile.write(
                b"HTTP/1.0 200 OK\r\nContent-Encoding: gzip\r\nX-Theirs: 1\r\n\r\n" + answer
            )

    with (
        HTTPServer(("127.0.0.1", 0), Upstream) as server,
        closing(ServerLog(Path("log.jsonl"), False, False)) as log,
    ):
        threading.Thread(target=server.handle_request, daemon=True).start()
        with forwarding(f"http://127.0.0.1:{server.server_port}/api/v1", log) as url:
            with urllib.request.urlopen(
                urllib.request.Request(f"{url}/messages?a=%20", b"\xff", {"x-own": "2"})
            ) as reply:
                assert (reply.read(), reply.headers["x-theirs"]) == (answer, "1")
            with pytest.raises(urllib.error.HTTPError, match="403"):
                urllib.request.urlopen(url.replace("/api/v1", "/other"), b"{}")
    assert seen == [("/api/v1/messages?a=%20", "2", b"\xff")]
    assert column(session_of("log.jsonl")["warnings"], "code") == ["no-content"]


def test_mock_prints_its_url_and_record_times_a_program_against_it(cli):
    mock = spawn(
        "mock", saved("s.json", json.dumps({"replies": [CALL, DONE]})), "--log", "mock.jsonl"
    )
    url, agent = mock.stdout.readline().strip(), ROOT / "examples/own-agent/agent.py"
    program = ["env", f"OPENAI_API_KEY={KEY}", sys.executable, agent, "Go"]
    ran = cli("record", "--upstream", f"{url}/v1", "--out", "out", "--", *program)
    mock.terminate()
    assert (ran.code, ran.out, mock.wait()) == (0, "Done zebra\n", 0)
    assert (
        session_of("out")["timing"]["requests"]
        == session_of("mock.jsonl")["timing"]["requests"]
        == 2
    )


@pytest.mark.parametrize(
    ("path", "asked", "usd"),
    [
        ("messages", {"model": "claude-opus-5-6", "speed": "fast"}, 2 * 5),
        ("chat/completions", {"model": "gpt-6-sol", "service_tier": "priority"}, 2 * 2.5),
        ("responses", {"model": "gpt-6-sol", "service_tier": "priority"}, 2 * 2.5),
    ],
)
@streams
def test_cache_writes_and_the_service_tier_count_in_the_cost(path, asked, usd, stream):
    with logged([{"text": "Hi", "usage": {"cacheWrite": 100_000}}]) as url:
        send(f"{url}/v1/{path}", stream=stream, stream_options={"include_usage": True}, **asked)
    usage = session_of("proxy.jsonl")["usage"]
    assert (usage["cacheWriteTokens"], usage["costUsd"]) == (100_000, pytest.approx(usd / 10))
