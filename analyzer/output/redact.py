"""The filters that `--redact` and `--summary` apply to a finished report."""

import re
from collections.abc import Sequence
from typing import Any, cast

from turnclock.analyzer.model.report import (
    ARGUMENT,
    ROW_LISTS,
    QuestionRow,
    RequestRow,
    SessionReport,
    Skipped,
    ToolEvent,
    blank_question,
    threads,
)
from turnclock.analyzer.model.selection import Selection
from turnclock.analyzer.model.table import Rows
from turnclock.analyzer.wording.failures import cause

_PATH = re.compile(r"^[/~.]|\\|^\w:/|\.gguf$")


def redacted(selection: Selection, prefix: str = "") -> Selection:
    report = selection.report
    redact(report["sessions"], report["skipped"], prefix)
    report["totals"]["unpricedModels"] = _model_names(report["totals"]["unpricedModels"])
    return Selection.of(report)


def redact(sessions: list[SessionReport], skipped: list[Skipped], prefix: str = "") -> None:
    """Changes the reports in place. Paths become numbered names, so that rows can be told apart."""
    aliases: dict[str, str] = {}
    for number, session in enumerate(sessions, 1):
        name, project = f"{prefix}session-{number}", session["session"]["project"]
        alias = project and aliases.setdefault(project, f"project-{len(aliases) + 1}")
        for index, thread in enumerate(threads(session)):
            identity = thread["session"]
            identity["path"] = f"{name}/subagent-{index}" if index else name
            identity["cwd"] = identity["project"] = alias
            _remove_text(thread)
    for number, item in enumerate(skipped, 1):
        item["path"] = f"{prefix}skipped-{number}"


def summary_of(session: SessionReport) -> SessionReport:
    """A copy without the long lists or any conversation text, which is safe to publish."""
    summary: Any = {k: v for k, v in session.items() if k not in (*ROW_LISTS, "turnDurationsMs")}
    summary["session"] = {**session["session"], "title": None}
    summary["questions"] = _blank_questions(session)
    summary["subagents"] = [summary_of(subagent) for subagent in session["subagents"]]
    return cast(SessionReport, summary)


def redacted_requests(rows: Sequence[RequestRow]) -> Rows:
    requests = Rows.of(rows)

    def causes() -> list[str | None]:
        ends = requests.zipped("stopReason", "failure", "status")
        return [
            cause(failure, status) if stop == "error" else None for stop, failure, status in ends
        ]

    return requests.with_columns(
        model=lambda: _model_names(requests.column("model")), errorMessage=causes
    )


def redacted_calls(rows: Sequence[ToolEvent]) -> Rows:
    return _without(Rows.of(rows), "summary", "errorMessage", ARGUMENT)


def _remove_text(thread: SessionReport) -> None:
    thread["session"]["title"] = None
    thread["session"]["models"] = _model_names(thread["session"]["models"])
    thread["pricing"]["unpricedModels"] = _model_names(thread["pricing"]["unpricedModels"])
    thread["requests"] = redacted_requests(thread["requests"])
    thread["toolEvents"] = redacted_calls(thread["toolEvents"])
    thread["turns"] = _without(Rows.of(thread["turns"]), "prompt")
    thread["questions"] = _blank_questions(thread)


def _blank_questions(thread: SessionReport) -> list[QuestionRow]:
    return [blank_question(len(q["options"]), q["answer"]) for q in thread["questions"]]


def _without(rows: Rows, *names: str) -> Rows:
    return rows.with_columns(**dict.fromkeys(names, lambda: [None] * len(rows)))


def _model_names(models: list[Any]) -> list[Any]:
    """A local server may name a model by the path of its file."""
    paths = {model for model in set(models) if model and _PATH.search(model)}
    return [re.split(r"[/\\]", model)[-1] if model in paths else model for model in models]
