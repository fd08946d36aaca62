"""How long a run's page and `kijun export` take on 100,000 outputs.

    python -m benchmarks.results

The run is synthetic, with a recorded judge, one check and two slices. Pages are called in this
process. Each export is the whole command, from its start.
"""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from starlette.testclient import TestClient

from benchmarks.web import OUTPUTS, answers, kijun
from kijun.core.workspace import Workspace
from kijun.files.results import FORMATS
from kijun.web.app import create_app
from kijun.web.site import Site

CONFIG = """
slices = ["language", "risk"]
criteria.correct.question = "Is the answer correct?"
checks.short = { type = "max_length", chars = 328 }
"""
PAGES = {
    "the first page": "",
    "by verdict and slice": "verdict:correct=fail&slice:language=ja",
    "by check, page 100": "check=short&page=100",
    "the first search": "q=question+77",
    "a later search": "q=question+88&verdict:correct=pass",
}


def timed(name, work, *args):
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    work(*args)
    print(f"{name:24}{time.perf_counter() - wall:8.2f}{sum(os.times()[:4]) - cpu:8.2f}", flush=True)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "kijun.toml").write_text(CONFIG)
        good = pl.Series(np.random.default_rng(0).random(OUTPUTS) < 0.8)
        outputs = answers(good)
        outputs.write_parquet(folder / "a.parquet")
        reason = pl.format("It matches the policy on {}.", "id")
        verdicts = outputs.select("id", judge=pl.lit("correct"), label=good, reason=reason)
        verdicts.write_parquet(folder / "v.parquet")
        kijun(folder, "add", "outputs", "a.parquet", "--run", "all")
        kijun(folder, "add", "verdicts", "v.parquet", "--run", "all")

        print(f"{f'seconds; load {os.getloadavg()[0]:.1f}':24}{'wall':>8}{'CPU':>8}")
        site = Site(Workspace.find(folder), "http://127.0.0.1", None)
        client = TestClient(create_app(site), site.url)
        client.get(site.link)
        client.post("/welcome", data={"name": "admin-1"})
        for name, query in PAGES.items():
            timed(name, lambda q: client.get(f"/runs/1?{q}").raise_for_status(), query)
        for format in FORMATS:
            timed(f"export {format}", kijun, folder, "export", "all", "--output", f"r.{format}")


if __name__ == "__main__":
    main()
