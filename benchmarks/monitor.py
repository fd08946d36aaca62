"""What `kijun monitor` costs beside the judge: as its history grows, and on a large file.

    python -m benchmarks.monitor year      # periods 10 and 365, of 200 outputs and 100 anchors
    python -m benchmarks.monitor million   # one file of a million rows, of which 5% are judged

The judge is a function that costs nothing, and the rows are synthetic: of 0.3 KB in the year, so
that nothing hides a cost that grows, and of 1 KB in the large file.
"""

import argparse
import random
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from benchmarks.process import kijun
from kijun.core.workspace import Workspace
from kijun.features.monitor.command import monitor
from kijun.records import json_text

CONFIG = """
slices = ["topic"]
[criteria.correct]
question = "Is it correct?"
[judges.correct]
call = "judge:judge"
sees = ["output"]
[gate.correct]
[privacy]
names = "keep"
[monitor]
sample = {sample}
"""
WORDS = [f"{a}{b}{c}" for a in "bdfgklmnprst" for b in "aeiou" for c in ("ll", "nd", "sh", "ver")]


def rows(seed, size, failing=0.15, sentences=8):
    rng = random.Random(seed)
    stock = [" ".join(rng.choices(WORDS, k=20)) + "." for _ in range(min(size, 2000))]
    for _ in range(size):
        verdict = "Wrong." if rng.random() < failing else "Right."
        yield {
            "id": f"{rng.getrandbits(128):032x}",
            "input": rng.choice(stock),
            "output": " ".join([verdict, *rng.choices(stock, k=sentences)]),
            "topic": rng.choice(["billing", "delivery", "returns"]),
        }


def write(path, records):
    with path.open("wb") as file:
        file.writelines(json_text.dumps(record) + b"\n" for record in records)
    return path


def lock(root, sample):
    (root / "kijun.toml").write_text(CONFIG.format(sample=sample))
    (root / "judge.py").write_text('def judge(output):\n    return "Wrong" not in output\n')
    golden = list(rows(-1, 100, failing=0.3))
    labels = ({"id": row["id"], "label": row["output"].startswith("Right")} for row in golden)
    kijun(root, "add", "outputs", write(root / "golden.jsonl", golden), "--run", "golden")
    kijun(root, "add", "labels", write(root / "labels.jsonl", labels), "--run", "golden")
    kijun(root, "lock", "--baseline", "golden")


def year(root):
    """From period 92 on, each also purges one that has passed its 90 days."""
    lock(root, sample=1)
    spent = []
    for day in range(369):
        file = write(root / "day.jsonl", rows(day, 200, sentences=1))
        began = time.process_time()
        workspace = Workspace.find(root)
        monitor(workspace, file, at=date(2026, 1, 1) + timedelta(day))
        workspace.store.database.engine.dispose()
        spent.append(time.process_time() - began)
    early, late = (np.array(spent[period - 5 : period + 4]) for period in (10, 365))
    for period, times in ((10, early), (365, late)):
        error = times.std(ddof=1) / np.sqrt(len(times))
        print(f"period {period:3}: {times.mean() * 1000:.0f} ±{error * 1000:.0f} ms of CPU")
    print(f"ratio {late.mean() / early.mean():.2f}, without the start of a process")


def million(root):
    lock(root, sample=0.05)
    file = write(root / "day.jsonl", rows(0, 1_000_000))
    used = kijun(root, "monitor", file)
    print(f"{file.stat().st_size / 1e6:,.0f} MB read in {used.cpu:.0f} s of CPU")
    print(f"peak memory {used.mebibytes * 2**20 / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["year", "million"])
    table = {"year": year, "million": million}[parser.parse_args().table]
    with tempfile.TemporaryDirectory() as folder:
        table(Path(folder))
