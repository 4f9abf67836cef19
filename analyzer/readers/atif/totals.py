"""Holding a trajectory's steps against the totals that it states."""

from turnclock.analyzer.model.session import Session, Usage
from turnclock.analyzer.readers.atif.records import Metrics, Trajectory
from turnclock.analyzer.readers.thread import TOTALS_TOLERANCE, disagreeing_totals


def apply_totals(session: Session, trajectory: Trajectory) -> None:
    totals = trajectory.final_metrics
    if totals is None:
        return
    own = _usages(session)
    everything = [usage for thread in session.family() for usage in _usages(thread)]
    if totals.total_prompt_tokens and not everything:
        counts = Metrics(
            totals.total_prompt_tokens,
            totals.total_completion_tokens,
            totals.total_cached_tokens,
            totals.total_cost_usd,
            totals.extra,
        )
        session.usage_sums = [counts.neutral(trajectory.agent.model_name)]
        return
    if any(step.is_copied_context for step in trajectory.steps):
        return  # The totals may or may not hold the copied work.
    # Some writers count a subagent's work in the totals, and others do not.
    has_subagents = session.subagents or any(call.agent_id for call in session.calls)
    lacks_summary = any(compaction.usage is None for compaction in session.compactions)
    if totals.total_prompt_tokens and not (has_subagents or lacks_summary):
        stated = totals.total_prompt_tokens + (totals.total_completion_tokens or 0)
        session.damage += disagreeing_totals(stated, own)
    least, most = (sum(usage.cost or 0 for usage in usages) for usages in (own, everything))
    usd = totals.total_cost_usd
    if usd and not least * (1 - TOTALS_TOLERANCE) <= usd <= most * (1 + TOTALS_TOLERANCE):
        # The total is what the run was billed. A step's cost is often the converter's guess.
        session.family_cost = usd
        for usage in everything if least > usd else ():
            usage.cost = None


def _usages(thread: Session) -> list[Usage]:
    usages = [*(r.usage for r in thread.requests), *(c.usage for c in thread.compactions)]
    return [*filter(None, usages), *thread.side_usages]
