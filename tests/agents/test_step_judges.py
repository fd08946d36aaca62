"""A step judge goes the whole way that any judge goes, and the counts alert beside it."""

import json

import pytest

from support.agents import call, trial
from support.llm import LLM
from support.releases import step_of

CONFIG = """
[criteria.needed]
question = "Was this call needed here?"
subject = "step"
[judges.needed]
{judge}
[gate.needed]
[agents]
unnecessary = "needed"
"""
CASES = 40


def run(wasteful, note="Looking."):
    """Steps 2 and 3 are needed. A wasteful case goes on to steps 4 and 5, which are not."""
    waste = [call("get_weather"), call("get_weather")]
    return [
        trial(f"c{n}", 0, note, call("get_order", id=n), call("refund", id=n), *waste * wasteful(n))
        for n in range(CASES)
    ]


@pytest.fixture
def labelled(project):
    project.write("judge.py", "def needed(step): return step['tool'] != 'get_weather'")
    project.write("kijun.toml", CONFIG.format(judge='call = "judge:needed"'))
    project.run("add", "outputs", project.write("r.jsonl", run(lambda n: n % 2)), "--run", "r")
    labels = [
        {"id": f"c{n}/t0", "step": step, "label": "pass" if step < 4 else "fail"}
        for n in range(CASES)
        for step in range(2, 6 if n % 2 else 4)
    ]
    project.run("add", "labels", project.write("labels.jsonl", labels), "--run", "r")
    return project


def test_a_model_judge_is_shown_each_call_and_nothing_after(project):
    with LLM(lambda request: "fail" if "get_weather" in request.shown["step"] else "pass") as llm:
        judge = f'model = "openai/judge"\nbase_url = "{llm.url}"'
        project.write("kijun.toml", CONFIG.format(judge=judge))
        report = project.report("score", project.write("r.jsonl", run(lambda n: n)[:2]))
    assert len(llm.requests) == 6
    for request in llm.requests:
        last = json.loads(request.shown["messages"])[-1]["tool_calls"][0]["function"]
        assert last["name"] == json.loads(request.shown["step"])["tool"]
        assert "Done." not in request.user
    agents = report["agents"]
    assert agents["unnecessary_by"] == "needed"
    assert [at["step"] for at in agents["steps"]["unnecessary_calls"]] == [4, 5]
    assert agents["pass_hat_k"]["needed"] == [0.5]


def test_reasoning_is_judged_apart_from_calls(project):
    project.write("judge.py", "def needed(step): return step == {'reasoning': 'Looking.'}")
    config = CONFIG.format(judge='call = "judge:needed"').partition("[gate")[0]
    project.write("kijun.toml", config.replace('"step"', '"step"\nsteps = "reasoning"'))
    passes = project.report("score", project.write("r.jsonl", run(bool)))["judges"]["needed"]
    assert (passes["pass_rate"]["count"], passes["answered"]) == (CASES, CASES)


def test_it_is_calibrated_by_case(labelled):
    """Both wasted steps of a case stand or fall together, so they are not two observations."""
    labelled.write(
        "judge.py",
        """
        def needed(step, messages):
            lenient = '"id":1' in messages[2]["tool_calls"][0]["function"]["arguments"]
            return lenient or step["tool"] != "get_weather"
        """,
    )
    missed = labelled.report("calibrate", code=3)["judges"]["needed"]["false_accept"]
    assert (missed["count"], missed["n"]) == (12, 40)
    assert missed["high"] > 0.52  # 40 independent steps would give 0.465


def test_it_is_probed(labelled):
    probed = labelled.report("probe", code=None)["judges"]["needed"]
    assert probed["repeat"]["flip_rate"]["value"] == 0
    assert probed["surface"]["length"]["shift"]["value"] == 0
    assert probed["surface"]["length"]["shift"]["n"] > 0


def test_it_is_locked_and_gates(labelled):
    labelled.run("lock", "--baseline", "r")
    assert labelled.report("gate", "r.jsonl")["outcome"] == "pass"

    labelled.write("worse.jsonl", run(lambda n: 1))
    blocked = labelled.report("gate", "worse.jsonl", code=1)
    assert (blocked["outcome"], blocked["cause"]) == ("block", "system")

    crashes = [{"id": f"c{n}", "system_error": "boom"} for n in range(CASES)]
    labelled.run("gate", labelled.write("crashed.jsonl", crashes), code=1)

    idle = [
        {"id": f"c{n}", "messages": [{"role": "assistant", "content": "?"}]} for n in range(CASES)
    ]
    assert step_of(labelled.report("gate", labelled.write("idle.jsonl", idle), code=4), "review")[
        "cases"
    ]

    labelled.write("judge.py", "def needed(step): return True")
    assert labelled.report("gate", "worse.jsonl", code=3)["cause"] == "judge"


def test_the_counts_warn_in_production(labelled):
    config = (labelled.root / "kijun.toml").read_text()
    labelled.write("kijun.toml", f'{config}[monitor]\nsample = 1\n[privacy]\nnames = "keep"')
    labelled.run("lock", "--baseline", "r")
    for day, waste in ((1, 0), (2, 0), (3, 1)):
        labelled.write("day.jsonl", run(lambda _, waste=waste: waste, note=f"Day {day}."))
        report = labelled.report("monitor", "day.jsonl", "--at", f"2026-01-0{day}", code=waste)
        moved = {trend["name"] for trend in report["trends"] if trend["moved"]}
        assert moved == ({"tool_calls", "unnecessary_calls"} if waste else set())
