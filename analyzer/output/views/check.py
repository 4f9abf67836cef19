"""The verdicts of `turnclock check`."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from turnclock.analyzer.metrics.intervals import known_max
from turnclock.analyzer.model.links import linked_key
from turnclock.analyzer.model.report import SessionReport
from turnclock.analyzer.model.selection import Selection
from turnclock.analyzer.output.views.document import (
    Block,
    Cell,
    Document,
    Lead,
    Note,
    Notes,
    Table,
    Tone,
)
from turnclock.analyzer.output.views.listing import Names, linked, run_names, runs_table
from turnclock.analyzer.output.views.outcomes import Outcome, doubt_outcomes, ways_out, with_doubts
from turnclock.analyzer.output.views.parts import cell, percent
from turnclock.analyzer.verdicts.budgets import ALL_SESSIONS, Budget
from turnclock.analyzer.verdicts.shapes import CheckResult, Doubt, Verdict
from turnclock.analyzer.wording.suggest import closest
from turnclock.analyzer.wording.units import counted

_STATUSES = {"fail": "✕ failed", "inconclusive": "? inconclusive", "pass": "✓ passed"}
TITLES = {"pass": "passed", "fail": "failed", "inconclusive": "is inconclusive"}
_SESSIONS_LISTED_IN_FULL = 5


def check_outcomes(result: CheckResult) -> list[Outcome]:
    outcomes = []
    for verdict in result["verdicts"]:
        message = with_doubts(_located(verdict), verdict["doubts"])
        place = None if verdict["path"] == ALL_SESSIONS else verdict["path"], verdict["line"]
        outcomes.append(
            Outcome(verdict["session"], verdict["budget"], verdict["status"], message, *place)
        )
    return outcomes + doubt_outcomes("Files", result["doubts"])


def check_view(result: CheckResult, page: Selection | None = None) -> Document:
    """`page` has the sessions that were judged, and is given if there is room for everything."""
    verdicts, counts = result["verdicts"], Counter(v["status"] for v in result["verdicts"])
    tally = (
        f"{counts['pass']:,} passed, {counts['fail']:,} failed, "
        f"{counts['inconclusive']:,} inconclusive"
    )
    subtitle = (
        f"{counted(result['sessions'], 'session')} · {counted(len(verdicts), 'verdict')}: {tally}"
    )
    document = Document(f"Check {TITLES[result['status']]}", subtitle, _blocks(result), wraps=False)
    if page:
        names, ranked = run_names(page.report["sessions"]), sorted(verdicts, key=_worst_first)
        document.blocks = [
            Notes("", [_reason(own, names) for own in _by_budget(ranked)]),
            Notes("", list(_never_called(verdicts, page.report["sessions"]))),
            *_doubts(result),
            _verdict_table(ranked, names),
            runs_table(page.report["sessions"], names),
        ]
        document.linked, document.status = linked(page, names), result["status"]
    return document


def _by_budget(verdicts: list[Verdict]) -> list[list[Verdict]]:
    groups: dict[str, list[Verdict]] = defaultdict(list)
    for verdict in verdicts:
        groups[verdict["budget"]].append(verdict)
    return list(groups.values())


def _reason(verdicts: list[Verdict], names: Names) -> Note:
    """For one budget's verdicts, of which the first is the worst: why, how often and where."""
    worst = verdicts[0]
    note = Outcome("", "", worst["status"], worst["message"]).note()
    if verdicts[1:]:
        count = sum(verdict["status"] == worst["status"] for verdict in verdicts)
        share = f"{count:,} of {counted(len(verdicts), 'session')}"
        note.heading = f"{worst['budget']} {TITLES[worst['status']]} in {share}"
    if link := worst["link"]:
        line = f", line {worst['line']}" if worst["line"] else ""
        note.leads = [Lead(names[linked_key(link)] + line, link)]
    return note


def _never_called(verdicts: list[Verdict], sessions: list[SessionReport]) -> Iterator[Note]:
    """A budget on a misspelt tool holds nothing back."""
    for name in dict.fromkeys(verdict["budget"] for verdict in verdicts):
        figure = Budget.of(name, 0).figure
        called = {own for session in sessions if figure.tool for own in figure.names_in(session)}
        if figure.tool and figure.tool.lower() not in map(str.lower, called):
            close = closest(figure.tool, called)
            ending = f"; did you mean {close}?" if close else "."
            yield Note(f"No session called {figure.tool}{ending}", "warn", "Never called")


def _verdict_table(ranked: list[Verdict], names: Names) -> Table:
    return Table(
        "Verdicts",
        ["Run", "Status", "Budget", "Value", "Limit", "Why"],
        [
            [
                ALL_SESSIONS
                if v["session"] == ALL_SESSIONS
                else names[linked_key(v["link"] or "")],
                _STATUSES[v["status"]],
                v["budget"],
                *(_figure(size, v) for size in (v["value"], v["limit"])),
                with_doubts(v["message"], v["doubts"]),
            ]
            for v in ranked
        ],
        links=[verdict["link"] for verdict in ranked],
        is_list=True,
    )


def _worst_first(verdict: Verdict) -> tuple[int, float]:
    return list(_STATUSES).index(verdict["status"]), -(verdict["value"] or 0) / (
        verdict["limit"] or 1
    )


def _figure(size: float | None, verdict: Verdict) -> Cell:
    return percent(size) if verdict["unit"] == "share" else cell(size, verdict["unit"])


def _blocks(result: CheckResult) -> list[Block]:
    verdicts = result["verdicts"]
    is_brief = result["sessions"] > _SESSIONS_LISTED_IN_FULL
    # A tool with nothing to its name may be misspelt, so one such verdict is shown even if it
    # passed.
    unused = {
        v["budget"]: v
        for v in reversed(verdicts)
        if v["value"] == 0 and Budget.of(v["budget"], 0).figure.tool
    }
    # Of the ranges that reach across a budget's limit, the widest is shown.
    ranges = (v for v in verdicts if v["status"] == "inconclusive" and v["atMost"] is not None)
    widest = {v["budget"]: v for v in sorted(ranges, key=lambda v: v["atMost"] or 0)}
    groups: dict[str, list[Note]] = defaultdict(list)
    for verdict in sorted(verdicts, key=lambda verdict: verdict["status"] != "fail"):
        stands_out = verdict["status"] == "fail" or verdict["session"] == ALL_SESSIONS
        is_example = any(own.get(verdict["budget"]) is verdict for own in (unused, widest))
        if stands_out or not is_brief or is_example:
            outcome = Outcome("", "", verdict["status"], _located(verdict))
            groups[verdict["session"]].append(outcome.note())
    return [
        *([_budget_table(verdicts)] if is_brief else []),
        *(Notes(name, notes) for name, notes in groups.items()),
        *_doubts(result),
    ]


def _doubts(result: CheckResult) -> list[Block]:
    verdicts = result["verdicts"]
    doubts: list[tuple[Doubt, str | None]] = [
        (d, v["budget"]) for v in verdicts for d in v["doubts"]
    ]
    doubts += [(doubt, None) for doubt in result["doubts"]]
    return [
        Notes("What the logs cannot settle", _causes(result, accepted=False)),
        Notes("Accepted by --allow", _causes(result, accepted=True)),
        ways_out(doubts, list(dict.fromkeys(verdict["budget"] for verdict in verdicts))),
    ]


def _located(verdict: Verdict) -> str:
    return verdict["message"] + (
        "" if verdict["path"] == verdict["session"] else f" of {verdict['path']}"
    )


def _budget_table(verdicts: list[Verdict]) -> Table:
    def row(own: list[Verdict]) -> list[str | Cell]:
        counts = Counter(verdict["status"] for verdict in own)
        sizes = own[0]["limit"], known_max(verdict["value"] for verdict in own)
        return [
            own[0]["budget"],
            *(_figure(size, own[0]) for size in sizes),
            *(cell(counts[status]) for status in ("fail", "inconclusive", "pass")),
        ]

    ranked = sorted(_by_budget(verdicts), key=lambda own: all(v["status"] != "fail" for v in own))
    columns = ["Budget", "Limit", "Highest", "Failed", "Inconclusive", "Passed"]
    return Table("Verdicts for each budget", columns, [row(own) for own in ranked])


def _causes(result: CheckResult, accepted: bool) -> list[Note]:
    """Each cause once, with the sessions and budgets that it concerns."""
    causes: dict[str, list[tuple[Doubt, Verdict]]] = defaultdict(list)
    for verdict in result["verdicts"]:
        for doubt in (doubt for doubt in verdict["doubts"] if doubt["allowed"] == accepted):
            causes[f"{doubt.get('cause')} {doubt.get('settledBy')}"].append((doubt, verdict))
    tone: Tone = "dim" if accepted else "warn"
    notes = []
    for found in sorted(causes.values(), key=len, reverse=True):
        doubt, first = found[0]
        budgets = ", ".join(dict.fromkeys(verdict["budget"] for _, verdict in found))
        others = len(
            {verdict["session"] for _, verdict in found} - {ALL_SESSIONS, first["session"]}
        )
        where = f" in {first['session']}" if result["sessions"] > 1 else ""
        where += f" and {counted(others, 'other session')}" if others else ""
        notes.append(Note(doubt["message"], tone, doubt["reason"], f"concerns {budgets}{where}"))
    general = [
        Note(d["message"], tone, d["reason"]) for d in result["doubts"] if d["allowed"] == accepted
    ]
    return notes + general


def with_check(document: Document, result: CheckResult | None) -> Document:
    """Ends a report with the verdicts on it, if there are any."""
    if result:
        document.blocks += [
            Notes("", [Note(f"Check {TITLES[result['status']]}")]),
            *_blocks(result),
        ]
    return document
