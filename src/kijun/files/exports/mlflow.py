"""MLflow's traces, from `Trace.to_json` or the table of `search_traces`. A trace is one output."""

import base64
from collections.abc import Iterable, Iterator
from typing import Any

from kijun.files.exports import common, traces
from kijun.files.exports.common import Export, Keyed, has
from kijun.files.exports.traces import TraceSpan
from kijun.files.values import parse_json
from kijun.i18n import tr_later

TOOL = "MLflow"
Record = dict[str, Any]


def recognises(item: Any) -> bool:
    trace = _unwrapped(item)
    return has(trace, "info", "data") and has(trace["data"], "spans")


def read(items: Iterable[Any], export: Export) -> Iterator[Keyed]:
    export.of_traces = True
    for trace in map(_unwrapped, items):
        with common.naming(export, trace["info"]["trace_id"]):
            yield from _trace(export, trace["info"], trace["data"]["spans"])


def _unwrapped(item: Any) -> Any:
    return common.parsed(item["trace"]) if has(item, "trace_id", "trace") else item


def _trace(export: Export, info: Record, records: list[Record]) -> Iterator[Keyed]:
    records.sort(key=lambda record: record["end_time_unix_nano"] or 0)
    spans = traces.of_the_system([_span(record) for record in records])
    root = next((span for span in spans if not span.parent), TraceSpan(""))
    if isinstance(root.input, dict) and [*map(type, root.input.values())] == [str]:
        [root.input] = root.input.values()  # a traced function's only argument
    if not (row := traces.trace_row(spans, root)):
        export.left_out[tr_later("traces with no output")] += 1
        return
    assessments, metadata = info.get("assessments") or [], info.get("trace_metadata") or {}
    expected = {
        assessment["assessment_name"]: _expected(assessment["expectation"])
        for assessment in assessments
        if "expectation" in assessment and assessment.get("valid", True)
    }
    row |= {
        "time": info["request_time"],
        "latency_ms": info.get("execution_duration_ms"),
        "session_id": metadata.get("mlflow.trace.session"),
        "version": metadata.get("mlflow.modelId"),
        "reference": expected.pop("expected_response", None),
    }
    tags = metadata | (info.get("tags") or {})
    own = {name: value for name, value in tags.items() if not name.startswith("mlflow.")}
    yield export.output(info["trace_id"], row, own | expected)
    _grade(export, info["trace_id"], root, [a for a in assessments if "expectation" not in a])


def _span(record: Record) -> TraceSpan:
    given = {
        name.removeprefix("mlflow."): parse_json(value, TOOL)
        for name, value in record["attributes"].items()
        if name.startswith(("mlflow.span", "mlflow.llm.", "mlflow.chat."))
    }
    named = given["spanType"] if "spanInputs" in given else given.get("spanType", "")
    kind = traces.KINDS.get(named.lower(), "other")
    status, tokens = record.get("status") or {}, given.get("chat.tokenUsage") or {}
    failed = status.get("code") == "STATUS_CODE_ERROR"
    return TraceSpan(
        record["span_id"],
        record["parent_span_id"] or "",
        kind,
        record["name"] if kind == "tool" else given.get("llm.model"),
        given.get("spanInputs"),
        given.get("spanOutputs"),
        status.get("message") or "error" if failed else None,
        usage=tokens | {"cost": (given.get("llm.cost") or {}).get("total_cost")},
    )


def _expected(expectation: Record) -> Any:
    packed = expectation.get("serialized_value")  # how a list or an object is kept
    return common.parsed(packed["value"]) if packed else expectation["value"]


def _grade(export: Export, id: str, root: TraceSpan, assessments: list[Record]) -> None:
    """A judge's verdict that a person overrode stays, since calibration compares the two."""
    overridden = [(a.get("overrides"), a["source"]) for a in assessments]
    for assessment in assessments:
        name, source = assessment["assessment_name"], assessment["source"]
        feedback, part = assessment.get("feedback"), assessment.get("span_id")
        if (assessment.get("assessment_id", ""), source) in overridden:
            export.left_out[tr_later("assessments that their own source overrode")] += 1
        elif part and part not in (root.id, base64.b64decode(root.id).hex()):
            export.left_out[tr_later("assessments of one part of a trace")] += 1
        elif feedback is None or isinstance(feedback.get("value"), list | dict):
            export.left_out[tr_later("answers that are not one choice, rating or number")] += 1
        else:
            person, error = source["source_type"] == "HUMAN", feedback.get("error")
            rater = source.get("source_id") if person else f"mlflow/{name}"
            value = None if error else feedback["value"]
            reason = error.get("error_message") if error else assessment.get("rationale")
            export.grade(id, name, rater, value, reason, person=person)
