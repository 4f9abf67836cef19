"""The result of a live run: its log replayed, with the conversation's text."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

from turnclock.analyzer.metrics.cost import add_cost, bill_of
from turnclock.analyzer.metrics.summary import summarize
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.report import SessionReport
from turnclock.analyzer.model.session import Session, ToolCall
from turnclock.analyzer.pipeline.copies import drop_marked_copies
from turnclock.analyzer.pipeline.group import find_families
from turnclock.analyzer.pipeline.prices import Prices
from turnclock.analyzer.pipeline.reduce import read_family
from turnclock.analyzer.readers.base import Keep
from turnclock.analyzer.wording.failures import cause, is_transient, status_of
from turnclock.analyzer.wording.units import duration

_OUTAGES = ("timed out", "overloaded", "rate limit", "no credit", "cut off", "connection")
_ACCESS_STATUSES = (401, 403, 404, 405)
_ENDING_ERRORS = {
    "error": "the run ended in an error",
    "aborted": "the run was interrupted",
    "unfinished": "the run did not finish",
    None: "the log has no turn",
}


class CallText(TypedDict):
    id: str | None
    name: str
    input: Any


class ResultText(TypedDict):
    toolUseId: str | None
    toolName: str
    isError: bool | None
    text: str | None


class CheckOutcome(TypedDict):
    """`reason` holds no conversation text; `detail` may."""

    name: str
    passed: bool
    reason: str
    detail: NotRequired[str]


class Result(SessionReport):
    """A live run. The fields that are not required are set in a suite."""

    success: bool
    error: str | None
    timedOut: bool
    textSegments: list[str]
    toolCalls: list[CallText]
    toolResults: list[ResultText]
    firstToolError: ResultText | None
    log: str
    workspace: str
    arm: NotRequired[str]
    case: NotRequired[str]
    repeat: NotRequired[int]
    passed: NotRequired[bool]
    lost: NotRequired[bool]
    checks: NotRequired[list[CheckOutcome]]
    observed: NotRequired[dict[str, bool]]
    teardown: NotRequired[CheckOutcome]
    errorDetail: NotRequired[str]
    inputsDigest: NotRequired[str]


@dataclass(slots=True)
class Ending:
    """What the log alone does not say about how a run ended."""

    error: str | None = None
    timed_out: bool = False
    detail: str = ""

    @classmethod
    def out_of_time(cls, limit_ms: float) -> "Ending":
        return cls(f"timed out after {duration(limit_ms)}", timed_out=True)


@dataclass(slots=True)
class Replayed:
    result: Result
    session: Session

    @property
    def last_failure(self) -> str | None:
        """The error of the request that ended the run, if one did."""
        last = self.session.requests[-1:]
        if self.result["timedOut"] or not last or last[0].stop != "error":
            return None
        return last[0].error or ""

    @property
    def provider_was_down(self) -> bool:
        if (error := self.last_failure) is None or "context window" in cause(error):
            return False
        status = status_of(error)
        if status is None or status in (400, 402):
            words = _OUTAGES if status is None else ("no credit",)
            return any(word in cause(error) for word in words)
        return is_transient(status)

    @property
    def access_was_denied(self) -> bool:
        return status_of(self.last_failure) in _ACCESS_STATUSES

    @property
    def is_lost(self) -> bool:
        """It says nothing about the agent."""
        return self.provider_was_down or self.access_was_denied


def replay(log: Path, label: str, workspace: Path, ending: Ending, prices: Prices) -> Replayed:
    with ExitStack() as cleanup:
        families, skipped = find_families([log], None, cleanup)
        sessions = read_family(families[0], Keep.TEXT, skipped) if families else []
    if not sessions:
        raise TurnclockError(f"{log}: {skipped[0]['reason'] if skipped else 'holds no session'}")
    session = sessions[-1]
    session.path = label
    drop_marked_copies(session)
    report = summarize(session, rows=True)
    add_cost(report, bill_of(session), prices)
    error = ending.error or _error(session, report)
    results = [_result_text(call) for call in session.calls if call.finished]
    told = (r.texts for r in session.requests if r.stop != "error")
    result = {
        **report,
        "success": report["session"]["answered"] and error is None,
        "error": error,
        "timedOut": ending.timed_out,
        "textSegments": [text for texts in told for text in texts],
        "toolCalls": [{"id": c.id, "name": c.name, "input": c.args} for c in session.calls],
        "toolResults": results,
        "firstToolError": next((text for text in results if text["isError"]), None),
        "log": label,
        "workspace": str(workspace),
    }
    return Replayed(cast(Result, result), session)


def _error(session: Session, report: SessionReport) -> str | None:
    ending = report["session"]["ending"]
    stated = session.requests[-1].error if ending == "error" and session.requests else None
    return stated or _ENDING_ERRORS.get(ending)


def _result_text(call: ToolCall) -> ResultText:
    return {
        "toolUseId": call.id,
        "toolName": call.name,
        "isError": call.is_error,
        "text": call.result,
    }
