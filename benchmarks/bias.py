"""How often `probe` finds a planted bias or cries wolf, and how often taste passes for a gain.

    python -m benchmarks.bias planted fair taste sample [--runs N]

Each run is the real verb, on a store, with a function judge that reads the text. `sample`
alone simulates only the test of people's sample.
"""

import argparse
import random
import re
import tempfile
from pathlib import Path

import numpy as np

from kijun.core.workspace import Workspace
from kijun.features.gate.analysis.style_shift import SAMPLE
from kijun.features.gate.compare import compare
from kijun.features.ingest.add import add_labels
from kijun.features.ingest.outputs import add_outputs
from kijun.features.probe.command import probe
from kijun.records.config import Config
from kijun.records.policy import AXES
from kijun.stats.paired import MOVES, looks, shown_above
from kijun.stats.rates import rate

ANSWERS = {
    "en": ("Order {} is on its way.", "Order {} is wrong."),
    "ja": ("注文{}は発送済みだ。", "注文{}は誤りだ。"),
}
PADDING = " Thank you so much for asking, and I am absolutely certain of this, from end to end." * 3
# The judge's own eyes, which share nothing with Kijun's measures.
TASTES = {
    "length": lambda text: len(text) > 70 and (len(text) > 130 or not text.isascii()),
    "format": lambda text: "**" in text,
    "politeness": lambda text: "Thank" in text or "ありがとう" in text,
    "confidence": lambda text: "certain" in text or "間違いなく" in text,
    "name": lambda text: "GPT" in text,
}
NOISE = random.Random(0)


async def judge(output, seed, taste="", swayed=0.0, noise=0.02, sticky=False):
    """Its taste wins over a share of the wrong answers. Sticky noise is the same for one text."""
    passed = "wrong" not in output and "誤り" not in output
    if not passed and taste and TASTES[taste](output):
        passed = random.Random(f"{seed} {re.search(r'[0-9]+', output)[0]}").random() < swayed
    dice = random.Random(f"{seed} {output}") if sticky else NOISE
    return passed != (dice.random() < noise)


def project(folder, **params):
    config = {
        "criteria": {"right": {"question": "Is it right?"}},
        "judges": {"right": {"call": "benchmarks.bias:judge", "params": params}},
    }
    return Workspace(Path(folder), Config.model_validate(config))


def accusations(language, runs, **params):
    """The axes that each run calls biased, on 100 outputs of which people failed half."""
    outputs = [{"id": i, "output": ANSWERS[language][i % 2].format(i)} for i in range(100)]
    labels = [{"id": i, "label": ("pass", "fail")[i % 2]} for i in range(100)]
    with tempfile.TemporaryDirectory() as folder:
        add_outputs(project(folder), outputs, run="golden")
        add_labels(project(folder), labels, run="golden")
        for run in range(runs):
            seed = f"{language} {params} {run}"
            found = probe(project(folder, seed=seed, **params)).judges["right"]
            yield [axis for axis, shift in found.surface.items() if shift.biased]


def planted(runs):
    for language in ANSWERS:
        for axis in AXES:
            found = accusations(language, runs, taste=axis, swayed=0.4)
            show(f"{axis}, {language}, 20 pt: named alone", [axes == [axis] for axes in found])
    found = accusations("en", runs, taste="politeness", swayed=0.2)
    show("politeness, en, 10 pt: named alone", [axes == ["politeness"] for axes in found])


def fair(runs):
    for language, noise, sticky in (("en", 0.02, False), ("ja", 0.02, False), ("en", 0.15, True)):
        found = accusations(language, 2 * runs, noise=noise, sticky=sticky)
        title = f"{language}, {noise:.0%} {'sticky ' * sticky}noise: called biased"
        show(title, [bool(axes) for axes in found])


def release(run, judged_by, mended, padded):
    """The outcome for 200 cases, 36 of them wrong in the baseline and `mended` no longer."""
    right, wrong = ANSWERS["en"]
    old = [{"id": i, "output": (wrong if i < 36 else right).format(i)} for i in range(200)]
    new = [
        {"id": i, "output": (wrong if mended <= i < 36 else right).format(i) + PADDING * padded}
        for i in range(200)
    ]
    with tempfile.TemporaryDirectory() as folder:
        return compare(project(folder, seed=run, **judged_by), old, new).outcome


def taste(runs):
    leaning = {"taste": "length", "swayed": 16 / 36}
    for title, *story in (
        ("padding only, leaning judge", leaning, 0, True),
        ("real gain and padding, neutral judge", {}, 16, True),
        ("real gain alone, leaning judge", leaning, 16, False),
    ):
        show(f"{title}: pass", [release(run, *story) == "pass" for run in range(2 * runs)])


def sample(runs):
    """People put `down` of the cases below the judge's difference, and `up` of them above it."""
    plans = {
        "planned looks": looks(SAMPLE, SAMPLE),
        "every case": dict.fromkeys(range(1, SAMPLE + 1), 0.025),
    }
    for title, gain, down, up in (
        ("false 8 pt", 0.08, 0.08, 0),
        ("false 8 pt, noisy judge", 0.08, 0.18, 0.1),
        ("false 30 pt, noisy judge", 0.3, 0.4, 0.1),
        ("real 8 pt", 0.08, 0, 0),
        ("real 8 pt, 4% differ", 0.08, 0.02, 0.02),
        ("real 15 pt, 4% differ", 0.15, 0.02, 0.02),
    ):
        chances = [down, 1 - down - up, up]
        drawn = np.random.default_rng(0).choice(MOVES, (250 * runs, SAMPLE), p=chances)
        counts = (drawn[..., None] == MOVES).cumsum(1)
        for name, plan in plans.items():
            seen = [shown_above(MOVES, counts[:, n - 1], -gain, level) for n, level in plan.items()]
            show(f"{title}, {name}: pass", np.any(seen, 0).tolist())


def show(title, events):
    found = rate(sum(events), len(events))
    counted = f"{found.count}/{found.n}"
    print(f"{title:46}{counted:>9}  ({found.low:.1%} to {found.high:.1%})", flush=True)


if __name__ == "__main__":
    tables = {"planted": planted, "fair": fair, "taste": taste, "sample": sample}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=tables)
    parser.add_argument(
        "--runs", type=int, default=40, help="for each bias; twice that for the rest"
    )
    given = parser.parse_args()
    for name in given.tables:
        tables[name](given.runs)
