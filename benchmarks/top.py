"""Times `top` and `statusline` on ten sessions of 20 MB that keep growing. It needs Linux.

HISTORY is a real history with a subfolder for each agent, such as claude-code. The ten sessions
are made by repeating its largest Claude Code logs with fresh ids and times. Each has a process that
stands in for its agent, and takes a step every three seconds. With --telemetry, each step also
leaves synthetic events, as it would under `record --history`.
"""

import argparse
import os
import pty
import re
import select
import shutil
import subprocess
import sys
import termios
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count, cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import orjson
import psutil

from benchmarks.measure import TURNCLOCK, Measured, measure
from benchmarks.speed import in_turn, ratio
from turnclock.analyzer.model.clock import iso_time, now_ms
from turnclock.analyzer.pipeline.daily import daily_folder, note_sessions

_SESSIONS, _SESSION_BYTES, _RESULT_CHARS = 10, 20_000_000, 4000
_STEP_SECONDS, _WATCHED_SECONDS = 3, 60
_OTHER_PROCESSES = 300
_IMPORTS = [sys.executable, "-c", "import typer, orjson, rich.table"]
_ID = re.compile(rb"[0-9a-f]{8}(?=-[0-9a-f]{4}-)|(?<=msg_)\w{8}|(?<=toolu_)\w{8}")
_PLACES = {"claude-code": ".claude/projects", "codex": ".codex/sessions"}


def _sleeper(stack: ExitStack) -> "subprocess.Popen[bytes]":
    process = subprocess.Popen(["sleep", "3600"])
    stack.callback(process.wait)
    stack.callback(process.kill)
    return process


class LiveSession:
    def __init__(self, home: Path, source: Path, stack: ExitStack) -> None:
        self.id, self._numbers = str(uuid.uuid4()), count()
        self.log = home / ".claude/projects/live" / f"{self.id}.jsonl"
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.log.write_bytes(self._repeated(source))
        process = _sleeper(stack)
        said = {"pid": process.pid, "sessionId": self.id, "startedAt": now_ms(), "status": "busy"}
        (folder := home / ".claude/sessions").mkdir(exist_ok=True)
        (folder / f"{process.pid}.json").write_bytes(orjson.dumps(said))
        self._append("user", {"content": "Go on"})
        self._call = ""
        self._telemetry: Path | None = None

    def start_telemetry(self) -> None:
        daily_folder().mkdir(parents=True, exist_ok=True)
        self._telemetry = daily_folder() / f"{self.id}.jsonl"
        note_sessions(self._telemetry, [self.id])

    def _send(self, name: str, **fields: object) -> None:
        if self._telemetry is None:
            return
        pairs = (fields | {"session.id": self.id, "duration_ms": 0}).items()
        event: dict[str, object] = {"eventName": f"claude_code.{name}"}
        event["timeUnixNano"] = str(time.time_ns())
        event["attributes"] = [{"key": k, "value": {"stringValue": str(v)}} for k, v in pairs]
        body = {"resourceLogs": [{"scopeLogs": [{"logRecords": [event]}]}]}
        with self._telemetry.open("ab") as file:
            file.write(orjson.dumps(body) + b"\n")

    def _repeated(self, source: Path) -> bytes:
        """Each repeat lies a year after the one before, and all of them lie in the past."""
        data, parts = source.read_bytes(), []
        for year in range(1990, 1990 + -(-_SESSION_BYTES // len(data))):
            salt = uuid.uuid4().int
            part = _ID.sub(lambda m, salt=salt: b"%08x" % (hash((m[0], salt)) % 16**8), data)  # type: ignore[misc]
            part = re.sub(rb'"timestamp":"\d{4}', b'"timestamp":"%d' % year, part)
            parts.append(re.sub(rb'"sessionId":"[^"]*', b'"sessionId":"' + self.id.encode(), part))
        whole = b"".join(parts)
        return whole[: whole.index(b"\n", _SESSION_BYTES) + 1]

    def _append(self, kind: str, message: object) -> None:
        record = {"type": kind, "sessionId": self.id, "timestamp": iso_time(now_ms())}
        with self.log.open("ab") as file:
            file.write(orjson.dumps(record | {"message": message}) + b"\n")

    def step(self, command: str = "pytest") -> None:
        """It ends the open call, and makes another."""
        if self._call:
            result = {"type": "tool_result", "tool_use_id": self._call}
            self._append("user", {"content": [result | {"content": "x" * _RESULT_CHARS}]})
            self._send("tool_result", tool_use_id=self._call, tool_name="Bash")
        self._call = f"call{next(self._numbers)}"
        call = {"type": "tool_use", "id": self._call, "name": "Bash", "input": {"command": command}}
        usage = {"input_tokens": 5, "cache_read_input_tokens": 90_000, "output_tokens": 50}
        reply = {"id": self._call, "model": "claude-sonnet-4-6", "stop_reason": "tool_use"}
        self._send("api_request", model=reply["model"], input_tokens=5, output_tokens=50)
        self._append("assistant", reply | {"content": [call], "usage": usage})


@contextmanager
def in_a_terminal() -> Iterator[tuple[psutil.Process, int]]:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 160))
    with subprocess.Popen([*TURNCLOCK, "top"], stdin=theirs, stdout=theirs) as top:
        try:
            yield psutil.Process(top.pid), ours
        finally:
            top.kill()


def seconds_until_shown(screen: int, text: str) -> float:
    began, shown = time.perf_counter(), b""
    while text.encode() not in shown:
        if not select.select([screen], [], [], 60)[0]:
            sys.exit(f"top did not show {text}")
        shown += os.read(screen, 2**16)
    return time.perf_counter() - began


def full_screen(sessions: list[LiveSession]) -> None:
    with in_a_terminal() as (top, screen):
        seconds_until_shown(screen, f"{_SESSIONS} agents")
        began, used = time.perf_counter(), sum(top.cpu_times()[:4])
        steps: list[tuple[float, str]] = []
        delays: dict[str, float] = {}
        for number, session in enumerate(cycle(sessions)):
            if time.perf_counter() - began > _WATCHED_SECONDS:
                break
            session.step(command := f"task{number}x")
            steps.append((time.perf_counter(), command))
            until = time.perf_counter() + _STEP_SECONDS / _SESSIONS
            while select.select([screen], [], [], max(0, until - time.perf_counter()))[0]:
                shown = os.read(screen, 2**16).decode(errors="replace")
                for at, name in (step for step in steps[-_SESSIONS:] if step[1] in shown):
                    delays.setdefault(name, time.perf_counter() - at)
        share = (sum(top.cpu_times()[:4]) - used) / (time.perf_counter() - began)
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{top.pid}/status").read_text())[0]
    if missed := [name for _, name in steps[:-_SESSIONS] if name not in delays]:
        sys.exit(f"top did not show {missed}")
    spread = f"{median(delays.values()):.2f} s, at most {max(delays.values()):.2f} s"
    print(f"| A change of state reaches the screen | 1 s | {spread} |")
    print(f"| `top` | 3% of a core, 100 MiB | {share:.1%}, {int(peak) / 1024:.0f} MiB |")


def single_looks(sessions: list[LiveSession], home: Path) -> None:
    told = home / "status.json"
    facts = {"session_id": sessions[0].id, "transcript_path": str(sessions[0].log)}
    told.write_bytes(orjson.dumps(facts))

    def once() -> Measured:
        for session in sessions:
            session.step()
        return measure([*TURNCLOCK, "top", "--once"])

    def status_line() -> Measured:
        sessions[0].step()
        return measure([*TURNCLOCK, "statusline"], None, partial(_read_from, told))

    imports = partial(measure, _IMPORTS, None, partial(_read_from, told))
    took = in_turn({"imports": imports, "once": once, "line": status_line}, 100)
    ratio("`top --once` after all ten grew", "3 ×", took["once"], took["imports"])
    ratio("`statusline` after its session grew", "1 ×", took["line"], took["imports"])


def _read_from(path: Path) -> None:
    os.dup2(os.open(path, os.O_RDONLY), 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("history", type=Path, metavar="HISTORY")
    parser.add_argument("--telemetry", action="store_true")
    history, has_telemetry = (arguments := parser.parse_args()).history, arguments.telemetry
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        home = Path(scratch)
        for agent in history.iterdir():
            shutil.copytree(
                agent, home / _PLACES.get(agent.name, ".pi/agent/sessions") / agent.name
            )
        os.environ.clear()
        os.environ.update(HOME=scratch, PATH=os.defpath, TERM="xterm-256color")
        logs = sorted((history / "claude-code").rglob("*.jsonl"), key=lambda p: -p.stat().st_size)
        sessions = [LiveSession(home, log, stack) for log in logs[:_SESSIONS]]
        for session in sessions if has_telemetry else ():
            session.start_telemetry()
        # A desktop has a few hundred other processes.
        for _ in range(_OTHER_PROCESSES):
            _sleeper(stack)
        print("| Work | Target | Measured |\n|---|--:|--:|")
        print(
            f"| The first `top --once` | | {measure([*TURNCLOCK, 'top', '--once']).seconds:.1f} s |"
        )
        single_looks(sessions, home)
        full_screen(sessions)


if __name__ == "__main__":
    main()
