"""Findings about a command, a model or an agent's version that got slower over a history."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from math import log, sqrt
from statistics import fmean, median
from typing import Literal, NamedTuple

from turnclock.analyzer.metrics.findings.pool import Case, Pool, Words
from turnclock.analyzer.metrics.intervals import percentile
from turnclock.analyzer.metrics.periods import day_of
from turnclock.analyzer.model.record import FindingFacts
from turnclock.analyzer.model.report import Identity, SessionReport, started_at
from turnclock.analyzer.model.settings import Settings
from turnclock.analyzer.model.table import Rows
from turnclock.analyzer.sources.commands import command_of, does_work
from turnclock.analyzer.wording.units import duration

CODE = "got-slower"
_LEAST_RISE = 1.5
_FEWEST_SESSIONS = 3
_FEWEST_RUNS = 5
_LEAST_STANDARD_ERRORS = 4
_SIGMA_IN_DEVIATIONS = 1.25  # For a normal distribution, in mean absolute deviations.
_MOST_SESSIONS = 200
_FIXED_COST_TOKENS = 150  # A request's fixed delay, in the time it takes to write this many.
_REPLY_TOKENS = 300


class _Run(NamedTuple):
    ms: int
    work: float
    """How much it had to do, so that long and short replies can be compared."""
    line: int
    number: int
    """Its place among the session's calls or requests, from 1."""


class _Sample(NamedTuple):
    """The runs of one command or model in one session."""

    session: SessionReport
    runs: list[_Run]
    pace: float
    """The median ms for a unit of work."""
    day: str


class Samples(NamedTuple):
    """A session's samples, by the name of the command or the model."""

    commands: dict[str, _Sample]
    models: dict[str, _Sample]

    @classmethod
    def of(cls, session: SessionReport) -> "Samples":
        if (began := started_at(session)) is None:
            return cls({}, {})
        day = day_of(began)

        def samples(runs: dict[str, list[_Run]]) -> dict[str, _Sample]:
            return {
                name: _Sample(session, own, median([run.ms / run.work for run in own]), day)
                for name, own in runs.items()
            }

        return cls(samples(_command_runs(session)), samples(_model_runs(session)))


class _Shift(NamedTuple):
    before: list[_Sample]
    after: list[_Sample]

    def paces(self) -> tuple[float, float]:
        return median(s.pace for s in self.before), median(s.pace for s in self.after)


def slower(
    sessions: Sequence[Callable[[], Samples]], settings_of: Callable[[Identity], Settings]
) -> Iterator[Case]:
    """The sessions are oldest first. A command is compared only within its project."""
    commands: dict[tuple[str | None, str], list[_Sample]] = defaultdict(list)
    models: dict[tuple[str, str], list[_Sample]] = defaultdict(list)
    for own in (get() for get in sessions if len(sessions) >= 2 * _FEWEST_SESSIONS):
        for name, sample in own.commands.items():
            commands[sample.session["session"]["project"], name].append(sample)
        for name, sample in own.models.items():
            models[sample.session["session"]["agent"], name].append(sample)
    for (project, name), samples in commands.items():
        if shift := _shift(samples, _day):
            yield from _cases(shift, "command", name, project, settings_of)
    for (agent, name), samples in models.items():
        if shift := _shift(samples, _version):
            version = f"{agent} {_version(shift.after[0])}"
            yield from _cases(shift, "version", version, name, settings_of)
        elif shift := _shift(samples, _day):
            yield from _cases(shift, "model", name, None, settings_of)


def _command_runs(session: SessionReport) -> dict[str, list[_Run]]:
    """A call that failed or ran several commands does not show how long the command takes."""
    runs: dict[str, list[_Run]] = defaultdict(list)
    names = ("command", "durationMs", "line", "kind", "isError", "alsoRan", "atLeastMs")
    calls = Rows.of(session["toolEvents"]).zipped(*names) if session["commands"] else ()
    for number, (name, ms, line, kind, is_error, others, least) in enumerate(calls, 1):
        if not (name and ms) or kind != "tool" or is_error or any(map(does_work, others or ())):
            continue
        # Only a build or a test is taken at its word if it may have waited for permission.
        if least != 0 or command_of(name).effort == "build":
            runs[name].append(_Run(ms, 1, line, number))
    return runs


def _model_runs(session: SessionReport) -> dict[str, list[_Run]]:
    runs: dict[str, list[_Run]] = defaultdict(list)
    names = ("model", "durationMs", "line", "outputTokens", "stopReason", "precision")
    requests = Rows.of(session["requests"]).zipped(*names)
    for number, (name, ms, line, output, stop, precision) in enumerate(requests, 1):
        if name and ms and output and stop in ("stop", "toolUse") and precision != "upperBound":
            work = (output + _FIXED_COST_TOKENS) / (_REPLY_TOKENS + _FIXED_COST_TOKENS)
            runs[name].append(_Run(ms, work, line, number))
    return runs


def _day(sample: _Sample) -> str:
    return sample.day


def _version(sample: _Sample) -> str | None:
    return sample.session["session"]["agentVersion"]


def _shift(samples: list[_Sample], period_of: Callable[[_Sample], str | None]) -> _Shift | None:
    """The start of the period that best parts earlier, faster sessions from later, slower ones.

    Sessions are the samples, since the runs of one session share its machine and its task.
    """
    samples = samples[-_MOST_SESSIONS:]
    paces = [sample.pace for sample in samples]
    latest = paces[-_FEWEST_SESSIONS:]
    if len(paces) < 2 * _FEWEST_SESSIONS or median(latest) < _LEAST_RISE * min(paces):
        return None
    periods, logs = list(map(period_of, samples)), list(accumulate(map(log, paces)))

    def contrast(cut: int) -> float:
        later = len(paces) - cut
        rise = (logs[-1] - logs[cut - 1]) / later - logs[cut - 1] / cut
        return rise * sqrt(cut * later)

    best = max(range(_FEWEST_SESSIONS, len(paces) - _FEWEST_SESSIONS + 1), key=contrast)
    cut = periods.index(periods[best])
    shift = _Shift(samples[:cut], samples[cut:])
    is_new = periods[cut] is not None and cut >= _FEWEST_SESSIONS and periods[cut - 1] is not None
    return shift if is_new and _is_clear(shift) else None


def _is_clear(shift: _Shift) -> bool:
    """Nearly all later sessions are slower than nearly all earlier ones, and the last still are."""
    if any(sum(len(sample.runs) for sample in side) < _FEWEST_RUNS for side in shift):
        return False
    before, after = ([sample.pace for sample in side] for side in shift)
    usual = _LEAST_RISE * median(before)
    is_apart = (percentile(sorted(after), 0.2) or 0) > (percentile(sorted(before), 0.8) or 0)
    is_slow = min(median(after), median(after[-_FEWEST_SESSIONS:])) >= usual
    return is_apart and is_slow and _is_beyond_noise(before, after)


def _is_beyond_noise(before: list[float], after: list[float]) -> bool:
    """A t-test on logarithms, with medians so that one extreme session hides nothing.

    The bar is high, since the best of many splits was chosen.
    """
    sides = [list(map(log, paces)) for paces in (before, after)]
    low, high = map(median, sides)
    deviations = [*(abs(pace - low) for pace in sides[0]), *(abs(pace - high) for pace in sides[1])]
    error = _SIGMA_IN_DEVIATIONS * fmean(deviations) * sqrt(1 / len(before) + 1 / len(after))
    return high - low >= _LEAST_STANDARD_ERRORS * error


def _cases(
    shift: _Shift,
    kind: Literal["command", "model", "version"],
    subject: str,
    scope: str | None,
    settings_of: Callable[[Identity], Settings],
) -> Iterator[Case]:
    before, after = shift.paces()
    details = {
        "kind": kind,
        "before_ms": before,
        "after_ms": after,
        "since": _day(shift.after[0]),
        "last_version": _version(shift.before[-1]),
    }
    for session, runs, pace, _ in shift.after:
        ms = sum(run.ms for run in runs)
        excess = max(0, pace - before) * sum(run.work for run in runs)
        worst = max(runs, key=lambda run: run.ms / run.work)
        facts: FindingFacts = {
            "code": CODE,
            "subject": subject,
            "count": len(runs),
            "ms": ms,
            "tokens": None,
            "line": worst.line,
            "request": None if kind == "command" else worst.number,
            "call": worst.number if kind == "command" else None,
            "savesMs": min(ms, round(excess)),
            "details": details,
            "savedTokens": [],
        }
        yield Case(facts, None, session, 0, settings_of(session["session"]), scope)


def word_slower(pool: Pool, settings: Settings) -> Words:
    kind, since, version = (pool.details[key] for key in ("kind", "since", "last_version"))
    rise = f"from {duration(pool.details['before_ms'])} to {duration(pool.details['after_ms'])}"
    if kind == "command":
        return (
            f"The usual run of {pool.subject} went {rise} on {since}",
            f"Look for the cause in `git log --before={since}T23:59` and in that day's updates.",
        )
    model = f" by {pool.worst.scope}" if pool.worst.scope else ""
    message = (
        f"With {pool.subject}, since {since}, a reply of {_REPLY_TOKENS} tokens{model} went {rise}"
    )
    if kind == "version" and settings.install and re.fullmatch(r"[\w.+-]+", version):
        back = settings.install.format(version=version)
        return (
            message,
            f"Try the earlier version: `{back}`. If that is as slow, the provider is the cause.",
        )
    how = f" with {settings.switch_model}" if settings.switch_model else ""
    return message, f"Try another model{how}, or another provider."
