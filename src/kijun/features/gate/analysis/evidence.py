"""All that a decision rests on. Saved as JSON, it is a bundle."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal, Self

from kijun.core.checks.report import ChecksReport
from kijun.core.ratings.verdicts import label_score
from kijun.features.gate.analysis.branch import Branch
from kijun.features.gate.analysis.cases import (
    Degeneracy,
    Difference,
    PairedCase,
    SubjectScores,
    without_false_gains,
)
from kijun.features.gate.analysis.gate_change import GateChange
from kijun.features.gate.analysis.judge_status import Accuracy, LockStatus, Stability
from kijun.features.gate.analysis.likeness import Likeness
from kijun.features.gate.analysis.sensitivity import Sensitivity
from kijun.features.gate.analysis.style_shift import SAMPLE, SurfaceChange
from kijun.features.gate.analysis.trials import Trials
from kijun.i18n import Translated
from kijun.records.criteria import Criterion
from kijun.records.lock import Amendment, Review, Ruling
from kijun.records.outputs import Output
from kijun.records.policy import Lean, Policy
from kijun.render.report import Part
from kijun.stats.paired import Limits

_CASES = ("cases", "new_cases", "must_pass", "every_case")  # a comparison's lists of them


class RunSummary(Part):
    """What identifies the baseline or the candidate."""

    name: Translated
    digest: str
    cases: int
    product_version: str | None = None
    texts: str | None = None  # if Kijun generated it, a digest without latency and cost
    seen: dict[str, str] = {}  # a digest of the answers, and of each column that a judge sees


class SliceCases(Part):
    """The cases that have one value of one slice."""

    slice: str
    value: str
    cases: int
    rated: list[str]
    unseen: int
    conversations: dict[str, int] = {}


class Best(Part):
    """The candidate against an earlier baseline, which is the best so far under one judge."""

    run: str
    comparison: "Comparison"


class Comparison(Part):
    """One judge's view of the two runs. Cases that it sees unchanged are only counted."""

    criterion_name: str
    criterion: Criterion
    policy: Policy
    limits: Limits
    sensitivity: Sensitivity | None = None  # which scaled the margin of `limits`
    decides: bool  # or else it is only observed
    provisional: bool = False  # frozen and not accepted: it decides nothing, but a drop holds
    by_rank: bool = False  # its scores have neither a threshold nor a scale
    cases: list[PairedCase] = []  # changed and rated, in random order
    unchanged: int = 0
    unchanged_high_risk: int = 0
    unseen: int = 0  # changed, but not needed: the outcome was already settled
    # How many repeats the test counts; None for all. Those past it were asked only of cases that
    # fell, and counting them would favour a pass.
    repeats: int | None = 1
    conversations: dict[str, int] = {}  # of every case, by its id; empty unless some share one
    degenerate: dict[str, Degeneracy] = {}  # by the case's id, where that changed
    slices: list[SliceCases] = []
    new_cases: list[PairedCase] = []  # those that the baseline lacks
    must_pass: list[PairedCase] = []  # the cases so marked, changed or not
    every_case: list[PairedCase] = []  # the candidate's side, where the policy has a floor
    best: Best | None = None
    standing: LockStatus | None = None
    accuracy: Accuracy | None = None  # in `compare`, which has no lock to vouch for the judge
    steadiness: Stability | None = None
    surface: SurfaceChange = SurfaceChange()
    leans: dict[str, Lean] = {}

    @property
    def can_hold(self) -> bool:
        return self.decides or self.provisional

    def score(self, subject: SubjectScores) -> float | None:
        return subject.mean(self.repeats)

    def case_differences(self) -> list[Difference]:
        """Each rated case's difference. Only people can find a degenerate answer to be a gain."""
        changes = [
            None if all(subject.ruled for subject in case.after) else self.degenerate.get(case.id)
            for case in self.cases
        ]
        return without_false_gains([case.difference(self.score) for case in self.cases], changes)

    @property
    def sample(self) -> list[PairedCase]:
        """The cases that people label where a gain may be due to style alone."""
        return self.cases[:SAMPLE]

    def doubts(self, name: str) -> list[str]:
        """Why this judge cannot be trusted today."""
        parts = self.standing, self.accuracy, self.steadiness
        return [reason for part in parts if part for reason in part.reasons(name)]

    def worth_reading(self) -> Iterator[PairedCase]:
        """The cases that people may be asked about, the most pressing first."""

        def may_differ(case: PairedCase) -> bool:
            differences = map(case.difference, (self.score, SubjectScores.majority))
            return any(difference.low or difference.high for difference in differences)

        unsettled = list(filter(may_differ, self.cases))
        yield from (case for case in self.must_pass if not case.passes)
        yield from (case for case in self.new_cases if case.high_risk and not case.passes)
        yield from (case for case in unsettled if case.high_risk)
        yield from self.sample
        yield from unsettled

    def ruled(self, reviews: Iterable[Review]) -> Self:
        """With people's rulings in place of the judge's answers."""
        rulings = self.rulings(reviews)
        if not rulings:
            return self

        def rule(subject: SubjectScores) -> SubjectScores:
            if (ruling := rulings.get((subject.digest, subject.step))) is None:
                return subject
            scores = (label_score(ruling.label, self.criterion),)
            return replace(
                subject,
                scores=scores,
                unanswered=None,
                ruled=True,
                label=ruling.label,
                reason=ruling.reason,
            )

        def rule_all(cases: Iterable[PairedCase]) -> list[PairedCase]:
            return [
                replace(c, before=tuple(map(rule, c.before)), after=tuple(map(rule, c.after)))
                for c in cases
            ]

        best = self.best and Best(
            run=self.best.run, comparison=self.best.comparison.ruled(rulings.values())
        )
        ruled = {group: rule_all(getattr(self, group)) for group in _CASES}
        return self.model_copy(update={**ruled, "best": best})

    def rulings(self, reviews: Iterable[Review]) -> dict[tuple[str, int], Ruling]:
        """The last ruling on each subject of these cases, by its digest and step."""
        own = [
            review
            for review in reviews
            if isinstance(review, Ruling)
            and review.criterion == self.criterion_name
            and review.label in self.criterion.labels
        ]
        places = {(key, r.step): n for n, r in enumerate(own) for key in (r.output, r.seen) if key}
        found = {}
        cases = [case for group in _CASES for case in getattr(self, group)]
        cases += self.best.comparison.cases if self.best else []
        for subject in (s for case in cases for s in case.subjects) if own else ():
            keys = subject.digest, subject.seen or ""
            last = max(places.get((key, subject.step), -1) for key in keys)
            if last >= 0:
                found[subject.digest, subject.step] = own[last]
        return found


class Evidence(Part):
    """All that `decide` needs, so that a release can be decided again with no call."""

    version: Literal[1, 2] = 2
    command: Literal["gate", "compare"]
    time: datetime
    baseline: RunSummary
    candidate: RunSummary
    checks: ChecksReport
    missing: list[str] = []  # the baseline's cases that the candidate lacks
    extra: int = 0  # the candidate's cases that the baseline lacks
    other_input: list[str] = []  # cases whose input or reference is not the baseline's
    likeness: Likeness = Likeness()
    terms: str | None = None  # the digest of what the lock held the candidate to
    provisional: bool = False  # the lock is
    base: str | None = None  # the git ref that supplied the lock
    branch: Branch | None = None  # how the checkout differs from that ref
    unapproved: list[Translated] = []  # how the gate itself differs from the one that was locked
    amendments: tuple[Amendment, ...] = ()
    cut_short: bool = False
    judges: dict[str, Comparison] = {}
    broken: dict[str, Translated] = {}  # observed judges that could not be run, and why
    outputs: dict[str, dict[str, Any]] = {}  # the rows worth reading, by digest
    trials: Trials | None = None  # where the gate generated the candidate
    generated: list[dict[str, Any]] = []  # its rows, for the next gate or for `lock`

    def in_force(self, reviews: Sequence[Review]) -> Sequence[Review]:
        """The reviews that count, given those of the checkout."""
        return self.branch.in_force(reviews) if self.branch else reviews

    @property
    def change(self) -> GateChange | None:
        """What the branch changes in the gate itself."""
        return self.branch.change if self.branch else None

    def output(self, subject: SubjectScores) -> Output | None:
        row = self.outputs.get(subject.digest)
        return None if row is None else Output.from_row(row)
