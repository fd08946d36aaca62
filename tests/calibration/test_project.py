"""`calibrate` on a project."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from support.llm import LLM

CRITERION = """
slices = ["language"]
[criteria.faithful]
question = "Is it faithful?"
"""
JUDGE = """
[judges.{name}]
criterion = "faithful"
call = "judges:{name}"
sees = ["output"]
"""
FUNCTIONS = """
from itertools import cycle

wobble = cycle([-0.05, 0.05, 0.05])

def sharp(output):
    return "wrong" not in output

def keen(output):
    return "wrong" not in output

def blind(output):
    return True

def noisy(output):
    return 0.5 + next(wobble) if output.startswith("1") else float("wrong" not in output)
"""


def answer(n, failures):
    return (
        f"{n} is the number of this long answer, which is {'wrong' if n < failures else 'right'}."
    )


def set_up(project, *judges, more="", failures=20, passes=20, labelled=None):
    entries = "".join(JUDGE.format(name=name) for name in judges)
    project.write("kijun.toml", CRITERION + entries + more)
    project.write("judges.py", FUNCTIONS)
    size = failures + passes
    outputs = [{"id": n, "output": answer(n, failures), "language": "en"} for n in range(size)]
    project.run("add", "outputs", project.write("o.jsonl", outputs), "--run", "golden")
    labels = [{"id": n, "label": n >= failures} for n in range(size)][:labelled]
    if labels:
        project.run("add", "labels", project.write("l.jsonl", labels), "--run", "golden")


def test_only_labelled_outputs_are_asked_about_and_only_once(project):
    set_up(project, "sharp", passes=40, labelled=40)
    assert project.report("calibrate", "--dry-run")["calls"] == 0
    assert [project.report("calibrate")["calls"] for _ in range(2)] == [40, 0]
    assert project.report("calibrate", "--fresh")["calls"] == 40
    assert "add [gate.sharp]" in project.run("calibrate").out


def test_a_calibration_cut_short_decides_nothing_and_resumes(project):
    set_up(project, "sharp")
    report = project.report("calibrate", "--max-calls", 38, code=4)
    assert (report["judges"]["sharp"]["labelled"], report["judges"]["sharp"]["unanswered"]) == (
        38,
        {},
    )
    assert project.report("calibrate")["calls"] == 2
    project.run("calibrate", "--fresh", "--max-calls", 1, code=4)


def test_settings_that_cannot_work_are_named(project):
    set_up(project, "sharp", more="[gate.sharp]\nmax_false_accept = 0\n")
    assert "Raise the limit above 0" in project.run("calibrate", code=4).out
    assert "[judges.NAME]" in project.refused("calibrate", "--threshold", 0.5)


def test_the_judges_that_gate_decide_the_exit_code(project):
    set_up(project, "sharp", "blind")
    project.run("calibrate", code=3)
    assert list(project.report("calibrate", "--judge", "sharp")["judges"]) == ["sharp"]
    set_up(project, "sharp", "blind", more="[gate.sharp]")
    assert project.report("calibrate")["judges"]["blind"]["verdict"] == "recalibrate"
    assert "sharp" in project.refused("calibrate", "--judge", "shrap")


def test_with_no_labels_it_says_how_many_to_gather(project):
    set_up(project, "sharp", labelled=0)
    assert "Label 14 more failures and 14 more passes" in project.run("calibrate", code=4).out
    project.write("kijun.toml", CRITERION)
    assert "kijun add labels" in project.refused("calibrate")


def test_labels_alone_are_assessed_but_accept_nothing(project):
    set_up(project)
    assert project.report("calibrate", code=4)["people"]["faithful"]["labelled"] == 40
    assert "No judge" in project.run("calibrate", code=4).out


def test_a_recorded_judge_answers_for_the_runs_that_it_rated(project):
    set_up(project)
    verdicts = [{"id": n, "judge": "old", "score": n} for n in range(39)]
    project.run("add", "verdicts", project.write("v.jsonl", verdicts), "--run", "golden")
    project.run("add", "outputs", "o.jsonl", "--run", "later")
    project.run("add", "labels", "l.jsonl", "--run", "later")
    assert "[judges.old]" in project.run("calibrate", code=3).out
    old = project.report("calibrate", "--threshold", 20, code=4)["judges"]["old"]
    assert (old["labelled"], old["unanswered"]) == (40, {"not_recorded": 1})
    assert project.report("calibrate", "--run", "later", code=4)["judges"] == {}


def test_repeats_show_flips_near_the_threshold_and_are_not_more_labels(project):
    set_up(project, "noisy", more="threshold = 0.5\nconcurrency = 1")
    project.run("score", "golden", "--repeats", 3)
    judge = project.report("calibrate", code=3)["judges"]["noisy"]
    near = judge["near_threshold"]
    assert (near["flips"]["count"], near["flips_elsewhere"]["count"]) == (11, 0)
    assert judge["agreement"]["n"] == 40


def test_the_audit_finds_the_gaps(project):
    set_up(project, "sharp", failures=15, passes=30)
    extra = [{"id": "copy", "output": answer(0, 15), "language": "en"}]
    extra += [{"id": "unlabelled", "output": "はい", "language": "ja"}]
    project.run("add", "outputs", project.write("x.jsonl", extra), "--run", "extra")
    label = [{"id": "copy", "label": "pass", "kind": "Fluent_but_wrong"}]
    project.run("add", "labels", project.write("y.jsonl", label), "--run", "extra")
    audit = project.report("calibrate")["golden_set"]["faithful"]
    assert list(audit["gaps"]) == ["failures", "kinds", "slices", "duplicates"]
    assert audit["missing_kinds"] == ["clear", "boundary", "incident", "surface pair", "disputed"]
    assert (audit["missing_slices"], audit["duplicates"]) == ({"language": ["ja"]}, [["0", "copy"]])
    assert "differently in 1 group" in audit["gaps"]["duplicates"]
    assert audit["needs"]["failures"] == [14, 22, 30, 37]


def test_a_row_in_the_rubric_earns_no_acceptance(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    with LLM(lambda call: "fail" if "is wrong" in call.user else "pass") as llm:
        entry = f'[judges.faithful]\nmodel = "openai/m"\nbase_url = "{llm.url}"\nrubric = "r.md"'
        project.write("r.md", f"Fail an answer such as: {answer(0, 14)}")
        set_up(project, more=entry, failures=14)
        report = project.report("calibrate", code=4)
    assert (report["calls"], report["judges"]["faithful"]["needed"]) == (33, {"fail": 1})
    assert "1 in `faithful`" in report["golden_set"]["faithful"]["gaps"]["examples"]


def test_two_judges_that_lack_labels_get_one_target_that_serves_both(project):
    gates = "[gate.sharp]\n[gate.keen]\nmax_false_accept = 0.1"
    set_up(project, "sharp", "keen", more=gates, failures=10)
    judges = project.report("calibrate", code=4)["judges"]
    less, more = (judges[name]["needed"]["fail"] for name in ("sharp", "keen"))
    assert less < more
    for command in ["calibrate"], ["lock", "--baseline", "golden"]:
        said = project.run(*command, code=4).out
        assert f"Label {more} more failures" in said and "add labels of" not in said


@pytest.mark.parametrize(("each", "supported"), [(20, 0), (24, 1), (26, 2)])
def test_more_gating_judges_need_more_labels(project, each, supported):
    set_up(project, "sharp", "keen", more="[gate.sharp]\n[gate.keen]", failures=each, passes=each)
    assert project.report("calibrate")["support"]["supported"] == supported
    assert ("2 judges gate" in project.run("calibrate").out) == (supported < 2)


def test_recalibration_falls_due_with_age_or_a_new_contract(project):
    set_up(project, "sharp", more="[gate.sharp]")
    assert "kijun lock" in project.run("calibrate").out
    project.run("lock", "--baseline", "golden")
    path = project.root / "kijun.lock"
    lock = json.loads(path.read_text())
    due = datetime.fromisoformat(lock["judges"]["sharp"]["accepted"]) + timedelta(days=90)
    assert f"until recalibration is due on {due.date()}" in project.run("calibrate").out

    lock["judges"]["sharp"]["accepted"] = (datetime.now(UTC) - timedelta(days=90)).isoformat()
    path.write_text(json.dumps(lock))
    config = project.root / "kijun.toml"
    config.write_text(config.read_text().replace("Is it faithful?", "Is it true?"))
    contract, age = project.report("calibrate")["judges"]["sharp"]["due_because"]
    assert "question" in contract
    assert "for 90 days" in age
    assert "Recalibration is due now" in project.run("calibrate").out


def test_a_purged_output_is_not_held_against_a_live_judge(project):
    set_up(project, "sharp")
    project.run("db", "purge", "--case", 0)
    judge = project.report("calibrate")["judges"]["sharp"]
    assert (judge["labelled"], judge["unanswered"]) == (39, {})


def test_a_pair_is_won_only_in_both_orders(project):
    project.write(
        "kijun.toml",
        """
        criteria.better = { question = "Which is better?", subject = "pair" }
        judges.better = { call = "pairs:better", sees = ["output_a", "output_b"] }
        """,
    )
    project.write("pairs.py", 'def better(output_a, output_b): return "AB"[output_b == "best"]')
    texts = [("best", "poor"), ("poor", "best"), ("fair", "poor"), ("poor", "fair")] * 10
    pairs = [{"id": n, "output_a": a, "output_b": b} for n, (a, b) in enumerate(texts)]
    project.run("add", "outputs", project.write("o.jsonl", pairs), "--run", "golden")
    labels = [{"id": n, "label": "AB"[n % 2]} for n in range(40)]
    project.run("add", "labels", project.write("l.jsonl", labels), "--run", "golden")
    report = project.report("calibrate", code=3)
    judge = report["judges"]["better"]
    assert (report["calls"], judge["agreement"]["value"]) == (80, 0.5)
    assert [order["agreement"]["value"] for order in judge["orders"].values()] == [0.75, 0.75]
    assert {row["judge"] for row in judge["disagreements"]} == {"tie"}


def test_a_judge_may_say_pass_or_fail_where_people_use_a_scale(project):
    project.write("binary.py", "def judge(output):\n    return int(output) >= 2\n")
    project.write(
        "kijun.toml",
        '[criteria.good]\nquestion = "?"\nscale = [1, 2, 3, 4]\npass_from = 3\n'
        '[judges.good]\ncall = "binary:judge"\n',
    )
    marks = enumerate([1, 2, 3, 4] * 10)
    rows = [{"id": i, "input": f"Q{i}", "output": str(n), "label": n} for i, n in marks]
    said = [{"id": i, "judge": "old", "label": "pass" if i % 4 else "fail"} for i in range(40)]
    for part, table in (("outputs", rows), ("labels", rows), ("verdicts", said)):
        project.run("add", part, project.write(f"{part}.jsonl", table), "--run", "golden")
    judges = project.report("calibrate", code=3)["judges"].values()
    errors = [(j["false_accept"]["count"], j["false_reject"]["count"], j["review"]) for j in judges]
    assert errors == [(10, 0, 0)] * 2
    assert [j["agreement"]["n"] for j in judges] == [40, 40]
