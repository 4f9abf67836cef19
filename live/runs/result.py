"""The result of a live run: its log replayed, with the conversation's text."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from turnclock.analyzer.model.extras import CallText, Extras, Transcript
from turnclock.analyzer.model.report import RequestRow, SessionReport
from turnclock.analyzer.pipeline.prices import Prices
from turnclock.analyzer.pipeline.reduce import Depth
from turnclock.analyzer.pipeline.run import Query, collect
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
    extras: Extras

    @property
    def transcripts(self) -> list[Transcript]:
        """The main thread's transcript, and then those of its subagents."""
        return [thread.transcript for thread in self.extras.family() if thread.transcript]

    def count_calls(self, tool: str, text: str) -> int:
        """The calls of a tool, in any thread, that have this text in an argument."""
        calls = (call for thread in self.transcripts for call in thread.calls)
        named = (call for call in calls if call.name.lower() == tool.lower())
        return sum(any(text in string for string in ("", *_strings(call.args))) for call in named)

    @property
    def provider_was_down(self) -> bool:
        return any(row.get("failure") in _OUTAGES for row in self._last_request)

    @property
    def access_was_denied(self) -> bool:
        rows = self._last_request
        return any(r.get("failure") == "auth" or r.get("status") in _WRONG_ADDRESS for r in rows)

    @property
    def is_lost(self) -> bool:
        """Whether the run says nothing about the agent."""
        return self.provider_was_down or self.access_was_denied

    @property
    def _last_request(self) -> list[RequestRow]:
        return [] if self.result["timedOut"] else self.result["requests"][-1:]


def replay(log: Path, label: str, workspace: Path, ending: RunEnd, prices: Prices) -> Replayed:
    collected = collect([log], Query(Depth(transcript=True), prices=prices))
    report, extras = collected.report["sessions"][-1], collected.extras[-1]
    report["session"]["path"] = label
    transcript = extras.transcript or Transcript([], [], [])
    error = ending.error or _error(report)
    results = [_result_text(call) for call in transcript.calls if call.finished]
    result = {
        **report,
        "success": report["session"]["answered"] and error is None,
        "error": error,
        "timedOut": ending.timed_out,
        "textSegments": transcript.said,
        "toolCalls": [{"id": c.id, "name": c.name, "input": c.args} for c in transcript.calls],
        "toolResults": results,
        "firstToolError": next((text for text in results if text["isError"]), None),
        "log": label,
        "workspace": str(workspace),
    }
    return Replayed(cast(Result, result), extras)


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


def _result_text(call: CallText) -> ResultText:
    return {
        "toolUseId": call.id,
        "toolName": call.name,
        "isError": call.is_error,
        "text": call.result,
    }
