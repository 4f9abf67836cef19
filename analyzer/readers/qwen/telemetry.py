"""Qwen Code's own telemetry, as 0.24 sends it. The HTTP spans below a request are its attempts."""

from pathlib import Path
from typing import Any

from turnclock.analyzer.readers.agent import Launch, Switches
from turnclock.analyzer.readers.observing import FAILURE, has_failed
from turnclock.analyzer.readers.otel.agent_traces import PARENT, trace_rules
from turnclock.analyzer.readers.otel.dialects import ASIDE, FINISH
from turnclock.analyzer.readers.qwen.records import agent_in
from turnclock.analyzer.readers.switching import gemini_switches
from turnclock.analyzer.sources.otlp import Signal

NAME = "qwen-code-telemetry"


def _switches(url: str, launch: Launch) -> Switches:
    home = Path(launch.environment.get("QWEN_HOME") or launch.home / ".qwen")
    ours = gemini_switches("QWEN", url, launch, (home, launch.folder / ".qwen"))
    for signal in ("traces", "logs"):  # A signal's own endpoint outranks the general one.
        ours.variables[f"QWEN_TELEMETRY_OTLP_{signal.upper()}_ENDPOINT"] = f"{url}/v1/{signal}"
    return ours


def _facts(span: Signal) -> dict[str, Any]:
    """A reply without a finish reason was cut off, although its span has no error."""
    is_cut = "gen_ai.response.id" in span.attributes and FINISH not in span.attributes
    return _owner(span) | ({FAILURE: "connection"} if is_cut and not has_failed(span) else {})


def _owner(span: Signal) -> dict[str, Any]:
    """Every span carries the id of the main session. The id of its prompt says whose it is."""
    prompt = span.text("qwen-code.prompt_id")
    subagent = span.text("qwen-code.subagent.id")
    if prompt and span.text("llm_request.context") == "subagent":
        subagent = agent_in(prompt)
    if subagent:
        return {"gen_ai.conversation.id": subagent, PARENT: span.text("session.id")}
    return {ASIDE: True} if prompt and "########" not in prompt else {}


RULES = trace_rules(NAME, "qwen-code", _switches, _facts)
