"""One judge's findings on a release, and the cases that it leaves for an expert."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Self

from kijun.core.checks.rates import Floor, MustPass
from kijun.features.gate.analysis.cases import PairedCase, SubjectScores
from kijun.features.gate.analysis.change import HighRiskChange, ScoreChange, is_confirmed
from kijun.features.gate.analysis.evidence import Comparison
from kijun.features.gate.analysis.hidden_drops import AgainstBest, SliceChange, slice_changes
from kijun.features.gate.analysis.style_shift import RandomSample, StyleShift, assess_style_shift
from kijun.records.lock import Review
from kijun.render.report import Part

Why = Literal["new_failure", "no_verdict", "fell", "rose", "sample"]
_ORDER: dict[Why, int] = {"new_failure": 0, "no_verdict": 1, "sample": 2, "fell": 3, "rose": 3}


class ReviewCase(Part):
    """A case with the verdicts on either side. Head to head, `after` holds the pairs."""

    judge: str
    case: str
    why: Why
    high_risk: bool
    before: tuple[SubjectScores, ...]
    after: tuple[SubjectScores, ...]
    new: bool = False  # the baseline lacks it

    @property
    def worst(self) -> SubjectScores:
        """The candidate's lowest-scoring answer."""
        return min(self.after, key=lambda subject: subject.mean() or 0)


@dataclass(frozen=True)
class JudgeResult:
    """All that follows from one judge's comparison, once people's rulings are applied."""

    name: str
    judge: Comparison
    change: ScoreChange
    high_risk: HighRiskChange
    style: StyleShift
    counts: bool  # it gates, and can be trusted today
    passes_on_style: bool  # it would pass, perhaps only because the answers' style changed
    slices: list[SliceChange]
    best: AgainstBest | None

    @classmethod
    def of(cls, name: str, judged: Comparison, reviews: Sequence[Review], judges: int = 1) -> Self:
        """Test one judge's comparison. So many `judges` share the chance of a false hold."""
        judge = judged.ruled(reviews)
        change = ScoreChange.of(judge)
        claimed = change if judge is judged else ScoreChange.of(judged)
        sample = _random_sample(judged, judge, change.changed / max(change.cases, 1))
        style = assess_style_shift(
            judge.surface,
            judge.leans,
            claimed.difference,
            judge.policy,
            judge.limits.margin,
            sample,
        )
        passes_on_style = style.holds and "within" in (claimed.if_answered, change.if_answered)
        return cls(
            name,
            judge,
            change,
            HighRiskChange.of(judge),
            style,
            judge.decides and not judge.doubts(name),
            passes_on_style,
            slice_changes(judge, judges) if change.changed else [],
            AgainstBest.of(judge.best, judges) if judge.best else None,
        )

    @property
    def advises(self) -> bool:
        """Whether it is only frozen, and still as it was, so that a drop under it holds."""
        return self.judge.provisional and not self.judge.doubts(self.name)

    @property
    def worse(self) -> bool:
        return self.change.finding == "worse" or self.high_risk.worse

    @property
    def must_pass(self) -> MustPass | None:
        turns = [(case.id, *case.trials()) for case in self.judge.must_pass]
        return MustPass.of(turns) if turns and not self.worse else None

    @property
    def confirmed(self) -> list[str]:
        """The `must_pass` cases that fail, by people's own rulings."""
        failed = (case for case, found in self._must_pass_turns() if found.failed)
        return [case.id for case in failed if is_confirmed(case)]

    def _must_pass_turns(self) -> list[tuple[PairedCase, MustPass]]:
        turns = [] if self.worse else self.judge.must_pass
        return [(case, MustPass.of([(case.id, *case.trials())])) for case in turns]

    @property
    def floor(self) -> Floor | None:
        judge = self.judge
        if not (judge.policy.min_pass_rate and judge.every_case) or self.worse:
            return None
        trials = [(case.id, passed) for case in judge.every_case for passed in case.trials()[1]]
        clusters = [str(judge.conversations.get(id, [id])) for id, _ in trials]
        return Floor.of([passed for _, passed in trials], clusters, judge.policy.min_pass_rate)

    @property
    def dropped(self) -> bool:
        """Whether a slice, or the level since the best baseline, is shown to have dropped."""
        return any(part.dropped for part in self.slices) or bool(self.best and self.best.below)

    def held(self) -> list[ReviewCase]:
        """The cases that hold the release, the most pressing first.

        Cases that rose are listed with those that fell: ruling on one kind alone would bias.
        """
        change, risky = self.change, self.high_risk
        new_failures, risky_open = {*risky.new_failures} - {*risky.confirmed}, set(risky.open)
        sample = {
            case.id for case in self.judge.sample if self.passes_on_style and self.style.sampling
        }
        undecided = change.if_answered == "undecided" and not change.by_rank
        holding = {(s.slice, s.value) for s in self.slices if s.holds}
        sliced = {id for s in self.judge.slices if (s.slice, s.value) in holding for id in s.rated}

        def why(case: PairedCase) -> Why | None:
            difference = case.difference(self.judge.score)
            if case.id in new_failures:
                return "new_failure"
            if case.id in risky_open or (
                difference.open and (change.open_matter or case.id in sliced)
            ):
                return "no_verdict"
            if all(subject.ruled for subject in case.subjects):
                return None
            if case.id in sample and not _all_given(case, _ruling_or_label):
                return "sample"
            if (undecided or case.id in sliced) and difference.value:
                return "fell" if difference.value < 0 else "rose"
            return None

        held = [
            self._review_case(case, reason) for case in self.judge.cases if (reason := why(case))
        ]
        # The sample stays in the order drawn, so that any first part of it is random too.
        held += [
            self._review_case(
                case, "new_failure" if case.id in new_failures else "no_verdict", new=True
            )
            for case in self.judge.new_cases
            if case.id in new_failures or case.id in risky_open
        ]
        marked = self._held_as_must_pass()
        ids = {case.case for case in marked}
        held = [*marked, *(case for case in held if case.case not in ids)]
        return sorted(held, key=lambda c: (_ORDER[c.why], c.why != "sample" and not c.high_risk))

    def _held_as_must_pass(self) -> list[ReviewCase]:
        paired = self.judge.criterion.subject == "pair"
        return [
            self._review_case(
                case,
                "new_failure" if found.failed else "no_verdict",
                new=not (case.before or paired),
            )
            for case, found in self._must_pass_turns()
            if found.failed or found.open
        ]

    def moved(self, way: Literal["fell", "rose"]) -> list[ReviewCase]:
        """The cases that moved one way: high-risk ones first, then those that moved furthest."""
        sign, cases = -1 if way == "fell" else 1, self.judge.cases
        by = {case.id: sign * (case.difference(self.judge.score).value or 0) for case in cases}
        ranked = sorted(cases, key=lambda case: (not case.high_risk, -by[case.id]))
        return [self._review_case(case, way) for case in ranked if by[case.id] > 0]

    def _review_case(self, case: PairedCase, why: Why, new: bool = False) -> ReviewCase:
        return ReviewCase.model_construct(
            judge=self.name,
            case=case.id,
            why=why,
            high_risk=case.high_risk,
            before=case.before,
            after=case.after,
            new=new,
        )


def _random_sample(judged: Comparison, ruled: Comparison, share: float) -> RandomSample:
    """The judge's difference and people's, on changed cases that were drawn at random.

    Those are a `share` of all the cases, and the rest differ by 0 to anyone. Rulings count only up
    to the first case that was skipped, since cases that a person picks out are not random.
    """
    sample = {case.id for case in judged.sample}
    labelled, planned, total, unbroken = [], 0, 0, True
    for case, ruled_case in zip(judged.cases, ruled.cases, strict=True):
        if (judge := case.difference(judged.score).value) is None:
            continue
        planned, total = planned + (case.id in sample), total + 1
        unbroken = unbroken and case.id in sample and _all_given(ruled_case, _ruling_or_label)
        by_people = _ruling_or_label if unbroken else _label
        if _all_given(ruled_case, by_people):
            labelled.append((judge * share, ruled_case.difference(by_people).low * share))
    return RandomSample(labelled, planned, total)


def _all_given(case: PairedCase, score: Callable[[SubjectScores], float | None]) -> bool:
    return all(score(subject) is not None for subject in case.subjects)


def _label(subject: SubjectScores) -> float | None:
    return subject.people


def _ruling_or_label(subject: SubjectScores) -> float | None:
    """A ruling is a random label only where its case was drawn for the sample."""
    return subject.mean() if subject.ruled else subject.people
