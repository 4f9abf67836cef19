"""`turnclock schema`."""

from typing import Annotated, Any, Literal

import typer

from turnclock.cli.streams import emit

NAME = "schema"
Kind = Literal["report", "session", "check", "compare", "result", "eval", "suite", "script"]


def command(
    kind: Annotated[Kind, typer.Argument(help="Which output or input file.")] = "report",
) -> None:
    """Print a JSON Schema."""
    from turnclock.analyzer.output.render.data import indented

    dialect = "https://json-schema.org/draft/2020-12/schema"
    emit(indented({"$schema": dialect, **_schema(kind)}))


def _schema(kind: Kind) -> dict[str, Any]:
    import msgspec

    from turnclock.analyzer.model.report import Report, SessionReport
    from turnclock.analyzer.verdicts.budgets import CheckResult
    from turnclock.analyzer.verdicts.compare.shapes import Comparison
    from turnclock.live.evals.shapes import EvalResult
    from turnclock.live.evals.suite import Suite
    from turnclock.live.runs.result import Result
    from turnclock.live.servers.scripted.script import Script

    if kind in ("suite", "script"):
        return (Suite if kind == "suite" else Script).model_json_schema()
    shapes = {
        "report": Report,
        "session": SessionReport,
        "check": CheckResult,
        "compare": Comparison,
        "result": Result,
        "eval": EvalResult,
    }
    return msgspec.json.schema(shapes[kind])
