"""The verdicts of `turnclock check`."""

from collections import Counter, defaultdict

from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.output.views.document import Block, Document, Notes
from turnclock.analyzer.output.views.outcomes import Outcome, doubt_outcomes, with_doubts
from turnclock.analyzer.verdicts.shapes import CheckResult
from turnclock.analyzer.wording.units import counted

TITLES = {"pass": "passed", "fail": "failed", "inconclusive": "is inconclusive"}
_SESSIONS_LISTED_IN_FULL = 5


def check_outcomes(result: CheckResult) -> list[Outcome]:
    outcomes = []
    for verdict in result["verdicts"]:
        elsewhere = "" if verdict["path"] == verdict["session"] else f" of {verdict['path']}"
        message = with_doubts(verdict["message"] + elsewhere, verdict["doubts"])
        place = verdict["path"], verdict["line"]
        outcomes.append(
            Outcome(verdict["session"], verdict["budget"], verdict["status"], message, *place)
        )
    return outcomes + doubt_outcomes("Files", result["doubts"])


def check_view(result: CheckResult) -> Document:
    groups: dict[str, list[Outcome]] = defaultdict(list)
    brief = result["sessions"] > _SESSIONS_LISTED_IN_FULL
    outcomes = check_outcomes(result)
    # A tool with nothing to its name may be misspelt, so that verdict is shown even if it passed.
    remarks = {
        v["message"]
        for v in result["verdicts"]
        if v["value"] == 0 and Figure.named(v["budget"]).tool
    }
    for outcome in outcomes:
        if not brief or outcome.status != "pass" or outcome.message in remarks:
            remarks.discard(outcome.message)
            groups[outcome.group].append(outcome)
    failing_first = sorted(groups.items(), key=lambda g: all(o.status != "fail" for o in g[1]))
    blocks: list[Block] = [Notes(name, [o.note() for o in group]) for name, group in failing_first]
    counts = Counter(outcome.status for outcome in outcomes)
    tally = (
        f"{counts['pass']} passed, {counts['fail']} failed, {counts['inconclusive']} inconclusive"
    )
    subtitle = f"{counted(result['sessions'], 'session')} · {tally}"
    return Document(f"Check {TITLES[result['status']]}", subtitle, blocks, wraps=False)


def with_check(document: Document, result: CheckResult | None) -> Document:
    """Ends a report with the verdicts on it, if there are any."""
    if result:
        title = f"Check {TITLES[result['status']]}"
        document.blocks.append(Notes(title, [outcome.note() for outcome in check_outcomes(result)]))
    return document
