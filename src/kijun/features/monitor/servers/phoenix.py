"""A Phoenix project, through its spans and trace annotations APIs."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import quote

from phoenix.client import Client
from phoenix.client.resources.traces import TraceAnnotationData
from phoenix.client.utils.config import get_base_url, get_env_client_headers

from kijun.errors import KijunError
from kijun.features.monitor.servers.server import (
    TIMEOUT,
    Record,
    RetryingClient,
    TraceServer,
    TraceVerdict,
)
from kijun.files.exports import otel
from kijun.files.exports.common import Export, Keyed
from kijun.i18n import tr


class Phoenix(TraceServer):
    tool = "Phoenix"
    advice = tr("Check the project's name, PHOENIX_COLLECTOR_ENDPOINT and PHOENIX_API_KEY.")

    def __init__(self, source: str) -> None:
        super().__init__(source)
        if not self.project:
            raise KijunError(
                tr("`phoenix:` names no project."), tr("Name one, as in `phoenix:default`.")
            )
        with self.asking():
            http = RetryingClient(
                base_url=get_base_url(), headers=get_env_client_headers(), timeout=TIMEOUT
            )
        self._client = Client(http_client=http)

    def spans(self, start: datetime, end: datetime) -> Iterator[tuple[str, datetime, Record]]:
        with self.asking():
            spans = self._client.spans.get_spans(
                project_identifier=quote(self.project, safe=""),
                start_time=start,
                end_time=end,
                limit=sys.maxsize,  # the client pages, and would stop at its limit without a word
                timeout=TIMEOUT,
            )
        for span in spans:
            yield span["context"]["trace_id"], datetime.fromisoformat(span["start_time"]), {**span}

    def read(self, export: Export, id: str, spans: list[Record]) -> Iterator[Keyed]:
        return otel.read_trace(export, id, [_as_otlp(span) for span in spans])

    def post(self, verdicts: Sequence[TraceVerdict]) -> None:
        with self.asking():
            annotations = map(_annotation, verdicts)
            self._client.traces.log_trace_annotations(trace_annotations=annotations, sync=True)


def _as_otlp(span: Record) -> Record:
    """A span as it was sent. Phoenix moves its kind, and flattens its metadata."""
    given = span.get("attributes") or {}
    metadata = {k.removeprefix("metadata."): given[k] for k in given if k.startswith("metadata.")}
    kind = {"openinference.span.kind": span["span_kind"]} if span["span_kind"] != "UNKNOWN" else {}
    return {
        "spanId": span["context"]["span_id"],
        "parentSpanId": span.get("parent_id"),
        "name": span["name"],
        "startTimeUnixNano": _nanoseconds(span["start_time"]),
        "endTimeUnixNano": _nanoseconds(span["end_time"]),
        "status": {
            "code": f"STATUS_CODE_{span['status_code']}",
            "message": span.get("status_message"),
        },
        "attributes": _pairs({"metadata": metadata} | given | kind),
        "events": [{"attributes": _pairs(e.get("attributes", {}))} for e in span.get("events", [])],
        "resource": None,
    }


def _pairs(attributes: Mapping[str, Any]) -> list[Record]:
    """The reader takes a `stringValue` as it is, whatever its type."""
    return [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]


def _nanoseconds(moment: str) -> int:
    return round(datetime.fromisoformat(moment).timestamp() * 1e6) * 1000


def _annotation(verdict: TraceVerdict) -> TraceAnnotationData:
    """Phoenix replaces an annotation that comes again with the same name and identifier."""
    result: Any = {"label": verdict.label, "score": verdict.score, "explanation": verdict.reason}
    return {
        "trace_id": verdict.trace,
        "name": verdict.name,
        "identifier": verdict.contract,
        "annotator_kind": "LLM" if verdict.by_model else "CODE",
        "result": result,
        "metadata": verdict.metadata,
    }
