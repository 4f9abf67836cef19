"""Two sets of runs side by side: medians, what can be told from noise, and the gate."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct, field

from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.model.report import SCHEMA_VERSION, SessionReport, is_redacted
from turnclock.analyzer.verdicts import coverage
from turnclock.analyzer.verdicts.compare.explain import causes, find_outliers
from turnclock.analyzer.verdicts.compare.gate import judge, may_be_chance, movement
from turnclock.analyzer.verdicts.compare.model_time import model_time_change
from turnclock.analyzer.verdicts.compare.rows import (
    MARK_LEVEL,
    Gate,
    Noise,
    compare_figure,
    compare_passes,
    parse_noise,
)
from turnclock.analyzer.verdicts.compare.shapes import (
    CaseComparison,
    Comparison,
    GateVerdict,
)
from turnclock.analyzer.verdicts.compare.sides import Side
from turnclock.analyzer.verdicts.coverage import Allowed, doubt, overall
from turnclock.analyzer.verdicts.shapes import Doubt
from turnclock.analyzer.verdicts.stats import false_alarm_rate, p_greater_pooled

_SHOWN = (
    "wall-time",
    "model-time",
    "tool-time",
    "requests",
    "tool-calls",
    "tokens",
    "peak-context",
    "cost",
    "failed-requests",
    "empty-stops",
)
_FALSE_ALARMS = 0.05
_MARGIN = 0.01  # The pooled test leaves this much of that share unspent.
COMPARE_REASONS = (
    "unknown",
    "blind-spot",
    "upper-bound",
    "no-requests",
    "too-few-runs",
    "unmatched",
    "pass-rate",
    "unreadable-lines",
    "missing-start",
    "misread",
    "unfinished",
    "lost",
    "skipped",
)


class Terms(Struct, frozen=True):
    gates: Sequence[Gate] = ()
    noise: Noise = {}
    allow: Allowed = field(default_factory=Allowed)

    @classmethod
    def typed(cls, gates: Iterable[str], floors: Iterable[str], allow: Iterable[str]) -> "Terms":
        allowed = Allowed.typed(allow, COMPARE_REASONS)
        return cls(list(map(Gate.typed, gates)), parse_noise(floors), allowed)

    @property
    def figures(self) -> list[Figure]:
        return [gate.figure for gate in self.gates if gate.figure]


def case_level(cases: int) -> float:
    """The p-value at which one case fails a gate.

    With one case it is the table's level, so that the gate never fails a row that the table calls
    noise.
    """
    return min(MARK_LEVEL, _FALSE_ALARMS / max(1, cases))


def compare(base: Side, new: Side, terms: Terms) -> Comparison:
    gated = terms.figures
    for figure in gated:
        figure.refuse_wrong_case(base.runs + new.runs, gated)
    figures = list(dict.fromkeys([*map(Figure.named, _SHOWN), *gated]))
    old_cases, new_cases = base.by_case(), new.by_case()
    shared = [name for name in old_cases if old_cases[name] and new_cases.get(name)]
    cases = [_case(name, old_cases[name], new_cases[name], figures, terms) for name in shared]
    level, verdicts = case_level(len(cases)), []
    for case in cases:
        runs = old_cases[case["case"]], new_cases[case["case"]]
        case["modelTime"] = model_time_change(*runs)
        case["medianRuns"] = _median_runs(base, new, case["case"])
        verdicts += [
            judge(case, runs, gate, level, terms.noise, terms.allow) for gate in terms.gates
        ]
    verdicts += filter(None, (_judge_pooled(cases, gate, terms) for gate in terms.gates))
    unmatched = [name for name in {**old_cases, **new_cases} if name not in shared]
    doubts = terms.allow.applied_to([*_doubts(base, new, unmatched), *_failing_early(cases, terms)])
    return {
        "schemaVersion": SCHEMA_VERSION,
        "status": overall({v["status"] for v in verdicts}, doubts) if terms.gates else "pass",
        "base": base.describe(),
        "new": new.describe(),
        "cases": cases,
        "unmatchedCases": unmatched,
        "gated": bool(terms.gates),
        "verdicts": verdicts,
        "doubts": doubts,
    }


def _case(
    name: str | None,
    base: list[SessionReport],
    new: list[SessionReport],
    figures: list[Figure],
    terms: Terms,
) -> CaseComparison:
    passes = compare_passes(base, new)
    fails_more = (passes["diff"] or 0) < 0
    rows = [compare_figure(figure, base, new, terms.noise, fails_more) for figure in figures]
    return {
        "case": name,
        "baseRuns": len(base),
        "newRuns": len(new),
        "rows": [passes, *rows],
        "causes": causes(base, new, terms.noise),
        "outliers": [*find_outliers("base", base), *find_outliers("new", new)],
    }


def _median_runs(base: Side, new: Side, case: str | None) -> list[str] | None:
    """A run that has no log of its own goes by its id, which is looked up in both sides."""
    if not all(side.lists_steps and not is_redacted(side.sessions[0]) for side in (base, new)):
        return None
    before, after = base.median_run(case)["session"], new.median_run(case)["session"]
    if base.has_log_of_its_own(before) and new.has_log_of_its_own(after):
        return [before["path"], after["path"]]
    if before["id"] and after["id"] and before["id"] != after["id"]:
        return [before["id"], after["id"], *dict.fromkeys([base.name, new.name])]
    return None


def _judge_pooled(cases: list[CaseComparison], gate: Gate, terms: Terms) -> GateVerdict | None:
    """Fails a gate that most cases exceed, if together they show what each has too few runs for."""
    rows = [
        row
        for case in cases
        for row in case["rows"]
        if row["metric"] == gate.name and row["diff"] is not None
    ]
    past = sum(gate.is_exceeded(row, terms.noise) for row in rows)
    if len(rows) < 2 or 2 * past < len(rows):
        return None
    strata = [
        (r["baseValues"], r["newValues"]) if gate.figure else (r["newValues"], r["baseValues"])
        for r in rows
    ]
    # It may use only the share of false alarms that the tests of single cases leave unused.
    unused = (
        _FALSE_ALARMS
        - _MARGIN
        - sum(false_alarm_rate(*pair, case_level(len(cases))) for pair in strata)
    )
    if (p := p_greater_pooled(strata)) > min(MARK_LEVEL, unused):
        return None
    message = (
        f"{gate.name} is past the limit of {gate.text} in {past} of {len(rows)} cases, "
        f"which together is no noise (p={p:.2g})"
    )
    return {"case": None, "metric": gate.name, "status": "fail", "message": message, "doubts": []}


def _doubts(base: Side, new: Side, unmatched: list[str | None]) -> Iterator[Doubt]:
    for name in unmatched:
        which = "the runs without a case" if name is None else f"case {name}"
        yield doubt("unmatched", f"only one side has runs to compare for {which}")
    if not base.sessions or not new.sessions:
        yield doubt("unmatched", "the two sides have no case in common")
    for side in (base, new):
        yield from coverage.left_out(side.sessions, side.skipped, side.name)
        for run in side.runs:
            path = run["session"]["path"]
            if run["timing"]["requests"] == 0 and "evalRun" not in run:
                yield doubt("no-requests", f"{path}: the log has no requests")
            if side is new and run["session"]["ending"] == "unfinished" and "evalRun" not in run:
                yield doubt("unfinished", f"{path}: the run did not end, so it looks cheap")
            for own in coverage.partly_read(run):
                yield {**own, "message": f"{path}: {own['message']}"}


def _failing_early(cases: list[CaseComparison], terms: Terms) -> Iterator[Doubt]:
    """Runs that fail early look fast and cheap, so a fall in an ungated pass rate is a doubt."""
    if terms.gates and all(gate.figure for gate in terms.gates):
        for case in cases:
            if ((row := case["rows"][0])["diff"] or 0) < 0:
                where = f" in {case['case']}" if case["case"] else ""
                unsure = "" if row["mark"] == "worse" else f", but {may_be_chance(row, MARK_LEVEL)}"
                yield doubt("pass-rate", f"the pass rate {movement(row)}{where}{unsure}")
