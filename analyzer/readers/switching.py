"""OpenTelemetry's standard variables, and what the agents' own switches share."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.readers.agent import Launch, Switches
from turnclock.analyzer.sources.files import read_text
from turnclock.analyzer.sources.untyped import loose_json

_SIGNALS = ("TRACES", "LOGS", "METRICS")
_BATCH_MS = "200"  # A short batch means that a killed process loses little.


def standard_switches(url: str, launch: Launch, protocol: str = "http/protobuf") -> Switches:
    """Each signal's own variables are set too, because they outrank the general ones."""
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_EXPORTER_OTLP_PROTOCOL": protocol}
    for signal in _SIGNALS:
        variables[f"OTEL_{signal}_EXPORTER"] = "none" if signal == "METRICS" else "otlp"
        variables[f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT"] = f"{url}/v1/{signal.lower()}"
        variables[f"OTEL_EXPORTER_OTLP_{signal}_PROTOCOL"] = protocol
    variables |= {"OTEL_BSP_SCHEDULE_DELAY": _BATCH_MS, "OTEL_BLRP_SCHEDULE_DELAY": _BATCH_MS}
    variables["OTEL_TRACES_SAMPLER"] = "always_on"
    switches = Switches(dict(variables))
    if name := own_endpoint(launch.environment):
        switches.clash(diverted(name))
    if launch.environment.get("OTEL_SDK_DISABLED", "").lower() == "true":
        switches.clash("OTEL_SDK_DISABLED is true, so the command may send no telemetry")
    return switches


def own_endpoint(variables: Mapping[str, object]) -> str | None:
    """The variable with which the user already exports to a collector, if there is one."""
    names = (name for name in variables if re.fullmatch(r"OTEL_EXPORTER_OTLP_\w*ENDPOINT", name))
    return next((name for name in names if variables[name]), None)


def diverted(setting: str) -> str:
    return f"{setting} sends telemetry elsewhere; for this run it goes to turnclock instead"


def settings_in(path: Path, parse: Callable[[str], Any] = loose_json) -> dict[str, Any]:
    """An agent's settings file. One that cannot be read is the agent's to complain about."""
    with suppress(TurnclockError, ValueError):
        if isinstance(settings := parse(read_text(path)), dict):
            return settings
    return {}
