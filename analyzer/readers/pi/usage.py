"""The tokens and prices that pi logs with each reply."""

from turnclock.analyzer.model.session import Session, Usage
from turnclock.analyzer.readers.pi.records import PiUsage
from turnclock.analyzer.readers.providers import is_local


def usage_of(usage: PiUsage, model: str | None, provider: str | None = None) -> Usage:
    return Usage(
        usage.input or 0,
        usage.output,
        usage.cacheRead or 0,
        usage.cacheWrite or 0,
        usage.cacheWrite1h or 0,
        model,
        # pi writes a cost of zero for a model whose price it does not know.
        (usage.cost and usage.cost.total) or (0.0 if is_local(provider, model) else None),
        usage.reasoning or usage.reasoningTokens,
        usage.tier,
        usage.searches,
    )


def note_rates(session: Session, usage: PiUsage, model: str | None) -> None:
    """Takes each of a model's prices from the first reply that paid it."""
    if (cost := usage.cost) and cost.input is not None and cost.total:
        rates = session.logged_rates.setdefault(model, [0.0] * 4)
        if 0 in rates:
            tokens = usage.input, usage.output, usage.cacheRead, usage.cacheWrite
            dollars = cost.input, cost.output, cost.cacheRead, cost.cacheWrite
            for index, (count, paid) in enumerate(zip(tokens, dollars, strict=True)):
                rates[index] = rates[index] or (paid / count if paid and count else 0)
