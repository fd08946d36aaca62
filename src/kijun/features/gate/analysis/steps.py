"""The six steps of a decision, each with its status and the evidence that it shows."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Literal, NamedTuple

from kijun.core.checks.report import ChecksReport
from kijun.features.gate.analysis.cases import SubjectScores
from kijun.features.gate.analysis.change import HighRiskChange, ScoreChange
from kijun.features.gate.analysis.hidden_drops import AgainstBest, NewCases, SliceChange
from kijun.features.gate.analysis.judge_result import ReviewCase, Why
from kijun.features.gate.analysis.judge_status import Accuracy, LockStatus, Stability
from kijun.features.gate.analysis.likeness import Likeness
from kijun.features.gate.analysis.sensitivity import rounded
from kijun.features.gate.analysis.style_shift import StyleShift
from kijun.render.blocks import (
    Badge,
    Block,
    Cell,
    Excerpt,
    Figure,
    Table,
    Text,
    Tone,
    filled_table,
    quoted,
)
from kijun.render.figures import count, listed, percent
from kijun.render.report import Part

Outcome = Literal["pass", "block", "investigate_judge", "human_review"]
Status = Outcome | Literal["skipped"]

_TONES: dict[Status, Tone] = {"pass": "good", "block": "bad", "skipped": "plain"}
_FINDINGS = {
    "within": Badge("within the limit", "good"),
    "worse": Badge("worse", "bad"),
    "undecided": Badge("undecided", "warn"),
}
_WHYS: dict[Why, str] = {
    "new_failure": "new failure",
    "no_verdict": "no verdict",
    "fell": "fell",
    "rose": "rose",
}


def status_badge(status: Status) -> Badge:
    return Badge(status, _TONES.get(status, "warn"))


class GateStep(Part):
    title: ClassVar[str]

    name: str
    status: Status = "skipped"
    summary: str = ""

    def blocks(self) -> Iterator[Block]:
        raise NotImplementedError


class ChecksStep(ChecksReport, GateStep):
    title = "Checks"

    name: str = "checks"

    def blocks(self) -> Iterator[Block]:
        if self.warnings or any(check.failed for check in self.checks.values()):
            yield from super().blocks()


class JudgeStep(GateStep):
    title = "Same judge"

    name: str = "judge"
    judges: dict[str, LockStatus] = {}
    accuracy: dict[str, Accuracy] = {}  # of the judges that decide in `compare`
    unapproved: list[str] = []  # how the gate itself differs from the one that was locked

    @property
    def cautions(self) -> list[str]:
        return [said for name, found in self.accuracy.items() if (said := found.caution(name))]

    @property
    def refused(self) -> set[str]:
        return {name for name, found in self.accuracy.items() if found.refused}

    def blocks(self) -> Iterator[Block]:
        rows = [
            (name, drift.anchors, drift.changed, f"{drift.p_value:.2g}", _moved(drift.moved))
            for name, judge in self.judges.items()
            if (drift := judge.drift) and drift.changed
        ]
        if rows:
            yield Table(["Judge", "Anchors", "Changed", "By chance", "Finding"], rows, "Anchors")
        for name, judge in self.judges.items():
            yield from (Text(clue, "warn") for clue in judge.clues(name))


class RepeatsStep(GateStep):
    title = "Steady judge"

    name: str = "repeats"
    judges: dict[str, Stability] = {}

    def blocks(self) -> Iterator[Block]:
        rows = [
            (
                name,
                Figure(judge.repeats.flip_rate, limit=judge.repeats.max_flip),
                Figure(judge.silent, limit=judge.max_unanswered),
                judge.review,
            )
            for name, judge in self.judges.items()
            if judge.repeats.flip_rate.count or judge.silent.count
        ]
        if rows:
            yield Table(["Judge", "Flips", "Unanswered", "Review"], rows, "Repeats and answers")


class RegressionStep(GateStep):
    title = "No regression"

    name: str = "regression"
    judges: dict[str, ScoreChange] = {}
    missing: list[str] = []  # the baseline's cases that the candidate lacks
    extra: int = 0
    slices: dict[str, list[SliceChange]] = {}
    new_cases: dict[str, NewCases] = {}
    best: dict[str, AgainstBest] = {}  # where a judge's best baseline is an earlier one
    other_input: list[str] = []  # cases whose input or reference is not the baseline's
    likeness: Likeness = Likeness()
    broken: dict[str, str] = {}  # observed judges that could not be run, and why
    fell: list[ReviewCase] = []  # the first few

    def blocks(self) -> Iterator[Block]:
        if rows := [_change_row(name, c) for name, c in self.judges.items() if c.changed]:
            columns = ["Judge", "Rated", "Their score", "Fell", "Rose", "Difference", "Finding"]
            yield Table(columns, rows, "Candidate against baseline, on the changed cases")
        for name, change in self.judges.items():
            if change.sensitivity:
                yield Text(change.sensitivity.sentence(name, change.max_drop))
        yield from self._beyond_the_mean()
        yield from self.likeness.blocks()
        if self.other_input:
            cases = f"{count(len(self.other_input), 'case')}: {listed(self.other_input)}"
            yield Text(f"The input or reference is not the baseline's in {cases}.", "warn")
        for name, problem in self.broken.items():
            yield Text(f"The observed judge `{name}` could not be run.", "warn")
            yield Excerpt(name, {"Error": problem})  # an exception may quote an output
        if self.fell:
            yield _cases(self.fell, "Cases that fell")

    def _beyond_the_mean(self) -> Iterator[Block]:
        if rows := [_slice_row(name, s) for name, parts in self.slices.items() for s in parts]:
            columns = ["Judge", "Slice", "Cases", "Fell", "Rose", "Difference", "Finding"]
            yield Table(columns, rows, "By slice")
        if rows := [_best_row(name, best) for name, best in self.best.items()]:
            columns = ["Judge", "Baseline", "Rated", "Fell", "Rose", "Difference", "Finding"]
            yield Table(columns, rows, "Candidate against the best baseline so far")
        if rows := [_new_row(name, new) for name, new in self.new_cases.items()]:
            columns = ["Judge", "Passed", "Failed", "No verdict", "Cases that failed"]
            yield Table(columns, rows, "New cases, which the baseline lacks")
        elif self.extra:
            yield Text(f"Not compared, being new: {count(self.extra, 'case')}.")


class HighRiskStep(GateStep):
    title = "High risk"

    name: str = "high_risk"
    judges: dict[str, HighRiskChange] = {}

    def blocks(self) -> Iterator[Block]:
        rows = [
            (
                name,
                harm.cases,
                harm.changed,
                len(harm.new_failures),
                Figure(harm.difference, "points"),
            )
            for name, harm in self.judges.items()
            if harm.new_failures or harm.worse
        ]
        if rows:
            yield Table(
                ["Judge", "Cases", "Changed", "New failures", "Difference"], rows, "High risk"
            )


class ReviewStep(GateStep):
    title = "Expert review"

    name: str = "review"
    cases: list[ReviewCase] = []
    surface: dict[str, StyleShift] = {}

    def blocks(self) -> Iterator[Block]:
        for taste in self.surface.values():
            if taste.moved:
                yield from taste.blocks()
        if held := [case for case in self.cases if case.why != "sample"]:
            yield _cases(held, "Cases for an expert")
        # Whoever labels the sample should not see the judge's verdicts first.
        if sample := dict.fromkeys(case.case for case in self.cases if case.why == "sample"):
            ids = ", ".join(sample)
            yield Text(f"A random sample for people to label on both sides, in this order: {ids}.")


class Steps(NamedTuple):
    """A decision's six steps, by name and in order. In JSON they are a list."""

    checks: ChecksStep
    judge: JudgeStep
    repeats: RepeatsStep
    regression: RegressionStep
    high_risk: HighRiskStep
    review: ReviewStep


def verdict_in_words(side: Sequence[SubjectScores]) -> str:
    if len(side) == 1:
        said = side[0]
        silent = (said.unanswered or "no verdict").replace("_", " ")
        words = said.label or (silent if said.mean() is None else percent(said.mean()))
        return words + " (ruled)" * said.ruled
    scores = [score for said in side if (score := said.majority()) is not None]
    return f"{sum(scores):g} of {len(scores)}" if side else ""


def _moved(moved: bool) -> Badge:
    return Badge("moved", "bad") if moved else Badge("within noise", "good")


def _change_row(name: str, change: ScoreChange) -> list[Cell]:
    finding = Badge("by rank alone") if change.by_rank else _FINDINGS[change.finding]
    return [
        name,
        f"{change.rated:,} of {change.changed:,}",
        f"{percent(change.baseline)} → {percent(change.candidate)}",
        change.fell,
        change.rose,
        Figure(change.difference, "points", -rounded(change.margin)),
        finding if change.decides else Badge(f"{finding.text}; observed only"),
    ]


def _slice_row(name: str, part: SliceChange) -> list[Cell]:
    finding = Badge("undecided", "warn") if part.open_matter else None
    difference = Figure(part.difference, "points")
    finding = Badge("worse", "bad") if part.dropped else finding
    return [name, part.title, part.cases, part.fell, part.rose, difference, finding]


def _best_row(name: str, best: AgainstBest) -> list[Cell]:
    change = best.change
    return [
        name,
        best.run,
        f"{change.rated:,} of {change.changed:,}",
        change.fell,
        change.rose,
        Figure(change.difference, "points", -rounded(change.margin)),
        Badge("worse", "bad") if best.below else None,
    ]


def _new_row(name: str, new: NewCases) -> list[Cell]:
    failed = listed(new.failed) if new.failed else None
    return [name, new.passed, len(new.failed), new.no_verdict, failed]


def _cases(cases: Sequence[ReviewCase], title: str) -> Table:
    several = len({case.judge for case in cases}) > 1
    whys = [_WHYS[case.why] + ", high risk" * case.high_risk for case in cases]
    reasons = (min(case.after, key=lambda said: said.mean() or 0).reason for case in cases)
    columns: dict[str, list[Cell]] = {
        "Judge": [case.judge for case in cases if several],
        "Case": [case.case for case in cases],
        "Why": [] if set(whys) == {"fell"} else [*whys],
        "Baseline": ["new case" if case.new else verdict_in_words(case.before) for case in cases],
        "Candidate": [verdict_in_words(case.after) for case in cases],
        "Reason": [quoted(reason) for reason in reasons],
    }
    return filled_table(columns, title)
