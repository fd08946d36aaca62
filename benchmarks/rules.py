"""Error rates of a check that gates on its rate, and of the rule against false gains.

python -m benchmarks.rules
"""

from collections import Counter

import numpy as np

from kijun.core.checks.rates import RateChange
from kijun.features.gate.analysis.cases import Degeneracy, Difference, without_false_gains
from kijun.stats.paired import Differences, Limits

CASES, RELEASES, LIMITS = 300, 500, Limits(0.05)
RANDOM = np.random.default_rng(0)


def by_rate(drop, trials=4):
    """A rule that fails 60% of trials, some cases far more often than others."""
    chance = RANDOM.beta(0.4, 0.6, (CASES, 1))
    old, new = (RANDOM.random((CASES, trials)) < p for p in (chance, chance * (1 - drop / 0.4)))
    cases = list(zip(old.tolist(), new.tolist(), strict=True))
    return [RateChange.of(cases, range(CASES), LIMITS, same=False).finding]


def with_refusals(before, after, drop=0.0, of_failures=False):
    """The findings without the rule and with it, under a judge that passes every refusal."""
    fails = RANDOM.random(CASES) < 0.2
    wrong = [np.where(RANDOM.random(CASES) < 0.1, RANDOM.random(CASES) < 0.2, fails) for _ in "ab"]
    refuses = [RANDOM.random(CASES) < share for share in (before, after)]
    if of_failures:
        refuses[1] = wrong[1] & (RANDOM.random(CASES) < after / 0.2)
    wrong[1] |= RANDOM.random(CASES) < drop / 0.8
    old, new = ((~w | r).astype(float) for w, r in zip(wrong, refuses, strict=True))
    rises = refuses[1].astype(int) - refuses[0]
    kept = without_false_gains(
        [Difference(d, d, d) for d in new - old],
        [Degeneracy("refusal", rise) if rise else None for rise in rises],
    )
    samples = new - old, np.array([difference.value for difference in kept])
    return [Differences(sample, np.empty(0)).finding(LIMITS) for sample in samples]


def main():
    scenes = {
        "check, harmless": lambda: by_rate(0),
        "check, 5 pt worse": lambda: by_rate(0.05),
        "harmless, 2% refusals on both sides": lambda: with_refusals(0.02, 0.02),
        "harmless, 10% refusals on both sides": lambda: with_refusals(0.1, 0.1),
        "6 pt worse, 6% refusals in place of failures": lambda: with_refusals(0, 0.06, 0.06, True),
    }
    for name, release in scenes.items():
        found = map(Counter, zip(*(release() for _ in range(RELEASES)), strict=True))
        rates = (
            f"pass {c['within'] / RELEASES:.1%}, block {c['worse'] / RELEASES:.1%}" for c in found
        )
        print(f"{name}: {' -> '.join(rates)}")


if __name__ == "__main__":
    main()
