"""How often the tests on slices, and against the best baseline, hold a release.

python -m benchmarks.hidden_drops
"""

import numpy as np

from kijun.features.gate.analysis import hidden_drops as best
from kijun.features.gate.analysis import hidden_drops as slices
from kijun.records.policy import Policy
from kijun.stats.paired import Differences

MARGIN = Policy().max_drop


def shown_below(differences, level, margin=MARGIN):
    return Differences(differences, np.empty(0)).chance_shown_below(margin, level) == 1


def slices_hold(random, cases, values, changed, runs, drop=0, margin=MARGIN):
    """The cases lie in so many equal slices, and the first of them truly falls by `drop`."""

    def one_slice(drop):
        moved = max(changed, drop)
        chances = [(moved + drop) / 2, 1 - moved, (moved - drop) / 2]
        return random.choice([-1.0, 0.0, 1.0], cases // values, p=chances)

    def held():
        parts = (one_slice(drop if place == 0 else 0) for place in range(values))
        return any(shown_below(part, slices.SLICE_FALSE_HOLDS / values, margin) for part in parts)

    return np.mean([held() for _ in range(runs)])


def lucky_best_holds(random, cases, releases, runs, margin=MARGIN):
    """Every release passes each case 80% of the time, and the luckiest so far is the best."""
    held = []
    for _ in range(runs):
        luckiest, *later = (random.random((releases + 1, cases)) < 0.8).astype(float)
        for release in later:
            held.append(shown_below(release - luckiest, best.BEST_FALSE_HOLDS, margin))
            luckiest = release if release.mean() >= luckiest.mean() else luckiest
    return np.mean(held)


def main():
    random = np.random.default_rng(0)
    print("| Cases | Slices | Harmless held | At half the margin | A 30 pt drop in one is held |")
    for cases, values in ((100, 2), (300, 5), (1000, 10)):
        rates = (
            slices_hold(random, cases, values, 0.35, 1000),
            slices_hold(random, cases, values, 0.35, 1000, margin=MARGIN / 2),
            slices_hold(random, cases, values, 0.35, 1000, drop=0.3),
        )
        print(f"| {cases} | {values} | {' | '.join(f'{100 * r:.1f}' for r in rates)} |")
    print("| Cases | Harmless held | At half the margin |")
    for cases in (100, 300, 1000):
        rates = (lucky_best_holds(random, cases, 20, 100, m) for m in (MARGIN, MARGIN / 2))
        print(f"| {cases} | {' | '.join(f'{100 * r:.1f}' for r in rates)} |")


if __name__ == "__main__":
    main()
