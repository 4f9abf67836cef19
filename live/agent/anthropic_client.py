"""The model client for the Messages API: the anthropic SDK, with its own retries turned off."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from typing import Any

import anthropic
import orjson

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.readers.providers import ANTHROPIC_STOPS
from turnclock.analyzer.sources.salvage import clean_json
from turnclock.analyzer.sources.untyped import loose_json, text_field
from turnclock.live.agent.settings import AgentSettings
from turnclock.live.conversation.messages import (
    Message,
    Opaque,
    Reply,
    ReplyPart,
    RequestError,
    Text,
    Thinking,
    ToolOffer,
    ToolUse,
    is_retried,
    stated_error,
)
from turnclock.live.servers.protocols.messages import block_of, usage_in

_MAX_TOKENS = 16_000
_CONNECT_SECONDS = 10
_SHOULD_RETRY = {"true": True, "false": False}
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


class AnthropicClient:
    def __init__(self, agent: AgentSettings, scripted_url: str | None = None) -> None:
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

    async def aclose(self) -> None:
        await self.client.close()

    async def _sending(self, request: object) -> None:
        self.on_send()

    async def stream(
        self,
        reply: Reply,
        messages: Sequence[Message],
        tools: Sequence[ToolOffer],
        now: Callable[[], int],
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
                reply.fail(self._error(error))
        finally:
            complete, reply.end = bool(reply.end), reply.end or now()
            if message is not None:
                _read_message(reply, message)
        if complete and message is not None:
            _finish(reply, message.stop_reason)
            # The SDK reads unfinished JSON too, dropping the argument that was cut.
            whole = (isinstance(loose_json(text), dict) for text in arguments.values() if text)
            if reply.stop == "toolUse" and not all(whole):
                reply.fail(RequestError("a tool call's arguments were cut off", "connection"))
        elif reply.error is None:
            hint = "" if message else " or any other event; is the URL that of a Messages API?"
            reply.fail(RequestError(f"the stream ended without message_stop{hint}", "connection"))

    def _request(self, messages: Sequence[Message], tools: Sequence[ToolOffer]) -> dict[str, Any]:
        offers = [
            {"name": t.name, "description": t.description, "input_schema": t.schema} for t in tools
        ]
        optional = {"system": self.agent.system, "tools": offers}
        return {
            "model": self.agent.model_name,
            "max_tokens": _MAX_TOKENS,
            "messages": [{"role": m.role, "content": [*map(block_of, m.parts)]} for m in messages],
            "cache_control": {"type": "ephemeral"},
            "extra_body": dict(self.agent.params),
            **{key: value for key, value in optional.items() if value},
        }

    def _error(self, error: Exception) -> RequestError:
        if isinstance(error, anthropic.APITimeoutError):
            return RequestError("Request timed out.", "timeout")
        if isinstance(error, anthropic.APIConnectionError):
            host, why = self.client.base_url.netloc.decode(), error.__cause__ or error
            return RequestError(f"Connection error with {host}: {why}", "connection")
        if not isinstance(error, anthropic.APIStatusError):
            text = f"the stream failed: {type(error).__name__}: {error}"[:300]
            return RequestError(
                text, "timeout" if "Timeout" in type(error).__name__ else "connection"
            )
        kind = text_field(error.body, "error", "type")
        said = text_field(error.body, "error", "message") or error.message[:300]
        in_stream = error.status_code == 200
        status = _FINAL_STREAM_ERRORS.get(kind or "") if in_stream else error.status_code
        told = stated_error(error.body, said, status)
        retryable = not status or is_retried(status)
        retryable = _SHOULD_RETRY.get(error.response.headers.get("x-should-retry", ""), retryable)
        delay = _retry_after_ms(error.response.headers)
        return replace(told, retryable=retryable, retry_after_ms=delay)


def _part(block: dict[str, Any], earlier: list[ToolUse]) -> ReplyPart:
    match block.get("type"):
        case "text":
            return Text(block.get("text", ""))
        case "thinking":
            return Thinking(block.get("thinking", ""), block.get("signature", ""))
        case "redacted_thinking":
            return Thinking("", block.get("data", ""), redacted=True)
        case "tool_use":
            call_id = block.get("id", "")
            if any(call.id == call_id for call in earlier):
                call_id += f"_{len(earlier)}"  # Some local servers give every call the same id.
            return ToolUse(call_id, block.get("name", ""), block.get("input", {}))
    return Opaque(block)


def _read_message(reply: Reply, message: Any) -> None:
    reply.id, reply.model = message.id, message.model or reply.model
    # A compatible server may send no usage, or an odd one.
    with suppress(AttributeError, ValueError):
        reply.usage = usage_in(message.usage.model_dump(warnings=False))
    blocks = [block.model_dump(exclude_none=True, warnings=False) for block in message.content]
    for block in orjson.loads(clean_json(blocks)):
        reply.parts.append(_part(block, reply.calls))


def _finish(reply: Reply, reason: str | None) -> None:
    reply.raw_stop, reply.stop = reason, ANTHROPIC_STOPS.get(reason, "error")
    reply.paused = reason == "pause_turn"
    reply.overflowed = reason == "model_context_window_exceeded"
    reply.finish()


def _retry_after_ms(headers: Mapping[str, str]) -> float | None:
    for name, scale in (("retry-after-ms", 1), ("retry-after", 1000)):
        with suppress(KeyError, ValueError):
            if not math.isnan(delay := float(headers[name]) * scale):
                return max(0, delay)
    with suppress(KeyError, ValueError):
        due = parsedate_to_datetime(headers["retry-after"]).timestamp()
        return max(0, due - time.time()) * 1000
    return None
