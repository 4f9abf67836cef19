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
    from analyzer.render.data import indented

    dialect = "https://json-schema.org/draft/2020-12/schema"
    emit(indented({"$schema": dialect, **_schema(kind)}))


def _schema(kind: Kind) -> dict[str, Any]:
    import msgspec

    from analyzer.compare.shapes import Comparison
    from analyzer.gates import CheckResult
    from analyzer.schema import Report, SessionReport
    from live.evals.shapes import EvalResult
    from live.evals.suite import Suite
    from live.result import Result
    from live.scripted.script import Script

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
