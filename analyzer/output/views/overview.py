"""Many sessions at once."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import replace

from turnclock.analyzer.metrics.findings.pool import Stake
from turnclock.analyzer.metrics.overview import (
    Grouping,
    Groups,
    by_command,
    by_model,
    by_server,
    by_tool,
    precisions_of,
)
from turnclock.analyzer.model.codes import NO_LISTS, NO_OUTPUT_COUNT
from turnclock.analyzer.model.report import Report, SessionReport, has_blind_spot
from turnclock.analyzer.model.selection import Selection
from turnclock.analyzer.output.views.answer import SCREEN_LINES, answer, caveats, verdict
from turnclock.analyzer.output.views.behind import group_links, headline_links
from turnclock.analyzer.output.views.changes import FINDINGS, Places, change_notes
from turnclock.analyzer.output.views.commits import shift_notes
from turnclock.analyzer.output.views.document import (
    Block,
    Document,
    Dots,
    Facts,
    Note,
    Notes,
    Table,
)
from turnclock.analyzer.output.views.groups import group_tables, models_table
from turnclock.analyzer.output.views.listing import linked, sessions_table
from turnclock.analyzer.output.views.money import money
from turnclock.analyzer.output.views.parts import (
    SCRIPTED,
    bar,
    dots,
    is_blind,
    marked,
    skipped_notes,
    slowest_hooks,
    title_of,
)
from turnclock.analyzer.output.views.session import Show
from turnclock.analyzer.output.views.trends import trends
from turnclock.analyzer.verdicts.coverage import partly_read
from turnclock.analyzer.wording.clip import clipped
from turnclock.analyzer.wording.units import UNKNOWN, amount, counted, dollars, duration, local_time

_TOP = 5
_TITLE_CHARS = 68


def overview_view(selection: Selection, by: Grouping | None, show: Show) -> Document:
    report, sessions = selection.report, selection.report["sessions"]
    document = Document(counted(len(sessions), "session"), _about(sessions))
    if show.everything or show.details:
        document.blocks = _details(report, by, show.everything)
        document.sessions = linked(selection) if show.everything else []
    elif by:
        document.blocks = [
            Notes("", [*caveats(report), *(_summaries(sessions) if by != "commit" else ())]),
            *group_tables(by, report["groups"], sessions),
        ]
    else:
        document.blocks, document.height = answer(report, report["findings"]), SCREEN_LINES
    if by == "commit":
        document.blocks.insert(0, shift_notes(report["groups"]))
    return document


def _details(report: Report, by: Grouping | None, everything: bool) -> list[Block]:
    sessions = report["sessions"]
    links = headline_links(sessions) if everything else {}

    def with_links(tables: list[Table], key: Grouping, groups: Groups) -> list[Table]:
        rows = group_links(key, groups, sessions) if everything else ()
        return [replace(table, links=rows) for table in tables]

    def tables(key: Grouping, groups: Groups) -> list[Table]:
        return with_links(group_tables(key, groups, sessions), key, groups)

    def top(title: str, key: Grouping, groups: Groups) -> Table:
        return replace(tables(key, groups[:_TOP])[0], title=title)

    blocks: list[Block] = [Notes("", [verdict(report)]), *bar(sessions, links)]
    blocks.append(Facts(list(_facts(report)), links))
    blocks.append(Notes(FINDINGS, change_notes(report["findings"], sessions, Stake.of_all(report))))
    if by:
        blocks += tables(by, report["groups"])
    if everything:
        blocks += [sessions_table(sessions), *trends(sessions, by)]
    if by is None:
        models, tools = by_model(sessions, with_pace=False), by_tool(sessions)
        wordy = sorted(tools, key=lambda row: -(row["outputChars"] or 0))
        blocks += [
            *with_links([models_table(models)], "model", models),
            # A subagent's time is already in its own requests and calls.
            top("Slowest tools", "tool", [row for row in tools if row["kind"] == "tool"]),
            top("Slowest commands", "command", by_command(sessions)),
            top("Slowest MCP servers", "server", by_server(tools)),
            top("Wordiest tools", "tool", wordy),
        ]
        blocks += [] if everything else [Notes("Worst sessions", list(_worst(sessions)))]
    blocks += _dots(sessions) if everything else []
    blocks.append(Notes("What these figures leave out", list(_caveats(report))))
    blocks.append(skipped_notes(report["skipped"]))
    return blocks


def _about(sessions: list[SessionReport]) -> str:
    identities = [session["session"] for session in sessions]
    agents = sorted({identity["agent"] for identity in identities})
    days = sorted(
        local_time(began)[:10] for identity in identities if (began := identity["startedAt"])
    )
    archived = sum(identity["archived"] for identity in identities)
    origins = {identity["origin"] for identity in identities}
    parts = (
        ", ".join(agents),
        " to ".join(dict.fromkeys(days[:1] + days[-1:])),
        f"{archived:,} archived" if archived else "",
        "scripted" in origins and f"includes a {SCRIPTED}",
        "synthetic" in origins and "includes synthetic data",
    )
    return " · ".join(part for part in parts if part)


def _facts(report: Report) -> Iterator[tuple[str, str]]:
    totals = report["totals"]

    def count(key: str, noun: str) -> str:
        number: Any = totals.get(key)
        text = f"{UNKNOWN} {noun}s" if number is None else counted(number, noun)
        if number is None or not is_blind(report, key):
            return text
        return f"at least {text}" if number else f"no logged {noun}s"

    known = precisions_of(report["sessions"])
    model = marked(totals["modelMs"], known["modelPrecision"])
    tools = marked(totals["toolWallMs"], known["toolWallPrecision"])
    yield "Model", f"{model} over {count('requests', 'request')}"
    yield "Tools", f"{tools} wall time over {count('toolCalls', 'call')}"
    if hooks := slowest_hooks(report["sessions"]):
        yield "Hooks", hooks
    yield (
        "Failures",
        f"{count('failedRequests', 'failed request')}, {count('emptyStops', 'empty stop')}",
    )
    tokens = ("at least " if is_blind(report, "totalTokens") else "") + amount(
        totals["totalTokens"]
    )
    yield "Tokens", f"{tokens}, peak context {amount(totals['peakContextTokens'])}"
    cost = dollars(totals["costUsd"]) + (" (estimate)" if totals["costEstimated"] else "")
    if without := totals["sessionsWithoutCost"]:
        cost += f", leaving out {counted(without, 'session')}"
    if models := totals["unpricedModels"]:
        cost += f"; no price for {', '.join(models)}"
    yield "Cost", cost
    if totals["costUsd"]:
        yield "Money", money(report)


def _worst(sessions: list[SessionReport]) -> Iterator[Note]:
    rankings: tuple[tuple[str, str, Callable[[Any], str]], ...] = (
        ("timing", "activeMs", lambda ms: f"{duration(ms)} active"),
        ("withSubagents", "peakContextTokens", lambda size: f"{amount(size)} context"),
        ("withSubagents", "failedRequests", lambda number: f"{number} failed"),
        ("withSubagents", "emptyStops", lambda number: f"{number} empty"),
    )
    places = Places(sessions)
    for section, key, caption in rankings:
        entries: list[Any] = sessions
        ranked = sorted(entries, key=lambda session: -(session[section][key] or 0))
        for session in ranked[: 3 if key == "activeMs" else 1]:
            if value := session[section][key]:
                where = places.log(session["session"]["id"], session["session"]["path"])
                title = clipped(title_of(session), _TITLE_CHARS)
                yield Note(where, label=caption(value), private_text=title)


def _caveats(report: Report) -> Iterator[Note]:
    sessions = report["sessions"]
    counts = {
        "could be read only in part, so the figures are partial": sum(
            any(partly_read(session)) for session in sessions
        ),
        "had no request that was recognised": sum(s["timing"]["requests"] == 0 for s in sessions),
        "lacked the logs of their subagents": _with_spot(sessions, "missing-subagents"),
        "lacked the output counts of some replies": _with_spot(sessions, NO_OUTPUT_COUNT),
        "had no times": sum(session["timing"]["wallMs"] is None for session in sessions),
        "had copied history, which counts once": sum(bool(s["copiedRequests"]) for s in sessions),
        "came from agents that do not log every retry": _with_spot(sessions, "hidden-retries"),
    }
    yield from (Note(f"{counted(n, 'session')} {what}", "dim") for what, n in counts.items() if n)
    yield from _summaries(sessions)


def _summaries(sessions: list[SessionReport]) -> Iterator[Note]:
    if count := _with_spot(sessions, NO_LISTS):
        saved = f"{counted(count, 'session')} saved with --summary"
        yield Note(f"Figures per request and per call leave out {saved}.", "dim")


def _with_spot(sessions: list[SessionReport], code: str) -> int:
    return sum(has_blind_spot(session, code) for session in sessions)


def _dots(sessions: list[SessionReport]) -> list[Dots]:
    by_agent: dict[str, list[SessionReport]] = defaultdict(list)
    for session in sessions:
        by_agent[session["session"]["agent"]].append(session)
    series = sorted(by_agent.items())
    return [
        *dots("Active time", "active-time", series),
        *dots("Peak context", "peak-context", series),
    ]
