"""The published multipliers for service tiers, which the bundled price list does not have."""

import re

_FACTORS = (
    ("batch", "", 0.5),
    ("flex", "", 0.5),
    ("fast", r"claude-opus-4[-.]6", 6.0),
    ("fast", r"claude-opus-(4[-.]8|5(?![-.]\d\b))", 2.0),
)


def factor_of(tier: str | None, model: str | None) -> float | None:
    """None if the tier's price is unknown. The standard price is then a minimum."""
    if tier is None:
        return 1.0
    return next(
        (f for name, models, f in _FACTORS if name == tier and re.search(models, model or "")), None
    )
