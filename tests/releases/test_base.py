"""Under `--base`, a change to the gate is held, shown, and settled by an approval."""

import pytest

from support.releases import (
    answers,
    commit,
    configure,
    gate,
    git,
    good_ones,
    label,
    lock,
    marks,
    step_of,
)

BUNDLE = "../bundle.json"
BASE = ("--base", "main", "--bundle", BUNDLE)
SAME, GOOD, WORSE = answers(marks()), answers(marks(), "two"), answers(marks(bad=good_ones(60)))
RELOCK = ("lock", "--baseline", "evals/baseline.jsonl")


@pytest.fixture
def branch(checkout):
    commit(checkout)
    git(checkout, "checkout", "-qb", "branch")
    return checkout


def sign(project, *args, code=0):
    project.run("approve", BUNDLE, "--name", "expert-1", "--reason", "Agreed.", *args, code=code)


def retire(project, kept):
    project.write("../baseline.jsonl", SAME[:kept])
    lock(project, "--keep-judges", "--reason", "That feature is gone.")


def test_retiring_cases_is_approved_for_exactly_those_cases(branch):
    assert not gate(branch, GOOD[:197], *BASE, code=4)["approvable"]
    retire(branch, 197)
    held = gate(branch, GOOD[:197], *BASE, code=4)
    assert "3 cases are retired: case-197, case-198 and case-199" in held["summary"]
    assert step_of(held, "judge")["change"]["reasons"] == ["That feature is gone."]
    sign(branch)
    assert gate(branch, answers(marks(), "six")[:197], *BASE)["decided_by"] == "people"
    branch.run("gate", "--replay", BUNDLE)
    gate(branch, WORSE[:197], *BASE, code=1)
    gate(branch, answers(marks(bad=[1]))[:197], *BASE, code=4)
    retire(branch, 190)
    gate(branch, GOOD[:190], *BASE, code=4)


def test_a_looser_policy_is_locked_then_approved_and_excuses_no_drop_on_its_branch(branch):
    configure(branch, policy="max_drop = 0.5")
    assert not gate(branch, GOOD, *BASE, code=4)["approvable"]
    lock(branch, "--reason", "A small suite.")
    assert "max_drop went from 0.05 to 0.5" in gate(branch, GOOD, *BASE, code=4)["summary"]
    sign(branch)
    gate(branch, GOOD, *BASE)
    sign(branch, "--reject", code=1)
    gate(branch, SAME, *BASE, code=4)
    sign(branch)
    gate(branch, WORSE, *BASE, code=1)
    configure(branch, policy="max_drop = 0.6")
    lock(branch, "--reason", "Smaller still.")
    gate(branch, SAME, *BASE, code=4)


def test_a_tighter_gate_counts_at_once_and_needs_nobody(branch):
    configure(branch, policy="max_drop = 0.04")
    gate(branch, GOOD, *BASE)
    branch.run(*RELOCK, "--keep-judges")
    gate(branch, GOOD, *BASE)
    configure(branch, policy="max_drop = 0.04\nmin_pass_rate = 0.9")
    gate(branch, GOOD, *BASE, code=1)


@pytest.mark.parametrize("name", ["correct", "renamed"])
def test_a_judge_that_is_gone_is_replaced_with_both_side_by_side(branch, name):
    (branch.root / "marks.py").unlink()
    branch.write(
        "new.py", "def judge(input, output):\n    return 'good' in output and ' 1?' not in input"
    )
    configure(branch, judge='call = "new:judge"\ncriterion = "correct"')
    config = (branch.root / "kijun.toml").read_text()
    for table in "judges", "gate":
        config = config.replace(f"[{table}.correct]", f"[{table}.{name}]")
    branch.write("kijun.toml", config)
    label(branch)
    branch.run(*RELOCK, "--reason", "The old one was shut down.")
    held = gate(branch, GOOD, *BASE, code=4)
    [judges] = step_of(held, "judge")["change"]["judges"]
    assert [(judges[side]["same"], judges[side]["lower"]) for side in ("old", "new")] == [
        (60, 0),
        (59, 1),
    ]
    assert "marks:judge" in branch.run("gate", "--replay", BUNDLE, code=4).out
    sign(branch)
    gate(branch, GOOD, *BASE)
    gate(branch, WORSE, *BASE, code=1)
    branch.write("new.py", "def judge(input, output):\n    return True")
    gate(branch, WORSE, *BASE, code=3)


def test_a_branch_that_drops_a_mark_from_the_baseline_is_held(branch):
    branch.write("../baseline.jsonl", unmarked := [row | {"risk": "low"} for row in SAME])
    lock(branch, "--keep-judges", "--reason", "Harmless now.")
    assert "no longer marks these as high-risk" in gate(branch, unmarked, *BASE, code=4)["summary"]
