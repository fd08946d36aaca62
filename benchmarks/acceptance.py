"""Do calibration's intervals cover the truth, and which judges does it accept?

    python -m benchmarks.acceptance [--trials N]

The raters are synthetic. Every share is given with its own 95% interval.
"""

import argparse
from functools import cache
from itertools import product

import numpy as np
import polars as pl
from scipy import stats

from kijun.features.calibrate.analysis.judge import calibrate_judge
from kijun.records.criteria import Criterion
from kijun.records.policy import Policy
from kijun.records.ratings import OUTPUTS, as_ratings
from kijun.render.figures import with_interval
from kijun.stats.agreement import alpha, kappa, weighted_kappa
from kijun.stats.rates import clustered_rate, rate
from kijun.stats.scores import auc, dense_ranks, kendall, spearman

CUTS = [-1.3, -0.7, 0, 0.8]  # of quality, into five grades; the lowest two fail, which is 24%


def draw(random, n, noise, per_case):
    """Grades from people and scores from a judge. Half of each variance belongs to the case."""
    cases = np.arange(n) // per_case

    def normal():
        return (random.normal(size=n)[cases] + random.normal(size=n)) / np.sqrt(2)

    quality = normal()
    return np.digitize(quality, CUTS), quality + noise * normal(), cases


def measure(grades, scores, cases):
    judged, good = np.digitize(scores, CUTS), grades > 1
    x, y, units = dense_ranks(grades), dense_ranks(scores), np.tile(np.arange(len(cases)), 2)
    return {
        "false accepts": clustered_rate(judged[~good] > 1, cases[~good]),
        "kappa": kappa(good, judged > 1, cases),
        "weighted kappa": weighted_kappa(grades, judged, range(5), cases),
        "alpha": alpha(units, np.concatenate([grades, judged]), "ordinal", cases[units]),
        "Spearman": spearman(x, y, cases),
        "Kendall": kendall(x, y, cases),
        "AUC": auc(good, y, cases),
    }


@cache
def truth(noise):
    population = draw(np.random.default_rng(0), 400_000, noise, 1)
    return {name: found.value for name, found in measure(*population).items()}


def coverage(n, noise, per_case, trials):
    """How often each interval holds its true value, among the trials that gave one."""
    random, held = np.random.default_rng(1), {name: [] for name in truth(noise)}
    for _ in range(trials):
        for name, found in measure(*draw(random, n, noise, per_case)).items():
            if found.low is not None:
                held[name].append(found.low <= truth(noise)[name] <= found.high)
    return {name: rate(sum(hits), len(hits)) for name, hits in held.items()}


def assessed(good, said, **slices):
    keys = pl.DataFrame({"output": np.arange(len(good))})
    outputs = keys.with_columns(
        id=pl.col("output").cast(pl.String),
        case_id=pl.col("output").cast(pl.String),
        **{f"slice:{name}": pl.Series(values).cast(pl.String) for name, values in slices.items()},
    )
    people, judge = (
        as_ratings(keys.with_columns(label=pl.Series(np.where(passed, "pass", "fail"))))
        for passed in (good, said)
    )
    outputs = pl.concat([pl.DataFrame(schema=OUTPUTS), outputs], how="diagonal")
    return calibrate_judge(outputs, people, judge, Criterion(question=""), None, Policy())


@cache
def verdict(failures, missed, passes, rejected):
    good = np.repeat([False, True], [failures, passes])
    wrong = np.concatenate([np.arange(failures) < missed, np.arange(passes) < rejected])
    return assessed(good, good ^ wrong).verdict


def verdicts(failures, passes, misses, rejects):
    """The chance of each verdict, summed over every table that is likelier than one in 100,000."""
    chances = dict.fromkeys(["accepted", "need_labels", "recalibrate"], 0.0)
    tables = np.outer(
        stats.binom.pmf(range(failures + 1), failures, misses),
        stats.binom.pmf(range(passes + 1), passes, rejects),
    )
    for missed, rejected in np.argwhere(tables > 1e-5).tolist():
        chances[verdict(failures, missed, passes, rejected)] += tables[missed, rejected]
    return chances


def slice_alarms(worst, trials):
    """400 labels, sliced in 2, 5 and 10. The judge errs on 10%, and in one task on `worst`."""
    random, alarms = np.random.default_rng(2), 0
    for _ in range(trials):
        slices = {k: random.integers(n, size=400) for k, n in [("a", 2), ("task", 5), ("b", 10)]}
        good = random.random(400) < 0.6
        wrong = random.random(400) < np.where(slices["task"] == 0, worst, 0.1)
        named = [
            (s.slice, s.value) for s in assessed(good, good ^ wrong, **slices).slices if s.worse
        ]
        alarms += ("task", "0") in named if worst > 0.1 else bool(named)
    return rate(alarms, trials)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    trials = parser.parse_args().trials

    settings = list(product([40, 200], [0.2, 0.8], [1, 4]))
    found = {setting: coverage(*setting, trials) for setting in settings}
    print("Coverage: over all settings; the worst (labels, noise, outputs a case)")
    for name in truth(0.2):
        each = {setting: rates[name] for setting, rates in found.items()}
        pooled = rate(sum(r.count for r in each.values()), sum(r.n for r in each.values()))
        worst = min(each, key=lambda setting: each[setting].value)
        print(f"  {name:15} {with_interval(pooled)}; {with_interval(each[worst])} {worst}")

    print("Verdicts: failures, passes, true false accepts, true false rejects")
    for failures, passes in [(30, 70), (100, 100)]:
        for misses in (0.05, 0.1, 0.2, 0.25):
            chances = verdicts(failures, passes, misses, 0.05)
            shares = ", ".join(f"{name} {chance:.1%}" for name, chance in chances.items())
            print(f"  {failures}, {passes}, {misses:.0%}, 5%: {shares}")

    print("Slices: any alarm on an even judge", with_interval(slice_alarms(0.1, trials)))
    print("Slices: a task with 35% errors is named", with_interval(slice_alarms(0.35, trials)))


if __name__ == "__main__":
    main()
