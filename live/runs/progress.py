"""What a run is doing, on stderr. It follows the same lines that go into the log."""

import asyncio
import sys
import time
from collections.abc import Callable
from typing import Any

import orjson
from rich.console import Console
from rich.live import Live
from rich.text import Text

from turnclock.analyzer.output.render.plain import plain
from turnclock.analyzer.wording.failures import cause
from turnclock.analyzer.wording.units import amount, counted, duration


class RunView:
    """A status line on a terminal, and a plain line per event anywhere else."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self.say = say
        self.began = self.since = time.monotonic()
        self.requests = self.retries = 0
        self.context: int | None = None
        self.doing = "starting"
        self.running: dict[str, str] = {}
        self.live: Live | None = None

    def close(self) -> None:
        if self.live:
            self.live.stop()

    def __call__(self, line: bytes) -> None:
        entry = orjson.loads(line)
        if entry["type"] == "session":
            self._begin(entry)
        elif entry.get("customType") == "turnclock.request_start":
            self.requests += 1
            self.doing, self.since = f"request {self.requests}", time.monotonic()
        elif entry.get("customType") == "turnclock.backoff":
            self.retries += 1
            self.doing, self.since = "backing off", time.monotonic()
            self._event(f"retrying in {duration(entry['data']['delayMs'])}")
        elif entry["type"] == "message":
            self._message(entry["message"])

    async def ask(self, question: str, options: list[str]) -> str | None:
        """A number picks an option, other text is the answer, and an empty line cancels."""
        self.close()
        self.say(question)
        for number, option in enumerate(options, 1):
            self.say(f"  {number}. {option}")
        self.say("Answer with a number or your own words, or press Enter to cancel:")
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(sys.stdin, ready.set)
        try:
            await ready.wait()
        finally:
            loop.remove_reader(sys.stdin)
        typed = sys.stdin.readline().strip()
        if self.live:
            self.live.start()
        by_number = {str(number): option for number, option in enumerate(options, 1)}
        return by_number.get(typed, typed) or None

    def _begin(self, header: dict[str, Any]) -> None:
        self.began = self.since = time.monotonic()
        self.say(f"workspace: {header['cwd']}")
        if sys.stderr.isatty():
            console = Console(stderr=True)
            self.live = Live(
                console=console,
                get_renderable=self._status,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self.live.start()

    def _message(self, message: dict[str, Any]) -> None:
        took = duration(message.get("durationMs"))
        if message["role"] == "toolResult":
            self.running.pop(message["toolCallId"], None)
            self._event(
                f"{message['toolName']} {'failed after' if message['isError'] else 'took'} {took}"
            )
        elif message["role"] == "assistant":
            usage = message["usage"]
            self.context = usage["totalTokens"] - usage["output"] or self.context
            calls = [block for block in message["content"] if block["type"] == "toolCall"]
            self.running, self.since = {c["id"]: c["name"] for c in calls}, time.monotonic()
            if message["stopReason"] == "error":
                why = cause(message["failure"], message.get("status"))
                self._event(f"request {self.requests} {why} after {took}")
            else:
                then = f", calling {', '.join(self.running.values())}" if calls else ""
                self._event(
                    f"request {self.requests} took {took}, context {amount(self.context)}{then}"
                )

    def _event(self, text: str) -> None:
        if self.live is None:
            self.say(f"[{time.monotonic() - self.began:6.1f}s] {text}")

    def _status(self) -> Text:
        now = time.monotonic()
        doing = f"running {', '.join(list(self.running.values()))}" if self.running else self.doing
        parts = (
            duration((now - self.began) * 1000),
            f"{doing} ({now - self.since:.0f}s)",
            counted(self.requests, "request"),
            f"context {amount(self.context)}",
            f"{self.retries} retried",
        )
        return Text(plain(" · ".join(parts)), no_wrap=True, overflow="ellipsis")
