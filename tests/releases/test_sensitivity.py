"""`max_drop` is in people's points, so a judge that errs is held to the part that it can see."""

import json

import numpy as np
import pytest
from scipy.stats import linregress
from sklearn.metrics import cohen_kappa_score

from kijun.stats.agreement import from_errors, from_kappa, sensitivity
from support.project import Folder
from support.releases import answers, gate, good_ones, lock, marks, prepare, step_of

# It errs on every seventh case, in both directions.
BLUNT = """
    def judge(input, output):
        return ("good" in output) != (int(input.split()[1][:-1]) % 7 == 0)
"""
LOOSE = "max_false_accept = 0.4\nmax_false_reject = 0.4"


def change(report, judge="correct"):
    return step_of(report, "regression")["judges"][judge]


def as_version_1(project):
    written = json.loads((project.root / "kijun.lock").read_text(encoding="utf-8"))
    for judge in written["judges"].values():
        del judge["evidence"]["sensitivity"]
    project.write("kijun.lock", json.dumps(written | {"version": 1}))


def test_a_true_drop_of_max_drop_does_not_pass_a_blunt_judge(project):
    prepare(project, policy=LOOSE).write("marks.py", BLUNT)
    project.write("../baseline.jsonl", answers(marks(1000)))
    said = " ".join(project.run("lock", "--baseline", "../baseline.jsonl").out.split())
    assert "out of this suite's reach. Add" in said
    assert "A more accurate judge, or more labels" in said

    worse = answers(marks(1000, bad=good_ones(50)))
    margin = 0.05 * (1 - (3 + 1) / (20 + 2) - (6 + 1) / (40 + 2))
    report = gate(project, worse, "--bundle", "bundle.json", code=1)
    assert change(report)["margin"] == pytest.approx(margin)
    said = project.run("gate", "--replay", "bundle.json", "--verbose", code=1).out
    assert "`correct` missed 3 of 20 labelled failures and sees about 65% of a drop" in said
    compared = project.report("compare", "../baseline.jsonl", "../candidate.jsonl", code=1)
    assert change(compared)["margin"] == pytest.approx(margin)

    as_version_1(project)
    assert change(gate(project, worse, code=1))["margin"] == pytest.approx(margin)


def test_a_looser_policy_and_a_blunter_judge_need_more_cases(project, tmp_path):
    sharp = lock(prepare(project))["power"]["correct"]
    other = prepare(Folder(tmp_path / "other"), policy=LOOSE)  # so that it is a first try too
    other.write("marks.py", BLUNT)
    blunt = lock(other)["power"]["correct"]
    assert blunt["cases_to_add"] > 2 * sharp["cases_to_add"]
    assert blunt["margin_supported"] > sharp["margin_supported"]


@pytest.mark.parametrize(
    ("criterion", "code", "rows", "labels", "slope", "spread"),
    [
        (
            "scale = [1, 2, 3, 4, 5]",
            "def judge(output): return min(4, max(2, int(output[0])))",
            [{"id": i, "output": f"{1 + i % 5} of 5, {i}"} for i in range(100)],
            [1, 2, 3, 4, 5] * 20,
            0.6,
            12.5,
        ),
        (
            'subject = "pair"',
            "def judge(output_a, output_b):\n"
            "    gap = int(output_a[0]) - int(output_b[0])\n"
            "    return 'A' if gap > 1 else 'B' if gap < -1 else 'tie'",
            [
                {"id": i, "output_a": f"3, {i}", "output_b": f"{'1121155455'[i % 10]}, {i}"}
                for i in range(100)
            ],
            [*"AAAAABBBBB"] * 10,
            0.8,
            25,
        ),
    ],
    ids=["a scale whose ends it avoids", "pairs that it calls a tie"],
)
def test_scales_and_pairs(project, criterion, code, rows, labels, slope, spread):
    """`spread` is the sum of squares of people's scores, to which the prior adds 1."""
    sees = json.dumps([column for column in rows[0] if column != "id"])
    project.write(
        "kijun.toml",
        f'[criteria.q]\nquestion = "Good?"\n{criterion}\n'
        f'[judges.q]\ncall = "j:judge"\nsees = {sees}\n[gate.q]\nmin_kappa = 0.4',
    )
    project.write("j.py", code)
    labelled = [row | {"label": label} for row, label in zip(rows, labels, strict=True)]
    for what in ("outputs", "labels"):
        project.run("add", what, project.write("golden.jsonl", labelled), "--run", "golden")
    baseline = [{"id": i, "output": f"3 of 5, {i}"} for i in range(30)]
    project.write("../baseline.jsonl", baseline)
    lock(project)
    share = slope * spread / (spread + 1)
    assert change(gate(project, baseline), "q")["margin"] == pytest.approx(0.05 * share)
    as_version_1(project)
    assert 0.05 * 0.4 < change(gate(project, baseline), "q")["margin"] < 0.05 * slope


def test_the_slope_is_youdens_j_on_pass_and_fail_and_a_regression_on_a_scale():
    truth, said = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [26, 4, 9, 111], axis=1)
    assert sensitivity(truth, said) == pytest.approx(from_errors(4, 30, 9, 120))
    random = np.random.default_rng(0)
    truth = random.integers(5, size=5000)
    said = np.clip(truth + random.integers(-1, 2, 5000), 1, 3)
    slope = linregress(truth, said).slope
    assert sensitivity(truth / 4, said / 4) == pytest.approx(slope, abs=0.002)
    kappa = cohen_kappa_score(truth, said, weights="quadratic")
    assert from_kappa(kappa, weighted=True) < slope < kappa


def test_a_judge_that_guesses_or_contradicts_people_leaves_almost_no_margin():
    assert sensitivity([0, 1] * 50, [1, 0] * 50) == from_errors(50, 100, 50, 100) == 0.01
