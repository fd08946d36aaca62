"""A judge that errs sees only part of a drop, so it is held to that part of `max_drop`."""

from collections.abc import Mapping
from typing import Any, Self

from kijun.i18n import tr
from kijun.records.criteria import Criterion
from kijun.render.figures import tolerance
from kijun.render.report import Part
from kijun.stats.agreement import from_errors, from_kappa


class Sensitivity(Part):
    """How far a judge's score falls when people's does, as measured on their labels."""

    share: float
    missed: int = 0
    failures: int = 0  # that people found; a scale with no pass mark and a pair have none
    beside_person: bool = False  # whether `share` is of what a second person sees

    @classmethod
    def of(cls, figures: Mapping[str, Any], criterion: Criterion) -> Self:
        """From a calibration's figures, as a lock keeps them. Version 1 lacks `sensitivity`."""
        accepts, rejects = figures["false_accept"], figures["false_reject"]
        share = figures.get("sensitivity")
        if share is None and criterion.passing:
            share = from_errors(accepts["count"], accepts["n"], rejects["count"], rejects["n"])
        elif share is None:
            share = from_kappa(figures["kappa"]["value"] or 0, weighted=criterion.graded)
        beside_person = (figures.get("versus_person") or {}).get("sensitivity") is not None
        return cls(
            share=share,
            missed=accepts["count"],
            failures=accepts["n"],
            beside_person=beside_person and figures["standard"] == "person",
        )

    def sentence(self, judge: str, max_drop: float) -> str:
        """Says how `max_drop` was scaled for this judge."""
        limit, margin = tolerance(max_drop, "points"), rounded_points(margin_for(max_drop, self))
        values = {"judge": judge, "share": self.share, "limit": limit, "margin": margin}
        if self.beside_person:
            return tr(
                "`{judge}` is held to a second person, and sees about {share:.0%} of the drop that "
                "one would, so a `max_drop` of {limit} is {margin} in its score.",
                **values,
            )
        if self.failures:
            return tr(
                "`{judge}` missed {missed:,} of {failures:,} labelled failures and sees about "
                "{share:.0%} of a drop, so a `max_drop` of {limit} is {margin} in its score.",
                missed=self.missed,
                failures=self.failures,
                **values,
            )
        return tr(
            "`{judge}` sees about {share:.0%} of a drop in people's scores, so a `max_drop` "
            "of {limit} is {margin} in its score.",
            **values,
        )


def margin_for(max_drop: float, sensitivity: Sensitivity | None) -> float:
    """`max_drop` in the judge's own points. A judge never measured is taken at its word."""
    return max_drop * sensitivity.share if sensitivity else max_drop


def rounded(margin: float) -> float:
    """To a tenth of a point, for showing, unless that would leave nothing."""
    return round(margin, 3) or round(margin, 5)


def rounded_points(margin: float) -> str:
    """3.6 pt, 0.05 pt"""
    return tolerance(rounded(margin), "points")
