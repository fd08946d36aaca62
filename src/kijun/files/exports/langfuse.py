"""Langfuse's traces, observations and scores, nested or side by side. A trace is one output."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from kijun.files.exports import common, traces
from kijun.files.exports.common import Export, Keyed, first, has
from kijun.files.exports.traces import TraceSpan
from kijun.i18n import tr, tr_later

TOOL = "Langfuse"
Record = dict[str, Any]

_OF_A_TRACE = ("htmlPath", "bookmarked", "observations")
_NESTED = ("trace", "traces", "data", "observations", "scores")
_OF_OPENTELEMETRY = ("attributes", "resourceAttributes", "scope")  # copied into `metadata`
# A score that came through the API may be a program's or an end user's, so it is never a label.
_JUDGES = {"EVAL": "langfuse", "API": "langfuse-api"}
_UNNAMED = "langfuse-user"
_GUESSED = tr(
    "Some annotations name no author. Those on one trace count as different people's, but who is "
    "who across traces is unknown. Export the authors to compare raters."
)


def recognises(item: Any) -> bool:
    return next(_records(item), None) is not None


def read(items: Iterable[Any], export: Export) -> Iterator[Keyed]:
    def records() -> Iterator[tuple[str, tuple[str, Record]]]:
        for item in items:
            meta = item["meta"] if has(item, "data", "meta") else {}
            export.more_pages = bool(meta.get("cursor")) or (
                meta.get("page", 0) < meta.get("totalPages", 0)
            )
            for kind, record in _records(item, listed=True):
                yield record.get("id" if kind == "trace" else "traceId") or "", (kind, record)

    export.of_traces = True
    for id, whole in traces.by_trace(records):
        found: dict[str, dict[str, Record]] = {"trace": {}, "observation": {}, "score": {}}
        for kind, record in whole:
            found[kind][record["id"]] = record
        trace, observations, scores = (list(records.values()) for records in found.values())
        with common.naming(export, id):
            yield from _trace(export, id, next(iter(trace), {}), observations, scores)


def _records(item: Any, listed: bool = False) -> Iterator[tuple[str, Record]]:
    """The records in an item. One that is `listed` among Langfuse's needs less to be a trace."""
    if not isinstance(item, dict):
        return
    # A bulk export writes in snake case what the API writes in camel case.
    record = {common.camel_case(str(name)): value for name, value in item.items()}
    sourced = has(record, "id", "name", "source") and "output" not in record
    if sourced and record["source"] in (*_JUDGES, "ANNOTATION"):
        if subject := record.get("subject"):  # as version 3 of the API links a score
            record["traceId"] = subject.get("id" if subject["kind"] == "trace" else "traceId")
            record["observationId"] = subject["id"] if subject["kind"] == "observation" else None
        yield "score", record
    elif has(record, "id", "traceId", "type", "startTime"):
        yield "observation", record
    else:
        in_project = "projectId" in record and (
            listed or has(record, "scores") or has(record, "public")
        )
        if has(record, "id", "timestamp") and (in_project or any(n in record for n in _OF_A_TRACE)):
            yield "trace", {name: value for name, value in record.items() if name not in _NESTED}
        elif listed and not any(name in record for name in _NESTED):
            keys = ", ".join(map(str, item))[:200]
            raise ValueError(tr("a record is no trace, observation or score: {keys}", keys=keys))
        for name in _NESTED:
            inner = record.get(name)
            for part in inner if isinstance(inner, list) else [inner]:
                yield from _records(part, listed or has(part, "projectId"))


def _trace(
    export: Export, id: str, trace: Record, observations: list[Record], scores: list[Record]
) -> Iterator[Keyed]:
    observations.sort(key=lambda observation: observation["startTime"])
    roots = [o for o in observations if o.get("isRootObservation")]
    root = next(iter(roots or [o for o in observations if not o.get("parentObservationId")]), {})
    spans = traces.of_the_system([_span(observation) for observation in observations])
    # The observations that stand for the whole trace.
    whole = {root.get("id", ""), *(span.id for span in traces.answering(spans)[-1:])} - {""}
    if trace or observations:
        known = root | {name: value for name, value in trace.items() if value not in (None, "")}
        # A model call or a tool may have no parent, and is still only one step of the trace.
        is_step = root and _span(root).kind != "other" and traces.answering(spans)
        outer = trace if is_step else known
        given = TraceSpan(
            "", input=outer.get("input"), output=outer.get("output"), error=_error(outer)
        )
        if row := traces.trace_row(spans, given):
            row |= _columns(known, trace, root) | {common.PARTS: sorted(whole) or None}
            metadata = common.parsed(known.get("metadata"))
            own = metadata.items() if isinstance(metadata, dict) else ()
            yield export.output(id, row, {k: v for k, v in own if k not in _OF_OPENTELEMETRY})
        else:
            export.left_out[tr_later("traces with no output")] += 1
    unnamed = Counter[str]()
    for score in sorted(scores, key=lambda score: score.get("timestamp") or ""):
        part = score.get("observationId")
        if id and (not part or part in whole):
            _grade(export, id, score, unnamed)
        elif id and not (trace or observations):  # the stored run will tell what the part is
            _grade(export, common.part_key(id, part), score, unnamed)
        else:
            export.left_out[
                tr_later("scores on a session, a data set run or one part of a trace")
            ] += 1


def _span(observation: Record) -> TraceSpan:
    kind = traces.KINDS.get(observation["type"].lower(), "other")
    tokens = common.parsed(first(observation, ("usageDetails", "usage"))) or {}
    cost = (common.parsed(observation.get("costDetails")) or {}).get("total")
    return TraceSpan(
        observation["id"],
        observation.get("parentObservationId") or "",
        kind,
        first(observation, ("name",) if kind == "tool" else ("model", "providedModelName")),
        observation.get("input"),
        observation.get("output"),
        _error(observation),
        usage={
            "input_tokens": tokens.get("input"),
            "output_tokens": tokens.get("output"),
            "cost": cost or first(observation, ("totalCost", "calculatedTotalCost")),
        },
    )


def _error(observation: Record) -> str | None:
    failed = observation.get("level") == "ERROR"
    return observation.get("statusMessage") or "error" if failed else None


def _columns(known: Record, trace: Record, root: Record) -> dict[str, Any]:
    seconds = trace.get("latency")
    if root.get("endTime"):  # an observation's own `latency` has had two units
        start, end = (datetime.fromisoformat(root[name]) for name in ("startTime", "endTime"))
        seconds = (end - start).total_seconds()
    return {
        "time": first(known, ("timestamp", "startTime")),
        "name": trace.get("name") or root.get("traceName"),
        "session_id": first(known, ("sessionId",)),
        "release": first(known, ("release", "version")),
        "version": first(known, ("version", "release")),
        "environment": known.get("environment"),
        "latency_ms": round(float(seconds) * 1000, 1) if seconds else None,
    } | ({"cost": float(trace["totalCost"])} if trace.get("totalCost") else {})


def _grade(export: Export, of: str, score: Record, unnamed: Counter[str]) -> None:
    kind, name, person = score.get("dataType"), score["name"], score["source"] == "ANNOTATION"
    if kind not in (None, "NUMERIC", "BOOLEAN", "CATEGORICAL"):
        export.left_out[tr_later("scores that hold free text")] += 1
        return
    value = first(score, ("stringValue", "value") if kind != "NUMERIC" else ("value",))
    value = bool(value) if kind == "BOOLEAN" and isinstance(value, int | float) else value
    rater = score.get("authorUserId") if person else f"{_JUDGES[score['source']]}/{name}"
    if not rater:  # a person's correction keeps its score's id, so a second score is another's
        unnamed[name] += 1
        rater = _UNNAMED if unnamed[name] == 1 else f"{_UNNAMED}-{unnamed[name]}"
        if unnamed[name] > 1 and _GUESSED not in export.notes:
            export.notes.append(_GUESSED)
    export.grade(of, name, rater, value, score.get("comment"), person=person)
