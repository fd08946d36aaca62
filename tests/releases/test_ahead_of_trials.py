"""`gate --system` and `lock --system` generate and judge at once, and Ctrl-C meanwhile is safe."""

import shutil
import signal

import pytest

from kijun.core.runner import lookahead
from support import releases
from support.judging import stored
from support.project import Folder
from support.releases import answers, findings, in_turn, marks

CASES = 100
# Each call is logged as it starts. The judge never answers on HANGS, and STOPS presses Ctrl-C.
PARTS = """
    import asyncio, os, random, signal

    from kijun.core.runner import lookahead

    lookahead.SLOW = 0
    logged = []

    async def call(line):
        logged.append(line)
        with open("../calls.log", "a") as log:
            print(line, file=log)
        word, _, count = os.environ.get("STOPS", "never:0").partition(":")
        if word in line and sum(word in each for each in logged) == int(count):
            os.kill(os.getpid(), signal.SIGINT)
        if os.environ.get("HANGS", "never") in line:
            await asyncio.Event().wait()
        await asyncio.sleep(0.002 if "bad" in line else 0.0005)

    async def judge(input, output):
        await call(f"judge {input} {output}")
        if os.environ.get("MUTE_ON") == input:
            raise ValueError
        return "good" in output

    async def answer(input, trial):
        await call(f"system {input} trial {trial}")
        case, mode = int(input.split()[1][:-1]), os.environ.get("MODE", "")
        luck = random.Random(f"{case} {0 if mode == 'fixed' else trial}")
        good = case % 5 != 4
        if case >= 10 and case % 10 in (3, 4):
            good = luck.random() < 0.5
        if mode == "worse" and case >= 10:
            good = False
        padding = " " * 500 if mode in ("long", f"long in {case}/{trial}") else ""
        text = f"{'good' if good else 'bad':.<6} answer{padding} {luck.randrange(100, 999)}"
        return {"output": text, "latency_ms": 1}  # a measured one would reshuffle the cases
"""
ENTRY = '\n[systems.app]\ncall = "parts:answer"\nconcurrency = 4\n'
GATE = "gate", "--system", "app", "--max-trials", 3


@pytest.fixture(scope="module")
def _locked(tmp_path_factory):
    root = tmp_path_factory.mktemp("ahead") / "project"
    root.mkdir()
    project = Folder(root)
    releases.prepare(project, judge='call = "parts:judge"\n    concurrency = 4', more=ENTRY)
    project.write("parts.py", PARTS)
    project.write("../baseline.jsonl", answers(marks(CASES)))
    usual = lookahead.SLOW
    releases.lock(project)
    lookahead.SLOW = usual
    return root


@pytest.fixture
def app(_locked, project, monkeypatch):
    monkeypatch.setattr(lookahead, "SLOW", 0)
    shutil.copytree(
        _locked, project.root, ignore=shutil.ignore_patterns(".kijun"), dirs_exist_ok=True
    )
    return project


def calls_of(app):
    """The calls since this was last asked, in the order in which they began."""
    log = app.root / "../calls.log"
    lines = log.read_text().splitlines()
    log.unlink()
    return lines


def places(calls, *words):
    return [n for n, line in enumerate(calls) if all(word in line for word in words)]


def plainly(app, *args):
    """The report and the calls with nothing asked ahead. It leaves the store empty."""
    with in_turn(app):
        report = app.report(*args, code=None)
    shutil.rmtree(app.root / ".kijun")
    return report, calls_of(app)


def interrupt(app, *args, hangs, stops):
    def hear_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    process = app.start(*args, env={"HANGS": hangs, "STOPS": stops}, preexec_fn=hear_interrupts)
    try:
        _, said = process.communicate(timeout=60)
    finally:
        process.kill()
    assert (process.returncode, said.strip()) == (
        130,
        "Interrupted. What was stored is safe; the same command resumes.",
    )
    return calls_of(app)


def test_trials_overlap_with_judging_and_never_pass_the_most(app):
    plain, in_order = plainly(app, *GATE)
    assert places(in_order, "judge")[0] > places(in_order, "trial 0")[-1]
    report, calls = app.report(*GATE, code=4), calls_of(app)
    assert findings(report) == findings(plain)
    assert report["trials"]["count"] == 3
    assert places(calls, "judge")[0] < places(calls, "trial 0")[-1]
    assert report["system_calls"] == len(places(calls, "system")) == 3 * CASES
    assert report["calls"] == len(places(calls, "judge"))


def test_a_clear_drop_gets_no_trial_ahead_and_few_verdicts(app, monkeypatch):
    monkeypatch.setenv("MODE", "worse")
    monkeypatch.setattr(lookahead, "_REACH_SHARE", 0)  # leaves the rounds themselves 16 ahead
    plain, _ = plainly(app, *GATE)
    report = app.report(*GATE, code=1)
    assert (findings(report), report["system_calls"]) == (findings(plain), CASES)
    assert report["calls"] < plain["calls"] + CASES / 2


def test_a_system_that_repeats_itself_is_not_given_a_whole_second_trial(app, monkeypatch):
    monkeypatch.setenv("MODE", "fixed")
    plain, _ = plainly(app, *GATE)
    report = app.report(*GATE, code=None)
    assert report["trials"]["deterministic"]
    assert findings(report) == findings(plain)
    assert report["system_calls"] < plain["system_calls"] + CASES / 2


def test_no_judge_sees_an_output_that_a_check_blocks(app, monkeypatch):
    monkeypatch.setenv("MODE", "long")
    report = app.report(*GATE, code=1)
    assert (report["calls"], report["system_calls"]) == (0, CASES)


def test_a_trial_that_a_check_blocked_while_it_was_ahead_is_not_judged(app, monkeypatch):
    monkeypatch.setenv("MODE", "long in 0/1")
    plain, _ = plainly(app, *GATE)
    report = app.report(*GATE, code=1)
    assert findings(report) == findings(plain)
    assert report["calls"] < plain["calls"] + CASES / 2


def test_a_case_that_the_judge_never_answers_does_not_stop_later_trials(app, monkeypatch):
    monkeypatch.setenv("MUTE_ON", "Question 71?")
    plain, _ = plainly(app, *GATE)
    assert plain["trials"]["count"] == 3
    assert findings(app.report(*GATE, code=4)) == findings(plain)


def test_a_system_that_is_held_to_a_latency_is_timed_with_nothing_else_going_on(app):
    with (app.root / "kijun.toml").open("a") as config:
        config.write('[checks.quick]\ntype = "max_latency"\nms = 100\n')
    app.report(*GATE, code=None)
    calls = calls_of(app)
    assert places(calls, "judge")[0] > places(calls, "trial 0")[-1]


def test_a_lock_makes_no_more_calls_for_overlapping(app):
    command = "lock", "--keep-judges", "--system", "app", "--trials", 3, "--reason", "More trials."
    report, calls = app.report(*command), calls_of(app)
    assert (report["calls"], report["system_calls"]) == (2 * CASES, 2 * CASES)
    assert places(calls, "judge")[0] < places(calls, "trial 1")[-1]


def test_ctrl_c_stores_nothing_that_was_asked_ahead_and_the_gate_resumes(app):
    command = "gate", app.write("../new.jsonl", answers(marks(CASES, bad=[11, 12, 13]), "two"))
    plain, _ = plainly(app, *command)
    # A high-risk case holds up the first round, which has 30 of the candidate's outputs.
    interrupt(app, *command, hangs="Question 0? good.. answer two", stops="answer two:40")
    assert len({row["id"] for row in stored(app) if row["id"].startswith("case-")}) == 30
    resumed = app.report(*command, code=None)
    assert findings(resumed) == findings(plain)
    assert len(places(calls_of(app), "answer two")) <= CASES - 29


def test_ctrl_c_during_a_trial_ahead_keeps_the_last_one_and_the_gate_resumes(app):
    plain, _ = plainly(app, *GATE)
    # The first trial's rounds cannot end, so any call of the second one is made ahead.
    interrupt(app, *GATE, hangs="judge Question 0? good.. answer one", stops="trial 1:5")
    resumed = app.report(*GATE, code=4)
    assert findings(resumed) == findings(plain)
    assert resumed["system_calls"] == 2 * CASES
    assert not places(calls_of(app), "trial 0")
