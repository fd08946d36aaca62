"""How often a drop of `max_drop`, as people see it, passes under a judge that errs.

    python -m benchmarks.sensitivity

Each row averages over many locks, each with the sensitivity that its own labels gave. A gate looks
once at all of its cases here; `benchmarks.gate` shows that stopping early keeps the error rates.
"""

import argparse
from collections import Counter

import numpy as np

from kijun.features.gate.analysis.change import limits_for
from kijun.features.gate.analysis.sensitivity import Sensitivity
from kijun.records.policy import Policy
from kijun.stats.agreement import from_errors, sensitivity
from kijun.stats.paired import findings
from kijun.stats.rates import upper_bound

POLICY = Policy()
CASES = 1000
LOCKS = 4000
# The shares of cases whose text changes, and whose true score does.
RELEASES = {"rewrite": (1, 0.2), "small edit": (0.05, 0.05)}


def confusion(labels, errors):
    """The chance of each verdict, by true label. An error is any other label."""
    return np.where(np.eye(labels, dtype=bool), 1 - errors, errors / (labels - 1))


def pass_fail_locks(random, errors, failures, passes):
    """The sensitivities of those locks that the default policy accepts."""
    counts = zip(*(random.binomial(n, errors, LOCKS) for n in (failures, passes)), strict=True)
    for missed, rejected in counts:
        said_pass = (missed + passes - rejected) / (total := failures + passes)
        chance = (said_pass * passes + (1 - said_pass) * failures) / total
        if (
            upper_bound(missed, failures) <= POLICY.max_false_accept
            and upper_bound(rejected, passes) <= POLICY.max_false_reject
            and 1 - (missed + rejected) / total / (1 - chance) >= POLICY.min_kappa
        ):
            yield from_errors(missed, failures, rejected, passes)


def graded_locks(random, errors, labels, n):
    truth = random.integers(labels, size=(LOCKS, n))
    slip = (random.random(truth.shape) < errors) * random.integers(1, labels, truth.shape)
    return map(sensitivity, truth / (labels - 1), (truth + slip) % labels / (labels - 1))


def differences(kind, errors, release, drop):
    """The values that a case's difference takes under the judge, and their chances."""
    edited, moved = RELEASES[release]
    falls, rises = (moved + drop) / 2, (moved - drop) / 2
    if kind == "pair":
        chances = np.array([falls, edited - moved, rises]) @ confusion(3, errors)
        return np.linspace(-1, 1, 3), chances + np.array([0, 1 - edited, 0])
    labels = 2 if kind == "pass/fail" else 5
    truth = np.eye(labels) * (edited - moved) / labels
    truth[-1, 0], truth[0, -1] = falls, rises
    seen = confusion(labels, errors).T @ truth @ confusion(labels, errors)
    chances = np.array([np.trace(seen, step) for step in range(1 - labels, labels)])
    chances[labels - 1] += 1 - edited
    return np.linspace(-1, 1, len(chances)), chances


def rates(random, runs, shares, values, chances):
    """How often a release is found within the margin, and worse, over locks with these shares."""
    total = np.zeros(2)
    for share, locks in Counter(np.round(shares, 2)).items():
        limits = limits_for(POLICY, 1, "in_rounds", Sensitivity(share=share))
        counts = random.multinomial(CASES, chances, max(1, runs * locks // len(shares)))
        total += locks * np.mean(findings(values, counts.astype(float), limits), 1)
    return 100 * total / len(shares)


def row(random, runs, kind, labels, errors, shares):
    cells = [kind, labels, f"{errors:.0%}", f"{100 * len(shares) / LOCKS:.0f}"]
    for release in RELEASES:
        drop, harmless = (differences(kind, errors, release, d) for d in (POLICY.max_drop, 0))
        unscaled, scaled = (rates(random, runs, s, *drop)[0] for s in ([1], shares))
        passes, blocked = rates(random, runs, shares, *harmless)
        cells += [f"{scaled:.1f} ({unscaled:.0f})", f"{blocked:.1f}", f"{passes:.0f}"]
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    runs, random = parser.parse_args().runs, np.random.default_rng(4)
    each = [f"{name}: drop passes (unscaled) | blocked | passes" for name in RELEASES]
    print(f"| Judge | Labels | Errors | Accepted | {' | '.join(each)} |")
    for failures, passes in ((30, 120), (300, 700)):
        for errors in (0.02, 0.05, 0.08, 0.14):
            shares = list(pass_fail_locks(random, errors, failures, passes))
            row(random, runs, "pass/fail", f"{failures} + {passes}", errors, shares)
    for kind, labels in (("scale of 5", 5), ("pair", 3)):
        for errors in (0.02, 0.14):
            row(random, runs, kind, "150", errors, list(graded_locks(random, errors, labels, 150)))
