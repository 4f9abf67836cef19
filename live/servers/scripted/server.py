"""The loopback server that plays a script, with the same delays and faults in each protocol."""

import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import orjson

from turnclock.live.conversation.messages import Reply, RequestError
from turnclock.live.servers.exchange import MALFORMED, Exchange
from turnclock.live.servers.loopback import credentials_in, listen, url_of
from turnclock.live.servers.protocols import NO_WEBSOCKET, messages, protocol_at
from turnclock.live.servers.protocols.base import MALFORMED_REQUEST, Asked, Stream
from turnclock.live.servers.scripted.playback import CHARS_PER_TOKEN, Playback, refusal
from turnclock.live.servers.scripted.script import Script, Step
from turnclock.live.servers.server_log import ServerLog

_MOST_BYTES = 64 * 2**20
_SCRIPTED_PATHS = (
    "only /v1/messages, /v1/chat/completions, /v1/responses and Gemini's generateContent are "
    "scripted; check whether your client wants /v1 at the end of its base URL"
)
_MODEL = {"id": "scripted", "type": "model", "object": "model", "display_name": "A scripted model"}
_MODELS = {"object": "list", "data": [_MODEL], "has_more": False, "models": []}
"""It has the fields that the SDKs of Anthropic and OpenAI, and Codex, each look for."""
_HEADER_RULES = "a request needs a Content-Length of at most 64 MiB, and no Origin"
_FAULT = "a scripted fault"


class ScriptedServer(ThreadingHTTPServer):
    def __init__(
        self,
        playback: Playback,
        listening: socket.socket,
        log: ServerLog | None,
        stands_alone: bool,
    ) -> None:
        """A server `stands_alone` if the user started it with `mock`.

        It may then run for long, and the user gives each client its URL.
        """
        super().__init__(listening.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket, self.url, self.log = listening, url_of(listening), log
        self.stopping = threading.Event()
        self.answering: dict[threading.Event, Exchange] = {}
        """The exchanges that are not in the log yet, by the event that is set once they are."""
        self.requests: list[dict[str, Any]] = []
        self.served_seconds: list[float] = []
        """How long each answer took by the server's own clock."""
        self._playback, self.stands_alone, self._lock = playback, stands_alone, threading.Lock()

    def handle_error(self, request: object, client_address: object) -> None:
        """A client that hangs up is part of many scripts."""

    def answer(self, exchange: Exchange) -> tuple[Step, Reply, Asked]:
        protocol, data = exchange.protocol, exchange.request
        with self._lock:
            try:
                asked = protocol.read_request(body := orjson.loads(data), exchange.path)
                if not self.stands_alone:
                    self.requests.append(body)
                step = self._playback.step(protocol, body, asked)
            except MALFORMED as error:
                step, asked = refusal(f"the request is malformed: {error!r}"), MALFORMED_REQUEST
            return step, self._playback.reply(step, asked, len(data)), asked


@contextmanager
def serving(
    script: Script, repeat: int = 1, log: ServerLog | None = None, port: int | None = None
) -> Iterator[ScriptedServer]:
    """With a `port`, which may be 0, it serves one client after another for as long as it runs."""
    playback = Playback(script, repeat, starts_over=port is not None)
    with ScriptedServer(playback, listen(port or 0), log, stands_alone=port is not None) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.stopping.set()
            server.shutdown()
            for logged in list(server.answering):
                logged.wait(1)


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle_expect_100(self) -> bool:
        """`do_POST` asks for the body, once the log has counted the request."""
        return True

    def do_GET(self) -> None:
        if self.headers.get("upgrade", "").lower() == "websocket":
            self._json(426, messages.error(426, NO_WEBSOCKET))
        elif self.path.partition("?")[0] == "/v1/models":
            self._json(200, _MODELS)
        else:
            self._json(404, messages.error(404, _SCRIPTED_PATHS))

    def do_POST(self) -> None:
        self.began, log = time.monotonic(), self.server.log
        # A user who sets the URL must learn of a wrong one, as the real provider would tell them.
        protocol = protocol_at(self.path, any_prefix=not self.server.stands_alone)
        start = log.expect(protocol) if log and protocol and "origin" not in self.headers else 0
        length = self.headers.get("content-length", "")
        if "origin" in self.headers or not length.isdecimal() or int(length) > _MOST_BYTES:
            self.close_connection = True
            self._json(400, messages.error(400, _HEADER_RULES))
            return
        if self.headers.get("expect", "").lower() == "100-continue":
            super().handle_expect_100()
        data = self.rfile.read(int(length))
        if len(data) < int(length):  # The client hung up.
            self.close_connection = True
        elif protocol:
            self._answer(
                Exchange(protocol, self.path, data, start, keys=credentials_in(dict(self.headers)))
            )
        elif self.path.partition("?")[0].endswith("/count_tokens"):
            self._json(200, {"input_tokens": len(data) // CHARS_PER_TOKEN})
        elif self.path == "/v1/conversations":
            self._json(200, {"id": f"conv_{uuid.uuid4().hex}", "object": "conversation"})
        else:
            self.do_GET()

    def _answer(self, exchange: Exchange) -> None:
        step, reply, asked = self.server.answer(exchange)
        # A quick client can ask again before the reply that it has just got is in the log.
        earlier = [event for event, own in self.server.answering.copy().items() if own.end]
        self.server.answering[logged := threading.Event()] = exchange
        try:
            self._play(exchange, step, reply, asked)
        except ConnectionError:
            exchange.broke = RequestError("the client hung up", "other")
        finally:
            if not self.server.stands_alone:
                self.server.served_seconds.append(time.monotonic() - self.began)
            exchange.end = exchange.end or self._now()
            for event in earlier:
                event.wait(1)
                event.set()  # A client that has stopped reading must not hold up every request.
            if self.server.log:
                self.server.log.add(exchange, reply.usage)
            logged.set()
            del self.server.answering[logged]

    def _play(self, exchange: Exchange, step: Step, reply: Reply, asked: Asked) -> None:
        protocol, fault = exchange.protocol, step.fault
        fails_early = step.status or fault == "disconnect"
        if asked.stream and not fails_early:
            self._stream(exchange, step, protocol.stream(reply, asked))
            return
        self._wait_until(max(step.duration_ms, 0 if fails_early else step.first_token_ms))
        status = step.status or (529 if fault == "error-event" else 200)
        if fault and status == 200:
            self._break_off(exchange, stalls=fault == "stall")
            return
        message = step.message or _FAULT
        body = protocol.whole(reply) if status == 200 else protocol.error(status, message)
        exchange.status, exchange.end = status, self._now()
        exchange.chunks.append((exchange.end, orjson.dumps(body)))
        self._json(status, body, step.retry_after_ms)

    def _stream(self, exchange: Exchange, step: Step, stream: Stream) -> None:
        def send(data: bytes) -> None:
            exchange.chunks.append((self._now(), data))
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

        exchange.status = 200
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        if stream.opening:  # An empty chunk would end the body.
            send(stream.opening)
        writing_ms = max(0, step.duration_ms - step.first_token_ms)
        # The events before the first token go out with it, so that it comes on time in each
        # protocol.
        first = next((i for i, data in enumerate(stream.body) if b"delta" in data), 0)
        spread = len(stream.body) - first
        for index, data in enumerate(stream.body):
            self._wait_until(step.first_token_ms + writing_ms * max(0, index - first) / spread)
            send(data)
        self._wait_until(step.first_token_ms + writing_ms)
        if step.fault in ("cut", "stall"):
            self._break_off(exchange, stalls=step.fault == "stall")
            return
        exchange.end = self._now()
        if step.fault == "error-event":
            send(exchange.protocol.error_event(step.message or _FAULT))
        elif step.fault != "no-stop":
            send(b"".join(stream.closing))
        elif exchange.protocol is messages:
            send(stream.closing[0])
        self.wfile.write(b"0\r\n\r\n")

    def _break_off(self, exchange: Exchange, stalls: bool) -> None:
        """A stall lasts until the client gives up, which shows as the end of its input."""
        self.close_connection = True
        exchange.broke = (
            RequestError("the reply stalled", "timeout")
            if stalls
            else RequestError("the connection was cut", "connection")
        )
        self.connection.settimeout(0.02)
        while stalls and not self.server.stopping.is_set():
            with suppress(TimeoutError):
                stalls = bool(self.connection.recv(1))

    def _now(self) -> int:
        return self.server.log.now() if self.server.log else 0

    def _wait_until(self, ms: float) -> None:
        self.server.stopping.wait(max(0, self.began + ms / 1000 - time.monotonic()))

    def _json(self, status: int, body: object, retry_after_ms: float | None = None) -> None:
        data = orjson.dumps(body)
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        if retry_after_ms is not None:
            self.send_header("retry-after-ms", f"{retry_after_ms:.0f}")
        self.end_headers()
        self.wfile.write(data)
