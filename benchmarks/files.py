"""Time and memory of reading large files: `calibrate` on a table, and `add outputs`.

    python -m benchmarks.files [--rows 100000] [--repeats 3] [calibrate] [add]

Each figure is a whole process, start-up included: the median, and the range over the repeats.
"""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.process import kijun
from kijun.records import json_text

WORDS = "refund order within days the policy says 返金は 購入から 30日以内です and a of".split()  # noqa: SIM905


def labels(rows):
    rng = np.random.default_rng(0)
    human = rng.random(rows) < 0.8
    judge = human ^ (rng.random(rows) < 0.08)
    return pl.DataFrame(
        {
            "id": pl.int_range(rows, eager=True).cast(pl.String).str.zfill(8),
            "human": np.where(human, "pass", "fail"),
            "judge": np.where(judge, "pass", "fail"),
            "language": rng.choice(["en", "ja"], rows),
        }
    )


def write_outputs(path, rows):
    """Rows of 1.5 KB, no two alike."""
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(WORDS, 98)) for _ in range(1000)]
    with path.open("wb") as file:
        for n in range(rows):
            row = {"id": f"{n:08}", "input": f"Question {n}?", "context": texts[n * 7 % 1000]}
            row |= {"output": f"{texts[n % 1000]} {n}", "slices": {"language": "ja"}}
            file.write(json_text.dumps(row) + b"\n")


def measure(folder, *args):
    """On an empty store."""
    shutil.rmtree(folder / ".kijun", ignore_errors=True)
    return kijun(folder, *args, exits=(0, 3, 4))


def show(title, runs):
    wall, cpu, peak = zip(*runs, strict=True)
    spread = (f"{statistics.median(s):.1f} s ({min(s):.1f} to {max(s):.1f})" for s in (wall, cpu))
    print("{:<48} wall {}, CPU {}, {:.0f} MB".format(title, *spread, max(peak)), flush=True)
    return statistics.median(wall), statistics.median(cpu)


def calibrate(folder, rows, repeats):
    table = labels(10 * rows)
    writers = {"csv": table.write_csv, "jsonl": table.write_ndjson, "parquet": table.write_parquet}
    for kind, write in writers.items():
        write(folder / f"labels.{kind}")
        args = ["calibrate", f"labels.{kind}", "--human", "human", "--judge", "judge"]
        runs = [measure(folder, *args, "--slice", "language") for _ in range(repeats)]
        show(f"calibrate, {table.height:,} rows of {kind}", runs)


def add(folder, rows, repeats):
    (folder / "kijun.toml").touch()
    path, times = folder / "outputs.jsonl", []
    for size in (rows, 10 * rows):
        write_outputs(path, size)
        runs = [measure(folder, "add", "outputs", path, "--run", "v1") for _ in range(repeats)]
        times.append(show(f"add outputs, {size:,} rows of {path.stat().st_size // size:,} B", runs))
    print(
        "ten times the rows: {:.1f} times the wall time, {:.1f} times the CPU".format(
            *np.divide(*times[::-1])
        )
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["calibrate", "add"])
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    for part in given.parts:
        with tempfile.TemporaryDirectory() as folder:
            {"calibrate": calibrate, "add": add}[part](Path(folder), given.rows, given.repeats)


if __name__ == "__main__":
    main()
