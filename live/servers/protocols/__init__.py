"""One module for each protocol in which clients ask models."""

from turnclock.live.servers.protocols import chat, messages, responses
from turnclock.live.servers.protocols.base import WireProtocol

_BY_ENDING: dict[str, WireProtocol] = {
    "/messages": messages,
    "/chat/completions": chat,
    "/responses": responses,
}


def protocol_at(path: str) -> WireProtocol | None:
    bare = path.partition("?")[0].rstrip("/")
    return next((known for ending, known in _BY_ENDING.items() if bare.endswith(ending)), None)
