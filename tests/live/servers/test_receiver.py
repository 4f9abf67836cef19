import gzip
import json
import re
import signal
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from google.protobuf.json_format import Parse
from google.rpc.status_pb2 import Status

from benchmarks.truth import TELEMETRY
from tests.builders import spawn
from tests.live.helpers import JSON, post
from turnclock.live.recording.recorder import Recorder
from turnclock.live.servers.receiver import MAX_BODY_BYTES
from turnclock.live.system.secrets import Scrubber

BODIES = (TELEMETRY / "codex-0.177.3/retry_429/logs/telemetry.jsonl").read_bytes().splitlines()


@pytest.fixture
def recorder():
    with Recorder(Path("telemetry.jsonl"), 0, has_token=True, keep_text=False) as running:
        running.start(Scrubber())
        yield running
    running.seal()


def test_plain_gzipped_and_chunked_bodies_are_on_disk_when_they_are_acknowledged(recorder):
    sent = [
        (BODIES[1], JSON),
        (gzip.compress(BODIES[1]), JSON | {"Content-Encoding": "gzip"}),
        (iter([BODIES[1][:99], BODIES[1][99:]]), JSON),
    ]
    for count, (body, headers) in enumerate(sent, 1):
        assert post(recorder.url, body, headers) == 200
        lines = [json.loads(line) for line in recorder.path.read_bytes().splitlines()]
        assert lines == [lines[0] | {"turnclockLine": number + 1} for number in range(count)]


def test_metrics_are_accepted_and_dropped(recorder):
    assert post(recorder.url, b'{"resourceMetrics": [{}]}', kind="metrics") == 200
    assert recorder.path.read_bytes() == b""


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b'{"resourceLogs": [', JSON, 400),
        (b'{"resourceLogs": 1}', JSON, 400),
        (b"[" * 100_000, JSON, 400),
        (b"\xff\xff", {"Content-Type": "application/x-protobuf"}, 400),
        (b"not gzip", JSON | {"Content-Encoding": "gzip"}, 400),
        (b"", JSON | {"Content-Length": str(2**30)}, 413),
        (gzip.compress(b" " * (MAX_BODY_BYTES + 1)), JSON | {"Content-Encoding": "gzip"}, 413),
        (BODIES[1], JSON | {"Origin": "http://127.0.0.1:1"}, 403),
        (BODIES[1], JSON | {"Host": "page.example"}, 403),
    ],
    ids=range(9),
)
def test_a_bad_request_is_refused_quietly_and_the_next_is_taken(
    recorder, capfd, body, headers, status
):
    assert (post(recorder.url, body, headers), recorder.path.read_bytes()) == (status, b"")
    assert post(recorder.url, BODIES[1]) == 200 and capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("kind", "parse"),
    [("json", lambda data: Parse(data, Status())), ("x-protobuf", Status.FromString)],
)
def test_a_refusal_is_a_status_in_the_encoding_of_the_request(recorder, kind, parse):
    request = Request(f"{recorder.url}/v1/logs", b"\xff", {"Content-Type": f"application/{kind}"})
    with pytest.raises(HTTPError) as refusal:
        urlopen(request)
    assert refusal.value.headers.get_content_type() == f"application/{kind}"
    assert "not a whole OTLP export" in parse(refusal.value.read()).message


def test_a_request_without_the_token_is_refused(recorder):
    assert post(recorder.url.rpartition("/")[0], BODIES[1]) == 403


@pytest.mark.parametrize("has_bad_body", [False, True])
def test_listening_reports_on_ctrl_c_and_owns_up_to_a_refused_body(has_bad_body, cli):
    process = spawn("record", "--port", "0", "--out", "out")
    url = re.search(r"http://\S+", process.stderr.readline())[0]
    for body in BODIES + [b"{"] * has_bad_body:
        post(url, body)
    process.send_signal(signal.SIGINT)
    assert "hit a rate limit" in process.communicate()[1] and process.returncode == 0
    assert cli("check", "out", "--max", "failed-requests=1").code == 3 * has_bad_body
