"""The GenAI conventions, OpenInference, OpenLLMetry and the Vercel AI SDK's spans, read as one.

`facts` gives a span's meaning under the GenAI conventions' names, and under `turnclock.*` where
they have none. Those are all that the reader uses, so they are all that `record` has to store.
"""

import re
from typing import Any, Literal

from turnclock.analyzer.readers.observing import FAILURE, STATUS
from turnclock.analyzer.readers.providers import classify
from turnclock.analyzer.sources.otlp import Signal
from turnclock.analyzer.sources.salvage import clean_json
from turnclock.analyzer.sources.untyped import loose_json, text_field

Role = Literal["request", "call", "agent", "chain", "http", "extra", "other"]
"""A chain is a wrapper or a node of a graph. An `http` span is one attempt at a request."""
ROLE, HAS_TEXT, CALLS_MADE = "turnclock.role", "turnclock.has_text", "turnclock.tool_calls"
OUTPUT_CHARS, FINISH = "turnclock.output_chars", "gen_ai.response.finish_reasons"
ONE_ATTEMPT = "turnclock.one_attempt"
"""It marks a request whose span cannot hold a retry."""
ASIDE = "turnclock.aside"
"""It marks a request beside the conversation, such as one for a title."""
_VERCEL = "ai.operationId"

_ROLES: dict[str, dict[str, Role]] = {
    "gen_ai.operation.name": {
        **dict.fromkeys(("chat", "generate_content", "text_completion", "llm_call"), "request"),
        **dict.fromkeys(("execute_tool", "tool_call"), "call"),
        **dict.fromkeys(("invoke_agent", "agent_call"), "agent"),
        "invoke_workflow": "chain",
    },
    "openinference.span.kind": {
        "llm": "request",
        "tool": "call",
        "agent": "agent",
        "chain": "chain",
    },
    _VERCEL: {
        **dict.fromkeys(("ai.streamtext.dostream", "ai.streamobject.dostream"), "request"),
        **dict.fromkeys(("ai.generatetext.dogenerate", "ai.generateobject.dogenerate"), "request"),
        **dict.fromkeys(("ai.streamtext", "ai.streamobject"), "agent"),
        **dict.fromkeys(("ai.generatetext", "ai.generateobject"), "agent"),
        "ai.toolcall": "call",
    },
    "llm.request.type": {"chat": "request", "completion": "request"},
    "traceloop.span.kind": {"tool": "call", "agent": "agent", "workflow": "chain"},
}
_SPELLINGS = {
    "gen_ai.conversation.id": (
        "session.id",
        "traceloop.association.properties.session_id",
        "ai.telemetry.metadata.sessionId",
    ),
    "gen_ai.request.model": ("llm.model_name",),
    "gen_ai.response.model": (),
    "gen_ai.response.id": (),
    "gen_ai.response.time_to_first_chunk": (),
    "gen_ai.agent.name": ("agent.name",),
    "gen_ai.tool.name": ("tool.name", "ai.toolCall.name"),
    "gen_ai.tool.call.id": ("gen_ai.tool.call_id", "tool_call.id", "tool.id", "ai.toolCall.id"),
    "gen_ai.usage.input_tokens": ("gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    "gen_ai.usage.output_tokens": ("gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    "gen_ai.usage.reasoning.output_tokens": (
        "gen_ai.usage.reasoning_tokens",
        "ai.usage.reasoningTokens",
        "llm.token_count.completion_details.reasoning",
    ),
    "gen_ai.usage.cache_read.input_tokens": (
        "gen_ai.usage.cache_read_input_tokens",
        "gen_ai.usage.input_tokens.cached",
        "gen_ai.usage.cached_tokens",
        "ai.usage.cachedInputTokens",
        "gen_ai.usage.details.cache_read_tokens",
        "llm.token_count.prompt_details.cache_read",
    ),
    "gen_ai.usage.cache_write.input_tokens": (
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
        "gen_ai.usage.cache_write_input_tokens",
        "gen_ai.usage.input_tokens.cache_write",
        "gen_ai.usage.details.cache_write_tokens",
        "ai.usage.inputTokenDetails.cacheWriteTokens",
        "llm.token_count.prompt_details.cache_write",
    ),
    "anthropic.usage.cache_creation.ephemeral_1h_input_tokens": (),
    "openai.response.service_tier": ("gen_ai.openai.response.service_tier",),
    "http.request.resend_count": (),
    STATUS: ("http.status_code",),
}
ATTRIBUTES = frozenset([*_SPELLINGS, FINISH, "gen_ai.operation.name"])
TEXT_PREFIXES = (
    *("gen_ai.input.", "gen_ai.output.", "gen_ai.prompt", "gen_ai.completion", "gen_ai.system_"),
    *("gen_ai.tool.call.", "llm.input_messages", "llm.output_messages", "input.", "output."),
    *("traceloop.entity.", "ai.prompt", "ai.response.text", "ai.toolCall."),
)
_MODEL_PATH = r"(?i)/(completions|messages|responses|chat|converse|invoke)\b|generateContent"
_FLAT_OUTPUT = re.compile(r"(llm\.output_messages|gen_ai\.completion)\.\d+\.(.*)")


def facts(span: Signal) -> dict[str, Any]:
    role = role_of(span)
    found: dict[str, Any] = {ROLE: role}
    for name, spellings in _SPELLINGS.items():
        found[name] = next(
            (v for k in (name, *spellings) if (v := span.attributes.get(k)) is not None), None
        )
    if role == "request":
        found |= _reply(span) | (_vercel_request(span) if _VERCEL in span.attributes else {})
    elif role == "call":
        result = result_of(span)
        found["gen_ai.tool.name"] = found["gen_ai.tool.name"] or span.text("traceloop.entity.name")
        found[OUTPUT_CHARS] = None if result is None else len(result)
    elif role == "http" and (status := span.count(STATUS, "http.status_code") or 0) >= 400:
        found[FAILURE] = classify(None, status)[0]
    return {name: value for name, value in found.items() if value is not None}


def role_of(span: Signal) -> str:
    if "turnclock.span" in span.attributes:
        return "extra"
    if stored := span.text(ROLE):
        return stored
    for key, roles in _ROLES.items():
        if role := roles.get((span.text(key) or "").lower()):
            # OpenInference calls any node of a graph an agent if its name has that word.
            is_node = text_field(loose_json(span.text("metadata") or ""), "langgraph_node")
            return "chain" if role == "agent" and is_node else role
    url = span.text("url.full", "http.url", "url.path")
    is_post = span.text("http.request.method", "http.method") == "POST"
    return "http" if is_post and (url is None or re.search(_MODEL_PATH, url)) else "other"


def _reply(span: Signal) -> dict[str, Any]:
    """Content is opt-in, so what a reply held is often unknown."""
    texts, calls, reason = _nested_output(span) or _flat_output(span) or (None, None, None)
    stated = span.attributes.get(FINISH)
    stated = stated[0] if isinstance(stated, list) and stated else stated
    reason = (
        span.text("anthropic.message.stop_reason")
        or stated
        or span.text("llm.finish_reason")
        or reason
    )
    return {
        FINISH: [str(reason)] if reason else None,
        HAS_TEXT: None if texts is None else any(text and text.strip() for text in texts),
        CALLS_MADE: calls,
    }


def _vercel_request(span: Signal) -> dict[str, Any]:
    """Version 7 of the SDK retries inside one span, unless retries are switched off.

    Its `msToFirstChunk` is no first-token time, since the first chunk is the reply's metadata.
    """
    found: dict[str, Any] = {ONE_ATTEMPT: True} if span.count("ai.settings.maxRetries") == 0 else {}
    if (said := span.text("ai.response.text", "ai.response.object")) is not None:
        calls = loose_json(span.text("ai.response.toolCalls") or "[]")
        found |= {HAS_TEXT: bool(said.strip()), CALLS_MADE: isinstance(calls, list) and len(calls)}
    return found


_Output = tuple[list[str | None], int, str | None]
"""A reply's texts, the number of its tool calls, and its finish reason."""


def _nested_output(span: Signal) -> _Output | None:
    messages = span.attributes.get("gen_ai.output.messages")
    messages = loose_json(messages) if isinstance(messages, str) else messages
    if not isinstance(messages, list):
        return None
    lists = [message.get("parts") for message in messages if isinstance(message, dict)]
    parts = [part for listed in lists if isinstance(listed, list) for part in listed]
    texts = [text_field(part, "content") for part in parts if text_field(part, "type") == "text"]
    reason = next(filter(None, (text_field(m, "finish_reason") for m in messages)), None)
    # With content switched off, pydantic-ai still lists the parts, but without their text.
    if None in texts or (messages and not any(isinstance(listed, list) for listed in lists)):
        texts = ["text that was left out"]
    return texts, sum(text_field(part, "type") == "tool_call" for part in parts), reason


def _flat_output(span: Signal) -> _Output | None:
    """OpenInference and older OpenLLMetry spell a reply out with one attribute for each field."""
    fields = {m[2]: span.text(key) for key in span.attributes if (m := _FLAT_OUTPUT.match(key))}
    if not fields:
        return None
    calls = {m[1] for name in fields if (m := re.search(r"tool_calls\.(\d+)", name))}
    thoughts = [
        n.removesuffix("type")
        for n, kind in fields.items()
        if n.endswith(".type") and kind == "reasoning"
    ]
    said = (
        n
        for n in fields
        if re.search(r"(^|\.)(content|text)$", n) and not n.startswith(tuple(thoughts))
    )
    return [fields[name] for name in said], len(calls), fields.get("finish_reason")


def result_of(span: Signal) -> str | None:
    """What the model was given. LangChain wraps that in a message, and tracers wrap it again."""
    keys = (
        "gen_ai.tool.call.result",
        "output.value",
        "traceloop.entity.output",
        "ai.toolCall.result",
    )
    result = next(
        (span.attributes[key] for key in keys if span.attributes.get(key) is not None), None
    )
    if result is None or result == "__REDACTED__":
        return None
    value = loose_json(result) if isinstance(result, str) else result
    if isinstance(value, dict) and value.keys() == {"output", "kwargs"}:
        result = value = value["output"]
    for inner in (value.get("kwargs"), value.get("data"), value) if isinstance(value, dict) else ():
        if isinstance(inner, dict) and "tool_call_id" in inner and "content" in inner:
            result = inner["content"]
            if isinstance(result, list):
                result = "".join(
                    text_field(block) or text_field(block, "text") or "" for block in result
                )
            break
    return result if isinstance(result, str) else clean_json(result).decode()
