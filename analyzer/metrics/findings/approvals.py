"""Findings about waits for permission, where a narrow and safe rule would have ended them."""

import json
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from turnclock.analyzer.metrics.findings.evidence import Evidence, Found
from turnclock.analyzer.metrics.findings.pool import Pool, Words
from turnclock.analyzer.metrics.intervals import intervals_of, length, subtract, union, within
from turnclock.analyzer.metrics.tools import server_of
from turnclock.analyzer.model.session import Session, ToolCall
from turnclock.analyzer.model.settings import Permissions, Settings
from turnclock.analyzer.sources.arguments import argument_of, shell_line
from turnclock.analyzer.sources.harmless import Allowed, commands_to_allow, only_reads
from turnclock.analyzer.sources.untyped import loose_json
from turnclock.analyzer.wording.units import counted, duration, listed

_SHORTEST_WAIT_MS = 1000
# A person who takes longer has left, and would not have come back sooner to a finished task.
_LONGEST_WAIT_MS = 1_800_000
_SHORTEST_AWAY_MS = 60_000
_SLACK_MS = 100
_MOST_OPEN_CALLS = 50
_AGENTS_OWN_FILES = re.compile(r"(?:^|[/\\])\.")


class _Rule(NamedTuple):
    subject: str
    kind: Literal["command", "edits", "tool"]
    commands: tuple[Allowed, ...] = ()


class _Wait(NamedTuple):
    ms: int
    shown: ToolCall
    """The call that waited, or the launch of the subagent that made it."""
    rule: _Rule


def permission_waits(evidence: Evidence) -> Iterator[Found]:
    session = evidence.session
    by_subject: dict[str, list[_Wait]] = defaultdict(list)
    for wait in _waits(session):
        by_subject[wait.rule.subject].append(wait)
    for subject, waits in by_subject.items():
        # The best example shows the call itself, and not the launch of a subagent.
        worst = max(waits, key=lambda wait: (wait.shown.kind == "tool", wait.ms))
        whole = sum(wait.ms for wait in waits)
        saved = sum(min(wait.ms, _LONGEST_WAIT_MS) for wait in waits)
        details = {
            "kind": worst.rule.kind,
            "commands": [one for wait in waits for one in wait.rule.commands],
            "is_estimate": bool(session.likely_approvals),
            "away_ms": whole - saved,
        }
        yield Found(worst.shown, subject, len(waits), details, whole, None, saved)


def _waits(session: Session) -> Iterator[_Wait]:
    # A subagent's waits are also its parent's, and are named where their calls are.
    below = union(w for s in session.subagents for w in s.approvals + s.likely_approvals)
    if not (waits := subtract(union(session.approvals + session.likely_approvals), below)):
        return
    busy = union(intervals_of([*session.requests, *session.calls]))
    pairs = [(own, call) for call in session.calls for own in (call, *call.steps)]
    pairs = [(own, call) for own, call in pairs if own.kind == "tool" and own.end is not None]
    pairs.sort(key=lambda pair: pair[0].end or 0)
    ends = [own.end or 0 for own, _ in pairs]
    for asked, granted in waits:
        ms = length(subtract([(asked, granted)], within(busy, asked, granted)))
        first = bisect_left(ends, granted)
        resumed = [
            (own, shown)
            for own, shown in pairs[first : first + _MOST_OPEN_CALLS]
            if asked - _SLACK_MS <= (own.start or 0) <= granted + _SLACK_MS
        ]
        if resumed and ms >= _SHORTEST_WAIT_MS:
            # Reads queue behind the call that asks, and of several that ask the first ends first.
            call, shown = min(resumed, key=lambda pair: pair[0].reads_only)
            if rule := _rule_for(call, session.cwd):
                yield _Wait(ms, shown, rule)


def _rule_for(call: ToolCall, cwd: str | None) -> _Rule | None:
    if call.is_shell:
        allowed = tuple(commands_to_allow(shell_line(loose_json(call.args))))
        return _Rule(call.command, "command", allowed) if allowed and call.command else None
    if call.edits:
        return _Rule("edits", "edits") if _is_in_project(argument_of(call) or "", cwd) else None
    return _Rule(call.name, "tool")


def _is_in_project(path: str, cwd: str | None) -> bool:
    """Agents always ask before they change settings, such as those in `.git` or `.claude`."""
    inside = path.removeprefix(f"{cwd}/").removeprefix(f"{cwd}\\")
    is_absolute = re.match(r"[/\\~]|\w:", inside)
    return not (cwd and is_absolute) and not _AGENTS_OWN_FILES.search(inside.removeprefix("./"))


def word_permission_waits(pool: Pool, settings: Settings) -> Words | None:
    if not (rules := _rules(pool, settings.permissions)):
        return None
    who = "File edits" if pool.details["kind"] == "edits" else pool.subject
    away = sum(pool.values("away_ms"))
    took = ("≈" if any(pool.values("is_estimate")) else "") + duration((pool.ms or 0) - away)
    message = f"{who} waited {took} for {counted(pool.count, 'approval')}"
    if away >= _SHORTEST_AWAY_MS:
        message += f", and {duration(away)} more while you were away"
    return message, settings.permissions.allow.format(rules=listed([f"`{r}`" for r in rules]))


def _rules(pool: Pool, permissions: Permissions) -> list[str]:
    kind, name = pool.details["kind"], pool.subject or ""
    if kind == "command":
        needed = Counter(Allowed(*one) for own in pool.values("commands") for one in own)
        rules = [
            (permissions.command if is_open else permissions.exact_command).format(
                command=command, words=json.dumps(command.split())
            )
            for (command, is_open), _ in needed.most_common()
        ]
    elif kind == "edits":
        rules = [permissions.edits]
    elif server := server_of(name):
        is_safe = only_reads(name.partition(f"_{server}_")[2])
        rules = [permissions.mcp.format(tool=name)] if is_safe else []
    else:
        rules = [rule for tool, rule in permissions.tools if tool == name]
    return rules if all(rules) else []
