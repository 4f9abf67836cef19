"""Streams that the scripted server does not produce."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.builders import column


def reply(*blocks, stop="end_turn"):
    """Each block is its start and one delta. A number among the events is a pause in seconds."""
    usage = {"input_tokens": 5, "output_tokens": 5}
    events = [{"type": "message_start", "message": {"model": "m", "content": [], "usage": usage}}]
    for index, (start, pause, delta) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": start},
            pause,
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    ending = {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}
    return [*events, ending, {"type": "message_stop"}]


def text(pause=0):
    return {"type": "text", "text": ""}, pause, {"type": "text_delta", "text": "Done"}


def call(arguments):
    start = {"type": "tool_use", "id": "same", "name": "bash", "input": {}}
    return start, 0, {"type": "input_json_delta", "partial_json": arguments}


@pytest.fixture
def served(cli):
    def run(*replies, hold_open=False):
        waiting, over = list(replies), threading.Event()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers["content-length"]))
                self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")
                for event in waiting.pop(0):
                    if isinstance(event, dict):
                        line = f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
                        self.wfile.write(line.encode())
                    else:
                        time.sleep(event)
                over.wait(60 if hold_open else 0)

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            options = ("--base-url", f"http://127.0.0.1:{server.server_port}", "--timeout", "30s")
            ran = cli("run", "Go", *options, "--workspace", ".", "--format", "json")
            over.set()
            server.shutdown()
        return ran.json

    return run


def test_the_first_token_is_output_and_not_the_opening_of_its_block(served):
    assert served(reply(text(pause=0.1)))["requests"][0]["firstTokenMs"] >= 100


def test_a_connection_left_open_after_the_reply_does_not_hold_the_run(served):
    assert served(reply(text()), hold_open=True)["success"]


def test_a_call_with_cut_arguments_is_not_run(served):
    cut = reply(call('{"command": "touch ran", "timeout": "1'), stop="tool_use")
    result = served(cut, reply(text()))
    assert column(result["requests"], "stopReason") == ["error", "stop"]
    assert not Path("ran").exists()


def test_two_calls_with_one_id_are_two_calls(served):
    both = reply(call('{"command": "true"}'), call('{"command": "false"}'), stop="tool_use")
    assert column(served(both, reply(text()))["toolEvents"], "isError") == [False, True]
