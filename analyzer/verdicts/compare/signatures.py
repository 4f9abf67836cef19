"""What makes a step of one run the same step as one of another run."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from turnclock.analyzer.metrics.steps import calls_of_steps
from turnclock.analyzer.model.codes import ARGUMENT
from turnclock.analyzer.model.report import SessionReport
from turnclock.analyzer.model.table import Rows, column
from turnclock.analyzer.verdicts.compare.sides import comparable_commands

_SHELL_WRAPPER = re.compile(r"^(?:\S*sh -l?c )?(?:cd \.(?: &&|;) )?")
_THIS_FOLDER = re.compile(r"(?<![\w./-])\./")


class Key(NamedTuple):
    has_failed: bool
    calls: tuple[tuple[str, str], ...]
    """The name and the target of each."""


class Signature(NamedTuple):
    exact: Key
    loose: Key
    """The same without what may differ between two steps that do the same job."""


def signatures(runs: Sequence[SessionReport]) -> list[list[Signature]]:
    """Targets count only if both runs show them, which an archived or redacted one does not."""
    with_calls = [run["toolEvents"] for run in runs if len(run["toolEvents"])]
    shown = (own for own in (ARGUMENT, "summary") if all(any(column(c, own)) for c in with_calls))
    target = next(shown, None)
    has_actions = all(any(column(calls, "action")) for calls in with_calls)
    agents_differ = len({run["session"]["agent"] for run in runs}) > 1
    is_comparable = comparable_commands(*runs)
    return [_of_run(run, target, agents_differ and has_actions, is_comparable) for run in runs]


def _of_run(
    run: SessionReport, target: str | None, by_action: bool, is_comparable: Callable[[str], bool]
) -> list[Signature]:
    """Agents name their tools differently, so those of two agents go by what they do."""
    calls = Rows.of(run["toolEvents"])
    texts = calls.column(target) if target else [None] * len(calls)
    exact, loose = [], []
    rows = calls.zipped("toolName", "command", "action", "kind")
    for (tool, command, action, kind), text in zip(rows, texts, strict=True):
        command = command if command and is_comparable(command) else None
        job = by_action and (action or (kind != "tool" and kind))
        name = command or job or tool.lower().replace("_", "")
        exact.append((name, _portable(text or "", run["session"]["cwd"])))
        # A command may get other arguments, and not every agent's log names the file of an edit.
        loose.append((name, "") if command or job else exact[-1])
    failed = [stop == "error" for stop in column(run["requests"], "stopReason")]
    return [
        Signature(
            Key(has_failed, tuple(sorted([exact[index] for index in own]))),
            Key(has_failed, tuple(sorted({loose[index] for index in own}))),
        )
        for own, has_failed in zip(calls_of_steps(run), failed, strict=True)
    ]


def _portable(target: str, cwd: str | None) -> str:
    """Each run may have had a working folder of its own, and an agent may name its shell."""
    if cwd and len(cwd) > 1:
        target = target.replace(cwd, ".")
    return _THIS_FOLDER.sub("", _SHELL_WRAPPER.sub("", " ".join(target.split())))
