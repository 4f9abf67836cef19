"""Writes history/, six synthetic Claude Code logs. No model or tool ran."""

import json
import random
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import UUID

START_MS, DAY_MS = 1_780_304_400_000, 86_400_000
STARTING_PROMPT = 46_000
CACHE_LIFETIME_MS = 300_000
TASKS = {
    0: "Add vouchers to the checkout",
    1: "Fix the rounding of sales tax",
    3: "Send order emails from a queue",
    4: "Speed up the product search",
    7: "Move the cart to the new API",
    8: "Find out why refunds are sent twice",
}
"""The first prompt of each session, by its day."""


class Log:
    def __init__(self, day: int) -> None:
        self.chance = random.Random(day)
        self.id = str(UUID(int=self.chance.getrandbits(128), version=4))
        self.now, self.records = START_MS + day * DAY_MS, list[dict[str, Any]]()
        self.context, self.cached = STARTING_PROMPT, 0

    def add(self, kind: str, after_ms: int, **fields: Any) -> None:
        self.now += after_ms
        time = datetime.fromtimestamp(self.now / 1000, UTC).isoformat(timespec="milliseconds")
        self.records.append({"type": kind, "timestamp": time, **fields})

    def prompt(self, text: str, after_ms: int) -> None:
        about = {"sessionId": self.id, "version": "2.1.358", "cwd": "/shop", "synthetic": True}
        self.add("user", after_ms, message={"content": text}, **about)
        self.cached *= after_ms < CACHE_LIFETIME_MS

    def reply(self, block: dict[str, Any]) -> None:
        output = self.chance.randint(80, 900)
        usage = {
            "cache_read_input_tokens": self.cached,
            "cache_creation_input_tokens": self.context - self.cached,
            "output_tokens": output,
        }
        stop = "tool_use" if block["type"] == "tool_use" else "end_turn"
        message = {"id": f"m{len(self.records)}", "model": "claude-opus-4-6", "stop_reason": stop}
        self.add("api-request", 10)
        took = self.chance.randint(1500, 2500) + 18 * output
        self.add("assistant", took, message={**message, "content": [block], "usage": usage})
        self.cached, self.context = self.context, self.context + output

    def call(self, tool: str, argument: str, ms: int, tokens: int, asks_ms: int = 0) -> None:
        call_id = f"c{len(self.records)}"
        arguments = {"command" if tool == "Bash" else "file_path": argument}
        self.reply({"type": "tool_use", "id": call_id, "name": tool, "input": arguments})
        self.add("call-started", asks_ms, toolUseId=call_id)
        result = {"type": "tool_result", "tool_use_id": call_id, "content": f"synthetic {call_id}"}
        decision = {"source": "user_temporary" if asks_ms else "config"}
        self.add("user", ms, message={"content": [result]}, permissionDecision=decision)
        self.context += tokens


def log_of(day: int) -> Log:
    log = Log(day)
    between = log.chance.randint
    for turn in range(between(3, 5)):
        log.prompt("Go on" if turn else TASKS[day], between(30_000, 420_000))
        for step in range(between(2, 3)):
            path = f"/shop/src/part_{turn}_{step}.ts"
            log.call("Read", path, 40, between(3000, 9000))
            log.call("Edit", path, 60, 200)
        log.call("Bash", "npm run lint", between(3000, 6000), 100, asks_ms=between(5000, 90_000))
        log.call("Bash", "npm test", between(45_000, 70_000), 800)
        log.reply({"type": "text", "text": "Done."})
    return log


def files() -> dict[str, str]:
    return {
        f"{log.id}.jsonl": "".join(json.dumps(r, separators=(",", ":")) + "\n" for r in log.records)
        for log in map(log_of, TASKS)
    }


if __name__ == "__main__":
    folder = Path(__file__).with_name("history")
    folder.mkdir(exist_ok=True)
    for name, text in files().items():
        (folder / name).write_bytes(text.encode())
