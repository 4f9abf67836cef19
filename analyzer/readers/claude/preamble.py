"""The parts of the starting prompt that Claude Code logs as attachments (seen from 2.1.98 on)."""

import re
from contextlib import suppress

import msgspec

from turnclock.analyzer.model.session import Session
from turnclock.analyzer.readers.claude.records import Activity
from turnclock.analyzer.sources.secrets import masked

_PARTS = {"skill_listing": "skills", "hook_additional_context": "text from hooks"}
_decode_texts = msgspec.json.Decoder(list[str]).decode


def note_part(session: Session, data: Activity) -> None:
    """A JSON text's size stands in for its characters, which spares decoding it."""
    if data.type == "instructions":
        _add(session.preamble, "instructions", len(data.files))
    elif data.type in _PARTS:
        _add(session.preamble, _PARTS[data.type], len(data.content))
    with suppress(msgspec.DecodeError):
        if data.type == "deferred_tools_delta":  # Only their names are sent, until they are used.
            for name in _decode_texts(data.addedNames):
                if name.startswith("mcp__"):
                    _add(session.servers, masked(name.split("__")[1]), len(name))
        elif data.type == "mcp_instructions_delta":
            names, texts = _decode_texts(data.addedNames), _decode_texts(data.addedBlocks)
            for name, text in zip(names, texts, strict=False):
                # In a tool's name, the server's has only these characters.
                _add(
                    session.servers, re.sub(r"[^\w-]", "_", masked(name), flags=re.ASCII), len(text)
                )


def _add(sizes: dict[str, int], name: str, chars: int) -> None:
    sizes[name] = sizes.get(name, 0) + chars
