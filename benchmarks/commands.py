"""How long each command takes, through the command line, Python and the web app.

    python -m benchmarks.commands 100 10000 100000

Each size gets a synthetic project, whose judges and system are functions that cost nothing. A
command's figure is a whole process, start-up included. Python's methods and the pages are called in
this process, on a copy of the project. All are CPU seconds.

Left out are the commands that need a model, git or another tool's file (`improve`, `ci` and
`add export`), and `demo` and `add cases`, whose work does not follow the size.
"""

import argparse
import os
import re
import shutil
import tempfile
import time
from contextlib import chdir, redirect_stderr
from io import StringIO
from pathlib import Path

import numpy as np
import polars as pl
from starlette.testclient import TestClient

import kijun
from benchmarks import process
from benchmarks.web import answers
from kijun.core.workspace import Workspace
from kijun.web.app import create_app
from kijun.web.site import Site

GOLDEN = 300  # labelled outputs, whatever the size
CONFIG = """
slices = ["language", "risk"]
criteria.correct.question = "Is the answer correct?"
judges.correct = { call = "marks:judge", sees = ["output"] }
systems.shop.call = "marks:system"
checks.short = { type = "max_length", chars = 2000 }
gate.correct = { max_drop = 0.05, high_risk = { risk = ["high"] } }
privacy.names = "keep"
monitor.sample = 1.0
"""
FUNCTIONS = """
def judge(output):
    return "good=true" in output

def system(input):
    return "good=true " + input
"""
# Each command line, in an order that works, and the same in Python.
COMMANDS = {
    "add outputs old.jsonl --run old": lambda p: p.add_outputs("old.jsonl", "old"),
    "add outputs new.jsonl --run new": lambda p: p.add_outputs("new.jsonl", "new"),
    "add outputs golden.jsonl --run golden": lambda p: p.add_outputs("golden.jsonl", "golden"),
    "add labels truth.jsonl --run golden": lambda p: p.add_labels("truth.jsonl", "golden"),
    "generate cases.jsonl --system shop --run made": lambda p: p.generate(
        "cases.jsonl", system="shop", run="made"
    ),
    "score old": lambda p: p.score("old"),
    "score new": lambda p: p.score("new"),
    "calibrate": lambda p: p.calibrate(),
    "choose": lambda p: p.choose(),
    "probe": lambda p: p.probe(),
    "compare old new": lambda p: p.compare("old", "new"),
    "rank old new": lambda p: p.rank("old", "new"),
    "lock --baseline old.jsonl": lambda p: p.lock("old.jsonl"),
    "gate new.jsonl --bundle gate.json": lambda p: p.gate("new.jsonl", bundle="gate.json"),
    "gate --replay gate.json": lambda _: kijun.replay("gate.json"),
    "approve gate.json --name admin-1 --reason read": lambda _: kijun.approve(
        "gate.json", name="admin-1", reason="read"
    ),
    "monitor traffic.jsonl": lambda p: p.monitor("traffic.jsonl"),
    "sheet old sheet.csv": lambda p: p.sheet("old", "sheet.csv"),
    "add labels sample.jsonl --run old --sample random": lambda p: p.add_labels(
        "sample.jsonl", "old", sample="random"
    ),
    "estimate old": lambda p: p.estimate("old"),
    "add verdicts verdicts.jsonl --run new": lambda p: p.add_verdicts("verdicts.jsonl", "new"),
    "export old --output old.csv": lambda p: p.export("old", "old.csv"),
    "trace old case-1": lambda p: p.trace("old", "case-1"),
    "token add rater-1 --role rater": lambda p: p.add_token("rater-1", "rater"),
    "token list": lambda p: p.list_tokens(),
    "token revoke rater-1": lambda p: p.revoke_token("rater-1"),
    "db verify": lambda p: p.db_verify(),
    "db migrate": lambda p: p.db_migrate(),
    "db export store.jsonl": lambda p: p.db_export("store.jsonl"),
    "db purge --run made": lambda p: p.db_purge(run="made"),
    "criteria": lambda _: kijun.criteria(),
}
# These run in the project's folder `empty`, which is no project until the first of them.
IN_A_NEW_FOLDER = {
    "init --from ../old.jsonl": lambda _: kijun.init(source="../old.jsonl"),
    "db import ../store.jsonl": lambda _: kijun.open().db_import("../store.jsonl"),
}
PAGES = (
    "/",
    "/runs",
    "/runs/1",
    "/runs/1/results.csv",
    "/outputs/1?criterion=correct",
    "/label",
    "/label/next?criterion=correct&queue=random&run=1",
    "/label/progress?criterion=correct",
    "/settle?criterion=correct",
    "/judges",
    "/judge?name=correct&criterion=correct",
    "/releases",
    "/releases/{release}",
    "/production",
    "/people",
)


def write_project(folder, size):
    """The candidate rewords every answer, and newly fails one case of high risk."""
    rng = np.random.default_rng(0)
    good, known = rng.random(size) < 0.8, rng.random(GOLDEN) < 0.8
    good[0] = True
    old, golden = answers(good), answers(known, "golden")
    new = answers(good & (np.arange(size) > 0)).with_columns(pl.col("output") + "Goodbye.")
    labels = old.select("id", label=pl.Series(good))
    tables = {
        "old": old,
        "new": new,
        "cases": old.drop("output"),
        "golden": golden,
        "truth": golden.select("id", label=pl.Series(known)),
        "sample": labels.sample(min(size, 100), seed=0),
        "verdicts": labels.with_columns(judge=pl.lit("recorded")),
        "traffic": answers(rng.random(size) < 0.8, "chat"),
    }
    (folder / "empty").mkdir(parents=True)
    (folder / "kijun.toml").write_text(CONFIG)
    (folder / "marks.py").write_text(FUNCTIONS)
    for name, table in tables.items():
        table.write_ndjson(folder / f"{name}.jsonl")


def cpu(work, *args):
    began = time.process_time()
    work(*args)
    return time.process_time() - began


def time_commands(typed, called):
    project = kijun.open(called)
    print(f"{'':56}{'command':>8}{'Python':>8}")
    for inside, commands in (".", COMMANDS), ("empty", IN_A_NEW_FOLDER):
        for line, call in commands.items():
            used = process.kijun(typed / inside, *line.split(), exits=(0, 1, 3, 4))
            with chdir(called / inside), redirect_stderr(StringIO()):
                seconds = cpu(call, project)
            print(f"{line:56}{used.cpu:8.2f}{seconds:8.2f}", flush=True)


def time_pages(folder):
    site = Site(Workspace.find(folder), "http://127.0.0.1", None)
    client = TestClient(create_app(site), site.url)
    client.get(site.link)
    client.post("/welcome", data={"name": "admin-1"})
    release = re.search(r"/releases/(\d+)", client.get("/releases").text)[1]
    print(f"{'':56}{'first':>8}{'again':>8}")
    for path in (page.format(release=release) for page in PAGES):
        first, again = (cpu(lambda p: client.get(p).raise_for_status(), path) for _ in range(2))
        print(f"{path:56}{first:8.2f}{again:8.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sizes", type=int, nargs="*", default=[100, 10_000, 100_000])
    os.environ.pop("KIJUN_STORE", None)  # never a team's own database
    for size in parser.parse_args().sizes:
        print(f"\n{size:,} outputs; load {os.getloadavg()[0]:.1f}")
        with tempfile.TemporaryDirectory() as scratch:
            typed, called = Path(scratch, "typed"), Path(scratch, "called")
            write_project(typed, size)
            shutil.copytree(typed, called)
            time_commands(typed, called)
            time_pages(called)


if __name__ == "__main__":
    main()
