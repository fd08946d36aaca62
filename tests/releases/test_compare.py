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


def opening(project, *args, code=0):
    return " ".join(project.run("compare", *args, code=code).out.partition("Step")[0].split())


def test_a_refused_judge_cannot_blame_the_system(project):
    prepare(project).write("marks.py", "def judge(input, output): return 'two' not in output")
    project.write("../new.jsonl", answers(marks(), "two"))  # people would rate the two alike
    runs = ("../baseline.jsonl", "../new.jsonl")
    assert "`correct` was never measured against people" in opening(project, *runs, code=1)
    project.run("calibrate", code=3)
    report = project.report("compare", *runs, "--bundle", "bundle.json", code=3)
    assert (report["cause"], report["calls"]) == ("judge", 0)
    assert "passed 20 of the 20 answers that people failed" in report["summary"]
    assert "kijun calibrate" in project.run("gate", "--replay", "bundle.json", code=3).out


def test_a_lock_vouches_for_its_own_judge_where_the_store_has_no_labels(checkout):
    checkout.write("../new.jsonl", answers(marks(), "two"))
    runs = ("../baseline.jsonl", "../new.jsonl")
    said = " ".join(checkout.run("compare", *runs, "--verbose").out.split())
    assert "never measured" not in said
    assert "missed 0 of 20 labelled failures" in said
    config = (checkout.root / "kijun.toml").read_text(encoding="utf-8")
    checkout.write("kijun.toml", config.replace("answer correct", "answer right"))
    assert "never measured" in opening(checkout, *runs)


def test_a_recorded_judge_is_measured_on_a_third_run_at_the_threshold_given(project):
    recorded(project, "old", "score", [0.9] * 200)
    recorded(project, "new", "score", [0.8] * 200)
    recorded(project, "golden", "score", [0.4, 0.9] * 30)
    labels = [{"id": f"c{i}", "label": bool(i % 2)} for i in range(60)]
    project.run("add", "labels", project.write("labels.jsonl", labels[:10]), "--run", "golden")
    assert "too few labels" in opening(project, "old", "new", "--threshold", 0.5)
    project.run("add", "labels", project.write("labels.jsonl", labels[10:]), "--run", "golden")
    assert "its opinion" not in opening(project, "old", "new", "--threshold", 0.5)
    lenient = ("compare", "old", "new", "--threshold", 0.3)
    project.run(*lenient, code=3)
    # Limits that let anything through leave a margin that nothing can meet.
    project.run(*lenient, "--max-false-accept", 1, "--min-kappa", 0, code=4)


@pytest.mark.parametrize("live", [False, True], ids=["recorded", "live"])
def test_a_threshold_that_is_given_replaces_that_of_the_config(project, live):
    project.write("kijun.toml", '[criteria.correct]\nquestion = "Is it correct?"')
    for run, score in (("old", 0.9), ("new", 0.4)):
        if live:
            rows = [{"id": i, "output": f"{score} {i}"} for i in range(80)]
            project.run("add", "outputs", project.write("o.jsonl", rows), "--run", run)
        else:
            recorded(project, run, "score", [score] * 80)
    project.write("j.py", "def judge(output): return float(output.split()[0])")
    call = 'criterion = "correct"\ncall = "j:judge"\nsees = ["output"]' if live else ""
    project.write(
        "kijun.toml",
        '[criteria.correct]\nquestion = "Is it correct?"\n[judges.other-tool]\n'
        f"threshold = 0.3\nreview_band = [0.2, 0.3]\n{call}",
    )
    project.run("compare", "old", "new")
    project.run("compare", "old", "new", "--threshold", 0.5, code=1)
    project.run("compare", "old", "new", "--threshold", "other-tool=0.5", code=1)
    assert "is no number" in project.refused("compare", "old", "new", "--threshold", "nan")
    assert "'nope'" in project.refused("compare", "old", "new", "--threshold", "nope=0.5")
