"""The six steps of a decision, each with its status and the evidence that it shows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar, Literal, NamedTuple, Self

from kijun.core.checks.rates import Floor, MustPass
from kijun.core.checks.report import ChecksReport
from kijun.features.gate.analysis.cases import SubjectScores
from kijun.features.gate.analysis.change import HighRiskChange, ScoreChange
from kijun.features.gate.analysis.gate_change import GateChange
from kijun.features.gate.analysis.hidden_drops import AgainstBest, NewCases, SliceChange
from kijun.features.gate.analysis.judge_result import ReviewCase, Why
from kijun.features.gate.analysis.judge_status import Accuracy, LockStatus, Stability
from kijun.features.gate.analysis.likeness import Likeness
from kijun.features.gate.analysis.sensitivity import rounded
from kijun.features.gate.analysis.style_shift import StyleShift
from kijun.i18n import Translated, tr, trc, trn
from kijun.render.blocks import (
    Badge,
    Block,
    Cell,
    Excerpt,
    Figure,
    Table,
    Text,
    filled_table,
    quoted,
)
from kijun.render.figures import cause_name, listed, percent, with_commas
from kijun.render.report import Part

Outcome = Literal["pass", "block", "investigate_judge", "human_review"]
Status = Outcome | Literal["skipped"]

_FINDINGS = {
    "within": Badge(tr("within the limit"), "good"),
    "worse": Badge(tr("worse"), "bad"),
    "undecided": Badge(tr("undecided"), "warn"),
}
_CHANGE_COLUMNS = tr("Fell"), tr("Rose"), tr("Difference"), tr("Finding")
_WHYS: dict[Why, str] = {
    "new_failure": tr("new failure"),
    "no_verdict": tr("no verdict"),
    "fell": tr("fell"),
    "rose": tr("rose"),
}


class GateStep(Part):
    """What every step has. Its `name` is also its field in `Steps`."""

    title: ClassVar[str]

    name: str
    status: Status = "skipped"
    summary: Translated = ""

    def blocks(self) -> Iterator[Block]:
        raise NotImplementedError

    def with_status(self, status: Status, summary: str) -> Self:
        """The step as people's approval or rejection leaves it."""
        return self.model_copy(update={"status": status, "summary": summary})


class ChecksStep(ChecksReport, GateStep):
    """Does the candidate keep the fixed rules?"""

    title = tr("Checks")

    name: str = "checks"

    def blocks(self) -> Iterator[Block]:
        if self.warnings or any(check.failed for check in self.checks.values()):
            yield from super().blocks()


class JudgeStep(GateStep):
    """Is each judge the one that was accepted, and has it stayed the same on the anchors?"""

    title = tr("Same judge")

    name: str = "judge"
    judges: dict[str, LockStatus] = {}
    accuracy: dict[str, Accuracy] = {}  # of the judges that decide in `compare`
    unapproved: list[Translated] = []  # how the gate itself differs from the one that was locked
    change: GateChange | None = None  # what the branch locked, which people must approve

    @property
    def cautions(self) -> list[str]:
        return [text for name, found in self.accuracy.items() if (text := found.caution(name))]

    @property
    def refused(self) -> set[str]:
        return {name for name, found in self.accuracy.items() if found.refused}

    def blocks(self) -> Iterator[Block]:
        if self.change:
            yield from self.change.blocks()
        rows = [
            (name, drift.anchors, drift.changed, f"{drift.p_value:.2g}", _moved(drift.moved))
            for name, judge in self.judges.items()
            if (drift := judge.drift) and drift.changed
        ]
        if rows:
            yield Table(
                [tr("Judge"), tr("Anchors"), tr("Changed"), tr("By chance"), tr("Finding")],
                rows,
                tr("Anchors"),
                detail=self.status == "pass",
            )
        for name, judge in self.judges.items():
            yield from (Text(clue, "warn") for clue in judge.clues(name))


class RepeatsStep(GateStep):
    """Does each judge answer, and agree with itself when asked again?"""

    title = tr("Steady judge")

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
            yield Table(
                [tr("Judge"), tr("Flips"), tr("Unanswered"), tr("Review")],
                rows,
                tr("Repeats and answers"),
                detail=self.status == "pass",
            )


class RegressionStep(GateStep):
    """Is the candidate shown to be no worse than the baseline?"""

    title = tr("No regression")

    name: str = "regression"
    judges: dict[str, ScoreChange] = {}
    missing: list[str] = []  # the baseline's cases that the candidate lacks
    extra: int = 0
    slices: dict[str, list[SliceChange]] = {}
    floors: dict[str, Floor] = {}
    new_cases: dict[str, NewCases] = {}
    best: dict[str, AgainstBest] = {}  # where a judge's best baseline is an earlier one
    other_input: list[str] = []  # cases whose input or reference is not the baseline's
    likeness: Likeness = Likeness()
    broken: dict[str, Translated] = {}  # observed judges that could not be run, and why
    fell: list[ReviewCase] = []  # the first few
    more_fell: int = 0

    def blocks(self) -> Iterator[Block]:
        if rows := [_change_row(name, c) for name, c in self.judges.items() if c.changed]:
            columns = [tr("Judge"), tr("Rated"), tr("Their score"), *_CHANGE_COLUMNS]
            title = tr("Candidate against baseline, on the changed cases")
            yield Table(columns, rows, title, detail=self.status == "skipped")
        for name, change in self.judges.items():
            if change.sensitivity:
                margin = change.sensitivity.sentence(name, change.max_drop)
                yield Text(margin, detail=not (change.decides and change.finding == "undecided"))
            if change.reused:
                reused = tr(
                    "Verdicts of `{name}` on the baseline: {reused:,} came from the lock, and "
                    "{control:,} others were scored again to correct them.",
                    name=name,
                    reused=change.reused,
                    control=change.control,
                )
                yield Text(reused, detail=True)
        yield from self._hidden_drops()
        yield from self.likeness.blocks()
        if self.other_input:
            other = trn(
                "The input or reference is not the baseline's in {n:,} case: {ids}.",
                "The input or reference is not the baseline's in {n:,} cases: {ids}.",
                len(self.other_input),
                ids=listed(self.other_input),
            )
            yield Text(other, "warn")
        for name, problem in self.broken.items():
            yield Text(tr("The observed judge `{name}` could not be run.", name=name), "warn")
            yield Excerpt(name, {tr("Error"): problem})  # an exception may quote an output
        if self.fell:
            table = _case_table(self.fell, tr("The first cases that fell"), brief=3)
            yield replace(table, left_out=self.more_fell)

    def _hidden_drops(self) -> Iterator[Block]:
        slices = [(name, part) for name, parts in self.slices.items() for part in parts]
        slices.sort(key=lambda found: not found[1].holds)
        if rows := [_slice_row(name, part) for name, part in slices]:
            holding = sum(part.holds for _, part in slices)
            columns = [tr("Judge"), tr("Slice"), tr("Cases"), *_CHANGE_COLUMNS]
            yield Table(columns, rows, tr("By slice"), brief=holding, detail=not holding)
        if rows := [_best_row(name, best) for name, best in self.best.items()]:
            columns = [tr("Judge"), tr("Baseline"), tr("Rated"), *_CHANGE_COLUMNS]
            title = tr("Candidate against the best baseline so far")
            yield Table(columns, rows, title, detail=not any(b.below for b in self.best.values()))
        if rows := [_new_row(name, new) for name, new in self.new_cases.items()]:
            columns = [
                tr("Judge"),
                tr("Passed"),
                tr("Failed"),
                tr("No verdict"),
                tr("Cases that failed"),
            ]
            yield Table(columns, rows, tr("New cases, which the baseline lacks"))
        elif self.extra:
            yield Text(
                trn(
                    "Not compared, being new: {n:,} case.",
                    "Not compared, being new: {n:,} cases.",
                    self.extra,
                )
            )


class HighRiskStep(GateStep):
    """Is there a new failure among the high-risk cases, or among those that must pass?"""

    title = tr("High risk")

    name: str = "high_risk"
    judges: dict[str, HighRiskChange] = {}
    must_pass: dict[str, MustPass] = {}  # by the judge's name, or by `checks.NAME`

    @property
    def fails_must_pass(self) -> bool:
        return any(found.failed for found in self.must_pass.values())

    def blocks(self) -> Iterator[Block]:
        rows = [
            (
                name,
                change.cases,
                change.changed,
                len(change.new_failures),
                Figure(change.difference, "points"),
            )
            for name, change in self.judges.items()
            if change.new_failures or change.worse
        ]
        if rows:
            yield Table(
                [tr("Judge"), tr("Cases"), tr("Changed"), tr("New failures"), tr("Difference")],
                rows,
                self.title,
            )
        for name, found in self.must_pass.items():
            if found.failed_before:
                still = tr(
                    "Under `{name}`, these `must_pass` cases fail in the baseline too, so they "
                    "hold nothing: {ids}.",
                    name=name,
                    ids=listed(found.failed_before),
                )
                yield Text(still, "warn")


class ReviewStep(GateStep):
    """Is any case left that an expert must look at?"""

    title = tr("Expert review")

    name: str = "review"
    cases: list[ReviewCase] = []
    surface: dict[str, StyleShift] = {}

    def blocks(self) -> Iterator[Block]:
        for shift in self.surface.values():
            if shift.moved:
                yield from shift.blocks()
        if held := [case for case in self.cases if case.why != "sample"]:
            yield _case_table(held, tr("Cases for an expert"), brief=5)
        # Whoever labels the sample should not see the judge's verdicts first.
        if sample := dict.fromkeys(case.case for case in self.cases if case.why == "sample"):
            yield Text(
                trn(
                    "People are asked to label both versions of {n:,} case, drawn at random.",
                    "People are asked to label both versions of {n:,} cases, drawn at random.",
                    len(sample),
                )
            )
            yield Text(tr("In this order: {ids}.", ids=with_commas(sample)), detail=True)


class Steps(NamedTuple):
    """A decision's six steps, by name and in order. In JSON they are a list."""

    checks: ChecksStep
    judge: JudgeStep
    repeats: RepeatsStep
    regression: RegressionStep
    high_risk: HighRiskStep
    review: ReviewStep


def verdict_in_words(side: Sequence[SubjectScores]) -> str:
    """One side of a case: its label or score, or else how many of its subjects passed."""
    if len(side) == 1:
        subject = side[0]
        missing = cause_name(subject.unanswered) if subject.unanswered else tr("no verdict")
        words = subject.label or (missing if subject.mean() is None else percent(subject.mean()))
        return tr("{verdict} (ruled)", verdict=words) if subject.ruled else words
    scores = [score for subject in side if (score := subject.majority()) is not None]
    return tr("{passed:g} of {n}", passed=sum(scores), n=len(scores)) if side else ""


def _moved(moved: bool) -> Badge:
    return Badge(tr("moved"), "bad") if moved else Badge(tr("within noise"), "good")


def _change_row(name: str, change: ScoreChange) -> list[Cell]:
    finding = Badge(tr("by rank alone")) if change.by_rank else _FINDINGS[change.finding]
    if not change.decides:
        finding = Badge(tr("{finding}; observed only", finding=finding.text))
    scores = f"{percent(change.baseline)} → {percent(change.candidate)}"
    return [name, _rated(change), scores, *_change_cells(change), finding]


def _best_row(name: str, best: AgainstBest) -> list[Cell]:
    finding = _FINDINGS["worse"] if best.below else None
    return [name, best.run, _rated(best.change), *_change_cells(best.change), finding]


def _rated(change: ScoreChange) -> str:
    return tr("{rated:,} of {changed:,}", rated=change.rated, changed=change.changed)


def _change_cells(change: ScoreChange) -> list[Cell]:
    return [change.fell, change.rose, Figure(change.difference, "points", -rounded(change.margin))]


def _slice_row(name: str, part: SliceChange) -> list[Cell]:
    finding = _FINDINGS["worse" if part.dropped else "undecided"] if part.holds else None
    difference = Figure(part.difference, "points")
    return [name, part.title, part.cases, part.fell, part.rose, difference, finding]


def _new_row(name: str, new: NewCases) -> list[Cell]:
    failed = listed(new.failed) if new.failed else None
    return [name, new.passed, len(new.failed), new.no_verdict, failed]


def _case_table(cases: Sequence[ReviewCase], title: str, brief: int) -> Table:
    several = len({case.judge for case in cases}) > 1
    only_fell = all(case.why == "fell" and not case.high_risk for case in cases)
    columns: dict[str, list[Cell]] = {
        tr("Judge"): [case.judge for case in cases if several],
        tr("Case"): [case.case for case in cases],
        trc("a case is listed", "Why"): [_why(case) for case in cases if not only_fell],
        tr("Baseline"): [tr("new case") if c.new else verdict_in_words(c.before) for c in cases],
        tr("Candidate"): [verdict_in_words(case.after) for case in cases],
        tr("Reason"): [quoted(case.worst.reason) for case in cases],
    }
    return filled_table(columns, title, brief)


def _why(case: ReviewCase) -> str:
    return tr("{why}, high risk", why=_WHYS[case.why]) if case.high_risk else _WHYS[case.why]
