"""What really happened in a recording, in the terms that a report uses."""

import json
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import turnclock
from turnclock.analyzer.model.report import RequestRow, SessionReport, ToolEvent, threads

RECORDINGS = Path(__file__).parent.parent / "tests" / "recordings"
Fact = dict[str, Any]


TELEMETRY = RECORDINGS.with_name("telemetry")


def recordings(folder: Path = RECORDINGS) -> list[Path]:
    return sorted(path.parent for path in folder.glob("*/*/truth.json"))


@dataclass
class Truth:
    facts: Fact

    @classmethod
    def of(cls, recording: Path) -> "Truth":
        return cls(json.loads((recording / "truth.json").read_bytes()))

    def is_blind(self, figure: str) -> bool:
        return figure in self.facts.get("blind", {})

    def every(self, kind: str) -> list[Fact]:
        """With those of the second session, where a recording has two."""
        return [*self.facts[kind], *self.facts.get("other_session", {}).get(kind, [])]

    @property
    def idle_ends(self) -> list[float]:
        return [wait["end_ms"] for wait in self.facts.get("waits", []) if wait["kind"] == "idle"]

    @property
    def requests(self) -> list[Fact]:
        """The main thread's, with attempts that left no trace folded into the next one."""
        attempts = [request for request in self.every("requests") if request["thread"] == "main"]
        folded, starts = [], []
        for attempt in sorted(attempts, key=lambda request: request["start_ms"]):
            starts.append(attempt["start_ms"])
            if attempt["in_log"]:
                folded.append(attempt | {"ms": attempt["end_ms"] - starts[0]})
                starts = []
        return folded

    @property
    def retried(self) -> int:
        return sum(
            first["outcome"] == "error"
            and not any(first["end_ms"] < end <= then["end_ms"] for end in self.idle_ends)
            for first, then in pairwise(self.requests)
        )

    @property
    def tool_spans(self) -> list[tuple[int, int]]:
        calls = (c for c in self.every("tools") if c["thread"] == "main")
        ends = ((c, self._end(c)) for c in calls if c["name"] != "AskUserQuestion")
        return [(round(call["start_ms"]), round(end)) for call, end in ends if end]

    @property
    def tool_wall_ms(self) -> int:
        return len({ms for start, end in self.tool_spans for ms in range(start, end)})

    def _end(self, call: Fact) -> float | None:
        """A killed command left no stamp. An interrupt or the next request dates its end."""
        if call["end_ms"]:
            return float(call["end_ms"])
        if call["output_chars"] is None:
            return self.facts.get("signal_ms") if self.facts["scenario"] == "interrupted" else None
        later = [r["end_ms"] - r["ms"] for r in self.requests if r["start_ms"] > call["start_ms"]]
        resumed = later and any(call["start_ms"] < end <= later[0] for end in self.idle_ends)
        return later[0] if later and not resumed else None


@dataclass
class Replay:
    """A recording's report beside its truth."""

    truth: Truth
    sessions: list[SessionReport]

    @classmethod
    def of(cls, recording: Path, source: str = "logs") -> "Replay":
        return cls(Truth.of(recording), turnclock.analyze(recording / source)["sessions"])

    def total(self, figure: str) -> int:
        timings: list[Any] = [session["timing"] for session in self.sessions]
        return sum(timing[figure] or 0 for timing in timings)

    @property
    def requests(self) -> list[tuple[RequestRow, Fact]]:
        rows = [row for session in self.sessions for row in session["requests"]]
        return list(zip(rows, self.truth.requests, strict=True))

    @property
    def calls(self) -> list[tuple[ToolEvent, Fact]]:
        family = (thread for session in self.sessions for thread in threads(session))
        events = {event["toolUseId"]: event for thread in family for event in thread["toolEvents"]}
        return [(events[call["id"]], call) for call in self.truth.every("tools")]

    @property
    def stamped_calls(self) -> list[tuple[ToolEvent, float]]:
        """Calls that timed themselves, each with its true ms."""
        return [
            (event, call["end_ms"] - call["start_ms"])
            for event, call in self.calls
            if call["end_ms"] and "stamped" in (call.get("clock"), call.get("timing"))
        ]
