"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from turnclock.analyzer.output.render import OutputFormat

SAMPLE = "bakery.jsonl"

Paths = Annotated[
    list[str], typer.Argument(metavar="PATH...", help="Logs or folders of logs; - is stdin.")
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
Jobs = Annotated[
    int | None,
    typer.Option("-j", "--jobs", min=1, metavar="N", help="Processes. [default: all cores]"),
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
    bool, typer.Option("--yes", help="Run the commands in another agent's saved session.")
]
Port = Annotated[
    int, typer.Option(min=0, max=65535, metavar="N", help="On 127.0.0.1. [default: a free one]")
]
_WHEN = "A date, or a span back from now such as 7d."
Last = Annotated[bool, typer.Option("--last", help="Only the newest session.")]
Since = Annotated[str | None, typer.Option("--since", metavar="WHEN", help=_WHEN)]
Until = Annotated[str | None, typer.Option("--until", metavar="WHEN", help=_WHEN)]
Agents = Annotated[
    list[str] | None,
    typer.Option("--agent", metavar="NAME", help="An agent, such as claude-code or codex."),
]
Projects = Annotated[
    list[str] | None,
    typer.Option("--project", metavar="TEXT", help="Part of the working folder's path."),
]
Models = Annotated[
    list[str] | None, typer.Option("--model", metavar="TEXT", help="Part of a model's name.")
]
FailOn = Annotated[
    list[str] | None,
    typer.Option(
        "--fail-on",
        metavar="NAME=RISE",
        help="Exit 1 on a regression, such as tokens=+10% or pass-rate=-10%. Repeatable.",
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


def sample(name: str) -> Path:
    """A wheel carries the samples inside the package; a checkout has them at its root."""
    package = Path(__file__).parent.parent
    places = (package / "samples", package.parent / "sample_sessions", package.parent / "examples")
    return next((place / name for place in places if (place / name).exists()), places[0] / name)
