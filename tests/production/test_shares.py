"""What the pass rate leaves out is watched too: `review`, unanswered and degenerate outputs."""

import random

import pytest

from support.traffic import CONFIG, JUDGE, Production, day, traffic


def spoiled(number, share, text):
    rng = random.Random(number)
    return [
        row | {"output": text.format(row["output"])} if rng.random() < share else row
        for row in traffic(number)
    ]


@pytest.mark.parametrize(
    "text",
    ["Our system is down.", "unclear: our system is down.", "", "ただいまメンテナンス中です。"],
)
def test_degenerate_answers_are_the_systems_fault_whatever_the_judge_says(settled, text):
    report = settled.send(5, rows=spoiled(5, 0.4, text))
    assert (report["cause"], report["since"]) == ("system", day(5))
    assert report["judges"]["correct"]["hidden_drop"] > 0.3
    assert "degenerate outputs: d5-" in settled.text(5)
    assert settled.causes([6, 7])[-1] == "noise"


def test_a_rise_in_review_stands_until_it_is_accepted(settled):
    for number in (5, 6):
        report = settled.send(number, rows=spoiled(number, 0.3, "An unclear one. {}"))
        assert (report["cause"], report["since"]) == ("undetermined", day(5))
    assert f"against 0.0% before {day(5)}" in settled.text(6)
    rows = spoiled(7, 0.3, "An unclear one. {}")
    assert settled.send(7, "--accept", rows=rows)["cause"] == "noise"


def test_a_small_rise_in_unanswered_is_counted_as_hiding_and_then_caught(settled):
    settled.mood("flaky")
    reports = [settled.send(n, rows=spoiled(n, 0.08, "A flaky one. {}")) for n in range(5, 13)]
    first = reports[0]["judges"]["correct"]
    assert first["hidden_drop"] > max(0, -first["change"]["low"]) + 0.03
    assert reports[-1]["cause"] == "undetermined"
    assert reports[-1]["judges"]["correct"]["shares"]["unanswered"]["since"]


def test_a_period_that_is_all_broken_points_at_the_system(settled):
    report = settled.send(5, rows=spoiled(5, 1, "unclear: our system is down."))
    assert not report["weighed"]
    assert "look at the system first" in settled.text(5)


def test_traffic_must_have_a_column_that_the_judge_saw_in_its_anchors(project, monkeypatch):
    monkeypatch.setattr("support.traffic.JUDGE", JUDGE.replace("(output)", "(language, output)"))
    Production(project).lock(CONFIG.replace('["output"]', '["language", "output"]'))
    file = project.write("day.jsonl", [row | {"language": " "} for row in traffic(0)])
    assert "'language'" in project.run("monitor", file, code=2).err
