"""Under a step criterion, a trajectory passes where every step does."""

import json

from support.traffic import CONFIG, Production

JUDGE = "def judge(**shown):\n    return 'wrong' not in str(shown['step'])\n"


def trajectory(id, *tools):
    messages = [{"role": "user", "content": f"Task {id}"}]
    for n, tool in enumerate(tools):
        call = {"name": tool, "arguments": json.dumps({"n": n})}
        messages += [
            {"role": "assistant", "tool_calls": [{"id": str(n), "function": call}]},
            {"role": "tool", "tool_call_id": str(n), "content": "done"},
        ]
    return {"id": id, "messages": messages}


def trajectories(name, size, every):
    """In one of `every`, the second call is wrong."""
    return [trajectory(f"{name}{i}", "find", "book" if i % every else "wrong") for i in range(size)]


def test_a_step_judge_is_monitored_and_estimated(project):
    config = CONFIG.replace('sees = ["output"]', "")
    project.write("kijun.toml", config.replace('correct?"', 'correct?"\nsubject = "step"'))
    project.write("judge.py", JUDGE)
    labels = [
        {"id": f"g{i}", "step": step, "label": step == 1 or i % 2 == 1}
        for i in range(60)
        for step in (1, 2)
    ]
    golden = project.write("golden.jsonl", trajectories("g", 60, every=2))
    project.run("add", "outputs", golden, "--run", "golden")
    half_done = project.write("labels.jsonl", labels[:-1])
    project.run("add", "labels", half_done, "--run", "golden", "--sample", "random")
    found = project.report("estimate", "golden")["criteria"]["correct"]
    assert (found["labels_alone"]["count"], found["labels_alone"]["n"]) == (29, 59)

    project.run("lock", "--baseline", "golden")
    production = Production(project)
    first = production.send(0, rows=trajectories("a", 50, every=10))["judges"]["correct"]
    assert first["pass_rate"]["value"] == 0.9
    assert first["anchors"]["pass_rate"]["n"] == 119
    assert production.send(1, rows=trajectories("b", 50, every=1))["cause"] == "system"
