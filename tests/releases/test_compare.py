import pytest
from statsmodels.stats.contingency_tables import mcnemar

from support.releases import answers, good_ones, marks, prepare, statuses


def recorded(project, run, column, values):
    """Verdicts that came with no texts."""
    project.write("kijun.toml", '[criteria.correct]\nquestion = "Is it correct?"')
    rows = [{"id": f"c{i}", "judge": "other-tool", column: v} for i, v in enumerate(values)]
    ids = project.write(f"{run}-ids.jsonl", [{"id": row["id"]} for row in rows])
    project.run("add", "outputs", ids, "--run", run)
    project.run("add", "verdicts", project.write(f"{run}.jsonl", rows), "--run", run)


@pytest.mark.parametrize(("fell", "rose"), [(12, 4), (11, 4), (5, 0), (4, 0)])
def test_recorded_verdicts_block_where_mcnemars_test_does(project, fell, rose):
    same = [True] * (100 - fell - rose)
    recorded(project, "old", "label", [True] * fell + [False] * rose + same)
    recorded(project, "new", "label", [False] * fell + [True] * rose + same)
    worse = mcnemar([[0, fell], [rose, 0]], exact=True).pvalue / 2 <= 0.05
    report = project.report("compare", "old", "new", code=1 if worse else 4)
    assert (report["calls"], statuses(report)[1]) == (0, "skipped")


def test_a_few_equal_verdicts_without_texts_show_nothing(project):
    for run in ("old", "new"):
        recorded(project, run, "label", [True] * 10)
    assert project.report("compare", "old", "new", code=4)["cause"] == "undetermined"
    assert project.report("compare", "old", "new", "--max-drop", 0.3)["cause"] == "noise"


def test_an_approval_of_bare_ids_is_for_that_run_alone(project):
    for run, fell in {"old": 0, "new": 3, "newer": 4}.items():
        recorded(project, run, "label", [False] * fell + [True] * (40 - fell))
    project.run("compare", "old", "new", "--bundle", "bundle.json", code=4)
    project.run("approve", "bundle.json", "--name", "expert-1", "--reason", "Read them.")
    assert project.report("compare", "old", "new")["decided_by"] == "people"
    assert project.report("compare", "old", "newer", code=4)["reviews"] == []


def test_stored_failures_to_answer_can_be_repeated_as_the_report_says(project, monkeypatch):
    prepare(project).write("../new.jsonl", answers(marks(), "two"))
    code = "def judge(input, output): return None if os.getenv('DOWN') else 'good' in output"
    project.write("marks.py", f"import os\n{code}")
    command = ("compare", "../baseline.jsonl", "../new.jsonl")
    monkeypatch.setenv("DOWN", "1")
    assert "kijun score RUN --retry-unanswered" in project.run(*command, code=3).out
    monkeypatch.delenv("DOWN")
    for run in command[1:]:
        project.run("score", run, "--retry-unanswered")
    project.run(*command)


def test_scores_are_never_cut_at_a_guess(project):
    recorded(project, "old", "score", [0.9] * 80)
    recorded(project, "new", "score", [0.4] * 80)
    assert "--threshold" in project.run("compare", "old", "new", code=4).out
    project.run("compare", "old", "new", "--threshold", 0.5, code=1)
    project.run("compare", "old", "new", "--threshold", 0.3, code=0)


def test_a_live_judge_is_asked_once_and_only_about_changed_cases(project):
    prepare(project).write("../new.jsonl", answers(marks(bad=good_ones(25))))
    command = ("compare", "../baseline.jsonl", "../new.jsonl")
    assert [project.report(*command, code=1)["calls"] for _ in range(2)] == [50, 0]
    assert "no judge named 'nope'" in project.refused(*command, "--judge", "nope")


def test_a_bare_name_picks_a_recorded_judge_under_each_of_its_criteria(project):
    project.write("kijun.toml", 'criteria.a.question = "A?"\ncriteria.b.question = "B?"')
    for run, label in (("old", "pass"), ("new", "fail")):
        outputs = project.write("o.jsonl", [{"id": n} for n in range(20)])
        project.run("add", "outputs", outputs, "--run", run)
        rows = [
            {"id": n, "judge": judge, "criterion": criterion, "label": label}
            for n in range(20)
            for judge, criterion in ("ja", "jb", "ka")
        ]
        project.run("add", "verdicts", project.write("v.jsonl", rows), "--run", run)
    both = {"j:a", "j:b"}
    compared = project.run("compare", "old", "new", "--judge", "j", code=1).out
    assert all(name in compared for name in both)
    assert set(project.report("score", "new", "--judge", "j")["judges"]) == both
