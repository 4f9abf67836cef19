"""`turnclock compare`."""

from dataclasses import replace
from typing import Annotated

import typer

from turnclock.cli import options

NAME = "compare"
_SIDE = "A log, a folder of logs, a saved JSON report, or one arm's folder of an eval."


def command(
    base: Annotated[str, typer.Argument(metavar="BASE", help=_SIDE)],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The same kinds as BASE.")],
    fail_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=RISE",
            help="Exit 1 on a regression, such as tokens=+10% or pass-rate=-10%. Repeatable.",
        ),
    ] = None,
    noise_floor: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]AMOUNT",
            help="A smaller difference is no change. [default: 50ms for times, else 0]",
        ),
    ] = None,
    allow: options.Allow = None,
    output: options.Format = "text",
    files: options.Files = None,
    forced: options.From = None,
    redact: options.Redact = False,
    config: options.ConfigFile = None,
    jobs: options.Jobs = None,
) -> None:
    """Medians of two sets of runs, side by side."""
    from turnclock.analyzer.output import redact as redaction
    from turnclock.analyzer.output.render import Presentation
    from turnclock.analyzer.output.views.comparison import comparison_outcomes, comparison_view
    from turnclock.analyzer.pipeline.reduce import Depth
    from turnclock.analyzer.settings.config import load_config
    from turnclock.analyzer.verdicts.budgets import allowed_reasons
    from turnclock.analyzer.verdicts.compare import COMPARE_REASONS, Terms, compare
    from turnclock.analyzer.verdicts.compare.rows import Gate, parse_noise
    from turnclock.analyzer.verdicts.compare.sides import load_side
    from turnclock.analyzer.verdicts.shapes import EXIT_CODES
    from turnclock.cli.outputs import Outputs
    from turnclock.cli.reading import progress_bar, query_for

    outputs = Outputs(output, files, verdicts=True)
    gates = [Gate.typed(text) for text in fail_on or ()]
    terms = Terms(
        gates, parse_noise(noise_floor or ()), allowed_reasons(allow or (), COMPARE_REASONS)
    )
    per_tool = any(gate.figure and gate.figure.tool for gate in gates)
    query = query_for(load_config(config), Depth(rows=per_tool), forced, jobs)
    sides = []
    for name, path in (("base", base), ("new", new)):
        with progress_bar() as progress:
            sides.append(side := load_side(path, replace(query, progress=progress)))
        if redact:
            redaction.redact(side.sessions, side.skipped, prefix=f"{name}/")
            side.name = name
    result = compare(sides[0], sides[1], terms)
    outputs.write(
        Presentation(
            result, [result], lambda _: comparison_view(result), lambda: comparison_outcomes(result)
        )
    )
    raise typer.Exit(EXIT_CODES[result["status"]])
