"""How often `gate --system` errs over all of its looks, and how many trials it takes.

    python -m benchmarks.trials DATA

DATA holds tau-airline/ and elyza-repeats/, which give the variance between trials. Each case's
chance of passing is drawn from the beta distribution that has it. The judge turns 3% of its
verdicts, and its sensitivity comes from 30 labelled failures and 120 passes. The baseline has as
many trials as `lock` advises. A drifted judge passes 2 pt more than it did at the lock.

The tests and their levels are the gate's own. `--real N` instead runs the whole gate N times, with
slices and the anchors, so that every kind of hold counts.
"""

import argparse
import json
import tempfile
from collections import Counter
from dataclasses import astuple
from pathlib import Path
from random import Random

import numpy as np
import polars as pl

import kijun
from kijun.features.gate import MAX_TRIALS, Sensitivity, levels_at
from kijun.features.gate.analysis.change import limits_for
from kijun.features.lock.report import MOST_TRIALS
from kijun.records.policy import Policy
from kijun.stats.agreement import from_errors
from kijun.stats.paired import Correction, findings, first_control
from kijun.stats.trials_needed import baseline_trials, trial_noise

POLICY = Policy()
ERRORS, DRIFT = 0.03, 0.02
CONFIG = """
criteria.good.question = "Is it good?"
judges.good.call = "simulated:judge"
systems.app.call = "simulated:system"
gate.good = {}
"""
LUCK, CHANCES = Random(7), []


async def system(input):
    return f"{int(LUCK.random() < CHANCES[int(input)])} {LUCK.randrange(10**6):06}"


async def judge(output):
    return ("1 " in output) != (LUCK.random() < ERRORS)


def real_noise(data):
    """The variance of a case's verdict between trials."""
    texts = dict.fromkeys(["id", "label"], pl.String)
    tau = pl.read_ndjson(data / "tau-airline/labels.jsonl", schema=texts)
    tau = tau.group_by(pl.col("id").str.split("/").list.first()).agg(pl.col("label") == "pass")
    yield "tau-airline", trial_noise([[*map(float, case)] for case in tau["label"]])
    # It has no second trial, so two systems' answers stand for two trials.
    grades = pl.read_ndjson(data / "elyza-repeats/verdicts.jsonl").sort("id", "repeat")
    sides = (
        (grades.filter(pl.col("id").str.contains(system))["score"] >= 3).cast(float)[::3]
        for system in ("calm2", "Swallow")
    )
    yield "elyza-repeats", trial_noise(zip(*sides, strict=True))


def chances(random, size, noise):
    """Each case's chance of passing, such that the judge's verdicts have this variance."""
    own = (noise - ERRORS * (1 - ERRORS)) / (1 - 2 * ERRORS) ** 2
    shape = 2 * own / (1 - 4 * own)
    return random.beta(shape, shape, size)


def judged(random, passes):
    return passes ^ (random.random(passes.shape, np.float32) < ERRORS)


def releases(random, runs, n, noise, share, drop, drift, from_file):
    """For each release: its finding, both sides' trials, and the baseline's share scored again.

    The judge's sensitivity was measured as `share`. A finding is 1 (within), -1 (worse) or 0.
    """
    sensitivity, level = Sensitivity(share=share), levels_at(1)[0]
    kept, _ = baseline_trials(noise, POLICY.max_drop * share, n, level, MAX_TRIALS, MOST_TRIALS)
    kept, looks = (1, ["in_rounds"]) if from_file else (kept, range(1, MAX_TRIALS + 1))
    chance = chances(random, (runs, n, 1), noise)
    old = random.random((runs, n, kept), np.float32) < chance
    today = judged(random, old)
    locked = judged(random, old) & (random.random(old.shape, np.float32) >= 2 * drift)
    lowered = chance * (1 - drop / chance.mean(1, keepdims=True))
    new = judged(random, random.random((runs, n, len(looks))) < lowered).cumsum(2)
    order, changes = random.random(old.shape, np.float32), locked.astype(np.int8) - today
    controls = np.unique(np.minimum(first_control(n * kept) * 2 ** np.arange(4), 1))
    sides = []
    for control in controls:
        again = order < control
        each = [
            astuple(Correction.of(change[drawn], int((~drawn).sum()), 1 / drawn.size))
            for change, drawn in zip(changes, again, strict=True)
        ]
        sides.append((np.where(again, today, locked).sum(2), np.array(each)))
    found, made, size = np.zeros((3, runs), int)
    for trials, look in enumerate(looks, 1):
        limits = limits_for(POLICY, 1, look, sensitivity, control=True)
        made[found == 0] = trials
        values = np.subtract.outer(
            np.arange(trials + 1) / trials, np.arange(kept + 1) / kept
        ).ravel()
        for place, (before, corrections) in enumerate(sides):
            if not len(at := np.flatnonzero((found == 0) & (size == place))):
                continue
            cells = new[at, :, trials - 1] * (kept + 1) + before[at]
            counts = np.array([np.bincount(run, minlength=len(values)) for run in cells], float)
            correction = Correction(*corrections[at].T)
            within, worse = findings(values, counts, limits, correction)
            found[at] = within.astype(int) - worse
            hopes = Correction(correction.shift), correction.at_best
            helps = np.any([findings(values, counts, limits, hope) for hope in hopes], (0, 1))
            size[at] += (found[at] == 0) & (helps | (trials == len(looks))) & (controls[place] < 1)
    return np.stack([found, made, np.full(runs, kept), controls[size]], 1)


def share_of(results, wanted):
    hit = np.mean(results[:, 0] == wanted)
    return f"{100 * hit:.1f} ± {100 * np.sqrt(hit * (1 - hit) / len(results)):.1f}"


def row(random, runs, name, n, noise, from_file=False):
    errors = random.binomial([30, 120], ERRORS, (runs, 2))
    shares = Counter(round(from_errors(a, 30, b, 120) / 0.03) * 0.03 for a, b in errors)

    def many(drop, drift):
        groups = ((count, n, noise, share, drop, drift) for share, count in shares.items())
        return np.concatenate([releases(random, *group, from_file) for group in groups])

    harmless = many(0, 0)
    made, kept, again = harmless[:, 1:].mean(0)
    cells = [f"{name} ({noise:.2f})", n, f"{kept:.0f}", share_of(harmless, 1)]
    cells += [f"{made:.2f}", f"{again:.0%}", share_of(harmless, -1)]
    cells += [share_of(many(POLICY.max_drop, drift), 1) for drift in (0, DRIFT)]
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def whole_gate(runs, noise, n=300):
    """Harmless releases through the real command, each under a lock and a baseline of its own."""
    random, outcomes, made = np.random.default_rng(7), Counter(), []
    cases = [{"id": i, "input": str(i), "slices": {"topic": i % 5}} for i in range(n)]
    golden = [{"id": i, "input": f"g{i}", "output": f"{int(i % 5 > 0)} {i:06}"} for i in range(150)]

    for _ in range(runs):
        CHANCES[:] = chances(random, n, noise)
        with tempfile.TemporaryDirectory() as root:
            Path(root, "kijun.toml").write_text(CONFIG)
            Path(root, "simulated.py").write_text("from __main__ import judge, system")
            project = kijun.open(root)
            project.add_outputs(golden, "golden")
            project.add_labels([{"id": i, "label": i % 5 > 0} for i in range(150)], "golden")
            if project.lock(system="app", cases=cases).files:
                gate = project.gate(system="app")
                outcomes[gate.outcome] += 1
                made.append(gate.trials.count)
                print(json.dumps([gate.outcome, made[-1], gate.calls, gate.summary]), flush=True)
    print(dict(outcomes), f"{np.mean(made):.2f} trials")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--real", type=int, default=0)
    given = parser.parse_args()
    noises = dict(real_noise(given.data))
    if given.real:
        raise SystemExit(whole_gate(given.real, noises["tau-airline"]))
    print(
        "| Noise | Cases | Baseline's trials | Harmless passes | Mean trials | Baseline scored "
        "again | Harmless blocked | Drop passes | Under a drifted judge |"
    )
    for seed, (n, name) in enumerate((n, name) for n in (300, 100) for name in noises):
        row(np.random.default_rng(seed), given.runs, name, n, noises[name])
    row(np.random.default_rng(9), given.runs, "a file", 300, noises["tau-airline"], from_file=True)
