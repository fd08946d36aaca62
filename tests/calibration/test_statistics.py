"""Each statistic against a reference library, and each interval by seeded simulation."""

import krippendorff
import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score, roc_auc_score
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from benchmarks import acceptance
from kijun.stats import scores as bands
from kijun.stats.agreement import alpha, kappa, weighted_kappa
from kijun.stats.rates import clustered_rate, needed_with, rate
from kijun.stats.scores import auc, dense_ranks, kendall, spearman
from kijun.stats.significance import excess_p, holm

seeds = pytest.mark.parametrize("seed", range(4))


def two_raters(seed, n=120, classes=5):
    random = np.random.default_rng(seed)
    first = random.integers(classes, size=n)
    return first, (first + random.integers(-2, 3, n)).clip(0, classes - 1)


@seeds
def test_kappas_equal_scikit_learns(seed):
    first, second = two_raters(seed)
    assert kappa(first, second).value == pytest.approx(cohen_kappa_score(first, second))
    assert weighted_kappa(first, second, range(5)).value == pytest.approx(
        cohen_kappa_score(first, second, weights="quadratic")
    )


@seeds
@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
def test_alpha_equals_krippendorffs_with_ratings_missing(seed, level):
    random = np.random.default_rng(seed)
    grid = (random.integers(1, 5, 60) + random.integers(0, 3, (4, 60))) ** 2.0
    grid[random.random(grid.shape) < 0.35] = np.nan
    raters, units = np.nonzero(~np.isnan(grid))
    expected = krippendorff.alpha(grid, level_of_measurement=level)
    assert alpha(units, grid[raters, units], level).value == pytest.approx(expected)


@seeds
def test_rank_statistics_equal_scipys_and_scikit_learns_with_ties(seed):
    labels, scores = two_raters(seed)
    x, y = dense_ranks(labels), dense_ranks(scores)
    assert spearman(x, y).value == pytest.approx(stats.spearmanr(labels, scores).statistic)
    assert kendall(x, y).value == pytest.approx(stats.kendalltau(labels, scores).statistic)
    assert auc(labels > 2, y).value == pytest.approx(roc_auc_score(labels > 2, scores))


@pytest.mark.parametrize(("count", "n"), [(0, 14), (8, 20), (20, 20), (121, 600)])
def test_a_rates_interval_is_clopper_pearsons(count, n):
    found = rate(count, n)
    assert (found.low, found.high) == pytest.approx(proportion_confint(count, n, method="beta"))


def test_the_test_of_slices_is_fishers_with_holms_correction():
    expected = stats.fisher_exact([[9, 21], [11, 159]], alternative="greater").pvalue
    assert excess_p(9, 30, 20, 200) == pytest.approx(expected)
    p = [0.04, 0.001, 0.3, 0.012]
    assert holm(p) == pytest.approx(multipletests(p, method="holm")[1])


def test_labels_needed():
    assert [needed_with(misses, 0.2) for misses in range(4)] == [14, 22, 30, 37]
    assert [needed_with(misses, 0.1) for misses in range(4)] == [29, 46, 61, 76]
    assert needed_with(0, 0) is None


def test_what_cannot_be_computed_is_none():
    same = np.zeros(5, int)
    unknown = [kappa(same, same), spearman(same, np.arange(5)), auc(same, np.arange(5))]
    unknown.append(alpha([0, 0, 1, 1], [3, 3, 3, 3], "ordinal"))
    assert [(found.value, found.low, found.high) for found in unknown] == [(None,) * 3] * 4


def test_perfect_agreement_on_a_few_rows_leaves_doubt():
    labels = np.array([0, 0, 0, 1, 1, 1, 1, 1, 1, 1])
    for found in (kappa(labels, labels), auc(labels, labels)):
        assert found.value == 1
        assert found.low < 0.5


def test_copies_of_a_case_do_not_narrow_an_interval():
    first, second = two_raters(0, n=60, classes=2)
    cases = np.repeat(np.arange(60), 5)
    alone, copied = kappa(first, second), kappa(first[cases], second[cases], cases)
    assert copied.low == pytest.approx(alone.low, abs=0.03)
    wrong = first != second
    assert clustered_rate(wrong[cases], cases).high >= rate(wrong.sum(), 60).high


@seeds
def test_the_band_is_the_cheapest_of_all(seed):
    labels, ranks = two_raters(seed, classes=9)
    good, prices = labels > 3, bands.Prices(5, 1, 0.4)

    def cost(cuts):
        return prices.of(good, np.searchsorted(cuts, ranks, side="right")).sum()

    every = [(low, high) for high in range(10) for low in range(high + 1)]
    assert cost(bands.cheapest(good, ranks, prices)) == pytest.approx(min(map(cost, every)))


def test_a_band_fitted_to_noise_gains_nothing_on_held_out_labels():
    random, prices, fitted, held_out = np.random.default_rng(0), bands.Prices(1, 1, 1), [], []
    for _ in range(200):
        good, ranks = random.random(40) < 0.5, random.permutation(40)
        cuts = bands.cheapest(good, ranks, prices)
        fitted.append(prices.of(good, np.searchsorted(cuts, ranks, side="right")).mean())
        held_out.append(prices.of(good, bands.held_out(good, ranks, np.arange(40), prices)).mean())
    assert np.mean(fitted) < 0.42
    assert np.mean(held_out) == pytest.approx(0.5, abs=0.025)


@pytest.mark.parametrize("per_case", [1, 4])
def test_intervals_cover_the_truth(per_case):
    covered = acceptance.coverage(n=100, noise=0.6, per_case=per_case, trials=100)
    assert len(covered) == 7
    assert {name: found.count for name, found in covered.items() if found.count < 89} == {}


def test_perfect_repeats_leave_as_much_doubt_as_kappa_does_and_a_near_miss_no_less():
    units = np.repeat(np.arange(100), 3)
    found = alpha(units, units < 31, "nominal")
    said = np.arange(100) < 31
    assert (found.value, found.low) == (1, pytest.approx(kappa(said, said).low, abs=0.01))
    scores = units % 5
    perfect = alpha(units, scores, "ordinal")
    scores[0] = 1
    assert alpha(units, scores, "ordinal").low <= perfect.low + 0.001
