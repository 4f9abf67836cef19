"""The steps of two runs, as a table and as two tracks on one scale."""

from collections.abc import Iterator
from itertools import groupby

from turnclock.analyzer.metrics.intervals import known_sum
from turnclock.analyzer.metrics.steps import RunStep, calls_of_steps
from turnclock.analyzer.model.links import link, span_id
from turnclock.analyzer.model.report import SessionReport
from turnclock.analyzer.model.table import column
from turnclock.analyzer.output.views.document import Cell, Stretch, Table, Tracks
from turnclock.analyzer.verdicts.compare.shapes import Comparison, Deltas, StepPair
from turnclock.analyzer.wording.clip import clipped
from turnclock.analyzer.wording.units import counted, duration, signed

_MOST_ROWS, _MOST_ROWS_ON_A_PAGE = 15, 2000
_NAME_CHARS, _TARGET_CHARS = 40, 48
_Row = list[str | Cell]


def label_of(step: RunStep) -> str:
    name = clipped(step["name"], _NAME_CHARS)
    labels = {"failed": "a failed request", "empty": "an empty reply", "ok": name}
    return labels.get(step["outcome"], f"{name} (failed)")


def slowed_part(base: RunStep, new: RunStep, with_model: bool) -> str | None:
    """What changed the time of a step most, unless that was its own calls."""
    model, tools, compaction = (
        (new[key] or 0) - (base[key] or 0) for key in ("modelMs", "toolWallMs", "compactionMs")
    )
    rest = (new["activeMs"] or 0) - (base["activeMs"] or 0) - model - tools - compaction
    parts = {None: tools, "compaction": compaction, "time between steps": rest}
    parts |= {"model": model} if with_model else {}
    return max(parts, key=lambda name: abs(parts[name]))


def step_table(
    result: Comparison, runs: list[SessionReport], names: tuple[str, str], is_page: bool
) -> Table:
    """Each stretch of steps that are alike is one row, so the differences sum to the whole."""
    steps, targets = result["steps"], list(map(_targets, runs))
    shown = _notable(result, _MOST_ROWS_ON_A_PAGE if is_page else _MOST_ROWS)
    rows: list[_Row] = []
    for own, members in groupby(range(len(steps)), lambda index: index if index in shown else None):
        pairs = [steps[index] for index in members]
        rows.append(_folded(pairs) if own is None else _row(pairs[0], runs, targets))
    if any((rest := result["outsideSteps"]).values()):
        rows.append(["", "outside the steps", Cell(""), Cell(""), *_deltas([rest]), "", ""])
    columns = ["Change", "Step", *names, "Diff", "Tokens", "Lines", "Call"]
    return Table("Steps" if is_page else "", columns, rows, "Call", is_list=True)


def _notable(result: Comparison, most: int) -> set[int]:
    """The first divergence, and then the largest changes."""
    steps, first = result["steps"], result["firstDivergence"]

    def size(index: int) -> tuple[bool, int, int]:
        pair = steps[index]
        return index == first, abs(pair["deltaMs"] or 0), abs(pair["deltaTokens"] or 0)

    changed = [index for index, pair in enumerate(steps) if pair["change"] != "same"]
    return set(sorted(changed, key=size, reverse=True)[:most])


def _sides(pair: StepPair) -> Iterator[tuple[int, RunStep]]:
    return ((side, step) for side, step in enumerate((pair["base"], pair["new"])) if step)


def _row(pair: StepPair, runs: list[SessionReport], targets: list[list[str]]) -> _Row:
    base, new, sides = pair["base"], pair["new"], dict(_sides(pair))
    change: str = pair["change"]
    if change == "moved":
        change = "moved here" if new else "moved away"
    elif base and new and change != "changed" and (part := slowed_part(base, new, with_model=True)):
        change += f" ({part})"
    label = " → ".join(dict.fromkeys(map(label_of, sides.values())))
    calls = dict.fromkeys(targets[side][step["request"] - 1] for side, step in sides.items())
    times = (
        Cell(duration(step["activeMs"]), step["activeMs"], _link(run, step)) if step else Cell("")
        for run, step in zip(runs, (base, new), strict=True)
    )
    lines = ", ".join(str(step["line"]) for step in sides.values())
    return [change, label, *times, *_deltas([pair]), lines, " → ".join(filter(None, calls))]


def _folded(pairs: list[StepPair]) -> _Row:
    changed = sum(pair["change"] != "same" for pair in pairs)
    alike = len(pairs) - changed
    parts = (
        alike and f"{counted(alike, 'step')} alike",
        changed and counted(changed, "smaller change"),
    )
    label = ", ".join(part for part in parts if part)
    times = []
    for side in ([pair["base"] for pair in pairs], [pair["new"] for pair in pairs]):
        ms = known_sum([step["activeMs"] for step in side if step])
        times.append(Cell(duration(ms) if any(side) else "", ms))
    return ["", label, *times, *_deltas([*pairs]), "", ""]


def _deltas(pairs: list[Deltas]) -> list[Cell]:
    ms = known_sum([pair["deltaMs"] for pair in pairs])
    tokens = known_sum([pair["deltaTokens"] for pair in pairs])
    return [Cell(signed(ms, "ms"), ms), Cell(signed(tokens, "tokens"), tokens)]


def _targets(run: SessionReport) -> list[str]:
    """For each step, what its first call was about."""
    summaries = column(run["toolEvents"], "summary")
    return [
        clipped(summaries[own[0]], _TARGET_CHARS) + (f" (+{len(own) - 1})" if own[1:] else "")
        if own and summaries[own[0]]
        else ""
        for own in calls_of_steps(run)
    ]


def _link(run: SessionReport, step: RunStep) -> str:
    return link(run, span_id(0, ("request", step["request"])))


def tracks(
    steps: list[StepPair], runs: list[SessionReport], names: tuple[str, str]
) -> list[Tracks]:
    """There are none unless both runs have times."""
    totals = [run["timing"]["activeMs"] or 0 for run in runs]
    if not all(totals):
        return []
    drawn: tuple[list[Stretch], list[Stretch]] = [], []
    partners = []
    for pair in steps:
        for side, step in _sides(pair):
            start = sum(own.start_ms + own.ms for own in drawn[side][-1:])
            ms, name = step["activeMs"] or 0, label_of(step)
            share = min(1, (step["modelMs"] or 0) / max(1, ms))
            caption = f"{name}: {duration(ms)}, {pair['change']}"
            where = _link(runs[side], step)
            drawn[side].append(Stretch(start, ms, share, pair["change"], name, caption, where))
        if pair["base"] and pair["new"]:
            partners.append((drawn[0][-1], drawn[1][-1]))
    labels = (f"{name}: {duration(ms)}" for name, ms in zip(names, totals, strict=True))
    both = list(zip(labels, drawn, strict=True))
    return [Tracks("Both runs, in active time", both, partners, max(totals), duration(max(totals)))]
