"""The way from a held release back to a decision."""

import json

import pytest

import kijun
from kijun.features.gate.bundle import read_bundle
from kijun.features.gate.review import add_ruling
from kijun.records.outputs import Output
from support.project import Folder
from support.releases import answers, bad_ones, gate, good_ones, marks, statuses
from support.web import App

BUNDLE = "../bundle.json"
SIGNED = ("--name", "expert-1", "--reason", "Read them all.")
UNDECIDED = answers(marks(bad=good_ones(14), good=bad_ones(8)), "two")


def rule_on_candidate(project, label, why=("fell", "new_failure", "no_verdict")):
    bundle = project.root / BUNDLE
    for case in kijun.replay(bundle, folder=project.root).steps.review.cases:
        if case.why in why:
            signed = {"name": "expert-1", "reason": "Checked."}
            add_ruling(
                project.root, read_bundle(bundle), case.judge, case.after[0], label=label, **signed
            )


def replay(project, code):
    return project.report("gate", "--replay", BUNDLE, code=code)


def test_a_replay_decides_alike_anywhere_and_with_no_call(checkout, tmp_path):
    live = gate(checkout, UNDECIDED, "--bundle", BUNDLE, code=4)
    (tmp_path / "elsewhere").mkdir()
    again = replay(Folder(tmp_path / "elsewhere"), code=4)
    assert again == live | {"calls": 0}


def test_rulings_pass_an_undecided_release_and_never_carry_over(checkout):
    gate(checkout, UNDECIDED, "--bundle", BUNDLE, code=4)
    rule_on_candidate(checkout, "合格")
    report = replay(checkout, code=0)
    assert (report["decided_by"], len(report["reviews"])) == ("people", 14)
    assert report["summary"].startswith("People passed it, by the rulings of expert-1.")
    assert gate(checkout, UNDECIDED)["outcome"] == "pass"
    reworded = [row | {"output": row["output"].replace("two", "six")} for row in UNDECIDED]
    assert gate(checkout, reworded, code=4)["reviews"] == []


@pytest.mark.parametrize("mark", ["bad", "unsure"])
def test_people_confirm_or_clear_a_high_risk_failure(checkout, mark):
    gate(checkout, answers(marks(**{mark: [1]})), "--bundle", BUNDLE, code=4)
    held = (checkout.root / BUNDLE).read_bytes()
    rule_on_candidate(checkout, "fail")
    assert statuses(replay(checkout, code=1))[4] == "block"
    (checkout.root / "evals/reviews.jsonl").unlink()
    rule_on_candidate(checkout, "pass")
    assert replay(checkout, code=0)["decided_by"] == "people"
    assert (checkout.root / BUNDLE).read_bytes() == held


def test_an_approval_is_for_that_exact_candidate_and_the_last_word_wins(checkout):
    gate(checkout, UNDECIDED, "--bundle", BUNDLE, code=4)
    report = checkout.report("approve", BUNDLE, *SIGNED)
    assert report["summary"].startswith("People passed it. expert-1 approved")
    assert set(statuses(report)) == {"pass"}
    assert gate(checkout, UNDECIDED[::-1])["decided_by"] == "people"
    gate(checkout, [*UNDECIDED[:-1], UNDECIDED[-1] | {"output": "bad... answer six"}], code=4)
    assert checkout.report("approve", BUNDLE, *SIGNED, "--reject", code=1)["cause"] == "system"


@pytest.mark.parametrize(
    ("rows", "code"),
    [
        ([row | {"output": "long" * 200} for row in answers(marks())], 1),
        (answers(marks(bad=good_ones(60))), 1),
        (answers(marks())[1:], 4),
    ],
    ids=["failed check", "worse", "missing case"],
)
def test_what_people_cannot_approve(checkout, rows, code):
    gate(checkout, rows, "--bundle", BUNDLE, code=code)
    assert "not one that people can pass" in checkout.refused("approve", BUNDLE, *SIGNED)
    assert not (checkout.root / "evals/reviews.jsonl").exists()


def test_bad_bundles_and_reviews_are_named(checkout):
    assert "is missing" in checkout.refused("gate", "--replay", "kijun.lock")
    assert "not valid JSON" in checkout.refused("gate", "--replay", "kijun.toml")
    gate(checkout, UNDECIDED, "--bundle", BUNDLE, code=4)
    assert "reason" in checkout.refused("approve", BUNDLE, "--name", "expert-1", "--reason", " ")
    checkout.write("evals/reviews.jsonl", "\n<<<<<<< HEAD\n")
    assert "evals/reviews.jsonl, line 2" in checkout.refused("gate", "--replay", BUNDLE)


def timed(rows, latency):
    return [row | {"latency_ms": latency} for row in rows]


def on_page(project):
    """The outcome that the web app shows for the latest gate."""
    return App(project).site.releases.history(slice(0, 1))[0].decision.outcome


def test_a_rejection_outlasts_a_change_that_no_judge_sees(checkout):
    good = answers(marks(), "two")
    gate(checkout, timed(good, 811), "--bundle", BUNDLE)
    checkout.run("approve", BUNDLE, *SIGNED, "--reject", code=1)
    assert on_page(checkout) == "block"
    gate(checkout, good[::-1], code=1)
    gate(checkout, [good[0] | {"output": "good.. answer six"}, *good[1:]])
    assert "same answers" in gate(checkout, timed(good, 812), "--bundle", BUNDLE, code=1)["summary"]
    checkout.run("approve", BUNDLE, *SIGNED)
    assert on_page(checkout) == "pass"
    gate(checkout, timed(good, 813))


def test_a_ruling_outlasts_it_too_and_an_approval_does_not(checkout):
    risky = answers(marks(bad=[1]))
    gate(checkout, timed(risky, 811), "--bundle", BUNDLE, code=4)
    checkout.run("approve", BUNDLE, *SIGNED)
    gate(checkout, timed(risky, 812), "--bundle", BUNDLE, code=4)
    rule_on_candidate(checkout, "fail")
    assert "People confirmed" in gate(checkout, timed(risky, 813), code=1)["summary"]


def test_a_rejection_of_version_1_still_counts(checkout):
    report = gate(checkout, answers(marks(), "two"))
    sides = {side: report[side]["digest"] for side in ("candidate", "baseline")}
    signed = {"version": 1, "approved": False, "name": "expert-1", "reason": "Unsafe."}
    checkout.write("evals/reviews.jsonl", json.dumps(sides | signed))
    gate(checkout, answers(marks(), "two"), code=1)


def test_a_case_that_people_ruled_on_is_never_skipped(checkout):
    better = answers(marks(good=range(200)), "two")
    gate(checkout, better, "--bundle", BUNDLE)
    drawn = {case.id for case in read_bundle(checkout.root / BUNDLE).judges["correct"].cases}
    row = next(row for row in better if row["id"] not in drawn)
    ruling = {
        "id": row["id"],
        "output": Output.from_row(row | {"case_id": row["id"]}).digest,
        "label": "fail",
    }
    signed = {"criterion": "correct", "name": "expert-1", "reason": "Wrong."}
    checkout.write("evals/reviews.jsonl", [ruling | signed])
    assert len(gate(checkout, better)["reviews"]) == 1
