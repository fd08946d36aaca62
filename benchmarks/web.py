"""How long `kijun serve` takes to answer, with 100,000 outputs and 500,000 ratings in its store.

    python -m benchmarks.web [--labels 20000] [--keep FOLDER]

It builds a synthetic project, starts the real server and times requests over loopback. Labels come
with no pause for reading, so the judges' figures are always being worked out again meanwhile.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import httpx2
import numpy as np
import polars as pl

from benchmarks import process

OUTPUTS, RATINGS = 100_000, 500_000
CONFIG = """
slices = ["language", "risk"]
criteria.correct.question = "Is the answer correct?"
judges.correct = { call = "marks:judge", sees = ["output"] }
gate.correct.high_risk = { risk = ["high"] }
privacy.names = "keep"
monitor.sample = 1.0
"""
QUEUES = ("random", "informative", "production")
PAGES = {
    "overview": "/",
    "choose a queue": "/label",
    "settle": "/settle?criterion=correct&view=judge&judge=recorded-0",
    "one output": "/outputs/50000?criterion=correct",
    "judges": "/judges",
    "one judge": "/judge?name=correct&criterion=correct",
    "a confusion cell": "/settle?criterion=correct&view=cell&judge=correct&human=pass&said=pass",
    "releases": "/releases",
    "one release": "/releases/{held}",
    "a case to review": "/releases/{held}/1",
    "production": "/production",
    "a run's last page": "/runs/2?page=2000",
    "team": "/people",
}


def kijun(folder, *args):
    """A decision of any kind will do: the pages only need something to show."""
    process.kijun(folder, *args, exits=(0, 1, 3, 4))


def answers(good, prefix="case"):
    n = pl.int_range(pl.len())
    return pl.DataFrame({"good": good}).select(
        id=pl.format(prefix + "-{}", n),
        input=pl.format("Question {}?", n),
        output=pl.format("good={} {} " + "and then some more words. " * 12, "good", n),
        language=pl.when(n % 3 == 0).then(pl.lit("ja")).otherwise(pl.lit("en")),
        risk=pl.when(n % 50 == 0).then(pl.lit("high")).otherwise(pl.lit("low")),
    )


def build(folder, labels):
    def saved(name, frame):
        frame.write_parquet(folder / f"{name}.parquet")
        return f"{name}.parquet"

    rng = np.random.default_rng(0)
    (folder / "kijun.toml").write_text(CONFIG)
    (folder / "marks.py").write_text("def judge(output):\n    return 'good=true' in output\n")
    good = rng.random(OUTPUTS) < 0.8
    golden, everything = answers(good[:300], "golden"), answers(good)
    kijun(folder, "add", "outputs", saved("golden", golden), "--run", "golden")
    truth = golden.select("id", label=pl.Series(good[:300]))
    kijun(folder, "add", "labels", saved("truth", truth), "--run", "golden")
    kijun(folder, "add", "outputs", saved("all", everything), "--run", "all")
    kijun(folder, "lock", "--baseline", saved("baseline", everything.head(2000)))
    candidate = answers(good[:2000] & ~np.isin(np.arange(2000), [0, 50, 100]))
    kijun(folder, "gate", saved("candidate", candidate))
    for day in range(1, 6):
        traffic = saved("traffic", answers(rng.random(500) < 0.8, f"day-{day}"))
        kijun(folder, "monitor", traffic, "--at", f"2026-12-{day:02}")
    kijun(folder, "score", "all")

    def rated(kind, name, size, wrong):
        label = pl.Series(good[:size] ^ (rng.random(size) < wrong))
        return everything.head(size).select("id", pl.lit(name).alias(kind), label=label)

    people = [rated("rater", "rater-1", labels * 4 // 5, 0.02)]
    people.append(rated("rater", "rater-2", labels // 5, 0.05))
    kijun(folder, "add", "labels", saved("labels", pl.concat(people)), "--run", "all")
    sizes = np.diff([*range(0, RATINGS - OUTPUTS - labels, OUTPUTS), RATINGS - OUTPUTS - labels])
    verdicts = pl.concat(rated("judge", f"recorded-{i}", n, 0.1) for i, n in enumerate(sizes))
    kijun(folder, "add", "verdicts", saved("verdicts", verdicts), "--run", "all")


def measure(client, rounds):
    took = defaultdict(list)
    held = re.search(r"/releases/(\d+)", client.get("/releases").text)[1]

    def timed(name, method, path, **options):
        began = time.perf_counter()
        page = client.request(method, path, **options).raise_for_status().text
        took[name].append(1000 * (time.perf_counter() - began))
        return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page))

    for _ in range(rounds):
        for queue in QUEUES:
            query = {"criterion": "correct", "queue": queue, "run": 2}
            form = timed(f"open the {queue} queue", "GET", "/label/next", params=query)
            timed(
                f"label, then next: {queue}", "POST", "/label/next", data=form | {"label": "pass"}
            )
            timed("the progress, fetched after", "GET", "/label/progress?criterion=correct")
        for name, path in PAGES.items():
            timed(name, "GET", path.format(held=held))
    return took


def serve(folder, rounds):
    command = [sys.executable, "-m", "kijun", "serve", "--port", "0"]
    began = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            link = next(line.strip() for line in server.stdout if "?token=" in line)
            print(f"Ready in {time.perf_counter() - began:.1f} s; load {os.getloadavg()[0]:.1f}.")
            address = link.partition("/?")[0]
            options = {"follow_redirects": True, "trust_env": False, "timeout": 60}
            with httpx2.Client(base_url=address, **options) as client:
                client.get(link)
                client.post("/welcome", data={"name": "rater-3"})
                return measure(client, rounds)
        finally:
            server.terminate()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--labels", type=int, default=20_000, help="of the ratings, by people")
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--keep", type=Path, help="build the project here, or reuse it")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / "verdicts.parquet").exists():
            build(folder, options.labels)
        took = serve(folder, options.rounds)
    print(f"{'milliseconds':32}{'median':>8}{'90%':>8}{'slowest':>8}")
    for name, times in took.items():
        print(f"{name:32}" + "".join(f"{t:8.0f}" for t in np.percentile(times, [50, 90, 100])))


if __name__ == "__main__":
    main()
