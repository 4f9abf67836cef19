"""`--redact` for the results of live runs."""

from collections.abc import Iterable, Sequence

from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.output.redact import Redactor
from turnclock.analyzer.wording.failures import cause_of
from turnclock.live.runs.shapes import HELD, CheckOutcome, Result


def redacted(results: Sequence[Result], judged: Iterable[Figure] = ()) -> list[Result]:
    """Copies, since the stored logs and results stay whole."""
    copies = Redactor(judged).sessions(results)
    for copy in copies:
        copy["error"] = copy["error"] and _error(copy)
        copy.pop("errorDetail", None)
        copy.pop("checkModules", None)
        if "checks" in copy:
            numbered = enumerate(copy["checks"], 1)
            copy["checks"] = [_outcome(f"check {number}", check) for number, check in numbered]
        if "teardown" in copy:
            copy["teardown"] = _outcome("teardown", copy["teardown"])
    return copies


def _error(result: Result) -> str:
    if result["timedOut"]:
        return "the run timed out"
    failed = [row for row in result["requests"][-1:] if row["stopReason"] == "error"]
    return cause_of(failed[0]) if failed else "the run did not complete"


def _outcome(name: str, check: CheckOutcome) -> CheckOutcome:
    """A check's name and reason quote the suite's paths and the words that it looks for."""
    passed = check["passed"]
    safe = CheckOutcome(name=name, passed=passed, reason=HELD if passed else "failed")
    if evidence := check.get("evidence"):
        safe["evidence"] = evidence
    return safe
