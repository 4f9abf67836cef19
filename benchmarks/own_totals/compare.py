"""One log's figures beside what it states, with the cause of each difference."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from benchmarks.own_totals.stated import Clock, Stated

Thread = dict[str, Any]
UNEXPLAINED = "unexplained"
_TOTALS_SHARE = 0.02
_CLOCK_SHARE, _CLOCK_MS = 0.1, 2000


@dataclass(frozen=True)
class Pair:
    figure: str
    ours: float
    stated: float
    cause: str = UNEXPLAINED
    """Why the two would differ, if they do."""
    line: int | None = None
    is_comparable: bool = True
    """False where a clock and its turn cover different stretches of time."""

    @property
    def error(self) -> float:
        return self.ours / self.stated - 1 if self.stated else 0

    @property
    def agrees(self) -> bool:
        if self.figure == "ms":
            return abs(self.ours - self.stated) <= max(_CLOCK_MS, _CLOCK_SHARE * self.stated)
        return abs(self.error) <= _TOTALS_SHARE


def total_pairs(threads: list[Thread], stated: Stated) -> Iterator[Pair]:
    """`threads` are all that were read from one log. The first is the session's own."""
    usages = [thread["usage"] for thread in threads]
    # Claude Code's total holds the cost of subagents that have logs of their own.
    is_family = threads[0]["session"]["format"].startswith("claude-code")
    costs = [threads[0]["withSubagents"]] if is_family else usages
    for figure, rows, key, total in (
        ("tokens", usages, "totalTokens", stated.tokens),
        ("output tokens", usages, "outputTokens", stated.output_tokens),
        ("dollars", costs, "costUsd", stated.cost),
    ):
        if total is not None:
            ours = sum(row[key] or 0 for row in rows)
            cause = _damage(threads) or (stated.why_lower if total < ours else stated.why_higher)
            if key == "costUsd" and any(thread["pricing"]["estimated"] for thread in threads):
                cause = cause or "the log has no cost for some requests, so turnclock estimates it"
            yield Pair(figure, ours, total, cause or UNEXPLAINED)


def turn_pairs(threads: list[Thread], clocks: list[Clock]) -> Iterator[Pair]:
    """Each turn that has clocks, against their sum."""
    turns = [(turn, thread) for thread in threads for turn in thread["turns"]]
    turns.sort(key=lambda pair: pair[0]["line"])
    lines = [turn["line"] for turn, _ in turns]
    by_turn: dict[int, list[Clock]] = defaultdict(list)
    for clock in clocks:
        index = bisect_left(lines, clock.line) - 1
        # A task without a prompt, such as a compaction, is no turn.
        if index >= 0 and lines[index] >= (clock.task_line or 0):
            by_turn[index].append(clock)
    for index, own in by_turn.items():
        turn, thread = turns[index]
        task_line = own[0].task_line
        start = (turn if task_line is None else turns[bisect_left(lines, task_line)][0])[
            "startedAtMs"
        ]
        if turn["activeMs"] is not None and start is not None:
            ours = turn["activeMs"] if task_line is None else turn["endedAtMs"] - start
            yield _turn_pair(thread, start, turn, ours, own)


def _turn_pair(
    thread: Thread, start: int, turn: dict[str, Any], ours: int, clocks: list[Clock]
) -> Pair:
    origin = datetime.fromisoformat(thread["session"]["startedAt"]).timestamp() * 1000
    waits = [wait for wait in thread["waits"] if start <= wait["startedAtMs"] < turn["endedAtMs"]]
    kinds, stated = {wait["kind"] for wait in waits}, sum(clock.ms for clock in clocks)
    starts = {wait["startedAtMs"] for wait in waits}
    # A reply with several calls can go on streaming while the first of them waits for permission.
    asking = [r for r in thread["requests"] if r["toolCalls"] > 1 and r["endedAtMs"] in starts]
    pair = Pair("ms", ours, stated, _damage([thread]) or UNEXPLAINED, turn["line"])
    if any(clock.at_ms - clock.ms < origin + start - _CLOCK_MS for clock in clocks):
        cause = _damage([thread]) or "the clock began before the turn's prompt"
        return replace(pair, cause=cause, is_comparable=False)
    if "background" in kinds and clocks[0].task_line is None:
        cause = "the turn waited for background work, and the clock did not"
        return replace(pair, cause=cause, is_comparable=False)
    hooks = (w for w in waits if w.get("event") == "UserPromptSubmit")
    if replace(pair, ours=ours - sum(w["endedAtMs"] - w["startedAtMs"] for w in hooks)).agrees:
        return replace(pair, cause="the clock started only after the prompt's hooks")
    if 0 < ours - stated <= sum(request["durationMs"] or 0 for request in asking):
        return replace(pair, cause="the clock stopped to ask while a reply still streamed")
    if 0 < ours - stated <= (turn["toolWallMs"] or 0):
        return replace(pair, cause="the clock stopped for a wait that the calls do not show")
    if ours < stated and "user" in kinds:
        return replace(pair, cause="the clock ran on through a wait that the calls show")
    return pair


def _damage(threads: list[Thread]) -> str | None:
    codes = {warning["code"] for thread in threads for warning in thread["warnings"]}
    if "missing-start" in codes:
        return "the start of the log is missing"
    return (
        "some of the log could not be read" if codes - {"no-requests", "totals-disagree"} else None
    )
