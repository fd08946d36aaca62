"""Holding a pass rate to the baseline's, or to a floor, and the cases that must pass."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Self

from numpy.typing import ArrayLike

from kijun.i18n import tr
from kijun.render.figures import tolerance, with_interval
from kijun.render.report import Part
from kijun.stats.estimate import Estimate, Rate
from kijun.stats.paired import Differences, Finding, Limits
from kijun.stats.rates import clustered_rate

Trials = Sequence[bool | None]  # whether each of a case's trials passed; None with no verdict


class RateChange(Part):
    """How a check's pass rate changed since the baseline, on the cases that both runs hold."""

    max_drop: float
    difference: Estimate
    finding: Finding

    @classmethod
    def of(
        cls, cases: Sequence[tuple[Trials, Trials]], clusters: ArrayLike, limits: Limits, same: bool
    ) -> Self:
        """Test each case's trials, before and after. The `same` answers pass at any size."""
        values = [fmean(map(bool, new)) - fmean(map(bool, old)) for old, new in cases]
        if same and not any(values):
            none = Estimate(0, 0, 0, len(values))
            return cls(max_drop=limits.margin, difference=none, finding="within")
        sample = Differences.clustered(values, clusters)
        return cls(
            max_drop=limits.margin, difference=sample.estimate(), finding=sample.finding(limits)
        )

    def sentence(self, name: str) -> str:
        values = {
            "name": name,
            "limit": tolerance(self.max_drop, "points"),
            "by": with_interval(self.difference, "points"),
        }
        if self.finding == "worse":
            return tr("The check `{name}` passes less often than in the baseline: {by}.", **values)
        if self.finding == "within":
            return tr("The check `{name}` is within {limit} of the baseline: {by}.", **values)
        return tr(
            "The check `{name}` is shown neither to be worse nor to be within {limit} of the "
            "baseline: {by}.",
            **values,
        )


class Floor(Part):
    """A pass rate against its `min_pass_rate`."""

    min_pass_rate: float
    rate: Rate  # with no verdict counted as a failure
    finding: Finding

    @classmethod
    def of(cls, passed: Trials, clusters: ArrayLike, least: float) -> Self:
        """The interval must lie on one side of the floor, however open verdicts turn out."""
        at_worst = clustered_rate([one is True for one in passed], clusters)
        at_best = clustered_rate([one is not False for one in passed], clusters)
        finding: Finding = "undecided"
        if at_worst.low is not None and at_worst.low >= least:
            finding = "within"
        elif at_best.high is not None and at_best.high < least:
            finding = "worse"
        return cls(min_pass_rate=least, rate=at_worst, finding=finding)

    def sentence(self, name: str) -> str:
        rate, floor = with_interval(self.rate), tolerance(self.min_pass_rate)
        values = {"name": name, "rate": rate, "floor": floor}
        if self.finding == "worse":
            return tr("`{name}` passes {rate}, which is below the floor of {floor}.", **values)
        if self.finding == "within":
            return tr("`{name}` passes {rate}, which is above the floor of {floor}.", **values)
        return tr(
            "`{name}` passes {rate}, which is not shown to reach the floor of {floor}.", **values
        )


class MustPass(Part):
    """How the cases marked `must_pass` fared under one judge or check."""

    cases: int
    failed: list[str]  # in most of their trials, while the baseline did not
    failed_before: list[str]  # in the baseline too, so they hold nothing
    open: list[str]  # those that may have failed, since verdicts are missing

    @classmethod
    def of(cls, turns: Sequence[tuple[str, Trials, Trials]]) -> Self:
        """From each turn's case, its trials in the baseline, where a new one has none, and now."""
        held = [(id, new) for id, old, new in turns if may_fail(new) and not _fails(old)]
        failed = {id for id, new in held if _fails(new)}
        failed_before = {id for id, old, new in turns if _fails(old) and _fails(new)}
        return cls(
            cases=len({id for id, _, _ in turns}),
            failed=sorted(failed),
            failed_before=sorted(failed_before - {id for id, _ in held}),
            open=sorted({id for id, _ in held} - failed),
        )


def may_fail(trials: Trials) -> bool:
    """Whether most trials fail, if those with no verdict do."""
    return _most(one is not True for one in trials)


def _fails(trials: Trials) -> bool:
    return _most(one is False for one in trials)


def _most(events: Iterable[bool]) -> bool:
    return sum(1 if event else -1 for event in events) > 0
