"""Judging what a run left behind and what the user was told.

A reason is posted in public, so it quotes only the suite. What the run produced goes in `detail`.
"""

import asyncio
import glob
import http.client
import os
import re
import sys
from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

import orjson

from turnclock.analyzer.metrics.catalog import Figure
from turnclock.analyzer.metrics.totals import report_of
from turnclock.analyzer.model.errors import TurnclockError
from turnclock.analyzer.model.links import linked_span
from turnclock.analyzer.verdicts.budgets import check as check_budgets
from turnclock.analyzer.verdicts.coverage import Allowed
from turnclock.analyzer.wording.clip import cut_at
from turnclock.analyzer.wording.units import counted
from turnclock.live.evals import python_check
from turnclock.live.evals.check_specs import (
    NEED_ONLY_THE_LOG,
    AskedSpec,
    CalledSpec,
    Check,
    Content,
    FileSpec,
    HttpSpec,
    budgets_of,
)
from turnclock.live.evals.evidence import last_change, last_request, naming
from turnclock.live.evals.isolation import Sandbox
from turnclock.live.evals.snapshot import Snapshot, changes, digest_of, snapshot
from turnclock.live.evals.values import Command, fill
from turnclock.live.runs.result import Replayed
from turnclock.live.runs.shapes import HELD, CheckOutcome, Evidence
from turnclock.live.system.processes import Capture, Processes

COMMAND_SECONDS = 600
_HTTP_SECONDS = 30
_LARGEST_TEXT_BYTES = 64 * 2**20
_DETAIL_CHARS = 1000
_JUDGED_ELSEWHERE = Allowed(frozenset(["error", "aborted", "unfinished"]))


class Failed(Exception):
    def __init__(self, reason: str, detail: str = "", evidence: Evidence | None = None) -> None:
        self.reason, self.detail, self.evidence = reason, detail, evidence


@dataclass(slots=True)
class Scene:
    box: Sandbox
    replayed: Replayed
    processes: Processes
    before: dict[str, Snapshot] = field(default_factory=dict)


async def run_command(argv: list[str], box: Sandbox, processes: Processes) -> None:
    capture = Capture(_DETAIL_CHARS)
    code = await processes.run(argv, box.place(), capture.feed, COMMAND_SECONDS)
    if code != 0:
        raise Failed("timed out" if code is None else f"exited with {code}", capture.text().strip())


async def outcome_of(name: str, judging: Awaitable[str | None]) -> CheckOutcome:
    try:
        remark = await judging
    except Failed as failure:
        failed = CheckOutcome(name=name, passed=False, reason=failure.reason, detail=failure.detail)
        return {**failed, "evidence": failure.evidence} if failure.evidence else failed
    except TurnclockError as error:
        return {"name": name, "passed": False, "reason": str(error)}
    except Exception as error:  # A check that crashes fails its run, and the eval goes on.
        reason = f"crashed with {type(error).__name__}"
        return {"name": name, "passed": False, "reason": reason, "detail": str(error)}
    return {"name": name, "passed": True, "reason": remark or HELD}


async def judge(check: Check, scene: Scene) -> CheckOutcome:
    outcome = await outcome_of(check.title, JUDGES[check.kind](check.spec, scene))
    if not outcome["passed"] and "evidence" not in outcome:
        usual = last_request if check.kind in NEED_ONLY_THE_LOG else last_change
        if evidence := usual(scene.replayed):
            outcome["evidence"] = evidence
    return outcome


def matching(pattern: str, box: Sandbox) -> list[Path]:
    """A path that exists as written, such as `pages/[slug].tsx`, is not read as a glob."""
    if unset := re.search(r"(?<!\$)\$\{(\w+)\}", fill(pattern.replace("$${", ""), box.values)):
        raise Failed(f"{unset[0]} has no value")
    literal = box.workspace / _filled(pattern, box.values)
    if not {"*", "?"} & set(pattern) and os.path.lexists(literal):
        return [literal]
    filled = fill(pattern, box.values, glob.escape)
    # Left alone, `drafts/**` would match `drafts/` itself, even where there is none.
    filled += "/*" if PurePath(filled).name == "**" else ""
    names = glob.glob(filled, root_dir=box.workspace, recursive=True, include_hidden=True)
    return sorted({box.workspace / name for name in names})


def _filled(text: str, values: dict[str, str], quote: Callable[[str], str] = str) -> str:
    if filled := fill(text, values, quote):
        return filled
    raise Failed(f"{text} is empty, so it would match anything")


def state_of(pattern: str, box: Sandbox) -> Snapshot:
    """A link that the pattern matches counts with what it leads to."""
    states: Snapshot = {}
    for path in matching(pattern, box):
        label = path.relative_to(box.workspace)
        states |= {str(label / name): state for name, state in snapshot(path).items()}
        if path.is_symlink():
            target = snapshot(Path(os.path.realpath(path)))
            states |= {f"{label}/{name}": state for name, state in target.items()}
    return states


async def require_same(before: Snapshot, after: Snapshot, run: Replayed | None = None) -> None:
    if found := changes(before, after):
        reason = ", ".join(f"{counted(len(names), 'path')} {kind}" for kind, names in found.items())
        paths = {kind: names[:5] for kind, names in found.items()}
        detail = "; ".join(f"{kind}: {', '.join(names)}" for kind, names in paths.items())
        raise Failed(reason, detail, naming(run, chain(*paths.values())) if run else None)


def _lack(spec: Content, text: str, values: dict[str, str]) -> str | None:
    for wanted in spec.contains:
        if _filled(wanted, values) not in text:
            return f"does not contain {wanted!r}"
    if spec.matches and not re.search(_filled(spec.matches, values, re.escape), text):
        return f"does not match {spec.matches!r}"
    return None


async def _file(spec: FileSpec, scene: Scene) -> None:
    paths = matching(spec.path, scene.box)
    paths = [path for path in paths if path.is_file()] if spec.reads_text else paths
    expected = 0 if spec.expects_none else spec.count
    if expected is not None and len(paths) != expected:
        evidence = naming(scene.replayed, [spec.path])
        raise Failed(f"{counted(len(paths), 'path')} matched, not {expected}", "", evidence)
    if expected is None and not paths:
        raise Failed("nothing matched", "", naming(scene.replayed, [spec.path]))
    if spec.reads_text:
        lacks = {path: _lack(spec, _text_of(path), scene.box.values) for path in paths}
        failing = [path for path in paths if lacks[path]]
        if len(failing) == len(paths) if spec.any else failing:
            names = [path.name for path in failing[:5]]
            reason = f"{len(failing)} of {counted(len(paths), 'file')} {lacks[failing[0]]}"
            inside = (os.path.relpath(path, scene.box.workspace) for path in failing[:5])
            raise Failed(reason, ", ".join(names), naming(scene.replayed, inside))


def _text_of(path: Path) -> str:
    if path.stat().st_size > _LARGEST_TEXT_BYTES:
        raise Failed(f"a file is over {_LARGEST_TEXT_BYTES // 2**20} MiB")
    return path.read_text(encoding="utf-8-sig", errors="replace")


async def _command(command: Command, scene: Scene) -> None:
    await run_command(scene.box.argv(command), scene.box, scene.processes)


async def _http(spec: HttpSpec, scene: Scene) -> None:
    def get() -> tuple[int, bytes]:
        connection = http.client.HTTPConnection("127.0.0.1", scene.box.port, _HTTP_SECONDS)
        with closing(connection):
            connection.request(
                "GET", quote(fill(spec.path, scene.box.values, quote), safe="/?&=%+:@,;")
            )
            response = connection.getresponse()
            return response.status, response.read(_LARGEST_TEXT_BYTES)

    try:
        status, body = await asyncio.to_thread(get)
    except (OSError, http.client.HTTPException) as error:
        raise Failed("the page could not be fetched", str(error)) from error
    if status != spec.status:
        raise Failed(f"the status was {status}, not {spec.status}")
    if lack := _lack(spec, body.decode("utf-8", "replace"), scene.box.values):
        raise Failed(f"the page {lack}")


async def _reply(spec: Content, scene: Scene) -> None:
    replies = scene.replayed.answers
    lacks = [_lack(spec, reply, scene.box.values) for reply in replies]
    if not replies:
        raise Failed("there was no reply")
    if all(lacks):
        raise Failed(f"the reply {lacks[-1]}", cut_at(replies[-1], _DETAIL_CHARS))


async def _asked(spec: AskedSpec, scene: Scene) -> None:
    # Our own tool fails only if its arguments are wrong, and then nobody was asked.
    ours = scene.box.cell.arm.command is None
    asked = (q for thread in scene.replayed.session.family() for q in thread.questions)
    questions = [q.question for q in asked if not (ours and q.call.is_error)]
    if spec.matches:
        texts = [*questions, *scene.replayed.answers]
        questions = [
            t for t in texts if not _lack(Content(matches=spec.matches), t, scene.box.values)
        ]
    if bool(questions) != spec.expected:
        about = f" anything that matches {spec.matches!r}" if spec.matches else ""
        raise Failed(f"the agent did not ask{about}" if spec.expected else "the agent asked")


async def _unchanged(patterns: list[str], scene: Scene) -> None:
    for pattern in patterns:
        if not scene.before[pattern]:
            raise Failed(f"{pattern} matched nothing before the run")
        after = await asyncio.to_thread(state_of, pattern, scene.box)
        await require_same(scene.before[pattern], after, scene.replayed)


async def _budget(table: dict[str, Any], scene: Scene) -> str | None:
    budgets, allowed = budgets_of(table)
    result = check_budgets(
        report_of([scene.replayed.result], []), budgets, allowed | _JUDGED_ELSEWHERE
    )
    reasons = []
    for verdict in result["verdicts"]:
        if verdict["status"] != "pass":
            doubts = (doubt for doubt in verdict["doubts"] if not doubt["allowed"])
            reasons.append(verdict["message"])
            reasons += [
                f"{d['message']} (accept with allow: [{d['reason']}] in the budget)" for d in doubts
            ]
    if reasons:
        spans = filter(None, (linked_span(v["link"] or "") for v in result["verdicts"]))
        breach = next((Evidence(span=span, relation="breach") for span in spans), None)
        raise Failed("; ".join(reasons), "", breach)
    # A tool that was never called may be misspelt.
    called = {name.lower() for b in budgets for name in b.figure.names_in(scene.replayed.result)}
    unused = [
        b.figure.tool for b in budgets if b.figure.tool and b.figure.tool.lower() not in called
    ]
    return f"held, but {', '.join(dict.fromkeys(unused))} was never called" if unused else None


async def _python(reference: str, scene: Scene) -> None:
    """In a process of its own, so that a crash or an endless loop costs only this check."""
    box, (file, _, function) = scene.box, reference.rpartition(":")
    exchange = box.root / "check.json"
    run = {"workspace": str(box.workspace), "values": box.values, "result": scene.replayed.result}
    exchange.write_bytes(orjson.dumps(run))
    arguments = [python_check.__file__, str(box.cell.folder / file), function, str(exchange)]
    await run_command([sys.executable, "-B", "-P", *arguments], box, scene.processes)
    verdict = orjson.loads(exchange.read_bytes())
    for path in map(Path, verdict.get("modules", ())):
        if not path.is_relative_to(box.root) and not path.is_relative_to(box.workspace):
            modules = scene.replayed.result.setdefault("checkModules", {})
            modules[os.path.relpath(path, box.cell.folder)] = digest_of(path)
    if failure := verdict.get("failure", "it exited before it returned"):
        raise Failed(failure, verdict.get("detail", ""))


async def _called(spec: CalledSpec, scene: Scene) -> None:
    text = spec.input and _filled(spec.input, scene.box.values)
    spans = list(scene.replayed.calls(spec.tool, text))
    made = len(spans)
    if spec.count is None:
        if not made:
            raise Failed("was called 0 times")
    elif made != spec.count:
        surplus = (Evidence(span=span, relation="matches") for span in spans[spec.count :])
        reason = f"was called {counted(made, 'time')}, not {spec.count}"
        raise Failed(reason, "", next(surplus, None))
    elif hidden := Figure.named("tool-calls").blind_spots(scene.replayed.result):
        raise Failed(f"cannot be told, since {hidden[0]['message']}")


JUDGES: dict[str, Callable[[Any, Scene], Awaitable[str | None]]] = {
    "file": _file,
    "command": _command,
    "http": _http,
    "reply": _reply,
    "asked": _asked,
    "called": _called,
    "unchanged": _unchanged,
    "budget": _budget,
    "python": _python,
}
