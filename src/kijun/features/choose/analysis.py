"""Comparing candidates on the labels that choose: their thresholds, panels, errors and costs.

Nothing here accepts a judge. It only predicts which one the other labels would accept.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kijun.features.calibrate import LEAST_KAPPA, MARGIN
from kijun.records.policy import Policy
from kijun.stats.clusters import Floats
from kijun.stats.panels import NO_VOTE, majority
from kijun.stats.scipy import special

Classes = NDArray[np.intp]

CHOOSING = 1 / 3  # the share of the cases that choose
_FIRST_ROUND = 30  # subjects, and each later round doubles them
_HOPELESS = 0.1, 2.33  # how far outside a limit, and by how many standard errors beyond that
_FAIR_CHANCE = math.log(1 / 3)  # of the best candidate's chance, which a cheaper one must have
_WORTH_RETUNING = math.log(1.5)  # the gain in chance for which a judge's own threshold is replaced
_MOST_CUTS = 100
_FOR_PANELS = 5  # the best judges, and as many of the cheapest


@dataclass(frozen=True)
class Candidate:
    """A judge or a panel, with its verdicts on the first subjects of those that choose."""

    name: str
    said: Classes
    cost: float  # of one verdict; infinite where it is unknown
    scores: Floats | None = None  # where a threshold may be tuned
    threshold: float | None = None  # a tuned one, in place of its own
    members: tuple["Candidate", ...] = ()
    calls: float = 1  # for one verdict
    dropped: bool = False


@dataclass(frozen=True)
class Forecast:
    """Predicts from the choosing labels whether the certifying labels will accept a judge."""

    people: Floats  # for each choosing subject, the share of its labels in each class
    apart: Floats  # the weight of each disagreement
    limits: Floats  # ceilings on 1 - kappa and then, for pass and fail, on the two error rates
    certifying: int  # how many subjects

    @classmethod
    def of(
        cls,
        truth: Classes,
        counts: Floats,
        apart: Floats,
        passable: bool,
        policy: Policy,
        certifying: int,
    ) -> Self:
        """`truth` is people's verdict on each subject, and `counts` their labels in each class."""
        people = np.eye(len(apart))[truth]
        limits = np.array([1 - policy.min_kappa, policy.max_false_accept, policy.max_false_reject])
        if policy.standard == "person":
            labels = counts.sum(1, keepdims=True)
            people = np.where(labels > 0, counts / np.maximum(labels, 1), people)
            first = people * (labels > 1) / np.maximum(labels - 1, 1)
            second_person = _errors(first.T @ counts - np.diag(first.sum(0)), apart)[0]
            limits = np.minimum(second_person + MARGIN, [1 - LEAST_KAPPA, 1, 1])
        return cls(people, apart, limits if passable else limits[:1], certifying)

    def log_chance(self, said: Classes) -> Floats:
        """The log of the chance of acceptance, for each row of verdicts."""
        errors, spread, null = self._figures(said)
        smaller = said.shape[-1] / max(self.certifying, 1)  # variance, on the certifying labels
        needed = self.limits - special.ndtri(0.95) * null * np.sqrt(smaller)
        z = (needed - errors) / (np.maximum(spread, null / 2) * np.sqrt(1 + smaller))
        chance: Floats = special.log_ndtr(z).sum(-1)
        return chance

    def hopeless(self, said: Classes) -> bool:
        """Whether a judge is shown to be too far outside a limit to serve even on a panel."""
        (errors, spread, _), (margin, z) = self._figures(said), _HOPELESS
        return bool((errors - z * spread > self.limits + margin).any())

    def _figures(self, said: Classes) -> tuple[Floats, Floats, Floats]:
        """Each figure, its standard error, and that of a judge at the limit."""
        people, classes = self.people[: said.shape[-1]], np.eye(len(self.apart))
        farthest = classes[self.apart.argmax(1)]  # what a missing verdict counts as
        table = people.T @ (classes[said] * (said != NO_VOTE)[..., None])
        table += ((said == NO_VOTE) @ people)[..., None] * farthest
        errors, worth = (found[..., : len(self.limits)] for found in _errors(table, self.apart))
        spread, null = (_standard_error(share, worth) for share in (errors, self.limits))
        return errors, spread, null


def _errors(table: Floats, apart: Floats) -> tuple[Floats, Floats]:
    """1 - kappa and both error rates of confusion tables, and how many subjects each is worth.

    Half a subject in each row keeps them defined, and away from 0.
    """
    table = table + 0.5 / len(apart)
    rows, columns, n = table.sum(-1), table.sum(-2), table.sum((-1, -2))
    by_chance = ((rows @ apart) * columns).sum(-1) / n
    worth = np.stack([by_chance, rows[..., 0], rows[..., -1]], -1)
    wrong = [(table * apart).sum((-1, -2)), table[..., 0, -1], table[..., -1, 0]]
    return np.stack(wrong, -1) / worth, worth


def _standard_error(share: Floats, n: Floats) -> Floats:
    """That of a share. Kappa's is about the same, but does not vanish for a judge that guesses."""
    error: Floats = np.sqrt(np.maximum(share, 0.01) * (1 - np.minimum(share, 0.5)) / n)
    return error


@dataclass(frozen=True)
class CandidateComparison:
    """Every judge, the panels that were tried, and the one to certify."""

    judges: list[Candidate]
    panels: list[Candidate] = field(default_factory=list)
    finalist: Candidate | None = None  # None where the calls ran out

    @property
    def shown(self) -> list[Candidate]:
        """Every judge, the best panel, and any other panel that is the finalist."""
        return self.judges + [p for i, p in enumerate(self.panels) if not i or p is self.finalist]


# Given judges' names and n, their verdicts on the first n subjects. None if the calls ran out.
Ask = Callable[[Sequence[str], int], Sequence[Candidate] | None]


def compare(
    names: Sequence[str], ask: Ask, forecast: Forecast, in_rounds: bool
) -> CandidateComparison:
    """Ask the judges, and pick the cheapest judge or panel with a fair chance of acceptance.

    `in_rounds`, a hopeless judge is dropped before it has been asked about every subject.
    """
    judges: dict[str, Candidate] = {}
    total = len(forecast.people)
    n = min(_FIRST_ROUND, total) if in_rounds else total
    while True:
        if (asked := ask(names, n)) is None:
            return CandidateComparison([])
        tuned = [_tuned(judge, forecast) for judge in asked]
        judges |= {judge.name: judge for judge in tuned}
        if n == total:
            break
        best = max(tuned, key=lambda judge: float(forecast.log_chance(judge.said)))
        names = [j.name for j in tuned if j is best or not forecast.hopeless(j.said)]
        judges |= {j.name: replace(j, dropped=True) for j in tuned if j.name not in names}
        n = min(2 * n, total)
    chance = _chances(tuned, forecast)
    panels = _panels(sorted(tuned, key=lambda judge: -chance[judge.name]))
    chance |= _chances(panels, forecast)
    fair = max(chance.values()) + _FAIR_CHANCE
    finalist = min(
        (c for c in [*tuned, *panels] if chance[c.name] >= fair),
        key=lambda c: (c.cost, bool(c.members), -chance[c.name]),
    )
    panels.sort(key=lambda panel: -chance[panel.name])
    return CandidateComparison(list(judges.values()), panels, finalist)


def _chances(candidates: Sequence[Candidate], forecast: Forecast) -> dict[str, float]:
    return {c.name: float(forecast.log_chance(c.said)) for c in candidates}


def _tuned(judge: Candidate, forecast: Forecast) -> Candidate:
    """The judge at its best threshold, unless its own is nearly as good."""
    if judge.scores is None or len(seen := np.unique(judge.scores[~np.isnan(judge.scores)])) < 2:
        return judge
    gaps = list(pairwise(seen.tolist()))
    cuts = np.array([_between(*gap) for gap in gaps[:: math.ceil(len(gaps) / _MOST_CUTS)]])
    said = np.where(np.isnan(judge.scores), judge.said, judge.scores >= cuts[:, None])
    chances = forecast.log_chance(said)
    best = int(chances.argmax())
    has_own = (judge.said != NO_VOTE).any()
    if has_own and chances[best] < forecast.log_chance(judge.said) + _WORTH_RETUNING:
        return judge
    return replace(judge, said=said[best], threshold=float(cuts[best]))


def _between(low: float, high: float) -> float:
    """A short number near the middle of two scores."""
    middle = (low + high) / 2
    rounded = (round(middle, digits) for digits in range(16))
    return next((cut for cut in rounded if abs(cut - middle) < (high - low) / 4), high)


def _panels(best_first: Sequence[Candidate]) -> list[Candidate]:
    """Every three among the best judges and the cheapest."""
    cheapest_first = sorted(best_first, key=lambda judge: judge.cost)
    pool = {j.name for ranked in (best_first, cheapest_first) for j in ranked[:_FOR_PANELS]}
    panels = []
    for a, b, c in combinations([judge for judge in cheapest_first if judge.name in pool], 3):
        unsettled = (a.said != b.said) | (a.said == NO_VOTE)
        third = float(unsettled.sum() + 0.5) / (len(unsettled) + 1)
        said, cost = majority([a.said, b.said, c.said]), a.cost + b.cost + third * c.cost
        name = "+".join(sorted([a.name, b.name, c.name]))
        panels.append(Candidate(name, said, cost, members=(a, b, c), calls=2 + third))
    return panels
