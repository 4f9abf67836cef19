"""Two single runs, step by step: the answer, the totals and the verdicts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from math import inf

from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.model.codes import UNLOGGED_TITLE
from turnclock.analyzer.model.links import key_of
from turnclock.analyzer.model.report import SessionReport, has_passed
from turnclock.analyzer.output.views.comparison import (
    comparison_document,
    gate_notes,
    next_steps,
    side_names,
    step_diffs_of,
)
from turnclock.analyzer.output.views.document import Block, Document, Facts, Linked, Note, Notes
from turnclock.analyzer.output.views.listing import run_names, trouble
from turnclock.analyzer.output.views.parts import NOTABLE_SHARE
from turnclock.analyzer.output.views.step_rows import label_of, slowed_part, step_table, tracks
from turnclock.analyzer.verdicts.compare import Terms, compare
from turnclock.analyzer.verdicts.compare.rows import floor_of
from turnclock.analyzer.verdicts.compare.shapes import Comparison, StepPair
from turnclock.analyzer.verdicts.compare.sides import Side
from turnclock.analyzer.verdicts.coverage import hidden
from turnclock.analyzer.verdicts.shapes import Doubt
from turnclock.analyzer.wording.units import amount, counted, duration, listed, short, signed

_TOTALS = ("active-time", "model-time", "tool-time", "tokens", "cost")
_MOST_REASONS = 3
_MANY_STEPS = 20
_LARGE_CHANGE = 0.2
_SMALLEST_SHARE = 0.05


def with_steps(result: Comparison, sides: Sequence[Side], terms: Terms) -> Comparison:
    """For two sides of one run each."""
    from turnclock.analyzer.verdicts.compare.steps import diff_steps

    return {**result, **diff_steps(sides, floor_of(terms.noise, "active-time", "ms"))}


def linked_step_diffs(result: Comparison, sides: Sequence[Side], terms: Terms) -> list[Linked]:
    """The two median runs of each case. The gates are left out, since they judge all the runs."""
    ungated = Terms(noise=terms.noise)

    def load(case: str | None, figure: Figure) -> Document:
        medians = [side.only(side.median_run(case, figure)) for side in sides]
        pair = with_steps(compare(medians[0], medians[1], ungated), medians, ungated)
        document = step_diff_view(pair, medians, is_page=True)
        names = run_names(run for side in sides for run in side.sessions)
        document.title = f"The median runs by {figure.label.lower()}, step by step"
        document.subtitle = " → ".join(names[key_of(side.sessions[0])] for side in medians)
        return document

    return [Linked(key, partial(load, *own)) for key, own in step_diffs_of(result, sides).items()]


def step_diff_view(result: Comparison, sides: Sequence[Side], is_page: bool) -> Document:
    names = side_names(result)
    runs = [side.selection.session_with_text(0) for side in sides]
    notes = [_answer(result["steps"], runs, names), *_divergence(result, names)]
    notes += _token_note(result, runs, names[1])
    if has_passed(runs[0]) != has_passed(runs[1]):
        name, run = (names[1], runs[1]) if has_passed(runs[0]) else (names[0], runs[0])
        why = trouble(run)[1] or "no answer"
        notes.append(Note(f"Only {name} failed ({why}), so it may have done less work.", "warn"))
    if not result["gated"]:
        notes += [Note(doubt["message"], "warn") for doubt in result["doubts"]]
    verdicts = gate_notes(result, sides if is_page else ())
    blocks: list[Block] = [Notes("", notes), verdicts, Facts(list(_totals(runs)))]
    blocks += tracks(result["steps"], runs, names) if is_page else []
    blocks += [step_table(result, runs, names, is_page), next_steps([result])]
    return comparison_document(result, blocks, sides if is_page else ())


def _answer(steps: list[StepPair], runs: list[SessionReport], names: tuple[str, str]) -> Note:
    before, after = (run["timing"]["activeMs"] for run in runs)
    if before is None or after is None:
        name = names[0] if before is None else names[1]
        return Note(f"The log of {name} has no times, so only steps and tokens can be compared.")
    way = f"{duration(abs(after - before))} {'more' if after > before else 'less'} than"
    sentence = f"{names[1]} took {duration(after)}, {way if after != before else 'as long as'}"
    reasons = _reasons(steps)
    return Note(f"{sentence} {names[0]}{': ' if reasons else ''}{listed(reasons)}.")


def _reasons(steps: list[StepPair]) -> list[str]:
    """The largest parts of the difference. A moved step counts only with its change in time."""
    parts, added = Counter[str](), Counter[str]()
    for pair in steps:
        base, new, ms = pair["base"], pair["new"], pair["deltaMs"] or 0
        if base and new:
            model = (new["modelMs"] or 0) - (base["modelMs"] or 0)
            parts["the model's time in the steps that match"] += model
            parts[slowed_part(base, new, with_model=False) or label_of(new)] += ms - model
        elif step := base or new:
            parts[label_of(step)] += ms
            added[label_of(step)] += 1 if new else -1
    least = max(1, _SMALLEST_SHARE * sum(map(abs, parts.values())))
    largest = sorted(parts.items(), key=lambda part: -abs(part[1]))[:_MOST_REASONS]
    return [_reason(name, ms, added[name]) for name, ms in largest if abs(ms) >= least]


def _reason(name: str, ms: int, added: int) -> str:
    times = f"{abs(added):,} × " if abs(added) > 1 else ""
    what = f"{'adding' if added > 0 else 'dropping'} {times}{name}" if added * ms > 0 else name
    return f"{signed(ms, 'ms')} from {what}"


def _divergence(result: Comparison, names: tuple[str, str]) -> Iterator[Note]:
    steps, index = result["steps"], result["firstDivergence"]
    if index is None:
        yield Note(f"Both runs took the same {counted(len(steps), 'step')}.")
        return
    rest = steps[index:]
    places = []
    for name, own in zip(names, ([p["base"] for p in rest], [p["new"] for p in rest]), strict=True):
        step = next(filter(None, own), None)
        places.append(
            f"{name} has {label_of(step)} (line {step['line']})" if step else f"{name} ends"
        )
    when = f"after {counted(index, 'step')}" if index else "at once"
    base, new = rest[0]["base"], rest[0]["new"]
    if base and new and label_of(base) == label_of(new):
        places = [f"{label_of(new)} has other arguments (lines {base['line']} and {new['line']})"]
    yield Note(f"They first differ {when}: {', and '.join(places)}.")
    matching = sum(bool(pair["base"] and pair["new"]) for pair in steps)
    if len(steps) > _MANY_STEPS and matching < len(steps) / 2:
        yield Note(f"They did mostly different work, with {counted(matching, 'step')} in common.")


def _token_note(result: Comparison, runs: list[SessionReport], name: str) -> Iterator[Note]:
    """A large change in tokens may have another cause than the change in time."""
    tokens = Figure.named("tokens")
    if unseen := [own for run in runs for own in _unseen(run, tokens)]:
        yield Note(f"The tokens cannot be compared in full: {unseen[0]['message']}.", "warn")
        return
    before, after = (tokens.read(run) or 0 for run in runs)
    outside = result["outsideSteps"]["deltaTokens"] or 0
    if before and after and abs(after - before) >= _LARGE_CHANGE * before:
        is_outside = outside / (after - before) > 1 / 2
        where = ", mostly in compactions and side calls" if is_outside else ""
        way = "more" if after > before else "fewer"
        yield Note(f"{name} used {amount(abs(after - before))} {way} tokens{where}.")


def _unseen(run: SessionReport, figure: Figure) -> list[Doubt]:
    """What the log leaves out of a figure, unless that is known to be little."""
    little = NOTABLE_SHARE * (figure.read(run) or 0)
    doubts = (own for own in hidden(run, figure) if own["cause"] != UNLOGGED_TITLE)
    return [own for own in doubts if own.get("size", inf) > little]


def _totals(runs: list[SessionReport]) -> Iterator[tuple[str, str]]:
    """Between two figures of which one is only a minimum, no difference is known."""
    for figure in map(Figure.named, _TOTALS):
        before, after = map(figure.read, runs)
        if before is not None and after is not None:
            unit = figure.metric.unit
            are_minima = [unit != "ms" and bool(_unseen(run, figure)) for run in runs]
            sides = (
                ("≥" if is_minimum else "≤" * figure.is_upper_bound(run)) + short(value, unit)
                for run, value, is_minimum in zip(runs, (before, after), are_minima, strict=True)
            )
            difference = "" if any(are_minima) else f" ({signed(after - before, unit)})"
            yield figure.label, " → ".join(sides) + difference
