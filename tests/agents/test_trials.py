"""pass^k, lucky passes and the split of the variance."""

from itertools import combinations

import numpy as np
import pytest

from benchmarks.agents import pass_hat_k_coverage, split_coverage
from kijun.stats.trials import all_of, by_case
from support.agents import call, trial

CRITERION = '[criteria.ok]\nquestion = "Right?"\n'


def test_pass_hat_k_is_the_share_of_subsets_that_all_pass():
    for passes, k in [(p, k) for p in range(6) for k in range(1, 6)]:
        subsets = combinations([True] * passes + [False] * (5 - passes), k)
        assert all_of([passes], [5], k) == pytest.approx([np.mean([all(s) for s in subsets])])


def test_the_interval_of_pass_hat_k_covers():
    assert pass_hat_k_coverage(cases=30, k=3, draws=400) >= 0.93


def test_the_parts_are_those_of_a_nested_analysis_of_variance():
    scores = np.random.default_rng(0).normal(size=(12, 4, 3))
    cases, trials = scores.mean(axis=(1, 2)), scores.mean(axis=2)
    within = scores.var(axis=2, ddof=1)
    squares = 12 * cases.var(ddof=1), 3 * trials.var(axis=1, ddof=1).mean(), within.mean()
    parts = by_case(trials.ravel(), within.ravel(), np.full(48, 3), np.arange(48) // 4)
    expected = (squares[0] - squares[1]) / 12, (squares[1] - squares[2]) / 3, squares[2]
    assert parts.mean(axis=1) == pytest.approx(expected)


def test_the_split_recovers_planted_parts():
    planted, found, covered = split_coverage(60, spread=1, flip=0.1, draws=400)
    assert found == pytest.approx(planted, abs=0.02)
    assert min(covered) >= 0.92


def test_labels_judges_and_checks_each_give_pass_hat_k(project):
    project.write("judge.py", "def ok(output): return output == 'right'")
    check = '[checks.short]\ntype = "max_length"\nchars = 4\nalert = true'
    project.write("kijun.toml", f'{CRITERION}[judges.ok]\ncall = "judge:ok"\n{check}')
    said = {"erratic": ["right", "no"], "steady": ["right", "right"], "lost": ["no", "no"]}
    rows = [
        trial(case, n, call("search", q=0 if case == "steady" else n), output=answer)
        for case, answers in said.items()
        for n, answer in enumerate(answers)
    ]
    project.run("add", "outputs", project.write("r.jsonl", rows), "--run", "r")
    labels = project.write("labels.jsonl", [{"id": row["id"], "label": "pass"} for row in rows[:2]])
    project.run("add", "labels", labels, "--run", "r")
    report = project.report("score", "r")["agents"]
    half_then_third = pytest.approx([1 / 2, 1 / 3])
    assert report["pass_hat_k"] == {
        "ok (labels)": [1, 1],
        "ok": half_then_third,
        "short": half_then_third,
    }
    assert [case["case_id"] for case in report["reliability"]["ok"]["luckiest"]] == ["erratic"]


@pytest.mark.parametrize(
    ("passes", "source", "best"),
    [
        ("case % 2", "case", None),
        ("trial % 2", "generation", "trials"),
        ("next(turns) % 2", "judge", "repeats"),
    ],
)
def test_score_names_where_verdicts_vary(project, passes, source, best):
    judge = f"def ok(input, trial):\n case = int(input)\n return bool({passes})"
    project.write("judge.py", f"import itertools\nturns = itertools.count()\n{judge}")
    entry = '[judges.ok]\ncall = "judge:ok"\nsees = ["input", "trial"]'
    project.write("kijun.toml", CRITERION + entry)
    rows = [
        {"id": f"{c}/{t}", "case_id": c, "trial": t, "input": c, "output": "x"}
        for c in range(10)
        for t in range(4)
    ]
    project.write("r.jsonl", rows)
    split = project.report("score", "r.jsonl", "--repeats", 4)["agents"]["variance"]["ok"]
    assert split[source]["value"] == 1
    assert split["best_on_these_cases"] == best
    assert "calls are best spent on" in project.run("score", "r.jsonl", "--repeats", 4).out
