"""`turnclock track`."""

import os
from typing import Annotated

import typer

from turnclock.analyzer.metrics.regroup import regroup
from turnclock.analyzer.metrics.totals import report_of
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import Commit, Report
from turnclock.analyzer.model.selection import Selection
from turnclock.analyzer.output.redact import Redactor, summary_of
from turnclock.analyzer.output.render import Presentation, render
from turnclock.analyzer.output.render.data import lines
from turnclock.analyzer.output.views.comparison import comparison_outcomes
from turnclock.analyzer.output.views.outcomes import Outcome
from turnclock.analyzer.output.views.report import report_view
from turnclock.analyzer.output.views.session import Show
from turnclock.analyzer.output.views.tracked import no_baseline_view, tracked_view
from turnclock.analyzer.settings.config import load_config
from turnclock.analyzer.sources.git import current_commit
from turnclock.analyzer.verdicts.compare import Terms, compare
from turnclock.analyzer.verdicts.compare.sides import Side
from turnclock.analyzer.verdicts.shapes import EXIT_CODES
from turnclock.cli import options
from turnclock.cli.outputs import Outputs
from turnclock.cli.query import query_for, read, warn
from turnclock.cli.streams import say
from turnclock.cli.targets import Targets
from turnclock.live.tracking.baseline import baseline_of, runs_in
from turnclock.live.tracking.branch import DataBranch
from turnclock.live.tracking.job import Job

_DEFAULT_SERIES = "runs"


def command(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="This job's logs, or one arm's folder of an eval."),
    ],
    fail_on: options.FailOn = None,
    noise_floor: options.NoiseFloor = None,
    allow: options.Allow = None,
    name: Annotated[
        str,
        typer.Option("--name", metavar="NAME", help="A series with its own baseline and comment."),
    ] = _DEFAULT_SERIES,
    data_branch: Annotated[
        str, typer.Option(metavar="BRANCH", help="The branch that holds the saved runs.")
    ] = "turnclock-data",
    remote: Annotated[
        str, typer.Option(metavar="URL", help="The git remote, by its name or its URL.")
    ] = "origin",
    save: Annotated[
        bool | None,
        typer.Option("--save/--compare", help="[default: save in a job on the default branch]"),
    ] = None,
    output: options.Format = "text",
    files: options.Files = None,
    config: options.ConfigFile = None,
) -> None:
    """In CI, save the default branch's runs, or compare a change with them.

    With GITHUB_TOKEN set, it keeps one comment on a pull request up to date.
    """
    outputs = Outputs(output, files, verdicts=True, with_text=())
    terms = Terms.typed(fail_on or (), noise_floor or (), allow or ())
    job, commit = Job.current(), current_commit()
    if not (commit and commit["committedAt"]):
        raise TurnclockError("track needs a git checkout with a commit as its working folder")
    query = query_for(options.Shared(), load_config(config))
    new = Side("this change", read(Targets(paths), query, redact=True, judged=terms.figures))
    warn(new.selection.report)
    branch = DataBranch(remote, data_branch, name)
    if job.is_on_default_branch if save is None else save:
        outputs.write(_saved(branch, new.selection.report, commit))
        return
    shown, code = _compared(branch, new, terms, commit)
    outputs.write(shown)
    if job.pull_request and (token := os.environ.get("GITHUB_TOKEN")):
        _comment(token, job.pull_request, name, shown)
    raise typer.Exit(code)


def _summary(report: Report) -> Report:
    return {**report, "sessions": list(map(summary_of, report["sessions"]))}


def _saved(branch: DataBranch, report: Report, commit: Commit) -> Presentation:
    """Saves the runs, and gives the trend up to them."""
    summary = _summary(report)
    stamp = Redactor().commit(commit)
    for session in summary["sessions"]:
        session["session"] = {**session["session"], **stamp}
    branch.add(commit, b"".join(lines([summary])))
    say(f"saved the runs on {branch.name}")
    trend = report_of(runs_in(branch.latest_reports()), [])
    trend["groups"] = regroup("commit", trend["sessions"])
    data = _summary(trend)
    return Presentation(
        data, data["sessions"], lambda page: report_view(Selection.of(trend), "commit", Show())
    )


def _compared(
    branch: DataBranch, new: Side, terms: Terms, commit: Commit
) -> tuple[Presentation, int]:
    title = "turnclock" if branch.series == _DEFAULT_SERIES else f"turnclock ({branch.series})"
    if not (reports := branch.latest_reports()):
        view = no_baseline_view(title, branch.name)
        outcome = Outcome(branch.series, "baseline", "inconclusive", view.subtitle)
        return Presentation(None, [], lambda page: view, lambda: [outcome]), 0
    baseline = baseline_of(reports, [gate.name for gate in terms.gates])
    result = compare(baseline.side, new, terms)
    shown = Presentation(
        result,
        [result],
        lambda page: tracked_view(title, result, baseline.commits, commit["commit"]),
        lambda: comparison_outcomes(result),
    )
    return shown, EXIT_CODES[result["status"]]


def _comment(token: str, pull_request: int, series: str, shown: Presentation) -> None:
    """The verdict stands whether or not it can be posted."""
    from turnclock.live.tracking.comment import Commenter, CommentError

    try:
        Commenter(token, pull_request, series).post(b"".join(render(shown, "markdown")).decode())
    except CommentError as error:
        say(f"warning: no comment was posted: {error}")
