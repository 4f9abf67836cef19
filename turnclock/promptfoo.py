"""turnclock as a promptfoo Python provider: `from turnclock.promptfoo import call_api`."""

from typing import Any

from turnclock.analyzer.model.errors import TurnclockError

__all__ = ["call_api"]

_PATIENCE_MS = (
    300_000  # promptfoo gives up on a Python provider after this, unless `timeout` is set.
)


def call_api(prompt: str, options: dict[str, Any], context: dict[str, Any]) -> dict[str, Any]:
    """Run one prompt. `output` is the result as JSON text, as the `exec:` provider gives it.

    Tokens, cost and latency come from the run's log. What the log cannot show is left out.
    """
    import orjson

    from turnclock.live.evals.promptfoo import run_for_promptfoo

    try:
        replayed = run_for_promptfoo(prompt, options, context, _PATIENCE_MS)
    except TurnclockError as error:
        return {"error": str(error)}
    result, usage = replayed.result, replayed.result["usage"]
    if replayed.is_lost:
        return {"error": result["error"]}
    total = usage["totalTokens"]
    tokens = {
        "prompt": total and total - (usage["outputTokens"] or 0),
        "completion": usage["outputTokens"],
        "cached": usage["cacheReadTokens"],
        "total": total,
        "numRequests": result["timing"]["requests"],
    }
    response = {
        "output": orjson.dumps(result).decode(),
        "tokenUsage": {key: count for key, count in tokens.items() if count is not None},
        "cost": usage["costUsd"],
        "latencyMs": result["timing"]["wallMs"],
        "metadata": {"log": result["log"], "workspace": result["workspace"]},
    }
    return {key: value for key, value in response.items() if value is not None}
