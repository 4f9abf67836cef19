"""The result of a live run: its log replayed, with the conversation's text."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from turnclock.analyzer.metrics.turns import turns_of
from turnclock.analyzer.model.codes import ARGUMENT
from turnclock.analyzer.model.links import span_id
from turnclock.analyzer.model.report import RequestRow, SessionReport, threads
from turnclock.analyzer.model.session import Session, ToolCall
from turnclock.analyzer.model.table import Rows
from turnclock.analyzer.output.render.data import plain_data
from turnclock.analyzer.pipeline.price_list import Prices
from turnclock.analyzer.pipeline.run import conversation
from turnclock.analyzer.sources.arguments import main_argument
from turnclock.analyzer.sources.secrets import masked
from turnclock.analyzer.sources.untyped import loose_json
from turnclock.live.agent.settings import RunEnd
from turnclock.live.runs.shapes import Result, ResultText

_OUTAGES = ("rate-limit", "overloaded", "server", "timeout", "connection", "quota")
_WRONG_ADDRESS = (404, 405)
_ENDING_ERRORS = {
    "error": "the run ended in an error",
    "aborted": "the run was interrupted",
    "unfinished": "the run did not finish",
    None: "the log has no turn",
}


@dataclass(slots=True)
class Replayed:
    result: Result
    session: Session
    """It has the whole text of the conversation."""

    @property
    def answers(self) -> list[str]:
        """The reply that closed each turn, without the remarks made on the way."""
        return ["\n".join(t.requests[-1].texts) for t in turns_of(self.session) if t.answered]

    def calls(self, tool: str | None = None, text: str = "") -> dict[str, ToolCall]:
        """The calls, in any thread, that have this text in an argument, by their spans' ids."""
        return {
            span_id(index, ("call", number)): call
            for index, thread in enumerate(self.session.family())
            for number, call in enumerate(thread.calls, 1)
            if tool is None or call.name.lower() == tool.lower()
            if any(text in string for string in ("", *strings_in(call)))
        }

    @property
    def provider_was_down(self) -> bool:
        return any(row["failure"] in _OUTAGES for row in self._last_request)

    @property
    def access_was_denied(self) -> bool:
        rows = self._last_request
        return any(r["failure"] == "auth" or r["status"] in _WRONG_ADDRESS for r in rows)

    @property
    def is_lost(self) -> bool:
        """Whether the run says nothing about the agent."""
        return self.provider_was_down or self.access_was_denied

    @property
    def _last_request(self) -> Sequence[RequestRow]:
        return [] if self.result["timedOut"] else self.result["requests"][-1:]


def replay(log: Path, label: str, workspace: Path, ending: RunEnd, prices: Prices) -> Replayed:
    report, session = conversation(log, prices)
    for identity in (thread["session"] for thread in threads(report)[1:]):
        beside = os.path.relpath(identity["path"], log.parent)
        identity["path"] = os.path.join(os.path.dirname(label), beside)
    report["session"]["path"] = label
    error = masked(ending.error) if ending.error else _error(report)
    results = [_result_text(call) for call in session.calls if call.finished]
    result = {
        **plain_data(report),
        "success": report["session"]["answered"] and error is None,
        "error": error,
        "timedOut": ending.timed_out,
        "textSegments": [t for r in session.requests if r.stop != "error" for t in r.texts],
        "toolCalls": [{"id": c.id, "name": c.name, "input": _input(c)} for c in session.calls],
        "toolResults": results,
        "firstToolError": next((text for text in results if text["isError"]), None),
        "log": label,
        "workspace": str(workspace),
    }
    return Replayed(cast(Result, result), session)


def with_arguments(result: Result) -> Result:
    """A copy whose page can show each call's main argument whole."""
    arguments = [main_argument(call["input"], False) for call in result["toolCalls"]]
    calls = Rows.of(result["toolEvents"]).with_columns(**{ARGUMENT: arguments.copy})
    return {**result, "toolEvents": calls}


def _input(call: ToolCall) -> object:
    return loose_json(call.args) if call.args else None


def strings_in(call: ToolCall) -> Iterator[str]:
    """Every value among the call's arguments."""
    return _strings(_input(call))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    else:
        yield str(value)


def _error(report: SessionReport) -> str | None:
    ending, requests = report["session"]["ending"], report["requests"]
    stated = requests[-1]["errorMessage"] if ending == "error" and requests else None
    return stated or _ENDING_ERRORS.get(ending)


def _result_text(call: ToolCall) -> ResultText:
    return {
        "toolUseId": call.id,
        "toolName": call.name,
        "isError": call.is_error,
        "text": call.result,
    }
