"""One request and its answer as they went over the wire, and what they mean."""

import zlib
from contextlib import suppress
from dataclasses import dataclass, field

from turnclock.analyzer.sources.files import unzstd
from turnclock.analyzer.sources.untyped import loose_json, text_field
from turnclock.live.conversation.messages import Reply, RequestError, stated_error
from turnclock.live.servers.protocols.base import (
    MALFORMED_REQUEST,
    Asked,
    Json,
    WireProtocol,
    events_in,
)

MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, zlib.error)
READABLE_ENCODINGS = ("identity", "gzip", "deflate", "zstd")
_ANY_HEADER = 47  # With this window size, zlib takes both gzip and deflate.


@dataclass(slots=True)
class Exchange:
    """Bytes are only collected while they flow.

    Reading them waits until the client has them all.
    """

    protocol: WireProtocol
    path: str
    request: bytes
    start: int
    end: int = 0
    status: int | None = None
    encoding: str = ""
    chunks: list[tuple[int, bytes]] = field(default_factory=list)
    broke: RequestError | None = None
    """Why the answer did not come to its end."""
    keys: list[str] = field(default_factory=list)
    """The request's credentials, to keep out of the log."""

    def asked(self) -> Asked:
        with suppress(*MALFORMED):
            return self.protocol.read_request(loose_json(self.request), self.path)
        return MALFORMED_REQUEST

    def reply(self, model: str) -> Reply:
        reply = Reply(model, self.start, self.end)
        try:
            body, is_whole = self._body(reply)
            said = text_field(body, "error", "message") or text_field(body, "error")
            status = self._error_status
            if said or status:
                reply.fail(stated_error(body, said or "", status))
                return reply
            reply.id, reply.model = text_field(body, "id"), text_field(body, "model") or model
            self.protocol.read_reply(body, reply)
        except MALFORMED:
            reply.parts, reply.stop = [], "stop"
            reply.unread = is_whole = self.broke is None
        if is_whole:
            reply.finish()
        else:
            reply.fail(self.broke or RequestError("the stream ended early", "connection"))
            reply.parts, reply.raw_stop = [], None
        return reply

    @property
    def _error_status(self) -> int | None:
        return self.status if self.status and self.status >= 300 else None

    def _body(self, reply: Reply) -> tuple[Json, bool]:
        chunks = self.chunks
        if self.encoding in ("gzip", "deflate"):
            unpack = zlib.decompressobj(_ANY_HEADER).decompress
            chunks = [(at, unpack(chunk)) for at, chunk in chunks]
        elif self.encoding == "zstd":
            chunks = [(self.end, unzstd(b"".join(chunk for _, chunk in chunks)) or b"")]
        data = b"".join(chunk for _, chunk in chunks)
        if self._error_status or data.lstrip().startswith(b"{"):
            body = loose_json(data)
            return (body, True) if isinstance(body, dict) else ({}, False)
        timed = list(events_in(chunks))
        if not timed:
            raise ValueError("it is neither JSON nor a stream of events")
        reply.first_token = next((at for at, e in timed if self.protocol.is_output(e)), None)
        for _, event in timed:
            if event.get("error") or event.get("type") == "error":
                return {"error": event.get("error") or event}, False
        return self.protocol.gathered([event for _, event in timed])
