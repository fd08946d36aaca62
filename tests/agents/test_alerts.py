"""The counts warn in `compare` and `gate`, and block only as checks."""

import pytest

from support.agents import call, trial
from support.releases import step_of

GET, REFUND, FAILS = call("get_order"), call("refund", why="asked"), call("refund", "Error: why?")
REFUNDS = '[checks.refunds]\ntype = "tool_called"\ntool = "refund"\n'
COUNTS = {"tool_calls", "unnecessary_calls", "argument_retries", "variation"}


@pytest.fixture
def runs(project):
    direct, wasteful = [GET, REFUND], [GET, GET, FAILS, REFUND]
    for name, second in {"old": direct, "new": wasteful}.items():
        rows = [
            trial(f"c{c}", n, *path) for c in range(12) for n, path in enumerate([direct, second])
        ]
        project.write(f"{name}.jsonl", rows)
    project.write("kijun.toml", REFUNDS)
    return project


def moved(report):
    return {alert["name"] for alert in step_of(report, "checks")["alerts"] if alert["moved"]}


def test_compare_warns_and_shows_why(runs):
    report = runs.report("compare", "old.jsonl", "new.jsonl")
    assert moved(report) == COUNTS
    agents = step_of(report, "checks")["agents"]
    assert agents["unnecessary_by"] == "repeats"
    assert [line["right"]["findings"] for line in agents["side_by_side"]["lines"]] == [
        [],
        ["repeats 1"],
        ["error"],
        ["retries 3 with other arguments"],
    ]


def test_the_gate_warns_from_a_bare_checkout(runs, monkeypatch):
    runs.run("lock", "--baseline", "old.jsonl")
    monkeypatch.setenv("KIJUN_STORE", f"sqlite:///{runs.root}/empty.db")
    assert moved(runs.report("gate", "old.jsonl")) == set()
    assert "2 get_order (repeats 1)" in runs.run("gate", "new.jsonl", "--format", "markdown").out


def test_a_count_that_is_a_check_blocks(runs):
    runs.write("kijun.toml", '[checks.thrift]\ntype = "max_unnecessary_calls"\ncount = 0')
    runs.run("lock", "--baseline", "old.jsonl")
    assert (
        step_of(runs.report("gate", "new.jsonl", code=1), "checks")["checks"]["thrift"]["failed"]
        == 12
    )


def test_a_new_tool_leaves_the_lock_alone_unless_schemas_decide(runs):
    runs.write("tools.json", '[{"name": "get_order"}, {"name": "refund"}]')
    config = f'[agents]\ntools = "tools.json"\n{REFUNDS}'
    for checks, code in (("", 0), ('[checks.valid]\ntype = "valid_arguments"', 4)):
        runs.write("kijun.toml", config + checks)
        runs.run("lock", "--baseline", "old.jsonl")
        runs.write(
            "tools.json", f'[{{"name": "get_order"}}, {{"name": "refund"}}, {{"name": "n{code}"}}]'
        )
        runs.run("gate", "old.jsonl", code=code)
