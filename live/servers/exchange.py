"""One request and its answer as they went over the wire, and what they mean."""

import zlib
from contextlib import suppress
from dataclasses import dataclass, field

from turnclock.analyzer.readers.providers import classify
from turnclock.analyzer.sources.files import unzstd
from turnclock.analyzer.sources.untyped import loose_json, text_field
from turnclock.live.conversation.messages import Reply, RequestError
from turnclock.live.servers.protocols.base import Asked, Json, WireProtocol, events_in

MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, zlib.error)
_ANY_HEADER = 47  # With this window size, zlib takes both gzip and deflate.
_ERROR_CHARS = 300


@dataclass(slots=True)
class Exchange:
    """Bytes are only collected while they flow.

    Reading them waits until the client has them all.
    """

    protocol: WireProtocol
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

    def asked(self) -> Asked | None:
        with suppress(*MALFORMED):
            body = loose_json(self.request)
            return self.protocol.read_request(body) if isinstance(body, dict) else None
        return None

    def reply(self, model: str) -> tuple[Reply, bool]:
        """The reply, and whether it could be read."""
        reply, is_whole, was_read = Reply(model, self.start, self.end), False, True
        try:
            body, is_whole = self._body(reply)
            said = text_field(body, "error", "message") or text_field(body, "error")
            if said or (self.status or 0) >= 300:
                status = self.status if (self.status or 0) >= 300 else None
                kind = text_field(body, "error", "type") or "error"
                text = f"{status or 'stream cut off by'} {kind}: {said or ''}"
                reply.fail(RequestError(text[:_ERROR_CHARS], *classify(text, status)))
                return reply, True
            reply.id, reply.model = text_field(body, "id"), text_field(body, "model") or model
            self.protocol.read_reply(body, reply)
        except MALFORMED:
            reply.parts, reply.stop, was_read, is_whole = [], "stop", False, self.broke is None
        if not is_whole:
            reply.fail(self.broke or RequestError("the stream ended early", "connection"))
            reply.parts, reply.raw_stop = [], None
        else:
            reply.finish()
        return reply, was_read or not is_whole

    def _body(self, reply: Reply) -> tuple[Json, bool]:
        is_error = (self.status or 0) >= 300
        chunks = self.chunks
        if self.encoding in ("gzip", "deflate"):
            unpack = zlib.decompressobj(_ANY_HEADER).decompress
            chunks = [(at, unpack(chunk)) for at, chunk in chunks]
        elif self.encoding == "zstd":
            chunks = [(self.end, unzstd(b"".join(chunk for _, chunk in chunks)) or b"")]
        data = b"".join(chunk for _, chunk in chunks)
        if is_error or data.lstrip().startswith(b"{"):
            body = loose_json(data)
            return (body, True) if isinstance(body, dict) else ({}, False)
        timed = list(events_in(chunks))
        if not timed:
            raise ValueError("it is neither JSON nor a stream of events")
        reply.first_token = next(
            (at for at, event in timed if self.protocol.is_output(event)), None
        )
        if failure := next(
            (e for _, e in timed if e.get("error") or e.get("type") == "error"), None
        ):
            return {"error": failure.get("error") or failure}, False
        return self.protocol.gathered([event for _, event in timed])
