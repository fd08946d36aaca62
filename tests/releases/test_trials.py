"""`gate --system`, and the baseline's trials and verdicts."""

import json
import shutil

import pytest

import kijun
from kijun.core.workspace import Workspace
from kijun.features.gate.history import EVIDENCE
from support.project import Folder
from support.releases import answers, commit, gate, git, lock, prepare, step_of

CASES = 100
# Every fourth case is a toss of a coin. Its luck is fixed by the trial.
SYSTEM = """
    import os, random

    def answer(input, trial):
        case, mode = int(input.split()[1][:-1]), os.environ.get("MODE", "")
        if mode == "down":
            raise OSError("no key")
        luck = random.Random(f"{case} {0 if mode == 'fixed' else trial}")
        chance = 0.7 if mode == "close" else 0.5
        good = luck.random() < chance if case % 4 == 3 else not (mode == "worse" and case % 4 == 2)
        if mode == "fixed" or (mode == "close" and trial == 0):
            good = case % 8 != 3 and case > 2
        return f"{'good' if good else 'bad':.<6} answer {luck.randrange(100, 999)}"
"""
ENTRY = '\n[systems.app]\ncall = "app:answer"\n'


def baseline_of(trials):
    return [
        row | {"id": f"{row['id']}/t{t}", "case_id": row["id"], "trial": t, "risk": "low"}
        for t in range(trials)
        for row in answers(
            ["bad" if i % 4 == 3 and (i // 4 + t) % 2 else "good" for i in range(CASES)]
        )
    ]


@pytest.fixture(scope="module")
def _with_system(tmp_path_factory):
    root = tmp_path_factory.mktemp("trials") / "project"
    root.mkdir()
    project = prepare(Folder(root), policy="max_drop = 0.06", more=ENTRY)
    project.write("app.py", SYSTEM)
    project.write("../baseline.jsonl", baseline_of(4))
    lock(project)
    return root


@pytest.fixture
def app(_with_system, project, monkeypatch):
    monkeypatch.setenv("MODE", "close")  # so that the first trial decides nothing
    shutil.copytree(
        _with_system, project.root, ignore=shutil.ignore_patterns(".kijun"), dirs_exist_ok=True
    )
    return project


def generated(app, *args, code=0):
    return app.report("gate", "--system", "app", *args, code=code)


def test_trials_are_added_until_it_is_decided_and_a_cut_short_gate_resumes(app):
    most = generated(app, "--dry-run")["planned"]
    stopped = [generated(app, "--max-calls", n, code=4) for n in (30, 420)]
    assert [r["calls"] + r["system_calls"] for r in stopped] == [30, 420]
    assert all(r["cut_short"] and not r["approvable"] for r in stopped)
    report = generated(app)
    count = report["trials"]["count"]
    assert 1 < count < 8
    assert sum(r["system_calls"] for r in (*stopped, report)) == count * CASES
    afresh = generated(app)
    assert (afresh["trials"]["count"], afresh["trials"]["earlier"]) == (count, 0)
    assert afresh["calls"] <= most["calls"] and most["system_calls"] == 8 * CASES


def test_a_rerun_adds_to_the_earlier_trials_even_on_another_machine(app):
    app.write(".gitignore", ".kijun\n")
    commit(app)
    held = generated(app, "--max-trials", 1, "--bundle", "../bundle.json", code=4)
    assert {way["kind"] for way in held["ways_out"]} == {"trials", "cases", "rulings"}
    assert held["ways_out"][0]["kind"] == "trials"
    assert app.report("gate", "--replay", "../bundle.json", code=4)["trials"] == held["trials"]
    shutil.rmtree(app.root / ".kijun")
    git(app, "commit", "--allow-empty", "-qm", "Try again")
    again = kijun.open(app.root).gate(
        system="app", max_trials=1, bundle=app.root / "../bundle.json"
    )
    assert (again.trials.count, again.trials.earlier, again.system_calls) == (2, 1, CASES)


def test_a_changed_or_mended_system_starts_afresh(app, monkeypatch):
    monkeypatch.setenv("MODE", "worse")
    assert generated(app, code=1)["trials"]["count"] == 1
    assert generated(app, code=1)["trials"]["earlier"] == 1
    monkeypatch.setenv("MODE", "")  # which no file shows
    assert generated(app)["trials"]["earlier"] == 0
    monkeypatch.setenv("MODE", "down")
    assert not generated(app, code=1)["trials"]["carried"]


def test_a_frozen_judge_tells_a_mended_system_too(app, monkeypatch):
    app.run("lock", "--provisional", "--baseline", "evals/baseline.jsonl", "--reason", "A trial.")
    monkeypatch.setenv("MODE", "worse")
    assert generated(app, code=4)["trials"]["carried"]
    monkeypatch.setenv("MODE", "")
    assert generated(app)["trials"]["earlier"] == 0


@pytest.mark.parametrize("rate", ["max_drop = 0.1", ""])
def test_checks_alone_tell_a_mended_system_too(project, monkeypatch, rate):
    rule = f'[checks.good]\ntype = "required"\nphrases = ["good"]\n{rate}'
    project.write("kijun.toml", rule + ENTRY)
    project.write(
        "app.py",
        """
        import os

        def answer(input):
            return f"{os.environ['MODE'] if input[-2] in '123' else 'good'} for {input[9:]}"
        """,
    )
    project.run("lock", "--baseline", project.write("../old.jsonl", answers(["good"] * CASES)))
    monkeypatch.setenv("MODE", "poor")
    assert [generated(project, code=1)["trials"]["earlier"] for _ in range(2)] == [0, 1]
    monkeypatch.setenv("MODE", "good")
    assert generated(project)["trials"]["earlier"] == 0


def test_a_gate_cut_short_stores_no_copy_of_earlier_trials_that_a_purge_would_miss(app):
    generated(app, "--max-trials", 1, code=4)
    generated(app, "--max-calls", 5, "--bundle", "../bundle.json", code=4)
    assert "Question 77?" in (app.root / "../bundle.json").read_text()
    app.run("db", "purge", "--case", "case-77")
    [left] = Workspace.find(app.root).store.documents.newest(EVIDENCE, "app")
    assert "Question 77?" not in left.body.stored()


def test_a_deterministic_system_stops_at_once(app, monkeypatch):
    monkeypatch.setenv("MODE", "fixed")
    report = generated(app, code=4)
    assert (report["trials"]["deterministic"], report["system_calls"]) == (True, CASES + 20)
    assert "trials" not in {way["kind"] for way in report["ways_out"]}


def test_a_promotion_tops_the_baseline_up_with_fresh_trials(app, monkeypatch):
    count = generated(app, "--bundle", "../bundle.json")["trials"]["count"]
    shutil.rmtree(app.root / ".kijun")
    promote = "lock", "--keep-judges", "--system", "app", "--bundle", "../bundle.json"
    promote += "--trials", count + 2
    assert app.report(*promote, "--dry-run")["planned"]["system_calls"] == 2 * CASES
    monkeypatch.setenv("MODE", "worse")
    assert "not the one that made it" in app.refused(*promote)
    monkeypatch.setenv("MODE", "")
    assert app.report(*promote, "--max-calls", 50, code=4)["files"] == []
    report = app.report(*promote)
    assert (report["system_calls"], report["amendments"]) == (2 * CASES, [])
    locked = json.loads((app.root / "kijun.lock").read_text())
    assert len(locked["judges"]["correct"]["baseline"]) == (count + 2) * CASES


def test_lock_generates_as_many_trials_as_the_suite_needs(project, monkeypatch):
    prepare(project, policy="max_drop = 0.07", more=ENTRY).write("app.py", SYSTEM)
    project.write("../cases.jsonl", [row | {"output": None} for row in answers([""] * CASES)])
    report = project.report("lock", "--system", "app", "--cases", "../cases.jsonl")
    power = report["power"]["correct"]
    assert power["trial_noise"] == pytest.approx(1 / 16, abs=0.02)
    assert 2 < power["trials_needed"] <= power["trials"] == report["system_calls"] / CASES


def test_the_locks_verdicts_are_reused_and_a_drift_on_the_baseline_alone_is_corrected(app):
    better = [row | {"output": "good.. answer two"} for row in baseline_of(1)]
    change = step_of(gate(app, better), "regression")["judges"]["correct"]
    assert change["reused"] > 0 and change["control"] > 0
    # As if the judge had been stricter on the day of the lock, with no sign of it in the anchors.
    locked = json.loads((app.root / "kijun.lock").read_text())
    kept = locked["judges"]["correct"]["baseline"]
    kept |= dict.fromkeys(list(kept)[::3], "fail")
    app.write("kijun.lock", json.dumps(locked))
    worse = [
        r | {"output": "bad... answer two"} if n % 4 > 1 and n > 40 else r
        for n, r in enumerate(better)
    ]
    gate(app, worse, code=1)


def test_python_takes_a_function(app):
    def better(input):
        return f"good.. answer {input.split()[1][:-1]:.<3}"

    report = kijun.open(app.root).gate(system=better).require_pass()
    assert (report.trials.system, report.system_calls) == ("better", CASES)


def test_a_file_may_have_fewer_trials_but_not_of_some_cases_alone(app):
    better = [row | {"output": "good.. answer two"} for row in baseline_of(2)]
    gate(app, better[:CASES])
    report = gate(app, better[:-1], code=4)
    assert step_of(report, "regression")["likeness"]["incomplete"] == [f"case-{CASES - 1}"]
    assert not report["approvable"]


def test_gate_and_compare_give_the_same_advice(app):
    rows = [
        row | {"output": "bad... answer two"} if n < 3 else row
        for n, row in enumerate(baseline_of(2)[CASES:])
    ]
    gated = gate(app, rows, code=4)
    compared = app.report("compare", "evals/baseline.jsonl", "../candidate.jsonl", code=4)
    assert gated["ways_out"] == compared["ways_out"] != []


def test_a_high_risk_case_that_sometimes_failed_is_no_new_failure(app):
    def marked(rows):
        return [
            row | {"risk": "high"} if row["case_id"] in ("case-0", "case-3") else row
            for row in rows
        ]

    old = app.write("../old.jsonl", marked(baseline_of(4)))
    new = app.write(
        "../new.jsonl",
        marked(
            row | {"output": "bad... answer two"} if n in (0, 3) else row
            for n, row in enumerate(baseline_of(1))
        ),
    )
    found = step_of(app.report("compare", old, new, code=4), "high_risk")["judges"]["correct"]
    assert found["new_failures"] == ["case-0"]


def test_blank_answers_show_against_a_baseline_with_more_trials(app):
    def blanked(rows, every):
        return [row | {"output": ""} if n % every == 0 else row for n, row in enumerate(rows)]

    old, new = blanked(baseline_of(8), 11), blanked(baseline_of(1), 4)
    files = app.write("../old.jsonl", old), app.write("../new.jsonl", new)
    report = kijun.open(app.root).compare(*(app.root / file for file in files))
    assert report.steps.regression.likeness.degenerate


@pytest.mark.parametrize(
    "args", [("x.csv", "--system", "app"), ("x.csv", "--max-trials", 2), ("--system", "no")]
)
def test_a_wrong_command_is_refused(app, args):
    app.run("gate", *args, code=2)
