"""How often the gate errs, across all of its looks: early stops and repeats included.

    python -m benchmarks.gate [DATA]

With DATA, which holds d2t-faithfulness/, tau-airline/ and elyza-repeats/, it also reports how often
a harmless release passes under the noise of real systems and judges.
"""

import argparse
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

from kijun.features.gate.analysis.change import limits_for, repeats_help
from kijun.features.gate.analysis.judge_status import AnchorDrift
from kijun.features.gate.rounds import ASKED_TWICE
from kijun.records.criteria import PASS_FAIL
from kijun.records.policy import Policy
from kijun.stats.paired import Differences, next_round

POLICY = Policy()
NONE = np.empty(0)


@cache
def look(drawn, unseen, limits):
    return Differences(NONE, np.frombuffer(drawn), unseen).finding(limits)


def decide(differences, flip_rate=0, subjects=1):
    """The finding on cases in random order. `differences` has a column for each repeat."""
    n, seen, finding = len(differences), 0, "undecided"
    while seen < n and finding == "undecided":
        seen = min(n, seen + next_round(seen))
        first = differences[:seen, 0]
        noisy = repeats_help(first, np.full(seen, subjects), flip_rate)
        limits = limits_for(POLICY, 1, "before_repeats" if noisy else "in_rounds", None)
        finding = look(np.sort(first).tobytes(), n - seen, limits)
    if finding == "undecided" and noisy:
        return Differences(NONE, differences.mean(1)).finding(
            limits_for(POLICY, 1, "after_repeats", None)
        )
    return finding


def simulated(random, n, moved, noise, drop):
    """`moved` of the cases truly change. The judge errs on `noise` of its scores, independently."""
    drop /= 1 - 2 * noise  # so that it is the judge that sees this drop
    moved = max(moved, drop)
    change = random.choice([-1, 1, 0], n, p=[(moved + drop) / 2, (moved - drop) / 2, 1 - moved])
    steady = random.random(n) < 0.8
    old, new = (np.where(change == 0, steady, change == way)[:, None] for way in (-1, 1))
    old, new = (side ^ (random.random((n, 3)) < noise) for side in (old, new))
    return decide(new.astype(float) - old, noise * (1 - noise))


def share(outcomes, wanted):
    hit = np.mean([outcome == wanted for outcome in outcomes])
    return f"{100 * hit:.1f} ± {100 * np.sqrt(hit * (1 - hit) / len(outcomes)):.1f}"


def error_rates(random, runs):
    print("| Cases | Changed | Judge's noise | Drop passes | Harmless blocked | Harmless passes |")
    for n in (30, 100, 300, 1000):
        for moved, noise in ((0.05, 0), (0.2, 0), (0.35, 0), (0.1, 0.05)):
            release = partial(simulated, random, n, moved, noise)
            dropped = [release(POLICY.max_drop) for _ in range(runs)]
            harmless = [release(0) for _ in range(runs)]
            rates = share(dropped, "within"), share(harmless, "worse"), share(harmless, "within")
            print(f"| {n} | {moved:.0%} | {noise:.0%} | {' | '.join(rates)} |", flush=True)


def anchors_alarm(random, then, now):
    """Each is the anchors' chances of a pass. The screen comes first, as in the gate."""

    def verdicts(chances):
        passes = random.random((len(chances), 3)) < chances[:, None]
        return {str(i): ["pass" if p else "fail" for p in row] for i, row in enumerate(passes)}

    locked, today = verdicts(then), verdicts(now)
    for scores, outcome in ((1, "screened"), (2, "scored")):
        so_far = {a: today[a][: 2 if i < ASKED_TWICE else scores] for i, a in enumerate(today)}
        if not AnchorDrift.between(locked, so_far, PASS_FAIL, in_full=False).doubtful:
            return outcome
    return (
        "alarm" if AnchorDrift.between(locked, today, PASS_FAIL, in_full=True).moved else "scored"
    )


def anchor_rates(random, runs):
    print("\n| Anchors that waver | Clear ones turned | Alarms | Settled by the screen |")
    for wavering, turned in ((0.05, 0), (0.3, 0), (0.3, 0.02), (0.3, 0.05)):
        outcomes = []
        for _ in range(runs):
            clear = (random.random(POLICY.anchors) < 0.7).astype(float)
            unsure = random.random(POLICY.anchors) < wavering
            then = np.where(unsure, random.random(POLICY.anchors), clear)
            turns = random.choice(np.flatnonzero(then == 1), round(turned * len(then)), False)
            now = then.copy()
            now[turns] = 0
            outcomes.append(anchors_alarm(random, then, now))
        rates = share(outcomes, "alarm"), share(outcomes, "screened")
        print(f"| {wavering:.0%} | {turned:.0%} | {' | '.join(rates)} |", flush=True)


def real_noise(data):
    """For each case the difference between two real answers, a column for each repeat."""

    def passes(frame, column):
        split = pl.col("id").str.split("/")
        frame = frame.with_columns(case=split.list.first(), side=split.list.last(), value=column)
        return frame.pivot("side", index="case", values="value", aggregate_function="first")

    passed, texts = (
        (pl.col("label") == "pass").cast(float),
        dict.fromkeys(["id", "judge", "label"], pl.String),
    )
    verdicts = pl.read_ndjson(data / "d2t-faithfulness/verdicts.jsonl.gz", schema=texts)
    d2t = passes(verdicts.filter(judge="o3-mini-2025-01-31"), passed)
    yield "d2t: another model's text", (d2t["gpt4o"] - d2t["llama3-3"]).to_numpy()[:, None], 0
    tau = passes(pl.read_ndjson(data / "tau-airline/labels.jsonl", schema=texts), passed)
    yield "tau-airline: one trial", (tau["t0"] - tau["t1"]).to_numpy()[:, None], 0
    both = (tau["t0"] + tau["t2"] - tau["t1"] - tau["t3"]) / 2
    yield "tau-airline: two trials", both.to_numpy()[:, None], 0

    grades = pl.read_ndjson(data / "elyza-repeats/verdicts.jsonl").sort("id", "repeat")
    old, new = (
        grades.filter(pl.col("id").str.contains(system))["score"].to_numpy().reshape(-1, 3)
        for system in ("calm2", "Swallow")
    )
    cut = [(side >= 3).astype(float) for side in (old, new)]
    flips = np.mean([np.minimum(side.mean(1), 1 - side.mean(1)) for side in cut])
    yield "elyza: pass from 3 of 5", cut[1] - cut[0], flips
    yield "elyza: graded 1 to 5", (new - old) / 4, 0


def harmless_under_real_noise(random, runs, data):
    """Swapping the two answers at random keeps their noise, and leaves no true difference."""
    print("\n| Noise | Variance | 100 cases | 300 cases | 1,000 cases |")
    for name, differences, flip_rate in real_noise(data):
        rates = []
        for n in (100, 300, 1000):
            drawn = (
                random.choice(differences, n) * random.choice([-1, 1], (n, 1)) for _ in range(runs)
            )
            rates.append(share([decide(cases, flip_rate) for cases in drawn], "within"))
        print(f"| {name} | {np.square(differences).mean():.2f} | {' | '.join(rates)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--runs", type=int, default=1000)
    given = parser.parse_args()
    error_rates(np.random.default_rng(1), given.runs)
    anchor_rates(np.random.default_rng(2), given.runs)
    if given.data:
        harmless_under_real_noise(np.random.default_rng(3), given.runs // 2, given.data)
