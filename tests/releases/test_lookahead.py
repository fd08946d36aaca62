"""Calls that are made ahead of their round save time, and change no finding."""

import json

import pytest

from kijun.core.runner import lookahead
from support import releases
from support.judging import stored
from support.llm import LLM, Error
from support.releases import answers, findings, good_ones, in_turn, marks, step_of

JUDGE = """
    import asyncio
    import os

    running = 0

    async def judge(input, output):
        global running
        running += 1
        try:
            assert running <= 4
            await asyncio.sleep(0.005 * (os.environ.get("SLOW", "none") in output))
            if os.environ.get("BREAKS", "nothing") in output:
                raise ValueError
            return "good" in output
        finally:
            running -= 1
"""


@pytest.fixture
def eager(project, monkeypatch):
    """A project whose judge is looked ahead of, however quick it is."""
    monkeypatch.setattr(lookahead, "SLOW", 0)
    releases.prepare(project, judge='call = "waits:judge"\n    concurrency = 4')
    project.write("waits.py", JUDGE)
    return project


@pytest.mark.parametrize("breaks", ["nothing", "bad"])
def test_a_gate_decides_the_same_whichever_replies_are_slow(eager, monkeypatch, breaks):
    releases.lock(eager)
    monkeypatch.setenv("BREAKS", f"{breaks}... answer two")
    worse = answers(marks(bad=good_ones(60)), "two")
    with in_turn(eager):
        plain = releases.gate(eager, worse, code=None)
    assert plain["outcome"] != "pass"
    extra = []
    for slow in ("bad", "good") if breaks == "nothing" else ["bad"]:
        monkeypatch.setenv("SLOW", slow)
        ahead = releases.gate(eager, worse, code=None)
        assert findings(ahead) == findings(plain)
        extra.append(ahead["calls"] - plain["calls"])
    assert min(extra) >= 0
    assert max(extra) > 0 or breaks == "bad"  # it did look ahead, and counted those calls


def test_a_lock_uses_what_it_asked_ahead(eager, monkeypatch):
    def locked():
        calls = releases.lock(eager)["calls"]
        judge = json.loads((eager.root / "kijun.lock").read_text())["judges"]["correct"]
        return calls, [judge[key] for key in ("verdicts", "baseline", "leans", "flip_rate")]

    with in_turn(eager):
        calls, plain = locked()
    monkeypatch.setenv("SLOW", "bad")
    more, ahead = locked()
    assert ahead == plain
    assert calls <= more <= 1.05 * calls


def test_a_cap_that_just_suffices_is_not_spent_on_looking_ahead(eager, monkeypatch):
    releases.lock(eager)
    monkeypatch.setenv("SLOW", "bad")
    worse = answers(marks(bad=good_ones(60)), "two")
    with in_turn(eager):
        plain = releases.gate(eager, worse, code=None)
    capped = releases.gate(eager, worse, "--max-calls", plain["calls"], code=None)
    assert (findings(capped), capped["cut_short"]) == (findings(plain), False)
    generous = releases.gate(eager, worse, "--max-calls", 10_000, code=None)
    assert findings(generous) == findings(plain)
    assert generous["calls"] > plain["calls"]


def test_automatic_concurrency_asks_ahead_on_the_connections_that_it_has_found(
    project, monkeypatch
):
    monkeypatch.setattr(lookahead, "SLOW", 0)
    with LLM(lambda request: "pass" if "good" in request.shown["output"] else "fail") as llm:
        judge = f'model = "openai/judge"\n    base_url = "{llm.url}"\n    concurrency = "auto"'
        releases.lock(releases.prepare(project, judge=judge))
        worse = answers(marks(bad=good_ones(60)), "two")
        with in_turn(project):
            plain = releases.gate(project, worse, code=1)
        ahead = releases.gate(project, worse, code=1)
    assert findings(ahead) == findings(plain)
    assert ahead["calls"] > plain["calls"]


def test_an_observed_judge_runs_beside_the_others_and_its_failure_stops_nothing(eager, monkeypatch):
    releases.lock(eager)
    monkeypatch.setenv("SLOW", "answer")
    shown = []

    def refuse(request):
        shown.append(len(stored(eager)))
        return Error(401)

    with LLM(refuse) as llm:
        entry = f'[judges.new]\ncriterion = "correct"\nmodel = "openai/a"\nbase_url = "{llm.url}"'
        eager.write("kijun.toml", (eager.root / "kijun.toml").read_text() + entry)
        report = releases.gate(eager, answers(marks(), "two"))
    assert list(step_of(report, "regression")["broken"]) == ["new"]
    assert shown[0] < len(stored(eager))  # the judge that gates had not finished
