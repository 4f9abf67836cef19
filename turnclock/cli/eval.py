"""`turnclock eval`."""

import time
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.sources.folders import OWN_FOLDER
from turnclock.cli import options
from turnclock.cli.streams import say


def command(
    path: Annotated[Path, typer.Argument(metavar="SUITE.yaml")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For results. [default: .turnclock/evals/]")
    ] = None,
    pattern: Annotated[
        str | None, typer.Option("--filter", metavar="REGEX", help="Only cases with such a name.")
    ] = None,
    arms: Annotated[
        list[str] | None, typer.Option("--arm", metavar="NAME", help="Only this arm. Repeatable.")
    ] = None,
    repeat: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Overrules the suite's repeat.")
    ] = None,
    jobs: Annotated[
        int, typer.Option("-j", "--jobs", min=1, metavar="N", help="Parallel runs disturb timings.")
    ] = 1,
    resume: Annotated[
        bool, typer.Option("--resume", help="Run only what is missing or out of date in --out.")
    ] = False,
    keep: Annotated[bool, typer.Option("--keep", help="Leave the workspaces in place.")] = False,
    rejudge: Annotated[
        bool, typer.Option("--rejudge", help="Apply the present checks to the runs in --out.")
    ] = False,
    yes: options.Yes = False,
    fail_on: options.FailOn = None,
    allow: options.Allow = None,
    output: options.Format = "text",
    files: options.Files = None,
    redact: options.Redact = False,
    config: options.ConfigFile = None,
) -> None:
    """Run a suite's cases on each arm, and judge the outcomes.

    Runs are isolated from each other, but the bash tool is no sandbox.
    """
    from turnclock.analyzer.output.render import Presentation
    from turnclock.analyzer.settings.config import load_config
    from turnclock.analyzer.verdicts.shapes import EXIT_CODES
    from turnclock.cli.consent import require_consent
    from turnclock.cli.outputs import Outputs, text_formats
    from turnclock.live.evals.plan import interleave, select
    from turnclock.live.evals.tally import power_warning, tally, terms_of
    from turnclock.live.evals.validation import load_suite

    outputs = Outputs(output, files, verdicts=True, with_text=text_formats(redact))
    prices = load_config(config).prices
    if resume and out is None:
        raise TurnclockError("--resume requires the --out DIR of the eval that it finishes")
    if rejudge and (resume or out is None or not out.is_dir()):
        raise TurnclockError("--rejudge needs the --out of an earlier eval, and no --resume")
    suite = load_suite(path)
    terms = terms_of(suite, fail_on or (), allow or ())
    cells = select(suite, path.resolve().parent, pattern, arms or ())
    runs = list(interleave(cells, repeat or suite.repeat))
    require_consent(((cell.agent.script, cell.agent.shell) for cell in cells), yes or rejudge)
    out = out or OWN_FOLDER / "evals" / time.strftime("%Y-%m-%dT%H-%M-%S")

    # The SDK takes seconds to import, so a bad suite is reported before this point.
    from turnclock.live.evals import runner
    from turnclock.live.evals.progress import EvalProgress
    from turnclock.live.evals.rejudge import rejudge as judge_again
    from turnclock.live.evals.rejudge import to_rejudge
    from turnclock.live.evals.store import Store
    from turnclock.live.evals.view import eval_outcomes, eval_view
    from turnclock.live.runs.redact import redacted
    from turnclock.live.system.interrupts import until_interrupted

    runner.refuse_unsafe(runs, jobs, out)
    if not resume and not rejudge:
        runner.require_key(runs)
    too_few = power_warning(len({cell.case.name for cell in cells}), repeat or suite.repeat, terms)
    for warning in filter(None, (*runner.warnings_about(runs), too_few)):
        say(f"warning: {warning}")
    progress = EvalProgress(suite, cells, len(runs), keep, redact, say)
    with closing(Store(out, resume or rejudge)) as store, closing(progress):
        if rejudge:
            until_interrupted(judge_again(to_rejudge(runs, store), store, prices, progress))
        else:
            store.note_plan(runs)
            saved = [(run, store.finished(run)) for run in runs]
            progress.results += [result for _, result in saved if result]
            due = [run for run, result in saved if not result]
            if resume:
                runner.require_key(due)
                say(f"resuming: {len(progress.results)} results stand, {len(due)} to run")
            until_interrupted(runner.Runner(store, prices, progress, jobs, keep).run(due))
        if others := store.others(runs):
            say(f"warning: {out} also holds {others} runs that are not part of this table")
    if len(progress.results) < len(runs):
        say(
            f"interrupted after {len(progress.results)} of {len(runs)} runs; "
            f"finish with --resume --out {out}"
        )
        raise typer.Exit(130)
    say(f"results: {out}")
    order = {run.key: index for index, run in enumerate(runs)}
    results = sorted(progress.results, key=lambda r: order[r["arm"], r["case"], r["repeat"]])
    if redact:
        results, path, out = redacted(results, terms.figures), Path(path.name), Path(out.name)
    result = tally(suite, cells, results, terms, str(path), str(out))
    outputs.write(
        Presentation(
            result,
            results,
            lambda page: eval_view(result, terms, page),
            lambda: eval_outcomes(result),
        )
    )
    raise typer.Exit(EXIT_CODES[result["status"]])
