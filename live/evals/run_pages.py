"""An eval's runs on its page, each with what went wrong in it and where."""

from contextlib import suppress
from pathlib import Path

from turnclock.analyzer.model.links import key_of, link, span_id
from turnclock.analyzer.model.report import is_redacted
from turnclock.analyzer.output.views.document import Document, Lead, Linked, Note, Notes, Verbatim
from turnclock.analyzer.output.views.listing import named
from turnclock.analyzer.output.views.session import Show, session_view
from turnclock.analyzer.sources.secrets import masked
from turnclock.live.evals.diffs import DIFF_FILE
from turnclock.live.runs.result import with_arguments
from turnclock.live.runs.shapes import CheckOutcome, Relation, Result

_DIFF_CHARS = 20_000
_RELATIONS: dict[Relation, str] = {
    "breach": "where it went over the limit",
    "matches": "the first call too many",
    "names-path": "the last call that names the file",
    "last-change": "the agent's last change",
    "last-request": "the agent's last request",
}


def linked_run(run: Result) -> Linked:
    def load() -> Document:
        document = named(session_view(with_arguments(run), Show(everything=True)), name_of(run))
        failed = [
            Note(c["reason"], "bad", c["name"], detail=c.get("detail", ""), leads=leads_of(run, c))
            for c in run["checks"]
            if not c["passed"]
        ]
        if error := run["error"]:
            detail = run.get("errorDetail", "")
            failed.append(Note(error, "bad", "error", detail=detail, leads=leads_of(run, None)))
        document.blocks[:0] = [Notes("Failed checks", failed), *_changes(run)]
        return document

    return Linked(key_of(run), load, run)


def leads_of(run: Result, check: CheckOutcome | None) -> list[Lead]:
    """Without a check, or for one that has no evidence, it leads to where the run ended."""
    if check and (evidence := check.get("evidence")):
        return [Lead(_RELATIONS[evidence["relation"]], link(run, evidence["span"]))]
    last = span_id(0, ("request", len(run["requests"])))
    return [Lead(_RELATIONS["last-request"], link(run, last))] if run["requests"] else []


def _changes(run: Result) -> list[Verbatim]:
    """Only a failed run that changed its workspace has a diff."""
    path = Path(run["log"]).with_name(DIFF_FILE)
    if not (run["passed"] or is_redacted(run)):
        with suppress(OSError), path.open(encoding="utf-8", errors="replace") as file:
            text = file.read(_DIFF_CHARS)
            remark = f"Cut here. The whole diff is in {path}" if file.read(1) else ""
            return [Verbatim(DIFF_FILE, masked(text), remark)]
    return []


def name_of(run: Result) -> str:
    return f"{run['arm']}/{run['case']}/{run['repeat']}"
