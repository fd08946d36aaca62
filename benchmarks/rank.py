"""How often `kijun rank` is wrong in simulation, and its ranking of d2t's systems beside people's.

    uv run python -m benchmarks.rank [DATA]

DATA holds d2t-faithfulness/. Simulated cases differ in difficulty, which all systems share.
"""

import argparse
import tempfile
from itertools import permutations
from pathlib import Path

import numpy as np
import polars as pl
from scipy import special

import kijun
from kijun.stats.paired import Differences
from kijun.stats.ranks import rank_ranges, within_best

MARGIN = 0.05
RANKS = {  # pass rates, cases, trials, and cases in a conversation
    "2 equal": ([0.8] * 2, 300, 1, 1),
    "4 equal": ([0.8] * 4, 300, 1, 1),
    "4 equal, 30 cases": ([0.8] * 4, 30, 1, 1),
    "4 equal, 4 trials": ([0.8] * 4, 100, 4, 1),
    "4 equal, conversations of 5": ([0.8] * 4, 300, 1, 5),
    "8 equal": ([0.8] * 8, 300, 1, 1),
    "two ties, far apart": ([0.9, 0.9, 0.6, 0.6], 1000, 1, 1),
    "4, each 10 pt apart": ([0.9, 0.8, 0.7, 0.6], 300, 1, 1),
}
CHOICES = {  # each system is cheaper than the one before
    "3 are 5 pt behind": ([0.9, 0.85, 0.85, 0.85], 1000, 1, 1),
    "4 equal, 300 cases": ([0.9] * 4, 300, 1, 1),
    "4 equal, 1,000 cases": ([0.9] * 4, 1000, 1, 1),
    "4 equal, 300 cases, 4 trials": ([0.9] * 4, 300, 4, 1),
}


def simulated(random, rates, cases, trials, turns):
    """Each pair's differences. Half the variance is difficulty, and a quarter is trial noise."""
    systems, groups = len(rates), np.arange(cases) // turns
    own = random.normal(size=(systems, cases))[:, groups]
    lasting = np.sqrt(0.5) * random.normal(size=cases) + 0.5 * own
    drawn = lasting + 0.5 * random.normal(size=(trials, systems, cases))
    scores = (drawn < special.ndtri(rates)[:, None]).mean(0)
    pairs = permutations(range(systems), 2)
    return {(a, b): Differences.clustered(scores[a] - scores[b], groups) for a, b in pairs}


def ranges_hold(random, rates, *design):
    """Whether every range holds its system's true rank, and all the ranks of a tie."""
    ranges = rank_ranges(len(rates), [simulated(random, rates, *design)])
    true = [(1 + sum(r > own for r in rates), sum(r >= own for r in rates)) for own in rates]
    held = all(low <= a and b <= high for (low, high), (a, b) in zip(ranges, true, strict=True))
    return held, ranges == true


def d2t(data):
    """People are ranked as a judge is: their first label on each output is stored as verdicts."""
    folder, columns = data / "d2t-faithfulness", ["id", "criterion", "label"]
    outputs = pl.read_ndjson(folder / "outputs.jsonl.gz")
    outputs = outputs.filter(pl.col("slices").struct["split"] == "test")

    def read(file, who):
        rows = pl.read_ndjson(folder / file, schema=dict.fromkeys([*columns, who], pl.String))
        return rows.join(outputs, on="id", how="semi")

    first = read("labels.jsonl", "rater").sort("rater").unique("id", keep="first")
    people = first.select(*columns, judge=pl.lit("people"))
    with tempfile.TemporaryDirectory() as root:
        Path(root, "kijun.toml").write_text('[criteria.faithfulness]\nquestion = "Faithful?"')
        project = kijun.open(root)
        project.add_outputs(outputs, run="d2t")
        project.add_verdicts(pl.concat([people, read("verdicts.jsonl.gz", "judge")]), run="d2t")
        for judge, ranks in project.rank("d2t").judges.items():
            each = (
                f"{n} {r.score.value:.1%} ({r.rank_low}-{r.rank_high})" for n, r in ranks.items()
            )
            print(f"{judge:38}", ", ".join(each))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    data, random = parser.parse_args().data, np.random.default_rng(0)
    for name, design in RANKS.items():
        held, exact = np.mean([ranges_hold(random, *design) for _ in range(1000)], 0)
        print(f"{name:30} all ranges hold {held:.1%}, and are exact {exact:.1%}")
    for name, design in CHOICES.items():
        shown = np.array([within_best(4, simulated(random, *design), MARGIN) for _ in range(500)])
        cheaper, cheapest = shown[:, 1:].any(1).mean(), shown[:, -1].mean()
        print(f"{name:30} names one of the last three {cheaper:.1%}, the last {cheapest:.1%}")
    if data:
        d2t(data)


if __name__ == "__main__":
    main()
