"""Writes a synthetic Claude Code log, with the usage that a provider's prompt cache would give."""

from itertools import count

from tests.builders import claude, read, stamp, write

MINUTE, DAY = 60_000, 86_400_000
OUTPUT, READ, WRITE = (usd / 1e6 for usd in (15, 0.3, 3.75))
_numbers = count(1)


class Work:
    def __init__(self, start=20_000, lifetime=5 * MINUTE, day=0, reply_ms=2000, **fields):
        self.id = f"{next(_numbers):08x}-0000-4000-8000-000000000000"
        self.fields = {"sessionId": self.id, "cwd": "/app"} | fields
        self.start = self.context = start
        self.lifetime, self.reply_ms, self.now = lifetime, reply_ms, day * DAY
        self.cached, self.records = 0, []

    def prompt(self, pause=0, text="Go"):
        self.now += pause
        self.cached *= pause < self.lifetime
        self.records.append(claude.prompt(self.now, text, **self.fields))
        return self

    def attach(self, **attachment):
        self.records.append(
            claude.record("attachment", self.now, attachment=attachment, **self.fields)
        )
        return self

    def reply(self, block="Done", output=100):
        written = self.context - self.cached
        usage = {
            "input_tokens": 0,
            "output_tokens": output,
            "cache_read_input_tokens": self.cached,
            "cache_creation_input_tokens": written,
            "cache_creation": {"ephemeral_1h_input_tokens": written * (self.lifetime > 5 * MINUTE)},
        }
        self.now += self.reply_ms
        stop = "end_turn" if isinstance(block, str) else "tool_use"
        record = claude.block(self.now, f"m{next(_numbers)}", block, stop, usage, **self.fields)
        record["message"]["model"] = "claude-sonnet-4-6"
        self.records.append(record)
        self.cached, self.context = self.context, self.context + output
        return self

    def call(self, tool="Edit", tokens=100, ms=50, asks=0, **arguments):
        call = f"c{next(_numbers)}"
        self.reply(claude.call(call, tool, **arguments or {"file_path": f"/app/{call}.py"}))
        self.now += asks
        self.records.append(
            {"type": "call-started", "toolUseId": call, "timestamp": stamp(self.now)}
        )
        self.now += ms
        decision = {"source": "user_temporary" if asks else "config"}
        text = call.ljust(4 * tokens, "x")
        self.records.append(
            claude.result(self.now, call, text, permissionDecision=decision, **self.fields)
        )
        self.context += tokens
        return self

    def calls(self, times, *more, **named):
        for _ in range(times):
            self.call(*more, **named)
        return self

    def read(self):
        return read(*self.records)

    def write(self):
        return write(*self.records, name=f"logs/{self.id}.jsonl")


def found(report, code):
    return [finding for finding in report["findings"] if finding["code"] == code]


def cost(session):
    return session["withSubagents"]["costUsd"]
