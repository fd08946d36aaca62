"""Langfuse's traces, observations and scores, nested or side by side. A trace is one output."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from kijun.files.exports import common
from kijun.files.exports.common import Export, first, has
from kijun.i18n import tr_later

TOOL = "Langfuse"
Record = dict[str, Any]

_CAMEL_CASE = {  # the API's spelling of what a bulk export writes in snake case
    "trace_id": "traceId",
    "observation_id": "observationId",
    "parent_observation_id": "parentObservationId",
    "start_time": "startTime",
    "string_value": "stringValue",
    "data_type": "dataType",
    "author_user_id": "authorUserId",
}
_OF_A_TRACE = ("htmlPath", "projectId", "project_id", "bookmarked", "observations")
# A score that came through the API may be a program's or an end user's, so it is never a label.
_JUDGES = {"EVAL": "langfuse", "API": "langfuse-api"}


def recognises(item: Any) -> bool:
    return next(_records(item), None) is not None


def read(items: list[Any], export: Export) -> None:
    found: dict[str, dict[str, Record]] = defaultdict(dict)
    for kind, record in (pair for item in items for pair in _records(item)):
        found[kind][record["id"]] = record
    observed: dict[str, list[Record]] = defaultdict(list)
    for observation in sorted(found["observation"].values(), key=lambda o: o["startTime"]):
        observed[observation["traceId"]].append(observation)
    whole = set()  # the observations that stand for their whole trace
    for id in found["trace"] | observed:
        roots = [o for o in observed[id] if not o.get("parentObservationId")][:1]
        last = [o for o in observed[id] if o["type"] == "GENERATION" and o.get("output")][-1:]
        whole |= {observation["id"] for observation in roots + last}
        _output(export, id, found["trace"].get(id, {}), next(iter(roots), {}), *last)
    for score in sorted(found["score"].values(), key=lambda score: score.get("timestamp") or ""):
        if not score.get("traceId") or score.get("observationId") not in (None, "", *whole):
            export.left_out[
                tr_later("scores on a session, a data set run or one part of a trace")
            ] += 1
        else:
            _grade(export, score)


def _records(item: Any) -> Iterator[tuple[str, Record]]:
    if not isinstance(item, dict):
        return
    record = {_CAMEL_CASE.get(name) or str(name): value for name, value in item.items()}
    if has(record, "id", "name", "source") and record["source"] in (*_JUDGES, "ANNOTATION"):
        yield "score", record
    elif has(record, "id", "traceId", "type", "startTime"):
        yield "observation", record
    else:
        if has(record, "id", "timestamp") and any(name in record for name in _OF_A_TRACE):
            yield "trace", record
        for name in ("trace", "traces", "data", "observations", "scores"):
            inner = record.get(name)
            for part in inner if isinstance(inner, list) else [inner]:
                yield from _records(part)


def _output(
    export: Export, id: str, trace: Record, root: Record, last: Record | None = None
) -> None:
    """What the trace says of itself comes first, and then its last model call."""
    asked, answer = (trace.get(name) or root.get(name) for name in ("input", "output"))
    request, reply = (last.get("input"), last["output"]) if last else (asked, answer)
    messages = common.sent(request)
    row = common.columns_of(messages + common.received(reply))
    if not messages:
        row |= {"input": common.parsed(request), "messages": None}
    if asked:
        row["input"] = common.columns_of(common.sent(asked))["input"] or common.parsed(asked)
    if answer:
        plain = common.parsed(answer)
        replies = common.received(plain if isinstance(plain, str) else answer)
        row["output"] = common.columns_of(replies)["output"]
    if row["output"] is None and not last:
        export.left_out[tr_later("traces with no output")] += 1
        return
    row |= {"time": trace.get("timestamp") or root.get("startTime"), "name": trace.get("name")}
    row |= {"system": (last or {}).get("model"), "release": first(trace, ("release", "version"))}
    export.output(id, row | {"environment": trace.get("environment")})


def _grade(export: Export, score: Record) -> None:
    kind, name, person = score.get("dataType"), score["name"], score["source"] == "ANNOTATION"
    if kind not in (None, "NUMERIC", "BOOLEAN", "CATEGORICAL"):
        export.left_out[tr_later("scores that hold free text")] += 1
        return
    value = first(score, ("stringValue", "value") if kind != "NUMERIC" else ("value",))
    value = bool(value) if kind == "BOOLEAN" and isinstance(value, int | float) else value
    author = score.get("authorUserId") or "langfuse-user"
    rater = author if person else f"{_JUDGES[score['source']]}/{name}"
    export.grade(score["traceId"], name, rater, value, score.get("comment"), person=person)
