import json

import pytest

from benchmarks.agents import matching
from support import shared
from support.agents import call, trial

LOOK, BOOK, PAY = call("get_flights"), call("book", seat=1), call("pay", yen=100)
FAILS = call("book", "Error: taken", seat=2)
EXPECTED = [{"name": "book", "arguments": {"seat": 1}}, {"name": "pay", "arguments": {"yen": 100}}]
PATHS = {
    "exact": [BOOK, PAY],
    "parallel": [[PAY, BOOK]],
    "looks": [LOOK, BOOK, PAY],
    "twice": [BOOK, PAY, PAY],
    "swapped": [PAY, BOOK],
    "retried": ["One moment.", FAILS, BOOK, PAY],
    "short": [call("book", seat="1")],
}
TOOLS = [
    {"type": "function", "function": {"name": "pay", "parameters": {"type": "object"}}},
    {"name": "book", "inputSchema": {"properties": {"seat": {"type": "integer"}}}},
]


@pytest.mark.parametrize(
    ("check", "failing"),
    [
        ('"expected_calls"\nmatch = "exact"', "looks twice swapped retried short"),
        ('"expected_calls"\nmatch = "in_order"', "swapped short"),
        ('"expected_calls"\nmatch = "any_order"', "short"),
        ('"expected_calls"\nmatch = "state_changing"', "twice swapped retried short"),
        ('"valid_arguments"', "looks short"),
        ('"forbidden_tools"\ntools = ["GET_*"]', "looks"),
        ('"tool_called"\ntool = "pay"', "short"),
        ('"max_steps"\ncount = 3', "retried"),
        ('"max_tool_calls"\ncount = 2', "looks twice retried"),
        ('"max_unnecessary_calls"\ncount = 0', "twice"),
        ('"max_argument_retries"\ncount = 0', "retried"),
    ],
)
def test_a_check_blocks_the_runs_that_break_it(project, check, failing):
    project.write("kijun.toml", f'[agents]\ntools = "tools.json"\n[checks.c]\ntype = {check}')
    project.write("tools.json", json.dumps(TOOLS))
    project.write("r.jsonl", [trial(c, 0, *p, expected_calls=EXPECTED) for c, p in PATHS.items()])
    found = project.report("score", "r.jsonl", code=1)["checks"]["c"]
    assert {f["id"].removesuffix("/t0") for f in found["findings"]} == set(failing.split())
    assert found["failed"] == len(failing.split())


def test_variation_can_be_a_check(project):
    project.write("kijun.toml", '[checks.steady]\ntype = "max_variation"\nlimit = 0.5')
    rows = [trial("a", 0, BOOK), trial("a", 1, PAY), trial("b", 0, BOOK), trial("b", 1, BOOK, PAY)]
    project.write("r.jsonl", rows)
    found = project.report("score", "r.jsonl", code=1)["checks"]["steady"]["findings"]
    assert [f["id"] for f in found] == ["a/t0", "a/t1"]
    project.write("r.jsonl", rows[::2])
    assert "no case of r.jsonl has two" in project.refused("score", "r.jsonl")


def test_the_matching_rules_on_tau_airline():
    data = shared("data/tau-airline")
    cells = ("true_accept", "false_accept", "false_reject", "true_reject")
    reference = json.loads((data / "reference.json").read_text())["match_rules"]
    found = matching(data)
    assert [found[rule] for rule in ("exact", "in_order", "state_changing")] == [
        [rule[cell] for cell in cells] for rule in reference
    ]
