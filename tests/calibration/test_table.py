"""`calibrate` with no project: on one table, and on sequences."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from kijun.errors import KijunError
from kijun.features.calibrate.table import calibrate_table
from support import shared

COLUMNS = ("--human", "human", "--judge", "judge")


def rows(caught=0, missed=0, passed=0, rejected=0, **more):
    kinds = [("fail", "fail")] * caught + [("fail", "pass")] * missed
    kinds += [("pass", "pass")] * passed + [("pass", "fail")] * rejected
    return [{"human": human, "judge": judge, **more} for human, judge in kinds]


def judged(table, **given):
    return calibrate_table(table, human="human", judge="judge", **given).judges["judge"]


@pytest.mark.parametrize("name", ["clean", "excel", "japanese", "cp932"])
def test_high_agreement_hides_missed_failures(project, name):
    file, flags = shared(f"inputs/labels-{name}.csv"), ["--encoding", name] * (name == "cp932")
    report = project.report("calibrate", file, *COLUMNS, *flags, code=3)
    judge = report["judges"]["judge"]
    assert (judge["verdict"], judge["agreement"]["value"]) == ("recalibrate", 0.92)
    assert round(judge["kappa"]["value"], 4) == 0.7059
    assert [judge["false_accept"][key] for key in ("count", "n")] == [8, 20]
    assert [judge["false_reject"][key] for key in ("count", "n")] == [0, 80]
    assert (report["calls"], report["people"]["human"]["alpha"]["value"]) == (0, None)
    assert list(project.root.iterdir()) == []


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_the_report_opens_with_the_missed_failures(project, format):
    project.write("t.jsonl", rows(rejected=1, caught=12, missed=8, passed=79))
    said = project.run("calibrate", "t.jsonl", *COLUMNS, "--format", format, code=3).out
    assert "The judge passed 8 of the 20 answers that people failed." in said
    assert "9 disagreements, missed failures first" in said


def test_missed_failures_are_listed_first():
    listed = judged([*rows(rejected=2), *rows(missed=1, passed=3)]).disagreements
    assert [(row.id, row.people) for row in listed] == [
        ("row 3", "fail"),
        ("row 1", "pass"),
        ("row 2", "pass"),
    ]


@pytest.mark.parametrize(
    ("counts", "verdict", "needed"),
    [
        ({"passed": 500}, "need_labels", {"fail": 14}),
        ({"caught": 13, "passed": 10}, "need_labels", {"fail": 1, "pass": 4}),
        ({"caught": 14, "passed": 14}, "accepted", {}),
        ({"caught": 18, "missed": 2, "passed": 80}, "need_labels", {"fail": 10}),
        ({"caught": 28, "missed": 2, "passed": 80}, "accepted", {}),
        ({"caught": 30, "passed": 70, "rejected": 20}, "recalibrate", {}),
        ({"caught": 20, "passed": 900, "rejected": 80}, "recalibrate", {}),  # by kappa alone
    ],
)
def test_verdicts(counts, verdict, needed):
    judge = judged(rows(**counts))
    assert (judge.verdict, judge.needed) == (verdict, needed)


def test_the_policy_can_be_set(project):
    project.write("t.jsonl", rows(caught=28, missed=2, passed=80))
    said = project.run("calibrate", "t.jsonl", *COLUMNS).out
    assert "up to 1 failure in 5" in " ".join(said.split())
    said = project.run("calibrate", "t.jsonl", *COLUMNS, "--max-false-accept", 0.1, code=4).out
    assert "Label 31 more failures" in said
    assert judged(project.root / "t.jsonl", policy={"max_missed": 1}).verdict == "recalibrate"


def test_a_judge_gains_nothing_by_giving_no_verdict():
    dodged = [{"human": "fail", "judge": said} for said in [None] * 5 + ["error"] * 3 + ["review"]]
    judge = judged([*rows(caught=20, passed=40), *dodged, {"human": None, "judge": "pass"}])
    assert (judge.unanswered, judge.review) == ({"not_recorded": 5, "off_scale": 3}, 1)
    assert (judge.labelled, judge.false_accept.count, judge.false_accept.n) == (69, 0, 20)
    assert judge.verdict == "recalibrate"


def test_outputs_of_one_case_are_not_more_labels():
    table = [row for case in range(5) for row in rows(caught=6, passed=6, chat=case)]
    assert judged(table).verdict == "accepted"
    assert judged(table, cases="chat").verdict == "need_labels"


def test_a_bad_slice_is_named_and_bars_acceptance_if_it_is_high_risk(project):
    project.write(
        "t.jsonl", rows(caught=200, passed=200, risk="low") + rows(4, 8, passed=10, risk="high")
    )
    report = project.report("calibrate", "t.jsonl", *COLUMNS, "--slice", "risk")
    worse = [(s["value"], s["error"]) for s in report["judges"]["judge"]["slices"] if s["worse"]]
    assert worse == [("high", "false_accept")]
    said = project.run("calibrate", "t.jsonl", *COLUMNS, "--high-risk", "risk=high", code=3).out
    assert "High-risk slice: The judge passed 8 of the 12" in said


def test_one_unlucky_slice_among_many_raises_no_alarm():
    table = [row for n in range(19) for row in rows(caught=18, missed=2, task=f"t{n}")]
    table += rows(caught=14, missed=6, task="unlucky")  # p is 0.02, on its own
    found = judged(table, slices="task").slices
    assert (len(found), any(s.worse for s in found)) == (20, False)


def test_a_high_risk_value_that_no_row_has_is_refused():
    with pytest.raises(KijunError, match="hihg"):
        judged(rows(caught=20, passed=20, risk="high"), policy={"high_risk": {"risk": ["hihg"]}})


def test_people_are_measured_against_each_other_first():
    report = calibrate_table(
        human={"a": [1, 1, 0, 0] * 20, "b": [1, 0, 1, 0] * 20}, judge=[1, 1, 1, 0] * 20
    )
    people = report.people["a"]
    assert (people.weak, people.split.count, people.ties) == (True, 40, 40)
    assert people.splits[0].labels == {"a": "pass", "b": "fail"}
    assert people.verdicts == {"fail": 60, "pass": 20}  # a tie is a fail
    assert report.judges["judge"].hesitation.errors_where_split.value == 1
    assert "the rubric is the problem" in " ".join(str(report).split())


def test_a_judge_that_hesitates_where_people_split():
    people = {"a": [1, 1, 0] * 10, "b": [1, 0, 0] * 10}
    found = calibrate_table(human=people, judge=["pass", "review", "fail"] * 10).judges["judge"]
    assert (found.hesitation.where_split.value, found.hesitation.where_agreed.value) == (1, 0)


@pytest.fixture(scope="module")
def scored():
    random = np.random.default_rng(0)
    good = random.random(400) < 0.6
    return {"human": good, "judge": 1 / (1 + np.exp(1.5 - 3 * good + random.normal(size=400)))}


def test_scores_are_never_cut_at_a_guess(scored):
    report = calibrate_table(**scored)
    judge = report.judges["judge"]
    assert (judge.basis, judge.kappa.value, judge.false_accept.value) == ("rank", None, None)
    assert judge.auc.value > 0.95
    assert (report.exit_code, "--threshold" in str(report)) == (3, True)


def test_a_threshold_cuts_scores_and_costs_move_the_band(scored):
    judge = calibrate_table(**scored, threshold=0.5).judges["judge"]
    assert judge.false_accept.count == np.sum(~scored["human"] & (scored["judge"] >= 0.5))
    assert judge.near_threshold.errors.low > judge.near_threshold.errors_elsewhere.high
    wary = calibrate_table(**scored, threshold=0.5, costs={"false_accept": 30}).judges["judge"]
    assert wary.band.pass_from > judge.band.pass_from
    assert wary.band.cost.value < wary.band.cost_now.value


def test_each_judge_may_have_its_own_threshold(project):
    table = [{"human": n % 2, "a": 0.2 + n % 2 * 0.2, "b": 60 + n % 2 * 20} for n in range(40)]
    project.write("t.jsonl", table)
    command = ["calibrate", "t.jsonl", "--human", "human", "--judge", "a", "--judge", "b"]
    report = project.report(*command, "--threshold", 0.3, code=3)
    assert [j["verdict"] for j in report["judges"].values()] == ["accepted", "recalibrate"]
    said = project.run(*command, "--threshold", 0.3, "--threshold", "b=70").out
    assert "Of 2 judges, `a` and `b` are accepted." in said


def test_a_scale_is_read_from_the_labels():
    human, judge = [1, 2, 3, 4] * 20, [1, 2, 3, 5] * 20
    found = calibrate_table(human=human, judge=judge).judges["judge"]
    assert (found.basis, found.verdict, found.unanswered) == ("scale", "accepted", {})
    assert (found.agreement.value, found.spearman.value) == (0.75, pytest.approx(1))
    found = calibrate_table(human=human, judge=judge, scale=range(1, 5)).judges["judge"]
    assert found.unanswered == {"off_scale": 20}
    said = ["fail", "pass", "pass", "pass"] * 20
    found = calibrate_table(human=human, judge=said, pass_from=3).judges["judge"]
    assert (found.false_accept.count, found.false_accept.n) == (20, 40)


def test_pairs_and_scales_of_words():
    pairs = calibrate_table(human=["A", "b", "tie"] * 20, judge=["A", "B", "引き分け"] * 20)
    assert (pairs.judges["judge"].basis, pairs.verdict) == ("pair", "accepted")
    words = calibrate_table(human=["bad", "good"], judge=["good", "good"], scale=["bad", "good"])
    assert words.judges["judge"].false_accept.count == 1


@pytest.mark.parametrize(
    "given",
    [list, tuple, iter, np.array, pl.Series, lambda values: pd.Series(values, dtype="boolean")],
)
def test_any_sequence_will_do(given):
    human, judge = [True, False, None, False], [True, True, False, False]
    found = calibrate_table(human=given(human), judge=given(judge)).judges["judge"]
    assert (found.labelled, found.false_accept.count, found.false_accept.n) == (3, 1, 2)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"human": [1, 0], "judge": [1]}, "human has 2, judge has 1"),
        ({"human": "human", "judge": "judge"}, "no table"),
        ({"human": {1, 0}, "judge": [1, 0]}, "set"),
        ({"human": [], "judge": []}, "no rows"),
        ({"human": {"x": [1]}, "judge": {"x": [1]}}, "named 'x'"),
        ({"human": [1], "judge": [1], "policy": {"max_fa": 1}}, "max_fa"),
        ({"human": [1], "judge": [1], "threshold": float("nan")}, "no number"),
        ({"human": [1], "judge": [1], "threshold": "high"}, "no number"),
    ],
)
def test_bad_sequences_are_refused(given, said):
    with pytest.raises(KijunError, match=said):
        calibrate_table(**given)


@pytest.mark.parametrize(
    ("text", "flags", "said"),
    [
        ("human,other\npass,pass", [], "no column 'judge'"),
        ("human,judge\npass,pass\nfial,fail", [], "row 3: human 'fial'"),
        ("human,judge\n" + "1,1\n0,0\n" * 9 + "11,1", [], "row 20: human '11'"),
        ("human,judge\ngood,good", [], "--scale"),
        ("human,judge\npass,good", [], "row 2: judge 'good'"),
        ("human,judge\n,pass", [], "no label"),
        ("id,human,judge\n7,pass,pass\n7,fail,fail", [], "row 3: id '7' is there twice"),
        ("human,judge\n" + "pass,0\nfail,1\n" * 20, [], "--reversed judge"),
        ("human,judge\n1,1\n3,3", ["--pass-from", 1], "above the lowest"),
        ("human,judge\n1,1", ["--scale", "1,1"], "no scale"),
        ("human,judge\n1,1", ["--judge", "Human"], "named twice"),
        ("human,judge\n1,1", ["--threshold", "other=1"], "'other'"),
        ("human,judge\n1,1", ["--threshold", "x"], "not a valid float"),
        ("human,judge\n1,1", ["--cost", "miss=1"], "false_accept, false_reject, review"),
        ("human,judge\n1,1", ["--case", "chat"], "no column 'chat'"),
        ("human,judge\n1,1", ["--fresh"], "for a project"),
    ],
)
def test_bad_tables_are_refused(project, text, flags, said):
    project.write("t.csv", text)
    assert said in project.refused("calibrate", "t.csv", *COLUMNS, *flags)


def test_a_table_needs_its_columns_named_and_the_reverse(project):
    assert "--human COL" in project.refused("calibrate", "t.csv")
    assert "need a TABLE" in project.refused("calibrate", *COLUMNS)
