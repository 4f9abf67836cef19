"""The answer on one screen, for one session or many: time, money, failures and what to change."""

from collections.abc import Iterator
from typing import Any

from turnclock.analyzer.metrics.findings.pool import Stake
from turnclock.analyzer.model.codes import UNTIMED_REQUESTS
from turnclock.analyzer.model.report import (
    Change,
    Report,
    SessionReport,
    lost_lines,
    threads,
)
from turnclock.analyzer.output.views.answer_rows import rows
from turnclock.analyzer.output.views.changes import TO_CHANGE, best, change_notes
from turnclock.analyzer.output.views.document import Block, Note, Notes
from turnclock.analyzer.output.views.money import cost_text
from turnclock.analyzer.output.views.parts import (
    NOTABLE_SHARE,
    bar,
    copied_notes,
    is_blind,
    lost_text,
)
from turnclock.analyzer.wording.states import in_words
from turnclock.analyzer.wording.units import counted, duration, listed

SCREEN_LINES = 30
_TIME = {
    "modelMs": "the model",
    "toolsMs": "tools",
    "retryWaitMs": "waiting to retry",
    "compactionMs": "compacting",
    "hooksMs": "hooks",
    "backgroundMs": "subagents and background work",
}
_PAID_FOR = {
    "startingPromptUsd": "sending the starting prompt with every request",
    "conversationUsd": "keeping the conversation in the context",
    "toolResultsUsd": "keeping tool results in the context",
    "outputUsd": "the model's output",
    "lostCacheUsd": "refilling a lost prompt cache",
}


def answer(report: Report, changes: list[Change]) -> list[Block]:
    sessions = report["sessions"]
    chosen = change_notes(best(changes, report), sessions, Stake.of_all(report))
    hint = "turnclock report --details has the rest, and ID:LINE or LOG:LINE opens an example."
    if not chosen:
        hint = "No change would save much. turnclock report --details has the rest."
    return [
        Notes("", [*running_notes(sessions), verdict(report), *caveats(report)]),
        *bar(sessions, is_brief=True),
        rows(report, changes),
        Notes(TO_CHANGE, chosen, may_shrink=True),
        Notes("", [Note(hint, "dim")]),
    ]


def running_notes(sessions: list[SessionReport]) -> list[Note]:
    """The log ends where the step in hand began, so no figure has that step's time."""
    return [
        Note(f"Now: {in_words(activity)}. The figures below leave out this step.", "warn")
        for session in sessions
        if (activity := session.get("running"))
    ]


def verdict(report: Report) -> Note:
    totals = report["totals"]
    spent, reasons = [], []
    if active := totals["activeMs"]:
        is_part = len(report["sessions"]) == 1 and is_blind(report, "activeMs", UNTIMED_REQUESTS)
        spent.append(f"worked for {'at least ' * is_part}{duration(active)}")
        breakdowns: list[Any] = [session["breakdown"] for session in report["sessions"]]
        times = {key: sum([own[key] or 0 for own in breakdowns]) for key in _TIME}
        times |= {"modelMs": totals["modelMs"] or 0, "toolsMs": totals["toolWallMs"] or 0}
        key = max(times, key=times.__getitem__)
        if times[key] >= NOTABLE_SHARE * active:
            reasons.append(f"{min(1, times[key] / active):.0%} of the time went on {_TIME[key]}")
    if cost := totals["costUsd"]:
        spent.append(f"cost {cost_text(report)}")
        spend: Any = totals["spend"]
        key = max(_PAID_FOR, key=lambda name: spend[name] or 0)
        if (spend[key] or 0) > (spend["otherUsd"] or 0):
            went = "" if reasons else " went"
            reasons.append(f"{spend[key] / cost:.0%} of the money{went} on {_PAID_FOR[key]}")
    if not spent:
        return Note("The log shows neither how long the agent worked nor what that cost.")
    why = f": {', and '.join(reasons)}" if reasons else ""
    return Note(f"The agent {listed(spent)}{why}.")


def caveats(report: Report) -> Iterator[Note]:
    """Only what may change the conclusion."""
    sessions, skipped = report["sessions"], report["skipped"]
    lost = [[w for thread in threads(session) for w in lost_lines(thread)] for session in sessions]
    partial = len(list(filter(None, lost)))
    if len(sessions) == 1 and partial:
        more = f" (and {len(lost[0]) - 1:,} more)" if lost[0][1:] else ""
        yield Note(f"The figures are partial: {lost_text(lost[0][0])}{more}.", "warn")
    elif partial >= NOTABLE_SHARE * len(sessions):
        yield Note(f"The figures are partial: {partial:,} of the logs are not whole.", "warn")
    if len(sessions) == 1:
        yield from copied_notes(sessions[0])
    if skipped:
        more = f" (and {counted(len(skipped) - 1, 'more file')})" if skipped[1:] else ""
        yield Note(f"Skipped {skipped[0]['path']}: {skipped[0]['reason']}{more}", "warn")
