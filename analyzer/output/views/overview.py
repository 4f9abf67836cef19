"""Many sessions at once."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from turnclock.analyzer.metrics.overview import Grouping, Groups, roughest
from turnclock.analyzer.model.report import (
    PHASES,
    Finding,
    Report,
    SessionReport,
    short_id,
    threads,
)
from turnclock.analyzer.output.views.document import (
    Block,
    Document,
    Dots,
    Facts,
    Note,
    Notes,
    Table,
)
from turnclock.analyzer.output.views.groups import group_tables, model_paces
from turnclock.analyzer.output.views.parts import (
    SCRIPTED,
    advice,
    bar,
    cell,
    clipped,
    dots,
    marked,
    skipped_notes,
    tool_table,
)
from turnclock.analyzer.readers import agent_name
from turnclock.analyzer.verdicts.coverage import partly_read
from turnclock.analyzer.wording.units import UNKNOWN, amount, counted, dollars, duration

_TOP = 5
_TITLE_CHARS = 50


def overview_view(
    report: Report, grouped: Callable[[Grouping], Groups], by: Grouping | None, everything: bool
) -> Document:
    sessions = report["sessions"]
    active: dict[str, int] = dict.fromkeys(PHASES, 0)
    for session in sessions:
        for key, ms in session["breakdown"].items():
            active[key] += ms if isinstance(ms, int) and key != "userMs" else 0
    blocks: list[Block] = [*bar(active, "active time"), Facts(list(_facts(report)))]
    if by is None:
        tools = grouped("tool")
        wordy = sorted(tools, key=lambda row: -(row["outputChars"] or 0))
        blocks += [
            *group_tables("model", grouped("model"), sessions),
            tool_table("Slowest tools", tools[:_TOP]),
            tool_table("Slowest commands", grouped("command")[:_TOP], "command"),
            tool_table("Slowest MCP servers", grouped("server")[:_TOP], "server"),
            tool_table("Wordiest tools", wordy[:_TOP]),
            Notes("Worst sessions", list(_worst(sessions))),
            Notes("Findings", _findings(sessions)),
        ]
    else:
        blocks += group_tables(by, report["groups"], sessions)
        blocks += [model_paces(report["groups"])] if by == "model" else []
    blocks += [*_dots(sessions), _sessions(sessions)] if everything else []
    blocks.append(Notes("What these figures leave out", list(_caveats(report))))
    blocks.append(skipped_notes(report["skipped"], None if everything else _TOP))
    return Document(counted(len(sessions), "session"), _about(sessions), blocks)


def _about(sessions: list[SessionReport]) -> str:
    identities = [session["session"] for session in sessions]
    agents = sorted(set(map(agent_name, sessions)))
    days = sorted(began[:10] for identity in identities if (began := identity["startedAt"]))
    origins = {identity["origin"] for identity in identities}
    parts = (
        ", ".join(agents),
        " to ".join(dict.fromkeys(days[:1] + days[-1:])),
        "scripted" in origins and f"includes a {SCRIPTED}",
        "synthetic" in origins and "includes synthetic data",
    )
    return " · ".join(part for part in parts if part)


def _facts(report: Report) -> Iterator[tuple[str, str]]:
    totals = report["totals"]
    spots = (s for session in report["sessions"] for t in threads(session) for s in t["blindSpots"])
    blind = {figure for spot in spots for figure in spot["figures"]}

    def count(key: str, noun: str) -> str:
        number: Any = totals.get(key)
        text = f"{UNKNOWN} {noun}s" if number is None else counted(number, noun)
        if key not in blind or number is None:
            return text
        return f"at least {text}" if number else f"no logged {noun}s"

    bounds = [session["bounds"] for session in report["sessions"]]
    model = marked(totals["modelMs"], roughest({b["modelPrecision"] for b in bounds}))
    tools = marked(totals["toolWallMs"], roughest({b["toolWallPrecision"] for b in bounds}))
    yield "Model", f"{model} over {count('requests', 'request')}"
    yield "Tools", f"{tools} wall time over {count('toolCalls', 'call')}"
    yield (
        "Failures",
        f"{count('failedRequests', 'failed request')}, {count('emptyStops', 'empty stop')}",
    )
    tokens = ("at least " if "totalTokens" in blind else "") + amount(totals["totalTokens"])
    yield "Tokens", f"{tokens}, peak context {amount(totals['peakContextTokens'])}"
    cost = dollars(totals["costUsd"]) + (" (estimate)" if totals["costEstimated"] else "")
    if without := totals["sessionsWithoutCost"]:
        cost += f", leaving out {counted(without, 'session')}"
    if models := totals["unpricedModels"]:
        cost += f"; no price for {', '.join(models)}"
    yield "Cost", cost


def _worst(sessions: list[SessionReport]) -> Iterator[Note]:
    rankings: tuple[tuple[str, str, Callable[[Any], str]], ...] = (
        ("timing", "activeMs", lambda ms: f"{duration(ms)} active"),
        ("withSubagents", "peakContextTokens", lambda size: f"{amount(size)} context"),
        ("withSubagents", "failedRequests", lambda number: f"{number} failed"),
        ("withSubagents", "emptyStops", lambda number: f"{number} empty"),
    )
    for section, key, caption in rankings:
        entries: list[Any] = sessions
        ranked = sorted(entries, key=lambda session: -(session[section][key] or 0))
        for session in ranked[: 3 if key == "activeMs" else 1]:
            if value := session[section][key]:
                where = " ".join(filter(None, (short_id(session), session["session"]["path"])))
                title = clipped(session["session"].get("title"), _TITLE_CHARS)
                yield Note(where, label=caption(value), private_text=title)


def _findings(sessions: list[SessionReport]) -> list[Note]:
    """The findings that share a remedy are added up, and the one that saves most is named."""
    active = sum(session["timing"]["activeMs"] or 0 for session in sessions) or 1
    cost = sum(session["withSubagents"]["costUsd"] or 0 for session in sessions) or 1

    def share(case: tuple[Finding, SessionReport]) -> float:
        return max((case[0].get("savesMs") or 0) / active, (case[0].get("savesUsd") or 0) / cost)

    kinds: dict[tuple[str, str], list[tuple[Finding, SessionReport]]] = defaultdict(list)
    for thread in (thread for session in sessions for thread in threads(session)):
        for found in thread["findings"]:
            kinds[found["code"], found["remedy"]].append((found, thread))
    notes = []
    for cases in sorted(kinds.values(), key=lambda own: (-sum(map(share, own)), -len(own)))[:_TOP]:
        worst, thread = max(
            cases, key=lambda case: (share(case), case[0]["ms"] or 0, case[0]["tokens"] or 0)
        )
        text = f"{worst['message']}, in {thread['session']['path']}:{worst['line']}"
        notes.append(
            Note(text, label=f"worst of {len(cases)}", advice=advice([found for found, _ in cases]))
        )
    return notes


def _caveats(report: Report) -> Iterator[Note]:
    sessions = report["sessions"]
    counts = {
        "could be read only in part, so the figures are partial": sum(
            any(partly_read(session)) for session in sessions
        ),
        "had no request that was recognised": sum(s["timing"]["requests"] == 0 for s in sessions),
        "had no times": sum(session["timing"]["wallMs"] is None for session in sessions),
        "had copied history, which counts once": sum(bool(s["copiedRequests"]) for s in sessions),
        "came from agents that do not log every retry": sum(
            any(spot["code"] == "hidden-retries" for spot in s["blindSpots"]) for s in sessions
        ),
    }
    return (Note(f"{counted(n, 'session')} {what}", "dim") for what, n in counts.items() if n)


def _dots(sessions: list[SessionReport]) -> list[Dots]:
    def by_agent(section: str, key: str) -> list[tuple[str, list[float]]]:
        series: dict[str, list[float]] = defaultdict(list)
        session: Any
        for session in sessions:
            if (value := session[section][key]) is not None:
                series[agent_name(session)].append(value)
        return sorted(series.items())

    return [
        *dots("Active time", "ms", by_agent("timing", "activeMs")),
        *dots("Peak context", "tokens", by_agent("withSubagents", "peakContextTokens")),
    ]


def _sessions(sessions: list[SessionReport]) -> Table:
    return Table(
        "Sessions",
        ["Started", "Active", "Requests", "Failed", "Peak", "Tokens", "Cost", "Path"],
        [
            [
                (session["session"]["startedAt"] or UNKNOWN)[:16].replace("T", " "),
                cell(session["timing"]["activeMs"], "ms"),
                cell(session["withSubagents"]["requests"]),
                cell(session["withSubagents"]["failedRequests"]),
                cell(session["withSubagents"]["peakContextTokens"], "tokens"),
                cell(session["withSubagents"]["totalTokens"], "tokens"),
                cell(session["withSubagents"]["costUsd"], "usd"),
                session["session"]["path"],
            ]
            for session in sessions
        ],
    )
