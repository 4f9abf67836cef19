"""`turnclock schema`."""

from typing import Annotated, Literal

import typer

from turnclock.cli.streams import emit

Kind = Literal["report", "session", "top", "check", "compare", "result", "eval", "suite", "script"]


def command(
    kind: Annotated[Kind, typer.Argument(help="Which output or input file.")] = "report",
) -> None:
    """Print a JSON Schema."""
    from turnclock.analyzer.metrics import steps
    from turnclock.analyzer.model import report, running, session
    from turnclock.analyzer.output.json_schema import json_schema
    from turnclock.analyzer.output.render.data import indented
    from turnclock.analyzer.verdicts import shapes as checks
    from turnclock.analyzer.verdicts.compare import shapes as comparisons
    from turnclock.live.agent.tools import mcp_servers
    from turnclock.live.evals import check_specs, suite
    from turnclock.live.evals import shapes as evals
    from turnclock.live.runs import shapes as runs
    from turnclock.live.servers.scripted import script

    shapes: dict[Kind, type] = {
        "report": report.Report,
        "session": report.SessionReport,
        "top": running.Frame,
        "check": checks.CheckResult,
        "compare": comparisons.Comparison,
        "result": runs.Result,
        "eval": evals.EvalResult,
        "suite": suite.Suite,
        "script": script.Script,
    }
    outputs = (session, report, running, steps, checks, comparisons, runs, evals)
    emit(indented(json_schema(shapes[kind], (*outputs, suite, check_specs, script, mcp_servers))))
