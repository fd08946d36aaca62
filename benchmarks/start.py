"""Small commands on the demo, where start-up is most of the time, beside an earlier commit's.

    python -m benchmarks.start b49a9a5    # about two minutes

That commit is installed with today's libraries, in an environment of its own. The two take turns,
each on a fresh copy of its own demo. No command here has a call left to make.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import process

COMMANDS = (
    "add outputs data/sample.jsonl --run again",
    "add labels data/labels.jsonl --run sample",
    "sheet releases/cheaper.jsonl sheet.csv",
    "score sample",
    "trace sample en-returns-01",
    "calibrate",
    "compare releases/current.jsonl releases/current.jsonl",
    "estimate sample",
    "gate --replay bundle.json",
    "db verify",
    "db export all.jsonl",
)
ANY_DECISION = (0, 1, 3, 4, 5)


def install(commit):
    """The Python of an environment that holds Kijun as it was at `commit`."""
    folder, checkout = Path(tempfile.gettempdir(), "kijun-peers", commit), Path.cwd()
    if not folder.exists():
        subprocess.run(["uv", "venv", "-q", "--python", sys.executable, folder], check=True)
    export = ["uv", "export", "-q", "--frozen", "--no-emit-project", "--no-hashes"]
    pip = ["uv", "pip", "install", "-q", "--compile-bytecode", "--python", folder, "-c", "-"]
    wanted = f"kijun @ git+{checkout.as_uri()}@{commit}"
    subprocess.run([*pip, wanted], input=subprocess.check_output(export), check=True, cwd=folder)
    return folder / "bin/python"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("commit")
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    pythons = {"then": install(options.commit), "now": sys.executable}
    with tempfile.TemporaryDirectory() as scratch:

        def used(version, command):
            copy = shutil.copytree(Path(scratch, version), Path(tempfile.mkdtemp(dir=scratch), "d"))
            return run(version, copy, command)

        def run(version, folder, command):
            python = pythons[version]
            return process.kijun(folder, *command.split(), exits=ANY_DECISION, python=python)

        for version in pythons:
            run(version, scratch, f"demo {version}")
            run(version, Path(scratch, version), "gate releases/cheaper.jsonl --bundle bundle.json")
        print(f"| Command | Seconds at {options.commit} | Now | Ratio | Ratio of CPU |")
        for command in COMMANDS:
            turns = [[used(v, command) for v in pythons] for _ in range(options.repeats)]
            then, now = (median(runs) for runs in zip(*turns, strict=True))
            print(
                f"| `{command}` | {then.seconds:.2f} | {now.seconds:.2f} "
                f"| {now.seconds / then.seconds:.2f} | {now.cpu / then.cpu:.2f} |",
                flush=True,
            )


def median(runs):
    return process.Used(*map(statistics.median, zip(*runs, strict=True)))


if __name__ == "__main__":
    main()
