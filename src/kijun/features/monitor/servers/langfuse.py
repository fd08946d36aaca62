"""A Langfuse project, through its observations and scores APIs."""

import os
from collections.abc import Iterator, Sequence
from datetime import datetime

from langfuse.api import CreateScoreRequest, LangfuseAPI, ScoreDataType
from langfuse.api.core import RequestOptions

from kijun.errors import KijunError
from kijun.features.monitor.servers.server import (
    TIMEOUT,
    Record,
    RetryingClient,
    TraceServer,
    TraceVerdict,
)
from kijun.files.exports import langfuse
from kijun.files.exports.common import Export, Keyed
from kijun.i18n import tr, tr_later
from kijun.records.base import digest

_CLOUD = "https://cloud.langfuse.com"
_FIELDS = "core,basic,io,metadata,model,usage,trace_context"
_PAGE = 500  # observations
_ONCE = RequestOptions(max_retries=0)  # the HTTP client retries


class Langfuse(TraceServer):
    tool = langfuse.TOOL
    advice = tr(
        "Check LANGFUSE_BASE_URL, LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY. The server must "
        "have version 2 of the observations API."
    )

    def __init__(self, source: str) -> None:
        super().__init__(source)
        if self.project:
            raise KijunError(
                tr("`langfuse:` takes no name, since the keys choose the project."),
                tr(
                    "To choose among its traces, use --where, as in --where environment=production."
                ),
            )
        public, secret = (
            os.environ.get(name, "").strip()
            for name in ("LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY")
        )
        if not (public and secret):
            raise KijunError(tr("Langfuse's keys are not set."), self.advice)
        address = os.environ.get("LANGFUSE_BASE_URL") or os.environ.get("LANGFUSE_HOST") or _CLOUD
        self._api = LangfuseAPI(
            base_url=address.strip().rstrip("/"),
            username=public,
            password=secret,
            httpx_client=RetryingClient(timeout=TIMEOUT),
        )

    def spans(self, start: datetime, end: datetime) -> Iterator[tuple[str, datetime, Record]]:
        cursor = None
        while True:
            with self.asking():
                page = self._api.observations.get_many(
                    fields=_FIELDS,
                    from_start_time=start,
                    to_start_time=end,
                    limit=_PAGE,
                    cursor=cursor,
                    request_options=_ONCE,
                )
            for found in page.data:
                yield found.trace_id or "", found.start_time, found.model_dump(mode="json")
            if not (cursor := page.meta.cursor):  # an empty page need not be the last
                return

    def read(self, export: Export, id: str, spans: list[Record]) -> Iterator[Keyed]:
        if (spans[0].get("environment") or "").startswith("langfuse"):  # no user may name one so
            export.left_out[tr_later("traces of Langfuse's own judges and experiments")] += 1
        else:
            yield from langfuse.read(spans, export)

    def post(self, verdicts: Sequence[TraceVerdict]) -> None:
        with self.asking():
            reply = self._api.scores.create(request=[*map(_score, verdicts)], request_options=_ONCE)
        if rejected := getattr(reply, "rejected", 0):
            raise KijunError(
                tr("Langfuse rejected {n:,} of {total:,} scores.", n=rejected, total=len(verdicts)),
                self.advice,
            )


def _score(verdict: TraceVerdict) -> CreateScoreRequest:
    """Langfuse replaces a score that comes again with the same id and the same time."""
    return CreateScoreRequest(
        id=digest([verdict.trace, verdict.name, verdict.contract])[-32:],
        timestamp=verdict.began,
        trace_id=verdict.trace,
        environment=verdict.environment,
        name=verdict.name,
        value=verdict.label or verdict.score or 0.0,
        data_type=ScoreDataType.CATEGORICAL if verdict.label else ScoreDataType.NUMERIC,
        comment=verdict.reason,
        metadata=verdict.metadata,
    )
