"""Is the judge as good as a second person? And if it is refused, what limits it?"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import polars as pl

from kijun.core.ratings.golden import MatchedVerdicts, class_of
from kijun.features.calibrate.analysis.acceptance import (
    Limit,
    Status,
    arrays,
    at_worst,
    class_scores,
    verdict_of,
)
from kijun.features.calibrate.analysis.people import barely_agree
from kijun.i18n import sentences, tr, trn
from kijun.records.criteria import Criterion
from kijun.records.ratings import SUBJECT
from kijun.render.figures import percent, points, tolerance
from kijun.render.report import Part
from kijun.stats.agreement import sensitivity_beside
from kijun.stats.estimate import Estimate
from kijun.stats.rates import design_effect
from kijun.stats.second_person import AgainstFirst, Drawn, judge_and_person, opinions_needed
from kijun.stats.significance import excess_p

LimitedBy = Literal["judge", "labels", "rubric"]

MARGIN = 0.1  # how far a judge may be behind a person, in kappa and in each error rate
LEAST_KAPPA = 0.3  # so that people who guess certify nothing
_FEW = 30  # second opinions: too few to say how many more it will take
_UNLIKE = 0.01  # the chance, each way, that second opinions drawn at random are said not to be
_UNKNOWN = Estimate(None, None, None, 0)

_people = pl.col("people")


class Figures(Part):
    """A rater against one person. The error rates need labels that pass and fail."""

    kappa: Estimate
    false_accept: Estimate = _UNKNOWN
    false_reject: Estimate = _UNKNOWN


class VersusPerson(Figures):
    """The judge's figures less a second person's, on the subjects that several people labelled.

    A missing verdict counts as an error.
    """

    judge: Figures
    person: Figures
    limits: dict[str, Limit]  # those of `standard = "person"`, whether or not it is in force
    sensitivity: float | None  # None unless a second person is shown to see a drop at all

    @property
    def as_good(self) -> bool:
        return verdict_of(self.limits.values()) == "accepted"


class SecondOpinions(Part):
    """The second opinions that would tell whether a judge is as good as a person."""

    needed: int  # about how many more
    waiting: int  # how many subjects have one label
    run: str | None  # which holds the most of those


@dataclass(frozen=True)
class Opinions:
    """People's own labels, less any ruling, on the subjects that a judge is matched on."""

    matched: MatchedVerdicts
    rows: pl.DataFrame  # `case`, `said`, how many `people`, and a count for each of `classes`
    classes: list[str]

    @classmethod
    def of(cls, matched: MatchedVerdicts, labels: pl.DataFrame) -> Self:
        criterion = matched.criterion
        counted, classes = label_counts(labels, criterion)
        rows = at_worst(
            matched.rows.select(*SUBJECT, "run", "case", "truth", "said"), criterion, matched.basis
        )
        return cls(matched, rows.join(counted, on=SUBJECT, maintain_order="left"), classes)

    def versus_person(self, tail: float) -> VersusPerson | None:
        """None where no subject has two labels. Each bound is wrong with the chance `tail`."""
        rows, criterion = self.rows.filter(_people > 1), self.matched.criterion
        if rows.is_empty():
            return None
        passable = self.matched.basis == "pass"
        scores = class_scores(criterion, self.matched.basis)
        apart = 1 - np.eye(len(scores))
        if self.matched.basis == "scale":
            apart = np.subtract.outer(scores, scores) ** 2
        judge, person = judge_and_person(
            rows[self.classes].to_numpy(), rows["said"], rows["case"], apart, scores
        )
        names = list(Figures.model_fields) if passable else ["kappa"]
        of_judge, of_person = ({n: getattr(r, n) for n in names} for r in (judge, person))
        limits = dict(limits_beside(judge, person, passable, tail)) | self._unless_random()
        seen = person.slope.bounds(0.05)[0] > 0
        return VersusPerson(
            **{name: (of_judge[name] - of_person[name]).estimate for name in names},
            judge=Figures(**{name: drawn.estimate for name, drawn in of_judge.items()}),
            person=Figures(**{name: drawn.estimate for name, drawn in of_person.items()}),
            limits=limits,
            sensitivity=sensitivity_beside(judge.slope.value, person.slope.value) if seen else None,
        )

    def wanted(self, versus: VersusPerson | None) -> SecondOpinions:
        runs = self.rows.filter(_people == 1)["run"]
        needed = self._needed(versus)
        if versus and "second_opinions" in versus.limits:  # those that it has are no fair sample
            needed = len(runs) or needed
        return SecondOpinions(
            needed=needed, waiting=len(runs), run=min(runs.drop_nulls().mode(), default=None)
        )

    def _needed(self, versus: VersusPerson | None) -> int:
        have = versus.kappa.n if versus else 0
        planned = self._planned() - have
        if versus is None or have < _FEW:
            return max(planned, _FEW - have)
        most = max(planned, have)
        # An interval narrows with the square root of the labels.
        ratios = [
            ((x.observed - x.bound) / (x.observed - x.limit)) ** 2
            if x.observed is not None and x.bound is not None and x.observed != x.limit
            else math.inf
            for x in versus.limits.values()
            if x.status in ("unproven", "exceeded")
        ]
        return math.ceil(min(most, max(_FEW, have * (max(ratios, default=1) - 1))))

    def _planned(self) -> int:
        """How many it would take in all, if a second person errs as the judge does."""
        truth, said = arrays(self.rows, "truth", "said")
        if self.matched.basis != "pass":
            return opinions_needed(float(np.mean(truth != said)), 0.25, MARGIN) if len(truth) else 0
        classes = (truth == c for c in np.unique(truth))
        needs = (opinions_needed((truth != said)[c].mean(), c.mean(), MARGIN) for c in classes)
        return max(needs, default=0)

    def _unless_random(self) -> dict[str, Limit]:
        """A limit that no judge meets, where second opinions were given by how the judge did."""
        agreeing = pl.concat_list(self.classes).list.get(pl.col("said")) / _people
        rows = self.rows.select("case", twice=_people > 1, wrong=1 - agreeing)
        groups = [rows.filter(twice=twice)["wrong"] for twice in (True, False)]
        errors = [round(group.sum()) for group in groups]
        effect = design_effect(*arrays(rows, "wrong", "case"))
        chances = (
            excess_p(count, len(group), sum(errors), rows.height, effect)
            for count, group in zip(errors, groups, strict=True)
        )
        if min(chances) > _UNLIKE:
            return {}
        twice, once = (count / len(group) for count, group in zip(errors, groups, strict=True))
        reason = tr(
            "The rows with a second opinion are unlike the rest: the judge differs from a person "
            "on {twice} of them, and on {once} of the others. So they do not stand for the whole.",
            twice=percent(twice),
            once=percent(once),
        )
        unlike = Limit(status="unproven", limit=once, observed=twice, reason=reason)
        return {"second_opinions": unlike}


def label_counts(labels: pl.DataFrame, criterion: Criterion) -> tuple[pl.DataFrame, list[str]]:
    """How many `people` labelled each subject, and the columns that count each class."""
    passable = bool(criterion.passing)
    given = pl.col("passed").cast(pl.Int16) if passable else class_of("label", criterion)
    counts = {str(i): given == i for i in range(2 if passable else len(criterion.labels))}
    counted = (
        labels.filter(~pl.col("ruling"))
        .group_by(SUBJECT)
        .agg(people=pl.len(), **{name: is_it.sum() for name, is_it in counts.items()})
    )
    return counted, list(counts)


def person_limits(versus: VersusPerson | None) -> dict[str, Limit]:
    """The limits of `standard = "person"`. Without second opinions, no judge meets them."""
    if versus:
        return versus.limits
    reason = tr("No row has two labels, so the judge cannot be compared with a second person.")
    return {"second_opinions": Limit(status="unproven", limit=1, observed=0, reason=reason)}


def limited_by(versus: VersusPerson | None) -> LimitedBy | None:
    """What keeps a refused judge from agreeing with the labels, or None if they cannot say."""
    if versus is None:
        return None
    if versus.as_good:
        return "labels"
    behind = (x for key, x in versus.limits.items() if key.startswith("versus_person"))
    worse, people = any(x.status == "shown_exceeded" for x in behind), versus.person.kappa
    if barely_agree(people) and not (worse and (people.low or 0) > 0):
        return "rubric"
    return "judge" if worse else None


def limits_beside(
    judge: AgainstFirst, person: AgainstFirst, passable: bool, tail: float
) -> Iterator[tuple[str, Limit]]:
    """Test the judge against a second person. Only `passable` labels have error rates."""
    if math.isnan(person.kappa.value):
        reason = tr("The rows with a second opinion need labels of at least two kinds.")
        yield "second_opinions", Limit(status="unproven", limit=2, observed=1, reason=reason)
        return
    kappa = trn(
        "On {n:,} row with a second opinion, the judge's kappa with a person is {judge:.2f}, and "
        "another person's is {person:.2f}.",
        "On {n:,} rows with a second opinion, the judge's kappa with a person is {judge:.2f}, and "
        "another person's is {person:.2f}.",
        judge.kappa.n,
        judge=judge.kappa.value,
        person=person.kappa.value,
    )
    gap = judge.kappa - person.kappa
    status, bound = _tested(gap, -MARGIN, tail, floor=True)
    behind = tr(
        "It could be {gap:.2f} below, and the limit is {limit:g}.", gap=-bound, limit=MARGIN
    )
    reason = sentences(kappa, None if status == "met" else behind)
    yield (
        "versus_person.kappa",
        Limit(status=status, limit=-MARGIN, observed=gap.value, bound=bound, reason=reason),
    )
    for name in ("false_accept", "false_reject") if passable else ():
        yield (
            f"versus_person.{name}",
            _error_limit(name, getattr(judge, name), getattr(person, name), tail),
        )
    status, bound = _tested(judge.kappa, LEAST_KAPPA, tail, floor=True)
    reason = tr(
        "The judge's kappa with a person is shown to be at least {low:.2f}, and must be {limit:g}.",
        low=bound,
        limit=LEAST_KAPPA,
    )
    own = Limit(
        status=status, limit=LEAST_KAPPA, observed=judge.kappa.value, bound=bound, reason=reason
    )
    yield "min_kappa", own


def _error_limit(name: str, judge: Drawn, person: Drawn, tail: float) -> Limit:
    rates = {"judge": percent(judge.value), "person": percent(person.value)}
    reason = tr(
        "The judge fails {judge} of what a person passed, and another person {person}.", **rates
    )
    if name == "false_accept":
        reason = tr(
            "The judge passes {judge} of what a person failed, and another person {person}.",
            **rates,
        )
    gap = judge - person
    status, bound = _tested(gap, MARGIN, tail, floor=False)
    if status != "met":
        worst = tr(
            "The difference could be {gap}, and the limit is {limit}.",
            gap=points(bound),
            limit=tolerance(MARGIN, "points"),
        )
        reason = sentences(reason, worst)
    return Limit(status=status, limit=MARGIN, observed=gap.value, bound=bound, reason=reason)


def _tested(drawn: Drawn, limit: float, tail: float, floor: bool) -> tuple[Status, float]:
    """How a figure stands against a floor or a ceiling, and its worst plausible value."""
    sign = -1 if floor else 1
    best, worst = drawn.bounds(tail)[::sign]
    if sign * drawn.value > sign * limit:
        return "shown_exceeded" if sign * best > sign * limit else "exceeded", worst
    return "met" if sign * worst <= sign * limit else "unproven", worst
