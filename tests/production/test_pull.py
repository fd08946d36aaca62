"""`monitor langfuse:` and `monitor phoenix:PROJECT`, and `--write-back`."""

import json
import os
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from kijun.core.workspace import Workspace
from support import exports as made
from support import tracing
from support.traffic import Production

DAY = "2026-03-02"
START = datetime(2026, 3, 2, tzinfo=UTC)
PHOENIX = os.environ.get("PHOENIX_PYTHON")
WRITTEN = Path(__file__).parents[1] / "files/written/openinference.jsonl"


@pytest.fixture
def shop(project):
    Production(project).lock()
    return project


@pytest.fixture
def langfuse(monkeypatch):
    with tracing.Langfuse() as server:
        for name, value in (tracing.KEYS | {"LANGFUSE_BASE_URL": server.url}).items():
            monkeypatch.setenv(name, value)
        yield server


def observed(id, minute, answer="A right answer.", lasts=0, start=START, **more):
    """A trace's root, and a model call that begins `lasts` minutes after it."""
    began, later = ((start + timedelta(minutes=m)).isoformat() for m in (minute, minute + lasts))
    shared = {"traceId": id, "projectId": "p", "environment": "production", "endTime": later} | more
    root = {"id": f"{id}-root", "type": "SPAN", "startTime": began, "input": f"Question {id}"}
    call = {"id": f"{id}-call", "type": "GENERATION", "startTime": later, "model": "shop-1"}
    call |= {"parentObservationId": root["id"], "output": answer, "usageDetails": {"input": 9}}
    call["input"] = json.dumps([{"role": "user", "content": "Write to buyer@example.com."}])
    return [shared | root | {"metadata": {"language": "ja"}}, shared | call]


def a_day(size=20):
    answers = [f"A {'right' if n % 4 else 'wrong'} answer, {n}." for n in range(size)]
    return [span for n, answer in enumerate(answers) for span in observed(f"t{n}", n, answer)]


def sample(project, period=DAY):
    runs = Workspace.find(project.root).store.runs
    return {output.id: output for output in runs.outputs(runs.get(f"production-{period}"))}


def pull(project, *flags, source="langfuse:", at=DAY):
    result = project.run("monitor", source, "--at", at, "--format", "json", *flags, code=None)
    assert result.code != 2, result.err
    return result.json


def test_every_page_is_read_through_rate_limits_and_masked(shop, langfuse):
    langfuse.observations = a_day() + observed("own", 5, environment="langfuse-llm-as-a-judge")
    langfuse.fault = lambda _: langfuse.requests % 3 == 0 and (429, {}, 0)
    assert pull(shop)["rows"] == 20
    output = sample(shop)["t3"]
    assert (output.text, output.get("input")) == ("A right answer, 3.", "Question t3")
    assert (output.get("input_tokens"), output.get("language")) == (9, "ja")
    assert "buyer@" not in json.dumps(output.row)
    assert not langfuse.posted


def test_a_trace_belongs_whole_to_the_period_in_which_it_began(shop, langfuse):
    for id, minute, lasts in [("eve", -5, 10), ("in", 0, 0), ("end", 1439, 50), ("next", 1440, 0)]:
        langfuse.observations += observed(id, minute, lasts=lasts)
    for day, ids in [("2026-03-01", {"eve"}), (DAY, {"in", "end"}), ("2026-03-03", {"next"})]:
        pull(shop, at=day)
        texts = {id: output.text for id, output in sample(shop, day).items()}
        assert texts == dict.fromkeys(ids, "A right answer.")


def test_a_period_may_be_a_day_in_japan_or_some_hours(shop, langfuse):
    langfuse.observations = observed("morning", -120) + observed("night", 16 * 60)
    pull(shop, at=f"{DAY}T00:00+09:00")
    assert set(sample(shop)) == {"morning"}
    Production(shop).configure("pull_hours = 6")
    assert "has no traces from" in shop.refused("monitor", "langfuse:", "--at", f"{DAY}T06:00")
    assert pull(shop, at=f"{DAY}T12:00")["rows"] == 1


def test_the_default_is_the_last_day_whose_late_traces_have_come(shop, langfuse):
    Production(shop).configure("late_minutes = 1440")
    now = datetime.now(UTC)
    for days in range(4):
        langfuse.observations += observed(f"t{days}", 0, start=now - timedelta(days))
    assert shop.report("monitor", "langfuse:")["period"] == f"{now - timedelta(2):%F}"
    early = shop.refused("monitor", "langfuse:", "--at", f"{now - timedelta(1):%F}")
    assert "may still get traces" in early


def test_traces_that_come_after_a_period_was_counted_are_named_and_not_counted(shop, langfuse):
    langfuse.observations = a_day()
    pull(shop)
    langfuse.observations += observed("late", 30)
    again = pull(shop)
    assert (again["repeated"], again["rows"]) == (True, 20)
    assert "now gives 21 outputs" in again["notes"][-1]
    assert pull(shop, "--accept")["rows"] == 20
    file = shop.write("other.jsonl", [{"id": 1, "output": "Right."}])
    assert "from other rows" in shop.refused("monitor", file, "--at", DAY)


def test_verdicts_are_written_back_once_with_their_contract(shop, langfuse):
    langfuse.observations = a_day() + observed("u", 30, "unclear") + observed("f", 31, "flaky")
    Production(shop).mood("flaky")
    pull(shop)
    shop.run("monitor", "langfuse:", "--at", DAY, "--write-back", "--dry-run", code=None)
    assert not langfuse.posted
    assert pull(shop, "--write-back")["written_back"]["posted"] == 21
    assert pull(shop, "--write-back")["written_back"]["posted"] == 0
    expected = {f"t{n}": "pass" if n % 4 else "fail" for n in range(20)} | {"u": "review"}
    assert len(langfuse.posted) == len(langfuse.scores) == 21  # and none for the unanswered one
    assert {score["traceId"]: score["value"] for score in langfuse.scores} == expected
    score = langfuse.scores[0]
    assert (score["name"], score["environment"]) == ("kijun.correct", "production")
    assert score["metadata"]["contract"] in (shop.root / "kijun.lock").read_text()


def test_a_failed_write_back_keeps_the_period_and_is_taken_up_again(shop, langfuse):
    langfuse.observations = a_day()
    rejected = {"accepted": 19, "rejected": 1, "errors": [{"message": "No."}]}
    langfuse.fault = lambda method: method == "POST" and (207, rejected)
    shown = shop.run("monitor", "langfuse:", "--at", DAY, "--write-back").out
    assert "rejected 1 of 20" in " ".join(shown.split())
    langfuse.fault = lambda _: None
    assert pull(shop, "--write-back")["repeated"]
    assert len(langfuse.scores) == 20


def test_a_pull_that_breaks_off_counts_nothing(shop, langfuse):
    langfuse.observations = a_day()
    langfuse.fault = lambda _: langfuse.requests > 12 and (429, {}, 0)
    assert "HTTP 429" in shop.refused("monitor", "langfuse:", "--at", DAY)
    langfuse.fault = lambda _: None
    report = pull(shop)
    assert (report["repeated"], report["rows"]) == (False, 20)


def test_mistakes_are_named(shop, langfuse, monkeypatch):
    def refused(*args):
        return shop.refused("monitor", *args, "--at", DAY)

    assert "takes no name" in refused("langfuse:shop")
    assert "names no project" in refused("phoenix:")
    assert "--write-back needs" in refused("golden.jsonl", "--write-back")
    monkeypatch.setenv("LANGFUSE_SECRET_KEY", "sk-wrong")
    assert "HTTP 401" in (message := refused("langfuse:"))
    assert "sk-wrong" not in message
    monkeypatch.delenv("LANGFUSE_SECRET_KEY")
    assert "keys are not set" in refused("langfuse:")
    monkeypatch.setitem(sys.modules, "kijun.features.monitor.servers.phoenix", None)
    assert "`phoenix` extra" in refused("phoenix:shop")


@pytest.mark.skipif(not PHOENIX, reason="PHOENIX_PYTHON is not set: see .ci/phoenix")
def test_a_real_phoenix(shop, monkeypatch, tmp_path_factory):
    """One test, since the server is slow to start."""

    def traced(n):
        asked = {"openinference.span.kind": "CHAIN", "input.value": f"Question {n}"}
        answer = {"output.value": f"A {'right' if n % 4 else 'wrong'} answer, {n}."}
        nanoseconds = str(int(START.timestamp() + n) * 10**9)
        ids = {"traceId": f"{n + 1:032x}", "spanId": f"{n + 1:016x}", "name": "answer"}
        times = {"startTimeUnixNano": nanoseconds, "endTimeUnixNano": nanoseconds}
        return {"attributes": made.span("t", asked | answer)["attributes"]} | ids | times

    with tracing.phoenix(PHOENIX, tmp_path_factory.mktemp("phoenix")) as phoenix:
        monkeypatch.setenv("PHOENIX_COLLECTOR_ENDPOINT", str(phoenix.base_url))
        assert "HTTP 404" in shop.refused("monitor", "phoenix:missing", "--at", DAY)

        # More than a page of spans, and more than a batch of verdicts.
        tracing.send(phoenix, "問い合わせ", made.otlp([traced(n) for n in range(120)]))
        report = pull(shop, "--write-back", source="phoenix:問い合わせ")
        assert (report["rows"], report["written_back"]["posted"]) == (120, 120)
        tracing.send(phoenix, "問い合わせ", made.otlp([traced(120)]))
        assert pull(shop, "--write-back", source="phoenix:問い合わせ")["repeated"]
        (shop.root / ".kijun").rename(shop.root / "lost")  # so that all are posted again
        assert (
            pull(shop, "--write-back", source="phoenix:問い合わせ")["written_back"]["posted"] == 121
        )
        ids = [traced(n)["traceId"] for n in range(121)]
        query = {"trace_ids": ids, "limit": 1000}
        found = phoenix.get("v1/projects/問い合わせ/trace_annotations", params=query).json()["data"]
        assert sorted((ids.index(a["trace_id"]), a["result"]["label"]) for a in found) == [
            (n, "pass" if n % 4 else "fail") for n in range(121)
        ]
        assert found[0]["metadata"]["contract"] in (shop.root / "kijun.lock").read_text()

        # What real instrumentation sent reads the same from Phoenix as from the exporter's file.
        lines = WRITTEN.read_text().replace('UnixNano":"17990', 'UnixNano":"17725')  # to 3 March
        for line in lines.splitlines():
            tracing.send(phoenix, "rag", json.loads(line))
        pull(shop, source="phoenix:rag", at="2026-03-03")
        pull(shop, source=shop.write("rag.jsonl", lines), at="2026-03-04")
        pulled, filed = (sample(shop, day) for day in ("2026-03-03", "2026-03-04"))
        assert len(pulled) == 5
        for id, output in pulled.items():
            # Phoenix keeps microseconds, and none of the resource's attributes.
            apart = dict.fromkeys(("time", "latency_ms", "version"))
            assert output.row | apart == filed[id].row | apart
            assert output.get("context")
