"""The trend of `report --by commit`."""

from collections.abc import Sequence

from turnclock.analyzer.metrics.catalog import PASS_RATE, Figure
from turnclock.analyzer.metrics.commits import Shift
from turnclock.analyzer.metrics.overview import Groups
from turnclock.analyzer.output.views.document import Cell, Note, Notes, Table
from turnclock.analyzer.output.views.parts import cell, first
from turnclock.analyzer.wording.units import UNKNOWN, counted, listed, local_time, short

_COLUMNS = {
    "Passed": PASS_RATE,
    "Active": "active-time",
    "Model": "model-time",
    "Tools": "tool-time",
    "Requests": "requests",
    "Tokens": "tokens",
    "Peak": "peak-context",
    "Cost": "cost",
}
_MOST_NOTES, _MOST_FIGURES, _MOST_TABLES = 5, 3, 3
_COMMIT_CHARS = 7


def short_commit(commit: str | None) -> str:
    return commit[:_COMMIT_CHARS] if commit else "(unknown)"


def shift_notes(groups: Groups) -> Notes:
    """The latest shifts come first."""
    moved = sorted(
        (row for row in groups if row["shifts"]), key=lambda row: row["committedAt"] or ""
    )
    notes = [shift_note(row["shifts"]) for row in reversed(moved)]
    commits = counted(sum(bool(row["commit"]) for row in groups), "commit")
    steady = Note(f"No figure shifted by more than its noise in {commits}.")
    return Notes("", first(notes, _MOST_NOTES, "shift") or [steady])


def shift_note(shifts: Sequence[Shift]) -> Note:
    """The shifts at one commit, with the largest first."""

    def size(shift: Shift) -> float:
        return abs(shift["after"] - shift["before"]) / max(shift["after"], shift["before"])

    parts = list(map(_in_words, sorted(shifts, key=size, reverse=True)))
    if len(parts) > _MOST_FIGURES + 1:
        parts[_MOST_FIGURES:] = [f"{len(parts) - _MOST_FIGURES} more figures moved"]
    is_worse = any((s["after"] > s["before"]) != (s["metric"] == PASS_RATE) for s in shifts)
    sentence = f"At {short_commit(shifts[0]['commit'])}, {listed(parts)}."
    return Note(sentence, "warn" if is_worse else "good")


def commit_tables(groups: Groups) -> list[Table]:
    """The median over all cases hides a shift in one, so a case that shifted has its own table."""
    shifted = dict.fromkeys(shift["case"] for row in reversed(groups) for shift in row["shifts"])
    return [_table(groups, case) for case in [*shifted][:_MOST_TABLES] or [None]]


def _table(groups: Groups, case: str | None) -> Table:
    has_branches = len({row["branch"] for row in groups}) > 1
    rows: list[list[str | Cell]] = [
        [
            short_commit(row["commit"]),
            *([row["branch"] or ""] if has_branches else []),
            local_time(row["committedAt"])[:10] if row["committedAt"] else UNKNOWN,
            cell(figures["runs"]),
            *(
                _figure(metric, figures[metric], row["shifts"], case)
                for metric in _COLUMNS.values()
            ),
        ]
        for row in groups
        if (figures := row["cases"].get(case) if case else row["perRun"])
    ]
    columns = ["Commit", *(["Branch"] if has_branches else []), "Date", "Runs", *_COLUMNS]
    of_case = f" of {case}" if case else ""
    return Table(f"The median run{of_case} at each commit; ▲ and ▼ mark shifts", columns, rows)


def _figure(metric: str, value: float | None, shifts: list[Shift], case: str | None) -> Cell:
    own = (shift for shift in shifts if (shift["metric"], shift["case"]) == (metric, case))
    marks = "".join("▲" if shift["after"] > shift["before"] else "▼" for shift in own)
    return Cell(marks + _value(metric, value), value)


def _value(metric: str, value: float | None) -> str:
    if metric == PASS_RATE:
        return UNKNOWN if value is None else f"{value:.0%}"
    return short(value, Figure.named(metric).metric.unit)


def _in_words(shift: Shift) -> str:
    metric, before, after = shift["metric"], shift["before"], shift["after"]
    label = "the pass rate" if metric == PASS_RATE else Figure.named(metric).label
    way = "rose" if after > before else "fell"
    where = f" in {shift['case']}" if shift["case"] else ""
    values = f"from {_value(metric, before)} to {_value(metric, after)}"
    return f"{label[0].lower()}{label[1:]} {way} {values}{where}"
