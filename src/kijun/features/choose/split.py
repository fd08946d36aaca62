"""Dividing the labels into those that choose and those that certify."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from kijun.core.ratings.golden import Basis, GoldenSet, basis_of, class_of
from kijun.errors import KijunError
from kijun.features.calibrate import JudgeCalibration, agreement_of, calibrate_on, label_counts
from kijun.features.choose.analysis import CHOOSING, Candidate, Classes, Forecast
from kijun.features.choose.report import Compared
from kijun.i18n import tr
from kijun.records.base import digest
from kijun.records.criteria import FAIL, PASS
from kijun.records.judges import JudgeConfig
from kijun.records.policy import Policy
from kijun.records.ratings import SUBJECT, as_ratings
from kijun.stats.panels import NO_VOTE, majority

# A judge's ratings, and how to read them.
RatingsAndConfig = tuple[pl.DataFrame, JudgeConfig | None]


@dataclass(frozen=True)
class Split:
    """A golden set in two parts. A case stays on its side when labels are added."""

    name: str  # the criterion's
    whole: GoldenSet
    choosing: GoldenSet  # in the order in which the judges are asked
    certifying: GoldenSet
    spent: list[int]  # every output of the cases that choose, copies too

    @classmethod
    def of(cls, name: str, golden: GoldenSet) -> Self:
        """Split by case. A conversation stays whole, and so do copies of one output."""
        cases = golden.subjects["case_id"]
        draws = {case: int(digest(["choose", case])[-8:], 16) / 16**8 for case in cases.unique()}
        draw = pl.col("case_id").replace_strict(draws, return_dtype=pl.Float64)
        copies = pl.coalesce("digest", "output")
        subjects = golden.subjects.with_columns(
            draw=draw.sort_by("case_id").first().over("case")
        ).with_columns(chooses=(pl.col("draw").sort_by("case_id").first() < CHOOSING).over(copies))
        chooses = pl.col("chooses").any().over("case")
        sides = [subjects.filter(chooses).sort("draw", *SUBJECT), subjects.filter(~chooses)]
        if any(side.is_empty() for side in sides):
            raise KijunError(
                tr(
                    "The labels are too few to split into those that choose and those that "
                    "certify: {n:,} rows, of {cases:,} independent cases.",
                    n=subjects.height,
                    cases=subjects["case"].n_unique(),
                ),
                tr("Label about 300 outputs, of different cases, with many failures among them."),
            )
        choosing, certifying = (replace(golden, subjects=side).distinct() for side in sides)
        spent = sides[0]["output"].unique().to_list()
        return cls(name, golden.distinct(), choosing, certifying, spent)

    @property
    def basis(self) -> Basis:
        return basis_of(self.whole.criterion)

    def forecast(self, policy: Policy) -> Forecast:
        criterion, subjects = self.whole.criterion, self.choosing.subjects
        counted, classes = label_counts(self.whole.labels, criterion)
        counts = subjects.join(counted, on=SUBJECT, how="left", maintain_order="left")[classes]
        apart = 1 - np.eye(len(classes))
        if self.basis == "scale":
            places = list(criterion.values.values())
            apart = (np.subtract.outer(places, places) / np.ptp(places)) ** 2
        return Forecast.of(
            self._people()["truth"].to_numpy(),
            counts.fill_null(0).to_numpy().astype(float),
            apart,
            self.basis == "pass",
            policy,
            self.certifying.subjects.height,
        )

    def candidate(
        self, name: str, judge: RatingsAndConfig, cost: float, n: int, tune: bool
    ) -> Candidate:
        """A judge's verdicts on the first `n` subjects that choose."""
        matched = self.choosing.match(*judge)
        rows = matched.rows.head(n)
        banded = judge[1] and judge[1].review_band  # which a new threshold alone would not move
        tunable = tune and not banded and matched.scored and self.basis == "pass"
        scores = rows["value"].fill_null(math.nan).to_numpy() if tunable else None
        return Candidate(name, _classes(rows["said"]), cost, scores)

    def certify_recorded(
        self,
        finalist: Candidate,
        judges: Mapping[str, RatingsAndConfig],
        policy: Policy,
        tries: int,
    ) -> JudgeCalibration:
        """Test a recorded judge or panel on the certifying labels.

        Nothing tells a later `calibrate` of it which labels chose, so it must pass on all too.
        """
        voters = [_retuned(c, judges[c.name]) for c in finalist.members or [finalist]]
        ratings, entry = (self._by_majority(voters), None) if finalist.members else voters[0]

        def test(labels: GoldenSet) -> JudgeCalibration:
            return calibrate_on(labels, ratings, entry, policy, tries=tries, criterion=self.name)

        held_out = test(self.certifying)
        if held_out.verdict != "accepted":
            return held_out
        on_all = test(self.whole)
        return held_out if on_all.verdict == "accepted" else on_all

    def _by_majority(self, voters: list[RatingsAndConfig]) -> pl.DataFrame:
        subjects = pl.concat(s.subjects for s in (self.choosing, self.certifying))
        everything = replace(self.whole, subjects=subjects)
        said = majority([_classes(everything.match(*voter).rows["said"]) for voter in voters])
        labels = (FAIL, PASS) if self.basis == "pass" else self.whole.criterion.labels
        label = pl.Series(said).replace_strict(dict(enumerate(labels)), default=None)
        return as_ratings(subjects.select(*SUBJECT, label=label))

    def _people(self) -> pl.DataFrame:
        truth = class_of("human", self.whole.criterion)
        if self.basis == "pass":
            truth = pl.col("human_passed").cast(pl.Int16)
        return self.choosing.subjects.select("case", truth=truth)

    def figures(self, candidate: Candidate) -> Compared:
        said = pl.Series(candidate.said).replace(NO_VOTE, None)
        rows = self._people().head(len(said)).with_columns(said=said)
        return Compared(
            **dict(agreement_of(rows, self.whole.criterion, self.basis)),
            cost=candidate.cost if math.isfinite(candidate.cost) else None,
            calls=candidate.calls,
            threshold=candidate.threshold,
            panel=[member.name for member in candidate.members],
            asked=len(said),
            no_verdict=said.null_count(),
            dropped=candidate.dropped,
        )


def _classes(said: pl.Series) -> Classes:
    return said.fill_null(NO_VOTE).to_numpy().astype(np.intp)


def _retuned(candidate: Candidate, judge: RatingsAndConfig) -> RatingsAndConfig:
    tuned = candidate.threshold
    return judge if tuned is None else (judge[0], JudgeConfig(threshold=tuned))


def checked_prices(prices: Mapping[str, float] | None, names: list[str]) -> dict[str, float]:
    """The prices that a user gave, each for one of these judges."""
    for name, price in (prices or {}).items():
        if name not in names or not (isinstance(price, int | float) and 0 <= price < math.inf):
            raise KijunError(
                tr("{name}={price} is not the price of a candidate.", name=name, price=price),
                tr("Give a number, 0 or more, for any of: {names}.", names=", ".join(names)),
            )
    return dict(prices or {})
