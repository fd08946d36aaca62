"""The turns of one conversation are not independent evidence on a release."""

import numpy as np
import pytest

from kijun.stats.paired import Differences, Limits
from support import releases
from support.releases import answers, gate, lock, marks


def in_conversations(rows, size):
    return [row | {"conversation_id": f"c{i // size}"} for i, row in enumerate(rows)]


@pytest.fixture
def locked(project):
    releases.prepare(project)
    project.write("../baseline.jsonl", in_conversations(answers(marks()), 20))
    lock(project)
    return project


def test_ten_conversations_cannot_rule_out_a_drop_however_many_turns(locked):
    """The candidate lacks the column, and the baseline still says which turns go together."""
    report = gate(locked, answers(marks(), "two"), "--bundle", "../bundle.json", code=4)
    assert "Conversations among these 200 cases: 10." in str(report["steps"])
    assert locked.report("gate", "--replay", "../bundle.json", code=4)["steps"] == report["steps"]
    locked.write("../baseline.jsonl", in_conversations(answers(marks()), 2))
    lock(locked, "--keep-judges", "--reason", "Other conversations.")
    assert gate(locked, answers(marks(), "two"))["outcome"] == "pass"


def test_one_conversation_that_went_wrong_is_held_and_many_are_blocked(locked):
    assert gate(locked, answers(marks(bad=range(20, 40))), code=4)["outcome"] == "human_review"
    assert gate(locked, answers(marks(bad=range(20, 200))), code=1)["outcome"] == "block"


@pytest.mark.parametrize("sizes", [[10] * 30, [5] * 100, [1] * 60 + [20] * 12])
def test_a_drop_that_takes_whole_conversations_passes_no_more_often_than_the_level(sizes):
    random, limits, trials = np.random.default_rng(0), Limits(0.05), 300
    groups = np.repeat(np.arange(len(sizes)), sizes)
    passed = {"clustered": 0, "turn by turn": 0}
    for _ in range(trials):
        values = -1.0 * (random.random(len(sizes)) < limits.margin)[groups]
        passed["clustered"] += Differences.clustered(values, groups).finding(limits) == "within"
        passed["turn by turn"] += Differences(values, np.empty(0)).finding(limits) == "within"
    assert passed["clustered"] <= 0.07 * trials < 0.15 * trials <= passed["turn by turn"]
