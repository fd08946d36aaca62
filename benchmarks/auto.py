"""`concurrency = "auto"` against servers whose limits it is not told.

python -m benchmarks.auto           # two hidden limits: about a minute
python -m benchmarks.auto llama     # a four-slot llama.cpp: needs `. .ci/llama`
"""

import argparse
import asyncio
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from aiohttp import web

LATENCY = 0.5  # the median, in seconds, of a lognormal with sigma 0.8
SLOTS, RATE = 48, 60  # calls at once, and calls a second
VERDICT = json.dumps({"reason": "Fine.", "verdict": "pass"})
CONFIG = """\
[criteria.good]
question = "Is the answer right?"

[judges.good]
model = "openai/judge"
base_url = "{url}"
concurrency = "auto"
"""


async def score(url, outputs, more=""):
    """The report of `kijun score`, and its warnings."""
    with tempfile.TemporaryDirectory() as folder:
        rows = (json.dumps({"id": n, "output": f"The answer is {n}."}) for n in range(outputs))
        Path(folder, "a.jsonl").write_text("\n".join(rows))
        Path(folder, "kijun.toml").write_text(CONFIG.format(url=url) + more)
        command = [sys.executable, "-m", "kijun", "score", "a.jsonl", "--format", "json"]
        done = await asyncio.to_thread(
            subprocess.run, command, cwd=folder, capture_output=True, text=True
        )
    return json.loads(done.stdout or "{}"), done.stderr


class Limited:
    """Answers 429, with no hint, past `SLOTS` calls at once or past `RATE` calls a second."""

    def __init__(self, by_rate):
        self.by_rate, self.random = by_rate, random.Random(0)
        self.running, self.allowance, self.looked = 0, RATE, time.monotonic()
        self.accepted = []  # when each call began, and how long it took

    async def answer(self, request):
        await request.read()
        now = time.monotonic()
        self.allowance, self.looked = min(RATE, self.allowance + RATE * (now - self.looked)), now
        if self.allowance < 1 if self.by_rate else self.running >= SLOTS:
            return web.json_response({"error": {"message": "Slow down."}}, status=429)
        self.allowance -= 1
        self.running += 1
        await asyncio.sleep(LATENCY * self.random.lognormvariate(0, 0.8))
        self.running -= 1
        self.accepted.append((now, time.monotonic() - now))
        return web.json_response({"choices": [{"message": {"content": VERDICT}}]})

    def share(self, skip):
        """Of the limit, from `skip` seconds after the first call until the last one began."""
        start, end = min(self.accepted)[0] + skip, max(self.accepted)[0]
        if self.by_rate:
            return sum(began >= start for began, _ in self.accepted) / RATE / (end - start)
        busy = (min(began + took, end) - max(began, start) for began, took in self.accepted)
        return sum(max(0, seconds) for seconds in busy) / SLOTS / (end - start)


async def hidden(name, by_rate, outputs=4000):
    server, app = Limited(by_rate), web.Application()
    app.router.add_post("/chat/completions", server.answer)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    report, _ = await score(f"http://127.0.0.1:{runner.addresses[0][1]}", outputs)
    await runner.cleanup()
    print(
        f"{name}: {server.share(0):.0%} of the limit, {server.share(20):.0%} after the first 20 s; "
        f"{len(server.accepted):,} of {outputs:,} answered in {report['calls']:,} calls"
    )


async def llama(outputs=32):
    command = [os.environ["LLAMA_SERVER"], "-m", os.environ["LLAMA_MODEL"], "--host", "127.0.0.1"]
    command += ["--port", "0", "-c", "2048", "-t", "1", "-np", "4"]
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stderr=log) as server:
        try:
            while not (
                url := re.search(rb"listening on (http://[\d.:]+)", Path(log.name).read_bytes())
            ):
                if server.poll() is not None:
                    sys.exit("llama.cpp did not start.")
                await asyncio.sleep(0.1)
            more, began = "retries = 0\nparams = { max_tokens = 8 }\n", time.monotonic()
            report, warnings = await score(f"{url[1].decode()}/v1", outputs, more)
            late = "some" if "no reply within" in warnings else "none"
            print(f"{report['calls']} calls in {time.monotonic() - began:.0f} s; {late} timed out")
        finally:
            server.kill()


async def both():
    await asyncio.gather(hidden(f"{SLOTS} at once", False), hidden(f"{RATE} a second", True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["hidden", "llama"], default="hidden")
    asyncio.run(llama() if parser.parse_args().part == "llama" else both())
