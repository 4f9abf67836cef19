"""An OTLP/HTTP receiver that appends what it is sent to one file of JSON lines."""

import json
import os
import secrets
from base64 import b64decode
from collections import Counter
from collections.abc import Callable
from typing import IO, Any

import msgspec
from aiohttp import web

from turnclock.analyzer.model.errors import os_cause
from turnclock.analyzer.readers import otel
from turnclock.analyzer.sources.otlp import RECEIVER_SCOPE, Body, Signal, body_of, signals_of
from turnclock.analyzer.sources.records import BadRecord
from turnclock.analyzer.sources.salvage import clean_json
from turnclock.live.servers.loopback import is_from_a_page
from turnclock.live.system.secrets import Scrubber

MAX_BODY_BYTES = 32 * 2**20
"""The limit holds after decompression."""
_UNFINISHED = "it was still arriving when the recording ended"
_PROTOBUF = ("application/x-protobuf", "application/protobuf")
_IDS = ("traceId", "spanId", "parentSpanId")


class Receiver:
    def __init__(self, file: IO[bytes], token: str, keep_text: bool, scrub: Scrubber) -> None:
        """`token` is the first part of every path, unless it is empty."""
        self.file, self.token, self.keep_text, self.scrub = file, token, keep_text, scrub
        self.on_sessions: Callable[[set[str]], None] = lambda ids: None
        """It is given the ids of the sessions in each body, before the body is stored."""
        self.bodies = self.lines = 0
        self.problems: Counter[str] = Counter()
        """Why bodies were refused or lost, and how many."""

    def app(self) -> web.Application:
        app = web.Application(client_max_size=MAX_BODY_BYTES)
        app.router.add_post("/{prefix:(?:[^/]*/)?}v1/{kind:traces|logs|metrics}", self._export)
        return app

    async def _export(self, request: web.Request) -> web.Response:
        prefix, kind = request.match_info["prefix"].rstrip("/"), request.match_info["kind"]
        if is_from_a_page(request) or not secrets.compare_digest(
            prefix.encode(), self.token.encode()
        ):
            return _refusal(request, 403, "this receiver is only for the recorded command")
        if kind == "metrics":
            return _accepted(request)
        self.problems[_UNFINISHED] += 1  # It stays counted if the server stops while it arrives.
        response = await self._take(request, kind)
        self.problems[_UNFINISHED] -= 1
        return response

    async def _take(self, request: web.Request, kind: str) -> web.Response:
        try:
            if (request.content_length or 0) > MAX_BODY_BYTES:
                raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, request.content_length or 0)
            data = await request.read()
            self._store(signals_of(_decode(data, kind, request.content_type in _PROTOBUF), 0))
        except web.HTTPRequestEntityTooLarge:
            return self._refuse(request, 413, f"it was over {MAX_BODY_BYTES // 2**20} MiB")
        except (ValueError, RecursionError, BadRecord, web.RequestPayloadError, ConnectionError):
            return self._refuse(request, 400, "it was not a whole OTLP export in JSON or protobuf")
        except OSError as error:
            return self._refuse(request, 507, f"it could not be stored: {os_cause(error)}")
        return _accepted(request)

    def _store(self, signals: list[Signal]) -> None:
        self.bodies += 1
        if kept := otel.storable(signals, self.keep_text):
            self.on_sessions(otel.session_ids_in(kept))
            self.append(body_of(kept, RECEIVER_SCOPE))

    def append(self, body: dict[str, Any]) -> None:
        """The lines are numbered, so that a reader can tell if one is lost later."""
        self.lines += 1
        self.file.write(
            self.scrub.stored_json(clean_json(body | {"turnclockLine": self.lines})) + b"\n"
        )
        self.file.flush()
        os.fsync(self.file.fileno())

    def note_refusal(self) -> None:
        self.problems["it was not valid HTTP/1.1, or had an unknown compression"] += 1

    def _refuse(self, request: web.Request, status: int, why: str) -> web.Response:
        self.problems[why] += 1
        return _refusal(request, status, why)


def _refusal(request: web.Request, status: int, why: str) -> web.Response:
    """OTLP asks for a `Status` message, in the encoding of the request."""
    if request.content_type not in _PROTOBUF:
        return web.json_response({"message": why}, status=status)
    from google.rpc.status_pb2 import Status

    body: bytes = Status(message=why).SerializeToString()
    return web.Response(status=status, body=body, content_type=request.content_type)


def _accepted(request: web.Request) -> web.Response:
    if request.content_type in _PROTOBUF:
        return web.Response(content_type=request.content_type)
    return web.json_response({})


def _decode(data: bytes, kind: str, is_protobuf: bool) -> Body:
    if is_protobuf:
        return msgspec.convert(_from_protobuf(data, kind), Body)
    # JavaScript may send half of a surrogate pair, which only the standard decoder takes.
    return msgspec.json.decode(clean_json(json.loads(data)), type=Body)


def _from_protobuf(data: bytes, kind: str) -> dict[str, Any]:
    from google.protobuf.json_format import MessageToDict
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    try:
        body = MessageToDict((TracesData if kind == "traces" else LogsData).FromString(data))
    except DecodeError as error:
        raise ValueError from error
    # OTLP's JSON has ids in hexadecimal, where protobuf's own mapping has base64.
    for sender in body.get("resourceSpans", ()):
        for scope in sender.get("scopeSpans", ()):
            for span in scope.get("spans", ()):
                span |= {key: b64decode(span[key]).hex() for key in _IDS if key in span}
    return body
