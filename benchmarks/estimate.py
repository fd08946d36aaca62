"""Coverage and width of `kijun estimate`, beside ppi-python and judgy on the same draws.

    uv run --with ppi-python --with judgy python -m benchmarks.estimate DATA

DATA holds d2t-faithfulness/ and begin-wow/. Each draw takes 1,000 outputs with replacement and
labels 100 of them. The truth is the pass rate that people gave the whole set.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from kijun.stats.rates import bands, stratified_share

OUTPUTS, LABELS = 1000, 100
THRESHOLDS = {"nli-deberta-v3-small": 0.5, "word-overlap": 0.657}


def judges(data):
    """Each judge's name, people's labels, its verdicts, and its scores where it gives any."""
    for folder, file in (
        ("d2t-faithfulness", "verdicts.jsonl.gz"),
        ("begin-wow", "verdicts.jsonl"),
    ):
        texts = dict.fromkeys(["id", "judge", "label"], pl.String)
        labels = pl.read_ndjson(data / folder / "labels.jsonl", schema=texts)
        people = labels.group_by("id").agg(human=(pl.col("label") == "pass").mean() > 0.5)
        verdicts = pl.read_ndjson(data / folder / file, schema=texts | {"score": pl.Float64})
        rated = verdicts.join(people, on="id").sort("judge", "id")
        for (name,), rows in rated.group_by("judge", maintain_order=True):
            human, scores = rows["human"].to_numpy(), rows["score"].to_numpy()
            if name in THRESHOLDS:
                yield name, human, scores >= THRESHOLDS[name], scores
            else:
                yield name, human, (rows["label"] == "pass").to_numpy(), None


def kijun(human, said):
    labels = np.concatenate([human, np.full(len(said) - len(human), np.nan)])
    found = stratified_share(bands(said, len(human)), labels)
    return found.low, found.high


def ppi(human, said):
    from ppi_py import ppi_mean_ci

    return np.ravel(ppi_mean_ci(human, said[:LABELS], said[LABELS:], alpha=0.05))


def judgy(human, said):
    from judgy import estimate_success_rate

    try:
        return estimate_success_rate(human, said[:LABELS], said[LABELS:], 200)[1:]
    except (ValueError, RuntimeError):  # it refuses a judge that seems no better than chance
        return np.nan, np.nan


def measure(method, human, said, draws):
    """Coverage and mean width, each with its standard error. Every method gets the same draws."""
    rng, truth = np.random.default_rng(0), human.mean()
    np.random.seed(0)  # judgy draws from the global generator
    rows = (rng.integers(len(human), size=OUTPUTS) for _ in range(draws))
    found = np.array([method(human[r[:LABELS]] * 1.0, said[r] * 1.0) for r in rows])
    low, high = found[~np.isnan(found[:, 0])].T
    columns = (low <= truth) & (truth <= high), high - low
    return [(column.mean(), column.std() / np.sqrt(len(column))) for column in columns]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=2000)
    given = parser.parse_args()
    methods = kijun, ppi, judgy
    print(f"{'coverage %, width pt':46}" + "".join(m.__name__.ljust(26) for m in methods))
    for name, human, verdicts, scores in judges(given.data):
        for title, said in ((name, verdicts), (f"{name}, scores", scores)):
            if said is not None:
                able = methods if said is verdicts else methods[:2]
                found = (measure(method, human, said, given.draws) for method in able)
                cells = (", ".join(f"{v * 100:.1f} ±{e * 100:.1f}" for v, e in f) for f in found)
                print(title.ljust(46) + "".join(cell.ljust(26) for cell in cells), flush=True)


if __name__ == "__main__":
    main()
