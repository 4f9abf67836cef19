"""The loopback server that plays a script."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any

import orjson

from turnclock.live.servers.scripted import events
from turnclock.live.servers.scripted.events import Json
from turnclock.live.servers.scripted.history import merged, objections
from turnclock.live.servers.scripted.script import Counts, Script, Step

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class ScriptedServer(ThreadingHTTPServer):
    def __init__(self, script: Script, repeat: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.repeat = script, repeat
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.stopping = threading.Event()
        self.requests: list[dict[str, Any]] = []
        self.served_seconds: list[float] = []
        """How long each answer took by the server's own clock."""
        self._lock = threading.Lock()
        self._steps: deque[Step] | None = None
        self._thoughts: dict[str, str] = {}
        self._paused, self._cached = False, 0

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer would look up the host's name.

    def handle_error(self, request: object, client_address: object) -> None:
        """A client that hangs up is part of many scripts."""

    def answer(self, body: bytes) -> tuple[Step, Counts, str]:
        with self._lock:
            try:
                request = orjson.loads(body)
                self.requests.append(request)
                step, model = self._next_step(request), request["model"]
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                return _refusal(f"the request is malformed: {error!r}"), Counts(), ""
            context = len(body) // events.CHARS_PER_TOKEN
            usage = step.usage or events.estimated_usage(step, context, self._cached)
            if not step.status and not step.fault:
                self._cached, self._paused = context, step.stop_reason == "pause_turn"
            if step.thinking is not None:
                self._thoughts[events.signature(step.thinking)] = step.thinking
            return step, usage, model

    def _next_step(self, request: dict[str, Any]) -> Step:
        if not request.get("stream"):
            return _refusal("the scripted model only streams")
        if objection := next(objections(request, self._thoughts, self._paused), None):
            return _refusal(objection)
        if self._steps is None:
            prompt = "\n".join(b.get("text", "") for b in merged(request["messages"])[0][1])
            self._steps = deque(self.script.replies_for(prompt, self.repeat))
        return self._steps.popleft() if self._steps else _refusal("the script has no reply left")


def _refusal(message: str) -> Step:
    return Step(status=400, message=message)


@contextmanager
def serving(script: Script, repeat: int = 1) -> Iterator[ScriptedServer]:
    with ScriptedServer(script, repeat) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.stopping.set()
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        self.began = time.monotonic()
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if not self.path.partition("?")[0].endswith("/messages"):
            self._error(Step(status=404, message="only /v1/messages is scripted"))
            return
        step, usage, model = self.server.answer(body)
        with suppress(ConnectionError):
            if step.status:
                self._error(step)
            elif step.fault == "disconnect":
                self._wait_until(step.duration_ms)
                self.close_connection = True
            else:
                self._stream(step, usage, model)
        self.server.served_seconds.append(time.monotonic() - self.began)

    def _wait_until(self, ms: float) -> None:
        self.server.stopping.wait(max(0, self.began + ms / 1000 - time.monotonic()))

    def _error(self, step: Step) -> None:
        self._wait_until(step.duration_ms)
        body = orjson.dumps(_error_body(step.status or 500, step.message))
        self.send_response(step.status or 500)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        if step.retry_after_ms is not None:
            self.send_header("retry-after-ms", f"{step.retry_after_ms:.0f}")
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, step: Step, usage: Counts, model: str) -> None:
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        self._event(events.opening(model, usage))
        body = list(events.body(step))
        writing_ms = max(0, step.duration_ms - step.first_token_ms)
        for index, event in enumerate(body):
            self._wait_until(step.first_token_ms + writing_ms * index / len(body))
            self._event(event)
        self._wait_until(step.first_token_ms + writing_ms)
        if step.fault in ("cut", "stall"):
            self.server.stopping.wait(None if step.fault == "stall" else 0)
            self.close_connection = True
            return
        if step.fault == "error-event":
            self._event(_error_body(529, step.message))
        else:
            for event in events.closing(step, usage)[: 1 if step.fault == "no-stop" else 2]:
                self._event(event)
        self.wfile.write(b"0\r\n\r\n")

    def _event(self, event: Json) -> None:
        data = b"event: %s\ndata: %s\n\n" % (event["type"].encode(), orjson.dumps(event))
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


def _error_body(status: int, message: str | None) -> Json:
    kind = _ERROR_TYPES.get(status, "api_error")
    return {"type": "error", "error": {"type": kind, "message": message or "a scripted fault"}}
