"""How often does `choose` certify a judge outside the policy, and does it find the cheap one?

    python -m benchmarks.choose [--trials N]

The judges are synthetic, and 30% of the outputs fail. The search is the product's own. The
certificate is the default policy's test, on arrays. Every share has its own 95% interval.
"""

import argparse
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from kijun.features.choose.analysis import CHOOSING, Candidate, Forecast, compare
from kijun.records.policy import Policy
from kijun.render.figures import with_interval
from kijun.stats.panels import majority
from kijun.stats.rates import rate, upper_bound

FAILING, POLICY = 0.3, Policy()
SHARED, WEIGHTS = np.polynomial.hermite_e.hermegauss(60)  # to integrate over an output's difficulty


@dataclass(frozen=True)
class Judges:
    """Each gives a normal score, and has these error rates where it is cut at 0."""

    false_accept: list[float]
    false_reject: list[float]
    cost: list[float]
    alike: float = 0.6  # the correlation of their scores, within a class
    scored: bool = False  # whether their thresholds are tuned

    @property
    def means(self):
        return np.array([special.ndtri(self.false_accept), -special.ndtri(self.false_reject)])

    def scores(self, truth, random):
        shared, own = (random.normal(size=(k, len(truth))) for k in (1, len(self.cost)))
        return self.means[truth].T + self.alike**0.5 * shared + (1 - self.alike) ** 0.5 * own

    def true_errors(self, members, cuts):
        """The exact error rates of one judge, or of a panel of three."""
        centre = (self.means[:, members] - cuts)[..., None] + self.alike**0.5 * SHARED
        a, *others = special.ndtr(centre / (1 - self.alike) ** 0.5).swapaxes(0, 1)
        if others:
            b, c = others
            a = a * b + a * c + b * c - 2 * a * b * c
        passes = a @ WEIGHTS / WEIGHTS.sum()
        return passes[0], 1 - passes[1]


@dataclass(frozen=True)
class Run:
    finalist: str
    accepted: bool
    outside: bool  # truly
    uncounted: bool  # whether testing every judge on all the labels would accept one
    calls: float  # as a share of asking every judge about everything


def near_the_limit(false_accept, false_reject, **how):
    return Judges([false_accept] * 20, [false_reject] * 20, list(range(1, 21)), **how)


def cheap_and_dear(error):
    """Judge 0 is cheap and adequate, 1 is dear and better, and the 18 cheapest are not adequate."""
    errors = [error, 0.02, *np.linspace(0.25, 0.5, 18)]
    return Judges(errors, errors, [1, 10, *np.linspace(0.9, 0.4, 18)])


def kappa(false_accept, false_reject, failing):
    wrong = failing * false_accept + (1 - failing) * false_reject
    fails = failing * (1 - false_accept) + (1 - failing) * false_reject
    return 1 - wrong / (failing * (1 - fails) + (1 - failing) * fails)


bound = cache(upper_bound)


def accepts(truth, said):
    counts = [(int((said[truth == c] != c).sum()), int((truth == c).sum())) for c in (0, 1)]
    if bound(*counts[0]) > POLICY.max_false_accept or bound(*counts[1]) > POLICY.max_false_reject:
        return False
    return kappa(*(k / n for k, n in counts), 1 - truth.mean()) >= POLICY.min_kappa


def once(judges, labels, random):
    truth = (random.random(labels) > FAILING).astype(int)
    scores, n = judges.scores(truth, random), random.binomial(labels, CHOOSING)
    said = (scores >= 0).astype(int)

    def ask(names, first):
        tunable = scores[:, :first] if judges.scored else [None] * len(said)
        return [
            Candidate(str(j), said[j, :first], judges.cost[j], tunable[j]) for j in map(int, names)
        ]

    forecast = Forecast.of(truth[:n], np.zeros((n, 2)), 1 - np.eye(2), True, POLICY, labels - n)
    found = compare([str(j) for j in range(len(said))], ask, forecast, in_rounds=True)
    voters = found.finalist.members or [found.finalist]
    members, cuts = [int(v.name) for v in voters], np.array([v.threshold or 0 for v in voters])
    errors = judges.true_errors(members, cuts)
    within = errors[0] <= POLICY.max_false_accept and errors[1] <= POLICY.max_false_reject
    calls = sum(len(judge.said) for judge in found.judges) + found.finalist.calls * (labels - n)
    return Run(
        found.finalist.name,
        accepts(truth[n:], majority(scores[members, n:] >= cuts[:, None])),
        not (within and kappa(*errors, FAILING) >= POLICY.min_kappa),
        any(accepts(truth, verdicts) for verdicts in said),
        calls / said.size,
    )


def simulate(judges, labels, trials):
    random = np.random.default_rng(0)
    return [once(judges, labels, random) for _ in range(trials)]


def share(events):
    return with_interval(rate(int(sum(events)), len(events)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=300)
    trials = parser.parse_args().trials
    print("20 judges, 150 labels: certified and truly outside; any accepted on all the labels")
    for name, judges in {
        "21% and 5%": near_the_limit(0.21, 0.05),
        "21% and 5%, nearly alike": near_the_limit(0.21, 0.05, alike=0.95),
        "21% and 5%, tuned": near_the_limit(0.21, 0.05, scored=True),
        "5% and 21%": near_the_limit(0.05, 0.21),
        "21% and 21%, tuned": near_the_limit(0.21, 0.21, scored=True),
    }.items():
        runs = simulate(judges, 150, trials)
        wrongly = share([run.accepted and run.outside for run in runs])
        print(f"  {name}: {wrongly}; {share([run.uncounted for run in runs])}")
    print("20 judges, 450 labels: the cheap one is picked; and certified; calls")
    for error in (0.05, 0.08, 0.10):
        runs = simulate(cheap_and_dear(error), 450, trials)
        picked = share([run.finalist == "0" for run in runs])
        certified = share([run.finalist == "0" and run.accepted for run in runs])
        print(f"  {error:.0%}: {picked}; {certified}; {np.mean([run.calls for run in runs]):.0%}")


if __name__ == "__main__":
    main()
