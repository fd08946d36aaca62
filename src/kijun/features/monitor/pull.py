"""Pulling one period's traces from a server. A trace belongs to the period in which it began."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING

from kijun.errors import KijunError
from kijun.files.dates import parse_time
from kijun.files.exports import streamed
from kijun.files.exports.common import Export, Keyed, naming
from kijun.files.options import DateOrder, NamedRows
from kijun.i18n import tr, tr_later
from kijun.records import json_text
from kijun.records.config import MonitorConfig
from kijun.render.progress import progress

if TYPE_CHECKING:
    from kijun.features.monitor.servers.server import TraceServer

_HOUR = timedelta(hours=1)
_LONGEST_TRACE = timedelta(days=1)  # how far past the period's end its traces are followed
_EPOCH = datetime(2001, 1, 1, tzinfo=UTC)  # a Monday, on which weekly periods then begin


@dataclass(slots=True)
class _OpenTrace:
    began: datetime
    hour: datetime  # the last in which it had a span
    spans: list[bytes] = field(default_factory=list)  # compressed


class Pull:
    """The period that begins `at`, or else the last one whose late traces have had their time."""

    def __init__(
        self,
        server: "TraceServer",
        config: MonitorConfig,
        at: str | date | None,
        order: DateOrder | None,
    ) -> None:
        length, late = config.pull_hours * _HOUR, timedelta(minutes=config.late_minutes)
        settled = datetime.now(UTC) - late
        last = settled - (settled - _EPOCH) % length - length
        self.server, self.start = server, last if at is None else parse_time(str(at), "--at", order)
        self.end = self.start + length
        self.began: dict[str, datetime] = {}  # each trace that has been read
        if self.end > settled:
            raise KijunError(
                tr(
                    "The period from {start} may still get traces, and is counted only once.",
                    start=_shown(self.start),
                ),
                tr(
                    "Run this after {time}, or leave out --at to take the last whole period.",
                    time=_shown(self.end + late),
                ),
            )

    def rows(self) -> NamedRows:
        """A row for each trace. They are pulled as they are read, and never written to disk."""
        export = Export(self.server.source, self.server.tool, of_traces=True)
        return streamed(export, self._outputs(export))

    def _outputs(self, export: Export) -> Iterator[Keyed]:
        for id, trace in self._traces(export):
            self.began[id] = trace.began
            spans = [json_text.loads(zlib.decompress(span)) for span in trace.spans]
            with naming(export, id):
                yield from self.server.read(export, id, spans)
        if not self.began:
            raise KijunError(
                tr(
                    "`{source}` has no traces from {start} to {end}.",
                    source=self.server.source,
                    start=_shown(self.start),
                    end=_shown(self.end),
                ),
                tr("Name another period with --at DATE, or see why the product sent none."),
            )

    def _traces(self, export: Export) -> Iterator[tuple[str, _OpenTrace]]:
        """Read an hour at a time. A trace is whole once such an hour has had no span of it.

        The hour before the period shows which traces began earlier.
        """
        unfinished: dict[str, _OpenTrace] = {}
        hour, last = self.start - _HOUR, self.end + _LONGEST_TRACE
        with progress(tr("Pulling spans"), None) as advance:
            while hour < self.end or any(map(self._is_ours, unfinished.values())):
                for id, began, span in self.server.spans(hour, hour + _HOUR) if hour < last else ():
                    advance(1)
                    if not id:
                        export.left_out[tr_later("records that name no trace")] += 1
                    elif id in self.began:
                        export.left_out[tr_later("spans over an hour after their trace")] += 1
                    else:
                        trace = unfinished.setdefault(id, _OpenTrace(began, hour))
                        trace.began, trace.hour = min(trace.began, began), hour
                        trace.spans.append(zlib.compress(json_text.dumps(span), 1))
                for id in [id for id, trace in unfinished.items() if trace.hour < hour]:
                    if self._is_ours(trace := unfinished.pop(id)):
                        yield id, trace
                hour += _HOUR

    def _is_ours(self, trace: _OpenTrace) -> bool:
        return self.start <= trace.began < self.end


def _shown(moment: datetime) -> str:
    return moment.isoformat(timespec="minutes")
