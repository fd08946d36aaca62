"""`add export`."""

import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kijun.core.agents.messages import read_messages
from kijun.files.exports import read_export
from kijun.files.exports.inspect import zipfile
from support import exports as made
from support import shared
from support.exports import assertion, inspect_sample, langfuse_score, promptfoo_row

VERDICTS = ("recorded", "rater", "id", "label", "unanswered")
LABELS = ("person", "id", "rater", "criterion", "label")


@pytest.fixture
def add(project):
    def add(export, *flags, refused=False):
        content = export if isinstance(export, bytes) else json.dumps(export).encode()
        (project.root / "export").write_bytes(content)
        command = project.refused if refused else project.report
        return command("add", "export", "export", "--run", "v1", *flags)

    return add


@pytest.mark.parametrize(
    ("name", "answer", "calls", "verdicts", "labels"),
    [
        ("inspect-deflate.eval", "Yo, fam!", [], 1, 0),
        ("langfuse-trace.json", "The weather in Tokyo is currently", ["get_weather"], 2, 0),
        ("label-studio.json", "", [], 0, 1),
        ("otel-tempo.json", "There are two Helm releases", ["helm_list_releases"], 0, 0),
        ("anthropic-tool-use.json", "I'll check", ["code_execution", *["get_weather"] * 2], 0, 0),
    ],
)
def test_real_files_load(project, stored, name, answer, calls, verdicts, labels):
    project.run("add", "export", shared(f"formats/{name}"), "--run", "v1")
    [output] = stored.outputs().values()
    assert (output.text or "").startswith(answer)
    assert [call.tool for call in read_messages(output).calls] == calls
    assert [len(stored.ratings(kind, "id")) for kind in ("recorded", "person")] == [
        verdicts,
        labels,
    ]


@pytest.mark.parametrize("tool", made.one_of_each())
def test_the_same_export_again_changes_nothing(project, add, tool):
    assert add(made.one_of_each()[tool])["created"][0] == "kijun.toml"
    assert "Nothing changed" in project.run("add", "export", "export", "--run", "v1").out


@given(
    id=st.sampled_from(["007", "1e5", "N/A", "事例1"]), text=st.text(min_size=1).map("> {}".format)
)
def test_ids_and_texts_come_back_from_every_tool(tmp_path_factory, id, text):
    path = tmp_path_factory.getbasetemp() / "export.json"
    for export in made.one_of_each(id, text).values():
        path.write_text(json.dumps(export))
        [row] = read_export(path).outputs.values()
        assert (row["id"], row["output"]) == (id, text)


def test_promptfoos_errors_are_no_verdicts_and_an_override_is_a_label(add, stored):
    rubric, rule = assertion("llm-rubric", True), assertion("contains", True)
    broken = assertion("llm-rubric", False, error=True)
    rows = [
        [rubric, rule],
        [rule, broken],
        [broken, assertion("contains", False)],
        [rubric, rule, assertion("human", False)],
        [],
    ]
    add(made.promptfoo([promptfoo_row(n, results) for n, results in enumerate(rows)]))
    assert stored.ratings(*VERDICTS) == [
        ("promptfoo", "1", "pass", None),
        ("promptfoo", "2", None, "not_recorded"),
        ("promptfoo", "3", "fail", None),
        ("promptfoo", "4", "pass", None),
        ("promptfoo/llm-rubric", "1", "pass", None),
        ("promptfoo/llm-rubric", "2", None, "not_recorded"),
        ("promptfoo/llm-rubric", "3", None, "not_recorded"),
        ("promptfoo/llm-rubric", "4", "pass", None),
    ]
    assert stored.ratings(*LABELS) == [("4", "promptfoo-user", "overall", "fail")]
    assert stored.outputs()["5"].fields["system_error"] == "HTTP 500"


def test_promptfoos_sets_and_thresholds_keep_their_own_result(add, stored):
    members = [assertion("contains", True), assertion("regex", False)]
    lenient = {"pass": True, "score": 0.5, "componentResults": members}
    rubric, overruled = assertion("llm-rubric", True), assertion("human", False)
    rows = [
        promptfoo_row(0, [lenient, *members, rubric]),
        promptfoo_row(1, [*members, rubric, overruled], threshold=0.6),
        promptfoo_row(2, [*members, rubric, overruled], threshold=0.7),
    ]
    add(made.promptfoo(rows))
    assert [row[2] for row in stored.ratings(*VERDICTS)[:3]] == ["pass", "pass", "fail"]


def test_promptfoos_repeats_and_providers_are_told_apart(project, add, stored):
    graded = [assertion("llm-rubric", True, "tone")]
    rows = [promptfoo_row(n, graded, column=c, vars={"id": "a"}) for n in (0, 1) for c in (0, 1)]
    add("\n".join(map(json.dumps, rows)).encode())
    assert {id: output.case_id for id, output in stored.outputs().items()} == dict.fromkeys(
        ["a@model-0#1", "a@model-1#1", "a@model-0#2", "a@model-1#2"], "a"
    )
    assert set(stored.ratings("recorded", "rater", "criterion")) == {("promptfoo/tone", "tone")}
    project.run("add", "export", "export", "--run=one", "--where=system=model-1", "--where=trial=2")
    assert list(stored.outputs("one")) == ["a"]


@pytest.mark.parametrize("compression", [zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
def test_inspects_grades(add, stored, compression):
    edits = [{"value": "C"}, {"value": "I", "provenance": {"author": "rater-1"}}]
    error = {"error": {"message": "HTTP 500"}, "scores": {}}
    samples = [
        inspect_sample(1, "C", "回答"),
        inspect_sample(2, "P"),
        inspect_sample(3, float("nan")),
        inspect_sample(4, "I", scores={"qa": {"value": "I", "history": edits}}),
        inspect_sample(5, None, **error, events=[{"event": "span_begin", "type": "scorer"}]),
        inspect_sample(6, None, **error),
    ]
    assert "(P) counts as a fail" in add(made.inspect_archive(samples, compression))["notes"][0]
    assert [row[1:] for row in stored.ratings(*VERDICTS)] == [
        ("1", "pass", None),
        ("2", "fail", None),
        ("3", None, "not_recorded"),
        ("4", "pass", None),
        ("5", None, "not_recorded"),
    ]
    assert stored.ratings(*LABELS) == [("4", "rater-1", "overall", "fail")]
    assert stored.outputs()["1"].text == "回答"
    assert stored.outputs()["6"].fields["system_error"] == "HTTP 500"


def test_inspects_tool_calls_become_a_trajectory(add, stored):
    call = {"id": "c1", "function": "bash", "arguments": {"cmd": "attachment://a1"}}
    messages = [
        {"role": "user", "content": "question"},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "content": "", "tool_call_id": "c1", "error": {"message": "timeout"}},
    ]
    sample = inspect_sample(1, 1, "ls", messages=messages, metadata={"time": "long"})
    add(made.inspect_archive([sample], header="_journal/start.json"))
    [made_call] = read_messages(stored.outputs()["1"]).calls
    assert (made_call.tool, made_call.arguments, made_call.result.error) == (
        "bash",
        {"cmd": "ls"},
        True,
    )
    assert stored.ratings("recorded", "label", "score") == [("pass", 1.0)]


def test_langfuses_sources_tell_people_from_judges(add, stored):
    scores = [
        langfuse_score("t1", "good", "EVAL", 0.25),
        langfuse_score("t1", "good", "API", True),
        langfuse_score("t1", "good", "ANNOTATION", "fail", authorUserId="rater-1"),
        langfuse_score("t1", "step", "EVAL", 1, observationId="o9"),
    ]
    report = add({"data": [made.langfuse_trace("t1", scores), made.langfuse_trace("t2", [], None)]})
    assert list(report["left_out"].values()) == [1, 1]
    assert stored.ratings("recorded", "rater", "label", "score") == [
        ("langfuse-api/good", "pass", None),
        ("langfuse/good", None, 0.25),
    ]
    assert stored.ratings(*LABELS) == [("t1", "rater-1", "good", "fail")]


def test_scores_alone_join_a_stored_run(ready, add, stored):
    scores = [langfuse_score(trace, "helpful", "ANNOTATION", True) for trace in ("001", "other")]
    assert "none is on the run" in add(scores[1:], refused=True)
    report = add(scores, "--rename", "helpful=good")
    assert report["left_out"] == {"grades on outputs that the run does not hold": 1}
    assert stored.ratings(*LABELS) == [("001", "langfuse-user", "good", "pass")]


def test_a_fault_needs_its_direction(add, stored):
    scores = [
        langfuse_score("t", "toxic", "EVAL", 0.9),
        langfuse_score("t", "toxic", "ANNOTATION", True),
    ]
    export = [made.langfuse_trace("t", scores)]
    assert "--reversed toxic" in add(export, refused=True)
    add(export, "--reversed", "toxic")
    assert stored.ratings("recorded", "score") == [(0.1,)]
    assert stored.ratings("person", "label") == [("fail",)]


def test_label_studio_gives_a_rater_for_each_annotation(project, add, stored):
    annotations = [
        made.annotation(1, {"rating": 2}),
        made.annotation({"id": 2, "email": "a@example.com"}, {"rating": 4}),
        made.annotation(3, {"rating": 1}, was_cancelled=True),
        made.annotation(4, {"start": 0, "end": 2, "labels": ["typo"]}),
    ]
    report = add([made.label_studio_task("007", annotations)])
    assert list(report["left_out"].values()) == [1, 1]
    assert stored.ratings("person", "rater", "label") == [
        ("label-studio-1", "2"),
        ("label-studio-2", "4"),
    ]
    config = tomllib.loads((project.root / "kijun.toml").read_text(encoding="utf-8"))
    assert config["criteria"]["good"]["scale"] == [2, 3, 4]


def test_an_unknown_label_stores_nothing(project, add, stored):
    project.write("kijun.toml", '[criteria.good]\nquestion = "?"\n')
    export = [made.label_studio_task("a", [made.annotation(1, {"choices": ["Unsure"]})])]
    assert "the label 'Unsure' from label-studio-1 on 'a'" in add(export, refused=True)
    assert stored.runs() == []


def test_opentelemetrys_conventions(add, stored):
    def open_inference(answer):
        return {
            "llm.input_messages.0.message.role": "user",
            "llm.input_messages.0.message.content": "question",
            "llm.output_messages.0.message.contents.0.message_content.text": answer,
        }

    failed = {"gen_ai.evaluation.name": "good", "error.type": "timeout"}
    spans = [
        made.span("t1", made.gen_ai(), events=[failed]),
        made.span("t2", open_inference("answer"), "s1", "root"),
        made.span("t2", {"openinference.span.kind": "GUARDRAIL"}, "s2", "root", end=4),
        made.span("t2", open_inference("safe"), "s3", "s2", end=3),
        made.span("t3", {"gen_ai.request.model": "model-1"}),
    ]
    assert list(add(made.otlp(spans))["left_out"].values()) == [1]
    outputs = stored.outputs()
    assert {id: (o.get("input"), o.text) for id, o in outputs.items()} == dict.fromkeys(
        ["t1", "t2"], ("question", "answer")
    )
    assert read_messages(outputs["t1"]).calls[0].result.text == "42"
    assert stored.ratings(*VERDICTS) == [("otel/good", "t1", None, "not_recorded")]


def test_what_is_no_export_is_refused_and_starts_no_project(project, add):
    assert "kijun add outputs" in add([{"id": 1, "output": "a"}], refused=True)
    assert "a record lacks 'messages'" in add(made.inspect_log([{"id": 1}]), refused=True)
    assert "no message content" in add(made.otlp([made.span("t", {})]), refused=True)
    assert [path.name for path in project.root.iterdir()] == ["export"]


def test_from_a_log_and_a_spreadsheet_to_calibration(project, add):
    add(
        made.inspect_archive(
            [inspect_sample(f"{n:03}", "C" if n > 6 else "I", f"Answer {n}") for n in range(1, 41)]
        )
    )
    project.write(
        "labels.csv", "ID;判定\n" + "".join(f"{n};{'○×'[n <= 10]}\n" for n in range(1, 41))
    )
    project.run("add", "labels", "labels.csv", "--run", "v1")
    missed = project.report("calibrate", code=None)["judges"]["inspect/qa"]["false_accept"]
    assert (missed["count"], missed["n"]) == (4, 10)


def test_init_follows_an_export(project):
    project.write("export.json", json.dumps(made.one_of_each()["langfuse"]))
    report = project.report("init", "--from", "export.json")
    assert report["criteria"] == {"good": ["fail", "pass"]}
    assert report["first_command"] == "kijun add export export.json --run v1"


def test_a_first_export_that_fails_leaves_no_project(project):
    export = project.write("export", json.dumps([langfuse_score("t1", "good", "EVAL", True)]))
    assert "no run" in project.refused("add", "export", export, "--run", "v1")
    assert list(project.root.iterdir()) == [export]
