"""The token sums of Copilot CLI versions that log no usage for each request.

A process writes them when it shuts down. Some versions sum that process alone, and others
restate the whole session.
"""

from turnclock.analyzer.model.session import BlindSpot, Request, Session, Usage
from turnclock.analyzer.readers.copilot.records import ModelMetrics
from turnclock.analyzer.wording.units import counted


class Sums:
    def __init__(self) -> None:
        self.usages: list[Usage] = []
        self.covered: set[Request] = set()
        """The replies whose tokens are in `usages`."""
        self.process_began = 0
        """The line on which the running process began."""

    def shutdown(self, metrics: dict[str, ModelMetrics], outputs: dict[Request, int]) -> None:
        """`outputs` has the output count of each reply so far, with those of subagents."""
        usages = [m.usage.neutral(name) for name, m in metrics.items() if m.usage]
        own = {request for request in outputs if request.line > self.process_began}
        stated = sum(usage.output or 0 for usage in usages)
        own_output = sum(outputs[request] for request in own)
        earlier = sum(usage.output or 0 for usage in self.usages)
        restates = abs(stated - own_output - earlier) < abs(stated - own_output)
        self.usages = usages if restates and outputs else self.usages + usages
        self.covered |= own

    def add_to(self, session: Session, outputs: dict[Request, int]) -> None:
        """A process that did not shut down leaves only the output count of each reply."""
        missing = [request for request in outputs if request not in self.covered]
        usages = self.usages + [
            Usage(0, outputs[r], model=r.model, has_input=False) for r in missing
        ]
        session.usage_sums = usages or None
        if missing:
            message = (
                f"the input of {counted(len(missing), 'request')} is not logged, "
                "since Copilot CLI writes it only when it exits"
            )
            figures = ("peakContextTokens", "totalTokens", "costUsd")
            session.blind_spots.append(BlindSpot("no-input-count", figures, message))
