"""Traces as tools write them, through `add export`, `score`, `gate` and `monitor`."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest

from kijun.core.agents.messages import read_messages
from kijun.files.exports import read_export, traces
from kijun.records.outputs import Output
from support import exports as made
from support.exports import assertion, promptfoo_row
from support.llm import LLM

# Five questions, written by benchmarks/traced_shop.py under openinference-instrumentation-openai
# 0.1.81. The server answered the first wrongly.
WRITTEN = Path(__file__).parent / "written/openinference.jsonl"
CONFIG = """
    slices = ["topic"]
    [criteria.faithful]
    question = "Does the context support the answer?"
    [judges.faithful]
    model = "openai/judge"
    base_url = "{url}"
    sees = ["input", "context", "output"]
    [gate.faithful]
    [privacy]
    names = "keep"
    [monitor]
    sample = 1
"""
QUESTION = {"role": "user", "content": "question"}


@pytest.fixture
def read(tmp_path):
    def read(*lines):
        path = tmp_path / "export.jsonl"
        path.write_text("\n".join(map(json.dumps, lines)))
        return read_export(path)

    return read


def only(export):
    [row] = export.outputs.values()
    return row


def calls(row):
    return [call.tool for call in read_messages(Output.from_row(row | {"case_id": ""})).calls]


def observation(id, type="SPAN", second=0, **more):
    times = {"startTime": f"2027-01-02T03:04:0{second}Z", "endTime": "2027-01-02T03:04:09Z"}
    return {"id": id, "traceId": "t", "type": type} | times | more


def test_real_traces_are_monitored_masked_and_scored(project, stored):
    def judge(request):
        fact = json.loads(request.shown["context"])[0] if "[" in request.shown["context"] else None
        return "pass" if (fact or request.shown["context"]) in request.shown["output"] else "fail"

    with LLM(judge) as llm:
        project.write("kijun.toml", CONFIG.format(url=llm.url))
        golden = [
            {"id": n, "input": "How long?", "context": f"In {n} days.", "topic": "refund"}
            | {"output": f"In {n + (n < 20)} days."}
            for n in range(50)
        ]
        project.run("add", "outputs", project.write("golden.jsonl", golden), "--run", "golden")
        labels = project.write("labels.jsonl", [{"id": n, "label": n >= 20} for n in range(50)])
        project.run("add", "labels", labels, "--run", "golden")
        project.run("lock", "--baseline", "golden")
        shutil.copy(WRITTEN, project.root / "traces.jsonl")
        assert "4/5" in project.run("monitor", "traces.jsonl").out
        assert not any("buyer" in request.user for request in llm.requests)
        assert not any(b"buyer0@" in f.read_bytes() for f in project.root.glob(".kijun/*.*"))

        project.run("add", "export", "traces.jsonl", "--run", "v1")
        assert project.report("monitor", "v1")["repeated"]  # the very same rows
        assert not any("buyer" in request.user for request in llm.requests)
        assert "4/5" in project.run("score", "traces.jsonl").out
        public = '[privacy]\n    public_columns = ["input", "messages"]'
        project.write("kijun.toml", CONFIG.format(url=llm.url).replace("[privacy]", public))
        lock = ("lock", "--baseline", "v1", "--reason", "Start from real traces.")
        project.run(*lock, *re.search(r"--allow-production \w+", project.refused(*lock))[0].split())
        gates = [project.run("gate", source, code=None) for source in ("traces.jsonl", "v1")]
        assert gates[0].code == gates[1].code != 2


def test_real_traces_keep_what_describes_them():
    row = next(row for row in read_export(WRITTEN).outputs.values() if "delivery 3" in row["input"])
    assert row.pop("latency_ms") > 0
    assert {name: row[name] for name in row.keys() - {"id", "time", "messages", "input"}} == {
        "output": "A delivery takes two days.",
        "context": ["A delivery takes two days."],
        "system": "shop-1",
        "session_id": "session-1",
        "version": "2.4",
        "topic": "delivery",
        "input_tokens": 100,
        "output_tokens": 20,
    }


def test_spans_may_come_in_any_order(read, monkeypatch):
    monkeypatch.setattr(traces, "_UNPACKED", 3)
    lines = map(json.loads, WRITTEN.read_text().splitlines())
    apart = [
        {"resourceSpans": [resource | {"scopeSpans": [{"spans": [span]}]}]}
        for resource in (resource for line in lines for resource in line["resourceSpans"])
        for scope in resource["scopeSpans"]
        for span in scope["spans"]
    ]
    random.Random(0).shuffle(apart)
    assert read(*apart).outputs == read_export(WRITTEN).outputs


def test_a_reasoning_models_answer_is_its_second_message(read):
    part = "llm.output_messages.{}.message.contents.0.message_content.{}".format
    given = {"llm.input_messages.0.message.content": "question"}
    given |= {part(0, "type"): "reasoning", part(0, "text"): "Let me think."}
    given |= {part(1, "type"): "text", part(1, "text"): "answer"}
    assert only(read(made.otlp([made.span("t", given)])))["output"] == "answer"


def test_messages_may_be_in_log_records(read):
    def log(name, body):
        ids = {"traceId": "t", "spanId": "s1", "eventName": name}
        return ids | {"body": {"stringValue": json.dumps(body)}}

    logs = [
        log("gen_ai.user.message", {"content": "question"}),
        log("gen_ai.choice", {"index": 0, "message": {"content": "answer"}}),
    ]
    spans = made.otlp([made.span("t", {"gen_ai.request.model": "m"})])
    row = only(read(spans, {"resourceLogs": [{"scopeLogs": [{"logRecords": logs}]}]}))
    assert (row["input"], row["output"], row["system"]) == ("question", "answer", "m")


def test_a_tool_that_the_last_model_never_saw_is_a_call(read):
    tool = {"openinference.span.kind": "TOOL", "tool.name": "delete_account", "input.value": "{}"}
    seen = tool | {"tool.name": "look_up"}
    spans = [made.span("t", given, f"s{n}", "root") for n, given in enumerate([tool, seen])]
    row = only(read(made.otlp([*spans, made.span("t", made.gen_ai(), "s9", "root", end=9)])))
    assert calls(row) == ["look_up", "delete_account"]


def test_a_failed_trace_is_an_output_that_failed(read):
    failed = made.span("t", {"input.value": "question"}) | {"status": {"code": 2, "message": "500"}}
    row = only(read(made.otlp([failed])))
    assert (row["input"], row["system_error"]) == ("question", "500")


def test_messages_that_were_cut_do_not_pass_for_no_calls(project):
    project.write("kijun.toml", '[checks.safe]\ntype = "forbidden_tools"\ntools = ["delete_*"]')
    cut = made.gen_ai() | {"gen_ai.input.messages": '[{"role": "user", "par'}
    spans = [made.span("whole", made.gen_ai()), made.span("cut", cut), made.span("silent", {})]
    result = project.run("score", project.write("t.jsonl", [made.otlp(spans)]), code=1)
    assert "its tool calls are unknown" in " ".join(result.out.split())
    assert "Left out: 1 traces with no message content" in result.err


def test_langfuses_root_documents_and_usage(read):
    def generation(id, parent, answer, **more):
        given = {"input": [QUESTION], "output": answer, "parentObservationId": parent}
        return observation(id, "GENERATION", int(id[-1]), model=id, **given, **more)

    root = {"isRootObservation": True, "sessionId": "s", "metadata": {"plan": "free"}}
    usage = {"usageDetails": {"input": 7, "output": 2}, "costDetails": {"total": 0.5}}
    found = [{"page_content": "A document.", "metadata": {}}]
    records = [
        observation("root", parentObservationId="http", **root),
        observation("r", "RETRIEVER", parentObservationId="root", output=found),
        generation("g1", "root", json.dumps({"answer": "はい"}), **usage),
        observation("guard", "GUARDRAIL", 2, parentObservationId="root"),
        generation("g3", "guard", "SAFE"),
    ]
    row = only(read({"data": records, "meta": {}}))
    names = ("output", "system", "context", "session_id", "plan", "latency_ms", "cost")
    expected = ['{"answer":"はい"}', "g1", ["A document."], "s", "free", 9000, 0.5]
    assert [row[name] for name in names] == expected


def test_the_first_of_several_model_calls_without_a_parent_is_not_the_answer(read):
    steps = [observation(f"g{n}", "GENERATION", n, input="q", output=f"a{n}") for n in (1, 2)]
    assert only(read({"data": steps}))["output"] == "a2"


def test_langfuses_pages_and_scores_of_version_3(project, stored):
    def score(id, source, /, **subject):
        given = {"id": id, "name": "good", "source": source, "dataType": "BOOLEAN"}
        return given | {"value": id != "b", "subject": subject}

    first = {"data": [observation("o", input="q", output="a")], "meta": {"cursor": "next"}}
    project.write("first.jsonl", [first])
    assert "more pages follow" in project.run("add", "export", "first.jsonl", "--run", "v1").out
    assert "more pages follow" in project.refused("score", "first.jsonl")
    scores = [
        *(score(id, "ANNOTATION", kind="trace", id="t") for id in "ab"),
        *(score(id, "EVAL", kind="observation", id=id, traceId="t") for id in ("o", "inner")),
    ]
    project.run("add", "export", project.write("scores.jsonl", [{"data": scores}]), "--run", "v1")
    assert stored.ratings("recorded", "label") == [("true",)]
    assert sorted(stored.ratings("person", "rater", "label")) == [
        ("langfuse-user", "true"),
        ("langfuse-user-2", "false"),
    ]


def test_langfuses_csv_has_json_in_its_cells(project, stored):
    row = '"""a1""","""2026-03-01T09:00:00Z""",false,"""Open?""","""At nine."""'
    project.write("traces.csv", f"id,timestamp,bookmarked,input,output\n{row}\n")
    project.run("add", "export", "traces.csv", "--run", "v1")
    assert {id: output.text for id, output in stored.outputs().items()} == {"a1": "At nine."}
    assert "quoted a second time" in project.refused("add", "outputs", "traces.csv", "--run", "v2")


def test_a_table_that_resembles_an_export_stays_a_table(project):
    project.write("kijun.toml", '[checks.tone]\ntype = "banned"\nphrases = ["sorry"]')
    row = {"id": "a", "timestamp": "2027-01-02", "project_id": "p", "request": {"model": "m"}}
    project.write("log.jsonl", [row | {"response": "sorry"}])
    project.run("score", "log.jsonl", "--column", "output=response", code=1)


def test_recorded_calls_of_one_conversation_are_one_output(read):
    call = {"type": "function_call", "call_id": "c", "name": "weather", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": "c", "output": "sunny"}
    said = {"role": "assistant", "content": "answer"}

    def exchange(id, sent, reply, **more):
        request = {"model": "m", "input": sent, **more}
        return {"request": request, "response": {"id": id, "output": [reply]}}

    marked = {"type": "text", "text": "question", "cache_control": {"type": "ephemeral"}}
    first = exchange("r1", [QUESTION | {"content": [marked]}], call)
    for second in (
        exchange("r2", [result], said, previous_response_id="r1"),
        exchange("r2", [QUESTION, call, result], said),
    ):
        row = only(read(first, second))
        assert (row["input"], calls(row), row["output"]) == ("question", ["weather"], "answer")


def test_inspect_keeps_a_tool_that_the_provider_ran(read):
    used = {"type": "tool_use", "id": "c", "name": "search", "arguments": "{}", "result": "done"}
    messages = [QUESTION, {"role": "assistant", "content": [used]}]
    sample = made.inspect_sample(1, "C", messages=messages)
    assert calls(only(read(made.inspect_log([sample])))) == ["search"]


def test_promptfoos_own_verdict_is_kept_under_a_threshold_and_metrics_are_rendered(read):
    results = [assertion("llm-rubric", passed, "{{ aspect }}") for passed in (False, True)]
    export = read(promptfoo_row(0, results, vars={"aspect": "tone"}, threshold=0.5))
    assert {g.rater: g.label for g in export.grades} == {
        "promptfoo/tone": "fail",
        "promptfoo": "pass",
    }


@pytest.mark.parametrize(
    ("choices", "labels"),
    [
        (["a_winner", "Response B is better", "tie"], ["A", "B", "tie"]),
        (["left", "right"], ["A", "B"]),
        (["right", "wrong"], ["right", "wrong"]),
        (["1", "2"], ["1", "2"]),
    ],
)
def test_label_studios_words_for_a_side(read, choices, labels):
    tasks = [made.label_studio_task(c, [made.annotation(1, {"choices": [c]})]) for c in choices]
    assert [grade.label for grade in read(*tasks).grades] == labels
