"""OpenTelemetry traces in OTLP's JSON, with GenAI's or OpenInference's attributes.

A trace is one output: the conversation of its last model call. Evaluation events are verdicts.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kijun.files.exports import common
from kijun.files.exports.common import Export, first, has
from kijun.i18n import tr_later

TOOL = "OpenTelemetry"
Attributes = dict[str, Any]

_RESOURCES = ("resourceSpans", "batches", "resourceLogs")
_SCOPES = ("scopeSpans", "instrumentationLibrarySpans", "scopeLogs")
_EVALUATION = "gen_ai.evaluation."
_KIND = "openinference.span.kind"


@dataclass(frozen=True, slots=True)
class _Span:
    id: str
    parent: str
    start: int
    end: int
    attributes: Attributes  # its events' too


def recognises(item: Any) -> bool:
    inner = item["trace"] if has(item, "trace") else item
    return any(has(inner, name) for name in _RESOURCES)


def read(items: list[Any], export: Export) -> None:
    traces: dict[str, list[_Span]] = defaultdict(list)
    for record in (record for item in items for record in _records(item.get("trace", item))):
        own = _attributes(record.get("attributes"))
        events = [_attributes(event.get("attributes")) for event in record.get("events") or []]
        for attributes in (own, *events):
            if name := attributes.get(_EVALUATION + "name"):
                _grade(export, record.get("traceId"), name, attributes)
        merged = {name: value for part in (*events, own) for name, value in part.items()}
        start = int(first(record, ("startTimeUnixNano", "timeUnixNano")) or 0)
        end, parent = int(record.get("endTimeUnixNano") or start), record.get("parentSpanId") or ""
        if record.get("traceId") and _EVALUATION + "name" not in own:
            traces[record["traceId"]].append(_Span(record["spanId"], parent, start, end, merged))
    for id, spans in traces.items():
        _output(export, id, sorted(spans, key=lambda span: span.end))


def _records(item: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for resource in first(item, _RESOURCES) or []:
        for scope in first(resource, _SCOPES) or []:
            yield from first(scope, ("spans", "logRecords")) or []


def _output(export: Export, id: str, spans: list[_Span]) -> None:
    row: dict[str, Any] = {}
    for span in reversed(_of_the_system(spans)):
        if replies := _messages(span.attributes, "output", "completion"):
            row = common.columns_of(_messages(span.attributes, "input", "prompt") + replies[:1])
            models = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name")
            row["system"] = first(span.attributes, models)
            break
    root = next((span.attributes for span in spans if not span.parent), {})
    for side in ("input", "output"):  # OpenInference's root span tells what the user saw
        is_text = root.get(f"{side}.mime_type", "text/plain") == "text/plain"
        if root.get(f"{side}.value") and (is_text or not row.get(side)):
            row[side] = root[f"{side}.value"]
    if "output" not in row:
        export.left_out[
            tr_later("traces with no message content, which tracing records only on request")
        ] += 1
        return
    export.output(id, row | {"time": min(span.start for span in spans) or None})


def _of_the_system(spans: list[_Span]) -> list[_Span]:
    """Without the calls that an evaluator or a guardrail made inside the trace."""
    children = defaultdict(list)
    for span in spans:
        children[span.parent].append(span.id)
    waiting = [s.id for s in spans if s.attributes.get(_KIND) in ("EVALUATOR", "GUARDRAIL")]
    graders = set()
    while waiting:
        graders.add(id := waiting.pop())
        waiting += children.pop(id, [])
    return [span for span in spans if span.id not in graders]


def _messages(attributes: Attributes, side: str, older: str) -> list[common.Message]:
    if given := common.parsed(attributes.get(f"gen_ai.{side}.messages")):
        system = side == "input" and common.parsed(attributes.get("gen_ai.system_instructions"))
        parts = [{"type": "text", "content": system}] if isinstance(system, str) else system
        opening = [{"role": "system", "parts": parts}] if system else []
        # Content that passes the exporter's length limit is cut, and so is no longer JSON.
        whole = opening + given if isinstance(given, list) else []
        return [converted for message in whole for converted in _from_parts(message)]
    flat = _numbered(attributes, f"gen_ai.{older}") or _numbered(attributes, f"llm.{side}_messages")
    return [_from_flat(message, "user" if side == "input" else "assistant") for message in flat]


def _from_parts(message: dict[str, Any]) -> Iterator[common.Message]:
    parts = defaultdict(list)
    for part in message["parts"]:
        parts[part["type"]].append(part)
    for part in parts["tool_call_response"]:
        result = first(part, ("response", "result"))
        yield {"role": "tool", "tool_call_id": part.get("id"), "content": result}
    fields = {
        "content": "\n".join(part["content"] for part in parts["text"]),
        "reasoning": "\n".join(part["content"] for part in parts["reasoning"]),
        "tool_calls": [
            common.call(p.get("id"), p["name"], p.get("arguments")) for p in parts["tool_call"]
        ],
    }
    if any(fields.values()):
        yield {"role": message["role"]} | {name: value for name, value in fields.items() if value}


def _from_flat(given: Attributes, role: str) -> common.Message:
    """`gen_ai.prompt.N.*` and `llm.input_messages.N.message.*` differ only in their prefixes."""
    flat = {name.removeprefix("message."): value for name, value in given.items()}
    texts = [part.get("message_content.text") for part in _numbered(flat, "contents")]
    content = flat.get("content") or "\n".join(filter(None, texts))
    message = {"role": flat.get("role") or role, "content": content}
    calls = [
        {name.rpartition(".")[2]: value for name, value in call.items()}
        for call in _numbered(flat, "tool_calls")
    ]
    if calls:
        message["tool_calls"] = [
            common.call(*map(c.get, ("id", "name", "arguments"))) for c in calls
        ]
    return message | {name: flat[name] for name in ("tool_call_id",) if name in flat}


def _numbered(flat: Attributes, prefix: str) -> list[Attributes]:
    """The list that was flattened to `prefix.0.x`, `prefix.1.x` and so on."""
    items: dict[int, Attributes] = defaultdict(dict)
    for name, value in flat.items():
        if name.startswith(f"{prefix}."):
            index, _, rest = name.removeprefix(f"{prefix}.").partition(".")
            if index.isdecimal():
                items[int(index)][rest] = value
    return [items[index] for index in sorted(items)]


def _attributes(pairs: list[Any] | None) -> Attributes:
    return {pair["key"]: _value(pair.get("value") or {}) for pair in pairs or []}


def _value(typed: dict[str, Any]) -> Any:
    match typed:
        case {"arrayValue": array}:
            return [_value(item) for item in array.get("values") or []]
        case {"kvlistValue": pairs}:
            return _attributes(pairs.get("values"))
        case {"intValue": number} | {"doubleValue": number}:
            return float(number) if "doubleValue" in typed else int(number)
    return next(iter(typed.values()), None)


def _grade(export: Export, trace: str | None, name: str, attributes: Attributes) -> None:
    if not trace:
        export.left_out[tr_later("evaluations that name no trace")] += 1
        return
    label, score = (attributes.get(f"{_EVALUATION}score.{part}") for part in ("label", "value"))
    reason = attributes.get(_EVALUATION + "explanation")
    if error := attributes.get("error.type"):
        label, score, reason = None, None, reason or error
    more = {} if score is None else {"score": float(score)}
    export.grade(trace, name, f"otel/{name}", label, reason, **more)
