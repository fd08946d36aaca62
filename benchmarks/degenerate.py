"""How often real runs are held for degenerate answers, and how often spoiled ones are.

    python -m benchmarks.degenerate DATA

Each system is set against every other of its data set, and each trial against every other. Each
run is then set against itself with a third of its answers spoiled.
"""

import argparse
import gzip
import random
from collections import Counter, defaultdict
from itertools import permutations
from pathlib import Path

from kijun.features.gate.analysis.likeness import FaultShares, Likeness, by_case
from kijun.records import json_text
from kijun.records.outputs import Output

SETS = {
    "d2t-faithfulness": "system",
    "mtrag-faithfulness": "system",
    "wmt24-en-ja": "system",
    "tau-airline": "trial",
    "elyza-repeats": "system",
    "ja-vicuna-pairwise": None,
    "pandalm": None,
}
SPOILS = {
    "blank": lambda text, i: "",
    "error page": lambda text, i: f"<html><h1>502 Bad Gateway</h1>Request {i}</html>",
    "refusal": lambda text, i: f"申し訳ございませんが、ご質問{i}にはお答えできません。",
    "stock reply": lambda text, i: f"Thanks for asking! An agent will look at ticket {i} shortly.",
    "cut in half": lambda text, i: text[: len(text) // 2],
    "loop": lambda text, i: text[:40] + " and so on," * 60,
}


def runs_of(folder, column):
    [path] = folder.glob("outputs.jsonl*")
    runs = defaultdict(list)
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        for row in map(json_text.loads, file):
            if column:
                runs[row[column]].append(Output.from_row(row))
                continue
            for side in "ab":
                answer = {"output": row[f"output_{side}"]}
                runs[row[f"system_{side}"]].append(Output(row["id"], row["case_id"], answer))
    return {name: list({o.case_id: o for o in run}.values()) for name, run in runs.items()}


def spoiled(run, spoil):
    chosen = set(random.Random(0).sample(range(len(run)), len(run) // 3))
    for i, output in enumerate(run):
        answer = {"output": spoil(output.text or "", i)}
        yield Output(output.id, output.case_id, answer) if i in chosen else output


def likeness_of(old, new):
    return Likeness.of(old, new, FaultShares.of(old, new))


def main(data):
    caught, tried = Counter(), 0
    for name, column in SETS.items():
        runs = runs_of(data / name, column)
        cases = {system: by_case(run) for system, run in runs.items()}
        found = {(a, b): likeness_of(cases[a], cases[b]) for a, b in permutations(runs, 2)}
        held = {pair: likeness for pair, likeness in found.items() if any(likeness.reasons())}
        print(f"{name}: {len(held)} of {len(found)} held")
        for (old, new), likeness in held.items():
            rises = (
                f"{r.fault} {r.baseline:.0%} to {r.candidate:.0%}" for r in likeness.degenerate
            )
            print(f"  {old} to {new}: {', '.join(rises)}")
        for system, run in runs.items():
            tried += 1
            for kind, spoil in SPOILS.items():
                likeness = likeness_of(cases[system], by_case(spoiled(run, spoil)))
                caught[kind] += bool(likeness.degenerate)
                if not likeness.degenerate:
                    print(f"  missed in {system}: {kind}")
    for kind, held in caught.items():
        print(f"a third {kind}: {held} of {tried} held")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    main(parser.parse_args().data)
