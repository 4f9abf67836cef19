"""A recording counts as whole only if its server lived to close it, having lost nothing."""

import json
import re
import resource
import signal
import socket
import time
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from benchmarks.truth import TELEMETRY
from tests.builders import spawn, wait_for
from tests.live.helpers import DONE, JSON, post, script
from turnclock.live.recording.recorder import Recorder
from turnclock.live.servers.proxy import forwarding
from turnclock.live.servers.scripted.script import Script
from turnclock.live.servers.scripted.server import serving
from turnclock.live.servers.server_log import ServerLog
from turnclock.live.system.secrets import Scrubber

SERVERS = ("mock", "proxy", "receiver")
BATCHES = (TELEMETRY / "codex-0.177.3/retry_429/logs/telemetry.jsonl").read_bytes().splitlines()
ASKED = {"model": "m", "max_tokens": 1, "messages": [{"role": "user", "content": "Go"}]}
REPLIES = Script.model_validate({"replies": [DONE] * 9})


@pytest.fixture
def upstream():
    with serving(REPLIES) as server:
        yield server.url


def send_a_session(server, url):
    """Whatever follows, what has been sent so far looks like a whole session."""
    bodies = BATCHES if server == "receiver" else [json.dumps(ASKED)]
    return [post(url, body, kind="logs" if server == "receiver" else "messages") for body in bodies]


def gate(cli):
    return cli("check", "out", "--max", "tokens=1M").code


def stored():
    return b"".join(path.read_bytes() for path in Path("out").glob("*.jsonl"))


def start(server, upstream):
    if server == "mock":
        process = spawn("mock", script(*[DONE] * 9), "--log", "out/session.jsonl")
    else:
        proxying = ("--upstream", upstream) if server == "proxy" else ()
        process = spawn("record", "--port", "0", "--out", "out", *proxying)
    announced = (process.stdout if server == "mock" else process.stderr).readline()
    url = re.search(r"http://[\d.:]+", announced)[0]
    send_a_session(server, url)
    wait_for(lambda: server == "receiver" or b'"assistant"' in stored())
    return process, url


@pytest.mark.parametrize("server", SERVERS)
def test_a_killed_server_leaves_no_whole_recording(cli, server, upstream):
    process, _ = start(server, upstream)
    process.kill()
    process.wait()
    assert gate(cli) == 3


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux to limit a process")
@pytest.mark.parametrize("server", SERVERS)
def test_a_disk_that_was_full_for_a_while_leaves_no_whole_recording(cli, server, upstream):
    process, url = start(server, upstream)
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (len(stored()), unlimited))
    statuses = send_a_session(server, url) + send_a_session(server, url)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    process.send_signal(signal.SIGINT)
    said = process.communicate()[1]
    assert server == "receiver" or statuses == [200, 200]
    assert "file too large" in said.lower() and "Traceback" not in said
    assert gate(cli) == 3


def half_a_body(url, path):
    place = urlsplit(url)
    client = socket.create_connection((place.hostname, place.port))
    head = f"POST {path} HTTP/1.1\r\nHost: {place.netloc}\r\nContent-Length: 99\r\n"
    client.sendall(f"{head}Expect: 100-continue\r\n\r\n{{".encode())
    client.recv(1)
    return client


def test_mock_counts_a_request_before_it_asks_for_the_body(cli, monkeypatch):
    Path("out").mkdir()
    log = ServerLog(Path("out/session.jsonl"), keep_text=False, scripted=False)
    with closing(log), serving(REPLIES, log=log) as server:
        send_a_session("mock", server.url)
        expect = log.expect
        monkeypatch.setattr(log, "expect", lambda protocol: time.sleep(0.2) or expect(protocol))
        half_a_body(server.url, "/v1/messages").close()
    assert gate(cli) == 3


@pytest.mark.parametrize("trouble", ["none", "hung up", "still sending", "refused", "not HTTP"])
@pytest.mark.parametrize("server", SERVERS)
def test_a_request_that_was_not_taken_whole_leaves_no_whole_recording(
    cli, server, trouble, upstream
):
    Path("out").mkdir()
    path = "/v1/logs" if server == "receiver" else "/v1/messages"
    with ExitStack() as clients, ExitStack() as stack:
        if server == "receiver":
            recorder = Recorder(Path("out/telemetry.jsonl"), 0, has_token=False, keep_text=False)
            stack.callback(recorder.seal)
            stack.enter_context(recorder).start(Scrubber())
            url = recorder.url
        else:
            log = ServerLog(Path("out/session.jsonl"), keep_text=False, scripted=False)
            stack.callback(log.close)
            proxied = stack.enter_context(forwarding(upstream, log)) if server == "proxy" else None
            url = proxied or stack.enter_context(serving(REPLIES, log=log)).url
        send_a_session(server, url)
        if trouble == "hung up":
            half_a_body(url, path).close()
        elif trouble == "still sending":
            clients.enter_context(half_a_body(url, path))
        elif trouble != "none":
            length = "many" if trouble == "not HTTP" else str(2**40)
            assert post(url, b"", JSON | {"Content-Length": length}, path.rpartition("/")[2]) >= 400
    assert gate(cli) == (0 if trouble == "none" else 3)


def test_a_receiver_that_was_sent_nothing_leaves_no_file():
    with Recorder(Path("telemetry.jsonl"), 0, has_token=False, keep_text=False) as recorder:
        recorder.start(Scrubber())
    recorder.seal()
    assert not Path("telemetry.jsonl").exists()
