"""The token sums of Copilot CLI versions that log no usage for each request.

A process writes them when it shuts down. Some versions sum that process alone, and others
restate the whole session.
"""

from turnclock.analyzer.model.session import BlindSpot, Request, Session, Usage
from turnclock.analyzer.readers.copilot.records import ModelMetrics

_NO_INPUT = BlindSpot(
    "no-input-count",
    ("peakContextTokens", "totalTokens", "costUsd"),
    "the input of some requests is not logged, since Copilot CLI sums it only when it exits",
)


class Sums:
    def __init__(self) -> None:
        self.usages: list[Usage] = []
        self.summed_until = 0
        """The line of the last shutdown."""
        self.process_began = 0
        """The line after which the running process began."""

    def shutdown(
        self, metrics: dict[str, ModelMetrics], outputs: dict[Request, int], line: int
    ) -> None:
        """`outputs` has the output count of each reply so far, with those of subagents."""
        usages = [m.usage.neutral(name) for name, m in metrics.items() if m.usage]
        own = sum(count for request, count in outputs.items() if request.line > self.process_began)
        # It restates the session if it holds the earlier processes' output on top of its own.
        restates = bool(outputs) and 2 * (_output(usages) - own) > _output(self.usages)
        self.usages = usages if restates else self.usages + usages
        self.summed_until = self.process_began = line

    def add_to(self, session: Session, outputs: dict[Request, int]) -> None:
        """The sums leave out replies that were rewound, and a process that did not shut down."""
        usages, last = self.usages[:], next(reversed(session.requests), None)
        if (uncounted := sum(outputs.values()) - _output(usages)) > 0:
            usages.append(Usage(0, uncounted, model=last.model if last else None, has_input=False))
        is_open = last is not None and last.line > self.summed_until
        if usages:
            session.usage_sums = usages
            session.blind_spots += [_NO_INPUT] if uncounted > 0 or is_open else []


def _output(usages: list[Usage]) -> int:
    return sum(usage.output or 0 for usage in usages)
