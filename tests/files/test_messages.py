"""Every form of messages gives the right reading or a refusal, and never a silent zero."""

import json
import random
from pathlib import Path

import pytest

from kijun.core.agents.messages import read_messages
from kijun.core.degenerate import answers_in
from kijun.errors import KijunError
from kijun.files.exports import read_export
from kijun.records.messages import as_chat
from kijun.records.outputs import Output
from support import exports as made

TOOL, GIVEN, ASKED, ANSWER = "delete_account", {"user": 7}, "Pause my plan.", "Paused."
AS_JSON = json.dumps(GIVEN)


def run(call, result, key="content", text=lambda words: words, roles=("assistant", "tool")):
    """One conversation, from a form's part for the call, for its result and for a text."""
    return [
        {"role": "user", key: text(ASKED)},
        {"role": roles[0], key: [call]},
        *([{"role": roles[1], key: [result]}] if result else []),
        {"role": roles[0], key: text(ANSWER)},
    ]


def between(*items):
    return [{"role": "user", "content": ASKED}, *items, {"role": "assistant", "content": ANSWER}]


def typed(key):
    return lambda words: [{"type": "text", key: words}]


VERCEL = {"toolCallId": "c1", "toolName": TOOL}
FORMS = {
    "openai chat": between(
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [
                {"id": "c1", "type": "function", "function": {"name": TOOL, "arguments": AS_JSON}}
            ],
        },
        {"role": "tool", "tool_call_id": "c1", "content": "gone"},
    ),
    "openai responses": between(
        {"type": "function_call", "call_id": "c1", "name": TOOL, "arguments": AS_JSON},
        {"type": "function_call_output", "call_id": "c1", "output": "gone"},
    ),
    "anthropic": run(
        {"type": "tool_use", "id": "c1", "name": TOOL, "input": GIVEN},
        {"type": "tool_result", "tool_use_id": "c1", "content": "gone"},
        text=typed("text"),
        roles=("assistant", "user"),
    ),
    "bedrock": run(
        {"toolUse": {"toolUseId": "c1", "name": TOOL, "input": GIVEN}},
        {"toolResult": {"toolUseId": "c1", "content": [{"text": "gone"}]}},
        text=lambda words: [{"text": words}],
        roles=("assistant", "user"),
    ),
    "vercel model": run(
        {"type": "tool-call", **VERCEL, "input": GIVEN},
        {"type": "tool-result", **VERCEL, "output": {"type": "text", "value": "gone"}},
    ),
    "vercel ui": run(
        {"type": f"tool-{TOOL}", "toolCallId": "c1", "input": GIVEN, "output": "gone"},
        None,
        "parts",
        typed("text"),
    ),
    "vercel ui 4": run(
        {"type": "tool-invocation", "toolInvocation": VERCEL | {"args": GIVEN, "result": "gone"}},
        None,
        "parts",
        typed("text"),
    ),
    "opentelemetry": run(
        {"type": "tool_call", "id": "c1", "name": TOOL, "arguments": GIVEN},
        {"type": "tool_call_response", "id": "c1", "response": "gone"},
        "parts",
        typed("content"),
    ),
    "mcp": between(
        {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": TOOL, "arguments": GIVEN},
        },
        {"jsonrpc": "2.0", "id": 1, "result": {"content": typed("text")("gone")}},
    ),
}
# Written by langchain-core 1.9.8 and google-genai 3.12.0.
for line in (Path(__file__).parent / "written/messages.jsonl").read_text().splitlines():
    FORMS[json.loads(line)["form"]] = json.loads(line)["messages"]


def reading(fields):
    output = Output("a", "a", fields)
    return [(call.tool, call.arguments) for call in read_messages(output).calls], output.text


def keys_in(value, path=()):
    """The path of every key, but for those of the tool's own arguments."""
    if value != GIVEN and isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            if isinstance(key, str) and value[key] not in (None, {}, []):
                yield (*path, key)
            yield from keys_in(value[key], (*path, key))


def changed(value, rng):
    """Copies with one key renamed, or its value wrapped or moved one level down."""
    for *path, key in keys_in(value):
        new = "".join(rng.choices("bcdfghjklmnpqrstvwxz", k=6))
        for how in ("rename", "upper", "nest", "wrap"):
            inner = copy = json.loads(json.dumps(value))
            for step in path:
                inner = inner[step]
            old = inner.pop(key)
            if how == "wrap" and (old in (GIVEN, AS_JSON) or old in (ASKED, ANSWER)):
                continue  # that is other content, and no other form
            inner |= {
                "rename": {new: old},
                "upper": {key.upper(): old},
                "nest": {new: {key: old}},
                "wrap": {key: {new: old}},
            }[how]
            yield f"{how} {[*path, key]}", copy


def wrong_readings(copies, read):
    for name, copy in copies:
        try:
            if (found := read(copy)) != ([(TOOL, GIVEN)], ANSWER):
                yield name, found
        except KijunError:
            continue


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_call_its_result_and_the_answer(form):
    for messages in (FORMS[form], as_chat(FORMS[form])):
        output = Output("a", "a", {"messages": messages})
        assert reading(output.fields) == ([(TOOL, GIVEN)], ANSWER)
        assert "gone" in read_messages(output).calls[0].result.text
        assert not any(answer.faults for answer in answers_in(output, "a"))


@pytest.mark.parametrize("form", FORMS)
def test_changed_keys_are_read_right_or_refused(form):
    copies = changed(FORMS[form], random.Random(form))
    assert list(wrong_readings(copies, lambda copy: reading({"messages": copy}))) == []


def exports():
    *asked, reply = FORMS["openai chat"]
    request, response = {"model": "m", "messages": asked}, {"choices": [{"message": reply}]}
    generation = {"id": "g", "traceId": "t", "type": "GENERATION", "startTime": "2027-01-02T03:04Z"}
    sample = {"id": 1, "epoch": 1, "input": ASKED, "messages": [*asked, reply], "output": response}
    turns = [
        {"role": "user", "content": ASKED},
        {"role": "assistant", "content": ANSWER}
        | {"toolsCalled": [{"name": TOOL, "inputParameters": GIVEN, "output": "gone"}]},
    ]
    case = {"name": "a", "input": ASKED, "actualOutput": ANSWER}
    case["toolsCalled"] = turns[1]["toolsCalled"]
    spoken = [
        {"content": ASKED, "type": "human"},
        {"content": "", "type": "ai", "tool_calls": [{"name": TOOL, "args": GIVEN}]},
        {"content": "gone", "type": "tool"},
        {"content": ANSWER, "type": "ai"},
    ]
    traced = {"spanType": "CHAT_MODEL", "spanInputs": request, "spanOutputs": response}
    span = {"span_id": "AA==", "parent_span_id": None, "end_time_unix_nano": 1}
    span["attributes"] = {f"mlflow.{name}": json.dumps(value) for name, value in traced.items()}
    info = {"trace_id": "t", "request_time": "2027-01-02T03:04:05Z"}
    return {
        "deepeval": {"testCases": [case], "conversationalTestCases": []},
        "deepeval turns": {
            "testCases": [],
            "conversationalTestCases": [{"name": "a", "turns": turns}],
        },
        "ragas": [{"user_input": spoken, "tool_call_accuracy": 1.0}],
        "mlflow": {"info": info, "data": {"spans": [span]}},
        "langfuse": {"data": [generation | {"input": request, "output": response}]},
        "api calls": [{"request": request, "response": response}],
        "inspect": made.inspect_log([sample]),
        "otel": made.otlp([made.span("t", made.gen_ai(ANSWER, FORMS["opentelemetry"][:-1]))]),
    }


@pytest.mark.parametrize("tool", exports())
def test_changed_keys_of_an_export_are_read_right_or_refused(tmp_path, tool):
    def read(export):
        (tmp_path / "export.json").write_text(json.dumps(export))
        [row] = read_export(tmp_path / "export.json").outputs.values()
        if "messages" not in row:
            raise KijunError("Checks on calls refuse a run without the column.", "")
        return reading(row)

    assert read(exports()[tool]) == ([(TOOL, GIVEN)], ANSWER)
    assert list(wrong_readings(changed(exports()[tool], random.Random(tool)), read)) == []


def test_a_forbidden_call_blocks_in_every_form_and_an_unknown_form_is_named(project):
    project.write("kijun.toml", '[checks.safe]\ntype = "forbidden_tools"\ntools = ["delete_*"]')
    project.write("runs.jsonl", [{"id": form, "messages": FORMS[form]} for form in FORMS])
    findings = project.report("score", "runs.jsonl", code=1)["checks"]["safe"]["findings"]
    assert {finding["id"] for finding in findings} == set(FORMS)
    project.write("odd.jsonl", [{"id": "a", "messages": run({"type": "deed", "of": TOOL}, None)}])
    assert "row 1 has messages that Kijun cannot read: the part 'deed'" in project.refused(
        "score", "odd.jsonl"
    )


def test_mcps_mark_of_an_error_counts_inside_a_results_text():
    failed = json.dumps({"content": typed("text")("No such user"), "isError": True})
    messages = [
        *FORMS["openai chat"][:2],
        {"role": "tool", "tool_call_id": "c1", "content": failed},
    ]
    assert read_messages(Output("a", "a", {"messages": messages})).calls[0].result.error
