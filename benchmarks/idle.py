"""How busy each command keeps its connections, under a hosted model's long-tailed latency.

    python -m benchmarks.idle [PATTERN...] [--compare]

Each job is a whole process against a local server. Every judge, and the system, has a pool of
connections. A pool's share is the time that they spent on calls, out of the command's whole time.
The share in brackets is out of the time from the command's first call to its last reply.

Jobs mostly wait, so a few run side by side, and no two start up together.
"""

import argparse
import asyncio
import json
import random
import shutil
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import redirect_stderr
from fnmatch import fnmatch
from io import StringIO
from pathlib import Path
from typing import NamedTuple

from aiohttp import web

import kijun

LATENCY, SIGMA, CONCURRENCY = 0.5, 0.8, 32  # the median in seconds, of a lognormal
APART = 3  # seconds between the starts of jobs
CONFIG = """
monitor.sample = 1.0
privacy.names = "keep"
criteria.right.question = "Is the answer right?"
criteria.kind.question = "Is the answer kind?"
systems.shop = {{ url = "{url}/shop", concurrency = {connections} }}
"""
JUDGE = """
[judges.{name}]
model = "openai/judge"
criterion = "{criterion}"
base_url = "{url}/{name}"
concurrency = {concurrency}
"""


class Job(NamedTuple):
    command: str
    cases: int = 300
    labelled: int = 300
    judges: str = "right"  # `rival` has the criterion of `right`, and `observed` does not gate
    auto: bool = False  # the server then refuses calls past CONCURRENCY
    system: int = CONCURRENCY  # its connections
    sound: float = 0.8  # the chance of a new answer, where that of an old one is 0.8


LOCK, GATE, SYSTEM = "lock --baseline old.jsonl", "gate new.jsonl", "gate --system shop"
GENERATE, TWO = "generate old.jsonl --system shop --run made", "right kind"
JOBS = {
    "score": Job("score new.jsonl", 1000),
    "score-large": Job("score new.jsonl", 2000),
    "score-two": Job("score new.jsonl", 1000, judges=TWO),
    "generate": Job(GENERATE, 1000),
    "generate-large": Job(GENERATE, 2000),
    "calibrate": Job("calibrate", labelled=1000),
    "calibrate-large": Job("calibrate", labelled=2000),
    "estimate": Job("estimate golden", labelled=1000),
    "estimate-large": Job("estimate golden", labelled=2000),
    "compare": Job("compare old.jsonl new.jsonl", 500),
    "compare-large": Job("compare old.jsonl new.jsonl", 1000),
    "rank": Job("rank old.jsonl new.jsonl", 500),
    "rank-large": Job("rank old.jsonl new.jsonl", 1000),
    "monitor": Job("monitor new.jsonl", 800),
    "monitor-large": Job("monitor new.jsonl", 1800),
    "choose": Job("choose --criterion right", labelled=1000, judges="right rival"),
    "choose-large": Job("choose --criterion right", labelled=2000, judges="right rival"),
    "improve": Job("improve right", labelled=340),
    "improve-large": Job("improve right", labelled=1000),
    "probe": Job("probe"),
    "probe-large": Job("probe --size 250"),
    "probe-two": Job("probe", judges=TWO),
    "lock": Job(LOCK, 1000),
    "lock-two": Job(LOCK, judges=TWO),
    "lock-system": Job("lock --system shop --cases old.jsonl --trials 3", 500),
    "gate": Job(GATE, 500),
    "gate-large": Job(GATE, 3000),
    "gate-two": Job(GATE, 1000, judges=TWO),
    "gate-observed": Job(GATE, 1000, judges="right observed"),
    "gate-capped": Job(f"{GATE} --max-calls 5000", 1000),
    "gate-auto": Job(GATE, 1000, auto=True),
    "gate-system": Job(SYSTEM, 1000),
    "gate-system-drop": Job(SYSTEM, 1000, sound=0.2),
    "gate-system-trials": Job(f"{SYSTEM} --max-trials 4", 400, sound=0.74),
    "gate-system-narrow": Job(f"{SYSTEM} --max-trials 3", 400, system=16, sound=0.74),
    "gate-system-two": Job(f"{SYSTEM} --max-trials 3", 400, judges=TWO, sound=0.74),
}


class Server:
    """Judges that pass the answers marked as sound, and a system that writes such answers."""

    def __init__(self, job):
        self.job, self.running = job, Counter()
        self.begin(slow=False)

    def begin(self, slow):
        self.slow, self.random = slow, random.Random(0)
        self.calls, self.trials = defaultdict(list), Counter()

    async def start(self):
        app = web.Application()
        app.router.add_post("/{pool}/chat/completions", self.judge)
        app.router.add_post("/shop", self.shop)
        self.site = web.AppRunner(app, handler_cancellation=True)
        await self.site.setup()
        await web.TCPSite(self.site, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{self.site.addresses[0][1]}"

    async def wait(self, pool):
        began = time.monotonic()
        self.running[pool] += 1
        try:
            await asyncio.sleep(self.slow * LATENCY * self.random.lognormvariate(0, SIGMA))
        finally:
            self.running[pool] -= 1
            self.calls[pool].append((began, time.monotonic()))

    async def judge(self, request):
        pool, text = request.match_info["pool"], await request.text()
        if self.job.auto and self.slow and self.running[pool] >= CONCURRENCY:
            return web.json_response({"error": {"message": "Too many requests."}}, status=429)
        reply = {"reason": "As marked.", "verdict": "pass" if "XSOUND" in text else "fail"}
        if "people_verdict" in text:  # `improve` asks for a rubric
            reply = {"rubric": f"Rubric {len(self.calls[pool])}.", "examples": []}
        await self.wait(pool)
        return web.json_response({"choices": [{"message": {"content": json.dumps(reply)}}]})

    async def shop(self, request):
        case = int((await request.json())["input"].split()[1])
        self.trials[case] += 1
        output = answer(case, self.trials[case], self.job.sound)
        await self.wait("shop")
        return web.json_response({"output": output})


def answer(case, trial=0, chance=0.8):
    """Four in five are sound. Each trial rewords it, and has a fresh chance in half the cases."""
    luck = random.Random(f"{case} {trial if case % 2 else 0}").random()
    mark = "XSOUND" if luck < (chance if case % 2 else 0.8) else "XWRONG"
    return f"{mark} is answer {trial}. Order {case + 100} ships in 3 days. It is not late."


def prepare(folder, job, url):
    """Write a project, and make it ready for the job's command."""
    config = CONFIG.format(url=url, connections=job.system)
    concurrency = '"auto"' if job.auto else CONCURRENCY
    for name in job.judges.split():
        criterion = "right" if name in ("right", "rival") else "kind"
        config += JUDGE.format(name=name, criterion=criterion, url=url, concurrency=concurrency)
        config += f"[gate.{name}]\n" if name == criterion else ""
    folder.mkdir()
    (folder / "kijun.toml").write_text(config)

    def rows(cases, trial=0):
        return [
            {"id": n, "input": f"Question {n} please", "output": answer(n, trial)} for n in cases
        ]

    for trial, name in enumerate(["old.jsonl", "new.jsonl"]):
        (folder / name).write_text("\n".join(map(json.dumps, rows(range(job.cases), trial))))
    project, golden = kijun.open(folder), rows(range(job.cases, job.cases + job.labelled))
    errs = job.command.startswith("improve")  # or there would be nothing to improve
    labels = [
        {"id": row["id"], "criterion": name, "label": ("XSOUND" in row["output"]) != disputed}
        for row in golden
        for name in TWO.split()
        for disputed in [errs and row["id"] % 10 == 0]
    ]
    with redirect_stderr(StringIO()):
        project.add_outputs(golden, "golden")
        project.add_labels(labels, "golden", sample="random")
        if job.command.startswith(("gate", "monitor")):
            assert project.lock(folder / "old.jsonl").files


async def measure(folder, job, server, ask_ahead, turn):
    """The table's cells for one run of the job, in a copy of its project."""
    copy = Path(shutil.copytree(folder, folder.with_suffix(f".{ask_ahead}")))
    config = copy / "kijun.toml"
    config.write_text(f"ask_ahead = {str(ask_ahead).lower()}\n{config.read_text()}")
    command = [sys.executable, "-m", "kijun", *job.command.split(), "--format", "json"]
    pipe = asyncio.subprocess.PIPE
    async with turn:
        await asyncio.sleep(APART)
    server.begin(slow=True)
    began = time.monotonic()
    process = await asyncio.create_subprocess_exec(*command, cwd=copy, stdout=pipe, stderr=pipe)
    out, errors = await process.communicate()
    seconds = time.monotonic() - began
    assert out and process.returncode != 2 and not json.loads(out)["cut_short"], (job, errors)
    starts, ends = zip(*(call for calls in server.calls.values() for call in calls), strict=True)
    counts, shares = [], []
    for pool, calls in sorted(server.calls.items()):
        busy = sum(end - start for start, end in calls)
        busy /= job.system if pool == "shop" else CONCURRENCY
        name = f"{pool} " if len(server.calls) > 1 else ""
        counts.append(f"{name}{len(calls):,}")
        shares.append(f"{name}{busy / seconds:.0%} ({busy / (max(ends) - min(starts)):.0%})")
    return [", ".join(counts), f"{seconds:.0f}", ", ".join(shares)]


async def main(patterns, compare, together):
    jobs = {name: job for name, job in JOBS.items() if any(fnmatch(name, p) for p in patterns)}
    servers = {name: Server(job) for name, job in jobs.items()}
    places, turn = asyncio.Semaphore(together), asyncio.Lock()

    async def row(name):
        cells = []
        async with places:
            for ask_ahead in [True, False] if compare else [True]:
                cells += await measure(Path(root, name), jobs[name], servers[name], ask_ahead, turn)
        await servers[name].site.cleanup()
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

    with tempfile.TemporaryDirectory() as root:
        for name, job in jobs.items():
            await asyncio.to_thread(prepare, Path(root, name), job, await servers[name].start())
        without = " Not asking ahead: calls | Seconds | Busy |" if compare else ""
        print(f"| Job | Calls | Seconds | Busy |{without}", flush=True)
        await asyncio.gather(*map(row, jobs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("patterns", nargs="*", default=["*"], help=f"of {', '.join(JOBS)}")
    parser.add_argument("--compare", action="store_true", help="also run with ask_ahead = false")
    parser.add_argument("--together", type=int, default=4, help="how many jobs run at once")
    asyncio.run(main(**vars(parser.parse_args())))
