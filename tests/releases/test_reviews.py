"""The way from a held release back to a decision."""

import pytest

import kijun
from kijun.engine.releases import read_bundle
from kijun.engine.reviewing import rule
from support.project import Folder
from support.releases import answers, bad_ones, gate, good_ones, marks, statuses

BUNDLE = "../bundle.json"
SIGNED = ("--name", "expert-1", "--reason", "Read them all.")
UNDECIDED = answers(marks(bad=good_ones(14), good=bad_ones(8)), "two")


def rule_on_candidate(project, label, why=("fell", "new_failure", "no_verdict")):
    bundle = project.root / BUNDLE
    for case in kijun.replay(bundle, folder=project.root).steps[5].cases:
        if case.why in why:
            signed = {"name": "expert-1", "reason": "Checked."}
            rule(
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
