"""The two jobs of `turnclock track`: saving runs, and comparing a change with the saved ones."""

from turnclock.analyzer.metrics.regroup import regroup
from turnclock.analyzer.metrics.totals import report_of
from turnclock.analyzer.model.report import Commit, Report
from turnclock.analyzer.model.selection import Selection
from turnclock.analyzer.output.redact import Redactor, summary_of
from turnclock.analyzer.output.render import Presentation
from turnclock.analyzer.output.render.data import lines
from turnclock.analyzer.output.views.comparison import comparison_outcomes
from turnclock.analyzer.output.views.outcomes import Outcome
from turnclock.analyzer.output.views.report import report_view
from turnclock.analyzer.output.views.session import Show
from turnclock.analyzer.output.views.tracked import no_baseline_view, tracked_view
from turnclock.analyzer.verdicts.compare import Terms, compare
from turnclock.analyzer.verdicts.compare.sides import Side
from turnclock.analyzer.verdicts.shapes import Status
from turnclock.live.tracking.baseline import baseline_of, runs_of_each
from turnclock.live.tracking.branch import DataBranch

DEFAULT_SERIES = "runs"


def title_of(series: str) -> str:
    return "turnclock" if series == DEFAULT_SERIES else f"turnclock ({series})"


def save(branch: DataBranch, redacted: Report, commit: Commit) -> Presentation:
    """Gives the trend up to these runs."""
    summary, stamp = _summary(redacted), Redactor().commit(commit)
    for session in summary["sessions"]:
        session["session"] = {**session["session"], **stamp}
    branch.add(commit, b"".join(lines([summary])))
    trend = report_of(
        [r for runs in runs_of_each(branch.latest_reports()).values() for r in runs], []
    )
    trend["groups"] = regroup("commit", trend["sessions"])
    data = _summary(trend)
    return Presentation(
        data, data["sessions"], lambda page: report_view(Selection.of(trend), "commit", Show())
    )


def compare_change(
    branch: DataBranch, new: Side, terms: Terms, commit: Commit
) -> tuple[Presentation, Status]:
    """Without a baseline it passes, or the change that sets up tracking could never be merged."""
    title = title_of(branch.series)
    if not (reports := branch.latest_reports()):
        view = no_baseline_view(title, branch.name)
        warning = Outcome(branch.series, "baseline", "inconclusive", view.subtitle)
        return Presentation(None, [], lambda page: view, lambda: [warning]), "pass"
    baseline = baseline_of(reports, [gate.name for gate in terms.gates])
    result = compare(baseline.side, new, terms)
    shown = Presentation(
        result,
        [result],
        lambda page: tracked_view(title, result, baseline.trend, commit["commit"]),
        lambda: comparison_outcomes(result),
    )
    return shown, result["status"]


def _summary(report: Report) -> Report:
    return {**report, "sessions": list(map(summary_of, report["sessions"]))}
