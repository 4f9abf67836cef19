"""A run as steps. A step is a request with the calls that it made."""

from bisect import bisect_right
from itertools import accumulate, pairwise
from typing import Literal, TypedDict

from turnclock.analyzer.metrics.intervals import known_sum, length, union, within
from turnclock.analyzer.model.report import SessionReport, started_at, user_waits
from turnclock.analyzer.model.session import Interval
from turnclock.analyzer.model.table import Rows

StepOutcome = Literal["ok", "toolError", "failed", "empty"]
REPLY = "reply"


class RunStep(TypedDict):
    name: str
    """Its commands or tools, or `reply` if it called none."""
    line: int
    """The log line of its request."""
    activeMs: int | None
    """The active time from its start to the start of the next step."""
    request: int
    """The number of its request, from 1."""
    modelMs: int | None
    """The part of the active time that went on its request."""
    toolWallMs: int | None
    """The part in which one of its calls ran."""
    compactionMs: int | None
    """The part that went on compacting the context."""
    tokens: int | None
    """The tokens of its request, and of the subagents that began in it."""
    outcome: StepOutcome
    """Whether a call failed, the request failed, or the reply was empty."""


def calls_of_steps(run: SessionReport) -> list[list[int]]:
    """For each step, the indexes of its calls in `toolEvents`."""
    calls: list[list[int]] = [[] for _ in range(len(run["requests"]))]
    for index, number in enumerate(Rows.of(run["toolEvents"]).column("request")):
        if number and number <= len(calls):
            calls[number - 1].append(index)
    return calls


def steps_of(run: SessionReport) -> list[RunStep]:
    """The steps divide the whole of the run's active time among them."""
    requests, calls = Rows.of(run["requests"]), Rows.of(run["toolEvents"])
    names = [command or tool for command, tool in calls.zipped("command", "toolName")]
    ran = [
        (start, end) if kind != "question" and start is not None and end is not None else (0, 0)
        for kind, start, end in calls.zipped("kind", "startedAtMs", "endedAtMs")
    ]
    errors = [error and kind != "question" for error, kind in calls.zipped("isError", "kind")]
    made, away = calls_of_steps(run), union(user_waits(run))
    spans = _spans(run, [max([ran[index][1] for index in own], default=0) for own in made])
    compacting = union(
        (c["startedAtMs"] or 0, c["endedAtMs"] or 0) for c in run["compactions"] if c["durationMs"]
    )
    below, is_timed = _subagent_tokens(run, spans), run["timing"]["activeMs"] is not None

    def active(parts: list[Interval]) -> int | None:
        waited = sum([length(within(away, *part)) for part in parts]) if away else 0
        return length(parts) - waited if is_timed else None

    steps: list[RunStep] = []
    columns = ("line", "durationMs", "contextTokens", "outputTokens", "stopReason", "emptyStop")
    for index, (line, ms, context, output, stop, is_empty) in enumerate(requests.zipped(*columns)):
        own, span = made[index], spans[index]
        outcome: StepOutcome = "toolError" if any(errors[call] for call in own) else "ok"
        steps.append(
            {
                "name": ", ".join(dict.fromkeys(names[call] for call in own)) or REPLY,
                "line": line,
                "activeMs": active([span]),
                "request": index + 1,
                "modelMs": ms,
                "toolWallMs": active(within(union([ran[call] for call in own]), *span)),
                "compactionMs": active(within(compacting, *span)),
                "tokens": known_sum([context, output, *below.get(index, ())]),
                "outcome": "failed" if stop == "error" else "empty" if is_empty else outcome,
            }
        )
    return steps


def _spans(run: SessionReport, last_calls: list[int]) -> list[Interval]:
    """A turn's first step begins with the prompt, and one without a start where the last ended."""
    prompts = Rows.of(run["turns"]).column("startedAtMs")
    wall, starts = run["timing"]["wallMs"] or 0, []
    last_turn, last_end = None, 0
    rows = Rows.of(run["requests"]).zipped("startedAtMs", "endedAtMs", "turn")
    for (start, end, turn), last_call in zip(rows, last_calls, strict=True):
        if turn != last_turn and 0 < turn <= len(prompts) and prompts[turn - 1] is not None:
            start = max(prompts[turn - 1], min(last_end, start or last_end))
        starts.append(min(wall, last_end if start is None else start))
        last_turn, last_end = turn, max(last_end, end or 0, last_call)
    return list(pairwise([*accumulate([0, *starts[1:]], max), wall]))


def _subagent_tokens(run: SessionReport, spans: list[Interval]) -> dict[int, list[int | None]]:
    tokens: dict[int, list[int | None]] = {}
    starts, origin = [start for start, _ in spans], started_at(run)
    for subagent in run["subagents"]:
        if origin is not None and (began := started_at(subagent)) is not None:
            index = bisect_right(starts, began - origin) - 1
            tokens.setdefault(index, []).append(subagent["withSubagents"]["totalTokens"])
    return tokens
