"""What a refused judge is told, the standard of a second person, and counted tries."""

import csv
import json
import shutil
import tomllib

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

import kijun
from kijun.render import toml

CONFIG = """
[criteria.good]
question = "Is it good?"
[judges.good]
call = "judges:good"
sees = ["output"]
[gate.good]
anchors = 400
"""
PERSON = {"standard": "person"}


def raters(n, *errors, seed=0):
    """For each rate, verdicts that differ that often from one hidden truth."""
    random = np.random.default_rng(seed)
    truth = random.random(n) < 0.6
    return [(truth ^ (random.random(n) < error)).tolist() for error in errors]


def measured(first, second, judge, **more):
    return kijun.calibrate(human={"a": first, "b": second}, judge=judge, **more).judges["judge"]


def judge_passing(project, ids):
    project.write("judges.py", f"def good(output):\n    return int(output.split()[0]) in {ids}\n")


def set_up(project, labels, verdicts):
    project.write("kijun.toml", CONFIG)
    judge_passing(project, {n for n, passed in enumerate(verdicts) if passed})
    outputs = [{"id": n, "output": f"{n} is its number."} for n in range(len(labels))]
    project.run("add", "outputs", project.write("o.jsonl", outputs), "--run", "v1")
    rows = [{"id": n, "label": label, "rater": "a"} for n, label in enumerate(labels)]
    project.run("add", "labels", project.write("l.jsonl", rows), "--run", "v1")


@pytest.mark.parametrize("labels", [["fail", "pass"], ["A", "tie", "B"], [1, 2, 3, 4]])
def test_the_figures_take_each_person_as_the_reference_in_turn(labels):
    random = np.random.default_rng(1)
    truth = random.integers(len(labels), size=200)
    noisy = np.where(
        random.random((3, 200)) < 0.3, random.integers(len(labels), size=(3, 200)), truth
    )
    a, b, said = np.array(labels)[noisy].tolist()
    versus = measured(a, b, said).versus_person
    weights = "quadratic" if labels[0] == 1 else None
    judge, person = (
        cohen_kappa_score(a + b, other, weights=weights) for other in (said * 2, b + a)
    )
    assert (versus.judge.kappa.value, versus.person.kappa.value) == pytest.approx((judge, person))
    assert versus.kappa.low < versus.kappa.value == pytest.approx(judge - person)
    if "fail" in labels:
        failed = np.array(a + b) == "fail"
        by_judge, by_person = (np.mean(np.array(x)[failed] == "pass") for x in (said * 2, b + a))
        assert versus.false_accept.value == pytest.approx(by_judge - by_person)


@pytest.mark.parametrize(
    ("people", "judge", "limit", "verdict"),
    [
        (0.15, 0.1, "labels", "accepted"),
        (0.03, 0.3, "judge", "recalibrate"),
        (0.5, 0, "rubric", "recalibrate"),
    ],
)
def test_a_refusal_says_what_the_limit_is(people, judge, limit, verdict):
    given = raters(500, people, people, judge)
    found = measured(*given)
    assert (found.verdict, found.limited_by) == ("recalibrate", limit)
    assert (found.tightest is None) == (limit == "rubric")
    assert measured(*given, policy=PERSON).verdict == verdict


def test_a_few_flawless_rows_or_none_certify_nothing():
    labels = [True, False] * 20
    for second in (labels, [None] * 40, [True, None] * 20):
        found = measured(labels, second, labels, policy=PERSON)
        assert found.verdict == "need_labels"
        assert found.second_opinions.needed > 0


def test_second_opinions_picked_by_the_verdict_certify_nothing():
    first, second, judge = raters(900, 0.05, 0.05, 0.3)
    picked = [b if a == said else None for a, b, said in zip(first, second, judge, strict=True)]
    found = measured(first, picked, judge, policy=PERSON)
    assert found.versus_person.kappa.value > 0
    assert found.verdict == "need_labels"
    assert found.second_opinions.needed == picked.count(None)


@pytest.mark.parametrize("labels", [["fail", "pass"], ["A", "B"]])
def test_the_tightest_policy_is_met_and_no_tighter_one_is(labels):
    human, judge = ([labels[passed] for passed in given] for given in raters(200, 0, 0.25))

    def under(policy):
        return kijun.calibrate(human=human, judge=judge, policy=policy).judges["judge"]

    policy = tomllib.loads(toml.table("gate", "a b", under({}).tightest.policy))["gate"]["a b"]
    assert under(policy).verdict == "accepted"
    for key, limit in policy.items():
        tighter = limit + (0.01 if key == "min_kappa" else -0.01)
        assert under(policy | {key: tighter}).verdict != "accepted"


def test_the_printed_steps_lead_from_a_refusal_to_a_gate_in_a_clone(project):
    first, second, judge = raters(300, 0.15, 0.15, 0.08)
    set_up(project, first, judge)
    refused = " ".join(project.run("calibrate", code=3).out.split())
    assert "--queue second --size" in refused
    project.run("sheet", "v1", "second.csv", "--queue", "second", "--size", 300)
    with (project.root / "second.csv").open(encoding="utf-8-sig") as sheet:
        rows = [row | {"label": second[int(row["id"])]} for row in csv.DictReader(sheet)]
    project.run("add", "labels", project.write("2.jsonl", rows), "--run", "v1", "--rater", "b")
    assert "waiting" in project.refused("sheet", "v1", "third.csv", "--queue", "second")
    assert "The labels are the limit" in project.run("calibrate", code=3).out
    assert 'standard = "person"' in project.run("calibrate", "--standard", "person").out
    assert 'standard = "person"' in project.run("lock", "--baseline", "v1", code=3).out

    project.write("kijun.toml", CONFIG + 'standard = "person"')
    assert "is 5 pt in its score" in " ".join(
        project.run("lock", "--baseline", "v1", "--verbose").out.split()
    )
    locked = json.loads((project.root / "kijun.lock").read_text())["judges"]["good"]
    assert (locked["policy"]["standard"], locked["evidence"]["sensitivity"]) == ("person", 1)

    shutil.rmtree(project.root / ".kijun")
    assert project.report("calibrate")["judges"]["good"]["versus_person"]["kappa"]["n"] == 300
    rows = [{"id": n, "output": f"{n} is the number."} for n in range(300)]
    project.run("gate", project.write("new.jsonl", rows))
    project.run("lock", "--baseline", "o.jsonl")
    assert len(json.loads((project.root / "kijun.lock").read_text())["anchors"]) == 1

    project.write("kijun.toml", CONFIG)
    assert "standard went from person" in project.refused("lock", "--baseline", "o.jsonl")


def test_each_new_try_needs_more_evidence_and_an_old_one_keeps_its_place(project):
    labels = [n >= 30 for n in range(100)]
    set_up(project, labels, labels)

    def tried(missed, *more, code):
        judge_passing(project, {*missed, *range(30, 100)})
        return project.report("calibrate", *more, code=code)["judges"]["good"]["tries"]

    assert tried(range(12), code=3) == 1
    assert tried([0, 1], code=4) == 2  # enough on a first try
    project.run("lock", "--baseline", "v1", code=4)
    assert tried([], code=0) == 3
    assert tried([2], code=4) == 4
    assert tried([-1], code=0) == 3  # other code, and the same verdicts
    assert tried([0, 1], "--max-false-accept", 0.3, code=0) == 2
    two_missed = [True] * 2 + labels[2:]
    verdicts = [kijun.calibrate(human=labels, judge=two_missed, tries=n).verdict for n in (1, 2)]
    assert verdicts == ["accepted", "need_labels"]


def test_a_clone_does_not_accept_a_changed_judge_that_lock_asks_a_reason_for(project):
    labels = [n >= 30 for n in range(100)]
    set_up(project, labels, labels)
    project.run("lock", "--baseline", "v1")
    shutil.rmtree(project.root / ".kijun")
    project.run("calibrate")
    judge_passing(project, {-1, *range(30, 100)})
    assert "KIJUN_STORE" in project.run("calibrate", code=4).out
    assert "KIJUN_STORE" in project.refused("lock", "--baseline", "o.jsonl")
    project.run("lock", "--baseline", "o.jsonl", "--reason", "A new model")
    project.run("calibrate")
