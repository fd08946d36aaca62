"""Each system's score and rank under one judge, and whether it is shown to be near the best."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kijun.core.degenerate import AnswerText, RunAnswers
from kijun.core.ratings.verdicts import settle, unit_score
from kijun.records.criteria import Criterion
from kijun.records.grouping import clusters
from kijun.render.report import Part
from kijun.stats.clusters import Codes, Floats
from kijun.stats.estimate import Estimate, Rate
from kijun.stats.paired import Differences
from kijun.stats.ranks import rank_ranges, within_best
from kijun.stats.rates import bounded, clustered_rate

_FEW = 0.02  # of the cases


@dataclass(frozen=True, slots=True)
class SystemOutput:
    """What a ranking needs of one output."""

    key: int
    case: str
    question: str | None  # a digest of its input
    conversation: str | None
    slices: Mapping[str, str]
    crashed: bool
    answer: AnswerText | None  # none where it crashed, or its run came without texts
    latency_ms: float | None
    cost: float | None


@dataclass(frozen=True)
class SystemOutputs:
    name: str
    family: str | None
    outputs: Sequence[SystemOutput]


class SystemFacts(Part):
    """What holds of a system whoever judges it. An amount is None unless every answer has one."""

    outputs: int
    missing: int  # cases that it lacks, or of which it lacks some trials
    degenerate: int  # answers, by what is usual for the rival beside which they look worst
    latency_ms: float | None  # the median
    latency_p95_ms: float | None
    cost: float | None  # the mean for an output
    family: str | None


class SystemRank(Part):
    """One system under one judge."""

    score: Estimate
    rank_low: int  # the best rank that the evidence allows
    rank_high: int
    gap: Estimate  # to the rival that it trails most, with no credit for what is missing or broken
    within_max_drop: bool  # shown to be, of the best
    unanswered: int
    people: Rate | None  # their pass rate on its randomly drawn outputs
    slices: dict[str, dict[str, Estimate]]


def output_scores(rated: pl.DataFrame, criterion: Criterion) -> dict[int, tuple[float, int]]:
    """Each output's score from 0 to 1, and how many steps it rests on, if all have a verdict."""
    verdicts, score = settle(rated, criterion), pl.col("score")
    overall = score.min() if verdicts["passed"].count() else score.mean()
    scored = (
        verdicts.with_columns(score=unit_score(verdicts, criterion))
        .group_by("output")
        .agg(pl.when(score.null_count() == 0).then(overall).alias("score"), steps=pl.len())
    )
    return {key: (value, steps) for key, value, steps in scored.drop_nulls().iter_rows()}


@dataclass(frozen=True)
class SystemsByCase:
    """The systems, lined up on all the cases that any of them has."""

    systems: Sequence[SystemOutputs]

    def facts(self) -> dict[str, SystemFacts]:
        found = {}
        for a, system in enumerate(self.systems):
            latencies = _measured([(o.latency_ms, o.crashed) for o in system.outputs])
            costs = _measured([(o.cost, o.crashed) for o in system.outputs])
            found[system.name] = SystemFacts(
                outputs=len(system.outputs),
                missing=int((self._present[a] < 1).sum()),
                degenerate=max(int(self._degenerate[a, b].sum()) for b in self._rivals(a)),
                latency_ms=float(np.median(latencies)) if latencies else None,
                latency_p95_ms=float(np.quantile(latencies, 0.95)) if latencies else None,
                cost=float(f"{np.mean(costs):.12g}") if costs else None,  # so that equal costs tie
                family=system.family,
            )
        return found

    def ranks(
        self, scores: Mapping[int, float], people: Mapping[int, bool], margin: float | None
    ) -> dict[str, SystemRank]:
        """The systems, best first, from their outputs' `scores`.

        Without a `margin`, or where their inputs differ, none is shown to be near the best.
        """
        count = len(self.systems)
        given = [
            np.array([0 if o.crashed else scores.get(o.key, np.nan) for o in system.outputs], float)
            for system in self.systems
        ]
        as_judged, credited = {}, {}
        for a, b in permutations(range(count), 2):
            as_judged[a, b] = self._at_worst(a, given[a], b, given[b])
            ours, theirs = (np.where(self._degenerate[s, b], 0, given[s]) for s in (a, b))
            credited[a, b] = self._at_worst(a, ours, b, theirs)
        ranges = rank_ranges(count, [as_judged, credited])
        within = within_best(count, credited, margin) if margin and not self.other_inputs else None
        found = {}
        for a, system in enumerate(self.systems):
            by_case = self._by_case(a, given[a], missing=0)
            gaps = (credited[a, b] for b in self._rivals(a))
            found[system.name] = SystemRank(
                score=_mean(by_case, self._clusters),
                rank_low=ranges[a][0],
                rank_high=ranges[a][1],
                gap=min(gaps, key=lambda gap: gap.known.mean()).estimate(),
                within_max_drop=bool(within and within[a]),
                unanswered=int(np.isnan(given[a]).sum()),
                people=self._pass_rate(a, people),
                slices={
                    name: {v: _mean(by_case[at], self._clusters[at]) for v, at in values.items()}
                    for name, values in self._slices.items()
                },
            )
        return dict(sorted(found.items(), key=lambda item: -(item[1].score.value or 0)))

    @cached_property
    def cases(self) -> dict[str, int]:
        """Each case's place."""
        return {id: place for place, id in enumerate(sorted({o.case for o in self._outputs}))}

    @cached_property
    def other_inputs(self) -> list[str]:
        """The cases that put different inputs to the systems, if they are more than a few."""
        asked = defaultdict[str, dict[str, set[str]]](dict)
        for system in self.systems:
            for output in system.outputs:
                if output.question:
                    asked[output.case].setdefault(system.name, set()).add(output.question)
        other = [id for id, each in asked.items() if len({*map(frozenset, each.values())}) > 1]
        return other if len(other) > _FEW * len(self.cases) else []

    @cached_property
    def _outputs(self) -> list[SystemOutput]:
        return [output for system in self.systems for output in system.outputs]

    @cached_property
    def _places(self) -> list[Codes]:
        """For each system, the place of each output's case."""
        return [np.array([self.cases[o.case] for o in s.outputs]) for s in self.systems]

    @cached_property
    def _present(self) -> Floats:
        """The share of its usual trials that each system has of each case.

        Where a case is short of trials in every system, that is its nature, and none is missing.
        """
        counts = [np.bincount(places, minlength=len(self.cases)) for places in self._places]
        shares = np.array([n / np.quantile(n[n > 0], 0.9, method="lower") for n in counts])
        return np.asarray(shares.clip(max=1) / shares.clip(max=1).max(0))

    @cached_property
    def _clusters(self) -> Codes:
        ids = [output.case for output in self._outputs]
        numbers = clusters(ids, [output.conversation for output in self._outputs])
        of_case = dict(zip(ids, numbers, strict=True))
        return np.array([of_case[id] for id in self.cases])

    @cached_property
    def _slices(self) -> dict[str, dict[str, list[int]]]:
        """The cases in each slice. One that only tells the systems apart is left out."""
        found: dict[str, dict[str, set[int]]] = {}
        for output in self._outputs:
            for name, value in output.slices.items():
                found.setdefault(name, {}).setdefault(value, set()).add(self.cases[output.case])
        return {
            name: {value: sorted(values[value]) for value in sorted(values)}
            for name, values in sorted(found.items())
            if min(map(len, values.values())) < len(self.cases)
        }

    @cached_property
    def _degenerate(self) -> dict[tuple[int, int], NDArray[np.bool_]]:
        """Which of a's outputs are degenerate, as a gate would see it with b as the baseline."""
        answers = [RunAnswers([o.answer for o in s.outputs if o.answer]) for s in self.systems]
        found = {}
        for b, usual in enumerate(map(RunAnswers.usual, answers)):
            for a, system in enumerate(self.systems):
                faults = answers[a].faults(usual)
                found[a, b] = np.array([bool(o.answer and next(faults)) for o in system.outputs])
        return found

    def _rivals(self, a: int) -> list[int]:
        return [b for b in range(len(self.systems)) if b != a]

    def _by_case(self, system: int, scores: Floats, missing: float) -> Floats:
        """The mean of each case's trials that have a score, with `missing` for absent ones."""
        places, size, known = self._places[system], len(self.cases), ~np.isnan(scores)
        totals, counts = (np.bincount(places, w, size) for w in (np.nan_to_num(scores), known))
        means = np.divide(totals, counts, out=np.full(size, np.nan), where=counts > 0)
        present = self._present[system]
        return np.where(present > 0, present * means + (1 - present) * missing, missing)

    def _at_worst(self, a: int, ours: Floats, b: int, theirs: Floats) -> Differences:
        """a's scores less b's, with each missing case and verdict counted against a."""
        low = self._by_case(a, np.nan_to_num(ours, nan=0), missing=0)
        high = self._by_case(b, np.nan_to_num(theirs, nan=1), missing=1)
        return Differences.clustered(low - high, self._clusters)

    def _pass_rate(self, system: int, people: Mapping[int, bool]) -> Rate | None:
        labelled = [o for o in self.systems[system].outputs if o.key in people]
        groups = [self._clusters[self.cases[o.case]] for o in labelled]
        return clustered_rate([people[o.key] for o in labelled], groups) if labelled else None


def _mean(scores: Floats, groups: Codes) -> Estimate:
    known = ~np.isnan(scores)
    scores, groups = scores[known], groups[known]
    if np.isin(scores, (0, 1)).all():
        rate = clustered_rate(scores, groups)
        return Estimate(rate.value, rate.low, rate.high, rate.n)
    mean = float(scores.mean())
    return bounded(mean, (scores - mean) / len(scores), groups, 0, len(scores))


def _measured(amounts: Sequence[tuple[float | None, bool]]) -> list[float]:
    """The amounts, or none if any is missing but for a crash, since it could be the largest."""
    if any(amount is None and not crashed for amount, crashed in amounts):
        return []
    return [amount for amount, _ in amounts if amount is not None]
