"""The cost, and what it paid for, in words."""

from typing import Any

from turnclock.analyzer.model.codes import NO_OUTPUT_COUNT
from turnclock.analyzer.model.report import Report, threads
from turnclock.analyzer.output.views.parts import (
    NOTABLE_SHARE,
    SMALLEST_SHARE,
    is_blind,
)
from turnclock.analyzer.wording.units import about_dollars, amount, counted

_MONEY = {
    "startingPromptUsd": "starting prompt",
    "conversationUsd": "conversation",
    "toolResultsUsd": "tool results",
    "outputUsd": "output",
    "lostCacheUsd": "lost cache",
    "otherUsd": "other",
}


def money(report: Report) -> str:
    totals = report["totals"]
    unpriced = totals["unpricedModels"]
    more = f" and {len(unpriced) - 1} more" if unpriced[1:] else ""
    no_price = f"no price for {unpriced[0]}{more}" if unpriced else ""
    if not (cost := totals["costUsd"]):
        tokens = f"{amount(totals['totalTokens'])} tokens" if totals["totalTokens"] else ""
        return "; ".join(filter(None, ("unknown" if cost is None else "$0", tokens, no_price)))
    spend: Any = totals["spend"]
    largest = sorted(_MONEY, key=lambda key: -(spend[key] or 0))
    # What is left of a cost without any request sizes is all of the input.
    names = _MONEY | ({"otherUsd": "input"} if spend["conversationUsd"] is None else {})
    if is_blind(report, "costUsd", NO_OUTPUT_COUNT) and _is_cost_partial(report):
        names["outputUsd"] += " at least"
    text = ", ".join(
        f"{names[key]} {about_dollars(spend[key])}"
        for key in largest
        if (spend[key] or 0) >= SMALLEST_SHARE * cost
    )
    if (without := totals["sessionsWithoutCost"]) >= NOTABLE_SHARE * totals["sessions"]:
        text += f"; unknown for {counted(without, 'session')}" + (no_price and f" ({no_price})")
    return text


def cost_text(report: Report) -> str:
    totals = report["totals"]
    mark = "at least " if _is_cost_partial(report) else "≈" if totals["costEstimated"] else ""
    return mark + about_dollars(totals["costUsd"])


def _is_cost_partial(report: Report) -> bool:
    """Whether the logs may leave out a notable share. A gap of unknown size counts as a session."""
    totals = report["totals"]
    without = totals["sessionsWithoutCost"]
    usual = (totals["costUsd"] or 0) / max(1, totals["sessions"] - without)
    family = (thread for session in report["sessions"] for thread in threads(session))
    spots = (spot for own in family for spot in own["blindSpots"] if "costUsd" in spot["figures"])
    hidden = sum((spot.get("atMost") or {}).get("costUsd", usual) for spot in spots)
    return without * usual + hidden > NOTABLE_SHARE * (totals["costUsd"] or 0)
