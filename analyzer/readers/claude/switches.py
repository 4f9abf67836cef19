"""Switching Claude Code's telemetry on for one process."""

import json
from pathlib import Path
from typing import Any

from turnclock.analyzer.readers.agent import Launch, Switches
from turnclock.analyzer.readers.switching import (
    diverted,
    own_endpoint,
    settings_in,
    standard_switches,
)

_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")


def switches(url: str, launch: Launch) -> Switches:
    ours = standard_switches(url, launch, "http/json")
    ours.variables |= {
        "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
        "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1",  # Without it there are no spans.
        "OTEL_LOGS_EXPORT_INTERVAL": "200",
        "OTEL_TRACES_EXPORT_INTERVAL": "200",
    }
    own = Path(launch.environment.get("CLAUDE_CONFIG_DIR") or launch.home / ".claude")
    project = launch.folder / ".claude"
    files = (own / "settings.json", project / "settings.json", project / "settings.local.json")
    # The `env` of a settings file outranks the process's own, and only --settings outranks that.
    if rivals := [path for path in dict.fromkeys(files) if _overrules(path, ours)]:
        ours.overrules_user = True
        if any(word.partition("=")[0] == "--settings" for word in launch.arguments):
            ours.clash(
                f"{rivals[0]} sets telemetry variables, and turnclock cannot overrule them while "
                "the command has a --settings of its own"
            )
        else:
            ours.arguments = ["--settings", json.dumps({"env": ours.variables})]
            ours.notes += [diverted(str(path)) for path in rivals if own_endpoint(_variables(path))]
    for path in (Path(folder, "managed-settings.json") for folder in _MANAGED):
        if _overrules(path, ours):
            ours.clash(f"{path} sets telemetry variables, which turnclock cannot overrule")
    return ours


def _variables(path: Path) -> dict[str, Any]:
    variables = settings_in(path).get("env")
    return variables if isinstance(variables, dict) else {}


def _overrules(path: Path, ours: Switches) -> bool:
    return any(
        str(value) != ours.variables.get(name, str(value))
        for name, value in _variables(path).items()
    )
