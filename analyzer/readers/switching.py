"""OpenTelemetry's standard variables, and what the agents' own switches share."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.readers.agent import Launch, Switches
from turnclock.analyzer.sources.files import read_text
from turnclock.analyzer.sources.untyped import loose_json

_SIGNALS = ("TRACES", "LOGS", "METRICS")
# A short batch means that a killed process loses little.
_SHORT_BATCHES = {"OTEL_BSP_SCHEDULE_DELAY": "200", "OTEL_BLRP_SCHEDULE_DELAY": "200"}


def standard_switches(url: str, launch: Launch, protocol: str = "http/protobuf") -> Switches:
    """Each signal's own variables are set too, because they outrank the general ones."""
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_EXPORTER_OTLP_PROTOCOL": protocol}
    for signal in _SIGNALS:
        variables[f"OTEL_{signal}_EXPORTER"] = "none" if signal == "METRICS" else "otlp"
        variables[f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT"] = f"{url}/v1/{signal.lower()}"
        variables[f"OTEL_EXPORTER_OTLP_{signal}_PROTOCOL"] = protocol
    variables |= _SHORT_BATCHES
    variables["OTEL_TRACES_SAMPLER"] = "always_on"
    switches = Switches(dict(variables))
    if name := own_endpoint(launch.environment):
        switches.clash(diverted(name))
    if launch.environment.get("OTEL_SDK_DISABLED", "").lower() == "true":
        switches.clash("OTEL_SDK_DISABLED is true, so the command may send no telemetry")
    return switches


def gemini_switches(prefix: str, url: str, launch: Launch, folders: Iterable[Path]) -> Switches:
    """The variables of Gemini CLI and its forks. `folders` may hold a `settings.json`."""
    settings = {"ENABLED": "true", "TARGET": "local", "OTLP_PROTOCOL": "http", "OTLP_ENDPOINT": url}
    settings["LOG_PROMPTS"] = str(launch.keep_text).lower()
    settings["OUTFILE"] = ""  # A file in the settings would take the whole export.
    ours = Switches({f"{prefix}_TELEMETRY_{name}": value for name, value in settings.items()})
    ours.variables |= _SHORT_BATCHES
    for path in dict.fromkeys(folder / "settings.json" for folder in folders):
        if isinstance(own := settings_in(path).get("telemetry"), dict) and own.get("enabled"):
            ours.clash(diverted(str(path)))
    names = (f"{prefix}_TELEMETRY_{name}" for name in ("OTLP_ENDPOINT", "OUTFILE"))
    for name in (*names, "OTEL_EXPORTER_OTLP_ENDPOINT"):
        if launch.environment.get(name):
            ours.clash(diverted(name))
    return ours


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
