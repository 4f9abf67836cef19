"""The filters that `--redact` and `--summary` apply to a finished report.

`--redact` goes by a list of the texts that may stay. So a new field is blank until it is listed.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import Any, TypeVar, cast

from msgspec.structs import replace

from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.metrics.totals import report_of
from turnclock.analyzer.model.codes import (
    ARGUMENT,
    LOST_TELEMETRY,
    MISSING_PARENT,
    MISSING_START,
    NO_REQUESTS,
    REDACTED,
    ROW_LISTS,
    UNCLOSED,
    UNNAMED_COMMAND,
)
from turnclock.analyzer.model.report import (
    Change,
    Commit,
    Report,
    RequestRow,
    SessionReport,
    blank_question,
    threads,
)
from turnclock.analyzer.model.running import RunningAgent
from turnclock.analyzer.model.selection import Selection
from turnclock.analyzer.model.table import Rows
from turnclock.analyzer.sources.programs import public_part
from turnclock.analyzer.sources.secrets import masked
from turnclock.analyzer.wording.failures import cause

_OWN_WORDS = frozenset(
    """format agent recordWith startedAt ending origin precision modelPrecision toolWallPrecision
    noSplit stopReason failure kind toolKinds code figures arm case agentDigest
    inputsDigest state program commit committedAt action span relation""".split()
)
"""Fields that hold only turnclock's own words, or the names of a suite's arms and cases."""
_SENTENCES = ("message", "remedy", "subject")
"""Our own sentences. Of a log they quote only names, such as those of tools and commands."""
_NAMES = frozenset(
    """id agentVersion terminalReason toolUseId toolName name tools upperBoundTools inferredTools
    event hooks toolKinds model models unpricedModels""".split()
)
"""Names that the agent gave. They stay if they have the form of a name."""
_COMMANDS = ("command", "commands", "alsoRan")
_ABOUT_A_CALL = ("tool", "approval", "unknown")
_KEYED = ("tools", "hooks", "toolKinds", "commands", "alsoRan")
"""Objects whose keys come from the log."""
_NULLED = ("title", "prompt", "summary", "errorMessage", "text", "input", ARGUMENT)
"""These become null. Any other text becomes `[redacted]`."""
_UNQUOTING_WARNINGS = (MISSING_START, MISSING_PARENT, NO_REQUESTS, UNCLOSED, LOST_TELEMETRY)
_USUAL_BRANCHES = ("main", "master", "trunk", "develop")
_FIGURES = frozenset([int, float, bool, type(None)])
_NAME = re.compile(r"[\w.:@/\[\]<>+-]{1,100}( [\w.()+-]{1,20}){0,3}|\(unnamed model\)")
_PATH = re.compile(r"^[/~.]|\\|^\w:/|\.gguf$|^arn:")

_Report = TypeVar("_Report", bound=SessionReport)


class Redactor:
    """Gives the same number to the same project or command, in all that it redacts."""

    def __init__(self, judged: Iterable[Figure] = ()) -> None:
        """A command that a budget names keeps its name, since the budget must find it."""
        self._typed = [f.tool.lower() for f in judged if f.tool and f.metric.per_command]
        self._projects: dict[str, str] = {}
        self._numbered: dict[str, str] = {}
        self._shortened: dict[str, str] = {}
        self._name, self._command = cache(self._new_name), cache(self._new_command)

    def selection(self, selection: Selection, prefix: str = "") -> Selection:
        report = selection.report.copy()
        report["sessions"] = self.sessions(report["sessions"], prefix)
        report["totals"] = self._value("", report["totals"])
        if "findings" in report:
            report["findings"] = self._changes(report["findings"], report)
        report["skipped"] = [
            {"path": f"{prefix}skipped-{number}", "reason": "run without --redact to see why"}
            for number in range(1, len(report["skipped"]) + 1)
        ]

        def changes_in(part: Report, indexes: Sequence[int]) -> list[Change]:
            whole = report_of([selection.report["sessions"][index] for index in indexes], [])
            return self._changes(selection.changes_in(whole, indexes), part)

        return replace(Selection.of(report), changes_in=changes_in)

    def _changes(self, changes: list[Change], redacted: Report) -> list[Change]:
        copies: list[Change] = self._value("", changes)
        for place in (change["worst"] for change in copies):
            thread = threads(redacted["sessions"][place["session"]])[place["thread"]]
            place["path"] = thread["session"]["path"]
        return copies

    def sessions(self, sessions: Sequence[_Report], prefix: str = "") -> list[_Report]:
        """Paths become numbered names, so that rows can be told apart."""
        copies = []
        for number, session in enumerate(sessions, 1):
            name, project = f"{prefix}session-{number}", session["session"]["project"]
            alias = self._project(project)
            # A saved report that was redacted before has lost its other names for good.
            earlier = session["session"].get("keptCommands", self._typed)
            kept = [command for command in self._typed if command in earlier]
            copies.append(self._thread(session))
            for index, thread in enumerate(threads(copies[-1])):
                identity = thread["session"]
                identity["path"] = f"{name}/subagent-{index}" if index else name
                identity["cwd"] = identity["project"] = alias
                identity["keptCommands"] = kept
        return copies

    def agents(self, rows: Sequence[RunningAgent]) -> list[RunningAgent]:
        copies: list[RunningAgent] = self._value("", list(rows))
        for number, (row, copy) in enumerate(zip(rows, copies, strict=True), 1):
            copy["path"] = row["path"] and f"session-{number}"
            copy["cwd"] = self._project(row["cwd"])
        return copies

    def commit(self, commit: Commit) -> Commit:
        return cast(Commit, self._value("", commit))

    def _project(self, folder: str | None) -> str | None:
        return folder and self._projects.setdefault(folder, f"project-{len(self._projects) + 1}")

    def rows(self, rows: Sequence[Any]) -> Rows:
        table = Rows.of(rows)

        def column(name: str) -> list[Any]:
            values, safe = table.column(name), partial(self._value, name)
            return [v if type(v) in _FIGURES else safe(v) for v in values]

        return Rows(table.names, column)

    def requests(self, rows: Sequence[RequestRow]) -> Rows:
        """A failure is put in our own words."""

        def causes() -> list[str | None]:
            ends = Rows.of(rows).zipped("stopReason", "failure", "status")
            return [cause(why, status) if stop == "error" else None for stop, why, status in ends]

        return self.rows(rows).with_columns(errorMessage=causes)

    def _thread(self, thread: Any) -> Any:
        lists = {name: self.rows(thread[name]) for name in ROW_LISTS}
        lists["requests"] = self.requests(thread["requests"])
        later = (*lists, "subagents", "findings", "blindSpots", "warnings")
        copy = {k: None if k in later else self._value(k, v) for k, v in thread.items()}
        # The sentences come last, once it is known which of the thread's names were replaced.
        copy |= {name: self._value(name, thread[name]) for name in ("findings", "blindSpots")}
        copy["warnings"] = [
            row if row["code"] in _UNQUOTING_WARNINGS else {**row, "message": row["code"]}
            for row in thread["warnings"]
        ]
        return copy | lists | {"subagents": list(map(self._thread, thread["subagents"]))}

    def _value(self, field: str, value: Any) -> Any:
        if field in _NULLED:
            return None
        if isinstance(value, list):
            return [self._value(field, item) for item in value]
        if isinstance(value, dict) and field in (*_KEYED, "precision"):
            rename = self._command if field in _COMMANDS else self._name
            inner = field if field in _OWN_WORDS else ""
            return {rename(key): self._value(inner, item) for key, item in value.items()}
        if isinstance(value, dict) and value.get("doing"):
            # A tool's name cannot be told from that of a project's own script.
            rename = self._command if value["state"] in _ABOUT_A_CALL else self._name
            return self._value(field, value | {"doing": None}) | {"doing": rename(value["doing"])}
        if isinstance(value, dict):
            texts = ((key, item) for key, item in value.items() if type(item) not in _FIGURES)
            return value | {key: self._value(key, item) for key, item in texts}
        return self._text(field, value) if isinstance(value, str) else value

    def _text(self, field: str, text: str) -> str:
        if field in _OWN_WORDS or (field == "branch" and text in _USUAL_BRANCHES):
            return text
        if field in _SENTENCES:
            renamed = self._numbered | self._shortened
            for name in sorted((n for n in renamed if n in text), key=len, reverse=True):
                text = re.sub(rf"(?<![\w-]){re.escape(name)}(?![\w-])", renamed[name], text)
            return text
        if field in _COMMANDS:
            return self._command(text)
        return self._name(text) if field in _NAMES else REDACTED

    def _new_name(self, name: str) -> str:
        """A local server may name a model by the path of its file."""
        short = re.split(r"[/\\]", name)[-1] if _PATH.search(name) else name
        if not _NAME.fullmatch(short) or masked(short) != short:
            return self._number(name)
        return short if short == name else self._shortened.setdefault(name, short)

    def _new_command(self, name: str) -> str:
        """A project's own task loses its name but keeps its runner's, as in `make (unnamed 1)`."""
        public = public_part(name)
        stays = name.lower() in self._typed or name in (public, UNNAMED_COMMAND)
        return name if stays else self._number(name, public)

    def _number(self, name: str, kept: str = "") -> str:
        alias = f"{kept} (unnamed {len(self._numbered) + 1})"
        return self._numbered.setdefault(name, alias.lstrip())


def summary_of(session: SessionReport) -> SessionReport:
    """A copy without the long lists or any conversation text."""
    summary: Any = {k: v for k, v in session.items() if k not in (*ROW_LISTS, "turnDurationsMs")}
    summary["session"] = {**session["session"], "title": None}
    asked = session["questions"]
    summary["questions"] = [blank_question(len(q["options"]), q["answer"]) for q in asked]
    summary["subagents"] = [summary_of(subagent) for subagent in session["subagents"]]
    return cast(SessionReport, summary)
