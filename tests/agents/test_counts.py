"""The three counts, through `score` and `trace`."""

import json

import pytest

from support import shared
from support.agents import call, chat, trial

GET, SET = call("get_order", "open", id=1), call("cancel_order", id=1)
BAD = call("book", "Error: no such day", day=32)
SCHEMA = {"type": "object", "properties": {"day": {"type": "integer"}}, "required": ["day"]}


@pytest.fixture
def agents(project):
    def score(rows, config=""):
        project.write("kijun.toml", config)
        project.write("tools.json", json.dumps([{"name": "book", "input_schema": SCHEMA}]))
        project.write("run.jsonl", rows)
        return project.report("score", "run.jsonl")["agents"]

    return score


def flagged(report, count):
    assert report[count] == len(report["steps"][count])
    return [(at["step"], at["earlier"]) for at in report["steps"][count]]


@pytest.mark.parametrize(
    ("turns", "config", "found"),
    [
        ([GET, call("get_user"), GET], "", [(3, 1)]),
        ([[GET, GET]], "", [(2, 1)]),
        ([SET, SET], "", [(2, 1)]),
        ([GET, SET, GET], "", []),
        ([GET, SET, GET], 'read_only = ["get_*", "cancel_*"]', [(3, 1)]),
        ([GET, SET, GET], 'state_changing = ["book"]', [(3, 1)]),
        ([GET, call("get_order", "shipped", id=1)], "", []),
        ([call("get_order", "Error: busy", id=1), GET], "", []),
        ([GET, GET], 'ignore_tools = ["get_*"]', []),
        ([call("find", a=1, b=[2]), call("Find", arguments='{"b": [2.0] , "a":1}')], "", [(2, 1)]),
        ([call("find", q=1, nonce=1), call("find", q=1, nonce=2)], "", []),
        (
            [call("find", q=1, nonce=1), call("find", q=1, nonce=2)],
            'ignore_arguments = ["find.nonce"]',
            [(2, 1)],
        ),
    ],
)
def test_unnecessary_repeats(agents, turns, config, found):
    report = agents([trial("a", 0, *turns)], f"[agents]\n{config}")
    assert flagged(report, "unnecessary_calls") == found
    assert report["unnecessary_by"] == "repeats"


def test_unnecessary_against_expected_calls(agents):
    expected = [{"name": "cancel_order", "arguments": {"id": 1.0}}]
    config = '[agents]\nunnecessary = "expected_calls"'
    report = agents([trial("a", 0, GET, SET, expected_calls=expected)], config)
    assert flagged(report, "unnecessary_calls") == [(1, None)]
    assert report["unnecessary_by"] == "expected_calls"
    assert agents([trial("a", 0, GET, SET)], config)["unnecessary_by"] == "repeats"


@pytest.mark.parametrize(
    ("turns", "other_arguments", "identical"),
    [
        ([BAD, GET, call("book", day=3)], [(3, 1)], []),
        ([call("book", "Error: timed out", day=3), call("book", day=3)], [], [(2, 1)]),
        ([BAD, BAD, call("book", day=3), call("book", day=4)], [(3, 2)], [(2, 1)]),
        ([[BAD, call("book", day=3)]], [], []),
        ([call("book", arguments='{"day": '), call("book", day=3)], [(2, 1)], []),
        ([BAD], [], []),
    ],
)
def test_retries(agents, turns, other_arguments, identical):
    report = agents([trial("a", 0, *turns)])
    assert flagged(report, "argument_retries") == other_arguments
    assert flagged(report, "identical_retries") == identical
    assert report["unnecessary_calls"] == 0


def test_breaking_the_schema_is_a_wrong_argument(agents):
    rows = [trial("a", 0, call("book", day="3"), call("book", day=3))]
    assert agents(rows)["argument_retries"] == 0
    assert flagged(agents(rows, '[agents]\ntools = "tools.json"'), "argument_retries") == [(2, 1)]


def test_empty_and_invalid_arguments_are_findings(agents):
    turns = [call(f"t{i}", arguments=text) for i, text in enumerate(["", "{", "[1]", "{}"])]
    assert [s for s, _ in flagged(agents([trial("a", 0, *turns)]), "invalid_arguments")] == [
        1,
        2,
        3,
    ]


def test_variation_runs_from_identical_to_nothing_in_common(agents):
    paths = {
        "same": ([[GET, SET]], [[SET, GET]]),
        "half": ([GET, SET], [GET]),
        "all": ([GET], [SET]),
    }
    report = agents([trial(c, n, *path) for c, two in paths.items() for n, path in enumerate(two)])
    assert (report["variation"]["value"], report["variation"]["n"]) == (0.5, 3)
    assert [(c["case_id"], c["variation"]) for c in report["least_stable"]] == [
        ("all", 1),
        ("half", 0.5),
    ]


def test_one_trial_and_other_systems_give_no_variation(agents):
    rows = [trial("a", 0, GET, system="x"), trial("a", 1, SET, system="y")]
    assert agents(rows)["variation"] == {"value": None, "low": None, "high": None, "n": 0}


def test_two_trials_stand_side_by_side(agents, project):
    mail = call("mail", to="taro@example.co.jp")
    rows = [
        trial("a", 0, GET, call("book", day=3, seat="A"), SET),
        trial("a", 1, GET, GET, call("book", day=4, seat="A"), mail, SET),
    ]
    lines = agents(rows)["side_by_side"]["lines"]
    assert [
        line["left"] and line["left"]["step"] for line in lines if line["right"]["step"] > 2
    ] == [
        2,
        None,
        3,
    ]
    assert [line["arguments"] for line in lines[2:]] == ["day: 3 → 4", "to: <EMAIL>", None]
    posted = project.run("score", "run.jsonl", "--format", "markdown").out
    assert "(repeats 1)" in posted
    assert "day: 3" not in posted


def test_trace_numbers_every_step(project):
    project.write("kijun.toml", "")
    project.write("run.jsonl", [{"id": "a", "messages": chat("Let me look.", *[GET] * 40)}])
    project.run("add", "outputs", "run.jsonl", "--run", "r")
    report = project.report("trace", "r", "a")
    assert [(s["kind"], s["step"], s["findings"]) for s in report["steps"][:4]] == [
        ("user", None, []),
        ("reasoning", 1, []),
        ("call", 2, []),
        ("call", 3, ["repeats 2"]),
    ]
    assert report["output"]["messages"] == chat("Let me look.", *[GET] * 40)
    assert "repeats 40" in project.run("trace", "r", "a").out


@pytest.mark.parametrize(
    ("config", "tools", "row", "said"),
    [
        ('unnecessary = "judge"', "", {}, "neither a rule nor a judge"),
        ('tools = "tools.json"', "{", {}, "not valid JSON"),
        ('tools = "tools.json"', '[{"type": "function"}]', {}, "tool 1 has no name"),
        ('tools = "tools.json"', '[{"name": "a", "parameters": {"type": 3}}]', {}, "tool a"),
        ("", "", {"messages": {"role": "user"}}, "not a list"),
        ('unnecessary = "expected_calls"', "", {"expected_calls": ["a"]}, "not a list of calls"),
    ],
)
def test_bad_input_is_refused(project, config, tools, row, said):
    project.write("kijun.toml", f"[agents]\n{config}")
    project.write("tools.json", tools)
    project.write("run.jsonl", [trial("a", 0, GET) | row])
    assert said in project.refused("score", "run.jsonl")


def test_tau_airline_as_published(project):
    data = shared("data/tau-airline")
    project.write("tools.json", (data / "tools.json").read_text())
    project.write(
        "kijun.toml", '[criteria.task_success]\nquestion = "?"\n[agents]\ntools = "tools.json"'
    )
    project.run("add", "outputs", data / "outputs.jsonl.gz", "--run", "tau")
    project.run("add", "labels", data / "labels.jsonl", "--run", "tau")
    report = project.report("score", "tau")["agents"]
    assert (report["tool_calls"], report["tool_errors"]) == (1164, 73)
    assert report["pass_hat_k"]["task_success"] == pytest.approx([0.42, 0.273, 0.22, 0.2], abs=5e-4)
    at_k = [at["pass_at_k"]["value"] for at in report["reliability"]["task_success"]["by_k"]]
    assert at_k == pytest.approx([0.42, 0.5667, 0.66, 0.72], abs=5e-5)
