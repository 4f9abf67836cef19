"""One streaming request through the anthropic SDK, with its own retries turned off."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import anthropic
import orjson

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.readers.base import ANTHROPIC_STOPS, loose_json, text_field
from turnclock.analyzer.sources.salvage import clean_json
from turnclock.analyzer.wording.failures import is_transient
from turnclock.live.agent.log import Block, Reply
from turnclock.live.agent.settings import Agent

_MAX_TOKENS = 16_000
_CONNECT_SECONDS = 10
_LAST_PORT = 65535
_DRAIN_SECONDS = 0.2  # Reading a reply to its end lets the connection be used again.
_OUTPUT_EVENTS = ("content_block_delta", "content_block_stop")
_FINAL_STREAM_ERRORS = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
}
_NO_KEY = (
    "no API key: set ANTHROPIC_API_KEY (any value will do for a local server), "
    "or use a scripted model"
)


class Model:
    def __init__(self, agent: Agent, scripted_url: str | None = None) -> None:
        """A scripted server gets a dummy key and no proxy, so the real key is never sent."""
        self.agent = agent
        self.on_send: Callable[[], None] = lambda: None
        silence = agent.request_timeout_ms / 1000
        local: dict[str, Any] = {"verify": False, "trust_env": False} if scripted_url else {}
        try:
            http = anthropic.DefaultAsyncHttpxClient(
                event_hooks={"request": [self._sending]}, **local
            )
            self.client = anthropic.AsyncAnthropic(
                api_key="scripted" if scripted_url else None,
                base_url=scripted_url or agent.base_url,
                max_retries=0,
                timeout=anthropic.Timeout(silence, connect=min(silence, _CONNECT_SECONDS)),
                http_client=http,
            )
        except Exception as error:
            raise TurnclockError(f"cannot set up the model client: {error}") from error
        if (self.client.base_url.port or 0) > _LAST_PORT:
            raise TurnclockError(f"the base URL's port is over {_LAST_PORT}")
        if not (self.client.api_key or self.client.auth_token or self.client.credentials):
            raise TurnclockError(_NO_KEY)

    async def close(self) -> None:
        await self.client.close()

    async def _sending(self, request: object) -> None:
        self.on_send()

    async def stream(
        self, reply: Reply, messages: list[Block], tools: list[Block], now: Callable[[], int]
    ) -> None:
        """Fills in `reply`, also when cancelled. Its span leaves out building the request."""

        def restart_clock() -> None:
            reply.start = now()

        self.on_send = restart_clock
        message = None
        arguments: dict[int, str] = defaultdict(str)
        try:
            async with (
                asyncio.timeout(None) as lingering,
                self.client.messages.stream(**self._request(messages, tools)) as stream,
            ):
                async for event in stream:
                    message = stream.current_message_snapshot
                    if event.type in _OUTPUT_EVENTS and reply.first_token is None:
                        reply.first_token = now()
                    if event.type == "content_block_delta":
                        arguments[event.index] += getattr(event.delta, "partial_json", "")
                    elif event.type == "message_stop":
                        reply.end = now()
                        lingering.reschedule(asyncio.get_running_loop().time() + _DRAIN_SECONDS)
        except Exception as error:  # Broken streams raise much besides the SDK's own errors.
            if not reply.end:
                self._fail(reply, error)
        finally:
            complete, reply.end = bool(reply.end), reply.end or now()
            if message is not None:
                _read_message(reply, message)
        if complete and message is not None:
            _finish(reply, message.stop_reason)
            # The SDK reads unfinished JSON too, dropping the argument that was cut.
            whole = (isinstance(loose_json(text), dict) for text in arguments.values() if text)
            if reply.stop == "toolUse" and not all(whole):
                reply.stop, reply.retryable = "error", True
                reply.error = "a tool call's arguments were cut off"
        elif reply.error is None:
            reply.stop, reply.retryable = "error", True
            reply.error = "the stream ended without message_stop"
            if message is None:
                reply.error += " or any other event; is the URL that of a Messages API?"

    def _request(self, messages: list[Block], tools: list[Block]) -> dict[str, Any]:
        optional = {"system": self.agent.system, "tools": tools}
        return {
            "model": self.agent.model_name,
            "max_tokens": _MAX_TOKENS,
            "messages": messages,
            "cache_control": {"type": "ephemeral"},
            "extra_body": dict(self.agent.params),
            **{key: value for key, value in optional.items() if value},
        }

    def _fail(self, reply: Reply, error: Exception) -> None:
        reply.stop, reply.retryable = "error", True
        if isinstance(error, anthropic.APITimeoutError):
            reply.error = "Request timed out."
        elif isinstance(error, anthropic.APIConnectionError):
            host = self.client.base_url.netloc.decode()
            reply.error = f"Connection error with {host}: {error.__cause__ or error}"
        elif isinstance(error, anthropic.APIStatusError):
            kind = text_field(error.body, "error", "type")
            detail = text_field(error.body, "error", "message") or error.message[:300]
            status = error.status_code
            if status == 200:  # An error event inside the stream.
                status = _FINAL_STREAM_ERRORS.get(kind or "", 0)
            reply.error = f"{status or 'stream cut off by'} {kind or 'error'}: {detail}"
            reply.retryable = not status or is_transient(status)
            reply.retry_after_ms = _retry_after_ms(error.response.headers)
        else:
            reply.error = f"the stream failed: {type(error).__name__}: {error}"[:300]


def _read_message(reply: Reply, message: Any) -> None:
    usage, lifetimes = message.usage, getattr(message.usage, "cache_creation", None)
    counts = {
        "input": getattr(usage, "input_tokens", 0),
        "output": getattr(usage, "output_tokens", 0),
        "cacheRead": getattr(usage, "cache_read_input_tokens", 0),
        "cacheWrite": getattr(usage, "cache_creation_input_tokens", 0),
        "cacheWrite1h": getattr(lifetimes, "ephemeral_1h_input_tokens", 0),
    }
    reply.model = message.model or reply.model
    reply.usage = {kind: count for kind, count in counts.items() if isinstance(count, int)}
    blocks = [block.model_dump(exclude_none=True, warnings=False) for block in message.content]
    reply.content = orjson.loads(clean_json(blocks))
    ids: set[str] = set()
    for number, call in enumerate(reply.calls):  # Some local servers give every call the same id.
        if call.get("id") in ids:
            call["id"] += f"_{number}"
        ids.add(call.get("id", ""))


def _finish(reply: Reply, reason: str | None) -> None:
    reply.raw_stop, reply.stop = reason, ANTHROPIC_STOPS.get(reason, "error")
    if reply.stop == "error":
        reply.error = f"the model stopped with {reason}"
    elif reply.stop == "stop" and reply.calls:
        reply.stop = "toolUse"


def _retry_after_ms(headers: Mapping[str, str]) -> float | None:
    for name, scale in (("retry-after-ms", 1), ("retry-after", 1000)):
        with suppress(KeyError, ValueError):
            if not math.isnan(delay := float(headers[name]) * scale):
                return max(0, delay)
    with suppress(KeyError, ValueError):
        return (
            max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()) * 1000
        )
    return None
