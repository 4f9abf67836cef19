"""An eval's runs on its page: their list, and each run with what went wrong in it."""

from turnclock.analyzer.model.report import SessionReport
from turnclock.analyzer.output.views.document import Document, Linked, Note, Notes, Table
from turnclock.analyzer.output.views.listing import listing
from turnclock.analyzer.output.views.session import Show, session_view
from turnclock.live.runs.result import with_arguments
from turnclock.live.runs.shapes import Result


def run_listing(runs: list[Result]) -> Table:
    return listing("Runs", [(as_run(run), _name(run)) for run in runs], "Run")


def as_run(run: Result) -> SessionReport:
    """The result as a report of a log in the eval's folder would be."""
    report: SessionReport = run.copy()
    report["evalRun"] = {
        "arm": run["arm"],
        "case": run["case"],
        "repeat": run["repeat"],
        "passed": run["passed"],
        "lost": run["lost"],
    }
    return report


def linked_run(run: Result) -> Linked:
    def load() -> Document:
        document = session_view(with_arguments(run), Show(everything=True))
        failed = [
            Note(c["reason"], "bad", c["name"], c.get("detail", ""))
            for c in run["checks"]
            if not c["passed"]
        ]
        failed += (
            [Note(run["error"], "bad", "error", run.get("errorDetail", ""))] if run["error"] else []
        )
        document.title = _name(run)
        document.blocks.insert(0, Notes("Failed checks", failed))
        return document

    return Linked(run, load)


def _name(run: Result) -> str:
    return f"{run['arm']}/{run['case']}/{run['repeat']}"
