"""`kijun score --cluster` beside plain `kijun score`: whole processes, two workers, one machine.

    python -m benchmarks.cluster               # about five minutes

Two CPU-bound judges give the speed-up. A judge that does nothing gives what each process pays for a
judgment, which is what limits a large cluster.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from distributed import LocalCluster

from benchmarks.throughput import spread, write_outputs

JUDGES = """\
def light(output):
    return sum(n * n for n in range(2_000_000)) > 0

def heavy(output):
    return sum(n * n for n in range(8_000_000)) > 0

def idle(output):
    return True
"""
CONFIG = """\
[criteria.good]
question = "Is it good?"

[judges.good]
call = "judges:{judge}"
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--outputs", type=int, default=400, help="for the lighter judge")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        there = ["--cluster", cluster.scheduler_address]
        score("idle", 100, there)  # a standing cluster has its imports behind it
        overhead(5 * options.outputs, there)
        if options.rounds:
            speed_up("light", options.outputs, options.rounds, there)
            speed_up("heavy", options.outputs // 3, options.rounds, there)


def overhead(size, there):
    """The difference between two sizes leaves out start-up."""
    print("| CPU ms a judgment, with a judge that does nothing | Command | Scheduler | Workers |")
    for title, flags, more in (("Here", [], 10 * size), ("On the cluster", there, size)):
        small, large = score("idle", 100, flags), score("idle", 100 + more, flags)
        each = [
            (large[part] - small[part]) * 1000 / more for part in ("own", "scheduler", "workers")
        ]
        shown = each if flags else each[:1]
        print(f"| {title} |", *(f"{ms:.2f} |" for ms in shown), flush=True)


def speed_up(judge, size, rounds, there):
    runs = [(score(judge, size, []), score(judge, size, there)) for _ in range(rounds)]
    print(f"\n{size:,} outputs, {runs[0][0]['own'] * 1000 / size:.0f} ms of CPU each with start-up")
    print(f"Seconds here:           {spread([here['wall'] for here, _ in runs])}")
    print(f"Seconds on the cluster: {spread([far['wall'] for _, far in runs])}")
    print(f"Speed-up:               {spread([here['wall'] / far['wall'] for here, far in runs])}")


def score(judge, size, flags):
    """The seconds that one command takes in a new project: on the clock, and of each one's CPU."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "judges.py").write_text(JUDGES)
        Path(folder, "kijun.toml").write_text(CONFIG.format(judge=judge))
        outputs = write_outputs(Path(folder, "outputs.jsonl"), size)
        command = [sys.executable, "-m", "kijun", "score", outputs, "--format", "json", *flags]
        before = clocks()
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        spent = {name: seconds - before[name] for name, seconds in clocks().items()}
    if done.returncode or json.loads(done.stdout)["judges"]["good"]["answered"] != size:
        sys.exit(f"Not every output was judged:\n{done.stderr}")
    return spent


def clocks():
    """The scheduler runs in this process, and the workers are its only living children."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    return {
        "wall": time.perf_counter(),
        "own": ended.ru_utime + ended.ru_stime,
        "scheduler": time.process_time(),
        "workers": sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children()),
    }


if __name__ == "__main__":
    main()
