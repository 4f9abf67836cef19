"""One module for each protocol in which clients ask models."""

import re

from turnclock.live.servers.protocols import chat, gemini, messages, responses
from turnclock.live.servers.protocols.base import WireProtocol

# After status 426, Codex uses HTTP at once. After any other, it first retries for six seconds.
NO_WEBSOCKET = "turnclock takes no WebSocket; send the request over HTTP"
_PLACES: dict[WireProtocol, tuple[str, str]] = {
    messages: ("/v1", "/messages"),
    chat: ("/v1", "/chat/completions"),
    responses: ("/v1", "/responses"),
    gemini: ("/v1(?:beta)?", "/models/[^/]+:(?:streamG|g)enerateContent"),
}
"""The prefix under which the protocol's own provider serves it, and the end of its path."""


def protocol_at(path: str, any_prefix: bool = True) -> WireProtocol | None:
    bare = path.partition("?")[0].rstrip("/")
    for protocol, (prefix, ending) in _PLACES.items():
        if re.fullmatch((".*" if any_prefix else prefix) + ending, bare):
            return protocol
    return None


def with_version(path: str, upstream: str) -> str:
    """Adds the /v1 that the Vercel AI SDK takes to be a part of ANTHROPIC_BASE_URL.

    Anthropic's own SDKs add it themselves, so no one value of that variable suits both. A gateway
    whose `upstream` path lacks /v1 may not want it.
    """
    base = upstream.removesuffix("/v1")
    is_short = path.startswith(f"{base}/messages") and (not base or base != upstream)
    return f"{base}/v1{path[len(base) :]}" if is_short else path
