"""The difference between two single runs, divided among their steps."""

from collections import Counter
from collections.abc import Iterator, Sequence

from turnclock.analyzer.metrics.intervals import known_sum
from turnclock.analyzer.metrics.steps import RunStep, steps_of
from turnclock.analyzer.verdicts.compare.alignment import Pair, matches
from turnclock.analyzer.verdicts.compare.shapes import DIVERGING, StepChange, StepDiff, StepPair
from turnclock.analyzer.verdicts.compare.sides import Side
from turnclock.analyzer.verdicts.compare.signatures import Signature, signatures

_ALWAYS_NOTABLE_MS, _NEVER_NOTABLE_MS = 1000, 200
_NOTABLE_SHARE = 0.5
_Place = tuple[int | None, int | None]
"""The index of a step in the base run and in the new run."""


def diff_steps(sides: Sequence[Side], floor_ms: float) -> StepDiff:
    """Each side has one run. Its text decides what steps match, even if it may not be shown."""
    runs = [side.whole.session_with_text(0) for side in sides]
    shown = [side.sessions[0] for side in sides]
    keys, (base, new) = signatures(runs), map(steps_of, shown)
    places = list(_places(_partners(keys, (base, new)), len(base), len(new)))
    moved = _moved(places, keys)
    pairs: list[StepPair] = []
    for place in places:
        i, j = place
        before, after = None if i is None else base[i], None if j is None else new[j]
        ms = _delta(before["activeMs"] if before else 0, after["activeMs"] if after else 0)
        tokens = _delta(before["tokens"] if before else 0, after["tokens"] if after else 0)
        change: StepChange
        if i is None or j is None:
            change = "moved" if place in moved else "added" if after else "dropped"
        elif keys[0][i].exact != keys[1][j].exact or base[i]["outcome"] != new[j]["outcome"]:
            change = "changed"
        else:
            change = _pace(ms or 0, base[i]["activeMs"] or 0, floor_ms)
        pairs.append(
            StepPair(base=before, new=after, deltaMs=ms, deltaTokens=tokens, change=change)
        )
    whole_ms = _delta(*(run["timing"]["activeMs"] for run in shown))
    whole_tokens = _delta(*(run["withSubagents"]["totalTokens"] for run in shown))
    diverging = (index for index, pair in enumerate(pairs) if pair["change"] in DIVERGING)
    return {
        "steps": pairs,
        "firstDivergence": next(diverging, None),
        "outsideSteps": {
            "deltaMs": _delta(known_sum([p["deltaMs"] for p in pairs]) or 0, whole_ms),
            "deltaTokens": _delta(known_sum([p["deltaTokens"] for p in pairs]) or 0, whole_tokens),
        },
    }


def _partners(keys: list[list[Signature]], steps: Sequence[list[RunStep]]) -> list[Pair]:
    """First the steps that are the same, and then, between those, the ones that do the same job."""
    exact, loose = (
        [
            [(key[strictness], step["activeMs"] or 0) for key, step in zip(*side, strict=True)]
            for side in zip(keys, steps, strict=True)
        ]
        for strictness in (0, 1)
    )
    pairs: list[Pair] = []
    i = j = 0
    for next_i, next_j in [*matches(*exact), (len(exact[0]), len(exact[1]))]:
        if next_i > i and next_j > j:
            pairs += [(i + a, j + b) for a, b in matches(loose[0][i:next_i], loose[1][j:next_j])]
        pairs.append((next_i, next_j))
        i, j = next_i + 1, next_j + 1
    return pairs[:-1]


def _places(partners: list[Pair], base_steps: int, new_steps: int) -> Iterator[_Place]:
    """Every step of both runs, in order. Dropped steps come before the added ones beside them."""
    i = j = 0
    for next_i, next_j in [*partners, (base_steps, new_steps)]:
        yield from ((own, None) for own in range(i, next_i))
        yield from ((None, own) for own in range(j, next_j))
        if next_i < base_steps:
            yield next_i, next_j
        i, j = next_i + 1, next_j + 1


def _moved(places: list[_Place], keys: list[list[Signature]]) -> set[_Place]:
    """The steps that were dropped in one place and added in another."""
    dropped = {(i, j): keys[0][i].exact for i, j in places if i is not None and j is None}
    added = {(i, j): keys[1][j].exact for i, j in places if j is not None and i is None}
    moved: set[_Place] = set()
    for side, other in ((dropped, added), (added, dropped)):
        left = Counter(other.values())
        for place, key in side.items():
            if left[key] and key.calls:  # Two replies may have nothing in common.
                left[key] -= 1
                moved.add(place)
    return moved


def _pace(delta_ms: int, base_ms: int, floor_ms: float) -> StepChange:
    shorter = min(base_ms, base_ms + delta_ms)
    least = max(floor_ms, _NEVER_NOTABLE_MS, min(_ALWAYS_NOTABLE_MS, _NOTABLE_SHARE * shorter))
    return "same" if abs(delta_ms) < least else "slower" if delta_ms > 0 else "faster"


def _delta(before: int | None, after: int | None) -> int | None:
    return None if before is None or after is None else after - before
