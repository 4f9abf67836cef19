"""`turnclock check`."""

from typing import Annotated

import typer

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.cli import options

NAME = "check"


def command(
    paths: options.Paths,
    limits: Annotated[
        list[str] | None,
        typer.Option(
            "--max",
            metavar="NAME=LIMIT",
            help="A budget, such as peak-context=150k or tool-time:bash=15s. Repeatable.",
        ),
    ] = None,
    allow: options.Allow = None,
    output: options.Format = "text",
    files: options.Files = None,
    forced: options.From = None,
    include_copied: options.IncludeCopied = False,
    redact: options.Redact = False,
    config: options.ConfigFile = None,
    jobs: options.Jobs = None,
) -> None:
    """Hold each session to budgets.

    Exits 1 on a breach, and 3 where the log cannot settle it.
    Run it without a budget to list the names.
    """
    from turnclock.analyzer.metrics.catalog import METRICS
    from turnclock.analyzer.output.render import Presentation
    from turnclock.analyzer.output.views.check import check_outcomes, check_view
    from turnclock.analyzer.pipeline.reduce import Depth
    from turnclock.analyzer.settings.config import load_config
    from turnclock.analyzer.verdicts.budgets import Budget, allowed_reasons, check
    from turnclock.analyzer.verdicts.shapes import EXIT_CODES
    from turnclock.cli.outputs import Outputs
    from turnclock.cli.reading import query_for, read

    outputs, settings = Outputs(output, files, verdicts=True), load_config(config)
    typed = [Budget.typed(text) for text in limits or ()]
    overruled = {budget.figure for budget in typed}
    budgets = [budget for budget in settings.budgets if budget.figure not in overruled] + typed
    if not budgets:
        raise TurnclockError(
            "no budget: add one such as --max peak-context=150k, or a [max] table to "
            f"turnclock.toml. The names are {', '.join(METRICS)}"
        )
    allowed = settings.allow | allowed_reasons(allow or ())
    query = query_for(settings, Depth(include_copied=include_copied), forced, jobs)
    result = check(read(paths, query, redact).report, budgets, allowed)
    outputs.write(
        Presentation(result, [result], lambda _: check_view(result), lambda: check_outcomes(result))
    )
    raise typer.Exit(EXIT_CODES[result["status"]])
