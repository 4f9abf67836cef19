"""The rows of the short answer: model, tools, person, money, context and failures."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median_low

from turnclock.analyzer.metrics.findings import UNFINISHED_CALL
from turnclock.analyzer.metrics.intervals import known_sum
from turnclock.analyzer.metrics.overview import precisions_of
from turnclock.analyzer.metrics.tools import tool_rows
from turnclock.analyzer.model.codes import NO_LISTS
from turnclock.analyzer.model.report import (
    Change,
    Report,
    SessionReport,
    has_blind_spot,
    short_id,
    threads,
)
from turnclock.analyzer.model.table import Rows
from turnclock.analyzer.output.views.changes import Places
from turnclock.analyzer.output.views.document import Facts
from turnclock.analyzer.output.views.money import money
from turnclock.analyzer.output.views.parts import (
    NOTABLE_SHARE,
    SMALLEST_SHARE,
    is_blind,
    marked,
)
from turnclock.analyzer.output.views.session_notes import failures
from turnclock.analyzer.wording.units import amount, counted, duration

_TOP = 3
_ROW_CHARS = 90
_LONGEST_NAME = 40
_SHORTEST_WAIT_MS = 1000
_STALL_SHARE, _STALL_AMONG_REQUESTS = 1 / 3, 7
_SPLIT_SHARE = 0.7


def rows(report: Report, changes: list[Change]) -> Facts:
    texts = {
        "Model": _model(report),
        "Tools": _tools(report),
        "You": _person(report["sessions"]),
        "Money": money(report),
        "Context": _context(report),
        "Failed": _failed(report, changes),
    }
    return Facts([(label, text) for label, text in texts.items() if text])


def _model(report: Report) -> str:
    sessions, ms = report["sessions"], report["totals"]["modelMs"]
    requests = known_sum([session["timing"]["requests"] for session in sessions])
    text = marked(ms, precisions_of(sessions)["modelPrecision"])
    durations = Rows.joined([Rows.of(own["requests"]) for own in sessions]).zipped("durationMs")
    untimed = sum(took is None for (took,) in durations) if ms else 0
    # A few requests without a time do not change the picture.
    some = f"{requests - untimed:,} of " if requests and untimed > NOTABLE_SHARE * requests else ""
    text += "" if requests is None else f" over {some}{counted(requests, 'request')}"
    parts = [session["modelTime"] for session in sessions]
    waiting, writing = (sum([own[key] or 0 for own in parts]) for key in ("waitingMs", "writingMs"))
    slowest = max(sessions, key=lambda session: session["extremes"]["requestMs"] or 0)
    longest = slowest["extremes"]["requestMs"] or 0
    if ms and (requests or 0) >= _STALL_AMONG_REQUESTS and longest > _STALL_SHARE * ms:
        timed = Rows.of(slowest["requests"]).zipped("durationMs", "line")
        line = next((line for took, line in timed if took == longest), 0)
        where = Places(sessions).line(slowest["session"]["id"], slowest["session"]["path"], line)
        return f"{text}; one took {duration(longest)} ({where})"
    if ms and waiting + writing > _SPLIT_SHARE * ms:
        return (
            f"{text}: {waiting / ms:.0%} waiting for replies to start, {writing / ms:.0%} writing"
        )
    with_time = (requests or 0) - untimed
    return f"{text}, {duration(ms / with_time)} each on average" if ms and with_time > 1 else text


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
    least = SMALLEST_SHARE * (report["totals"]["activeMs"] or 0)
    # Parallel calls of one tool can sum to more than the wall time.
    longest = ((name, min(ms, wall or ms)) for name, ms in times.most_common(_TOP))
    slowest = [f"{name} {duration(ms)}" for name, ms in longest if ms > least]
    while slowest and len(f"{text}: {', '.join(slowest)}") > _ROW_CHARS:
        slowest.pop()
    return f"{text}: {', '.join(slowest)}" if slowest else text


def _person(sessions: Sequence[SessionReport]) -> str:
    waited = sum([session["breakdown"]["userMs"] or 0 for session in sessions])
    turns = Rows.joined([Rows.of(session["turns"]) for session in sessions])
    asked = sum(
        [(ms or 0) - (active or 0) for ms, active in turns.zipped("durationMs", "activeMs")]
    )
    least = max(_SHORTEST_WAIT_MS, SMALLEST_SHARE * waited)
    parts = ((asked, "for approvals and answers"), (waited - asked, "between turns"))
    is_split = not any(has_blind_spot(session, NO_LISTS) for session in sessions)
    said = [f"{duration(ms)} {what}" for ms, what in parts if ms >= least]
    said = said if is_split or not said else [f"{duration(waited)} in all"]
    return f"kept it waiting {', and '.join(said)}" if said else ""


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
        if size >= NOTABLE_SHARE * whole and len(name) <= _LONGEST_NAME:
            parts.append(f"{size / whole:.0%} filled by {name}")
    if compactions := sum([len(session["compactions"]) for session in sessions]):
        parts.append(counted(compactions, "compaction"))
    return ", ".join(parts)


def _failed(report: Report, changes: list[Change]) -> str:
    totals, sessions = report["totals"], report["sessions"]
    said = list(_failed_requests(report))
    unfinished = [change for change in changes if change["code"] == UNFINISHED_CALL]
    for change in unfinished[:1] if len(sessions) == 1 and "running" not in sessions[0] else ():
        said.append(f"{change['subject']} has no result ({Places(sessions).name(change['worst'])})")
    if errors := totals["toolErrors"]:
        said.append(f"{errors:,} of {counted(totals['toolCalls'] or errors, 'tool call')}")
    if len(sessions) > 1 and (ended := sum(s["session"]["ending"] == "error" for s in sessions)):
        said.append(f"{counted(ended, 'session')} ended in an error")
    nothing = "nothing that the log shows (it leaves out some retries)"
    return "; ".join(said) or (nothing if is_blind(report, "failedRequests") else "nothing")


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
        most = "".join(
            f", mostly {why}"
            for why, n in causes.most_common(1)
            if why != "other" and 2 * n > failed
        )
        worst = max(sessions, key=lambda session: session["withSubagents"]["failedRequests"] or 0)
        where = f" (worst {short_id(worst)})" if len(sessions) > 1 and short_id(worst) else ""
        least = "at least " if is_blind(report, "failedRequests") else ""
        yield f"{least}{counted(failed, 'request')}{most if failed > 1 else ''}{where}"
    if empty := totals["emptyStops"]:
        yield counted(empty, "empty stop")
