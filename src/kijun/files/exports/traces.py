"""What all tracing tools share: gathering a trace's records, and turning its spans into a row."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from kijun.files.exports import common
from kijun.files.exports.common import Message, first
from kijun.i18n import tr
from kijun.records import json_text
from kijun.records.base import canonical
from kijun.records.messages import as_chat, last_reply
from kijun.records.outputs import NO_ANSWER, SYSTEM_ERROR, as_text

Kind = Literal["model", "tool", "retriever", "reranker", "grader", "other"]
KINDS: dict[str, Kind] = {  # as OpenInference, Langfuse, MLflow and GenAI's operations name them
    **dict.fromkeys(("llm", "generation", "chat_model"), "model"),
    **dict.fromkeys(("tool", "execute_tool"), "tool"),
    **dict.fromkeys(("retriever", "retrieval"), "retriever"),
    **dict.fromkeys(("evaluator", "guardrail"), "grader"),
    "reranker": "reranker",
}
_UNPACKED = 20_000  # records that may wait for the rest of their trace, before more are compressed
_DOCUMENT_TEXT = ("page_content", "pageContent", "content", "text")


@dataclass(slots=True)
class TraceSpan:
    """One operation in a trace. Its `input` and `output` are as the tool recorded them."""

    id: str
    parent: str = ""
    kind: Kind = "other"
    name: str | None = None  # of the model or the tool
    input: Any = None
    output: Any = None  # of a retriever, its documents
    error: str | None = None
    cut: bool = False  # its input passed the tool's limit of length, and cannot be read
    usage: dict[str, Any] = field(default_factory=dict)  # input_tokens, output_tokens and cost


def by_trace(records: Callable[[], Iterable[tuple[str, Any]]]) -> Iterator[tuple[str, list[Any]]]:
    """Each trace's id and records, as soon as the last of them has been read.

    `records` is read twice, first to count. So only unfinished traces are in memory, and no
    production text goes to a temporary file.
    """
    left = Counter(trace for trace, _ in records())
    waiting: dict[str, list[Any]] = defaultdict(list)
    held = 0
    for trace, record in records():
        held += 1
        left[trace] -= 1
        packs = held > _UNPACKED and left[trace]
        waiting[trace].append(_packed(record) if packs else record)
        if not left[trace]:
            del left[trace]
            whole = waiting.pop(trace)
            held -= len(whole)
            yield trace, list(map(_unpacked, whole))
    if waiting or left:
        raise ValueError(tr("it changed while it was being read"))


def _packed(record: Any) -> bytes:
    return zlib.compress(json_text.dumps(record, own=True), 1)


def _unpacked(record: Any) -> Any:
    return (
        json_text.loads(zlib.decompress(record), own=True) if isinstance(record, bytes) else record
    )


def of_the_system(spans: Sequence[TraceSpan]) -> list[TraceSpan]:
    """Without what an evaluator or a guardrail did inside the trace."""
    children = defaultdict(list)
    for span in spans:
        children[span.parent].append(span.id)
    waiting, graders = [span.id for span in spans if span.kind == "grader"], set()
    while waiting:
        graders.add(id := waiting.pop())
        waiting += children.pop(id, [])
    return [span for span in spans if span.id not in graders]


def answering(spans: Sequence[TraceSpan]) -> list[TraceSpan]:
    """The model calls that gave a reply."""
    return [span for span in spans if span.kind == "model" and span.output]


def trace_row(spans: Sequence[TraceSpan], root: TraceSpan) -> dict[str, Any] | None:
    """A trace's columns, from the system's own spans in order of time. None if it has no answer.

    The conversation is that of the last model call. What `root` says that the user sent and saw
    comes before it.
    """
    models = answering(spans)
    last = models[-1] if models else root
    asked, replies = (
        common.sent(last.input, bool(models)),
        common.received(last.output, bool(models)),
    )
    if models and not asked and last.input and not last.cut:  # a bare prompt
        asked = [{"role": "user", "content": as_text(common.parsed(last.input))}]
    others = _other_calls(asked + replies, spans, models[:-1])
    row = common.columns_of(asked + others + replies)
    if not asked:
        row["input"] = None if last.cut else common.parsed(last.input)
        if models or not others:  # what happened is unknown, which must not read as no calls
            row["messages"] = None
    if root is not last:
        if root.input:
            question = common.columns_of(common.sent(root.input))["input"]
            row["input"] = question or common.parsed(root.input)
        if root.output:
            row["output"] = common.columns_of(common.received(root.output))["output"]
    calls = [span for span in spans if span.kind == "model"]
    error = root.error or (calls[-1].error if calls else None)
    if error and not root.output and (calls or root.input):
        asked = common.sent(calls[-1].input) if calls else []
        row["input"] = row["input"] or common.columns_of(asked)["input"]
        row |= {"output": None, SYSTEM_ERROR: error[-500:]}
    elif row["output"] is None and not models:
        return None
    elif row["output"] is None and last_reply(row["messages"]):
        row[SYSTEM_ERROR] = NO_ANSWER  # or an earlier turn's answer would be judged in its place
    model = last.name if models else None
    return row | {"system": model, "context": _context(spans)} | _usage(spans)


def _other_calls(
    chat: list[Message], spans: Sequence[TraceSpan], earlier: list[TraceSpan]
) -> list[Message]:
    """The tool calls that the last model was not shown, such as those of another agent."""
    shown = Counter(call["function"]["name"] for call in _calls(chat))
    others: list[Message] = []
    for span in spans:
        if span.kind == "tool" and span.name:
            shown[span.name] -= 1
            if shown[span.name] < 0:
                given = common.parsed(span.input)
                arguments = {"arguments" if isinstance(given, dict) else "input": given}
                made = {"type": "tool_call", "id": span.id, "name": span.name}
                others += as_chat([made | arguments | {"output": span.output, "error": span.error}])
    ran = {call["function"]["name"] for call in _calls(others)}
    known = {canonical(call["function"]) for call in _calls(chat)}
    for call in (call for span in earlier for call in _calls(common.received(span.output, True))):
        if call["function"]["name"] not in ran and canonical(call["function"]) not in known:
            known.add(canonical(call["function"]))
            others.append({"role": "assistant", "tool_calls": [call]})
    return others


def _calls(chat: list[Message]) -> Iterator[dict[str, Any]]:
    return (call for message in chat for call in message.get("tool_calls", ()))


def _context(spans: Sequence[TraceSpan]) -> list[str] | None:
    """The retrieved documents, each once. Where a reranker chose among them, those that it kept."""
    for kind in ("reranker", "retriever"):
        if found := [s.output for s in spans if s.kind == kind and s.output is not None]:
            return list(dict.fromkeys(text for output in found for text in _documents(output)))
    return None


def _documents(found: Any) -> Iterator[str]:
    match found := common.parsed(found):
        case list(documents) | {"documents": list(documents)}:
            for document in documents:
                yield from _documents(document)
        case {"kwargs": dict(inner)} | {"node": dict(inner)}:  # LangChain's and LlamaIndex's
            yield from _documents(inner)
        case dict():
            yield as_text(first(found, _DOCUMENT_TEXT) or found)
        case _ if found:
            yield as_text(found)


def _usage(spans: Sequence[TraceSpan]) -> dict[str, Any]:
    """Totals over the innermost spans that give them, since outer ones repeat their sums."""
    parents, totals = {span.id: span.parent for span in spans}, {}
    for column in ("input_tokens", "output_tokens", "cost"):
        counted, outer = [span for span in spans if span.usage.get(column)], set()
        for span in counted:
            id = span.parent
            while id in parents and id not in outer:
                outer.add(id)
                id = parents[id]
        if amounts := [float(span.usage[column]) for span in counted if span.id not in outer]:
            totals[column] = round(sum(amounts), 12 if column == "cost" else None)
    return totals
