"""`turnclock compare`."""

from typing import Annotated

import typer
from msgspec.structs import replace

from turnclock.cli import options

NAME = "compare"
_SIDE = "A log, a folder of logs, a saved JSON report, or one arm's folder of an eval."


def command(
    base: Annotated[str, typer.Argument(metavar="BASE", help=_SIDE)],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The same kinds as BASE.")],
    fail_on: options.FailOn = None,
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
    last: options.Last = False,
    since: options.Since = None,
    until: options.Until = None,
    agent: options.Agents = None,
    project: options.Projects = None,
    model: options.Models = None,
    forced: options.From = None,
    redact: options.Redact = False,
    config: options.ConfigFile = None,
    jobs: options.Jobs = None,
    no_cache: options.NoCache = False,
) -> None:
    """Medians of two sets of runs, side by side."""
    from turnclock.analyzer.output.redact import redact_collected
    from turnclock.analyzer.output.render import Presentation
    from turnclock.analyzer.output.views.comparison import comparison_outcomes, comparison_view
    from turnclock.analyzer.pipeline.filters import Filters
    from turnclock.analyzer.pipeline.reduce import Depth
    from turnclock.analyzer.settings.config import load_config
    from turnclock.analyzer.verdicts.compare import COMPARE_REASONS, Terms, compare
    from turnclock.analyzer.verdicts.compare.rows import Gate, parse_noise
    from turnclock.analyzer.verdicts.compare.sides import load_side
    from turnclock.analyzer.verdicts.coverage import Allowed
    from turnclock.analyzer.verdicts.shapes import EXIT_CODES
    from turnclock.cli.outputs import Outputs
    from turnclock.cli.reading import described, progress_bar, query_for

    outputs = Outputs(output, files, verdicts=True)
    gates = [Gate.typed(text) for text in fail_on or ()]
    terms = Terms(
        gates, parse_noise(noise_floor or ()), Allowed.typed(allow or (), COMPARE_REASONS)
    )
    per_tool = any(gate.figure and gate.figure.tool for gate in gates)
    filters = Filters.typed(since, until, agent, project, model, last)
    query = query_for(
        load_config(config), Depth(rows=per_tool, samples=True), forced, jobs, filters, no_cache
    )
    sides = []
    for name, path in (("base", base), ("new", new)):
        with progress_bar() as progress:
            sides.append(
                side := load_side(path, replace(query, progress=progress, rows_if_alone=True))
            )
        if redact and side.collected:
            redact_collected(side.collected, prefix=f"{name}/")
            side.name = name
    result = compare(sides[0], sides[1], terms)
    outputs.write(
        Presentation(
            result,
            [result],
            lambda page: comparison_view(result, sides if page else ()),
            lambda: comparison_outcomes(result),
            described(filters, redact),
        )
    )
    raise typer.Exit(EXIT_CODES[result["status"]])
