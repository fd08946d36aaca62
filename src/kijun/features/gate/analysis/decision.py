"""The decision on a release: a pure function of its evidence and of people's reviews."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, Literal, Self

from kijun.features.gate.analysis.branch import BranchChanges
from kijun.features.gate.analysis.evidence import Evidence, RunSummary
from kijun.features.gate.analysis.judge_result import JudgeResult, ReviewCase
from kijun.features.gate.analysis.rules import PRECEDENCE, change_approved, six_steps
from kijun.features.gate.analysis.steps import (
    GateStep,
    Outcome,
    Steps,
    status_badge,
    verdict_in_words,
)
from kijun.features.gate.analysis.trials import Trials
from kijun.features.gate.analysis.ways_out import WayOut, review_action, ways_out, ways_table
from kijun.i18n import Translated, in_language, sentences, tr, trc
from kijun.records.lock import PROVISIONAL, Amendment, Approval, Review, Ruling
from kijun.render.blocks import Block, Excerpt, Headline, Next, Table, TestResult, Text, details
from kijun.render.figures import listed
from kijun.render.report import RESUME, Part, Report

Cause = Literal["system", "judge", "both", "noise", "undetermined"]

_EXIT_CODES: dict[Outcome, int] = {"pass": 0, "block": 1, "investigate_judge": 3, "human_review": 4}
CAUSES: dict[Cause, str] = {
    "system": trc("cause", "system"),
    "judge": trc("cause", "judge"),
    "both": trc("cause", "both"),
    "noise": trc("cause", "noise"),
    "undetermined": trc("cause", "undetermined"),
}
_EXAMPLES = 2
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
    """The report of `gate` and `compare`: the outcome, its cause, and the six steps behind it."""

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
        yield Headline(self.summary, status_badge(self.outcome))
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
                cause=CAUSES[self.cause],
            )
        )
        if self.trials:
            yield from self.trials.blocks()
        rows = [
            (f"{number}. {step.title}", status_badge(step.status), step.summary)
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
                "Restore the judge, or freeze it as it is now with "
                "`kijun lock --provisional --baseline evals/baseline.jsonl`."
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
                "release it with `kijun approve BUNDLE`, or stop it by adding `--reject`."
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
        if any(found.failed for found in self.steps.high_risk.must_pass.values()):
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


def decide(evidence: Evidence, reviews: Sequence[Review] = ()) -> Decision:
    """Decide on a release, counting people's rulings and then their approval or rejection."""
    return with_approval(decide_by_rulings(evidence, reviews), evidence.in_force(reviews))


def decide_by_rulings(evidence: Evidence, reviews: Sequence[Review]) -> Decision:
    """The decision with people's rulings and on a changed gate, but none on the candidate."""
    in_force = evidence.in_force(reviews)
    found = {r for judge in evidence.judges.values() for r in judge.rulings(in_force).values()}
    rulings = [review for review in in_force if isinstance(review, Ruling) and review in found]
    results = _results(evidence, rulings)
    signed = evidence.change.approval(in_force) if evidence.change else None
    steps = six_steps(evidence, results, signed)
    outcome, summary = _outcome(steps), _deciding_step(steps).summary
    if evidence.provisional and outcome == "pass":
        summary = tr("The checks passed. Quality was not certified, since the lock is provisional.")
    by_people = bool(rulings) and outcome != _outcome(
        six_steps(evidence, _results(evidence, ()), signed)
    )
    if by_people:
        summary = sentences(_ruled_by(rulings, outcome), summary)
    counted: list[Review] = [*rulings]
    if signed and outcome == "pass":
        summary, by_people = sentences(summary, change_approved(signed)), True
        counted.append(signed)
    lacking = evidence.missing or evidence.likeness.incomplete
    excusable = not (evidence.cut_short or evidence.unapproved or lacking)
    return Decision(
        outcome=outcome,
        cause=_cause(outcome, steps, results),
        summary=summary,
        decided_by="people" if by_people else "evidence",
        steps=steps,
        command=evidence.command,
        time=evidence.time,
        baseline=evidence.baseline,
        candidate=evidence.candidate,
        terms=evidence.terms,
        provisional=evidence.provisional,
        base=evidence.base,
        branch=evidence.branch.changes(reviews) if evidence.branch else None,
        approvable=outcome == "human_review" and excusable,
        reviews=counted,
        amendments=evidence.amendments,
        examples=_examples(evidence, steps, results),
        trials=evidence.trials,
        ways_out=ways_out(
            [(r.judge, r.change) for r in results if r.counts and r.change.cases_to_add],
            len({case.case for case in steps.review.cases}),
            bool(evidence.trials and evidence.trials.deterministic),
        ),
        cut_short=evidence.cut_short,
    )


def with_approval(decision: Decision, reviews: Sequence[Review]) -> Decision:
    """The decision once the approval or rejection in force, if there is one, is applied."""
    approval = approval_in_force(decision, reviews)
    if approval is None or approval in decision.reviews:
        return decision
    # People may always reject a candidate. They may pass only one that was held for them.
    applies = decision.approvable if approval.approved else decision.outcome != "block"
    changes = _changes_by(approval, decision) if applies else {}
    return decision.model_copy(update={**changes, "reviews": [*decision.reviews, approval]})


def approval_in_force(decision: Decision, reviews: Iterable[Review]) -> Approval | None:
    """The approval or rejection in force.

    An approval is for one exact candidate, baseline and change to the gate. A rejection holds for
    as long as the judges see the same outputs, against any baseline, until someone approves them.
    """
    candidate, baseline, change = decision.candidate, decision.baseline, decision.steps.judge.change
    found = None
    for review in reviews:
        if not (isinstance(review, Approval) and is_about(review, candidate)):
            continue
        exact = _is_exactly(review, candidate) and review.baseline == baseline.digest
        if (exact and (not change or review.change == change.digest)) or not review.approved:
            found = review
        elif found and not found.approved:
            found = None
    return found


def is_about(review: Approval, candidate: RunSummary) -> bool:
    """Only columns seen both then and now are compared, so that a new judge lifts nothing."""
    columns = review.seen.keys() & candidate.seen.keys()
    alike = bool(columns) and all(review.seen[c] == candidate.seen[c] for c in columns)
    return alike or _is_exactly(review, candidate)


def _is_exactly(review: Approval, candidate: RunSummary) -> bool:
    same_texts = review.texts is not None and review.texts == candidate.texts
    return same_texts or review.candidate == candidate.digest


def _changes_by(approval: Approval, decision: Decision) -> dict[str, object]:
    """The fields of `decision` that an approval or a rejection replaces."""
    outcome: Outcome = "pass" if approval.approved else "block"
    signed = {"name": approval.name, "reason": approval.reason}
    if not _is_exactly(approval, decision.candidate):
        why = tr("{name} rejected a candidate with these same answers: {reason}", **signed)
    elif approval.approved:
        why = tr("{name} approved this exact candidate: {reason}", **signed)
    else:
        why = tr("{name} rejected this exact candidate: {reason}", **signed)
    steps: dict[str, Any] = {
        step.name: step.with_status("pass", sentences(step.summary, tr("People approved it.")))
        for step in decision.steps
        if approval.approved and step.status == "human_review"
    }
    steps["review"] = decision.steps.review.with_status(outcome, why)
    headline = tr("People passed it.") if approval.approved else tr("People blocked it.")
    return {
        "outcome": outcome,
        "cause": decision.cause if approval.approved else "system",
        "summary": sentences(headline, why),
        "decided_by": "people",
        "steps": decision.steps._replace(**steps),
        "approvable": False,
    }


def _results(evidence: Evidence, rulings: Sequence[Ruling]) -> list[JudgeResult]:
    deciding = sum(judge.decides for judge in evidence.judges.values())
    return [JudgeResult.of(name, j, rulings, deciding) for name, j in evidence.judges.items()]


def _outcome(steps: Steps) -> Outcome:
    return next(o for o in PRECEDENCE if any(step.status == o for step in steps))


def _deciding_step(steps: Steps) -> GateStep:
    """The step whose summary opens the report."""
    if (outcome := _outcome(steps)) == "pass":
        return steps.regression if steps.regression.status == "pass" else steps.checks
    returned = any(found.failed for found in steps.high_risk.must_pass.values())
    if returned and outcome == steps.high_risk.status == "human_review":
        return steps.high_risk  # a known failure says more than an undecided mean
    return next(step for step in steps if step.status == outcome)


def _ruled_by(rulings: Sequence[Ruling], outcome: Outcome) -> str:
    names = listed(sorted({ruling.name for ruling in rulings}))
    if outcome == "pass":
        return tr("People passed it, by the rulings of {names}.", names=names)
    if outcome == "block":
        return tr("People blocked it, by the rulings of {names}.", names=names)
    return tr("People held it, by the rulings of {names}.", names=names)


def _cause(outcome: Outcome, steps: Steps, results: Sequence[JudgeResult]) -> Cause:
    deciding = [r for r in results if r.judge.can_hold and r.name not in steps.judge.refused]
    worse = outcome == "block" or any(result.worse for result in deciding)
    if any(step.status == "investigate_judge" for step in steps):
        return "both" if worse else "judge"
    if outcome == "human_review":
        returned = any(found.failed for found in steps.high_risk.must_pass.values())
        dropped = returned or any(r.dropped or (r.advises and r.worse) for r in deciding)
        return "system" if dropped else "undetermined"
    differences = (result.change.difference for result in deciding)
    differs = any((d.low or 0) > 0 or (d.high or 0) < 0 for d in differences)
    return "system" if worse or differs else "noise"


def _examples(
    evidence: Evidence, steps: Steps, results: Sequence[JudgeResult]
) -> list[ExampleCase]:
    """From the cases that fell, or else those held, or else those that rose on their style."""
    cases = (
        steps.regression.fell
        or [case for case in steps.review.cases if case.why not in ("rose", "sample")]
        or [case for r in results if r.counts and r.passes_on_style for case in r.moved("rose")]
    )
    examples = []
    for case in cases[:_EXAMPLES]:
        with in_language("en"):
            shown = {caption: text for caption, text in _texts(evidence, case).items() if text}
            captions = {str(caption): caption for caption in shown}
        if shown:
            output = evidence.output(case.worst)
            question = output.question if output else ""
            examples.append(
                ExampleCase(case=case.case, texts=shown, captions=captions, question=question)
            )
    return examples


def _texts(evidence: Evidence, case: ReviewCase) -> dict[str, Any]:
    """The candidate's worst answer on a case, beside the baseline's best, by their captions."""
    new = evidence.output(case.worst)
    if new is None or evidence.judges[case.judge].criterion.subject == "step":
        return {}
    candidate = tr("Candidate: {verdict}", verdict=verdict_in_words(case.after))
    if case.new:
        return {candidate: new.text}
    if not case.before:
        return {tr("Baseline"): new.get("output_a"), tr("Candidate"): new.get("output_b")}
    old = evidence.output(max(case.before, key=lambda subject: subject.mean() or 0))
    baseline = tr("Baseline: {verdict}", verdict=verdict_in_words(case.before))
    return {baseline: old and old.text, candidate: new.text}
