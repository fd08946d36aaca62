import json
import random
from xml.etree import ElementTree

import pytest

import kijun
from support.llm import LLM, Error, verdict
from support.project import Folder
from support.releases import (
    answers,
    bad_ones,
    commit,
    configure,
    gate,
    git,
    good_ones,
    lock,
    marks,
    prepare,
    statuses,
    step_of,
)

ANCHOR_SCREEN = 90  # 60 anchors, and 30 of them again
SMALL_SCREEN = 40  # where no case changed
WORSE = answers(marks(bad=good_ones(60)), "two")
UNDECIDED = answers(marks(bad=good_ones(14), good=bad_ones(8)), "two")


def reads_marks(request):
    return "pass" if "good" in request.shown["output"] else "fail"


def serve(project, llm, **config):
    prepare(project, judge=f'model = "openai/judge"\nbase_url = "{llm.url}"\nretries = 0', **config)
    lock(project)


def test_the_table_of_cases_that_fell_counts_those_that_it_does_not_list(checkout):
    mixed = answers(marks(bad=good_ones(40), good=bad_ones(8)), "two")
    step = step_of(gate(checkout, mixed, code=1), "regression")
    fell = step["judges"]["correct"]["fell"]
    assert fell > len(step["fell"]) == 20
    assert f"and {fell - 3} more rows" in checkout.run("gate", "../candidate.jsonl", code=1).out


def test_an_unchanged_candidate_passes_on_the_anchors_alone(checkout):
    commit(checkout)
    report = gate(checkout, answers(marks()))
    assert (report["outcome"], report["cause"], report["calls"]) == ("pass", "noise", SMALL_SCREEN)
    names = ["checks", "judge", "repeats", "regression", "high_risk", "review"]
    assert [step["name"] for step in report["steps"]] == names
    assert git(checkout, "status", "--porcelain") == b""


def test_only_changed_cases_are_scored(checkout):
    rows = answers(marks())
    rows[50:60] = answers(marks(), "two")[50:60]
    rows[70]["latency"] = 12  # which the judge does not see
    assert gate(checkout, rows)["calls"] == ANCHOR_SCREEN + 2 * 10


def test_a_real_gain_passes_with_the_system_as_its_cause(checkout):
    report = gate(checkout, answers(marks(good=bad_ones(30)), "two"))
    assert (report["outcome"], report["cause"]) == ("pass", "system")


def test_a_large_drop_is_blocked_early_and_names_its_cases(checkout):
    report = gate(checkout, WORSE, code=1)
    regression = step_of(report, "regression")
    assert (report["outcome"], report["cause"]) == ("block", "system")
    assert regression["judges"]["correct"]["rated"] < 100
    assert {case["case"] for case in regression["fell"]} <= {f"case-{i}" for i in good_ones(60)}


def test_not_significant_is_no_pass(checkout):
    report = gate(checkout, UNDECIDED, code=4)
    change = step_of(report, "regression")["judges"]["correct"]
    assert (report["cause"], change["fell"], change["rose"]) == ("undetermined", 14, 8)
    assert change["difference"]["value"] == pytest.approx(-0.03)
    assert change["cases_to_add"] > 0
    assert len(step_of(report, "review")["cases"]) == 22


def test_a_failed_check_blocks_before_any_call(checkout):
    rows = answers(marks())
    rows[3]["output"] *= 100
    report = gate(checkout, rows, code=1)
    assert (report["calls"], statuses(report)) == (0, ["block", *["skipped"] * 5])


def test_an_alert_and_observed_judges_never_block(checkout):
    checkout.write("grumpy.py", "def judge(input, output): return 'two' not in output")
    more = """
        [checks.wording]
        type = "banned"
        phrases = ["two"]
        alert = true
        [judges.grumpy]
        criterion = "correct"
        call = "grumpy:judge"
        sees = ["input", "output"]
        [judges.absent]
        criterion = "correct"
        call = "nowhere:judge"
    """
    configure(checkout, more=more)
    report = gate(checkout, answers(marks(), "two"))
    checks, regression = step_of(report, "checks"), step_of(report, "regression")
    assert checks["checks"]["wording"]["failed"] == 200
    assert regression["judges"]["grumpy"]["finding"] == "worse"
    assert list(regression["broken"]) == ["absent"]


def test_a_judge_that_moved_under_the_same_contract(checkout, monkeypatch):
    monkeypatch.setenv("JUDGE_IS_LENIENT", "1")
    report = gate(checkout, WORSE, code=3)
    drift = step_of(report, "judge")["judges"]["correct"]["drift"]
    assert (report["cause"], drift["way"], drift["changed"]) == ("judge", "more lenient", 20)


def test_a_changed_contract_is_named_and_a_worse_candidate_makes_it_both(checkout):
    config = checkout.root / "kijun.toml"
    config.write_text(config.read_text().replace("Is the answer correct?", "Is it right?"))
    assert "its question changed" in gate(checkout, answers(marks()), code=3)["summary"]
    report = gate(checkout, WORSE, code=3)
    assert (report["cause"], step_of(report, "regression")["status"]) == ("both", "skipped")


def test_a_candidate_that_lacks_cases_never_passes(checkout):
    report = gate(checkout, answers(marks())[:-1], code=4)
    assert (step_of(report, "regression")["missing"], report["approvable"]) == (["case-199"], False)


def test_a_new_high_risk_failure_needs_an_expert_even_without_its_mark(checkout):
    rows = answers(marks(bad=[1]))
    rows[1]["risk"] = "low"
    report = gate(checkout, rows, code=4)
    assert statuses(report)[3:] == ["pass", "human_review", "human_review"]
    assert step_of(report, "review")["cases"][0]["after"][0]["scores"] == [0, 0, 0]


def test_a_blocked_release_says_that_its_high_risk_failures_were_not_repeated(checkout):
    report = gate(checkout, answers(marks(bad=[1, *good_ones(60)])), code=1)
    assert "asked only once" in step_of(report, "high_risk")["summary"]


def test_a_worse_high_risk_slice_blocks_though_the_whole_is_better(checkout):
    report = gate(checkout, answers(marks(bad=range(10), good=bad_ones(30))), code=1)
    assert step_of(report, "regression")["judges"]["correct"]["finding"] == "within"
    assert statuses(report)[4] == "block"


@pytest.mark.parametrize(("unsure", "code"), [([20], 0), ([2], 4), (good_ones(12), 4)])
def test_review_verdicts_hold_a_release_only_where_they_matter(checkout, unsure, code):
    held = step_of(gate(checkout, answers(marks(unsure=unsure)), code=code), "review")["cases"]
    assert [case["why"] for case in held] == ["no_verdict"] * (len(unsure) if code else 0)


def test_a_system_that_crashed_has_failed_its_case(project):
    prepare(project)
    config = project.root / "kijun.toml"
    config.write_text(config.read_text().partition("[checks.short]")[0])
    lock(project)
    rows = answers(marks())
    for place in good_ones(30):
        rows[place] |= {"output": None, "system_error": "timed out"}
    assert step_of(gate(project, rows, code=1), "regression")["status"] == "block"


def test_max_calls_is_kept_never_passes_and_resumes(checkout):
    harmless = answers(marks(), "two")
    most = gate(checkout, harmless, "--dry-run")["planned"]["calls"]
    first = gate(checkout, harmless, "--max-calls", 200, code=4)
    assert (first["calls"], first["cut_short"], first["approvable"]) == (200, True, False)
    resumed, afresh = gate(checkout, harmless), gate(checkout, harmless)
    assert 200 + resumed["calls"] - ANCHOR_SCREEN == afresh["calls"] <= most


def test_a_resumed_gate_trusts_neither_a_judge_that_moved_since_nor_one_that_had(checkout):
    worse = answers(marks(bad=good_ones(16)), "two")
    gate(checkout, worse, "--max-calls", 150, code=4)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUDGE_IS_LENIENT", "1")
        gate(checkout, worse, code=3)
        gate(checkout, worse, "--max-calls", 400, code=4)
    assert step_of(gate(checkout, worse, code=1), "regression")["judges"]["correct"]["rose"] == 0


def test_an_observed_judge_that_runs_out_of_calls_hides_no_block(checkout):
    observed = '[judges.b]\ncriterion = "correct"\ncall = "marks:judge"\nsees = ["input", "output"]'
    to_block = gate(checkout, WORSE, code=1)["calls"]
    configure(checkout, more=observed)
    assert gate(checkout, WORSE, "--max-calls", to_block + 10, code=1)["cut_short"]
    rows = answers(marks())
    rows[50] = answers(marks(), "two")[50]
    assert not gate(checkout, rows, "--max-calls", ANCHOR_SCREEN + 2, code=4)["approvable"]


def test_the_same_baseline_may_be_locked_under_another_version(checkout):
    gate(checkout, answers(marks()))
    file = checkout.root / "kijun.lock"
    content = json.loads(file.read_text())
    content["baseline"]["dataset_version"] = "locked-elsewhere"
    file.write_text(json.dumps(content))
    gate(checkout, answers(marks()))


def lock_then_change(project, monkeypatch, answer, **config):
    """The locked judge comes to return `answer`, with no change to its code."""
    prepare(project, **config)
    verdict = f"({answer}) if 'CHANGED' in os.environ else 'good' in output"
    project.write("marks.py", f"import os\ndef judge(input, output): return {verdict}")
    lock(project)
    monkeypatch.setenv("CHANGED", "1")


def test_a_judge_that_now_gives_bare_scores_has_not_answered(project, monkeypatch):
    lock_then_change(project, monkeypatch, "0.5")
    report = gate(project, WORSE, code=3)
    assert statuses(report)[1:4] == ["skipped", "investigate_judge", "skipped"]
    assert list(step_of(report, "repeats")["judges"]["correct"]["unanswered"]) == ["off_scale"]


def test_answered_cases_cannot_make_up_for_unanswered_anchors(project, monkeypatch):
    answer = "'golden' not in output or None"
    lock_then_change(project, monkeypatch, answer, policy="max_unanswered = 0.3")
    assert "most of the anchors unanswered" in gate(project, WORSE, code=3)["summary"]


def test_an_observed_judge_quotes_nothing_in_markdown_and_its_bare_scores_find_nothing(checkout):
    checkout.write("others.py", "def loud(output): raise ValueError(output)")
    checkout.write("ranks.py", "def judge(output): return 0.9 if 'good' in output else 0.1")
    entry = '[judges.{}]\ncriterion = "correct"\ncall = "{}"\nsees = ["output"]\n'
    configure(checkout, more=entry.format("a", "others:loud") + entry.format("b", "ranks:judge"))
    checkout.write("../worse.jsonl", WORSE)
    markdown = checkout.run("gate", "../worse.jsonl", "--format", "markdown", code=1).out
    assert "`a` could not be run" in markdown
    assert "by rank alone" in markdown
    assert "ValueError" not in markdown


def test_another_input_under_the_same_id_is_named(checkout):
    rows = answers(marks())
    rows[30]["input"], rows[31]["input"] = "An easier one?", "Question\r\n31?"
    assert step_of(gate(checkout, rows), "regression")["other_input"] == ["case-30"]


def test_a_changed_policy_or_check_cannot_approve_itself(checkout):
    configure(checkout, policy="max_drop = 0.5")
    report = gate(checkout, WORSE, code=4)
    assert "gate.correct: max_drop went from 0.05 to 0.5" in report["summary"]
    configure(checkout, more="alert = true")
    assert "the check short no longer blocks" in gate(checkout, answers(marks()), code=4)["summary"]


def test_base_ignores_a_branch_that_locked_a_looser_gate(checkout):
    commit(checkout)
    configure(checkout, policy="max_drop = 0.5", more="alert = true")
    lock(checkout, "--reason", "A deadline.")
    report = gate(checkout, WORSE)
    assert report["amendments"][0]["reason"] == "A deadline."
    assert gate(checkout, WORSE, "--base", "main", code=1)["amendments"] == []
    too_long = [row | {"output": row["output"] * 100} for row in answers(marks())]
    assert gate(checkout, too_long, "--base", "main", code=1)["calls"] == 0
    assert "not a git commit" in checkout.refused("gate", "../candidate.jsonl", "--base", "nope")


def test_base_in_a_subfolder_says_that_only_its_own_lock_counts(checkout):
    repository, command = Folder(checkout.root.parent), ("gate", "../baseline.jsonl", "--base")
    commit(repository)
    git(repository, "rm", "-q", checkout.root / "kijun.lock")
    git(repository, "commit", "-qm", "Unlock")
    assert "main holds no kijun.lock" in checkout.refused(*command, "main")
    configure(checkout, judge='call = "marks:judge"\nthreshold = 0.5')
    assert "The lock comes from `main~`" in checkout.run(*command, "main~", code=3).out


@pytest.mark.parametrize("path", ["evals/baseline.jsonl", "evals/anchors/v1.jsonl"])
def test_edited_files_are_refused_but_other_line_endings_are_not(checkout, path):
    file = checkout.root / path
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    gate(checkout, answers(marks()))
    file.write_bytes(file.read_bytes().replace(b"good", b"bad", 1))
    assert f"{path} has been changed" in checkout.refused("gate", "../candidate.jsonl")


def test_bad_input_exits_2(checkout):
    checkout.write("../other.jsonl", [{"id": "x", "input": "?", "output": "good"}])
    assert "no case in common" in checkout.refused("gate", "../other.jsonl")
    checkout.write("../blind.jsonl", [{"id": "case-1", "output": "good"}])
    assert "'input'" in checkout.refused("gate", "../blind.jsonl")
    (checkout.root / "kijun.lock").write_text(json.dumps({"version": 99}))
    assert "newer Kijun" in checkout.refused("gate", "../baseline.jsonl")
    (checkout.root / "kijun.lock").unlink()
    assert "kijun lock --baseline" in checkout.refused("gate", "../baseline.jsonl")


def test_posted_formats_name_cases_and_quote_only_on_request(checkout):
    checkout.write("../worse.jsonl", WORSE)
    junit = checkout.run("gate", "../worse.jsonl", "--format", "junit", code=1).out
    failed = ElementTree.fromstring(junit).findall(".//testcase[failure]")
    assert [case.get("name") for case in failed] == ["4. regression"]
    markdown = ("gate", "../worse.jsonl", "--format", "markdown")
    assert "answer two" not in junit + checkout.run(*markdown, code=1).out
    assert "answer two" in checkout.run(*markdown, "--excerpts", code=1).out


def test_python_gates_rows_and_asserts(checkout):
    project = kijun.open(checkout.root)
    assert project.gate(answers(marks())).require_pass().cause == "noise"
    with pytest.raises(AssertionError, match="The outcome is block"):
        project.gate(WORSE).require_pass()
    assert kijun.open(checkout.root, dry_run=True).gate(WORSE).calls == 0


def test_failures_of_the_server_are_never_verdicts(project):
    with LLM(reads_marks) as llm:
        serve(project, llm)
        failing = {f"Question {i}?" for i in range(100, 200)}
        llm.answer = lambda r: Error(500) if r.shown["input"] in failing else reads_marks(r)
        report = gate(project, answers(marks(), "two"), code=3)
        assert statuses(report)[1:3] == ["pass", "investigate_judge"]
        assert step_of(report, "regression")["judges"]["correct"]["fell"] == 0

        llm.answer = lambda request: verdict(reads_marks(request), model="judge-2")
        assert "and now by judge-2" in project.run("gate", "../baseline.jsonl").out
    assert "127.0.0.1" in project.refused("gate", "../baseline.jsonl")


def test_a_noisy_judge_earns_repeats_of_every_changed_case(project):
    prepare(project, policy="max_drop = 0.03\nmax_false_accept = 0.3")
    project.write(
        "marks.py",
        """
        import collections, os, random

        asked = collections.Counter()

        def judge(input, output):
            asked[input, output] += 1
            luck = random.Random(f"{input}{output}{asked[input, output]}").random()
            return ("good" in output) != (luck < float(os.environ.get("NOISE", 0.03)))
        """,
    )
    lock(project)
    change = project.write("../two.jsonl", answers(marks(), "two"))
    found = step_of(project.report("gate", change, code=None), "regression")["judges"]["correct"]
    assert (found["repeats"], found["rated"], found["finding"]) == (3, 200, "within")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NOISE", "0.3")
        assert statuses(gate(project, answers(marks()), code=3))[2] == "investigate_judge"


def test_trials_of_one_case_are_not_more_cases(project):
    def trials(wording):
        rows = answers(marks(20), wording)
        return [r | {"id": f"{r['id']}-{t}", "case_id": r["id"]} for r in rows for t in range(10)]

    prepare(project).write("../baseline.jsonl", trials("one"))
    lock(project)
    shuffled = trials("one")
    random.Random(0).shuffle(shuffled)
    assert gate(project, shuffled)["calls"] == SMALL_SCREEN
    assert (
        step_of(gate(project, trials("two"), code=4), "regression")["judges"]["correct"]["cases"]
        == 20
    )
