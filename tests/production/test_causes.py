"""Each cause is named for its own reason, and an alarm ends in the ways that the manual gives."""

import pytest

from support.traffic import day, traffic


def test_noise_says_how_large_a_drop_could_be_hiding(settled):
    report = settled.send(5)
    found = report["judges"]["correct"]
    assert (report["cause"], report["since"]) == ("noise", None)
    assert found["hidden_drop"] == -found["change"]["low"]
    assert 0.03 < found["hidden_drop"] < 0.2
    assert f"a drop of up to {found['hidden_drop'] * 100:.1f} pt" in settled.text(5)
    assert report["calls"] == 120 + 90  # the anchors are never served from an earlier day


def test_a_drop_is_the_system_and_stands_until_it_recovers(settled):
    rows = [
        row | {"output": row["output"].replace("right", "wrong")}
        if row["language"] == "ja"
        else row
        for row in traffic(5, size=200)
    ]
    report = settled.send(5, rows=rows)
    found = report["judges"]["correct"]
    assert (report["cause"], report["since"]) == ("system", day(5))
    assert found["bridge"] == {
        "period": day(5),
        "rescored": 600,
        "paired": 600,
        "now_pass": 0,
        "now_fail": 0,
    }
    assert found["slices"][0]["slice"] == "language=ja"
    japanese = {row["id"] for row in rows if row["language"] == "ja"}
    assert len({failure["id"] for failure in found["first_failed"]} & japanese) == 10
    assert "starting with `language=ja`" in settled.text(5)

    still = settled.send(6, passing=0.6)
    assert (still["cause"], still["since"], still["calls"]) == ("system", day(5), 210)
    assert settled.causes([7, 8, 9])[-1] == "noise"


def test_a_slow_fall_is_dated_to_where_it_began(settled):
    reports = [settled.send(number, passing=0.72) for number in range(5, 12)]
    assert reports[0]["cause"] == "noise"
    assert (reports[-1]["cause"], reports[-1]["since"]) == ("system", day(5))


def test_a_stricter_judge_is_not_blamed_on_the_system(settled):
    settled.mood("strict")
    report = settled.send(5)
    found = report["judges"]["correct"]
    assert (report["cause"], report["since"]) == ("judge", day(5))
    assert found["pass_rate"]["value"] < 0.65
    assert (found["anchors"]["now_fail"], found["anchors"]["now_pass"]) == (15, 0)
    assert found["change"]["low"] < 0 < found["change"]["high"]
    assert settled.causes([6]) == ["judge"]
    settled.mood("fair")
    assert settled.causes([7, 8])[-1] == "noise"


def test_both_at_once(settled):
    settled.mood("strict")
    assert settled.causes([5, 6], passing=0.5) == ["both", "both"]
    settled.mood("fair")
    assert settled.causes([7, 8], passing=0.5)[-1] == "system"


def test_the_bridge_finds_a_judge_that_moved_only_where_there_are_no_anchors(locked):
    def modern(number):
        return traffic(number, size=60, style="modern") + traffic(number + 100, size=60)

    for number in range(3):
        locked.send(number, rows=modern(number))
    locked.mood("picky")
    report = locked.send(3, rows=modern(3))
    found = report["judges"]["correct"]
    assert report["cause"] == "judge"
    assert not found["anchors"]["alarm"]
    assert found["bridge"]["now_fail"] > 100


def test_a_shift_in_the_mix_is_traffic_until_it_is_accepted(settled):
    reports = [settled.send(number, japanese=0.9) for number in (5, 6)]
    assert [(r["cause"], r["since"]) for r in reports] == [("traffic", day(5))] * 2
    assert "Label some of `language=ja`" in settled.text(6)
    accepted = settled.send(6, "--accept", japanese=0.9)
    assert (accepted["cause"], accepted["calls"]) == ("noise", 0)
    assert settled.causes([7, 8], japanese=0.9) == ["noise", "noise"]


def test_accepting_excuses_a_drop_but_never_the_judge(settled):
    settled.mood("strict")
    assert settled.causes([5], passing=0.4) == ["both"]
    assert settled.send(6, "--accept", passing=0.4)["cause"] == "judge"
    file = settled.project.write("old.jsonl", traffic(4))
    assert "Only the newest" in settled.project.refused("monitor", file, "--accept")


def test_an_edited_judge_is_named_until_a_new_lock_which_excuses_no_drop(settled):
    config = settled.project.root / "kijun.toml"
    config.write_text(config.read_text().replace("Is it correct?", "Is it right?"))
    report = settled.send(5, passing=0.5)
    assert report["cause"] == "both"
    assert report["judges"]["correct"]["changes"] == ["its question changed"]
    settled.project.run("lock", "--baseline", "golden")
    assert settled.causes([6], passing=0.5) == ["system"]
    assert settled.causes([7, 8, 9])[-1] == "noise"
    assert "new lock" in settled.text(9)


def test_unsteady_anchors_are_never_noise(locked):
    """Seven turn, some each way: too few for an alarm against the lock's three repeats alone."""
    locked.mood("twitchy")
    reports = [locked.send(number, size=30) for number in range(6)]
    assert [report["cause"] for report in reports[3:]] == ["undetermined"] * 3
    assert "turned its verdict on 7 of 90 anchors" in locked.text(5)
    locked.mood("fair")
    assert not locked.send(6, size=30)["judges"]["correct"]["anchors"]["unsteady"]


def test_an_outage_is_undetermined_and_the_same_command_takes_it_up_again(settled):
    settled.mood("down")
    report = settled.send(5)
    assert (report["cause"], report["weighed"]) == ("undetermined", False)
    assert report["judges"]["correct"]["pass_rate"]["value"] is None
    assert "no route" in settled.text(5)
    settled.mood("fair")
    report = settled.send(5)
    assert (report["cause"], report["weighed"], report["calls"]) == ("noise", True, 210)
    assert [point["period"] for point in report["history"]] == [day(n) for n in range(6)]


@pytest.mark.parametrize(("style", "share"), [("flaky", 40), ("unclear", 100)])
def test_many_missing_verdicts_are_never_noise(settled, style, share):
    settled.mood("flaky")
    rows = traffic(5, size=share, style=style) + traffic(105, size=120 - share)
    assert settled.send(5, rows=rows)["cause"] == "undetermined"
    assert f"gave no verdict on {share} of 210" in settled.text(5)


def test_trends_only_warn(locked):
    locked.project.write("eager.py", "def judge(output):\n    return 'padded' not in output\n")
    locked.configure(
        '[judges.eager]\ncriterion = "correct"\ncall = "eager:judge"\nsees = ["output"]\n'
        '[checks.short]\ntype = "max_length"\nchars = 60\n'
    )

    def agent(number, calls, **kind):
        call = {"id": "1", "type": "function", "function": {"name": "find", "arguments": "{}"}}
        steps = [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": "found"},
        ]
        return [row | {"messages": steps * calls} for row in traffic(number, size=60, **kind)]

    for number in range(3):
        report = locked.send(number, rows=agent(number, calls=1))
    assert not any(trend["moved"] for trend in report["trends"])
    report = locked.send(3, rows=agent(3, calls=3, style="padded " * 8))
    moved = {trend["name"]: trend["moved"] for trend in report["trends"] if trend["moved"]}
    assert report["cause"] == "noise"
    assert moved.items() >= {"length": "up", "short": "up", "eager": "down"}.items()
    assert [way for name, way in moved.items() if name.replace(" ", "_") == "tool_calls"] == ["up"]
    assert "only warns" in locked.text(3)


def test_a_slice_with_too_many_values_does_not_blind_it(locked):
    def rows(number, **kind):
        return [row | {"slices": {"user": row["id"]}} for row in traffic(number, **kind)]

    for number in range(3):
        locked.send(number, rows=rows(number))
    report = locked.send(3, rows=rows(3, passing=0.4))
    assert report["cause"] == "system"
    assert (report["traffic"]["watched"], report["traffic"]["unwatched"]) == (
        ["language"],
        ["user"],
    )
