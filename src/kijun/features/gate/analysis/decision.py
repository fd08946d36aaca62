"""The report of `gate` and `compare`, and the next step that it gives."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal, Self

from kijun.features.gate.analysis.branch import BranchChanges
from kijun.features.gate.analysis.evidence import RunSummary
from kijun.features.gate.analysis.steps import Outcome, Steps
from kijun.features.gate.analysis.trials import Trials
from kijun.features.gate.analysis.ways_out import WayOut, review_action, ways_table
from kijun.i18n import Translated, sentences, tr
from kijun.records.lock import PROVISIONAL, Amendment, Review
from kijun.render.blocks import Block, Excerpt, Headline, Next, Table, TestResult, Text, details
from kijun.render.figures import listed
from kijun.render.report import RESUME, Part, Report
from kijun.render.terms import CAUSES, STATUSES

Cause = Literal["system", "judge", "both", "noise", "undetermined"]

_EXIT_CODES: dict[Outcome, int] = {"pass": 0, "block": 1, "investigate_judge": 3, "human_review": 4}
_AMENDMENTS_SHOWN = 3


class ExampleCase(Part):
    """The texts of one case that moved, to show in the report."""

    case: str
    texts: dict[str, str]  # by their captions in English, since JSON keys have no language
    captions: dict[str, Translated] = {}
    question: str = ""

    def excerpt(self) -> Excerpt:
        texts = {str(self.captions.get(key, key)): text for key, text in self.texts.items()}
        return Excerpt(tr("Case {id}", id=self.case), texts, self.question)


class Decision(Report):
    """The outcome of a release, its cause, and the six steps behind it."""

    system_calls: int = 0  # stated even when there were none, as a resumed gate may need none
    outcome: Outcome
    cause: Cause
    summary: Translated
    decided_by: Literal["evidence", "people"] = "evidence"
    steps: Steps
    command: Literal["gate", "compare"]
    time: datetime
    baseline: RunSummary
    candidate: RunSummary
    terms: str | None = None  # the digest of what the lock held the candidate to
    provisional: bool = False  # the lock is, so that a pass certifies no quality
    base: str | None = None  # the git ref that supplied the lock
    branch: BranchChanges | None = None  # since that ref
    approvable: bool  # whether people may pass it; they cannot excuse a changed gate or lost cases
    reviews: list[Review] = []  # those that bear on it
    amendments: tuple[Amendment, ...] = ()
    examples: list[ExampleCase] = []
    trials: Trials | None = None  # where the gate generated the candidate
    ways_out: list[WayOut] = []  # of an undecided release, the best first

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.outcome]

    @property
    def open_to_review(self) -> bool:
        """Whether people are asked about it or have reviewed it, so that its evidence is kept."""
        return self.outcome == "human_review" or bool(self.reviews)

    @property
    def lock_note(self) -> str | None:
        return PROVISIONAL if self.provisional else None

    def require_pass(self) -> Self:
        """For a test: fails with the whole report, unless the release passes."""
        __tracebackhide__ = True
        if self.outcome != "pass":
            raise AssertionError(
                tr("The outcome is {outcome}.", outcome=self.outcome)
                + f"\n\n{self.render(verbose=True)}"
            )
        return self

    def blocks(self) -> Iterator[Block]:
        yield Headline(self.summary, STATUSES[self.outcome].badge)
        yield from (Text(caution, "warn") for caution in self.steps.judge.cautions)
        if self.lock_note:
            yield Text(self.lock_note, "warn")
        if self.branch:
            yield from self.branch.blocks()
        yield Text(
            tr(
                "{candidate} against {baseline}. Cause: {cause}.",
                candidate=self.candidate.name,
                baseline=self.baseline.name,
                cause=CAUSES[self.cause].in_reports,
            )
        )
        if self.trials:
            yield from self.trials.blocks()
        rows = [
            (f"{number}. {step.title}", STATUSES[step.status].badge, step.summary)
            for number, step in enumerate(self.steps, 1)
        ]
        yield Table([tr("Step"), tr("Status"), tr("Why")], rows)
        for step in self.steps:
            yield from step.blocks()
        excerpts = [example.excerpt() for example in self.examples]
        yield from excerpts[:1]
        yield from details(excerpts[1:])
        for amendment in self.amendments[-_AMENDMENTS_SHOWN:]:
            amended = tr(
                "The lock was amended on {day}: {changes}. Why: {reason}",
                day=amendment.time.date(),
                changes=listed(amendment.changes),
                reason=amendment.reason,
            )
            yield Text(amended, "warn")
        if self.ways_out and self.approvable:
            yield ways_table(self.ways_out)
        yield Next(self._next_step())

    def junit_steps(self) -> Iterator[TestResult]:
        results: dict[str, Literal["passed", "failed", "skipped"]] = {
            "pass": "passed",
            "skipped": "skipped",
        }
        for number, step in enumerate(self.steps, 1):
            result = results.get(step.status, "failed")
            yield TestResult(f"{number}. {step.name}", result, step.summary, [*step.blocks()])

    def _next_step(self) -> str:
        if self.outcome == "pass":
            if self.steps.regression.likeness.same_answers and not self.trials:
                return tr(
                    "Check that this file, and its `output` column, came from the new version."
                )
            if self.command == "compare":
                return tr(
                    "To rule out a change in the judge too, use `kijun lock` and `kijun gate`."
                )
            if self.trials:
                return tr(
                    "Release it. Then make it the baseline: "
                    "`kijun lock --keep-judges --system {system}`.",
                    system=self.trials.system,
                )
            return tr(
                "Release it. Then make it the baseline: `kijun lock --baseline FILE --keep-judges`."
            )
        if self.outcome == "block":
            return tr("Fix what failed, then run `kijun {command}` again.", command=self.command)
        if self.outcome == "investigate_judge":
            return self._next_for_the_judge()
        if self.approvable and self.steps.review.cases:
            elsewhere = tr("On another machine, use `kijun serve --bundle BUNDLE`.")
            return sentences(self._next_when_held(), elsewhere)
        return self._next_when_held()

    def _next_for_the_judge(self) -> str:
        judge, repeats = self.steps.judge, self.steps.repeats
        if judge.refused:
            return tr(
                "See where the judge errs with `kijun calibrate`. Then improve it, or name another "
                "with `--judge`, and compare again."
            )
        if judge.status == "investigate_judge" and self.provisional:
            restore = tr(
                "Restore the judge, or freeze it as it is now with `kijun lock --provisional`."
            )
            return sentences(restore, self._lock_here())
        if judge.status == "investigate_judge":
            restore = tr(
                "Restore the judge, or test it as it is now with `kijun calibrate --fresh` and "
                "accept it with `kijun lock`."
            )
            return sentences(restore, self._lock_here())
        if any(stability.repeats.unstable for stability in repeats.judges.values()):
            return tr("Make the judge steadier, or allow more with `max_flip`. See `kijun probe`.")
        if self.command == "compare":  # it would find the same failures in the store
            return tr(
                "Remove the cause of the unanswered calls, repeat them with "
                "`kijun score RUN --retry-unanswered`, then compare again."
            )
        return tr("Remove the cause of the unanswered calls, then run it again.")

    def _lock_here(self) -> str | None:
        if not self.base:
            return None
        return tr(
            "The lock comes from `{base}`. Commit the new one on this branch, and an "
            "approval settles it.",
            base=self.base,
        )

    def _next_when_held(self) -> str:
        judge, regression, review = self.steps.judge, self.steps.regression, self.steps.review
        if self.cut_short:
            return RESUME
        if judge.unapproved:
            undo = tr("Undo that change, or have it approved with `kijun lock --reason`.")
            return sentences(undo, self._lock_here())
        if regression.missing:
            return tr("Add the missing cases, or lock a baseline without them.")
        if judge.change and judge.status == "human_review":
            return tr(
                "Have whoever owns the gate read the change, and approve it with `kijun approve "
                "BUNDLE`. Then commit `evals/reviews.jsonl`."
            )
        if way := regression.likeness.next_step():
            return way
        if self.provisional and not self.steps.checks.undecided:
            return tr(
                "Have someone read the candidate's answers, starting with any that fell. Then "
                "approve or reject it in `kijun serve`, or with `kijun approve` on the file that "
                "`--bundle` saves."
            )
        if any(change.by_rank and change.decides for change in regression.judges.values()):
            return tr("Give `--threshold`, the least score that passes.")
        if any(case.why == "sample" for case in review.cases):
            return tr(
                "Have people label the sample: in `kijun serve`, or with `kijun add labels "
                "--sample random` on both runs. Then decide again."
            )
        if not review.cases and any(s.holds and not s.sampling for s in review.surface.values()):
            return tr(
                "The sample is finished, and it does not confirm the judge's result. Release the "
                "candidate anyway with `kijun approve BUNDLE`, or stop it by adding `--reject`."
            )
        return self._next_after_hidden_drop() or self._next_for_a_rule() or self._cheapest_way()

    def _next_for_a_rule(self) -> str | None:
        if self.steps.high_risk.fails_must_pass:
            return tr(
                "Fix the cases that must pass. If they are in fact right, have an expert review "
                "them in `kijun serve`, or approve this candidate with `kijun approve BUNDLE`."
            )
        floors = self.steps.regression.floors.values()
        if self.steps.checks.undecided or any(floor.finding == "undecided" for floor in floors):
            return tr(
                "Add cases or trials, so that the pass rate can be told more exactly. Or else, "
                "have an expert approve this candidate with `kijun approve BUNDLE`."
            )
        return None

    def _next_after_hidden_drop(self) -> str | None:
        regression = self.steps.regression
        if any(best.below for best in regression.best.values()):
            return tr(
                "Win back what the releases since the best baseline have lost. Or else, accept "
                "the lower level with `kijun lock --baseline FILE --keep-judges --reason TEXT`."
            )
        if any(part.dropped for parts in regression.slices.values() for part in parts):
            return tr(
                "Fix the slice that dropped. Or else, have an expert review its cases in "
                "`kijun serve`, or approve this candidate with `kijun approve BUNDLE`."
            )
        return None

    def _cheapest_way(self) -> str:
        cases = self.steps.review.cases
        ways = [way.action for way in self.ways_out]
        # Only people can settle a case that holds the release by itself.
        if any(case.why not in ("fell", "rose") for case in cases) or (cases and not ways):
            ways = [review_action(len({case.case for case in cases}))]
        if not ways:
            ways = [tr("have an expert approve this candidate with `kijun approve BUNDLE`")]
        if len(ways) == 1:
            return tr("The cheapest way to settle it is to {way}.", way=ways[0])
        return tr(
            "The cheapest way to settle it is to {way}. Or else, {other}.",
            way=ways[0],
            other=ways[1],
        )
