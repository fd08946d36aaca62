"""Rules that gate on their rate, floors, budgets, cases that must pass, and tightening."""

import json

import pytest

from support.releases import answers, configure, gate, good_ones, marks, step_of
from support.web import App, links

BUNDLE = "../bundle.json"
KEEP = ("lock", "--baseline", "evals/baseline.jsonl", "--keep-judges")
RULE = '\n[checks.good]\ntype = "required"\nphrases = ["good"]\n'


def marked(rows, *places):
    return [row | {"must_pass": "TRUE" if i in places else "no"} for i, row in enumerate(rows)]


def trials(failing, wording="one"):
    """Three trials of 100 cases, of which the first `failing` of each case fail."""
    return [
        {"id": f"{i}/{t}", "case_id": str(i), "output": f"{mark} {i} {wording}"}
        for i in range(100)
        for t, mark in enumerate(["bad"] * failing(i) + ["good"] * (3 - failing(i)))
    ]


def test_a_rule_that_often_fails_gates_on_its_rate_with_no_judge(project):
    project.write("kijun.toml", RULE + "max_drop = 0.05")
    usual = trials(lambda i: 2 * (i > 0))
    project.run("lock", "--baseline", project.write("../old.jsonl", marked(usual, 0, 1, 2)))
    project.run("score", "../old.jsonl")
    assert (
        "within 5 pt" in gate(project, trials(lambda i: 2 * (i > 0), "two"))["steps"][0]["summary"]
    )
    assert "passes less often" in gate(project, trials(lambda i: 3), code=1)["summary"]
    noisy = gate(project, trials(lambda i: (i > 0) * (1 + 2 * (i % 2))), code=4)
    assert "shown neither" in noisy["summary"]
    assert noisy["approvable"]
    gate(project, trials(lambda i: 2 if i else 1))
    assert "`must_pass` case: 0" in gate(project, trials(lambda i: 2), code=4)["summary"]


@pytest.mark.parametrize(("floor", "code"), [(0.7, 0), (0.8, 4), (0.9, 1)])
@pytest.mark.parametrize("place", ["policy", "more"])
def test_a_floor_counts_unchanged_cases_and_needs_no_new_lock(checkout, place, floor, code):
    configure(checkout, **{place: RULE * (place == "more") + f"min_pass_rate = {floor}"})
    assert "passes 80.0%" in str(gate(checkout, answers(marks()), code=code))


def test_budgets_read_what_generate_recorded(project):
    config = '[systems.bot]\ncall = "bot:ask"\n[checks.quick]\ntype = "max_latency"\nms = 60000\n'
    project.write("kijun.toml", config + '[checks.cheap]\ntype = "max_cost"\namount = 0.5')
    project.write("bot.py", "def ask(input):\n    return {'output': 'Hi.', 'cost': input or None}")
    cases = [{"id": "a", "input": "0.1"}, {"id": "b", "input": "0.9"}, {"id": "c", "input": "?"}]
    project.run("generate", project.write("c.jsonl", cases), "--system", "bot", "--run", "v1")
    checks = project.report("score", "v1", code=1)["checks"]
    assert checks["quick"]["failed"] == 0
    assert [finding["id"] for finding in checks["cheap"]["findings"]] == ["b", "c"]


def test_an_incident_that_returns_is_held_and_one_never_fixed_is_only_reported(checkout):
    [case] = good_ones(1)
    report = gate(
        checkout, marked(answers(marks(bad=[case])), case, 14), "--bundle", BUNDLE, code=4
    )
    assert report["cause"] == "system"
    found = step_of(report, "high_risk")["must_pass"]["correct"]
    assert (found["failed"], found["failed_before"]) == ([f"case-{case}"], ["case-14"])
    [held] = step_of(report, "review")["cases"]
    assert len(held["after"][0]["scores"]) == 3
    ruling = {"id": held["case"], "output": held["after"][0]["digest"], "criterion": "correct"}
    for label, code in ("fail", 1), ("pass", 0):
        signed = {"version": 2, "label": label, "name": "expert-1", "reason": "Read it."}
        checkout.write("evals/reviews.jsonl", [ruling | signed])
        checkout.run("gate", "--replay", BUNDLE, code=code)


def test_the_other_turns_of_a_marked_case_neither_outvote_nor_excuse_a_failing_one(checkout):
    def talk(**changed):
        rows = marked(answers(marks(**changed)), 20)
        return [r | {"case_id": "talk"} if 20 <= i < 25 else r for i, r in enumerate(rows)]

    configure(checkout, more=RULE + "max_drop = 0.05")
    old = checkout.write("../talk.jsonl", talk())  # which fails its last turn
    checkout.run("lock", "--baseline", old, "--keep-judges", "--reason", "A conversation.")
    gate(checkout, talk())
    report = gate(checkout, talk(bad=[22]), code=4)
    found = step_of(report, "high_risk")["must_pass"]
    assert [found[name]["failed"] for name in ("correct", "checks.good")] == [["talk"]] * 2
    [held] = step_of(report, "review")["cases"]
    assert [subject["id"] for subject in held["after"]] == ["case-22"]


@pytest.mark.parametrize(("trial", "failed"), [({}, ["talk"]), ({0: 0, 1: 1, 2: 2}, [])])
def test_the_users_messages_tell_turns_apart_but_not_numbered_trials(checkout, trial, failed):
    def talk(**changed):
        rows = answers(marks(**changed))
        for n, row in enumerate(rows[20:23]):
            said = [{"role": "user", "content": f"And {turn}?"} for turn in range(n + 1)]
            row |= {"case_id": "talk", "input": "Help.", "messages": said, "trial": trial.get(n)}
        return marked(rows, 20)

    configure(checkout, more=RULE + "max_drop = 0.05")
    old = checkout.write("../talk.jsonl", talk())
    checkout.run("lock", "--baseline", old, "--keep-judges", "--reason", "A conversation.")
    found = step_of(gate(checkout, talk(bad=[21]), code=None), "high_risk")["must_pass"]
    assert [found[name]["failed"] for name in ("correct", "checks.good")] == [failed] * 2


def test_marks_are_locked_with_no_gate_and_a_candidate_cannot_shed_them(checkout):
    checkout.write("../marked.jsonl", marked(answers(marks()), 20))
    assert checkout.report("lock", "--baseline", "../marked.jsonl", "--keep-judges")["calls"] == 0
    gate(checkout, answers(marks(bad=[20])), code=4)
    assert "no verdict" in gate(checkout, answers(marks(unsure=[20])), code=4)["summary"]
    said = checkout.refused("lock", "--baseline", "../baseline.jsonl", "--keep-judges")
    assert "no longer `must_pass`: case-20" in said


def test_tightening_needs_no_acceptance_and_no_call(checkout):
    configure(checkout, policy="max_drop = 0.04\nmin_kappa = 0.7", more=RULE + "max_drop = 0.1")
    gate(checkout, answers(marks(), "two"))
    assert checkout.report(*KEEP)["calls"] == 0
    lock = json.loads((checkout.root / "kijun.lock").read_text())
    assert (lock["judges"]["correct"]["policy"]["max_drop"], lock["amendments"]) == (0.04, [])
    configure(checkout, policy="max_drop = 0.04\nmin_kappa = 0.7", more=RULE + "max_drop = 0.05")
    checkout.run(*KEEP)
    configure(
        checkout, policy="max_drop = 0.04\nmin_kappa = 0.7", more=RULE + "min_pass_rate = 0.1"
    )
    assert "the check good changed" in checkout.refused(*KEEP)


def test_an_approval_outlasts_generating_the_same_answers_with_another_latency(checkout):
    configure(checkout, more='[systems.bot]\ncall = "bot:ask"')
    for run, ms, code in ("first", 1, 4), ("second", 2, 0):
        reply = (
            f"{{'output': {answers(marks(bad=[1]))}[int(id[5:])]['output'], 'latency_ms': {ms}}}"
        )
        checkout.write("bot.py", f"def ask(id):\n    return {reply}")
        checkout.run("generate", "../baseline.jsonl", "--system", "bot", "--run", run)
        checkout.run("gate", run, "--bundle", BUNDLE, code=code)
        if code:
            checkout.run("approve", BUNDLE, "--name", "expert-1", "--reason", "Read it.")


def test_a_marked_case_that_did_not_change_can_be_ruled_on_in_its_page(checkout):
    rows = marked(answers(marks(unsure=[20])), 20)
    checkout.write("../marked.jsonl", rows)
    checkout.run("lock", "--baseline", "../marked.jsonl", "--keep-judges", "--reason", "Marked.")
    assert "no verdict" in gate(checkout, rows, code=4)["summary"]
    admin = App(checkout).person("expert-1", "admin")
    release = links(admin.read("/releases"), "/releases/")[0]
    page = admin.read(f"{release}/1")
    assert "Question 20?" in page
    ruled = admin.submit(f"{release}/1", page, reason="I read it.", **{"label-1": "pass"})
    assert "Passed" in ruled
    assert "Settled" in ruled
