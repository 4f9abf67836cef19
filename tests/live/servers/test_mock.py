"""The scripted model, its log and the proxy, with the providers' real SDKs."""

import gzip
import json
import pickle
import re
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
from turnclock.live.conversation.messages import Message, Reply, Text
from turnclock.live.servers import conversations
from turnclock.live.servers.exchange import Exchange
from turnclock.live.servers.protocols import gemini, responses, with_version
from turnclock.live.servers.protocols.base import Asked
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


def send(url, prompt="Go", **fields):
    """Sends a request that is valid in each protocol, and returns the status and the body."""
    body = {"model": "m", "messages": [{"role": "user", "content": prompt}], "input": prompt}
    request = urllib.request.Request(url, json.dumps(body | fields).encode())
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
        failure = session_of(name)["requests"][0]["failure"]
        assert failure in (("server", "overloaded") if fault == "error-event" else ("connection",))


@pytest.mark.parametrize(
    ("name", "command", "ending"),
    [
        ("final_result", "", "completed"),
        ("bash", "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT", "completed"),
        ("bash", "make", "unfinished"),
    ],
)
def test_a_run_may_end_with_the_call_that_hands_in_its_work(name, command, ending):
    with logged([{"toolCalls": [{"name": name, "input": {"command": command}}]}]) as url:
        send(f"{url}/v1/chat/completions")
    for log in ("mock.jsonl", "proxy.jsonl"):
        assert session_of(log)["session"]["ending"] == ending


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


def test_a_retry_in_other_words_and_an_id_without_its_underscore_stay_in_their_conversation():
    words = "[Queued user message from a previous active turn; as context]\nPlan a trip\n\n"
    words += "Continue the current task from the existing transcript."
    again = {"role": "user", "content": words}
    with logged([{"status": 500}, CALL, DONE, {"status": 500}, DONE]) as url:
        send(f"{url}/v1/messages", "[Thu 2026-12-31 03:18 UTC] Plan a trip")
        call = json.loads(send(f"{url}/v1/messages", messages=[again])[1])["content"][-1]
        call["id"] = call["id"].replace("_", "")
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": "ok"}
        turn = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
        send(f"{url}/v1/messages", messages=[{"role": "user", "content": "Reworded"}, *turn])
        for prompt in ("fix", "Please fix the docs"):
            send(f"{url}/v1/messages", prompt)
    session = session_of("proxy.jsonl")
    assert column(session["requests"], "retried") == [True, False, False]
    assert (len(session["turns"]), column(session["toolEvents"], "outputChars")) == (1, [2])
    assert len(session["subagents"]) == 2


CODEX_TITLE = [
    {"type": "additional_tools", "role": "developer", "tools": []},
    {"role": "user", "content": "Generate a concise, single-line task title of at most 36"},
]


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("messages", {"system": "You are a title generator. You output ONLY a thread title."}),
        ("responses", {"input": CODEX_TITLE}),
    ],
)
def test_a_request_for_a_title_takes_no_reply_and_is_no_conversation(path, fields):
    with logged([DONE]) as url:
        assert b"A scripted session" in send(f"{url}/v1/{path}", **fields)[1]
        assert b"zebra" in send(f"{url}/v1/messages", system="Give each book a title.")[1]
    session = session_of("proxy.jsonl")
    assert (session["timing"]["requests"], session["subagents"]) == (1, [])
    spots = [column(session_of(log)["blindSpots"], "code") for log in ("proxy.jsonl", "mock.jsonl")]
    assert spots == [["unlogged-title"], []]  # The proxy cannot know that it used no tokens.


def test_a_conversation_that_the_provider_keeps_is_one_thread():
    with logged([DONE], port=0) as url:
        first, second = (json.loads(send(f"{url}/v1/conversations")[1])["id"] for _ in "ab")
        assert send(f"{url}/v1/responses", conversation=first)[0] == 200
        assert send(f"{url}/v1/responses", "More", conversation={"id": first})[0] == 400
        assert send(f"{url}/v1/responses", conversation=second)[0] == 200
    session = session_of("proxy.jsonl")
    assert (len(session["turns"]), len(session["subagents"])) == (2, 1)


def test_the_proxy_adds_the_v1_without_which_mock_refuses_a_request():
    with logged([DONE], port=0) as url:
        assert send(f"{url}/messages")[0] == 200
        status, body = send(f"{url}/chat/completions")
    assert status == 404 and b"/v1 at the end" in body


def test_both_servers_turn_a_websocket_down_and_list_a_model():
    with serving(Script(replies=[{}]), port=0) as server, logged([DONE]) as proxied:
        for url in (server.url, proxied):
            upgrade = urllib.request.Request(
                f"{url}/v1/responses", headers={"Upgrade": "websocket"}
            )
            with pytest.raises(urllib.error.HTTPError, match="426"):
                urllib.request.urlopen(upgrade)
            for client in (openai_client(url, 0), anthropic.Anthropic(api_key=KEY, base_url=url)):
                assert [model.id for model in client.models.list()] == ["scripted"]


@pytest.mark.parametrize("method", ["generateContent", "streamGenerateContent?alt=sse"])
def test_geminis_protocol_gives_the_same_session(method):
    contents = [{"role": "user", "parts": [{"text": "Go"}]}]
    result = {"name": "bash", "response": {"error": "gone"}}
    with logged([{"status": 503}, CALL, DONE]) as url:
        path = f"{url}/v1beta/models/gemini-2.5-pro:{method}"
        _, (_, body) = (send(path, contents=contents) for _ in range(2))
        result["id"] = re.search(r"toolu_\w+", body.decode())[0]
        send(path, contents=[*contents, {"role": "user", "parts": [{"functionResponse": result}]}])
    session = session_of("proxy.jsonl")
    assert column(session["requests"], "stopReason") == ["error", "toolUse", "stop"]
    assert (session["usage"]["totalTokens"], session["withSubagents"]["toolErrors"]) == (120, 1)
    assert session["session"]["models"] == ["gemini-2.5-pro"]


def session_over(protocol, *pairs):
    """The session of these requests, each with its reply."""
    with closing(ServerLog(Path("log.jsonl"), False, False)) as log:
        for pair in pairs:
            start, (request, body) = (
                log.expect(protocol),
                (json.dumps(own).encode() for own in pair),
            )
            log.add(Exchange(protocol, "", request, start, start, 200, chunks=[(start, body)]))
    return session_of("log.jsonl")


def exchanged(*pairs):
    """Each pair has the input of a request to the Responses API, and the items of its reply."""
    usage = {"usage": {"input_tokens": 9}}
    bodies = [({"model": "m", "input": given}, {"output": items} | usage) for given, items in pairs]
    return session_over(responses, *bodies)


def test_a_titles_tokens_count():
    assert exchanged((CODEX_TITLE, []), ("Go", []))["usage"]["totalTokens"] == 18


def test_geminis_calls_without_ids_get_their_results_in_order():
    def said(*parts):
        return {"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]}

    prompt = {"parts": [{"text": "Go"}]}
    results = [
        {"functionResponse": {"name": "read", "response": {k: "x"}}} for k in ("error", "output")
    ]
    first = {"contents": [prompt]}, said(*[{"functionCall": {"name": "read"}}] * 2)
    second = {"contents": [prompt, {"parts": results}]}, said({"text": "Done"})
    assert column(session_over(gemini, first, second)["toolEvents"], "isError") == [True, False]


@pytest.mark.parametrize(
    ("upstream", "path", "sent"),
    [("/a/v1", "/a/messages", "/a/v1/messages"), ("/a", "/a/messages", "/a/messages")],
)
def test_a_gateway_gets_a_v1_only_if_its_url_has_one(upstream, path, sent):
    assert with_version(path, upstream) == sent


def test_the_built_in_tools_of_the_responses_api_are_calls():
    shell = {"type": "shell_call", "call_id": "a", "action": {"commands": ["git status"]}}
    patch = {"type": "apply_patch_call", "call_id": "b", "operation": {"path": "x"}}
    ran = {"stdout": "out", "stderr": "err", "outcome": {"type": "exit", "exit_code": 1}}
    results = [
        {"type": "shell_call_output", "call_id": "a", "output": [ran]},
        {"type": "apply_patch_call_output", "call_id": "b", "status": "completed"},
    ]
    refusal = {"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}
    session = exchanged(("Go", [shell, patch]), (results, [refusal]))
    calls = [
        (c["toolName"], c["command"], c["isError"], c["outputChars"]) for c in session["toolEvents"]
    ]
    assert calls == [("shell", "git status", True, 6), ("apply_patch", None, False, 0)]
    assert session["timing"]["emptyStops"] == 0


@pytest.mark.parametrize(("kind", "empty"), [("image_generation_call", None), ("reasoning", 1)])
def test_only_a_reply_without_any_output_is_an_empty_stop(kind, empty):
    assert exchanged(("Draw", [{"type": kind}]))["timing"]["emptyStops"] == empty


def test_the_proxy_keeps_no_more_for_many_conversations_than_for_few(monkeypatch):
    monkeypatch.setattr(conversations, "_MOST_OPENINGS", 20)
    monkeypatch.setattr(conversations, "_MOST_IDS", 20)
    known, sizes = conversations.Conversations(), []
    for number in range(400):
        asked = Asked("m", [Message("user", [Text(f"{number} " * 1000)])], stream=False)
        known.note(known.of(asked), asked, Reply("m", 0, id=str(number), parts=[Text("Hi")]))
        sizes.append(len(pickle.dumps(known)))
    assert sizes[-1] < 1.1 * sizes[100] < 5000


def test_the_proxy_passes_on_what_it_cannot_parse_and_nothing_outside_its_upstream():
    answer, seen = gzip.compress(b"not a reply"), []
    headers = {"x-own": "2", "Accept-Encoding": "gzip, br, zstd;q=0.5, *", "Upgrade": "h2c"}

    class Upstream(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(
                (
                    self.path,
                    self.headers["x-own"],
                    self.headers["accept-encoding"],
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
                urllib.request.Request(f"{url}/messages?a=%20", b"\xff", headers)
            ) as reply:
                assert (reply.read(), reply.headers["x-theirs"]) == (answer, "1")
            with pytest.raises(urllib.error.HTTPError, match="403"):
                urllib.request.urlopen(url.replace("/api/v1", "/other"), b"{}")
    assert seen == [("/api/v1/messages?a=%20", "2", "gzip, zstd;q=0.5", b"\xff")]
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
