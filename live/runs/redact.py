"""Removing conversation text and paths from the results of live runs, for `--redact`."""

from collections.abc import Sequence
from copy import deepcopy
from typing import cast

from turnclock.analyzer.model.report import REDACTED, SessionReport
from turnclock.analyzer.output.redact import redact
from turnclock.analyzer.wording.failures import cause_of
from turnclock.live.runs.shapes import Result


def redacted(results: Sequence[Result]) -> list[Result]:
    """Copies, since the stored logs and results stay whole."""
    copies = deepcopy(list(results))
    for result in copies:
        quoted = [row for row in result["requests"][-1:] if row["errorMessage"] == result["error"]]
        if result["error"] and quoted:
            result["error"] = cause_of(quoted[0])
        result["textSegments"] = [REDACTED for _ in result["textSegments"]]
        result["log"] = result["workspace"] = REDACTED
        result.pop("errorDetail", None)
        for call in result["toolCalls"]:
            call["input"] = None
        for text in filter(None, (*result["toolResults"], result["firstToolError"])):
            text["text"] = None
        for check in filter(None, (*result.get("checks", ()), result.get("teardown"))):
            check.pop("detail", None)
    redact(cast(list[SessionReport], copies), [])
    return copies
