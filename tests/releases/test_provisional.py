"""A lock with no labels: checks gate, and frozen judges can hold a release but never decide it."""

import json
import shutil

import pytest

from support.project import Folder
from support.releases import (
    JUDGE,
    answers,
    commit,
    configure,
    gate,
    git,
    good_ones,
    label,
    lock,
    marks,
    statuses,
    step_of,
)
from support.web import App, links

GOOD, WORSE = answers(marks(), "two"), answers(marks(bad=good_ones(60)))
BUNDLE, ANCHORS = "../bundle.json", "anchors = 80"
BASE = ("--base", "main", "--bundle", BUNDLE)
SIGN = ("approve", BUNDLE, "--name", "expert-1", "--reason", "Read it.")
NOTE = "The lock is provisional"


def prepare(project):
    configure(project, policy=ANCHORS)
    project.write("marks.py", JUDGE)
    project.write("../baseline.jsonl", answers(marks()))
    return project


def edit(project, old, new=""):
    config = project.root / "kijun.toml"
    assert old in config.read_text()
    config.write_text(config.read_text().replace(old, new))


@pytest.fixture(scope="module")
def frozen_once(tmp_path_factory):
    project = Folder(tmp_path_factory.mktemp("provisional") / "project")
    project.root.mkdir()
    return project, lock(prepare(project), "--provisional")


@pytest.fixture
def clone(frozen_once, project):
    ignore = shutil.ignore_patterns(".kijun")
    shutil.copytree(frozen_once[0].root, project.root, ignore=ignore, dirs_exist_ok=True)
    project.write("../baseline.jsonl", answers(marks()))
    return project


def test_it_accepts_no_judge_and_names_the_errors_that_nothing_catches(frozen_once):
    _, report = frozen_once
    assert (report["verdict"], report["judges"]) == ("provisional", {})
    assert report["frozen"]["correct"]["anchors"] == 80
    assert report["frozen"]["correct"]["planted"]["empty"]["caught"]["value"] == 1
    assert "unsupported" in report["uncaught"]


def test_checks_decide_and_a_drop_goes_to_people(clone):
    passed = gate(clone, GOOD, "--bundle", BUNDLE)
    assert passed["provisional"] and "Quality was not certified" in passed["summary"]
    assert statuses(passed) == ["pass", "pass", "pass", "skipped", "skipped", "skipped"]
    assert NOTE in clone.run("gate", "--replay", BUNDLE).out
    gate(clone, [row | {"output": "good" * 200} for row in GOOD], code=1)
    risky = gate(clone, answers(marks(bad=[0, 1, 2, 3, 5, 6, 7, 8])), code=4)
    assert step_of(risky, "high_risk")["status"] == "human_review"
    held = gate(clone, WORSE, "--bundle", BUNDLE, code=4)
    assert held["cause"] == "system" and "shows a drop" in held["summary"] and held["examples"]
    clone.run(*SIGN)
    assert gate(clone, WORSE)["decided_by"] == "people"


def test_a_judge_that_does_not_gate_is_frozen_and_without_a_check_nothing_passes(project):
    config = prepare(project).root / "kijun.toml"
    config.write_text(config.read_text().partition("[gate.correct]")[0])
    assert lock(project, "--provisional")["unchecked"]
    assert "no check can block" in gate(project, GOOD, code=4)["summary"]
    assert "shows a drop" in gate(project, WORSE, code=4)["summary"]


def test_a_moved_judge_is_told_from_a_moved_system(clone, monkeypatch):
    def monitor(day, rows, code):
        rows = [row | {"id": f"{day}-{row['id']}", "input": f"On day {day}?"} for row in rows]
        file = clone.write("../traffic.jsonl", rows)
        return clone.report("monitor", file, "--at", f"2026-03-0{day}", code=code)

    more = '[monitor]\nsample = 1\n[privacy]\nnames = "keep"\n[checks.short]'
    edit(clone, "[checks.short]", more)
    assert monitor(1, GOOD, 0)["provisional"]
    assert monitor(2, answers(marks(bad=good_ones(120))), 1)["cause"] == "system"
    monkeypatch.setenv("JUDGE_IS_LENIENT", "1")
    assert monitor(3, GOOD, 3)["judges"]["correct"]["anchors"]["alarm"]
    assert "more lenient" in gate(clone, GOOD, code=3)["summary"]


def test_promotion_keeps_it_provisional_and_labels_complete_it(clone):
    promote = ("lock", "--baseline", "../candidate.jsonl", "--keep-judges")
    gate(clone, WORSE, code=4)
    assert "must first pass the gate" in clone.refused(*promote)
    gate(clone, GOOD)
    assert clone.report(*promote)["verdict"] == "provisional"
    assert gate(clone, answers(marks(), "six"))["provisional"]
    complete = ("lock", "--baseline", "evals/baseline.jsonl")
    assert clone.report(*complete, code=4)["verdict"] == "need_labels"
    label(clone)
    edit(clone, ANCHORS, f"{ANCHORS}\nmax_false_reject = 0.3")  # it was never held to the old one
    assert "the removal of evals/anchors/unlabelled.jsonl" in clone.run(*complete).out
    assert json.loads((clone.root / "kijun.lock").read_text())["amendments"] == []
    assert [path.name for path in (clone.root / "evals/anchors").iterdir()] == ["v1.jsonl"]
    assert not gate(clone, WORSE, code=1)["provisional"]


def test_replacing_a_full_lock_needs_a_reason_and_a_branch_is_still_blocked(checkout):
    commit(checkout)
    git(checkout, "checkout", "-qb", "branch")
    args = ("lock", "--baseline", "../baseline.jsonl", "--provisional")
    assert "replaced by a provisional one" in checkout.refused(*args)
    assert "without --keep-judges" in checkout.refused(*args, "--keep-judges", "--reason", "Why.")
    checkout.run(*args, "--reason", "The labels are out of date.")
    gate(checkout, WORSE, *BASE, code=1)
    assert "replaced by a provisional one" in gate(checkout, GOOD, *BASE, code=4)["summary"]
    assert lock(checkout)["verdict"] == "accepted"  # on the labelled anchors, which were kept


def test_a_branch_completes_it_with_an_approval(clone):
    commit(clone)
    git(clone, "checkout", "-qb", "branch")
    assert gate(clone, GOOD, *BASE)["provisional"]
    label(clone)
    lock(clone)
    held = gate(clone, GOOD, *BASE, code=4)
    assert held["approvable"] and not held["provisional"]
    clone.run(*SIGN)
    gate(clone, WORSE, *BASE, code=1)


@pytest.mark.parametrize("flags", [(), ("--provisional",)])
def test_a_lock_that_was_cut_short_asks_for_no_labels(project, flags):
    command = "lock", "--baseline", "../baseline.jsonl", "--max-calls", 5, *flags
    label(prepare(project))
    said = project.run(*command, code=4).out
    assert said.startswith("[cut short]") and "need_labels" not in said


def test_a_judge_that_gives_no_label_is_not_frozen(project):
    prepare(project).write("marks.py", "def judge(input, output):\n    return 'perhaps'\n")
    args = ("lock", "--baseline", "../baseline.jsonl", "--provisional")
    assert "cannot be frozen" in project.refused(*args)
    assert not (project.root / "kijun.lock").exists()


def test_a_noisy_judge_and_one_of_pairs_are_frozen_and_hold_nothing_by_themselves(project):
    more = """
    [criteria.better]
    question = "Which is better?"
    subject = "pair"
    [judges.better]
    call = "marks:prefer"
    """
    configure(prepare(project), 'call = "marks:waver"', ANCHORS, more)
    code = """
        import random

        chance = random.Random(0)

        def waver(input, output):
            return ("good" in output) != (chance.random() < 0.15)

        def prefer(output_a, output_b):
            a, b = "good" in output_a, "good" in output_b
            return "tie" if a == b else "A" if a else "B"
    """
    project.write("marks.py", code)
    assert lock(project, "--provisional")["frozen"]["correct"]["repeats"]["unstable"]
    harmless = [*answers(marks())[:100], *GOOD[100:]]
    assert step_of(gate(project, harmless), "repeats")["status"] == "pass"
    assert (
        "`better`, which is not accepted, shows a drop" in gate(project, WORSE, code=4)["summary"]
    )


def test_the_pages_say_that_it_is_provisional(clone):
    gate(clone, WORSE, code=4)
    admin = App(clone).person("expert-1", "admin")
    home = admin.read("/")
    pages = [admin.read(links(home, start)[0]) for start in ("/releases/", "/judge?")]
    assert all(NOTE in page for page in (home, *pages))
    assert "shows a drop" in pages[0] and "Provisional" in pages[1]


def test_an_unchanged_system_is_not_told_to_check_a_file(project):
    project.write("same.py", "def answer(input):\n    return f'About {input}.'\n")
    project.write(
        "kijun.toml",
        """
        systems.same = { call = "same:answer" }
        checks.short = { type = "max_length", chars = 100 }
        """,
    )
    rows = [{"id": f"q{i}", "input": f"item {i}", "output": f"About item {i}."} for i in range(20)]
    project.write("v1.jsonl", rows)
    project.run("lock", "--provisional", "--baseline", "v1.jsonl")
    assert "this file" in project.run("gate", "v1.jsonl").out
    said = project.run("gate", "--system", "same").out
    assert "--keep-judges --system same" in said and "file" not in said


def test_a_full_lock_with_no_label_points_to_a_provisional_one(project):
    said = prepare(project).run("lock", "--baseline", "../baseline.jsonl", code=4).out
    assert "There is no label to test the judge on." in said and "`--provisional`" in said


def test_a_lock_keeps_its_baseline_unless_another_is_named(clone):
    def baseline():
        locked = json.loads((clone.root / "kijun.lock").read_text())["baseline"]
        return locked["run"], (clone.root / "evals/baseline.jsonl").read_text()

    before = baseline()
    assert clone.report("lock", "--provisional")["verdict"] == "provisional"
    assert "--baseline" in clone.refused("lock", "--keep-judges")
    label(clone)
    assert clone.report("lock")["verdict"] == "accepted"
    assert baseline() == before


def test_a_missing_bundle_says_how_to_save_one(project):
    assert "kijun gate --bundle PATH" in project.refused(*SIGN)


def test_the_baselines_retrieval_is_not_taken_for_the_candidates(project):
    project.write(
        "bots.py",
        """
        def silent(input):
            return "An answer."

        def telling(input):
            return {"output": "An answer.", "found": [input]}
        """,
    )
    project.write(
        "kijun.toml",
        """
        systems = { silent = { call = "bots:silent" }, telling = { call = "bots:telling" } }
        checks.recall = { type = "recall", at_least = 1, retrieved = "found" }
        """,
    )
    row = {"input": "a", "output": "An answer.", "found": ["a"], "relevant_ids": ["a"]}
    project.write("v1.jsonl", [row])
    project.run("lock", "--provisional", "--baseline", "v1.jsonl")
    assert "found" in project.refused("gate", "--system", "silent")
    project.run("gate", "--system", "telling")
