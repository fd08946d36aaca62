"""The report of `monitor` on one period, and the chart of the periods so far."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from kijun.features.monitor.analysis.drift import Cause
from kijun.features.monitor.analysis.evidence import judge_blocks, traffic_blocks, trends_table
from kijun.features.monitor.analysis.findings import JudgeFinding, TrafficMix
from kijun.features.monitor.analysis.summary import PeriodSummary
from kijun.features.monitor.analysis.trends import Trend
from kijun.i18n import Translated, sentences, tr, trn
from kijun.records.lock import PROVISIONAL
from kijun.render.blocks import Badge, Block, Chart, Heading, Headline, Next, Text, details
from kijun.render.report import Part, Report
from kijun.render.terms import CAUSES
from kijun.stats.estimate import Rate

SENT = "sent"  # a report's `webhook`, once it has been delivered
ACCEPTED = "accepted"  # or once the service has only promised to look at it
_EXIT_CODES = {"noise": 0, "system": 1, "judge": 3, "both": 3, "traffic": 4, "undetermined": 4}
_POSTED = {"cause", "pass_rate", "usual", "change", "hidden_drop", "review", "unanswered", "shares"}


class ChartPoint(Part):
    """One judge in one period."""

    period: str
    judge: str
    cause: Cause
    since: str | None = None  # the period in which its latest alarm most likely began
    production: Rate
    anchors: Rate
    product_version: str | None
    lock: str
    version: str  # of the judge's contract
    served: tuple[str, ...]


def charts(points: Sequence[ChartPoint]) -> Iterator[Chart]:
    """A chart for each judge: its pass rates on production and on the anchors, by period."""
    for judge in dict.fromkeys(point.judge for point in points):
        own = [point for point in points if point.judge == judge]
        marks = [(now.period, mark) for was, now in pairwise(own) for mark in _marks(was, now)]
        yield Chart(
            tr("What {judge} passed", judge=judge),
            [point.period for point in own],
            {
                tr("Production"): [p.production for p in own],
                tr("Anchors"): [p.anchors for p in own],
            },
            sorted([*marks, *_cause_marks(own)], key=lambda mark: mark[0]),
        )


def _marks(was: ChartPoint, now: ChartPoint) -> Iterator[Badge]:
    """What changed between two periods, to mark on the chart."""
    if now.product_version and now.product_version != was.product_version:
        yield Badge(tr("product {version}", version=now.product_version))
    if now.lock != was.lock:
        yield Badge(tr("new lock"))
    elif now.version != was.version:
        yield Badge(tr("judge edited"))
    elif was.served and (new := sorted(set(now.served) - set(was.served))):
        yield Badge(tr("served by {model}", model=new[0]))


def _cause_marks(points: Sequence[ChartPoint]) -> Iterator[tuple[str, Badge]]:
    """Each change of cause. An alarm is marked where the change began, not where it was found."""
    # A period that came late was scored by a judge that may have moved only after its date.
    dated = [point for point in points if (point.since or "") <= point.period]
    for was, now in pairwise(dated):
        if now.cause != was.cause:
            began = now.since if now.since and was.cause != "both" else now.period
            yield next(p.period for p in points if p.period >= began), CAUSES[now.cause].badge


class Queued(Part):
    """How many of a period's outputs were queued for labelling."""

    random: int = 0
    flagged: int = 0


class WrittenBack(Part):
    """How many verdicts this command posted to a tracing server, and what stopped the rest."""

    tool: str
    posted: int
    failure: Translated | None = None

    def text(self) -> Text:
        done = tr("Verdicts newly posted to {tool}: {n:,}.", tool=self.tool, n=self.posted)
        if not self.failure:
            return Text(done)
        return Text(sentences(done, self.failure, tr("The same command posts the rest.")), "warn")


class MonitorReport(Report):
    """What changed in one period of production: the system, the judge, the traffic or nothing."""

    cause: Cause
    since: str | None  # the period in which it most likely began
    period: str
    run: str
    product_version: str | None
    rows: int
    sampled: int
    judges: dict[str, JudgeFinding]
    traffic: TrafficMix
    trends: list[Trend]
    queued: Queued
    notes: list[Translated]
    provisional: bool = False  # the lock is, so its judges were never measured against people
    weighed: bool  # whether the period was counted; if not, the same command takes it up again
    repeated: bool = False  # this is the report from when the file was first sent
    history: list[ChartPoint] = []
    webhook: Translated | None = None  # SENT, ACCEPTED, or why not
    written_back: WrittenBack | None = None

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.cause]

    @property
    def badge(self) -> Badge:
        return CAUSES[self.cause].badge

    @property
    def sentence(self) -> str:
        return self._summary.sentence()

    def points(self) -> Iterator[ChartPoint]:
        """This period's point on each judge's chart."""
        for name, found in self.judges.items():
            mix_alone = found.cause == "noise" and self.traffic.since
            yield ChartPoint(
                period=self.period,
                judge=name,
                cause="traffic" if mix_alone else found.cause,
                since=self.traffic.since if mix_alone else max(found.onsets, default=None),
                production=found.pass_rate,
                anchors=found.anchors.pass_rate,
                product_version=self.product_version,
                lock=found.lock,
                version=found.version,
                served=found.served,
            )

    def posted(self) -> dict[str, Any]:
        """What a webhook gets: numbers and the config's names, but no id, slice or text."""
        anchors = {"pass_rate", "at_lock", "now_pass", "now_fail", "alarm"}
        judge: dict[str, Any] = dict.fromkeys(_POSTED, True) | {"anchors": anchors}
        plain = dict.fromkeys(["cause", "since", "period", "rows", "sampled", "trends"], True)
        numbers = self.model_dump(mode="json", include=plain | {"judges": {"__all__": judge}})
        text = sentences(self.sentence, PROVISIONAL if self.provisional else None)
        return {"version": 1, "text": f"{self.period}: {self.cause}. {text}"} | numbers

    def blocks(self) -> Iterator[Block]:
        yield Headline(self.sentence, self.badge)
        if self.provisional:
            yield Text(PROVISIONAL, "warn")
        yield Text(
            trn(
                "Period {period}: a sample of {sampled:,} from {n:,} output was masked and stored "
                "as `{run}`.",
                "Period {period}: a sample of {sampled:,} from {n:,} outputs was masked and stored "
                "as `{run}`.",
                self.rows,
                period=self.period,
                sampled=self.sampled,
                run=self.run,
            )
        )
        if self.repeated:
            yield Text(tr("This file was taken in before, so nothing was counted again."), "warn")
        yield from (Text(note, "warn") for note in self.notes)
        for name, found in self.judges.items():
            if len(self.judges) > 1:
                yield Heading(name)
            yield from judge_blocks(name, found)
        yield from traffic_blocks(self.traffic)
        yield trends_table(self.trends)
        yield from details(chart for chart in charts(self.history) if len(chart.periods) > 1)
        if self.queued.random or self.queued.flagged:
            yield Text(
                tr(
                    "Queued for labelling in `kijun serve`: {random:,} at random, and {flagged:,} "
                    "that failed, were unsure or lie in a new slice.",
                    random=self.queued.random,
                    flagged=self.queued.flagged,
                )
            )
        if self.written_back:
            yield self.written_back.text()
        if self.webhook == ACCEPTED:
            yield Text(
                tr(
                    "The webhook accepted this report (HTTP 202), and does not say whether it was "
                    "delivered."
                )
            )
        elif self.webhook not in (None, SENT):
            yield Text(tr("The webhook did not get this report: {why}.", why=self.webhook), "warn")
        yield Next(self._summary.next_step())

    @property
    def _summary(self) -> PeriodSummary:
        return PeriodSummary(
            cause=self.cause,
            since=self.since,
            run=self.run,
            judges=self.judges,
            traffic=self.traffic,
            trends=self.trends,
            counted=self.weighed,
            cut_short=self.cut_short,
        )
