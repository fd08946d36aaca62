"""The statistics under `monitor`, against SciPy and by simulation."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from benchmarks import drift
from kijun.stats.detector import change, e_value, shared, tail, thinned, totals
from support import shared as shared_file


def test_one_stratum_is_fishers_exact_test():
    found = tail(shared({"a": (170, 200)}, {"a": (35, 50)}))
    fisher = stats.fisher_exact([[35, 15], [170, 30]], alternative="less").pvalue
    assert found.fewer + found.same == pytest.approx(fisher)
    assert found.fewer + found.same + found.more == pytest.approx(1)


@pytest.mark.parametrize("wobble", [1, 2])
def test_an_e_value_has_a_mean_of_at_most_one(wobble):
    """Over every way to deal two strata's passes between the past and today."""
    mean = 0
    for a, b in product(range(9), range(2, 7)):
        chance = stats.hypergeom.pmf(a, 40, 25, 8) * stats.hypergeom.pmf(b, 30, 26, 6)
        old, new = {"a": (25 - a, 32), "b": (26 - b, 24)}, {"a": (a, 8), "b": (b, 6)}
        mean += chance * e_value(tail(shared(old, new)), wobble)
    assert mean == pytest.approx(1) if wobble == 1 else mean < 1


def test_a_change_of_mix_is_no_change_of_rate():
    old, new = {"easy": (900, 1000), "hard": (50, 100)}, {"easy": (18, 20), "hard": (100, 200)}
    assert change(old, new).value == pytest.approx(0)
    assert abs(tail(shared(old, new)).z) < 0.1


def test_thinning_keeps_the_shares():
    thin = thinned({"a": (45_000, 50_000), "b": (10_000, 50_000)}, 500)
    assert thin == {"a": (225, 250), "b": (50, 250)}
    assert totals(thin) == (275, 500)


def test_quiet_years_raise_no_alarm_where_the_usual_rules_do():
    rng = np.random.default_rng(0)
    alarms = [drift.quiet_production(rng, 200, wobble=0.04) for _ in range(10)]
    assert set.union(*alarms) == {"rolling z-test", "fixed threshold"}
    repeats = rng.choice([0, 1 / 3, 2 / 3, 1], 500, p=[0.3, 0.03, 0.03, 0.64])
    for _ in range(3):
        assert not drift.quiet_anchors(rng, repeats)
        assert not drift.quiet_traffic(rng, 200, wobble=0.1)


def test_changes_in_recorded_judges_and_systems_are_named():
    rng, pool = np.random.default_rng(0), drift.read_d2t(shared_file("data"))
    for name, scenario in drift.scenarios(pool).items():
        if not name.endswith(("10 pt", " 5 pt")):
            assert drift.named(rng, pool, scenario, streams=8)[0] == 8, name
