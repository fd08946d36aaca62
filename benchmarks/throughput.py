"""`kijun score` beside tuned peers and a bare SDK loop: whole processes, one local server.

    python -m benchmarks.throughput            # everything: about eight minutes
    python -m benchmarks.throughput speed --outputs 2000 --tools kijun bare

To keep it short, the peers run once on the large job, and Inspect on a tenth of the outputs.

Linux only. Each tool is installed into an environment of its own. The runs themselves happen in a
network namespace that has only loopback, with the peers' telemetry switched off.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from benchmarks.process import install, install_kijun, python_of

SCRIPTS = Path(__file__).parent / "peers"
PEERS = {
    "phoenix": ["arize-phoenix-evals==3.9.4", "pandas"],
    "deepeval": ["deepeval==4.3.1"],
    "inspect": ["inspect-ai==0.3.299"],
}
QUIET = {"DEEPEVAL_TELEMETRY_OPT_OUT": "1", "PHOENIX_TELEMETRY_ENABLED": "false"}
CONCURRENCY = 64
LATENCY = 0.2  # seconds
PARTS = ("small", "speed", "latency", "memory")

CONFIG = """\
[criteria.faithful]
question = "Is every claim in the output supported by the context?"

[judges.faithful]
model = "openai/judge"
base_url = "{url}"
concurrency = {concurrency}
"""


@dataclass
class Timing:
    seconds: float
    rate: float  # judgments a second
    cpu: float  # milliseconds a judgment
    megabytes: float
    stored: float  # kilobytes a judgment, left in the tool's folder


def main():
    options = parse_options()
    if not options.isolated:
        install_kijun()
        for peer in PEERS.keys() & options.tools:
            install(peer, *PEERS[peer], f"openai[aiohttp]=={version('openai')}")
        again = [sys.executable, "-m", "benchmarks.throughput", *sys.argv[1:], "--isolated"]
        sys.exit(subprocess.run(["unshare", "--map-root-user", "--net", *again]).returncode)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    size, parts = options.outputs, options.parts or PARTS
    if "small" in parts:
        compare([(tool, 100) for tool in options.tools] * 5, latency=0)
    if "speed" in parts:
        runs = [(tool, size // 10 if tool == "inspect" else size) for tool in options.tools]
        own = [("kijun", size)]
        compare([*runs[:3], *own, *runs[3:], *own], latency=0)
    if "latency" in parts:
        compare([("kijun", size // 2), ("kijun", size)], LATENCY)
    if "memory" in parts:
        compare([("kijun", size * 10)], latency=0)


def parse_options():
    tools = ["kijun", "bare", *PEERS]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--outputs", type=int, default=20_000)
    parser.add_argument("--tools", nargs="+", choices=tools, default=tools)
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    return options


def compare(runs, latency):
    """Each of `runs` is a tool and a number of outputs. Kijun's repeats lie among the peers'."""
    timings = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch, server(latency) as port:
        sizes = {size for _, size in runs}
        files = {size: write_outputs(Path(scratch, f"{size}.jsonl"), size) for size in sizes}
        for tool, size in runs:
            url = f"http://127.0.0.1:{port}/{tool}/v1"
            timings[tool, size].append(measure(tool, files[size], size, url))
    show(timings, latency)


@contextmanager
def server(latency):
    command = [sys.executable, SCRIPTS / "server.py", str(latency)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield int(process.stdout.readline())
        finally:
            process.kill()


def write_outputs(path, size):
    """1.5 KB of text in each."""
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 8))) for _ in range(5000)]
    with path.open("w") as file:
        for number in range(size):
            lengths = {"input": 20, "context": 150, "output": 80}
            texts = {name: " ".join(rng.choices(words, k=k)) for name, k in lengths.items()}
            print(json.dumps({"id": str(number), **texts}), file=file)
    return path


def measure(tool, outputs, size, url):
    """One whole process in an empty folder. Kijun's includes reading and storing the file."""
    python = python_of(tool if tool in PEERS else "kijun")
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as errors:
        if tool == "kijun":
            Path(folder, "kijun.toml").write_text(CONFIG.format(url=url, concurrency=CONCURRENCY))
            command = [python, "-m", "kijun", "score", outputs, "--format", "json"]
        else:
            command = [python, SCRIPTS / f"run_{tool}.py", outputs, url, str(CONCURRENCY)]
        environment = {"PATH": os.environ["PATH"], "HOME": folder, **QUIET}
        began = time.perf_counter()
        with subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=errors, text=True
        ) as process:
            printed = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - began
        if status or verdicts(tool, printed) != size:
            errors.seek(0)
            sys.exit(f"{tool} did not judge every output:\n{printed[-500:]}{errors.read()[-3000:]}")
        stored = sum(path.stat().st_size for path in Path(folder).rglob("*")) / 1000 / size
    cpu = (usage.ru_utime + usage.ru_stime) * 1000 / size
    return Timing(wall, size / wall, cpu, usage.ru_maxrss / 1024, stored)


def verdicts(tool, printed):
    if tool == "kijun":
        return json.loads(printed)["judges"]["faithful"]["pass_rate"]["n"]
    return int(printed.split()[-1])


def show(timings, latency):
    print(f"\n{latency * 1000:g} ms latency, concurrency {CONCURRENCY}\n")
    print("| Tool | Outputs | Seconds | A second | CPU ms each | Peak MB | KB stored each |")
    for (tool, size), runs in timings.items():
        rate = statistics.median(run.rate for run in runs)
        ceiling = f" ({rate * latency / CONCURRENCY:.1%} of the ceiling)" if latency else ""
        print(
            f"| {tool} | {size:,} | {spread([run.seconds for run in runs])} "
            f"| {rate:,.0f}{ceiling} | {spread([run.cpu for run in runs])} "
            f"| {max(run.megabytes for run in runs):.0f} | {runs[0].stored:.1f} |"
        )
    own = [run for (tool, _), runs in timings.items() if tool == "kijun" for run in runs]
    peers = [run for (tool, _), runs in timings.items() if tool in PEERS for run in runs]
    if own and peers:
        fastest, leanest = max(run.rate for run in peers), min(run.cpu for run in peers)
        print(f"\nKijun's speed over the fastest peer's: {spread([r.rate / fastest for r in own])}")
        print(f"Kijun's CPU over the leanest peer's:   {spread([r.cpu / leanest for r in own])}")
    sys.stdout.flush()


def spread(values):
    """The median, and the range over the repeats."""
    extremes = f" ({min(values):.2f}-{max(values):.2f})" if len(values) > 1 else ""
    return f"{statistics.median(values):.2f}{extremes}"


if __name__ == "__main__":
    main()
