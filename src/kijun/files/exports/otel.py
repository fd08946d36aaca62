"""OpenTelemetry traces in OTLP's JSON, with GenAI's or OpenInference's attributes.

A trace is one output, and evaluation events are verdicts.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from kijun.files.exports import common, traces
from kijun.files.exports.common import Export, Keyed, first, has
from kijun.files.exports.traces import TraceSpan
from kijun.i18n import tr_later
from kijun.records.messages import holds_call

TOOL = "OpenTelemetry"
Attributes = dict[str, Any]
Record = dict[str, Any]  # a span or a log record

_RESOURCES = ("resourceSpans", "batches", "resourceLogs")
_SCOPES = ("scopeSpans", "instrumentationLibrarySpans", "scopeLogs")
_EVALUATION = "gen_ai.evaluation."
_MODEL = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name")
_USAGE = {
    "input_tokens": (
        *("llm.token_count.prompt", "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
    ),
    "output_tokens": (
        *("llm.token_count.completion", "gen_ai.usage.output_tokens"),
        "gen_ai.usage.completion_tokens",
    ),
    "cost": ("llm.cost.total", "gen_ai.usage.cost"),
}
_OF_THE_TRACE = {
    "session_id": ("session.id", "gen_ai.conversation.id"),
    "version": ("service.version",),
    "environment": ("deployment.environment.name", "deployment.environment"),
}


def recognises(item: Any) -> bool:
    inner = item["trace"] if has(item, "trace") else item
    return any(has(inner, name) for name in _RESOURCES)


def read(items: Iterable[Any], export: Export) -> Iterator[Keyed]:
    export.of_traces = True
    for id, records in traces.by_trace(lambda: _records(items)):
        if not id:
            export.left_out[tr_later("records that name no trace")] += len(records)
            continue
        with common.naming(export, id):
            yield from read_trace(export, id, records)


def _records(items: Iterable[Any]) -> Iterator[tuple[str, Record]]:
    for item in items:
        for resource in common.required(item.get("trace", item), _RESOURCES):
            about = (resource.get("resource") or {}).get("attributes")
            for scope in common.required(resource, _SCOPES, "resource", "schemaUrl"):
                beside = ("scope", "instrumentationLibrary", "schemaUrl")
                for record in common.required(scope, ("spans", "logRecords"), *beside):
                    record["resource"] = about
                    trace = (
                        record["traceId"] if "endTimeUnixNano" in record else record.get("traceId")
                    )
                    yield trace or "", record


def read_trace(export: Export, id: str, records: list[Record]) -> Iterator[Keyed]:
    """The output of one trace, if it has one. Its evaluations join the export's grades."""
    found: dict[str, tuple[Record, Attributes]] = {}
    logged: dict[str, list[tuple[str, Any]]] = defaultdict(list)
    for record in sorted(records, key=lambda record: int(record.get("endTimeUnixNano") or 0)):
        own = _attributes(record.get("attributes"))
        events = [_attributes(event.get("attributes")) for event in record.get("events") or []]
        for attributes in (own, *events):
            if name := attributes.get(_EVALUATION + "name"):
                _grade(export, id, name, attributes)
        if _EVALUATION + "name" in own:
            continue
        span = record.get("spanId", "")
        if record.get("body"):
            name = record.get("eventName") or own.get("event.name") or ""
            logged[span].append((name, common.parsed(_value(record["body"]))))
        earlier = found.pop(span, (record, {}))[1]  # a span's log records come before it
        found[span] = record, earlier | {k: v for part in (*events, own) for k, v in part.items()}
    spans = traces.of_the_system([_span(key, *found[key], logged[key]) for key in found])
    if not spans:
        return
    top = [span for span in spans if span.parent not in found]
    outermost = next((span for span in top if not span.parent), (top or spans)[-1])
    record, attributes = found[outermost.id]
    row = traces.trace_row(spans, _root(outermost, attributes, bool(traces.answering(spans))))
    if row is None:
        export.left_out[
            tr_later("traces with no message content, which tracing records only on request")
        ] += 1
        return
    known = _attributes(record["resource"])
    for _, inner in found.values():
        known |= inner
    known |= attributes
    row |= {column: first(known, keys) for column, keys in _OF_THE_TRACE.items()}
    start = int(first(record, ("startTimeUnixNano", "timeUnixNano")) or 0)
    took = int(record.get("endTimeUnixNano") or 0) - start
    row |= {
        "time": start or None,
        "latency_ms": round(took / 1e6, 1) if start and took > 0 else None,
    }
    yield export.output(id, row, common.parsed(known.get("metadata")))


def _root(span: TraceSpan, attributes: Attributes, has_model: bool) -> TraceSpan:
    """What the user sent and saw. JSON there is a framework's state, so a model's words win."""
    root = TraceSpan(span.id, error=span.error)
    for side in ("input", "output"):
        is_text = attributes.get(f"{side}.mime_type", "text/plain") == "text/plain"
        if is_text or not has_model:
            setattr(root, side, attributes.get(f"{side}.value"))
    return root


def _span(
    id: str, record: Record, attributes: Attributes, logged: list[tuple[str, Any]]
) -> TraceSpan:
    named = first(attributes, ("openinference.span.kind", "gen_ai.operation.name"))
    span = TraceSpan(
        id, record.get("parentSpanId") or "", traces.KINDS.get(str(named).lower(), "other")
    )
    span.usage = {column: first(attributes, keys) for column, keys in _USAGE.items()}
    span.input = first(attributes, ("input.value", "gen_ai.tool.call.arguments"))
    span.output = first(attributes, ("output.value", "gen_ai.tool.call.result"))
    if (status := record.get("status") or {}).get("code") in (2, "STATUS_CODE_ERROR"):
        span.error = status.get("message") or attributes.get("exception.message") or "error"
    if span.kind == "tool":
        span.name = first(attributes, ("tool.name", "gen_ai.tool.name")) or record.get("name")
    elif span.kind in ("retriever", "reranker"):
        prefix = "retrieval.documents" if span.kind == "retriever" else "reranker.output_documents"
        documents = [d.get("document.content", d) for d in _numbered(attributes, prefix)]
        span.output = documents or attributes.get("gen_ai.retrieval.documents") or span.output
    elif span.kind != "grader":
        asked = _messages(attributes, "input", "prompt") or list(_logged_inputs(logged))
        choices = (body for name, body in logged if name == "gen_ai.choice")
        replies = _messages(attributes, "output", "completion") or [
            {"role": "assistant"} | body["message"] for body in choices
        ]
        if asked or replies or span.kind == "model":
            span.kind, span.name = "model", first(attributes, _MODEL)
            # Content that passes the exporter's limit of length is cut, and so is no longer JSON.
            span.cut = isinstance(asked, str)
            span.input = asked or span.input
            span.output = None if isinstance(replies, str) else _reply(replies, span) or span.output
    return span


def _reply(messages: list[Any], span: TraceSpan) -> list[Any]:
    """Several messages are one reply's parts, such as reasoning and answer, or else its choices."""
    if len(messages) < 2 or holds_call(messages[1:]):
        return messages
    each_ends = all(has(message, "finish_reason") for message in messages)
    return messages[:1] if each_ends or has(common.parsed(span.output), "choices") else messages


def _logged_inputs(logged: list[tuple[str, Any]]) -> Iterator[dict[str, Any]]:
    for name, body in logged:
        if name.startswith("gen_ai.") and name.endswith(".message"):
            yield {"role": name.split(".")[1]} | body


def _messages(attributes: Attributes, side: str, older: str) -> Any:
    if given := common.parsed(attributes.get(f"gen_ai.{side}.messages")):
        system = side == "input" and common.parsed(attributes.get("gen_ai.system_instructions"))
        opening = [{"role": "system", "parts": system}] if system else []
        return given if isinstance(given, str) else opening + given
    flat = _numbered(attributes, f"gen_ai.{older}") or _numbered(attributes, f"llm.{side}_messages")
    return [_from_flat(message, "user" if side == "input" else "assistant") for message in flat]


def _from_flat(given: Attributes, role: str) -> dict[str, Any]:
    """`gen_ai.prompt.N.*` and `llm.input_messages.N.message.*` differ only in their prefixes."""
    flat = {name.removeprefix("message."): value for name, value in given.items()}
    lists = ("contents.", "tool_calls.", "function_call", "content_filter")
    message = {"role": role} | {k: v for k, v in flat.items() if not k.startswith(lists)}
    parts, calls = (
        [{key.rpartition(".")[2]: v for key, v in item.items()} for item in _numbered(flat, name)]
        for name in ("contents", "tool_calls")
    )
    if name := first(flat, ("function_call_name", "function_call.name")):
        arguments = first(flat, ("function_call_arguments_json", "function_call.arguments"))
        calls.append({"name": name, "arguments": arguments})
    # A part of the type `tool_use` only marks the place of a call that is listed too.
    parts = [part for part in parts if not (calls and part.get("type") == "tool_use")]
    return message | {"tool_calls": calls} | ({"parts": parts} if parts else {})


def _numbered(flat: Attributes, prefix: str) -> list[Attributes]:
    """The list that was flattened to `prefix.0.x`, `prefix.1.x` and so on."""
    items: dict[int, Attributes] = defaultdict(dict)
    prefix += "."
    for name, value in flat.items():
        if name.startswith(prefix):
            index, _, rest = name.removeprefix(prefix).partition(".")
            if index.isdecimal():
                items[int(index)][rest] = value
    return [items[index] for index in sorted(items)]


def _attributes(pairs: list[Any] | None) -> Attributes:
    return {pair["key"]: _value(pair["value"] if len(pair) > 1 else {}) for pair in pairs or []}


def _value(typed: dict[str, Any]) -> Any:
    if "stringValue" in typed:  # nearly all are, and a match is several times slower
        return typed["stringValue"]
    match typed:
        case {"arrayValue": array}:
            return [_value(item) for item in array.get("values") or []]
        case {"kvlistValue": pairs}:
            return _attributes(pairs.get("values"))
        case {"intValue": number} | {"doubleValue": number}:
            return float(number) if "doubleValue" in typed else int(number)
    return typed["boolValue" if "boolValue" in typed else "bytesValue"] if typed else None


def _grade(export: Export, trace: str, name: str, attributes: Attributes) -> None:
    label, score = (attributes.get(f"{_EVALUATION}score.{part}") for part in ("label", "value"))
    reason = attributes.get(_EVALUATION + "explanation")
    if error := attributes.get("error.type"):
        label, score, reason = None, None, reason or error
    more = {} if score is None else {"score": float(score)}
    export.grade(trace, name, f"otel/{name}", label, reason, **more)
