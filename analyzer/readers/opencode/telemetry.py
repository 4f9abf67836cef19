"""OpenCode's own telemetry. 1.19 sends the Vercel AI SDK's spans, and 2.2 none of any use."""

import json
from typing import Any

from msgspec.structs import replace

from turnclock.analyzer.readers.agent import Launch, Switches
from turnclock.analyzer.readers.excerpts import asks_for_title
from turnclock.analyzer.readers.opencode.thread import SECOND
from turnclock.analyzer.readers.otel.agent_traces import PARENT, trace_rules
from turnclock.analyzer.readers.otel.dialects import ASIDE, role_of
from turnclock.analyzer.readers.switching import standard_switches
from turnclock.analyzer.sources.otlp import Signal
from turnclock.analyzer.sources.untyped import loose_json

NAME = "opencode-telemetry"
_SETTINGS = "OPENCODE_CONFIG_CONTENT"
"""It holds settings that are laid over those in the user's files."""


def _switches(url: str, launch: Launch) -> Switches:
    ours = standard_switches(url, launch)
    # `opencode run` exits moments after its last reply, without sending what is left.
    ours.variables["OTEL_BSP_SCHEDULE_DELAY"] = "1"
    own = loose_json(launch.environment.get(_SETTINGS) or "{}")
    if isinstance(own, dict) and isinstance(tried := own.get("experimental", {}), dict):
        tried = {"experimental": tried | {"openTelemetry": True}}
        ours.variables[_SETTINGS] = json.dumps(own | tried)
    else:
        ours.clash(f"{_SETTINGS} is not plain JSON, so set experimental.openTelemetry in it")
    return ours


def _facts(span: Signal) -> dict[str, Any]:
    parent = span.text("ai.request.headers.x-parent-session-id")
    is_aside = asks_for_title(span.text("ai.prompt.messages") or "")
    return {name: value for name, value in ((PARENT, parent), (ASIDE, is_aside)) if value}


def _is_used(span: Signal) -> bool:
    """The SDK is called anew for each request, so its outer span is no turn."""
    return role_of(span) in ("request", "call")


RULES = replace(
    trace_rules(NAME, "opencode", _switches, _facts, _is_used), silent_formats=(SECOND,)
)
