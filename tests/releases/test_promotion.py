"""Only what passed the gate becomes the baseline unasked, and a branch cannot slip another in."""

import json
import shutil

import pytest

from support.releases import (
    answers,
    bad_ones,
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
from support.web import App

BUNDLE = "../bundle.json"
PROMOTE = ("lock", "--baseline", "../candidate.jsonl", "--keep-judges")
BASE = ("--base", "main")
GOOD, WORSE = answers(marks(), "two"), answers(marks(bad=good_ones(60)))
RISKY = answers(marks(bad=[1]))


def amendments(project):
    return json.loads((project.root / "kijun.lock").read_text())["amendments"]


def sign(project, *args, name="expert-1", code=0):
    project.run("approve", BUNDLE, "--name", name, "--reason", "Read it.", *args, code=code)


def force(project, rows):
    project.write("../candidate.jsonl", rows)
    project.run(*PROMOTE, "--reason", "Meant.")


@pytest.mark.parametrize(
    ("rows", "code", "said"),
    [
        (GOOD, None, "has not been through the gate"),
        (WORSE, 1, "was blocked"),
        (answers(marks())[:5], 4, "was held"),
    ],
)
def test_a_baseline_that_did_not_pass_needs_a_reason_that_is_kept(checkout, rows, code, said):
    checkout.write("../candidate.jsonl", rows)
    if code:
        gate(checkout, rows, code=code)
    before = (checkout.root / "kijun.lock").read_text()
    assert said in checkout.refused(*PROMOTE)
    assert said in checkout.refused(*PROMOTE[:-1])
    assert (checkout.root / "kijun.lock").read_text() == before
    checkout.run(*PROMOTE, "--reason", "The suite was rebuilt.")
    assert said in amendments(checkout)[0]["changes"][0]
    assert "The suite was rebuilt." in checkout.run("gate", "../candidate.jsonl", code=None).out


def test_compare_is_no_gate_and_a_pass_is_against_one_baseline(checkout):
    checkout.write("../candidate.jsonl", GOOD)
    checkout.run("compare", "../baseline.jsonl", "../candidate.jsonl")
    assert "not been through the gate" in checkout.refused(*PROMOTE)
    gate(checkout, GOOD)
    gate(checkout, answers(marks(), "six"))
    checkout.run(*PROMOTE)
    checkout.write("../candidate.jsonl", GOOD)
    assert "not been through the gate" in checkout.refused(*PROMOTE)


def test_a_bundle_shows_a_pass_on_another_machine(checkout):
    gate(checkout, GOOD, "--bundle", BUNDLE)
    shutil.rmtree(checkout.root / ".kijun")
    assert "--bundle" in checkout.refused(*PROMOTE)
    checkout.write("../candidate.jsonl", WORSE)
    assert "these exact outputs" in checkout.refused(*PROMOTE, "--bundle", BUNDLE)
    checkout.write("../candidate.jsonl", GOOD[::-1])
    checkout.run(*PROMOTE, "--bundle", BUNDLE)
    assert amendments(checkout) == []


def test_promotion_follows_what_people_decided_since_the_gate(checkout):
    gate(checkout, GOOD, "--bundle", BUNDLE)
    sign(checkout, "--reject", code=1)
    assert "was blocked" in checkout.refused(*PROMOTE)
    gate(checkout, RISKY, "--bundle", BUNDLE, code=4)
    assert "was held" in checkout.refused(*PROMOTE)
    sign(checkout)
    checkout.run(*PROMOTE)
    assert amendments(checkout) == []


def test_a_branch_may_promote_its_own_passing_candidate_and_anything_else_is_held(checkout):
    commit(checkout)
    git(checkout, "checkout", "-qb", "branch")
    force(checkout, WORSE)
    held = gate(checkout, GOOD, *BASE, "--bundle", BUNDLE, code=4)
    assert "outputs that this gate has not tested" in held["summary"]
    assert held["approvable"]
    checkout.run("gate", "--replay", BUNDLE, code=4)
    gate(checkout, WORSE, *BASE, code=1)
    force(checkout, GOOD)
    assert gate(checkout, GOOD, *BASE)["branch"]["changes_lock"]
    (checkout.root / "evals/baseline.jsonl").unlink()
    assert not gate(checkout, GOOD, *BASE, code=4)["approvable"]


def test_a_branch_that_is_only_behind_has_changed_nothing(checkout):
    commit(checkout)
    git(checkout, "branch", "old")
    gate(checkout, RISKY, "--bundle", BUNDLE, code=4)
    sign(checkout, "--reject", code=1)
    force(checkout, answers(marks(), "six"))
    git(checkout, "add", "evals", "kijun.lock")
    git(checkout, "commit", "-qm", "Move on")
    git(checkout, "checkout", "-q", "old")
    nothing = {"added": [], "removed": [], "changes_lock": False}
    assert gate(checkout, GOOD, *BASE)["branch"] == nothing
    gate(checkout, RISKY, *BASE, code=1)


def test_the_opening_names_the_reviews_that_a_branch_added(checkout):
    commit(checkout)
    case = step_of(gate(checkout, RISKY, *BASE, "--bundle", BUNDLE, code=4), "review")["cases"][0]
    ruling = {"id": "case-1", "output": case["after"][0]["digest"], "criterion": "correct"}
    signed = {"version": 1, "label": "pass", "name": "expert-2", "reason": "Fine."}
    sign(checkout, name="the-author")
    with (checkout.root / "evals/reviews.jsonl").open("a") as file:
        print(json.dumps(ruling | signed), file=file)
    for command in (("../candidate.jsonl", *BASE), ("--replay", BUNDLE)):
        opening = checkout.run("gate", *command, "--format", "markdown").out.partition("|")[0]
        assert "adds an approval by the-author" in opening
        assert "adds 1 ruling by expert-2: case-1" in opening
    app = App(checkout)
    newest = app.site.releases.history(slice(0, 1))[0].key
    assert "by the-author." in app.person("expert-1", "admin").read(f"/releases/{newest}")


def test_a_rejection_that_a_branch_removed_still_counts_and_is_named(checkout):
    gate(checkout, GOOD, "--bundle", BUNDLE)
    sign(checkout, "--reject", code=1)
    commit(checkout)
    assert gate(checkout, GOOD, *BASE, code=1)["branch"]["added"] == []
    checkout.write("evals/reviews.jsonl", "")
    gate(checkout, GOOD, *BASE, "--bundle", BUNDLE, code=1)
    assert "removes a rejection by expert-1" in checkout.run("gate", "--replay", BUNDLE, code=1).out


def test_a_pass_under_a_lock_that_was_taken_back_promotes_nothing(checkout):
    strict, lower = (checkout.root / "kijun.lock").read_text(), answers(marks(bad=good_ones(4)))
    configure(checkout, policy="max_drop = 0.3")
    lock(checkout, "--reason", "Only to try.")
    gate(checkout, lower, "--bundle", BUNDLE)
    configure(checkout)
    checkout.write("kijun.lock", strict)
    assert "under today's lock" in checkout.refused(*PROMOTE)
    assert "today's baseline and lock" in checkout.refused(*PROMOTE, "--bundle", BUNDLE)


def test_deleting_the_lock_is_no_way_round_the_gate(checkout):
    label(checkout)
    (checkout.root / "kijun.lock").unlink()
    checkout.write("../candidate.jsonl", WORSE)
    assert "was deleted" in checkout.refused(*PROMOTE[:-1])
    checkout.run(*PROMOTE[:-1], "--reason", "Starting again.")
    assert "was deleted" in amendments(checkout)[0]["changes"][0]


def test_a_slice_that_is_taken_out_of_the_config_is_still_tested(checkout):
    def in_two_languages(rows):
        return [r | {"lang": "ja" if i in good_ones(40) else "en"} for i, r in enumerate(rows)]

    config = (checkout.root / "kijun.toml").read_text()
    force(checkout, in_two_languages(answers(marks())))
    checkout.write("kijun.toml", config.replace('["risk"]', '["risk", "lang"]'))
    commit(checkout)
    checkout.write("kijun.toml", config)
    falls = in_two_languages(answers(marks(bad=good_ones(20), good=bad_ones(30))))
    assert "lang = ja" in gate(checkout, falls, *BASE, code=4)["summary"]

    git(checkout, "checkout", "kijun.toml")
    relock = ("lock", "--baseline", "evals/baseline.jsonl", "--keep-judges")
    checkout.run(*relock)
    checkout.write("kijun.toml", config)
    assert "lang = ja" in gate(checkout, falls, code=4)["summary"]
    assert "the slice lang is no longer tested in 200 cases" in checkout.refused(*relock)


def test_a_promotion_that_sheds_high_risk_marks_is_told_all_that_a_reason_does(checkout):
    gate(checkout, [row | {"risk": "low"} if row["id"] == "case-1" else row for row in GOOD])
    said = " ".join(checkout.refused(*PROMOTE).split())
    assert "no longer marks these as high-risk: case-1" in said
    assert "also resets the best level" in said
    checkout.run(*PROMOTE, "--reason", "That case is harmless now.")
    assert "best level was reset" in amendments(checkout)[0]["changes"][-1]


def test_no_report_takes_the_place_of_the_best_baseline(checkout):
    said = checkout.refused("gate", "../baseline.jsonl", "--output", "evals/best.jsonl")
    assert "where Kijun keeps" in said


def test_an_empty_base_is_refused_and_not_ignored(checkout):
    assert "--base is empty" in checkout.refused("gate", "../baseline.jsonl", "--base", "")


def test_lock_says_when_an_edit_to_the_judge_resets_the_best_level(checkout):
    gate(checkout, answers(marks(bad=good_ones(2))))
    checkout.run(*PROMOTE)
    label(checkout)
    with (checkout.root / "marks.py").open("a") as file:
        print("# A comment.", file=file)
    said = checkout.run("lock", "--baseline", "evals/baseline.jsonl").out
    assert "its best level is reset" in " ".join(said.split())
