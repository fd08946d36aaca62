"""How often `kijun monitor` names the right cause, and how often it cries wolf.

    python -m benchmarks.drift changes DATA   # DATA holds d2t-faithfulness/
    python -m benchmarks.drift anchors DATA   # DATA holds elyza-repeats/
    python -m benchmarks.drift production
    python -m benchmarks.drift traffic

The last three count the quiet years that hold a false alarm. All drive
`kijun.features.monitor.analysis.drift`, which is what the command runs on a period's counts.
"""

import argparse
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy import special

from kijun.features.monitor.analysis import drift, shares
from kijun.features.monitor.analysis.drift import (
    JudgeState,
    PeriodCounts,
    Rescored,
    update_judge,
    update_mix,
    worst_cause,
)
from kijun.records.policy import Policy
from kijun.stats.detector import DetectorState, thinned
from kijun.stats.rates import rate

OUTPUTS, ANCHORS, QUIET, CHANGED = 200, 100, 10, 10
YEAR = [f"{day:03}" for day in range(365)]
TOPICS = ["topic=a", "topic=b", "topic=c"]
NOISE = 0.02  # the recordings hold no repeats, so each verdict is turned with this chance
# The other two judges pass under a fifth of any system's outputs, so no large drop is left to see.
CAPABLE = ("claude", "deepseek", "gemini", "o3-mini")


@dataclass
class Pool:
    """Outputs to draw from, and the chance that each judge passes each of them."""

    strata: list[str]
    stratum: np.ndarray
    system: np.ndarray
    chances: dict[str, np.ndarray]

    def weights(self, system, mix=None):
        weights = (self.system == system) * (1.0 if mix is None else np.array(mix)[self.stratum])
        return weights / weights.sum()


def read_d2t(data):
    folder = Path(data) / "d2t-faithfulness"
    outputs = pl.read_ndjson(folder / "outputs.jsonl.gz").unnest("slices").filter(split="test")
    columns = dict.fromkeys(["id", "judge", "label"], pl.String)
    verdicts = pl.read_ndjson(folder / "verdicts.jsonl.gz", schema=columns)
    wide = outputs.join(verdicts.pivot("judge", index="id"), on="id", maintain_order="left")
    domains, stratum = np.unique(wide["domain"].to_list(), return_inverse=True)
    chances = {
        judge: np.where(wide[judge] == "pass", 1 - NOISE, NOISE)
        for judge in sorted(set(verdicts["judge"]))
    }
    return Pool([f"domain={d}" for d in domains], stratum, wide["system"].to_numpy(), chances)


def anchor_tally(rng, chances, repeats=1):
    passes = rng.binomial(repeats, chances).tolist()
    return {str(anchor): (k, repeats) for anchor, k in enumerate(passes)}


def stream(rng, pool, before, after):
    """Each period's cause. `before` and `after` are a judge, and the weights of the outputs."""
    anchors = rng.choice(len(pool.system), ANCHORS, replace=False)
    watch = JudgeState().under("lock", anchor_tally(rng, before[0][anchors], 3), "")
    mix, stored = DetectorState(), {}
    for day in range(QUIET + CHANGED):
        judge, weights = before if day < QUIET else after
        name, drawn = f"{day:03}", rng.choice(len(weights), OUTPUTS, p=weights)
        passed = rng.random(OUTPUTS) < judge[drawn]
        stored[name] = list(zip(drawn.tolist(), passed.tolist(), strict=True))

        def rescore(periods, judge=judge):
            old = [(p, *row) for p in reversed(periods) for row in stored[p]][:1000]
            return [
                Rescored(p, pool.strata[pool.stratum[i]], then, bool(rng.random() < judge[i]))
                for p, i, then in old
            ]

        sample = {
            stratum: (int(passed[here].sum()), int(here.sum()))
            for i, stratum in enumerate(pool.strata)
            if (here := pool.stratum[drawn] == i).any()
        }
        watch = update_judge(
            watch, PeriodCounts(name, anchor_tally(rng, judge[anchors]), sample), rescore
        )
        mix = update_mix(mix, name, Counter({s: n for s, (_, n) in sample.items()}))
        yield worst_cause([watch.cause, "traffic" if mix.alarm else "noise"])


def scenarios(pool):
    """For each, the right cause and a way to draw one stream's before and after."""
    every = list(pool.chances.values())
    capable = [chances for name, chances in pool.chances.items() if name.startswith(CAPABLE)]
    good, worse = pool.weights("gpt4o"), pool.weights("gemma2")
    shifted = pool.weights("gpt4o", mix=[3, 1, 1])

    def one(judges, after):
        return lambda rng: [(judge := rng.choice(judges), good), (judge, after(judge))]

    def two(judges, after):
        return lambda rng: list(zip(rng.choice(judges, 2, False), [good, after], strict=True))

    def lowered(points):
        """Some of the worse system's outputs, so many that the pass rate falls by `points`."""
        return lambda judge: good + (worse - good) * points / ((good - worse) @ judge)

    return {
        "system drop, 20 to 36 pt": ("system", one(capable, lambda _: worse)),
        "judge swap": ("judge", two(every, good)),
        "both at once": ("both", two(capable, worse)),
        "one slice, 33% to 60%": ("traffic", one(every, lambda _: shifted)),
        "system drop, 10 pt": ("system", one(capable, lowered(0.10))),
        "system drop, 5 pt": ("system", one(capable, lowered(0.05))),
        "no change": ("noise", one(every, lambda _: good)),
    }


def named(rng, pool, scenario, streams):
    """Streams that end on the right cause, those whose first alarm names it, and their delays."""
    right, draw = scenario
    ended, first, relapsed, delays = 0, 0, 0, []
    for _ in range(streams):
        causes = list(stream(rng, pool, *draw(rng)))
        alarms = [day for day, cause in enumerate(causes) if cause != "noise"]
        ended += causes[-1] == right
        first += causes[alarms[0]] == right and alarms[0] >= QUIET if alarms else right == "noise"
        relapsed += bool(alarms) and "noise" in causes[alarms[0] :]
        if alarms and right in causes[QUIET:]:
            delays.append(causes[QUIET:].index(right) + 1)
    return ended, first, relapsed, delays


def read_repeats(data):
    """The chance that a real judge grades each output 4 or 5, from its three repeats."""
    verdicts = pl.read_ndjson(Path(data) / "elyza-repeats" / "verdicts.jsonl")
    chances = verdicts.group_by("id", maintain_order=True).agg((pl.col("score") >= 4).mean())
    return chances["score"].to_numpy()


def quiet_anchors(rng, repeats):
    """Whether a year of an unchanged judge is ever called anything but noise."""
    chances = rng.choice(repeats, ANCHORS, replace=False)
    at_lock, max_flip = anchor_tally(rng, chances, 3), Policy().max_flip
    stream = DetectorState(at_lock)
    for day in YEAR:
        today = anchor_tally(rng, chances)
        stream = drift.ANCHORS.look(stream, day, today)
        if stream.alarm or drift.unsteady(stream, at_lock, today, max_flip):
            return {"kijun"}
    return set()


def quiet_sizes(rng, outputs, wobble=0.1):
    """Each day's outputs in three slices, whose volumes each vary by `wobble`."""
    volumes = np.array([0.5, 0.3, 0.2]) * np.exp(rng.normal(0, wobble, (len(YEAR), 3)))
    return rng.multinomial(outputs, volumes / volumes.sum(axis=1, keepdims=True))


def quiet_production(rng, outputs, wobble):
    """Which rules raise an alarm in a year in which each day's pass rate is off by `wobble`."""
    sizes = quiet_sizes(rng, outputs)
    chances = np.array([0.9, 0.8, 0.6]) + rng.normal(0, wobble, (len(YEAR), 1))
    passes, stream = rng.binomial(sizes, chances.clip(0, 1)), DetectorState()
    for day, ks, ns in zip(YEAR, passes.tolist(), sizes.tolist(), strict=True):
        sample = {topic: (k, n) for topic, k, n in zip(TOPICS, ks, ns, strict=True) if n}
        stream = drift.PRODUCTION.look(stream, day, thinned(sample, drift.PERIOD_WORTH))
        if stream.alarm:
            break
    return _usual_rules(passes.sum(axis=1) / outputs, outputs) | (
        {"kijun"} if stream.alarm else set()
    )


def quiet_shares(rng, outputs, usual):
    """Whether any of three shares raises an alarm in a year, each varying by 30% a day."""
    sizes = quiet_sizes(rng, outputs)
    for _ in shares.WATCHED:
        chances = usual * np.exp(rng.normal(0, 0.3, (len(YEAR), 1)))
        events, stream = rng.binomial(sizes, chances.clip(0, 1)), DetectorState()
        for day, ks, ns in zip(YEAR, events.tolist(), sizes.tolist(), strict=True):
            sample = {topic: (k, n) for topic, k, n in zip(TOPICS, ks, ns, strict=True) if n}
            stream = shares.follow_share(stream, day, sample)
            if stream.alarm:
                return {"kijun"}
    return set()


def quiet_traffic(rng, outputs, wobble):
    stream = DetectorState()
    for day, sizes in zip(YEAR, quiet_sizes(rng, outputs, wobble).tolist(), strict=True):
        stream = update_mix(stream, day, Counter(dict(zip(TOPICS, sizes, strict=True))))
        if stream.alarm:
            return {"kijun"}
    return set()


def _usual_rules(rates, outputs):
    """A day against the seven before it at one-sided 0.1%, and 5 pt below the first week."""
    week = np.convolve(rates, np.ones(7) / 7, "valid")[:-1]
    z = (rates[7:] - week) / np.sqrt(week * (1 - week) / outputs * (1 + 1 / 7))
    fired = {
        "rolling z-test": z.min() < special.ndtri(0.001),
        "fixed threshold": rates[7:].min() < rates[:7].mean() - 0.05,
    }
    return {name for name, alarm in fired.items() if alarm}


def _share(events, n):
    found = rate(events, n)
    return f"{found.value:6.1%} ({found.low:.1%} to {found.high:.1%})".ljust(26)


def changes(rng, data, streams):
    pool = read_d2t(data)
    print(
        f"{'':26}{'right at the end':26}{'right at first alarm':26}relapses  periods (median, 95%)"
    )
    for name, scenario in scenarios(pool).items():
        ended, first, relapsed, delays = named(rng, pool, scenario, streams)
        delay = "{:.0f}, {:.0f}".format(*np.quantile(delays, [0.5, 0.95])) if delays else "-"
        print(f"{name:26}{_share(ended, streams)}{_share(first, streams)}{relapsed:<10}{delay}")


def _false_alarms(cases, streams, rules=("kijun",)):
    print(" " * 34 + "".join(rule.ljust(26) for rule in rules))
    for name, year in cases.items():
        alarms = Counter(rule for _ in range(streams) for rule in year())
        print(name.ljust(34) + "".join(_share(alarms[r], streams) for r in rules), flush=True)


def anchors(rng, data, streams):
    _false_alarms({"100 anchors": partial(quiet_anchors, rng, read_repeats(data))}, streams)


def production(rng, _, streams):
    cases = {
        f"{n:,} outputs, {wobble * 100:.0f} pt wobble": partial(quiet_production, rng, n, wobble)
        for n, wobble in ((200, 0.02), (200, 0.04), (50_000, 0.02))
    }
    _false_alarms(cases, streams, ("kijun", "rolling z-test", "fixed threshold"))


def unjudged(rng, _, streams):
    cases = {f"200 outputs, {u:.0%} each": partial(quiet_shares, rng, 200, u) for u in (0.01, 0.08)}
    _false_alarms(cases, streams)


def traffic(rng, _, streams):
    cases = {
        f"{n:,} outputs, 10% wobble": partial(quiet_traffic, rng, n, 0.1) for n in (200, 50_000)
    }
    _false_alarms(cases, streams)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (changes, anchors, production, unjudged, traffic)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("data", type=Path, nargs="?", default=Path())
    parser.add_argument("--streams", type=int, default=500)
    given = parser.parse_args()
    tables[given.table](np.random.default_rng(0), given.data, given.streams)
