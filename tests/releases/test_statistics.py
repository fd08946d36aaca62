"""The gate's tests, against their textbook forms and by exact or seeded calculation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from kijun.stats.paired import MOVES, Correction, Differences, Limits, findings, p_worse, score
from kijun.stats.significance import movement

NONE = np.empty(0)


def counts(fell, rose, n):
    return np.array([fell, n - fell - rose, rose], float)


@given(st.integers(0, 40), st.integers(0, 40), st.integers(80, 500), st.floats(-0.3, -0.01))
def test_on_passes_and_fails_they_are_tangos_and_mcnemars(fell, rose, n, difference):
    b = -rose - fell + (2 * n - rose + fell) * difference
    q = (np.sqrt(b**2 + 8 * n * fell * difference * (1 - difference)) - b) / (4 * n)
    tango = (rose - fell - n * difference) / np.sqrt(n * (2 * q + difference * (1 - difference)))
    assert score(MOVES, counts(fell, rose, n), difference) == pytest.approx(tango, abs=1e-5)
    mcnemar = stats.binom.sf(fell - 1, fell + rose, 0.5)
    assert p_worse(MOVES, counts(fell, rose, n)) == pytest.approx(mcnemar)


@pytest.mark.parametrize("n", [20, 59, 100])
@pytest.mark.parametrize("rises", [0, 0.03, 0.15])
def test_exactly_how_often_a_drop_passes_and_a_harmless_release_is_blocked(n, rises):
    every = np.array([counts(f, r, n) for f in range(n + 1) for r in range(n + 1 - f)])
    within, worse = findings(MOVES, every, Limits(0.05))
    dropped = stats.multinomial.pmf(every, n, [rises + 0.05, 0.95 - 2 * rises, rises])
    harmless = stats.multinomial.pmf(every, n, [rises, 1 - 2 * rises, rises])
    assert dropped[within].sum() <= 0.05
    assert harmless[worse].sum() <= 0.05
    assert within.any() and worse.any()


def test_the_interval_covers_fractions_of_which_few_differ():
    random, covered = np.random.default_rng(0), 0
    for _ in range(100):
        differences = random.choice([-1, -1 / 3, 0, 1 / 3], 60, p=[0.03, 0.03, 0.91, 0.03])
        found = Differences(differences, NONE).estimate()
        covered += found.low <= -0.03 <= found.high
    assert covered >= 93


def test_an_early_finding_needs_twenty_cases_and_a_rest_that_could_hardly_overturn_it():
    def finding(fell, seen):
        drawn = np.repeat([-1.0, 0], [fell, seen - fell])
        return Differences(NONE, drawn, 300 - seen).finding(Limits(0.05))

    assert [finding(19, 19), finding(12, 20), finding(2, 20)] == ["undecided", "worse", "undecided"]
    assert [finding(0, 40), finding(0, 250)] == ["undecided", "within"]


def test_movement_is_the_permutation_test():
    then = np.array([[1, 1, 1], [1, 1, 0], [1, 0, 1], [0, 0, 0], [1, 1, 1], [0, 1, 0]])
    now = np.array([[0, 1, 0], [0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 1], [0, 0, 0]])
    pooled = np.tile(np.hstack([then, now]), (100_000, 1, 1))
    old, new = np.split(np.random.default_rng(0).permuted(pooled, axis=2), 2, axis=2)

    def unlike(old, new):
        return (old[..., :, None] != new[..., None, :]).sum((-1, -2, -3))

    found = movement(zip(then.tolist(), now.tolist(), strict=True))
    assert found.lower == pytest.approx((new.sum((1, 2)) <= now.sum()).mean(), abs=0.003)
    assert found.higher == pytest.approx((new.sum((1, 2)) >= now.sum()).mean(), abs=0.003)
    assert found.different == pytest.approx(
        (unlike(old, new) >= unlike(then, now)).mean(), abs=0.005
    )


def test_a_control_keeps_a_drop_from_hiding_behind_a_drifted_judge():
    """The lock's verdicts are 5 pt too low, which would just make up for the candidate's drop."""
    random, n, control = np.random.default_rng(0), 300, 75
    passed = {"corrected": 0, "trusted": 0}
    for _ in range(300):
        today = random.choice(MOVES, n, p=[0.07, 0.91, 0.02])
        change = -1.0 * ((random.random(n) < 0.05) & (today < 1))
        seen = np.concatenate([today[:control], (today - change)[control:]])
        sample = counts((seen < 0).sum(), (seen > 0).sum(), n)
        correction = Correction.of(change[:control], n - control, 1 / n)
        passed["corrected"] += findings(MOVES, sample, Limits(0.05), correction)[0]
        passed["trusted"] += findings(MOVES, sample, Limits(0.05))[0]
    assert passed["corrected"] <= 15 and passed["trusted"] > 100
