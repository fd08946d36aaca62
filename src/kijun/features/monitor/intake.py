"""Reading a period's file: which period it is, and its sample as a run.

The sample is the rows with the lowest digests, read as numbers. The same rows therefore give the
same sample in any order, and every row has the same chance, whatever it says and wherever it is.
"""

import hashlib
import heapq
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import count

from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.monitor.history import Periods
from kijun.files.dates import parse_time
from kijun.files.options import DateOrder
from kijun.i18n import tr
from kijun.records import json_text
from kijun.records.base import canonical, digest
from kijun.records.config import MonitorConfig
from kijun.records.outputs import Output, Run
from kijun.render.progress import progress

_NUMBERS = 2**128  # how many numbers a row can have
_MOST_AHEAD = timedelta(days=300)


@dataclass(frozen=True)
class Sample:
    """The rows drawn from a period's file."""

    rows: int  # in the whole file
    digest: str  # of the whole file's rows
    day: str | None  # on which most of them fall, where they have a `time`
    packed: list[bytes]  # compressed, and in the order of the draw

    def outputs(self) -> Iterator[Output]:
        return map(_unpacked, self.packed)

    def rewrite(self, title: str, change: Callable[[Output], Output]) -> None:
        """Change each output in place, so that a large sample is never in memory twice."""
        with progress(title, len(self.packed)) as advance:
            for place, output in enumerate(self.outputs()):
                self.packed[place] = zlib.compress(canonical(change(output).row), 1)
                advance(1)


def draw_sample(outputs: Iterable[Output], config: MonitorConfig) -> Sample:
    """Draw the configured share of the rows, and at least one: those with the lowest numbers."""
    kept: list[tuple[int, bytes]] = []  # a heap, with the highest number on top
    limit, most = int(config.sample * _NUMBERS), config.max_sample or _NUMBERS
    rows, content, days = 0, 0, Counter[str]()
    for output in outputs:
        row = canonical(output.row)
        number = int.from_bytes(hashlib.sha256(row).digest()[:16])
        rows, content = rows + 1, content + number
        if "time" in output.fields:
            days[output.fields["time"][:10]] += 1
        if number < limit or not kept or number < -kept[0][0]:
            heapq.heappush(kept, (-number, zlib.compress(row, 1)))
            if len(kept) > most or (len(kept) > 1 and -kept[0][0] >= limit):
                heapq.heappop(kept)
    day = max(days, key=lambda day: (days[day], day), default=None)
    return Sample(rows, digest(str(content)), day, [row for _, row in sorted(kept, reverse=True)])


def _unpacked(packed: bytes) -> Output:
    return Output.from_row(json_text.loads(zlib.decompress(packed)))


def period_named(at: str | date, order: DateOrder | None) -> str:
    """The period that `--at` names: a day, or a moment in UTC. Names sort in the order of time."""
    moment = parse_time(str(at), "--at", order)
    if moment.time() == time():
        return moment.date().isoformat()
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="seconds")


def period_of(run: Run) -> str:
    return str(run.sampling["period"])


class Intake:
    """Finds which period a sample belongs to and whether it came before, and stores it."""

    def __init__(
        self, workspace: Workspace, sample: Sample, at: str | None, server: str | None
    ) -> None:
        self._store, self._sample, self._server = workspace.store, sample, server
        self._rate = workspace.config.monitor.sample
        self._traffic = self._store.database.vault.blind(sample.digest)
        self.runs: Sequence[Run] = self._store.runs.all("production")
        self._copies = [run for run in self.runs if run.sampling["traffic"] == self._traffic]
        self.period = at or self._implied_period()
        self._refuse_a_wrong_year()
        self._pulled = self._counted_pull()

    @property
    def stored(self) -> Run | None:
        """This file's sample, where it has been sent for this period before."""
        copies = (run for run in self._copies if period_of(run) == self.period)
        return self._pulled or next(copies, None)

    def late_rows(self) -> Iterator[str]:
        """A note, where a server now has other rows for a period than were counted."""
        if self._pulled and self._pulled.sampling["traffic"] != self._traffic:
            yield tr(
                "The traces have changed since this period was counted: the server now gives "
                "{now:,} outputs, against {then:,}. If they came late, raise "
                "`monitor.late_minutes`.",
                now=self._sample.rows,
                then=self._pulled.sampling["rows"],
            )

    @property
    def copy_of(self) -> str | None:
        """Another period that was counted, and had the very same rows."""
        others = (period_of(run) for run in self._copies if period_of(run) != self.period)
        reports = filter(None, map(Periods(self._store).find, others))
        return next((report.period for report in reports if report.weighed), None)

    def store(self, product_version: str | None) -> Run:
        """Store the sample as a run. A file that replaces an uncounted one gets a new run."""
        for number in count(1):
            name = f"production-{self.period}" + (f"-{number}" if number > 1 else "")
            if not (run := self._store.runs.find(name)):
                break
            if run.sampling.get("traffic") == self._traffic:  # from a command beside this one
                return run
        sampling = {"period": self.period, "traffic": self._traffic, "rows": self._sample.rows}
        if self._server:
            sampling["server"] = self._server
        run = Run(name, "production", product_version, sampling=sampling | {"share": self._rate})
        return self._store.runs.add(run, self._sample.outputs())[0]

    def already_counted(self) -> KijunError:
        """The error for other rows in a period that has been counted."""
        return KijunError(
            tr(
                "The period {period} has been taken in already, from other rows.",
                period=self.period,
            ),
            tr(
                "A period is counted once. If this is another, name it with --at DATE, or with "
                "--at {day}T15:00 for part of a day.",
                day=self.period[:10],
            ),
        )

    def _counted_pull(self) -> Run | None:
        """The sample from this server with which the period was counted. Late traces leave it."""
        report = Periods(self._store).find(self.period) if self._server else None
        run = self._store.runs.find(report.run) if report and report.weighed else None
        return run if run and run.sampling.get("server") == self._server else None

    def _refuse_a_wrong_year(self) -> None:
        """A period far ahead would purge every earlier one, and make every later one late."""
        newest = max([datetime.now(UTC).date().isoformat(), *map(period_of, self.runs)])
        if date.fromisoformat(self.period[:10]) - date.fromisoformat(newest[:10]) > _MOST_AHEAD:
            raise KijunError(
                tr("The period {period} lies far in the future.", period=self.period),
                tr("Check the year in --at, or in the rows' `time`."),
            )

    def _implied_period(self) -> str:
        """The period without `--at`: where this file was sent before, its rows' day, or now."""
        if self._copies:
            return period_of(self._copies[-1])
        if self._sample.day:
            return self._sample.day
        now, taken = datetime.now(UTC).replace(tzinfo=None), set(map(period_of, self.runs))
        names = now.date().isoformat(), now.isoformat(timespec="seconds"), now.isoformat()
        return next(name for name in names if name not in taken)
