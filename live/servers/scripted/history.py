"""The rules by which the real API refuses a request."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from turnclock.live.servers.protocols.base import Json

_WITHOUT_PREFILL = r"claude-[a-z]+-(?:4[-.][6-9]\b|[5-9])"  # Claude 4.6 and later


def objections(
    request: Mapping[str, Any], thoughts: Mapping[str, str], paused: bool
) -> Iterator[str]:
    """`thoughts` has the text of each thinking block sent so far, by its signature."""
    names = [tool["name"] for tool in request.get("tools", ()) if _is_named(tool)]
    if len(names) != len(set(names)):
        yield "tools: tool names must be unique"
    if not all(re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", name) for name in names):
        yield "tools: a name must be 1 to 128 letters, digits, _ or -"
    if any(
        key in tool.get("input_schema", ())
        for tool in request.get("tools", ())
        for key in ("anyOf", "oneOf", "allOf")
    ):
        yield "tools: input_schema does not support oneOf, allOf, or anyOf at the top level"
    sent = request["messages"]
    if not all(m["content"] or (m is sent[-1] and m["role"] == "assistant") for m in sent):
        yield "messages: a message has empty content"
    turns = merged([message for message in sent if message["content"]])
    if not turns or turns[0][0] != "user":
        yield "messages: the first message must be the user's"
    elif sent[-1]["role"] == "assistant" and not paused:
        yield from _prefill(request["model"], turns[-1][1] if sent[-1]["content"] else [])
    calls: set[str] = set()
    for _, blocks in turns:
        yield from _results(blocks, calls)
        yield from _blocks(blocks, thoughts)
        calls = {block["id"] for block in blocks if block["type"] == "tool_use"}
    if calls:
        yield "messages: a tool_use has no tool_result in the next message"


def _is_named(tool: Json) -> bool:
    """A toolset, such as `mcp_toolset`, has a type and no name."""
    return "name" in tool or tool.get("type") in (None, "custom")


def _prefill(model: str, blocks: list[Json]) -> Iterator[str]:
    if re.search(_WITHOUT_PREFILL, model):
        yield "messages: this model takes no prefill, so the last message must be the user's"
    if any(block.get("text", "")[-1:].isspace() for block in blocks[-1:]):
        yield "messages: a prefill cannot end with white space"


def merged(messages: list[Json]) -> list[tuple[str, list[Json]]]:
    """Neighbouring messages of one role count as one.

    Claude Code adds system messages in between.
    """
    messages = [message for message in messages if message["role"] != "system"]
    return [
        (role, [block for message in group for block in _as_blocks(message["content"])])
        for role, group in groupby(messages, key=lambda message: message["role"])
    ]


def _as_blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _results(blocks: list[Json], calls: set[str]) -> Iterator[str]:
    results = [block for block in blocks if block["type"] == "tool_result"]
    answered = {result["tool_use_id"] for result in results}
    if calls - answered:
        yield "messages: a tool_use has no tool_result in the next message"
    if answered - calls:
        yield "messages: a tool_result has no tool_use in the previous message"
    if blocks[: len(results)] != results:
        yield "messages: tool results must come before any text"
    for result in results:
        if result.get("is_error") and not result.get("content"):
            yield "messages: a tool_result with is_error must have content"
        content = _as_blocks(result.get("content") or [])
        if result.get("is_error") and any(block["type"] != "text" for block in content):
            yield "messages: a tool_result with is_error may hold only text"
        yield from _blocks(content, {})


def _blocks(blocks: list[Json], thoughts: Mapping[str, str]) -> Iterator[str]:
    for block in blocks:
        if block["type"] == "text" and not block["text"].strip():
            yield "messages: a text block is empty"
        # A resumed session holds thinking that an earlier server signed.
        elif block["type"] == "thinking" and (
            not block.get("signature")
            or thoughts.get(block["signature"], block["thinking"]) != block["thinking"]
        ):
            yield "messages: a thinking block was changed or lost its signature"
