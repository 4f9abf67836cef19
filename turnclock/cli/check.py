"""`turnclock check`."""

import typer

from turnclock.analyzer.output.render import Presentation
from turnclock.analyzer.output.views.check import check_outcomes, check_view
from turnclock.analyzer.settings.config import load_config
from turnclock.analyzer.verdicts.budgets import check
from turnclock.analyzer.verdicts.shapes import EXIT_CODES
from turnclock.cli import options
from turnclock.cli.outputs import Outputs, text_formats
from turnclock.cli.query import described, query_for, read
from turnclock.cli.targets import Targets


@options.with_shared_options
def command(
    shared: options.Shared,
    paths: options.Paths,
    limits: options.Limits = None,
    allow: options.Allow = None,
    output: options.Format = "text",
    files: options.Files = None,
    include_copied: options.IncludeCopied = False,
) -> None:
    """Hold each session to budgets.

    Exits 1 on a breach, and 3 where the log cannot settle it.
    Run it without a budget to list the names.
    """
    with_text = text_formats(shared.redact, pages_only=True)
    outputs = Outputs(output, files, verdicts=True, with_text=with_text)
    settings = load_config(shared.config)
    budgets, allowed = settings.gate(limits, allow)
    targets = Targets.typed(paths)
    query = query_for(shared, settings, targets.ids, include_copied=include_copied)
    selection = read(targets, query, shared.redact, [b.figure for b in budgets])
    result = check(selection.report, budgets, allowed)
    outputs.write(
        Presentation(
            result,
            [result],
            lambda page: check_view(result, selection if page else None),
            lambda: check_outcomes(result),
            described(query.filters, shared.redact),
        )
    )
    raise typer.Exit(EXIT_CODES[result["status"]])
