"""Small exports in each tool's shape."""

import io
import json

from kijun.files.exports.inspect import zipfile


def assertion(type, passed, metric=None, error=False):
    result = {"pass": passed, "score": int(passed), "reason": "why"}
    return result | {
        "assertion": {"type": type, "metric": metric},
        "metadata": {"graderError": error},
    }


def promptfoo_row(index, results, output="answer", column=0, **test):
    test = {"vars": {"question": f"q{index}"}} | test
    grading = {"pass": results[-1]["pass"], "componentResults": results} if results else None
    return {
        "testIdx": index,
        "promptIdx": column,
        "provider": {"id": f"model-{column}"},
        "prompt": {"raw": "Answer this."},
        "response": {"output": output} if results else {"error": "HTTP 500"},
        "testCase": test,
        "vars": test["vars"],
        "gradingResult": grading,
    }


def promptfoo(rows):
    return {"results": {"version": 3, "results": rows, "stats": {}}}


def inspect_sample(id, value, output="answer", **more):
    reply = {"role": "assistant", "content": [{"type": "text", "text": "attachment://a1"}]}
    return {
        "id": id,
        "epoch": 1,
        "input": "question",
        "target": "right",
        "messages": [{"role": "user", "content": "question"}, reply],
        "output": {"choices": [{"message": reply}]},
        "attachments": {"a1": output},
        "scores": {"qa": {"value": value, "explanation": "why"}},
    } | more


def inspect_log(samples):
    task = {"task": "t", "model": "model-1", "scorers": [{"name": "qa"}]}
    return {"status": "success", "eval": task, "samples": samples}


def inspect_archive(samples, compression=zipfile.ZIP_ZSTANDARD, header="header.json"):
    content = io.BytesIO()
    parts = {f"samples/{n}_epoch_1.json": sample for n, sample in enumerate(samples)}
    with zipfile.ZipFile(content, "w") as archive:
        for name, part in (parts | {header: inspect_log(None)}).items():
            archive.writestr(zipfile.ZipInfo(name), json.dumps(part), compression)
    return content.getvalue()


def langfuse_score(trace, name, source, value, **more):
    kind = {bool: "BOOLEAN", str: "CATEGORICAL"}.get(type(value), "NUMERIC")
    answer = {"stringValue": value, "value": 0} if kind == "CATEGORICAL" else {"value": value * 1}
    score = {"id": f"{trace}-{name}-{source}", "traceId": trace, "name": name, "source": source}
    return score | {"dataType": kind} | answer | more


def langfuse_trace(id, scores, output="answer"):
    trace = {"id": id, "timestamp": "2027-01-02T03:04:05Z", "projectId": "p", "scores": scores}
    return trace | {"input": "question", "output": output}


def label_studio_task(id, annotations, output="answer", **more):
    data = {"id": id, "input": "question", "output": output}
    return {"id": 99, "data": data, "annotations": annotations} | more


def annotation(person, value, **more):
    result = [{"from_name": "good", "type": "choices", "value": value}]
    return {"completed_by": person, "result": result} | more


def attributes(given):
    kinds = {str: "stringValue", float: "doubleValue"}
    return [{"key": key, "value": {kinds[type(value)]: value}} for key, value in given.items()]


def span(trace, given, id="s1", parent="", end=2, events=()):
    times = {"startTimeUnixNano": str(1_800_000_000 * 10**9), "endTimeUnixNano": str(end)}
    logged = [{"attributes": attributes(event)} for event in events]
    ids = {"traceId": trace, "spanId": id, "parentSpanId": parent}
    return ids | times | {"attributes": attributes(given), "events": logged}


def gen_ai(output="answer", before=None):
    call = {"type": "tool_call", "id": "c1", "name": "look_up", "arguments": {"q": 1}}
    before = before or [
        {"role": "user", "parts": [{"type": "text", "content": "question"}]},
        {"role": "assistant", "parts": [call]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "42"}]},
    ]
    after = [{"role": "assistant", "parts": [{"type": "text", "content": output}]}]
    return {
        "gen_ai.input.messages": json.dumps(before),
        "gen_ai.output.messages": json.dumps(after),
    }


def otlp(spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def one_of_each(id="a", output="answer"):
    """For each tool, an export of one output with a verdict and, where it can hold one, a label."""
    graded = [assertion("llm-rubric", True), assertion("human", False)]
    scores = [langfuse_score(id, "good", source, True) for source in ("EVAL", "ANNOTATION")]
    evaluation = {"gen_ai.evaluation.name": "good", "gen_ai.evaluation.score.label": "pass"}
    yes = annotation(1, {"choices": ["Yes"]})
    return {
        "promptfoo": promptfoo([promptfoo_row(0, graded, output, vars={"id": id})]),
        "inspect": inspect_log([inspect_sample(id, "C", output)]),
        "langfuse": [langfuse_trace(id, scores, output)],
        "label-studio": [label_studio_task(id, [yes], output, predictions=[yes])],
        "otel": otlp([span(id, gen_ai(output), events=[evaluation])]),
    }
