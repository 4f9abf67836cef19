"""`turnclock compare`."""

from typing import Annotated

import typer
from msgspec.structs import replace

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.selection import Selection
from turnclock.analyzer.output.redact import Redactor
from turnclock.analyzer.output.render import Presentation
from turnclock.analyzer.output.views.comparison import comparison_outcomes, comparison_view
from turnclock.analyzer.output.views.document import Document
from turnclock.analyzer.output.views.step_diff import linked_step_diffs, step_diff_view, with_steps
from turnclock.analyzer.pipeline.run import Query
from turnclock.analyzer.settings.config import load_config
from turnclock.analyzer.verdicts.compare import Terms, compare
from turnclock.analyzer.verdicts.compare.sides import Side
from turnclock.analyzer.verdicts.shapes import EXIT_CODES
from turnclock.cli import options
from turnclock.cli.outputs import Outputs, text_formats
from turnclock.cli.query import described, query_for, read_paths
from turnclock.cli.targets import Targets

_SIDE = "A log, a folder of logs, a saved report, one arm's folder of an eval, or a session's id."


@options.with_shared_options
def command(
    shared: options.Shared,
    base: Annotated[str, typer.Argument(metavar="BASE", help=_SIDE)],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The same kinds as BASE.")],
    places: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH...]", help="Where to look up ids. [default: the agents' usual folders]"
        ),
    ] = None,
    fail_on: options.FailOn = None,
    noise_floor: options.NoiseFloor = None,
    allow: options.Allow = None,
    output: options.Format = "text",
    files: options.Files = None,
) -> None:
    """Two runs step by step, or the medians of two sets of runs."""
    outputs = Outputs(
        output, files, verdicts=True, with_text=text_formats(shared.redact, pages_only=True)
    )
    terms = Terms.typed(fail_on or (), noise_floor or (), allow or ())
    query = query_for(shared, load_config(shared.config))
    redactor = Redactor(terms.figures) if shared.redact else None
    typed = {"base": base, "new": new}
    whole = _read_sides([base, new], places or [], query)
    sides = [
        Side(name, redactor.selection(own, f"{name}/"), own) if redactor else Side(typed[name], own)
        for name, own in zip(typed, whole, strict=True)
    ]
    result = compare(sides[0], sides[1], terms)
    is_pair = all(len(side.sessions) == 1 and side.lists_steps for side in sides)
    if is_pair:
        result = with_steps(result, sides, terms)
        outputs.expect_text(text_formats(shared.redact, summary=True))

    def view(is_page: bool) -> Document:
        if is_pair:
            return step_diff_view(result, sides, is_page)
        document = comparison_view(result, sides, is_page)
        document.linked += linked_step_diffs(result, sides if is_page else (), terms)
        return document

    outputs.write(
        Presentation(
            result,
            [result],
            view,
            lambda: comparison_outcomes(result),
            described(query.filters, shared.redact),
        )
    )
    raise typer.Exit(EXIT_CODES[result["status"]])


def _read_sides(names: list[str], places: list[str], query: Query) -> list[Selection]:
    """Each side is read alone, so that neither is taken for a copy of the other."""
    sides = [Targets.typed([name]) for name in names]
    if places and not any(side.ids for side in sides):
        raise TurnclockError("compare takes two sides; put each side's logs in one folder")
    if any(side.ids for side in sides):
        Targets(places, [name for side in sides for name in side.ids]).announce_usual_folders()
    return [
        _with_id(side.ids[0], places, query) if side.ids else read_paths(side.paths, query)
        for side in sides
    ]


def _with_id(name: str, places: list[str], query: Query) -> Selection:
    selection = read_paths(places, replace(query, filters=replace(query.filters, ids=(name,))))
    if (count := len(selection.report["sessions"])) > 1:
        raise TurnclockError(f"{name}: {count:,} sessions match; give more of the id, or a log")
    return selection
