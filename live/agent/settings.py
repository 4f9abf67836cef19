"""An agent's settings, one task for it, and how its run ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.sources.files import read_text
from turnclock.analyzer.wording.units import duration

if TYPE_CHECKING:
    from turnclock.live.agent.tools.mcp_servers import Server
    from turnclock.live.servers.scripted.script import Recording, Script

DEFAULT_MODEL = "claude-sonnet-5-5"
SCRIPTED_MODEL = "scripted"
BUILT_IN_TOOLS = ("bash", "read", "write", "edit")
TIMEOUT_MS = 1_200_000
REQUEST_TIMEOUT_MS = 300_000
MAX_REQUESTS = 100
MAX_RETRIES = 4
MAX_OUTPUT_CHARS = 50_000
_OWN_PARAMETERS = ("model", "messages", "system", "tools", "stream")


@dataclass(slots=True, frozen=True)
class AgentSettings:
    model: str | None = None
    system: str | None = None
    base_url: str | None = None
    script: "Script | None" = None
    params: Mapping[str, Any] = field(default_factory=dict)
    tools: Sequence[str] = BUILT_IN_TOOLS
    mcp_servers: Mapping[str, "Server"] = field(default_factory=dict)
    shell: Sequence[str] = ()
    max_requests: int = MAX_REQUESTS
    max_retries: int = MAX_RETRIES
    max_output_chars: int = MAX_OUTPUT_CHARS
    request_timeout_ms: float = REQUEST_TIMEOUT_MS

    def __post_init__(self) -> None:
        if self.script and self.base_url:
            raise TurnclockError("a script is served by turnclock itself; drop it or the base URL")
        if self.base_url is not None and not self.base_url.startswith(("http://", "https://")):
            raise TurnclockError(
                f"the base URL {self.base_url!r} must start with http:// or https://"
            )
        if taken := [name for name in _OWN_PARAMETERS if name in self.params]:
            raise TurnclockError(f"turnclock sets the request parameter {taken[0]!r} itself")

    def for_whole_script(self) -> "AgentSettings":
        """A saved session may be longer than the default limits allow."""
        steps = len(self.script.replies) if self.script and self.recording else 0
        limits = {"max_requests": MAX_REQUESTS, "max_retries": MAX_RETRIES}
        raised: Any = {k: max(n, steps) for k, n in limits.items() if getattr(self, k) == n}
        return replace(self, **raised)

    @property
    def recording(self) -> "Recording | None":
        """Set if the script was made from a saved session."""
        return self.script.recording if self.script else None

    @property
    def model_name(self) -> str:
        recorded = self.recording.model if self.recording else None
        return self.model or recorded or (SCRIPTED_MODEL if self.script else DEFAULT_MODEL)


@dataclass(slots=True, frozen=True)
class Task:
    prompts: Sequence[str]
    workspace: Path
    environment: Mapping[str, str]
    """For the tools."""
    answers: Sequence[str] | None = None
    timeout_ms: float = TIMEOUT_MS
    repeat: int = 1

    def __post_init__(self) -> None:
        if not all(prompt.strip() for prompt in self.prompts):
            raise TurnclockError("a prompt is empty")


def system_file(value: str, folder: Path) -> Path | None:
    """A system prompt is given as its text, or as one word that names a file."""
    path = folder / value
    if len(value) > 250 or "\n" in value or "\0" in value:
        return None
    looks_like_path = " " not in value and (path.suffix in (".md", ".txt") or "/" in value)
    return path if looks_like_path or path.is_file() else None


def system_prompt(value: str | None, folder: Path) -> str | None:
    path = value and system_file(value, folder)
    return read_text(path) if path else value


@dataclass(slots=True)
class RunEnd:
    """What the log alone does not say about how a run ended."""

    error: str | None = None
    timed_out: bool = False
    detail: str = ""

    @classmethod
    def out_of_time(cls, limit_ms: float) -> "RunEnd":
        return cls(f"timed out after {duration(limit_ms)}", timed_out=True)
