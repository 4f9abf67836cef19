"""`turnclock track`."""

import os
import re
from typing import Annotated

import typer

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.output.render.markdown import markdown
from turnclock.analyzer.output.views.document import Document
from turnclock.analyzer.output.views.tracked import failure_view
from turnclock.analyzer.settings.config import load_config
from turnclock.analyzer.sources.git import current_commit
from turnclock.analyzer.verdicts.compare import Terms
from turnclock.analyzer.verdicts.compare.sides import Side
from turnclock.analyzer.verdicts.shapes import EXIT_CODES
from turnclock.cli import options
from turnclock.cli.outputs import Outputs
from turnclock.cli.query import query_for, read, warn
from turnclock.cli.streams import say
from turnclock.cli.targets import Targets
from turnclock.live.tracking import track
from turnclock.live.tracking.branch import DataBranch
from turnclock.live.tracking.job import Job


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
    ] = track.DEFAULT_SERIES,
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
    if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
        raise TurnclockError(f"--name {name!r}: use letters, digits, dots and hyphens")
    job, commit = Job.current(), current_commit()
    if not (commit and commit["committedAt"]):
        raise TurnclockError("track needs a git checkout with a commit as its working folder")
    try:
        outputs = Outputs(output, files, verdicts=True, with_text=())
        terms = Terms.typed(fail_on or (), noise_floor or (), allow or ())
        query = query_for(options.Shared(), load_config(config))
        new = Side("this change", read(Targets(paths), query, redact=True, judged=terms.figures))
        warn(new.selection.report)
        branch = DataBranch(remote, data_branch, name)
        if job.is_on_default_branch if save is None else save:
            outputs.write(track.save(branch, new.selection.report, commit))
            say(f"saved the runs on {branch.name}")
            return
        shown, status = track.compare_change(branch, new, terms, commit)
    except TurnclockError:
        # The comment must not go on showing the verdict of an earlier push.
        _comment(job, name, failure_view(track.title_of(name), commit["commit"]))
        raise
    _comment(job, name, shown.document(False))
    outputs.write(shown)
    raise typer.Exit(EXIT_CODES[status])


def _comment(job: Job, series: str, document: Document) -> None:
    """The verdict stands whether or not it can be posted."""
    if job.pull_request and (token := os.environ.get("GITHUB_TOKEN")):
        from turnclock.live.tracking.comment import Commenter, CommentError

        try:
            Commenter(token, job.pull_request, series).post(markdown(document))
        except CommentError as error:
            say(f"warning: no comment was posted: {error}")
