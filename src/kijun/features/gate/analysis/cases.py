"""A judge's scores for a case on either side, and the difference that this makes.

A score runs from 0 to 1: a fail or a pass, or else a place on the scale. A subject is open while
most of its repeats are `review` or unanswered. An open subject has no score, only bounds.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import median_low

import polars as pl

from kijun.core.degenerate import Fault
from kijun.core.ratings.golden import verdicts_of
from kijun.core.ratings.verdicts import unit_score
from kijun.records.criteria import Criterion
from kijun.records.ratings import SUBJECT, WHOLE


@dataclass(frozen=True, slots=True)
class SubjectScores:
    """A judge's answers on one output, or on one of its steps."""

    id: str
    digest: str
    step: int = WHOLE
    scores: tuple[float | None, ...] = (None,)  # by repeat
    label: str | None = None
    unanswered: str | None = None
    reason: str | None = None
    people: float | None = None  # the score that people gave it in a random sample
    ruled: bool = False  # the answer is a person's ruling, not the judge's
    seen: str | None = None  # a digest of its id and of what the judge saw
    trial: int | None = None
    reused: bool = False  # the answer is the one that the lock keeps, and was not asked for today
    kept: float | None = None  # the lock's score, where it was drawn to be asked for again

    def mean(self, repeats: int | None = None) -> float | None:
        scores = self.scores[:repeats]
        return scores[0] if len(scores) == 1 else _mean(_answers(scores))

    def majority(self) -> float | None:
        answers = _answers(self.scores)
        return median_low(answers) if answers else None


@dataclass(frozen=True, slots=True)
class Difference:
    """The candidate's score less the baseline's, and what the open subjects could make of it."""

    value: float | None
    low: float
    high: float

    @property
    def open(self) -> bool:
        return self.low < self.high


@dataclass(frozen=True, slots=True)
class Degeneracy:
    """How the share of a case's answers that are degenerate changed, and in which way they are."""

    fault: Fault
    rise: float


def without_false_gains(
    found: Sequence[Difference], changes: Sequence[Degeneracy | None]
) -> list[Difference]:
    """The cases' differences, less what they gained by becoming degenerate.

    Such gains stand only as far as cases with the same fault, on either side, fell. A system that
    refuses at random would otherwise lose its chance gains and keep its chance losses.
    """
    lost, kept = defaultdict[Fault, float](float), []
    for difference, change in zip(found, changes, strict=True):
        if change:
            lost[change.fault] += min(max(-(difference.value or 0), 0), abs(change.rise))
    for difference, change in zip(found, changes, strict=True):
        value = difference.value
        if change and value and (gain := min(value, change.rise)) > 0:
            offset = min(gain, lost[change.fault])
            lost[change.fault] -= offset
            cut = gain - offset
            kept.append(Difference(value - cut, difference.low - cut, difference.high - cut))
        else:
            kept.append(difference)
    return kept


def fell_and_rose(differences: Sequence[Difference]) -> tuple[int, int]:
    """How many of the cases fell, and how many rose."""
    values = [difference.value or 0 for difference in differences]
    return sum(value < 0 for value in values), sum(value > 0 for value in values)


@dataclass(frozen=True, slots=True)
class PairedCase:
    """One case, with the judge's scores for the baseline (`before`) and the candidate (`after`).

    Head to head, `after` holds the pairs, and the baseline scores what the candidate leaves.
    A new case has no `before` either, and no difference.
    """

    id: str
    high_risk: bool
    before: tuple[SubjectScores, ...]
    after: tuple[SubjectScores, ...]

    @property
    def subjects(self) -> tuple[SubjectScores, ...]:
        return self.before + self.after

    @property
    def passes(self) -> bool | None:
        """For a new case: whether nothing in it fails. On a bare scale, the lower half fails."""
        return _passes(self.after)

    def trials(self) -> tuple[list[bool | None], list[bool | None]]:
        """Whether each output passes, in the baseline and in the candidate."""
        before, after = (
            [_passes(steps) for _, steps in groupby(side, lambda subject: subject.id)]
            for side in (self.before, self.after)
        )
        return before, after

    def sides(
        self, score: Callable[[SubjectScores], float | None]
    ) -> tuple[float | None, float | None]:
        """The baseline's mean score and the candidate's."""
        before, after = (_mean(side) for side in self._scores(score))
        return before, after

    def difference(self, score: Callable[[SubjectScores], float | None]) -> Difference:
        before, after = self._scores(score)
        if None not in before and None not in after:
            value = _filled(after, 0) - _filled(before, 0)
            return Difference(*[round(value, 9)] * 3)
        was, now = _mean(before), _mean(after)
        return Difference(
            None if was is None or now is None else now - was,
            _filled(after, 0) - _filled(before, 1),
            _filled(after, 1) - _filled(before, 0),
        )

    def _scores(self, score: Callable[[SubjectScores], float | None]) -> list[list[float | None]]:
        after = [score(subject) for subject in self.after]
        mirrored = (None if value is None else 1 - value for value in after)
        return [[score(subject) for subject in self.before] or list(mirrored), after]


def subject_scores(
    rated: pl.DataFrame, criterion: Criterion, names: Mapping[int, tuple[str, str]]
) -> dict[int, list[SubjectScores]]:
    """One judge's interpreted ratings by output. `names` gives the outputs' ids and digests."""
    rated = rated.filter(pl.col("output").is_in(list(names)))
    score = pl.col("unit_score")
    # A pair is won only if both orders agree.
    agreed = pl.when(score.n_unique() > 1).then(0.5).otherwise(score.first())
    repeats = (
        rated.with_columns(unit_score=unit_score(rated, criterion))
        .group_by(*SUBJECT, "repeat")
        .agg(unit_score=pl.when(score.null_count() == 0).then(agreed))
        .sort("repeat")
        .group_by(SUBJECT)
        .agg("unit_score")
    )
    verdicts = repeats.join(verdicts_of(rated, criterion), on=SUBJECT).sort(SUBJECT)
    found = defaultdict(list)
    for key, step, scores, *verdict in verdicts.select(
        *SUBJECT, "unit_score", "label", "unanswered", "reason"
    ).iter_rows():
        found[key].append(SubjectScores(*names[key], step, tuple(scores), *verdict))
    return found


def by_rank(rated: pl.DataFrame) -> bool:
    """Whether the interpreted ratings are scores with neither a threshold nor a scale."""
    return not rated["label"].count() and rated["value"].count() > 0


def _passes(subjects: Iterable[SubjectScores]) -> bool | None:
    scores = [subject.majority() for subject in subjects]
    if any(score is not None and score < 0.5 for score in scores):
        return False
    return None if None in scores else True


def _answers(scores: Sequence[float | None]) -> list[float]:
    """The scores that were given, or none if most are missing."""
    answers = [score for score in scores if score is not None]
    return answers if 2 * len(answers) >= len(scores) else []


def _mean(scores: Iterable[float | None]) -> float | None:
    answers = [score for score in scores if score is not None]
    return sum(answers) / len(answers) if answers else None


def _filled(scores: Sequence[float | None], unknown: float) -> float:
    """The mean, with `unknown` in place of each missing score."""
    return sum(unknown if score is None else score for score in scores) / len(scores)
