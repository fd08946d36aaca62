"""Which period a file is, and its sample as a run."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from itertools import count

from kijun.engine.production.periods import Periods
from kijun.engine.production.sampling import Sample
from kijun.engine.workspace import Workspace
from kijun.errors import KijunError
from kijun.files.dates import parse_time
from kijun.files.options import DateOrder
from kijun.records.outputs import Run

_MOST_AHEAD = timedelta(days=300)


def period_named(at: str | date, order: DateOrder | None) -> str:
    """A day, or a moment in UTC. Either way, names sort in the order of time."""
    moment = parse_time(str(at), "--at", order)
    if moment.time() == time():
        return moment.date().isoformat()
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="seconds")


def period_of(run: Run) -> str:
    return str(run.sampling["period"])


class Intake:
    def __init__(self, workspace: Workspace, sample: Sample, at: str | None) -> None:
        self._store, self._sample = workspace.store, sample
        self._rate = workspace.config.monitor.sample
        self._traffic = self._store.database.vault.blind(sample.digest)
        self.runs: Sequence[Run] = self._store.runs.all("production")
        self._copies = [run for run in self.runs if run.sampling["traffic"] == self._traffic]
        self.period = at or self._implied()
        self._refuse_a_wrong_year()

    @property
    def stored(self) -> Run | None:
        """This file's sample, where it has been sent for this period before."""
        return next((run for run in self._copies if period_of(run) == self.period), None)

    @property
    def copy_of(self) -> str | None:
        """Another period that was counted, and had the very same rows."""
        others = (period_of(run) for run in self._copies if period_of(run) != self.period)
        reports = filter(None, map(Periods(self._store).find, others))
        return next((report.period for report in reports if report.weighed), None)

    def store(self, product_version: str | None) -> Run:
        """A file that takes the place of one that was never counted gets a run of its own."""
        for number in count(1):
            name = f"production-{self.period}" + f"-{number}" * (number > 1)
            if not (run := self._store.runs.find(name)):
                break
            if run.sampling.get("traffic") == self._traffic:  # from a command beside this one
                return run
        sampling = {"period": self.period, "traffic": self._traffic, "rows": self._sample.rows}
        run = Run(name, "production", product_version, sampling=sampling | {"share": self._rate})
        return self._store.runs.add(run, self._sample.outputs())[0]

    def taken(self) -> KijunError:
        return KijunError(
            f"The period {self.period} has been taken in already, from other rows.",
            "A period is counted once. If this is another, name it with --at DATE, or with "
            f"--at {self.period[:10]}T15:00 for part of a day.",
        )

    def _refuse_a_wrong_year(self) -> None:
        """It would purge every earlier period, and make every later one late."""
        newest = max([datetime.now(UTC).date().isoformat(), *map(period_of, self.runs)])
        if date.fromisoformat(self.period[:10]) - date.fromisoformat(newest[:10]) > _MOST_AHEAD:
            raise KijunError(
                f"The period {self.period} lies far in the future.",
                "Check the year in --at, or in the rows' `time`.",
            )

    def _implied(self) -> str:
        if self._copies:
            return period_of(self._copies[-1])
        if self._sample.day:
            return self._sample.day
        now, taken = datetime.now(UTC).replace(tzinfo=None), set(map(period_of, self.runs))
        names = now.date().isoformat(), now.isoformat(timespec="seconds"), now.isoformat()
        return next(name for name in names if name not in taken)
