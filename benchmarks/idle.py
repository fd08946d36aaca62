"""How busy each command keeps its connections, under a hosted model's long-tailed latency.

    python -m benchmarks.idle [NAME...]

Each job is a whole process, start-up included, against a local server. It is run twice: as it is,
and with a `--max-calls` too high to reach, which turns looking ahead off. The share in brackets is
counted from the first call to the last reply.
"""

import argparse
import asyncio
import json
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

from aiohttp import web

LATENCY, SIGMA, CONCURRENCY = 0.5, 0.8, 32  # the median in seconds, of a lognormal
LABELLED = 300
APART = 6  # seconds between the starts of jobs, which then share the machine
JUDGE = """
[criteria.{name}]
question = "Is the answer {name}?"

[judges.{name}]
model = "openai/judge"
base_url = "{url}"
concurrency = {concurrency}

[gate.{name}]
"""
SYSTEM = """
[systems.shop]
url = "{url}/shop"
concurrency = {concurrency}
"""
LOCK = ["lock", "--baseline", "old.jsonl"]
JOBS = {  # judges, cases, and the command
    "score": (1, 1000, ["score", "new.jsonl"]),
    "gate": (1, 1000, ["gate", "new.jsonl"]),
    "gate-large": (1, 3000, ["gate", "new.jsonl"]),
    "gate-two": (2, 1000, ["gate", "new.jsonl"]),
    "gate-system": (1, 1000, ["gate", "--system", "shop"]),
    "lock": (1, 1000, LOCK),
    "lock-two": (2, 300, LOCK),
    "probe": (1, 300, ["probe"]),
    "probe-two": (2, 300, ["probe"]),
}


class Server:
    """A judge that passes the answers marked as sound, and a system that writes such answers."""

    def __init__(self):
        self.slow, self.random, self.calls = False, random.Random(0), []

    async def wait(self):
        began = time.monotonic()
        try:
            await asyncio.sleep(self.slow * LATENCY * self.random.lognormvariate(0, SIGMA))
        finally:
            self.calls.append((began, time.monotonic()))

    async def judge(self, request):
        verdict = "pass" if "XSOUND" in await request.text() else "fail"
        await self.wait()
        content = json.dumps({"reason": "As marked.", "verdict": verdict})
        return web.json_response({"choices": [{"message": {"content": content}}]})

    async def shop(self, request):
        case = int((await request.json())["input"].split()[1])
        await self.wait()
        return web.json_response({"output": answer(case, "new", self.random)})


def answer(case, wording, chance):
    """Four in five are sound, and a new wording has a fresh chance in half of the cases."""
    redrawn = wording == "new" and case % 2
    sound = (chance if redrawn else random.Random(case)).random() < 0.8
    mark = "XSOUND" if sound else "XWRONG"
    return f"{mark} is the {wording} answer. Order {case + 100} ships in 3 days. It is not late."


def write_project(folder, url, judges, cases):
    names = ["right", "kind"][:judges]
    entries = [JUDGE.format(name=name, url=url, concurrency=CONCURRENCY) for name in names]
    system = SYSTEM.format(url=url, concurrency=CONCURRENCY)
    (folder / "kijun.toml").write_text("".join(entries) + system)
    chance = random.Random(1)
    golden = range(cases, cases + LABELLED)
    for wording, ids in {"old": range(cases), "new": range(cases), "golden": golden}.items():
        rows = [
            {"id": n, "input": f"Question {n} please", "output": answer(n, wording, chance)}
            for n in ids
        ]
        (folder / f"{wording}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    labels = (
        {"id": row["id"], "criterion": name, "label": "XSOUND" in row["output"]}
        for row in rows
        for name in names
    )
    (folder / "labels.jsonl").write_text("\n".join(map(json.dumps, labels)))


async def kijun(folder, *args):
    command = [sys.executable, "-m", "kijun", *args, "--format", "json"]
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, cwd=folder, stdout=pipe, stderr=pipe)
    out, errors = await process.communicate()
    assert out and (process.returncode == 0 or args[0] == "gate"), (args, out[:2000], errors)
    return json.loads(out)


async def prepare(folder, judges, cases, command):
    """A project that is ready for the command, and its server."""
    server, app = Server(), web.Application()
    app.router.add_post("/chat/completions", server.judge)
    app.router.add_post("/shop", server.shop)
    server.site = web.AppRunner(app, handler_cancellation=True)
    await server.site.setup()
    await web.TCPSite(server.site, "127.0.0.1", 0).start()
    folder.mkdir()
    write_project(folder, f"http://127.0.0.1:{server.site.addresses[0][1]}", judges, cases)
    await kijun(folder, "add", "outputs", "golden.jsonl", "--run", "golden")
    await kijun(folder, "add", "labels", "labels.jsonl", "--run", "golden")
    if command[0] == "gate":
        await kijun(folder, *LOCK)
    return server


async def measure(folder, server, place):
    await asyncio.sleep(place * APART)
    judges, _, command = JOBS[folder.name]
    connections, cells = CONCURRENCY * (judges + ("--system" in command)), []
    for more in (["--max-calls", str(10**9)], []):
        copy = shutil.copytree(folder, folder.with_suffix(f".{len(more)}"))
        server.slow, server.random, server.calls = True, random.Random(0), []
        began = time.monotonic()
        await kijun(copy, *command, *more)
        seconds = time.monotonic() - began
        starts, ends = zip(*server.calls, strict=True)
        busy = (sum(ends) - sum(starts)) / connections
        shares = f"{busy / seconds:.0%} ({busy / (max(ends) - min(starts)):.0%})"
        cells += [f"{len(server.calls):,}", f"{seconds:.0f}", shares]
    await server.site.cleanup()
    print(f"| {folder.name} | {' | '.join(cells)} |", flush=True)


async def main(names):
    with tempfile.TemporaryDirectory() as root:
        folders = [Path(root, name) for name in names or JOBS]
        servers = await asyncio.gather(*(prepare(f, *JOBS[f.name]) for f in folders))
        print("| Job | Calls | Seconds | Busy | Looking ahead | Seconds | Busy |", flush=True)
        await asyncio.gather(*map(measure, folders, servers, range(len(folders))))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(JOBS))
    asyncio.run(main(parser.parse_args().names))
