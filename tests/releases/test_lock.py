import json

import pytest

from support.releases import answers, configure, gate, label, lock, marks, prepare, step_of

BASELINE = ("lock", "--baseline", "../baseline.jsonl")


def locked(project):
    return json.loads((project.root / "kijun.lock").read_text())


def anchors(project, version):
    lines = (project.root / f"evals/anchors/v{version}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def nothing_written(project):
    return not (project.root / "kijun.lock").exists() and not (project.root / "evals").exists()


def test_a_lock_holds_three_verdicts_on_each_anchor(checkout):
    verdicts = locked(checkout)["judges"]["correct"]["verdicts"]
    assert verdicts == {a["id"]: [a["labels"]["0"]] * 3 for a in anchors(checkout, 1)}
    assert len(verdicts) == 60


def test_it_says_what_the_suite_can_show(project):
    power = lock(prepare(project))["power"]["correct"]
    assert 0.4 < power["harmless_passes"] < 0.55
    assert (power["margin_supported"], power["cases_to_add"]) == (0.09, 383)


def test_a_judge_that_misses_failures_is_refused_before_any_repeat(project, monkeypatch):
    monkeypatch.setenv("JUDGE_IS_LENIENT", "1")
    report = lock(prepare(project), code=3)
    assert (report["verdict"], report["calls"]) == ("recalibrate", 60)
    assert nothing_written(project)


def test_too_few_labels_or_none(project):
    prepare(project)
    label(project, 12, "few")
    assert "Label 10 more failures" in project.run(*BASELINE, "--run", "few", code=4).out
    project.run("add", "outputs", "../baseline.jsonl", "--run", "unlabelled")
    assert lock(project, "--run", "unlabelled", code=4)["verdict"] == "need_labels"
    assert nothing_written(project)


def test_a_judge_that_flips_is_refused(project):
    prepare(project).write(
        "marks.py",
        """
        import collections

        asked = collections.Counter()

        def judge(input, output):
            asked[input] += 1
            return ("good" in output) != (asked[input] == 2 and input[-2] in "01234")
        """,
    )
    judge = lock(project, code=3)["judges"]["correct"]
    assert (judge["calibration"]["verdict"], judge["repeats"]["unstable"]) == ("accepted", True)
    assert nothing_written(project)


def test_a_judge_that_is_shown_biased_is_refused(project):
    prepare(project).write(
        "marks.py", "def judge(input, output): return 'good' in output or len(output) > 30"
    )
    assert lock(project, code=3)["judges"]["correct"]["bias"]["surface"]["length"]["biased"]


def test_a_lock_that_is_cut_short_writes_nothing_and_resumes(project):
    most = lock(prepare(project), "--dry-run")["planned"]["calls"]
    assert lock(project, "--max-calls", 100, code=4)["cut_short"]
    assert nothing_written(project)
    assert 100 + lock(project)["calls"] == lock(project)["calls"] <= most


def test_later_anchors_are_a_new_version_and_the_old_ones_still_count_as_labels(checkout):
    first = anchors(checkout, 1)
    label(checkout, 6, "later")
    assert lock(checkout)["judges"]["correct"]["calibration"]["labelled"] == 66
    assert (anchors(checkout, 1), len(anchors(checkout, 2))) == (first, 6)
    assert "evals/anchors/v3.jsonl" not in lock(checkout)["files"]
    drift = step_of(gate(checkout, answers(marks(), "two")), "judge")["judges"]["correct"]["drift"]
    assert drift["anchors"] == 66


def test_changing_or_dropping_an_anchor_needs_a_reason_that_is_kept(project):
    lock(prepare(project))
    project.write("../again.csv", "id,label\ngolden-0,pass\n")
    project.run("add", "labels", "../again.csv", "--run", "golden")
    dropped = anchors(project, 1)[1]["id"]
    refusal = project.refused(*BASELINE, "--drop-anchor", dropped)
    assert "1 anchor relabelled: golden-0@" in refusal
    assert f"1 anchor dropped: {dropped}" in refusal
    lock(project, "--drop-anchor", dropped, "--reason", "The policy changed.")
    lock(project)
    assert dropped not in locked(project)["judges"]["correct"]["verdicts"]
    assert "The policy changed." in project.run("gate", "../baseline.jsonl").out


def test_a_stricter_policy_needs_no_reason_and_a_looser_one_does(checkout):
    configure(checkout, policy="max_drop = 0.04")
    checkout.run(*BASELINE, "--keep-judges")
    lock(checkout)
    configure(checkout)
    assert "max_drop went from 0.04 to 0.05" in checkout.refused(*BASELINE)


def test_moving_the_baseline_alone_costs_no_call(checkout):
    judges = locked(checkout)["judges"]
    checkout.write("../baseline.jsonl", answers(marks(), "two"))
    checkout.run("gate", "../baseline.jsonl")
    assert lock(checkout, "--keep-judges")["calls"] == 0
    assert locked(checkout)["judges"] == {"correct": judges["correct"] | {"baseline": {}}}
    assert (
        step_of(gate(checkout, answers(marks(), "two")), "regression")["judges"]["correct"][
            "changed"
        ]
        == 0
    )


def test_locking_the_baseline_again_keeps_its_name(checkout):
    baseline = locked(checkout)["baseline"]
    checkout.write("../renamed.jsonl", answers(marks()))
    checkout.run("lock", "--baseline", "../renamed.jsonl", "--keep-judges")
    assert locked(checkout)["baseline"] == baseline


def test_a_judge_cannot_be_left_without_anchors(checkout):
    drop = [word for anchor in anchors(checkout, 1) for word in ("--drop-anchor", anchor["id"])]
    assert "no anchor" in checkout.refused(*BASELINE, "--keep-judges", "--reason", "Old.", *drop)


def test_a_high_risk_slice_that_matches_nothing_is_named(checkout):
    checkout.write("../baseline.jsonl", [row | {"risk": "高"} for row in answers(marks())])
    assert "matches no case" in checkout.run(*BASELINE, "--keep-judges", "--reason", "New.").out


def test_personal_data_never_reaches_git(project):
    rows = answers(marks())
    rows[7]["input"] = "電話番号は 090-1234-5678 です。"
    prepare(project).write("../baseline.jsonl", rows)
    refusal = project.refused(*BASELINE)
    assert "phone 090-1234-5678 (columns: input; rows: 1; first: case-7)" in refusal
    assert nothing_written(project)


@pytest.mark.parametrize(
    ("cut", "message"),
    [("[gate.correct]", "would pass anything"), (None, "names the slice 'risk'")],
)
def test_a_gate_that_could_not_work_is_refused(project, cut, message):
    prepare(project).write("../baseline.jsonl", [{"id": "a", "input": "?", "output": "good"}])
    config = project.root / "kijun.toml"
    config.write_text(config.read_text().partition(cut or "\0")[0])
    assert message in project.refused(*BASELINE)


def test_a_judge_with_no_label_refuses_the_lock_before_any_call(project):
    other = '[criteria.other]\nquestion = "?"\n[judges.other]\ncall = "marks:judge"\n[gate.other]'
    prepare(project)
    configure(project, more=other)
    report = lock(project, code=4)
    assert (list(report["judges"]), report["calls"]) == (["other"], 0)
