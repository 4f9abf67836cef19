from itertools import combinations, product

import pytest

from benchmarks.false_alarms import failure_rate
from turnclock.analyzer.verdicts.stats import p_greater_pooled


def test_the_pooled_p_value_is_the_share_of_all_relabellings_that_look_as_bad():
    from scipy.stats import rankdata  # At the top, every worker would spend seconds on it.

    strata = [([1, 2, 2], [2, 5]), ([7, 9], [8, 9, 10]), ([1, 4, 6], [3, 5])]
    ranks = [list(rankdata(base + new)) for base, new in strata]
    draws = [
        [sum(c) for c in combinations(r, len(new))]
        for r, (_, new) in zip(ranks, strata, strict=True)
    ]
    observed = sum(own[-1] for own in draws)
    totals = [sum(choice) for choice in product(*draws)]
    assert p_greater_pooled(strata) == pytest.approx(
        sum(t >= observed for t in totals) / len(totals)
    )


def test_four_cases_of_four_runs_catch_a_rise_in_all_and_seldom_cry_wolf():
    assert failure_rate(4, 4, 0.1, 15, 5) == 1
    assert failure_rate(4, 4, 0.3, 1, 300) <= 0.05
