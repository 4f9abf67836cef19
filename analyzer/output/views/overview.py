"""Many sessions at once, as text. Their page takes its tables and caveats from here."""

from collections.abc import Callable, Iterator
from typing import Any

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
from turnclock.analyzer.output.views.answer import SCREEN_LINES, answer, caveats, verdict
from turnclock.analyzer.output.views.changes import FINDINGS, Places, change_notes
from turnclock.analyzer.output.views.commits import shift_notes
from turnclock.analyzer.output.views.document import (
    Block,
    Document,
    Facts,
    Note,
    Notes,
    Table,
)
from turnclock.analyzer.output.views.groups import group_tables, models_table
from turnclock.analyzer.output.views.money import money
from turnclock.analyzer.output.views.parts import (
    SCRIPTED,
    bar,
    is_blind,
    marked,
    skipped_notes,
    slowest_hooks,
    title_of,
    tool_table,
)
from turnclock.analyzer.verdicts.coverage import partly_read
from turnclock.analyzer.wording.clip import clipped
from turnclock.analyzer.wording.units import UNKNOWN, amount, counted, dollars, duration, local_time

_TOP = 5
_TITLE_CHARS = 68


def overview_view(report: Report, by: Grouping | None, details: bool) -> Document:
    sessions = report["sessions"]
    document = Document(counted(len(sessions), "session"), about(sessions))
    if details:
        document.blocks = _details(report, by)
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


def _details(report: Report, by: Grouping | None) -> list[Block]:
    sessions = report["sessions"]
    blocks: list[Block] = [Notes("", [verdict(report)]), *bar(sessions), all_figures(report)]
    blocks.append(Notes(FINDINGS, change_notes(report["findings"], sessions, Stake.of_all(report))))
    if by:
        blocks += group_tables(by, report["groups"], sessions)
    else:
        blocks += [table for table, _, _ in usual_tables(sessions)]
        blocks.append(Notes("Worst sessions", list(_worst(sessions))))
    return [*blocks, *left_out(report)]


def usual_tables(sessions: list[SessionReport]) -> Iterator[tuple[Table, Grouping, Groups]]:
    """Each table comes with the groups that its rows show."""
    models, tools = by_model(sessions, with_pace=False), by_tool(sessions)
    yield models_table(models), "model", models
    rankings: tuple[tuple[str, Grouping, Groups], ...] = (
        # A subagent's time is already in its own requests and calls.
        ("Slowest tools", "tool", [row for row in tools if row["kind"] == "tool"]),
        ("Slowest commands", "command", by_command(sessions)),
        ("Slowest MCP servers", "server", by_server(tools)),
        ("Wordiest tools", "tool", sorted(tools, key=lambda row: -(row["outputChars"] or 0))),
    )
    for title, key, groups in rankings:
        yield tool_table(title, groups[:_TOP], key), key, groups[:_TOP]


def left_out(report: Report) -> list[Block]:
    notes = list(_caveats(report))
    return [Notes("What these figures leave out", notes), skipped_notes(report["skipped"])]


def all_figures(report: Report) -> Facts:
    return Facts(list(_facts(report)))


def about(sessions: list[SessionReport]) -> str:
    identities = [session["session"] for session in sessions]
    agents = sorted({identity["agent"] for identity in identities})
    starts = sorted(filter(None, (identity["startedAt"] for identity in identities)))
    days = (local_time(began)[:10] for began in starts[:1] + starts[-1:])
    archived = sum(identity["archived"] for identity in identities)
    origins = {identity["origin"] for identity in identities}
    parts = (
        ", ".join(agents),
        " to ".join(dict.fromkeys(days)),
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
