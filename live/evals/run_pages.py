"""An eval's runs on its page: their list, and each run with what went wrong in it."""

from turnclock.analyzer.output.views.document import Document, Linked, Note, Notes, Table
from turnclock.analyzer.output.views.listing import listing
from turnclock.analyzer.output.views.session import Show, session_view
from turnclock.live.runs.result import with_arguments
from turnclock.live.runs.shapes import Result


def run_listing(runs: list[Result]) -> Table:
    return listing("Runs", [(run, name_of(run)) for run in runs], "Run")


def linked_run(run: Result) -> Linked:
    def load() -> Document:
        document = session_view(with_arguments(run), Show(everything=True))
        failed = [
            Note(c["reason"], "bad", c["name"], c.get("detail", ""))
            for c in run["checks"]
            if not c["passed"]
        ]
        if run["error"]:
            failed.append(Note(run["error"], "bad", "error", run.get("errorDetail", "")))
        document.title = name_of(run)
        document.blocks.insert(0, Notes("Failed checks", failed))
        return document

    return Linked(run, load)


def name_of(run: Result) -> str:
    return f"{run['arm']}/{run['case']}/{run['repeat']}"
