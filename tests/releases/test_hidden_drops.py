"""Drops that the mean over the baseline's cases hides: in a slice, in new cases, over releases."""

import json
import shutil

import numpy as np
import pytest

from benchmarks.hidden_drops import lucky_best_holds, slices_hold
from support.releases import (
    answers,
    bad_ones,
    configure,
    gate,
    good_ones,
    label,
    lock,
    marks,
    prepare,
    statuses,
    step_of,
)
from support.web import App, links

JAPANESE = good_ones(40)


def sliced(rows, japanese=JAPANESE):
    return [
        row | {"slices": {"language": "ja" if i in japanese else "en"}}
        for i, row in enumerate(rows)
    ]


def rebase(project, rows):
    project.write("../baseline.jsonl", rows)
    return lock(project, "--keep-judges", "--reason", "A new suite.")


def promote(project, rows, *args):
    project.write("../baseline.jsonl", rows)
    return lock(project, "--keep-judges", *args)


def slices(report):
    return {(s["slice"], s["value"]): s for s in step_of(report, "regression")["slices"]["correct"]}


def new(count, mark, risk):
    return [
        {"id": f"new-{mark}-{i}", "input": f"New {i}?", "output": f"{mark} answer", "risk": risk}
        for i in range(count)
    ]


JAPANESE_FALLS = answers(marks(bad=JAPANESE[:20], good=bad_ones(30)))


@pytest.mark.parametrize(
    "candidate",
    [sliced(JAPANESE_FALLS), JAPANESE_FALLS, sliced(JAPANESE_FALLS, JAPANESE[20:])],
    ids=["kept", "shed", "changed"],
)
def test_a_slice_that_drops_is_held_whatever_the_candidate_does_to_its_mark(checkout, candidate):
    rebase(checkout, sliced(answers(marks())))
    report = gate(checkout, candidate, code=4)
    assert "the slice language = ja dropped by more than" in report["summary"]
    japanese, english = slices(report)["language", "ja"], slices(report)["language", "en"]
    assert (japanese["cases"], japanese["difference"]["value"]) == (40, -0.5)
    assert (english["rose"], english["dropped"], report["cause"]) == (30, False, "system")
    assert {case["case"] for case in step_of(report, "review")["cases"]} == {
        f"case-{i}" for i in JAPANESE[:20]
    }


def test_compare_holds_a_slice_that_only_the_candidate_marks(checkout):
    checkout.write("../candidate.jsonl", sliced(JAPANESE_FALLS))
    report = checkout.report("compare", "../baseline.jsonl", "../candidate.jsonl", code=4)
    assert slices(report)["language", "ja"]["dropped"]


def test_a_slice_with_no_verdicts_is_held(checkout):
    rebase(checkout, sliced(answers(marks())))
    report = gate(checkout, sliced(answers(marks(unsure=JAPANESE[:20], good=bad_ones(30)))), code=4)
    assert "could hide a drop" in report["summary"]
    assert {case["why"] for case in step_of(report, "review")["cases"]} == {"no_verdict"}


def test_stopping_early_does_not_hide_a_small_slice(checkout):
    small = range(20, 32)
    before = ["good" if i in small else "bad" for i in range(600)]
    after = ["bad" if i in small else "good" for i in range(600)]
    rebase(checkout, sliced(answers(before), small))
    report = gate(checkout, answers(after), code=4)
    assert slices(report)["language", "ja"]["fell"] == 12


def test_harmless_releases_are_seldom_held():
    random = np.random.default_rng(0)
    assert slices_hold(random, cases=1000, values=10, changed=0.35, runs=150) <= 0.02
    assert slices_hold(random, cases=1000, values=10, changed=0.2, runs=20, drop=0.4) >= 0.9
    assert lucky_best_holds(random, cases=100, releases=20, runs=15) <= 0.02


def test_new_cases_are_judged_and_reported(checkout):
    report = gate(checkout, answers(marks()) + new(3, "good", "high") + new(2, "bad", "low"))
    found = {"passed": 3, "failed": ["new-bad-0", "new-bad-1"], "no_verdict": 0}
    assert step_of(report, "regression")["new_cases"] == {"correct": found}


@pytest.mark.parametrize(("mark", "why"), [("bad", "new_failure"), ("unsure", "no_verdict")])
def test_a_new_high_risk_case_that_does_not_pass_is_held(checkout, mark, why):
    rows = answers(marks()) + new(2, mark, "high")
    report = gate(checkout, rows, "--bundle", "../bundle.json", code=4)
    held = step_of(report, "review")["cases"]
    assert [(c["why"], c["new"], len(c["after"][0]["scores"])) for c in held] == [
        (why, True, 3)
    ] * 2
    assert statuses(checkout.report("gate", "--replay", "../bundle.json", code=4)) == statuses(
        report
    )
    checkout.report("compare", "../baseline.jsonl", "../candidate.jsonl", code=4)


@pytest.mark.parametrize(("ruling", "code"), [("pass", 0), ("fail", 1)])
def test_people_can_read_and_rule_on_a_new_case(checkout, ruling, code):
    rows = answers(marks()) + new(1, "bad", "high")
    gate(checkout, rows, "--bundle", "../bundle.json", code=4)
    admin = App(checkout).person("rater-1", "admin")
    case = links(admin.read("/releases"), "/releases/")[0] + "/1"
    page = admin.read(case)
    assert "New case" in page and "bad answer" in page
    admin.submit(case, page, **{"label-0": ruling, "reason": "I read it."})
    checkout.run("gate", "--replay", "../bundle.json", code=code)
    gate(checkout, rows, code=code)


def falling(step):
    """Each step is 2 pt worse than the last."""
    return answers(marks(1000, bad=good_ones(20 * step)))


def fall_until_held(project):
    rebase(project, falling(0))
    for step in (1, 2, 3):
        gate(project, falling(step), "--bundle", "../bundle.json")
        shutil.rmtree(project.root / ".kijun")
        assert promote(project, falling(step), "--bundle", "../bundle.json")["calls"] == 0
    shutil.rmtree(project.root / ".kijun")
    return gate(project, falling(4), "--bundle", "../bundle.json", code=4)


def test_small_drops_that_add_up_are_held_until_people_accept_the_lower_level(checkout):
    report = fall_until_held(checkout)
    assert "the best baseline so far" in report["summary"]
    assert step_of(report, "regression")["judges"]["correct"]["finding"] == "within"
    assert checkout.report("gate", "--replay", "../bundle.json", code=4)["approvable"]

    promote(checkout, falling(3), "--reason", "The cheaper model is worth it.")
    report = gate(checkout, falling(4))
    assert step_of(report, "regression")["best"] == {}
    assert report["amendments"][-1]["reason"] == "The cheaper model is worth it."


def best_of(project):
    return json.loads((project.root / "kijun.lock").read_text())["best"]


def test_the_best_level_moves_up_and_lasts_until_the_judge_changes(checkout):
    worse, better = answers(marks(bad=good_ones(2))), answers(marks(good=bad_ones(5)))
    gate(checkout, worse)
    assert "evals/best.jsonl" in promote(checkout, worse)["files"]
    assert len((checkout.root / "evals/best.jsonl").read_text().splitlines()) == 2
    gate(checkout, better)
    promote(checkout, better)
    assert best_of(checkout) is None

    lower = answers(marks(good=bad_ones(4)))
    gate(checkout, lower)
    promote(checkout, lower)
    lock(checkout)
    assert list(best_of(checkout)["runs"]) == ["correct"]
    checkout.write("other.py", 'def judge(input, output):\n    return "good" in output\n')
    configure(checkout, judge='call = "other:judge"')
    label(checkout)
    lock(checkout)
    assert best_of(checkout) is None


def test_an_edited_best_file_is_refused(checkout):
    worse = answers(marks(bad=good_ones(2)))
    gate(checkout, worse)
    promote(checkout, worse)
    checkout.write("evals/best.jsonl", "")
    assert "evals/best.jsonl has been changed" in checkout.refused("gate", "../candidate.jsonl")


def test_a_new_failure_that_does_not_survive_repeats_is_not_held(project):
    prepare(project)
    code = """
    asked = set()

    def judge(input, output):
        first = output not in asked
        asked.add(output)
        return "good" in output and not (first and "once" in output)
    """
    project.write("marks.py", code)
    lock(project)
    report = gate(project, answers(marks()) + new(1, "good, but failed once,", "high"))
    assert step_of(report, "regression")["new_cases"]["correct"]["passed"] == 1


def test_a_pair_judge_sets_the_candidate_against_the_best_baseline(project):
    config = """
    criteria.correct = { question = "Which is better?", subject = "pair" }
    judges.correct = { call = "pairs:judge", sees = ["output_a", "output_b"] }
    [gate.correct]
    """
    code = """
    def judge(output_a, output_b):
        return ["B", "tie", "A"][1 + ("good" in output_a) - ("good" in output_b)]
    """
    project.write("kijun.toml", config)
    project.write("pairs.py", code)
    sides = [("good", "bad", "A"), ("good", "good", "tie"), ("bad", "good", "B")] * 20
    pairs = [
        {"id": i, "output_a": f"{a} {i}", "output_b": f"{b} {i}", "label": better}
        for i, (a, b, better) in enumerate(sides)
    ]
    for kind in ("outputs", "labels"):
        project.run("add", kind, project.write("../pairs.jsonl", pairs), "--run", "pairs")
    project.write("../baseline.jsonl", falling(0))
    lock(project)
    gate(project, falling(1))
    promote(project, falling(1))
    best = step_of(gate(project, falling(2) + new(1, "bad", "low")), "regression")["best"][
        "correct"
    ]
    assert best["change"]["difference"]["value"] == pytest.approx(-0.04)
