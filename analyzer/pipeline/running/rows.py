"""The row of each running agent, and their order."""

from functools import lru_cache

from turnclock.analyzer.metrics.state import activity_of
from turnclock.analyzer.model.running import InHand, Published, RunningAgent, Usual
from turnclock.analyzer.pipeline.running.instances import Instance
from turnclock.analyzer.pipeline.running.session import LiveSession
from turnclock.analyzer.readers import program_of
from turnclock.analyzer.sources.processes import Processes
from turnclock.analyzer.sources.walk import label_of
from turnclock.analyzer.sources.worktrees import repository_of

_repository_of = lru_cache(repository_of)


def session_row(session: LiveSession, processes: Processes, usual: Usual, now: int) -> RunningAgent:
    glance, owner = session.glance, session.owner
    cwd = glance.cwd or (owner.cwd if owner else None)
    step = session.state(processes, now)
    return {
        "id": glance.id,
        "format": glance.format,
        "program": program_of(glance.format, glance.version),
        "path": label_of(session.log.file.path),
        "pid": session.pid,
        "cwd": cwd and label_of(cwd),
        "title": glance.title,
        **activity_of(step, usual, cwd and _repository_of(cwd), now),
        "alsoRan": list(step.also_ran),
        "contextTokens": glance.context,
        "costUsd": session.cost(),
        "subagents": len(session.subagents_at_work(now)),
    }


def process_row(instance: Instance, said: Published | None, now: int) -> RunningAgent:
    """For an agent that has no log yet. Most begin theirs with the first prompt."""
    step = InHand("unknown", instance.process.started_at)
    if said and said.status not in (None, "busy"):
        step = InHand("user", said.since)
    return {
        "id": said.session_id if said else None,
        "format": instance.agent.name,
        "program": program_of(instance.agent.name, None),
        "path": None,
        "pid": instance.process.pid,
        "cwd": instance.cwd and label_of(instance.cwd),
        "title": None,
        **activity_of(step, {}, None, now),
        "alsoRan": [],
        "contextTokens": None,
        "costUsd": None,
        "subagents": 0,
    }


def in_order(rows: list[RunningAgent]) -> list[RunningAgent]:
    return sorted(rows, key=_order)


def _order(row: RunningAgent) -> tuple[object, ...]:
    """Rows of equal rank keep their places from one look to the next."""
    state, is_asking = row["state"], row["state"] == "user" and row["doing"] is not None
    ranks = (state == "approval" or is_asking, state == "user", row["slow"], state != "ended")
    return [not rank for rank in ranks], row["cwd"] or "", row["path"] or "", row["pid"] or 0
