"""Small synthetic logs. Times are ms from `T0`."""

import json
import os
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import turnclock
from turnclock.analyzer.model.clock import iso_time

ROOT = Path(__file__).parent.parent
RECORDINGS = ROOT / "tests" / "recordings"
BAKERY = ROOT / "sample_sessions" / "bakery.jsonl"
T0 = 1_780_000_000_000
SPAWNED = []
_ids = count()


def stamp(ms):
    return iso_time(T0 + ms)


def recorded(name):
    return RECORDINGS / name / "logs"


def log_of(name):
    """The main file of a recording."""
    return RECORDINGS / name / json.loads((RECORDINGS / name / "truth.json").read_bytes())["log"]


def write(*records, name="log.jsonl"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def replaced(name, data):
    """ext4 waits for the disk when a file is overwritten, which a loop of thousands would feel."""
    Path(name).unlink(missing_ok=True)
    Path(name).write_bytes(data)
    return name


def session_of(path, **options):
    (session,) = turnclock.analyze(path, **options)["sessions"]
    return session


def read(*records, **options):
    return session_of(write(*records), **options)


def column(rows, key):
    return [row[key] for row in rows]


def figures(session):
    """All that a report measures, without where it was read from."""
    keys = ("timing", "breakdown", "usage", "withSubagents", "turnDurationsMs", "questions")
    return {key: session[key] for key in keys}


def spawn(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    sees_processes = arguments[0] in ("top", "replay", "view")
    program = ["-P", ROOT / "tests/own_processes.py"] if sees_processes else ["-m", "turnclock"]
    command = [sys.executable, *program, *map(str, arguments)]
    SPAWNED.append(subprocess.Popen(command, **pipes | options))
    return SPAWNED[-1]


def git(*arguments):
    who = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    return subprocess.check_output(["git", *who, *arguments], text=True).strip()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def pid_in(path):
    wait_for(lambda: path.exists() and path.read_text().strip())
    return int(path.read_text())


def has_ended(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] in ("", "Z")


class pi:
    @staticmethod
    def header(at=0, **fields):
        return {
            "type": "session",
            "id": f"s{next(_ids)}-{os.getpid()}",
            "timestamp": stamp(at),
        } | fields

    @staticmethod
    def entry(at, **message):
        return {
            "type": "message",
            "id": f"e{next(_ids)}",
            "timestamp": stamp(at),
            "message": message,
        }

    @staticmethod
    def prompt(at, text="Go"):
        return pi.entry(at, role="user", content=text)

    @staticmethod
    def call(id, name="bash", **arguments):
        return {"type": "toolCall", "id": id, "name": name, "arguments": arguments or {"n": id}}

    @staticmethod
    def reply(start, end, *content, context=1000, output=10, **fields):
        blocks = [{"type": "text", "text": b} if isinstance(b, str) else b for b in content]
        stop = "toolUse" if any(block["type"] == "toolCall" for block in blocks) else "stop"
        message = {"role": "assistant", "model": "m", "content": blocks, "stopReason": stop}
        times = {"timestamp": T0 + start, "durationMs": end - start}
        return pi.entry(
            end, **message | times | {"usage": {"input": context, "output": output}} | fields
        )

    @staticmethod
    def failure(start, end, message="529 overloaded"):
        return pi.reply(start, end, context=0, output=0, stopReason="error", errorMessage=message)

    @staticmethod
    def result(at, id, ms=None, text="ok", **fields):
        return pi.entry(at, role="toolResult", toolCallId=id, content=text, durationMs=ms, **fields)

    @staticmethod
    def run(name, ms=1000, tokens=1000, tool_ms=100, chars=10, stop="stop"):
        """Writes a log of one call, then the answer. `tokens` is its total."""
        return write(
            pi.header(),
            pi.prompt(0),
            pi.reply(0, 0, pi.call("a"), context=1, output=0),
            pi.result(tool_ms, "a", tool_ms, "x" * chars),
            pi.reply(tool_ms, tool_ms + ms, "Done", context=tokens - 1, output=0, stopReason=stop),
            name=name,
        )


class claude:
    @staticmethod
    def record(kind, at, **fields):
        ids = {"uuid": f"u{next(_ids)}", "sessionId": "c1", "version": "2.1.5"}
        return {"type": kind, "timestamp": stamp(at)} | ids | fields

    @staticmethod
    def prompt(at, text="Go", **fields):
        return claude.record("user", at, message={"content": text}, **fields)

    @staticmethod
    def call(id, name="Bash", **arguments):
        return {"type": "tool_use", "id": id, "name": name, "input": arguments}

    @staticmethod
    def block(at, id, block, stop=None, usage=None, **fields):
        content = [{"type": "text", "text": block} if isinstance(block, str) else block]
        counts = {"input_tokens": 100, "output_tokens": 50} | (usage or {})
        message = {"id": id, "model": "m", "content": content, "stop_reason": stop, "usage": counts}
        return claude.record("assistant", at, message=message, **fields)

    @staticmethod
    def result(at, id, text="ok", error=False, **fields):
        block = {"type": "tool_result", "tool_use_id": id, "content": text, "is_error": error}
        return claude.record("user", at, message={"content": [block]}, **fields)


class codex:
    @staticmethod
    def line(at, envelope, **payload):
        return {"timestamp": stamp(at), "type": envelope, "payload": payload}

    @staticmethod
    def meta(at, version, id="t1", **fields):
        return codex.line(at, "session_meta", id=id, cli_version=version, **fields)

    @staticmethod
    def event(at, kind, **fields):
        return codex.line(at, "event_msg", type=kind, **fields)

    @staticmethod
    def item(at, kind, **fields):
        return codex.line(at, "response_item", type=kind, **fields)

    @staticmethod
    def said(at, text="Done"):
        return codex.item(at, "message", role="assistant", content=[{"text": text}])

    @staticmethod
    def count(at, total, last):
        info = {
            "total_token_usage": {"input_tokens": total},
            "last_token_usage": {"input_tokens": last},
        }
        return codex.event(at, "token_count", info=info)
