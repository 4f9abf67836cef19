"""`turnclock check`."""

import typer

from turnclock.cli import options

NAME = "check"


def command(
    paths: options.Paths,
    limits: options.Limits = None,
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
    include_copied: options.IncludeCopied = False,
    redact: options.Redact = False,
    config: options.ConfigFile = None,
    jobs: options.Jobs = None,
    no_cache: options.NoCache = False,
) -> None:
    """Hold each session to budgets.

    Exits 1 on a breach, and 3 where the log cannot settle it.
    Run it without a budget to list the names.
    """
    from turnclock.analyzer.output.render import Presentation
    from turnclock.analyzer.output.views.check import check_outcomes, check_view
    from turnclock.analyzer.pipeline.filters import Filters
    from turnclock.analyzer.pipeline.reduce import Depth
    from turnclock.analyzer.settings.config import load_config
    from turnclock.analyzer.verdicts.budgets import check
    from turnclock.analyzer.verdicts.shapes import EXIT_CODES
    from turnclock.cli.outputs import Outputs
    from turnclock.cli.reading import described, query_for, read

    outputs, settings = Outputs(output, files, verdicts=True), load_config(config)
    budgets, allowed = settings.gate(limits, allow)
    filters = Filters.typed(since, until, agent, project, model, last)
    query = query_for(
        settings, Depth(include_copied=include_copied), forced, jobs, filters, no_cache
    )
    collected = read(paths, query, redact)
    result = check(collected.report, budgets, allowed)
    outputs.write(
        Presentation(
            result,
            [result],
            lambda page: check_view(result, collected if page else None),
            lambda: check_outcomes(result),
            described(filters, redact),
        )
    )
    raise typer.Exit(EXIT_CODES[result["status"]])
