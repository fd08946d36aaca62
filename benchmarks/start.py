"""Small commands on the demo, where start-up is most of the time, beside an earlier commit's.

    python -m benchmarks.start b49a9a5    # about two minutes

Both are installed with today's libraries, in environments of their own. They take turns,
each on a fresh copy of its own demo. No command here has a call left to make.
"""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import process

COMMANDS = (
    "add outputs data/sample.jsonl --run again",
    "add labels data/labels.jsonl --run sample",
    "sheet sample sheet.csv",
    "score sample",
    "trace sample en-returns-01",
    "calibrate",
    "compare sample sample",
    "estimate sample",
    "gate --replay bundle.json",
    "db verify",
    "db export all.jsonl",
)
ANY_DECISION = (0, 1, 3, 4, 5)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("commit")
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    pythons = {"then": process.install_kijun(options.commit), "now": process.install_kijun()}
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
        totals = np.zeros(2)
        for command in COMMANDS:
            turns = [[used(v, command) for v in pythons] for _ in range(options.repeats)]
            then, now = (median(runs) for runs in zip(*turns, strict=True))
            print(
                f"| `{command}` | {then.seconds:.2f} | {now.seconds:.2f} "
                f"| {now.seconds / then.seconds:.2f} | {now.cpu / then.cpu:.2f} |",
                flush=True,
            )
            totals += [then.seconds, now.seconds]
        print(f"| All | {totals[0]:.2f} | {totals[1]:.2f} | {totals[1] / totals[0]:.2f} | |")


def median(runs):
    return process.Used(*map(statistics.median, zip(*runs, strict=True)))


if __name__ == "__main__":
    main()
