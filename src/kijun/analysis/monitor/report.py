"""The report on one period."""

from collections.abc import Iterator
from typing import Any

from kijun.analysis.monitor import describing
from kijun.analysis.monitor.drift import Cause
from kijun.analysis.monitor.findings import Finding, Mix
from kijun.analysis.monitor.timeline import Point, badge, charts
from kijun.analysis.monitor.trends import Trend
from kijun.render.blocks import Badge, Block, Headline, Next, Text
from kijun.render.figures import count
from kijun.render.report import Part, Report

_EXIT_CODES = {"noise": 0, "system": 1, "judge": 3, "both": 3, "traffic": 4, "undetermined": 4}
_POSTED = {"cause", "pass_rate", "usual", "change", "hidden_drop", "review", "unanswered", "shares"}


class Queued(Part):
    random: int = 0
    flagged: int = 0


class Monitored(Report):
    cause: Cause
    since: str | None  # the period in which it most likely began
    period: str
    run: str
    product_version: str | None
    rows: int
    sampled: int
    judges: dict[str, Finding]
    traffic: Mix
    trends: list[Trend]
    queued: Queued
    notes: list[str]  # in Kijun's own words
    weighed: bool  # if not, the period is still open, and the same command takes it up again
    repeated: bool = False  # this is the report from when the file was first sent
    history: list[Point] = []
    webhook: str | None = None  # "sent", or why not

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.cause]

    @property
    def badge(self) -> Badge:
        return badge(self.cause)

    @property
    def sentence(self) -> str:
        return describing.sentence(self)

    def points(self) -> Iterator[Point]:
        for name, found in self.judges.items():
            yield Point(
                period=self.period,
                judge=name,
                cause="traffic" if found.cause == "noise" and self.traffic.since else found.cause,
                production=found.pass_rate,
                anchors=found.anchors.pass_rate,
                product_version=self.product_version,
                lock=found.lock,
                version=found.version,
                served=found.served,
            )

    def kept(self) -> str:
        """As JSON without users' text, so that the history outlives a purge."""
        reasons = {"first_failed": {"__all__": {"reason"}}, "first_error": True}
        left_out: dict[str, Any] = {"history": True, "judges": {"__all__": reasons}}
        return self.model_dump_json(exclude=left_out)

    def posted(self) -> dict[str, Any]:
        """What a webhook gets: numbers and the config's names, but no id, slice or text."""
        anchors = {"pass_rate", "at_lock", "now_pass", "now_fail", "alarm"}
        judge: dict[str, Any] = dict.fromkeys(_POSTED, True) | {"anchors": anchors}
        plain = dict.fromkeys(["cause", "since", "period", "rows", "sampled", "trends"], True)
        numbers = self.model_dump(mode="json", include=plain | {"judges": {"__all__": judge}})
        return {"version": 1, "text": f"{self.period}: {self.cause}. {self.sentence}"} | numbers

    def blocks(self) -> Iterator[Block]:
        yield Headline(self.sentence, self.badge)
        yield Text(
            f"Period {self.period}: a sample of {self.sampled:,} from {count(self.rows, 'output')} "
            f"was masked and stored as `{self.run}`."
        )
        if self.repeated:
            yield Text("This file was taken in before, so nothing was counted again.", "warn")
        yield from (Text(note, "warn") for note in self.notes)
        yield from describing.evidence(self)
        yield from (chart for chart in charts(self.history) if len(chart.periods) > 1)
        if self.queued.random or self.queued.flagged:
            yield Text(
                f"Queued for labelling in `kijun serve`: {self.queued.random:,} at random, and "
                f"{self.queued.flagged:,} that failed, were unsure or lie in a new slice."
            )
        if self.webhook not in (None, "sent"):
            yield Text(f"The webhook did not get this report: {self.webhook}.", "warn")
        yield Next(describing.next_step(self))
