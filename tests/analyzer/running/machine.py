"""A made-up machine: its clock, its processes, and agents whose synthetic logs grow."""

import json
import os
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

from tests.builders import T0, claude, codex, pi, stamp
from turnclock.analyzer.pipeline.price_list import Prices
from turnclock.analyzer.pipeline.running.monitor import Monitor
from turnclock.analyzer.pipeline.running.watch import Watch
from turnclock.analyzer.pipeline.store import Store
from turnclock.analyzer.readers.identify import identify
from turnclock.analyzer.sources.processes import Processes

_numbers = count(1000)


class FakeProcess:
    def __init__(self, name, at, parent=1, words=None, cwd="/app", files=(), **variables):
        self.pid, self.parent, self.name, self.started_at = next(_numbers), parent, name, T0 + at
        self.identity, self.files, self.suspended = (self.pid, at), list(files), False
        self.words, self.cwd = lambda: words or [name], lambda: cwd
        self.variables = lambda: {"HOME": os.environ["HOME"]} | variables
        self.open_files, self.is_suspended = lambda: self.files, lambda: self.suspended
        self.start_ticks = lambda: self.identity[1] // 10
        self.has_terminal = lambda: True
        self.alive = True

    def is_alive(self):
        return self.alive


class Machine(Processes):
    def __init__(self):
        super().__init__()
        self.now, self.usual, self.store = 0, {}, Store(Path("cache"))
        self.monitor = None
        self.restart_top()

    def update(self, now):
        self.by_pid = {pid: process for pid, process in self.by_pid.items() if process.alive}

    def restart_top(self, *paths):
        if self.monitor:
            self.monitor.close()
        self.monitor = Monitor(list(map(Path, paths)), Prices(), self.store, self)

    def start(self, name, **more):
        process = FakeProcess(name, self.now, **more)
        self.by_pid[process.pid] = process
        return process

    def rows(self, after=0):
        self.now += after
        return self.monitor.look(self.usual, T0 + self.now)

    def row(self, after=0):
        (only,) = self.rows(after)
        return only

    def state(self, after=0):
        row = self.row(after)
        return row["state"], row["stateForMs"], row["doing"]


class Agent:
    """Each method writes what the real agent writes at that moment."""

    def __init__(self, machine, cwd="/app"):
        self.machine, self.cwd, self.command = machine, cwd, None
        self.id = f"{next(_numbers):08}-0000-4000-8000-000000000000"
        self.log = Path.home() / self.folder / f"{self.id}.jsonl"
        self.process = machine.start(self.program, cwd=cwd)
        self.began()

    @property
    def now(self):
        return self.machine.now

    def add(self, *records, log=None):
        log = log or self.log
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("a") as file:
            file.writelines(json.dumps(record) + "\n" for record in records)

    def asks(self):
        pass

    def runs(self):
        self.command = self.machine.start("bash", parent=self.process.pid)

    def kill(self):
        self.process.alive = False


class Claude(Agent):
    program, folder, model = "claude", ".claude/projects/app", "claude-sonnet-4-6"

    def began(self):
        self.fields = {"sessionId": self.id, "cwd": self.cwd, "version": "2.1.358"}
        self.publish("idle")

    def publish(self, status, **more):
        process = self.process
        said = {"pid": process.pid, "sessionId": self.id, "startedAt": process.started_at}
        said |= {"procStart": str(process.start_ticks()), "cwd": self.cwd}
        said |= {"status": status, "statusUpdatedAt": T0 + self.now} | more
        self.status_file = Path.home() / f".claude/sessions/{process.pid}.json"
        self.status_file.parent.mkdir(parents=True, exist_ok=True)
        self.status_file.write_text(json.dumps(said))

    def prompt(self, text="Fix it"):
        self.add(claude.prompt(self.now, text, permissionMode="default", **self.fields))
        self.publish("busy")
        self.request()

    def request(self):
        record = {"type": "api-request", "timestamp": stamp(self.now)}
        self.add(record | {"params": {"model": self.model}})

    fails = request

    def reply(self, block, stop):
        record = claude.block(self.now, f"m{next(_numbers)}", block, stop, **self.fields)
        record["message"]["model"] = self.model
        self.add(record)

    def calls(self, line, tool="Bash"):
        self.call = f"c{next(_numbers)}"
        self.reply(claude.call(self.call, tool, command=line), "tool_use")

    def asks(self):
        self.publish("waiting", waitingFor="permission prompt")

    def runs(self):
        super().runs()
        self.publish("busy")

    def returns(self):
        self.command.alive = False
        self.add(claude.result(self.now, self.call, **self.fields))
        self.request()

    def answers(self):
        self.reply("Done", "end_turn")
        self.publish("idle")


class Codex(Agent):
    program, folder, model = "codex", ".codex/sessions", "gpt-5.5"

    def began(self):
        self.add(codex.meta(self.now, "0.177.3", self.id, cwd=self.cwd, timestamp=stamp(self.now)))
        self.process.files.append(self.log)

    def prompt(self, text="Fix it", policy="on-request"):
        self.add(
            codex.event(self.now, "task_started"),
            codex.line(self.now, "turn_context", model=self.model, approval_policy=policy),
            codex.event(self.now, "user_message", message=text),
        )

    def fails(self, target="codex_http_client::client", status=503):
        with closing(sqlite3.connect(Path.home() / ".codex/logs_2.sqlite")) as debug_log, debug_log:
            columns = "ts, ts_nanos, target, feedback_log_body, thread_id"
            debug_log.execute(f"CREATE TABLE IF NOT EXISTS logs ({columns})")
            seconds, ms = divmod(T0 + self.now, 1000)
            body = f"Request completed url=http://127.0.0.1/v1/responses status={status} headers="
            row = seconds, ms * 10**6, target, body, self.id
            debug_log.execute("INSERT INTO logs VALUES (?, ?, ?, ?, ?)", row)

    def reply(self, item):
        usage = {"input_tokens": 100, "output_tokens": 50}
        self.add(item, codex.line(self.now, "token_usage_record", usage=usage))

    def calls(self, line, tool="exec_command"):
        self.call, arguments = f"c{next(_numbers)}", json.dumps({"cmd": line})
        fields = {"name": tool, "call_id": self.call, "arguments": arguments}
        self.reply(codex.item(self.now, "function_call", **fields))

    def returns(self):
        self.command.alive = False
        self.add(codex.item(self.now, "function_call_output", call_id=self.call, output="ok"))

    def answers(self):
        self.reply(codex.said(self.now))
        self.add(codex.event(self.now, "task_complete", last_agent_message="Done"))


class Pi(Agent):
    program, folder, model = "pi", ".pi/agent/sessions", "claude-sonnet-4-6"

    def began(self):
        change = {"type": "model_change", "timestamp": stamp(self.now), "modelId": self.model}
        self.add(pi.header(self.now, id=self.id, cwd=self.cwd), change)

    def prompt(self, text="Fix it"):
        self.add(pi.prompt(self.now, text))
        self.ready = self.now

    def fails(self):
        edit = {"type": "context_edit", "timestamp": stamp(self.now)}
        self.add(pi.failure(self.ready, self.now), edit)
        self.ready = self.now

    def reply(self, block):
        self.add(pi.reply(self.ready, self.now, block, model=self.model, context=100))

    def calls(self, line, tool="bash"):
        self.call = f"c{next(_numbers)}"
        self.reply(pi.call(self.call, tool, command=line))

    def returns(self):
        self.command.alive = False
        self.add(pi.result(self.now, self.call))
        self.ready = self.now

    def answers(self):
        self.reply("Done")


def steps(agent, number, ms=1000):
    """Some requests and commands of `ms` each."""
    for _ in range(number):
        agent.machine.now += ms
        agent.calls("pytest")
        agent.runs()
        agent.machine.now += ms
        agent.returns()


def glance_at(log, store):
    """As a new command would."""
    known, (head, *_) = identify(log)
    watching = Watch(log, known, head, Prices(), store)
    watching.update()
    return watching.glance
