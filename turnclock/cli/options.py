"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from turnclock.analyzer.output.render import OutputFormat

SAMPLE_LOG = Path(__file__).parent.parent / "samples" / "bakery.jsonl"
SAMPLE_SCRIPT = SAMPLE_LOG.with_suffix(".yaml")
_WHEN = "A month, a date, or a span back from now such as 7d."

Paths = Annotated[
    list[str],
    typer.Argument(
        metavar="PATH...", help="Logs, saved reports, folders or a session's id; - is stdin."
    ),
]
Format = Annotated[
    OutputFormat,
    typer.Option(
        "--format",
        metavar="FORMAT",
        help="For stdout: text, json, jsonl, markdown or html; for verdicts also junit or github.",
    ),
]
Files = Annotated[
    list[Path] | None,
    typer.Option(
        "-o",
        "--output",
        metavar="FILE",
        help="Also write this file: .txt, .json, .jsonl, .md, .html or .xml (JUnit). Repeatable.",
    ),
]
Redact = Annotated[bool, typer.Option("--redact", help="Remove paths and conversation text.")]
From = Annotated[
    str | None,
    typer.Option("--from", metavar="FORMAT", help="Overrule detection of the log format."),
]
IncludeCopied = Annotated[
    bool, typer.Option("--include-copied", help="Keep history that a fork or resume copied.")
]
ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "--config", metavar="FILE", help="Budgets and prices. [default: nearest turnclock.toml]"
    ),
]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Neither use nor fill the cache.")]
Pace = Annotated[
    float,
    typer.Option(
        min=0, max=1000, metavar="N", help="Multiplies a script's delays; 0 removes them."
    ),
]
Yes = Annotated[
    bool, typer.Option("--yes", help="Run the calls in a saved session without asking.")
]
Port = Annotated[
    int, typer.Option(min=0, max=65535, metavar="N", help="On 127.0.0.1. [default: a free one]")
]
FailOn = Annotated[
    list[str] | None,
    typer.Option(
        "--fail-on",
        metavar="NAME=RISE",
        help="Exit 1 on a regression, such as tokens=+10% or pass-rate=-10%. Repeatable.",
    ),
]
NoiseFloor = Annotated[
    list[str] | None,
    typer.Option(
        "--noise-floor",
        metavar="[NAME=]AMOUNT",
        help="A smaller difference is no change. [default: 50ms for times, else 0]",
    ),
]
Limits = Annotated[
    list[str] | None,
    typer.Option(
        "--max",
        metavar="NAME=LIMIT",
        help="A budget, such as peak-context=150k or p95:request-time=30s. Repeatable.",
    ),
]
Allow = Annotated[
    list[str] | None,
    typer.Option(
        "--allow", metavar="REASON", help="Accept a doubt, for all budgets or as REASON:BUDGET."
    ),
]


class Shared(NamedTuple):
    """Which sessions a command reads, and how. `with_shared_options` makes each field an option."""

    last: Annotated[bool, typer.Option("--last", help="Only the newest session.")] = False
    since: Annotated[str | None, typer.Option("--since", metavar="WHEN", help=_WHEN)] = None
    until: Annotated[str | None, typer.Option("--until", metavar="WHEN", help=_WHEN)] = None
    agents: Annotated[
        list[str] | None,
        typer.Option("--agent", metavar="NAME", help="An agent, such as claude-code or codex."),
    ] = None
    projects: Annotated[
        list[str] | None,
        typer.Option("--project", metavar="TEXT", help="Part of the working folder's path."),
    ] = None
    models: Annotated[
        list[str] | None, typer.Option("--model", metavar="TEXT", help="Part of a model's name.")
    ] = None
    forced: From = None
    redact: Redact = False
    config: ConfigFile = None
    jobs: Annotated[
        int | None,
        typer.Option("-j", "--jobs", min=1, metavar="N", help="Processes. [default: all cores]"),
    ] = None
    no_cache: NoCache = False


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer the fields of `Shared` in the place of the command's parameter `shared`."""
    own = [p for p in signature(command).parameters.values() if p.name != "shared"]

    @wraps(command)
    def wrapper(**values: Any) -> None:
        shared = Shared(*(values.pop(name) for name in Shared._fields))
        command(**values, shared=shared)

    parameters = [*own, *signature(Shared).parameters.values()]
    wrapper.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
