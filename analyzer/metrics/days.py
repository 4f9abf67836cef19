"""A session's work on each day, and on each model within that day."""

from typing import Any, NamedTuple

from turnclock.analyzer.metrics.periods import by_period, cost_weights, day_of, divided
from turnclock.analyzer.metrics.regroup import version_of
from turnclock.analyzer.model.report import SessionReport
from turnclock.analyzer.model.table import Rows

UNNAMED_MODEL = "(unnamed model)"


class ModelUse(NamedTuple):
    requests: Rows
    cost: float | None


class Day(NamedTuple):
    date: str | None
    """It is None for a session without times."""
    figures: dict[str, Any]
    """The keys of `timing` and `withSubagents`."""
    models: dict[str, ModelUse]
    version: str | None
    """The agent that did the work, with its version."""


def days_of(session: SessionReport) -> list[Day]:
    identity, days = session["session"], []
    version = identity["agentVersion"] and version_of(session)
    for date, part in by_period(session, day_of).items():
        requests = part.requests.kept()
        by_model = requests.grouped(requests.column("model"))
        if not by_model and part.figures["costUsd"]:  # The log gives only sums.
            by_model = {next(iter(identity["models"]), None): requests}
        costs = divided(part.figures["costUsd"], cost_weights(by_model.values()))
        uses = {
            model or UNNAMED_MODEL: ModelUse(own.kept(), cost)
            for (model, own), cost in zip(by_model.items(), costs, strict=True)
        }
        days.append(Day(date, part.figures, uses, version))
    return days
