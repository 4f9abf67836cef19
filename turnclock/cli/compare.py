"""`turnclock compare`."""

from typing import Annotated

import typer

from turnclock.analyzer.output.redact import Redactor
from turnclock.analyzer.output.render import Presentation
from turnclock.analyzer.output.views.comparison import comparison_outcomes, comparison_view
from turnclock.analyzer.pipeline.run import Query
from turnclock.analyzer.settings.config import load_config
from turnclock.analyzer.verdicts.compare import COMPARE_REASONS, Terms, compare
from turnclock.analyzer.verdicts.compare.rows import Gate, parse_noise
from turnclock.analyzer.verdicts.compare.sides import Side
from turnclock.analyzer.verdicts.coverage import Allowed
from turnclock.analyzer.verdicts.shapes import EXIT_CODES
from turnclock.cli import options
from turnclock.cli.outputs import Outputs, text_formats
from turnclock.cli.query import described, query_for, read
from turnclock.cli.targets import Targets

_SIDE = "A log, a folder of logs, a saved JSON report, or one arm's folder of an eval."


@options.with_shared_options
def command(
    shared: options.Shared,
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
) -> None:
    """Medians of two sets of runs, side by side."""
    outputs = Outputs(
        output, files, verdicts=True, with_text=text_formats(shared.redact, pages_only=True)
    )
    gates = [Gate.typed(text) for text in fail_on or ()]
    terms = Terms(
        gates, parse_noise(noise_floor or ()), Allowed.typed(allow or (), COMPARE_REASONS)
    )
    query = query_for(shared, load_config(shared.config))
    redactor = Redactor(terms.figures) if shared.redact else None
    sides = [_side(name, path, query, redactor) for name, path in (("base", base), ("new", new))]
    result = compare(sides[0], sides[1], terms)
    outputs.write(
        Presentation(
            result,
            [result],
            lambda page: comparison_view(result, sides if page else ()),
            lambda: comparison_outcomes(result),
            described(query.filters, shared.redact),
        )
    )
    raise typer.Exit(EXIT_CODES[result["status"]])


def _side(name: str, path: str, query: Query, redactor: Redactor | None) -> Side:
    """Each side is read alone, so that neither is taken for a copy of the other."""
    selection = read(Targets([path]), query, redact=False)
    return (
        Side(name, redactor.selection(selection, f"{name}/")) if redactor else Side(path, selection)
    )
