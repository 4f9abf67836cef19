"""Removing paths and conversation text from reports, for `--redact`."""

import re
from collections.abc import Iterable

from turnclock.analyzer.model.extras import Extras
from turnclock.analyzer.model.report import RequestRow, SessionReport, Skipped, ToolEvent, threads
from turnclock.analyzer.pipeline.run import Collected
from turnclock.analyzer.readers import project_of
from turnclock.analyzer.wording.failures import cause_of

REDACTED = "[redacted]"
_PATH = re.compile(r"^[/~.]|\\|^\w:/|\.gguf$")


def redact_collected(collected: Collected, prefix: str = "") -> None:
    redact(collected.report["sessions"], collected.report["skipped"], prefix)
    unpriced = collected.report["totals"]["unpricedModels"]
    unpriced[:] = map(_model_name, unpriced)
    for extras in collected.extras:
        _redact_extras(extras)
    read = collected.detail

    def detail(index: int) -> tuple[SessionReport, Extras]:
        report, extras = read(index)
        if report is not (listed := collected.report["sessions"][index]):
            _redact_session(report, listed["session"]["path"], listed["session"]["cwd"])
            _redact_extras(extras)
        return report, extras

    collected.detail = detail


def _redact_extras(extras: Extras) -> None:
    for thread in extras.family():
        thread.arguments = []
        thread.costs = {_model_name(model): usd for model, usd in thread.costs.items()}
        thread.samples = [
            s._replace(model=s.model and _model_name(s.model)) for s in thread.samples
        ]


def redact(sessions: list[SessionReport], skipped: list[Skipped], prefix: str = "") -> None:
    """Changes the reports in place.

    Paths become numbered names, so that rows can still be told apart.
    """
    projects: dict[str, str] = {}
    for number, session in enumerate(sessions, 1):
        project = project_of(session)
        alias = project and projects.setdefault(project, f"project-{len(projects) + 1}")
        _redact_session(session, f"{prefix}session-{number}", alias)
    for number, item in enumerate(skipped, 1):
        item["path"] = f"{prefix}skipped-{number}"


def _redact_session(session: SessionReport, name: str, project: str | None) -> None:
    for index, thread in enumerate(threads(session)):
        thread["session"]["path"] = f"{name}/subagent-{index}" if index else name
        thread["session"]["cwd"] = project
        _remove_text(thread)


def without_titles(session: SessionReport) -> SessionReport:
    """A copy for `--summary`, whose output people commit and post."""
    below = [without_titles(subagent) for subagent in session["subagents"]]
    return {**session, "session": {**session["session"], "title": None}, "subagents": below}


def redact_rows(requests: Iterable[RequestRow], calls: Iterable[ToolEvent]) -> None:
    for request in requests:
        request["model"] = request["model"] and _model_name(request["model"])
        request["errorMessage"] = request["errorMessage"] and cause_of(request)
    for call in calls:
        call["summary"] = call["errorMessage"] = None


def _model_name(model: str) -> str:
    """A local server may name a model by the path of its file."""
    return re.split(r"[/\\]", model)[-1] if _PATH.search(model) else model


def _remove_text(thread: SessionReport) -> None:
    for models in (thread["session"]["models"], thread["pricing"]["unpricedModels"]):
        models[:] = map(_model_name, models)
    redact_rows(thread.get("requests", ()), thread.get("toolEvents", ()))
    thread["session"]["title"] = None
    for turn in thread.get("turns", ()):
        turn["prompt"] = None
    for question in thread["questions"]:
        question["question"] = REDACTED
        question["options"] = [REDACTED for _ in question["options"]]
        question["answer"] = None if question["answer"] is None else REDACTED
