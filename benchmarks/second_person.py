"""Which judges does a second person's standard accept, and what does trying again gain?

    python -m benchmarks.second_person [--trials N]

The raters are synthetic. Every share is given with its own 95% interval.
"""

import argparse

import numpy as np
from scipy import optimize, stats

from kijun.features.calibrate.analysis.acceptance import risk_at, verdict_of
from kijun.features.calibrate.analysis.second_person import MARGIN, limits_beside
from kijun.render.figures import percent, with_interval
from kijun.stats.rates import rate, upper_bound
from kijun.stats.second_person import judge_and_person, opinions_needed

PASS_FAIL, PAIR, SCALE = np.array([0.3, 0.7]), np.array([0.45, 0.1, 0.45]), np.full(5, 0.2)


def rater(classes, error):
    """The chance of each label given the true class, where errors are spread evenly."""
    return (1 - error) * np.eye(classes) + error * (1 - np.eye(classes)) / (classes - 1)


def apart(shares):
    places = np.arange(len(shares))
    return np.subtract.outer(places, places) ** 2.0 if shares is SCALE else 1 - np.eye(len(shares))


def true_kappa(shares, first, second):
    table, weights = first.T @ (shares[:, None] * second), apart(shares)
    return 1 - (table * weights).sum() / (table.sum(1) @ weights @ table.sum(0))


def behind_in_kappa(shares, error):
    """The judge whose kappa with a person is exactly the margin below another person's."""
    k, person = len(shares), rater(len(shares), error)
    goal = true_kappa(shares, person, person) - MARGIN
    return rater(k, optimize.brentq(lambda e: true_kappa(shares, person, rater(k, e)) - goal, 0, 1))


def behind_in_false_accepts(error):
    """The judge that rejects no true pass, and passes the margin more of a person's failures."""
    truly = PASS_FAIL[0] * (1 - error) / (PASS_FAIL @ rater(2, error))[0]
    missed = (MARGIN + truly * error + (1 - truly) * (1 - error) - (1 - truly)) / truly
    return np.array([[1 - missed, missed], [0, 1]])


def accepted(random, n, shares, person, judge):
    truth, classes = random.choice(len(shares), n, p=shares), len(shares)
    counts, said = random.multinomial(2, person[truth]), random.multinomial(1, judge[truth])
    scores = np.linspace(0, 1, classes)
    both = judge_and_person(counts, said.argmax(1), np.arange(n), apart(shares), scores)
    limits = dict(limits_beside(*both, passable=classes == 2, tail=risk_at(1)))
    return verdict_of(limits.values()) == "accepted"


def settings():
    yield (
        "10 pt more false accepts; people never err",
        100,
        PASS_FAIL,
        0,
        behind_in_false_accepts(0),
    )
    for n in (100, 400):
        yield "10 pt more false accepts", n, PASS_FAIL, 0.1, behind_in_false_accepts(0.1)
    for name, shares in {"pass and fail": PASS_FAIL, "pairs": PAIR, "a scale": SCALE}.items():
        yield f"kappa 0.1 lower, on {name}", 300, shares, 0.1, behind_in_kappa(shares, 0.1)
    yield "people guess; the judge is perfect", 100, PASS_FAIL, 0.5, rater(2, 0)
    errs = 0.1 * (0.7 * 0.9 + 0.3 * 0.9) / (PASS_FAIL @ rater(2, 0.1))[0]
    yield "as good as a person", opinions_needed(errs, 0.34, MARGIN), PASS_FAIL, 0.1, rater(2, 0.1)


def ever_accepted(failures, misses, risks):
    """The exact chance that any try shows false accepts within 20%. Other limits only lower it."""
    missed = np.arange(failures + 1)
    chances = stats.binom.pmf(missed, failures, misses)
    shown = ([upper_bound(m, failures, risk) <= 0.2 for m in missed] for risk in risks)
    return 1 - np.prod([1 - chances[within].sum() for within in shown])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials, random = parser.parse_args().trials, np.random.default_rng(0)
    for name, n, shares, error, judge in settings():
        person = rater(len(shares), error)
        count = sum(accepted(random, n, shares, person, judge) for _ in range(trials))
        print(f"{name}, {n} rows: {with_interval(rate(count, trials))}", flush=True)
    for failures in (30, 100):
        for misses in (0.2, 0.25):
            free = ever_accepted(failures, misses, [risk_at(1)] * 20)
            counted = ever_accepted(failures, misses, map(risk_at, range(1, 21)))
            print(
                f"20 tries that miss {misses:.0%} of {failures} failures: "
                f"{percent(free)} uncounted, {percent(counted)} counted"
            )


if __name__ == "__main__":
    main()
