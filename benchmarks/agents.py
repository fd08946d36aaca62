"""The figures of docs/methods/agents.md.

python -m benchmarks.agents tau DATA     DATA holds tau-bench's airline runs as Kijun's files
python -m benchmarks.agents coverage     intervals on simulated agents
python -m benchmarks.agents scale        time and memory of `kijun score`
"""

import argparse
import json
import os
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.process import kijun
from kijun.core.agents.counts import count_calls
from kijun.core.agents.tools import Tools
from kijun.core.checks.calls import inspector
from kijun.files.options import ReadOptions
from kijun.files.outputs import read_outputs
from kijun.records.agents import AgentsConfig, ExpectedCalls
from kijun.stats import trials as variance
from kijun.stats.trials import all_of, distances, mean_share

TRIALS, REPEATS = 4, 3
WRITES = ("book_*", "cancel_*", "update_*", "send_*")


def airline(data):
    """Each output, and whether the benchmark's environment passed it."""
    labels = map(json.loads, (data / "labels.jsonl").read_text().splitlines())
    passed = {label["id"]: label["label"] == "pass" for label in labels}
    return [(o, passed[o.id]) for o in read_outputs(data / "outputs.jsonl.gz", ReadOptions())]


def matching(data):
    """Each rule's true accepts, false accepts, false rejects and true rejects."""
    runs, toolkit, tables = airline(data), Tools(AgentsConfig(state_changing=WRITES)), {}
    for rule in ("exact", "in_order", "any_order", "state_changing"):
        inspect = inspector(ExpectedCalls(type="expected_calls", match=rule), toolkit, {})
        cells = Counter((not any(inspect(output)), passed) for output, passed in runs)
        tables[rule] = [cells[rule, truth] for rule in (1, 0) for truth in (1, 0)]
    return tables


def tau(data):
    for rule, table in matching(data).items():
        print(rule, table)
    cases, toolkit = {}, Tools(AgentsConfig())
    for output, passed in airline(data):
        cases.setdefault(output.case_id, []).append((count_calls(output, toolkit).path, passed))
    again = {True: [], False: []}
    for paths, passed in (zip(*trials, strict=True) for trials in cases.values()):
        if any(passed):
            erratic = distances(paths).sum() / (TRIALS * (TRIALS - 1)) >= toolkit.config.erratic
            again[bool(erratic)].append((sum(passed) - 1) / (TRIALS - 1))
    for erratic, shares in again.items():
        print(f"passed once, {erratic=}: the other trials pass", mean_share(shares))


def pass_hat_k_coverage(cases, k, draws, spread=0.7):
    """Each case's chance of a pass is Beta(spread, spread)."""
    rng = np.random.default_rng(0)
    truth = np.prod([(spread + i) / (2 * spread + i) for i in range(k)])
    passes = rng.binomial(TRIALS, rng.beta(spread, spread, (draws, cases)))
    found = (mean_share(all_of(each, np.full(cases, TRIALS), k)) for each in passes)
    return np.mean([estimate.low <= truth <= estimate.high for estimate in found])


def split_coverage(cases, spread, flip, draws):
    """The planted shares, their mean estimates, and how often each interval holds its share.

    Each case's chance of a good trial is Beta(spread, spread), and the judge errs at `flip`.
    """
    rng = np.random.default_rng(0)
    between = 1 / (2 * spread + 1)
    seen = (1 - 2 * flip) ** 2
    planted = np.array([seen * between, seen * (1 - between), 1 - seen])
    case, repeats = np.arange(cases).repeat(TRIALS), np.full(cases * TRIALS, REPEATS)
    found = []
    for _ in range(draws):
        good = rng.random(len(case)) < rng.beta(spread, spread, cases)[case]
        said = good[:, None] ^ (rng.random((len(case), REPEATS)) < flip)
        parts = variance.by_case(said.mean(axis=1), said.var(axis=1, ddof=1), repeats, case)
        found.append([(s.value, s.low, s.high) for s in variance.shares(parts, len(case))])
    value, low, high = np.moveaxis(found, 2, 0)
    return planted, value.mean(axis=0), ((low <= planted) & (planted <= high)).mean(axis=0)


def coverage(draws=4000):
    print(f"Each coverage has a standard error of about {np.sqrt(0.95 * 0.05 / draws):.3f}.")
    np.set_printoptions(precision=3, floatmode="fixed")
    for cases in (20, 50, 200):
        covered = np.array([pass_hat_k_coverage(cases, k, draws) for k in range(1, TRIALS + 1)])
        print(f"{cases} cases: pass^1 to pass^{TRIALS} covered", covered)
        for spread, flip in ((0.1, 0.02), (1, 0.1), (10, 0.02), (1, 0.3)):
            planted, found, covered = split_coverage(cases, spread, flip, draws)
            print("  planted", planted, "found", found, "covered", covered)


def simulated(rng, steps):
    """Every step is a call, with a result of about 200 bytes. One in twenty fails."""
    yield {"role": "user", "content": "Please change my order."}
    for step, (tool, item, luck) in enumerate(rng.integers([5, 8, 20], size=(steps, 3)).tolist()):
        name = ("get_order", "get_user", "search", "list_items", "update_order")[tool]
        function = {"name": name, "arguments": json.dumps({"id": item, "note": "as asked"})}
        made = {"id": f"call_{step}", "type": "function", "function": function}
        yield {"role": "assistant", "content": None, "tool_calls": [made]}
        result = json.dumps({"id": item, "text": "lorem ipsum " * 15}) if luck else "Error: no id"
        yield {"role": "tool", "tool_call_id": made["id"], "content": result}
    yield {"role": "assistant", "content": "Done."}


def scale(runs=3):
    """Whole processes, each reading the file into an empty store and then analysing it."""
    for trajectories, steps in ((10_000, 30), (1000, 300), (100, 3000)):
        with tempfile.TemporaryDirectory() as folder:
            root, rng = Path(folder), np.random.default_rng(0)
            (root / "kijun.toml").touch()
            with (root / "run.jsonl").open("w") as file:
                for n in range(trajectories):
                    ids = {"id": n, "case_id": n // TRIALS, "trial": n % TRIALS}
                    print(json.dumps(ids | {"messages": [*simulated(rng, steps)]}), file=file)
            wall, cpu, peak = np.transpose([measured(root) for _ in range(runs)])
            print(
                f"{trajectories:,} of {steps} steps: {wall.mean():.1f} ±{wall.std(ddof=1):.1f} s, "
                f"CPU {cpu.mean():.1f} ±{cpu.std(ddof=1):.1f} s, at most {peak.max():.0f} MB",
                flush=True,
            )


def measured(root):
    with tempfile.TemporaryDirectory() as store:
        env = os.environ | {"KIJUN_STORE": f"sqlite:///{store}/store.db"}
        return kijun(root, "score", "run.jsonl", "--output", "report.txt", env=env)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(required=True)
    for part in (tau, coverage, scale):
        parts.add_parser(part.__name__).set_defaults(part=part)
    parts.choices["tau"].add_argument("data", type=Path)
    given = vars(parser.parse_args())
    given.pop("part")(**given)


if __name__ == "__main__":
    main()
