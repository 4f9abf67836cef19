"""Where agents keep their logs."""

import os
from collections.abc import Mapping
from pathlib import Path


def usual_folders(home: Path, environment: Mapping[str, str]) -> list[Path]:
    """Every folder to look in, whether or not it exists."""

    def folder(variable: str, default: Path) -> Path:
        value = environment.get(variable)
        return Path(os.path.expanduser(value)) if value else default

    pi = folder("PI_CODING_AGENT_DIR", home / ".pi" / "agent")
    codex = folder("CODEX_HOME", home / ".codex")
    return [
        folder("PI_CODING_AGENT_SESSION_DIR", pi / "sessions"),
        home / ".studio" / "sessions",
        home / ".omp" / "agent" / "sessions",
        *sorted((folder("OPENCLAW_STATE_DIR", home / ".openclaw") / "agents").glob("*/sessions")),
        folder("CLAUDE_CONFIG_DIR", home / ".claude") / "projects",
        codex / "sessions",
        codex / "archived_sessions",
        folder("GEMINI_CLI_HOME", home) / ".gemini" / "tmp",
    ]
