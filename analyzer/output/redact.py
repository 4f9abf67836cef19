"""Removing paths and conversation text from reports, for `--redact`."""

import re

from turnclock.analyzer.model.report import SessionReport, Skipped, threads
from turnclock.analyzer.pipeline.filters import project_of
from turnclock.analyzer.pipeline.run import Collected
from turnclock.analyzer.wording.failures import cause

REDACTED = "[redacted]"
_PATH = re.compile(r"^[/~.]|\\|^\w:/|\.gguf$")


def redact_collected(collected: Collected) -> None:
    redact(collected.report["sessions"], collected.report["skipped"])
    unpriced = collected.report["totals"]["unpricedModels"]
    unpriced[:] = map(_model_name, unpriced)
    for samples in collected.samples:
        samples[:] = [(s[0] and _model_name(s[0]), *s[1:]) for s in samples]


def redact(sessions: list[SessionReport], skipped: list[Skipped], prefix: str = "") -> None:
    """In place. Paths become numbered names, so that rows can still be told apart."""
    projects: dict[str, str] = {}
    for number, session in enumerate(sessions, 1):
        project = project_of(session)
        alias = project and projects.setdefault(project, f"project-{len(projects) + 1}")
        for index, thread in enumerate(threads(session)):
            below = f"/subagent-{index}" if index else ""
            thread["session"]["path"] = f"{prefix}session-{number}{below}"
            thread["session"]["cwd"] = alias
            _remove_text(thread)
    for number, item in enumerate(skipped, 1):
        item["path"] = f"{prefix}skipped-{number}"


def _model_name(model: str) -> str:
    """A local server may name a model by the path of its file."""
    return re.split(r"[/\\]", model)[-1] if _PATH.search(model) else model


def _remove_text(thread: SessionReport) -> None:
    for models in (thread["session"]["models"], thread["pricing"]["unpricedModels"]):
        models[:] = map(_model_name, models)
    for request in thread.get("requests", ()):
        request["model"] = request["model"] and _model_name(request["model"])
        request["errorMessage"] = request["errorMessage"] and cause(request["errorMessage"])
    for call in thread.get("toolEvents", ()):
        call["summary"] = None
    for question in thread["questions"]:
        question["question"] = REDACTED
        question["options"] = [REDACTED for _ in question["options"]]
        question["answer"] = None if question["answer"] is None else REDACTED
