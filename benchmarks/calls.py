"""The calls that the real gate makes, beside scoring anchors, baseline and candidate in full.

    python -m benchmarks.calls DATA

DATA holds d2t-faithfulness/. The judge replays o3-mini's recorded verdicts, and turns 2% of them at
random, since the recording has no repeats. Each baseline takes GPT-4o's or Llama's text for each of
the 300 cases at random, so a release that takes the other one is a harmless rewrite.
The labels are the recorded verdicts, so that the judge is sharp. Past 300, cases are used again.

With `--slow`, each gate is also run under a hosted model's latency, where it looks ahead.
"""

import argparse
import asyncio
import gzip
import json
import random
import tempfile
import time
from collections import Counter, defaultdict
from itertools import cycle
from pathlib import Path

import numpy as np

import kijun
from kijun.features.gate.analysis.judge_status import AnchorDrift
from kijun.records.criteria import PASS_FAIL
from kijun.stats.paired import Differences, Limits

NOISE, ANCHORS = 0.02, 200
IN_SUITE = " in the suite"  # tells a case from the anchor that has the same text
CONFIG = """
[criteria.faithfulness]
question = "Is the text faithful to the record?"

[judges.faithfulness]
call = "replayed:judge"
sees = ["id", "output"]
concurrency = 32

[gate.faithfulness]
"""
JUDGE = """
from __main__ import REPLAYED

async def judge(id, output):
    return await REPLAYED.reply(id)
"""


class Replayed:
    """Its nth verdict on an output is fixed for a release, so both ways meet the same noise."""

    def begin(self, recorded, release, slow=False):
        self.recorded, self.release, self.asked = recorded, release, Counter()
        self.slow, self.chance = slow, random.Random(str(release))

    async def reply(self, id):
        verdict = self.verdict(id)
        if self.slow:
            await asyncio.sleep(0.5 * self.chance.lognormvariate(0, 0.8))
        return verdict

    def verdict(self, id):
        self.asked[id] += 1
        luck = random.Random(f"{self.release} {id} {self.asked[id]}").random()
        return self.recorded[id.partition(IN_SUITE)[0]] != (luck < NOISE)


REPLAYED = Replayed()


def read(path):
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def releases(chance, cases):
    """A baseline, and a candidate of each kind."""
    old, other = zip(*(chance.sample([c["gpt4o"], c["llama3-3"]], 2) for c in cases), strict=True)
    poor = [case["phi3-5"] for case in cases]

    def mixed(usual, some, share):
        return [b if chance.random() < share else a for a, b in zip(usual, some, strict=True)]

    return list(old), {
        "unchanged": list(old),
        "a tenth changed": mixed(old, other, 0.1),
        "harmless rewrite": list(other),
        "small drop (8 pt)": mixed(other, poor, 0.15),
        "large drop (55 pt)": poor,
    }


def decided_in_full(anchors, margin, old, new):
    """The same two tests, each on all of its data and at its full level."""
    score = REPLAYED.verdict
    today = {a: ["pass" if score(a.split("@")[0]) else "fail" for _ in range(3)] for a in anchors}
    if AnchorDrift.between(anchors, today, PASS_FAIL, in_full=True).moved:
        return False
    pairs = zip(old, new, strict=True)
    differences = np.array([score(b["id"]) - score(a["id"]) for a, b in pairs], float)
    return Differences(differences, np.empty(0)).finding(Limits(margin)) != "undecided"


def under_latency(root, recorded, release, new):
    """Calls and seconds with no look-ahead, and then with it."""
    figures, outcomes = [], set()
    for setting in ("ask_ahead = false", ""):
        Path(root, "kijun.toml").write_text(setting + CONFIG)
        REPLAYED.begin(recorded, release, slow=True)
        began = time.monotonic()
        gate = kijun.open(root).gate(new)
        figures += [gate.calls, time.monotonic() - began]
        outcomes.add(gate.outcome)
    return [*figures, len(outcomes) == 1]


def print_look_ahead(found):
    print("| Release | Calls | Seconds | Looking ahead | Seconds | Extra calls | Same outcome |")
    for kind, rows in found.items():
        calls, seconds, more, fewer, same = np.mean([row[3:] for row in rows], 0)
        spent = f"{calls:.0f} | {seconds:.1f} | {more:.0f} | {fewer:.1f}"
        print(f"| {kind} | {spent} | {more / calls - 1:.0%} | {same:.0%} |")


def main(data, runs, size, slow):
    folder, chance = data / "d2t-faithfulness", random.Random(1)
    verdicts = read(folder / "verdicts.jsonl.gz")
    recorded = {v["id"]: v["label"] == "pass" for v in verdicts if v["judge"].startswith("o3-mini")}
    cases = defaultdict(dict)
    for row in read(folder / "outputs.jsonl.gz"):
        if row["slices"]["split"] == "test":
            kept = {"id": row["id"], "output": row["output"]}
            cases[row["case_id"]][row["system"]] = kept
    suite = [
        {
            system: row | {"id": f"{row['id']}{IN_SUITE} {place}", "case_id": place}
            for system, row in case.items()
        }
        for place, case in zip(range(size), cycle(cases.values()))
    ]
    found, in_all = defaultdict(list), 3 * ANCHORS + 2 * size
    with tempfile.TemporaryDirectory() as root:
        Path(root, "kijun.toml").write_text(CONFIG)
        Path(root, "replayed.py").write_text(JUDGE)
        project = kijun.open(root)
        only = kijun.ReadOptions(where=[("system", "gpt4o"), ("split", "test")])
        project.add_outputs(folder / "outputs.jsonl.gz", "golden", options=only)
        ids = [case["gpt4o"]["id"] for case in cases.values()]
        project.add_labels([{"id": id, "label": recorded[id]} for id in ids], "golden")
        for run in range(runs):
            old, candidates = releases(chance, suite)
            REPLAYED.begin(recorded, run)
            locked = project.lock(old, reason="Another baseline.")
            assert locked.files, locked
            lock = json.loads(Path(root, "kijun.lock").read_text())
            anchors = lock["judges"]["faithfulness"]["verdicts"]
            margin = 0.05 * locked.power["faithfulness"].sensitivity.share
            for kind, new in candidates.items():
                REPLAYED.begin(recorded, (run, kind))
                gate = project.gate(new)
                REPLAYED.begin(recorded, (run, kind))
                in_full = decided_in_full(anchors, margin, old, new)
                timed = under_latency(root, recorded, (run, kind), new) if slow else ()
                found[kind].append((gate.calls, gate.outcome in ("pass", "block"), in_full, *timed))
    found["all five alike"] = [row for rows in found.values() for row in rows]
    print(f"| Release | Calls | Of {in_all:,} in full | Decided | Decided in full |")
    for kind, rows in found.items():
        (calls, ours, full, *_), errors = np.mean(rows, 0), np.std(rows, 0) / np.sqrt(len(rows))
        spent = f"{calls:.0f} ± {errors[0]:.0f} | {calls / in_all:.0%}"
        decided = f"{ours:.0%} ± {errors[1]:.0%} | {full:.0%} ± {errors[2]:.0%}"
        print(f"| {kind} | {spent} | {decided} |")
    if slow:
        print_look_ahead(found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--size", type=int, default=300, help="cases")
    parser.add_argument("--slow", action="store_true", help="also time it under latency")
    main(**vars(parser.parse_args()))
