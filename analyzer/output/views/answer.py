"""The answer on one screen, for one session or many: time, money, failures and what to change."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median_low
from typing import Any

from turnclock.analyzer.metrics.findings import FAILED_REQUESTS
from turnclock.analyzer.metrics.findings.pool import Stake
from turnclock.analyzer.metrics.intervals import known_sum
from turnclock.analyzer.metrics.overview import precisions_of
from turnclock.analyzer.metrics.tools import tool_rows
from turnclock.analyzer.model.report import (
    MISSING_START,
    NO_OUTPUT_COUNT,
    Change,
    Report,
    SessionReport,
    lost_lines,
    notable_blind_spots,
    threads,
)
from turnclock.analyzer.model.table import Rows
from turnclock.analyzer.output.views.changes import Places, best, change_notes
from turnclock.analyzer.output.views.document import Block, Facts, Note, Notes
from turnclock.analyzer.output.views.parts import bar, marked
from turnclock.analyzer.output.views.session_notes import failures
from turnclock.analyzer.wording.units import about_dollars, amount, counted, duration, listed

SCREEN_LINES = 30
_TOP = 3
_ROW_CHARS = 90
_SHORTEST_WAIT_MS = 1000
_LONGEST_NAME = 40
_NOTABLE_SHARE = 0.1
_SMALLEST_SHARE = 0.01
_TIME = {
    "modelMs": "the model",
    "toolsMs": "tools",
    "retryWaitMs": "waiting to retry",
    "compactionMs": "compacting",
    "hooksMs": "hooks",
    "backgroundMs": "subagents and background work",
}
_MONEY = {
    "startingPromptUsd": "starting prompt",
    "conversationUsd": "conversation",
    "toolResultsUsd": "tool results",
    "outputUsd": "output",
    "lostCacheUsd": "lost cache",
    "otherUsd": "other",
}
_PAID_FOR = {
    "startingPromptUsd": "sending the starting prompt with every request",
    "conversationUsd": "keeping the conversation in the context",
    "toolResultsUsd": "keeping tool results in the context",
    "outputUsd": "the model's output",
    "lostCacheUsd": "refilling a lost prompt cache",
}


def answer(report: Report, changes: list[Change]) -> list[Block]:
    sessions, stake = report["sessions"], stake_of(report)
    rows = [
        ("Model", _model(report)),
        ("Tools", _tools(report)),
        ("You", _person(sessions)),
        ("Money", money(report)),
        ("Context", _context(report)),
        ("Failed", _failed(report)),
    ]
    # A failure that ended the session is worth fixing, although that saves nothing.
    has_failed = len(sessions) == 1 and sessions[0]["session"]["ending"] == "error"
    fatal = [change for change in changes if has_failed and change["code"] == FAILED_REQUESTS]
    chosen = change_notes(best(changes, stake) or fatal[:1], sessions, stake)
    place = "ID" if len(sessions) > 1 else "LOG"
    hint = (
        f"turnclock report --details has the rest, and {place}:LINE shows what happened at a line."
    )
    if not chosen:
        hint = "No change would save much. turnclock report --details has the rest."
    return [
        Notes("", [verdict(report), *caveats(report)]),
        *bar(sessions, {}, is_brief=True),
        Facts([(label, text) for label, text in rows if text]),
        Notes("What to change, and what it would have saved", chosen, may_shrink=True),
        Notes("", [Note(hint, "dim")]),
    ]


def stake_of(report: Report) -> Stake:
    return Stake(report["totals"]["activeMs"], report["totals"]["costUsd"])


def verdict(report: Report) -> Note:
    totals = report["totals"]
    spent, reasons = [], []
    if active := totals["activeMs"]:
        spent.append(f"worked for {duration(active)}")
        breakdowns: list[Any] = [session["breakdown"] for session in report["sessions"]]
        times = {key: sum([own[key] or 0 for own in breakdowns]) for key in _TIME}
        times |= {"modelMs": totals["modelMs"] or 0, "toolsMs": totals["toolWallMs"] or 0}
        key = max(times, key=times.__getitem__)
        if times[key] >= _NOTABLE_SHARE * active:
            reasons.append(f"{min(1, times[key] / active):.0%} of the time went on {_TIME[key]}")
    if cost := totals["costUsd"]:
        spent.append(f"cost {_cost(report)}")
        spend: Any = totals["spend"]
        key = max(_PAID_FOR, key=lambda name: spend[name] or 0)
        if (spend[key] or 0) > (spend["otherUsd"] or 0):
            went = "" if reasons else " went"
            reasons.append(f"{spend[key] / cost:.0%} of the money{went} on {_PAID_FOR[key]}")
    if not spent:
        return Note("The log shows neither how long the agent worked nor what that cost.")
    why = f": {', and '.join(reasons)}" if reasons else ""
    return Note(f"The agent {listed(spent)}{why}.")


def _is_blind(report: Report, figure: str, code: str | None = None) -> bool:
    family = (thread for session in report["sessions"] for thread in threads(session))
    spots = (spot for thread in family for spot in notable_blind_spots(thread))
    return any(figure in spot["figures"] and code in (None, spot["code"]) for spot in spots)


def _cost(report: Report) -> str:
    totals = report["totals"]
    mark = "at least " if _is_cost_partial(report) else "≈" if totals["costEstimated"] else ""
    return mark + about_dollars(totals["costUsd"])


def _is_cost_partial(report: Report) -> bool:
    """Whether the logs may leave out a notable share. A gap of unknown size counts as a session."""
    totals = report["totals"]
    without = totals["sessionsWithoutCost"]
    usual = (totals["costUsd"] or 0) / max(1, totals["sessions"] - without)
    family = (thread for session in report["sessions"] for thread in threads(session))
    spots = (spot for own in family for spot in own["blindSpots"] if "costUsd" in spot["figures"])
    hidden = sum((spot.get("atMost") or {}).get("costUsd", usual) for spot in spots)
    return without * usual + hidden > _NOTABLE_SHARE * (totals["costUsd"] or 0)


def caveats(report: Report) -> Iterator[Note]:
    """Only what may change the conclusion."""
    sessions, skipped = report["sessions"], report["skipped"]
    lost = [[w for thread in threads(session) for w in lost_lines(thread)] for session in sessions]
    partial = len(list(filter(None, lost)))
    if len(sessions) == 1 and partial:
        first = lost[0][0]
        is_line = first["line"] and first["code"] != MISSING_START
        why = (
            f"line {first['line']} was skipped: {first['message']}" if is_line else first["message"]
        )
        more = f" (and {len(lost[0]) - 1:,} more)" if lost[0][1:] else ""
        yield Note(f"The figures are partial: {why}{more}.", "warn")
    elif partial >= _NOTABLE_SHARE * len(sessions):
        yield Note(f"The figures are partial: {partial:,} of the logs are not whole.", "warn")
    if len(sessions) == 1 and (copied := sessions[0]["copiedRequests"]):
        left_out = f"Left out {counted(copied, 'request')} copied from another session"
        yield Note(f"{left_out} (see --include-copied).", "dim")
    if skipped:
        more = f" (and {counted(len(skipped) - 1, 'more file')})" if skipped[1:] else ""
        yield Note(f"Skipped {skipped[0]['path']}: {skipped[0]['reason']}{more}", "warn")


def _model(report: Report) -> str:
    sessions, ms = report["sessions"], report["totals"]["modelMs"]
    requests = known_sum([session["timing"]["requests"] for session in sessions])
    text = marked(ms, precisions_of(sessions)["modelPrecision"])
    text += "" if requests is None else f" over {counted(requests, 'request')}"
    parts = [session["modelTime"] for session in sessions]
    waiting, writing = (sum([own[key] or 0 for own in parts]) for key in ("waitingMs", "writingMs"))
    slowest = max(sessions, key=lambda session: session["extremes"]["requestMs"] or 0)
    longest = slowest["extremes"]["requestMs"] or 0
    if ms and (requests or 0) > 2 * _TOP and longest > ms / _TOP:
        rows = Rows.of(slowest["requests"]).zipped("durationMs", "line")
        line = next((line for took, line in rows if took == longest), 0)
        where = Places(sessions).line(slowest["session"]["id"], slowest["session"]["path"], line)
        return f"{text}; one took {duration(longest)} ({where})"
    if ms and waiting + writing > (1 - 3 * _NOTABLE_SHARE) * ms:
        return (
            f"{text}: {waiting / ms:.0%} waiting for replies to start, {writing / ms:.0%} writing"
        )
    return text


def _tools(report: Report) -> str:
    """Shell tools are named by their commands."""
    sessions, times, calls = report["sessions"], Counter[str](), 0
    for session in sessions:
        for row in tool_rows(session):
            calls += row["calls"]
            if not row["shell"]:
                name = "subagents" if row["kind"] == "subagent" else row["tool"]
                times[name] += row["totalMs"] or 0
        times.update({name: row["totalMs"] or 0 for name, row in session["commands"].items()})
    if not calls:
        return ""
    wall = report["totals"]["toolWallMs"]
    text = f"{marked(wall, precisions_of(sessions)['toolWallPrecision'])} wall time"
    text += f" over {counted(calls, 'call')}"
    least = _SMALLEST_SHARE * (report["totals"]["activeMs"] or 0)
    slowest = [f"{name} {duration(ms)}" for name, ms in times.most_common(_TOP) if ms > least]
    while slowest and len(f"{text}: {', '.join(slowest)}") > _ROW_CHARS:
        slowest.pop()
    return f"{text}: {', '.join(slowest)}" if slowest else text


def _person(sessions: Sequence[SessionReport]) -> str:
    waited = sum([session["breakdown"]["userMs"] or 0 for session in sessions])
    turns = Rows.joined([Rows.of(session["turns"]) for session in sessions])
    asked = sum(
        [(ms or 0) - (active or 0) for ms, active in turns.zipped("durationMs", "activeMs")]
    )
    least = max(_SHORTEST_WAIT_MS, _SMALLEST_SHARE * waited)
    parts = ((asked, "for approvals and answers"), (waited - asked, "for the next prompt"))
    said = [f"{duration(ms)} {what}" for ms, what in parts if ms >= least]
    return f"it also waited {listed(said)}" if said else ""


def money(report: Report) -> str:
    totals = report["totals"]
    unpriced = totals["unpricedModels"]
    more = f" and {len(unpriced) - 1} more" if unpriced[1:] else ""
    no_price = f"no price for {unpriced[0]}{more}" if unpriced else ""
    if not (cost := totals["costUsd"]):
        tokens = f"{amount(totals['totalTokens'])} tokens" if totals["totalTokens"] else ""
        return "; ".join(filter(None, ("unknown" if cost is None else "$0", tokens, no_price)))
    spend: Any = totals["spend"]
    largest = sorted(_MONEY, key=lambda key: -(spend[key] or 0))
    # What is left of a cost without any request sizes is all of the input.
    names = _MONEY | ({"otherUsd": "input"} if spend["conversationUsd"] is None else {})
    if _is_blind(report, "costUsd", NO_OUTPUT_COUNT) and _is_cost_partial(report):
        names["outputUsd"] += " at least"
    text = ", ".join(
        f"{names[key]} {about_dollars(spend[key])}"
        for key in largest
        if (spend[key] or 0) >= _SMALLEST_SHARE * cost
    )
    if (without := totals["sessionsWithoutCost"]) >= _NOTABLE_SHARE * totals["sessions"]:
        text += f"; unknown for {counted(without, 'session')}" + (no_price and f" ({no_price})")
    return text


def _context(report: Report) -> str:
    sessions, peak = report["sessions"], report["totals"]["peakContextTokens"]
    if peak is None:
        return ""
    firsts = (segment for session in sessions for segment in session["contextSources"][:1])
    starts = [size for segment in firsts if (size := segment["startingPrompt"])]
    parts = [f"peak {amount(peak)} tokens"]
    if starts:
        parts.append(
            f"starting prompt {amount(median_low(starts))}" + " (median)" * bool(starts[1:])
        )
    sizes, whole = Counter[str](), 0
    for segment in (segment for session in sessions for segment in session["contextSources"]):
        sizes.update(segment["tools"])
        whole += segment["contextTokens"]
    for name, size in sizes.most_common(1):
        if size >= _NOTABLE_SHARE * whole and len(name) <= _LONGEST_NAME:
            parts.append(f"{size / whole:.0%} filled by {name}")
    if compactions := sum([len(session["compactions"]) for session in sessions]):
        parts.append(counted(compactions, "compaction"))
    return ", ".join(parts)


def _failed(report: Report) -> str:
    totals, sessions = report["totals"], report["sessions"]
    is_blind = _is_blind(report, "failedRequests")
    said = (
        list(_failed_requests(report)) if totals["failedRequests"] or totals["emptyStops"] else []
    )
    if errors := totals["toolErrors"]:
        said.append(f"{errors:,} of {counted(totals['toolCalls'] or errors, 'tool call')}")
    if len(sessions) > 1 and (ended := sum(s["session"]["ending"] == "error" for s in sessions)):
        said.append(f"{counted(ended, 'session')} ended in an error")
    nothing = "nothing that the log shows (it leaves out some retries)" if is_blind else "nothing"
    return "; ".join(said) or nothing


def _failed_requests(report: Report) -> Iterator[str]:
    totals, sessions = report["totals"], report["sessions"]
    notes = failures(sessions[0]) if len(sessions) == 1 else []
    each = [f"{note.text} ({note.label})" for note in notes]
    if each and len("; ".join(each)) < 2 * _ROW_CHARS:
        yield from each
        return
    if failed := totals["failedRequests"]:
        family = (t for s in sessions for t in threads(s) if t["timing"]["failedRequests"])
        causes = Counter(
            filter(None, Rows.joined([Rows.of(t["requests"]) for t in family]).column("failure"))
        )
        parts = [f"{why}: {n:,}" for why, n in causes.most_common(1) if why != "other"]
        parts.append(f"retried: {totals['retriedRequests'] or 0:,}")
        least = "at least " if _is_blind(report, "failedRequests") else ""
        yield f"{least}{counted(failed, 'request')} ({', '.join(parts)})"
    if empty := totals["emptyStops"]:
        yield counted(empty, "empty stop")
