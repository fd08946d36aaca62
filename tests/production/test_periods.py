"""Which period a file is, what is sampled from it, and what happens when it comes twice or late."""

import random
import threading
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kijun.features.monitor.intake import draw_sample
from kijun.records.config import MonitorConfig
from kijun.records.outputs import Output
from support.llm import LLM
from support.traffic import CONFIG, day, traffic


def outputs(n):
    return [Output(str(i), str(i), {"output": "x" * (i % 50)}) for i in range(n)]


def drawn(rows, **config):
    return [int(output.id) for output in draw_sample(rows, MonitorConfig(**config)).outputs()]


def test_the_sample_is_five_percent_whatever_a_rows_place_or_length():
    ids = drawn(outputs(20_000))
    assert len(ids) == pytest.approx(1000, abs=95)
    assert sum(i < 10_000 for i in ids) == pytest.approx(len(ids) / 2, abs=50)
    assert sum(i % 50 < 25 for i in ids) == pytest.approx(len(ids) / 2, abs=50)
    assert sum(i < 10_000 for i in ids[:200]) == pytest.approx(100, abs=22)


@given(
    st.integers(1, 200), st.sampled_from([0.001, 0.05, 0.5, 1]), st.integers(1, 40), st.integers()
)
def test_the_sample_is_the_start_of_one_order_however_the_rows_come(n, share, most, seed):
    rows = outputs(n)
    order, free = drawn(rows, sample=1), drawn(rows, sample=share)
    random.Random(seed).shuffle(rows)
    assert sorted(order) == list(range(n))
    assert free and free == order[: len(free)] == drawn(rows, sample=share)
    assert drawn(rows, sample=share, max_sample=most) == free[:most]


def test_the_same_file_again_is_a_no_op(settled):
    first = settled.send(5, passing=0.4)
    again = settled.send(5, rows=traffic(5, passing=0.4)[::-1])
    unnamed = settled.project.report("monitor", "traffic.jsonl", code=1)
    for report in (again, unnamed):
        assert (report["repeated"], report["calls"]) == (True, 0)
        assert report | {"repeated": False, "calls": first["calls"]} == first


def test_the_same_file_is_known_after_the_store_is_encrypted(settled, monkeypatch):
    monkeypatch.setenv("KIJUN_KEY", "a key")
    settled.project.run("db", "migrate")
    assert settled.send(4)["repeated"]


def test_purging_a_run_that_is_named_like_a_period_spares_the_period(settled):
    settled.project.run("add", "outputs", "traffic.jsonl", "--run", day(4))
    settled.project.run("db", "purge", "--run", day(4))
    assert settled.send(4)["repeated"]


def test_a_slice_that_the_export_has_lost_is_named(settled):
    settled.send(5, rows=[{"id": row["id"], "output": row["output"]} for row in traffic(5)])
    shown = settled.text(5)
    assert "The slice `language` is watched, and the sample has none" in shown
    assert "no fall shown" not in shown
    assert "Next: Find out why outputs have lost their slices" in shown


def test_other_rows_for_a_counted_period_are_refused(settled):
    file = settled.project.write("other.jsonl", traffic(50))
    assert "taken in already" in settled.project.refused("monitor", file, "--at", day(4))
    report = settled.project.report("monitor", file, "--at", f"{day(4)}T21:00+09:00")
    assert report["period"] == f"{day(4)}T12:00:00"


def test_a_stale_export_is_not_counted_twice_but_the_judge_is_still_watched(settled):
    poor = traffic(5, passing=0.74)
    reports = [settled.send(number, rows=poor) for number in range(5, 11)]
    assert {report["cause"] for report in reports} == {"noise"}
    assert f"very rows of {day(5)}" in reports[-1]["notes"][0]
    settled.mood("strict")
    assert settled.send(11, rows=poor)["cause"] == "judge"


def test_a_late_period_neither_shares_a_later_alarm_nor_ends_it(settled):
    assert settled.causes([20], passing=0.4) == ["system"]  # and the gap before it is no matter
    reports = [settled.send(number) for number in (10, 11, 12)]
    assert [report["cause"] for report in reports] == ["noise"] * 3
    assert f"before the alarm of {day(20)}" in reports[0]["notes"][0]
    assert [point["period"] for point in reports[-1]["history"]][-2:] == [day(12), day(20)]
    assert settled.send(25, passing=0.4)["since"] == day(20)
    within = [settled.send(number) for number in (21, 22, 23)]
    assert [report["cause"] for report in within] == ["system"] * 3
    assert "came after" in within[0]["notes"][0]


def test_the_period_is_the_day_of_most_rows_or_else_today(locked):
    times = ["2026-05-01T23:00+09:00"] * 9 + ["2026-05-02T00:01+09:00"]
    rows = [row | {"time": time} for row, time in zip(traffic(0, size=10), times, strict=True)]
    project, today = locked.project, datetime.now(UTC).date().isoformat()
    assert project.report("monitor", project.write("a.jsonl", rows))["period"] == "2026-05-01"
    files = [project.write(f"{n}.jsonl", traffic(n, size=10)) for n in (1, 2, 3)]
    periods = [project.report("monitor", file)["period"] for file in files]
    assert today <= periods[0] < periods[1] < periods[2]


def test_a_dry_run_stores_nothing_and_a_capped_run_resumes(locked):
    project = locked.project
    file = project.write("traffic.jsonl", traffic(9))
    assert project.report("monitor", file, "--at", day(0), "--dry-run")["planned"]["calls"] == 210
    assert "no run named" in project.refused("estimate", f"production-{day(0)}")
    capped = locked.send(0, "--max-calls", 150)
    assert (capped["cause"], capped["weighed"], capped["calls"]) == ("undetermined", False, 150)
    rest = locked.send(0)
    assert (rest["cause"], rest["calls"], rest["run"]) == ("noise", 60, f"production-{day(0)}")
    assert project.report("score", rest["run"])["calls"] == 0


def test_a_bridge_that_is_cut_short_decides_nothing(settled):
    capped = settled.send(5, "--max-calls", 300, passing=0.4)
    assert (capped["cause"], capped["weighed"]) == ("undetermined", False)
    rest = settled.send(5, passing=0.4)
    assert (rest["cause"], rest["calls"]) == ("system", 210 + 600 - 300)


def test_a_period_that_was_never_counted_may_be_replaced(locked):
    locked.send(0, "--max-calls", 0, rows=traffic(50))
    assert locked.send(0)["run"] == f"production-{day(0)}-2"


def test_old_text_is_purged_and_the_history_stays(settled):
    settled.send(5, style="remarkable")
    assert b"remarkable" in stored_bytes(settled.project)
    report = settled.send(96, passing=0.4)
    assert b"remarkable" not in stored_bytes(settled.project)
    assert report["cause"] == "system"
    assert report["judges"]["correct"]["usual"]["n"] == 6 * 120
    assert len(report["history"]) == 7
    assert "No earlier verdicts could be bridged" in settled.text(96)


def stored_bytes(project):
    return b"".join(path.read_bytes() for path in (project.root / ".kijun").iterdir())


def test_bad_input_is_refused_and_leaves_the_period_free(locked):
    project = locked.project
    good = project.write("good.jsonl", traffic(0))
    renamed = project.write("bad.jsonl", [{"id": "1", "reply_body": "A right answer."}])
    assert "--column output=" in project.refused("monitor", renamed, "--at", day(0))
    assert "not a date" in project.refused("monitor", good, "--at", "soon")
    assert "far in the future" in project.refused("monitor", good, "--at", "2206-03-01")
    assert "no rows" in project.refused("monitor", project.write("empty.jsonl", ""))
    assert locked.send(0)["run"] == f"production-{day(0)}"


def test_it_needs_a_choice_about_names_and_a_lock(project):
    file = project.write("traffic.jsonl", traffic(0))
    project.write("kijun.toml", CONFIG.replace('names = "keep"', ""))
    assert 'names = "mask"' in project.refused("monitor", file)
    project.write("kijun.toml", CONFIG)
    assert "kijun lock" in project.refused("monitor", file)


@pytest.mark.parametrize("format", ["markdown", "html"])
def test_other_formats(settled, format):
    file = settled.project.write("traffic.jsonl", traffic(5, passing=0.4))
    flags = "--at", day(5), "--product-version", "<v2>", "--format", format, "--verbose"
    shown = settled.project.run("monitor", file, *flags, code=1).out
    assert "The system got worse" in shown
    assert "v2" in shown
    assert " <v2>" not in shown


def test_a_period_taken_in_meanwhile_is_not_overwritten(settled):
    def judge_while_another_runs(request):
        with once:
            if not others:
                others.append(project.start("monitor", "other.jsonl", "--at", day(5)))
                others[0].communicate()
        return "pass"

    project, others, once = settled.project, [], threading.Lock()
    project.write("other.jsonl", traffic(5, size=20))
    rows = [row | {"note": "only these are observed"} for row in traffic(6, size=20)]
    with LLM(judge_while_another_runs) as llm:
        model = f'model = "openai/judge"\nbase_url = "{llm.url}"'
        settled.configure(f'[judges.slow]\ncriterion = "correct"\nsees = ["note"]\n{model}')
        file = project.write("traffic.jsonl", rows)
        assert "Another `kijun monitor`" in project.refused("monitor", file, "--at", day(6))
        report = settled.send(6, rows=rows)
    assert (others[0].returncode, report["calls"]) == (0, 0)
    assert report["judges"]["correct"]["usual"]["n"] == 5 * 120 + 20
