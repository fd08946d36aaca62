"""Whether asking ahead changes a gate's findings, where the slow replies are the failing ones.

    python -m benchmarks.slow_failures [--releases N]

Each seeded release goes through the real gate twice: with `ask_ahead = false` and no latency, and
then asking ahead, where a failing verdict, a judge's crash and a system's bad answer each take ten
times as long as the rest. The judge's nth reply on an output is the same both times.
Latency is scaled down to milliseconds, and so is the least at which Kijun asks ahead.
"""

import argparse
import asyncio
import json
import random
import shutil
import tempfile
from collections import Counter
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path

import numpy as np

import kijun
from kijun.core.runner import lookahead

CASES, LABELLED, GOOD, MAX_DROP, MAX_TRIALS = 200, 300, 0.8, 0.05, 3
MENDED = 0.12  # the chance that a release mends a case that the baseline fails
NOISE, CRASHES = 0.01, 0.002  # of the judge's replies
LATENCY, SIGMA, SLOWER = 0.001, 0.8, 10
CONFIG = f"""
criteria.right.question = "Is the answer right?"
judges.right = {{ call = "parts:judge", sees = ["output"], concurrency = 8 }}
systems.shop = {{ call = "parts:system", concurrency = 8 }}
gate.right.max_drop = {MAX_DROP}
"""
PARTS = """
from __main__ import WORLD

async def judge(output):
    return await WORLD.judge(output)

async def system(id, trial):
    return await WORLD.system(int(id.split("/")[0]), trial)
"""
KINDS = {  # the true drop, and the outcome that would be an error
    "harmless": (0, "block"),
    "a drop of max_drop": (MAX_DROP, "pass"),
}


class World:
    """A judge and a system whose replies are fixed by the release's seed."""

    def begin(self, seed, drop=0, slow=False):
        self.seed, self.drop, self.slow = seed, drop, slow
        self.asked, self.delays = Counter(), random.Random(seed)

    def answer(self, case, trial):
        broken = (self.drop + MENDED * (1 - GOOD)) / GOOD
        chance = 1 - broken if is_good(case) else MENDED
        good = random.Random(f"{self.seed} {case} {trial}").random() < chance
        return text(good, case, f"trial {trial}")

    async def system(self, case, trial):
        output = self.answer(case, trial)
        await self.wait(failing="XGOOD" not in output)
        return {"output": output, "latency_ms": 1}  # a measured one would reshuffle the cases

    async def judge(self, output):
        self.asked[output] += 1
        luck = random.Random(f"{self.seed} {output} {self.asked[output]}").random()
        passes, crashes = ("XGOOD" in output) != (luck < NOISE), luck > 1 - CRASHES
        await self.wait(failing=crashes or not passes)
        if crashes:
            raise ValueError
        return passes

    async def wait(self, failing):
        if self.slow:
            usual = LATENCY * self.delays.lognormvariate(0, SIGMA)
            await asyncio.sleep(SLOWER * usual if failing else usual)


WORLD = World()


def is_good(case):
    return case % 5 != 0


def text(good, case, wording):
    return f"{'XGOOD' if good else 'XPOOR'} is the answer to question {case}, {wording}."


def rows(outputs):
    return [{"id": case, "input": f"Question {case}?", "output": o} for case, o in outputs.items()]


def write_project(root):
    root.mkdir()
    (root / "kijun.toml").write_text(CONFIG)
    (root / "parts.py").write_text(PARTS)
    WORLD.begin("lock")
    project, golden = kijun.open(root), range(CASES, CASES + LABELLED)
    project.add_outputs(rows({c: text(is_good(c), c, "golden") for c in golden}), "golden")
    project.add_labels([{"id": c, "label": is_good(c)} for c in golden], "golden")
    locked = project.lock(rows({c: text(is_good(c), c, "as it was") for c in range(CASES)}))
    assert locked.files, locked


def gate(root, seed, drop, generated, ahead):
    shutil.rmtree(root / ".kijun")  # or it would add to the last gate's trials
    (root / "kijun.toml").write_text(f"ask_ahead = {str(ahead).lower()}{CONFIG}")
    WORLD.begin(seed, drop, slow=ahead)
    if generated:
        return kijun.open(root).gate(system="shop", max_trials=MAX_TRIALS)
    return kijun.open(root).gate(rows({case: WORLD.answer(case, 0) for case in range(CASES)}))


def findings(decision):
    """Its outcome and all its steps. A sum's last digits follow the order of the stored rows."""
    written = decision.model_dump_json(include={"outcome", "steps"})
    return json.loads(written, parse_float=lambda number: round(float(number), 9))


def compared(root, seeds, drop, error, generated):
    """The table's cells for one kind of release."""
    same, outcomes, calls = 0, [Counter(), Counter()], np.zeros((2, 2))
    for seed in seeds:
        both = [gate(root, seed, drop, generated, ahead) for ahead in (False, True)]
        same += findings(both[0]) == findings(both[1])
        calls += [[each.calls, each.system_calls] for each in both]
        for counts, each in zip(outcomes, both, strict=True):
            counts[each.outcome] += 1
    errors = " and ".join(str(counts[error]) for counts in outcomes)
    decided = " and ".join(str(counts["pass"] + counts["block"]) for counts in outcomes)
    more = [f"{after / before - 1:.0%}" if before else "" for before, after in calls.T]
    return [f"{same} of {len(seeds)}", decided, errors, *more]


def main(releases):
    lookahead.SLOW = LATENCY / 5
    print("| Release | Same findings | Decided | Errors | More judge calls | More system calls |")
    with tempfile.TemporaryDirectory() as folder, redirect_stderr(StringIO()):
        write_project(root := Path(folder, "project"))
        for generated, count in (False, releases), (True, releases // 2):
            for kind, (drop, error) in KINDS.items():
                seeds = [f"{kind} {n}" for n in range(count)]
                cells = compared(root, seeds, drop, error, generated)
                name = f"{kind}, `--system`" if generated else kind
                print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--releases", type=int, default=60, help="of each kind; half for --system")
    main(**vars(parser.parse_args()))
