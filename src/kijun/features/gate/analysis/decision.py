"""The decision on a release: a pure function of its evidence and of people's reviews."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, Literal, Self

from kijun.features.gate.analysis.branch import BranchChanges
from kijun.features.gate.analysis.evidence import Evidence, RunSummary
from kijun.features.gate.analysis.judge_result import JudgeResult, ReviewCase
from kijun.features.gate.analysis.rules import PRECEDENCE, six_steps
from kijun.features.gate.analysis.steps import Outcome, Steps, status_badge, verdict_in_words
from kijun.records.lock import Amendment, Approval, Review, Ruling
from kijun.render.blocks import Block, Excerpt, Headline, Next, Table, TestResult, Text
from kijun.render.figures import count, listed
from kijun.render.report import RESUME, Part, Report


def last_word(
    candidate: RunSummary, baseline: RunSummary, reviews: Iterable[Review]
) -> Approval | None:
    """The approval or rejection in force.

    An approval is for one exact candidate and baseline. A rejection holds for as long as the
    judges see the same outputs, against any baseline, until someone approves them.
    """
    word = None
    for review in reviews:
        if not (isinstance(review, Approval) and _is_about(review, candidate)):
            continue
        exact = (review.candidate, review.baseline) == (candidate.digest, baseline.digest)
        if exact or not review.approved:
            word = review
        elif word and not word.approved:
            word = None
    return word


def _is_about(review: Approval, candidate: RunSummary) -> bool:
    """Only columns seen both then and now are compared, so that a new judge lifts nothing."""
    columns = review.seen.keys() & candidate.seen.keys()
    alike = bool(columns) and all(review.seen[c] == candidate.seen[c] for c in columns)
    return alike or review.candidate == candidate.digest


Cause = Literal["system", "judge", "both", "noise", "undetermined"]

_EXIT_CODES: dict[Outcome, int] = {"pass": 0, "block": 1, "investigate_judge": 3, "human_review": 4}
_EXAMPLES = 2
_AMENDMENTS_SHOWN = 3


class ExampleCase(Part):
    case: str
    texts: dict[str, str]


class Decision(Report):
    outcome: Outcome
    cause: Cause
    summary: str
    decided_by: Literal["evidence", "people"] = "evidence"
    steps: Steps
    command: Literal["gate", "compare"]
    time: datetime
    baseline: RunSummary
    candidate: RunSummary
    terms: str | None = None  # the digest of what the lock held the candidate to
    base: str | None = None  # the git ref that supplied the lock
    branch: BranchChanges | None = None  # since that ref
    approvable: bool  # whether people may pass it; they cannot excuse a changed gate or lost cases
    reviews: list[Review] = []  # those that bear on it
    amendments: tuple[Amendment, ...] = ()
    examples: list[ExampleCase] = []

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.outcome]

    @property
    def open_to_review(self) -> bool:
        """Whether people are asked about it or have had a say, so that its evidence is kept."""
        return self.outcome == "human_review" or bool(self.reviews)

    def require_pass(self) -> Self:
        """For a test: fails with the whole report, unless the release passes."""
        __tracebackhide__ = True
        if self.outcome != "pass":
            raise AssertionError(f"The outcome is {self.outcome}.\n\n{self}")
        return self

    def blocks(self) -> Iterator[Block]:
        yield Headline(self.summary, status_badge(self.outcome))
        yield from (Text(caution, "warn") for caution in self.steps.judge.cautions)
        if self.branch:
            yield from self.branch.blocks()
        yield Text(f"{self.candidate.name} against {self.baseline.name}. Cause: {self.cause}.")
        rows = [
            (f"{number}. {step.title}", status_badge(step.status), step.summary)
            for number, step in enumerate(self.steps, 1)
        ]
        yield Table(["Step", "Status", "Why"], rows)
        for step in self.steps:
            yield from step.blocks()
        yield from (Excerpt(f"Case {example.case}", example.texts) for example in self.examples)
        for amendment in self.amendments[-_AMENDMENTS_SHOWN:]:
            changes, day = listed(amendment.changes), amendment.time.date()
            yield Text(f"The lock was amended on {day}: {changes}. Why: {amendment.reason}", "warn")
        yield Next(self._next())

    def junit_steps(self) -> Iterator[TestResult]:
        results: dict[str, Any] = {"pass": "passed", "skipped": "skipped"}
        for number, step in enumerate(self.steps, 1):
            result = results.get(step.status, "failed")
            yield TestResult(f"{number}. {step.name}", result, step.summary, [*step.blocks()])

    def _next(self) -> str:
        if self.outcome == "pass":
            if self.steps.regression.likeness.same_answers:
                return "Check that this file, and its `output` column, came from the new version."
            if self.command == "compare":
                return "To rule out a change in the judge too, use `kijun lock` and `kijun gate`."
            return (
                "Release it. Then make it the baseline: `kijun lock --baseline FILE --keep-judges`."
            )
        if self.outcome == "block":
            return f"Fix what failed, then run `kijun {self.command}` again."
        if self.outcome == "investigate_judge":
            return self._way_to_mend()
        elsewhere = " On another machine, use `kijun serve --bundle BUNDLE`."
        return self._way_to_settle() + elsewhere * bool(self.approvable and self.steps.review.cases)

    def _way_to_mend(self) -> str:
        judge, repeats = self.steps.judge, self.steps.repeats
        if judge.refused:
            return (
                "See where the judge errs with `kijun calibrate`. Then improve it, or name another "
                "with `--judge`, and compare again."
            )
        if judge.status == "investigate_judge":
            return (
                "Restore the judge, or test it as it is now with `kijun calibrate --fresh` and "
                f"accept it with `kijun lock`.{self._own_pull_request}"
            )
        if any(steadiness.repeats.unstable for steadiness in repeats.judges.values()):
            return "Make the judge steadier, or allow more with `max_flip`. See `kijun probe`."
        if self.command == "compare":  # it would find the same failures in the store
            return (
                "Remove the cause of the unanswered calls, repeat them with "
                "`kijun score RUN --retry-unanswered`, then compare again."
            )
        return "Remove the cause of the unanswered calls, then run it again."

    @property
    def _own_pull_request(self) -> str:
        said = f" The lock comes from `{self.base}`, so a new one counts once it is merged there."
        return said if self.base else ""

    def _way_to_settle(self) -> str:
        judge, regression, review = self.steps.judge, self.steps.regression, self.steps.review
        if self.cut_short:
            return RESUME
        if judge.unapproved:
            said = "Undo that change, or have it approved with `kijun lock --reason`."
            return said + self._own_pull_request
        if regression.missing:
            return "Add the missing cases, or lock a baseline without them."
        if way := regression.likeness.next_step():
            return way
        if any(change.by_rank and change.decides for change in regression.judges.values()):
            return "Give `--threshold`, the least score that passes."
        if any(case.why == "sample" for case in review.cases):
            return (
                "Have people label the sample: in `kijun serve`, or with `kijun add labels "
                "--sample random` on both runs. Then decide again."
            )
        if not review.cases and any(t.holds and not t.sampling for t in review.surface.values()):
            return (
                "The sample is finished, and it does not confirm the judge's result. Release the "
                "candidate anyway with `kijun approve BUNDLE`, or stop it by adding `--reject`."
            )
        return self._way_to_recover() or self._cheapest_way()

    def _way_to_recover(self) -> str | None:
        regression = self.steps.regression
        if any(best.below for best in regression.best.values()):
            return (
                "Win back what the releases since the best baseline have lost. Or else, accept "
                "the lower level with `kijun lock --baseline FILE --keep-judges --reason TEXT`."
            )
        if any(part.dropped for parts in regression.slices.values() for part in parts):
            return (
                "Fix the slice that dropped. Or else, have an expert review its cases in "
                "`kijun serve`, or approve this candidate with `kijun approve BUNDLE`."
            )
        return None

    def _cheapest_way(self) -> str:
        regression, review = self.steps.regression, self.steps.review
        changes = (change for change in regression.judges.values() if change.decides)
        to_add = max((change.cases_to_add or 0 for change in changes), default=0)
        more = f"add about {count(to_add, 'case')} to the suite"
        people = "have an expert approve this candidate with `kijun approve BUNDLE`"
        if review.cases:
            cases = count(len({case.case for case in review.cases}), "listed case")
            people = f"have an expert review the {cases} in `kijun serve`"
        ways = [people, more] if to_add else [people]
        # Cases help every later release too, so they come first unless the suite must double.
        if to_add <= self.baseline.cases and all(c.why in ("fell", "rose") for c in review.cases):
            ways.reverse()
        return f"The cheapest way to settle it is to {'. Or else, '.join(ways)}."


def decide(evidence: Evidence, reviews: Sequence[Review] = ()) -> Decision:
    return with_approval(decide_by_rulings(evidence, reviews), evidence.in_force(reviews))


def with_approval(decision: Decision, reviews: Sequence[Review]) -> Decision:
    """The decision once people's word on the whole candidate, if there is one, is applied."""
    approval = last_word(decision.candidate, decision.baseline, reviews)
    if approval is None or approval in decision.reviews:
        return decision
    return _heard(decision, approval).model_copy(update={"reviews": [*decision.reviews, approval]})


def decide_by_rulings(evidence: Evidence, reviews: Sequence[Review]) -> Decision:
    """The decision with people's rulings on single outputs, and no approval or rejection."""
    unaided, in_force = _decide(evidence, ()), evidence.in_force(reviews)
    found = {r for judge in evidence.judges.values() for r in judge.rulings(in_force).values()}
    rulings = [review for review in in_force if isinstance(review, Ruling) and review in found]
    decision = _decide(evidence, rulings) if rulings else unaided
    if decision.outcome != unaided.outcome:
        names = listed(sorted({ruling.name for ruling in rulings}))
        did = {"pass": "passed", "block": "blocked"}.get(decision.outcome, "held")
        summary = f"People {did} it, by the rulings of {names}. {decision.summary}"
        decision = decision.model_copy(update={"decided_by": "people", "summary": summary})
    branch = evidence.branch.changes(reviews) if evidence.branch else None
    return decision.model_copy(update={"reviews": rulings, "branch": branch})


def _decide(evidence: Evidence, reviews: Sequence[Review]) -> Decision:
    judges = sum(judge.decides for judge in evidence.judges.values())
    opinions = [
        JudgeResult.of(name, judge, reviews, judges) for name, judge in evidence.judges.items()
    ]
    steps = six_steps(evidence, opinions)
    checks, regression, review = steps.checks, steps.regression, steps.review
    outcome = next(o for o in PRECEDENCE if any(step.status == o for step in steps))
    deciding = next(step for step in steps if step.status == outcome)
    if outcome == "pass":
        deciding = regression if regression.status == "pass" else checks
    lacking = evidence.missing or evidence.likeness.incomplete
    excusable = not (evidence.cut_short or evidence.unapproved or lacking)
    shown = regression.fell or [case for case in review.cases if case.why not in ("rose", "sample")]
    shown = shown or [
        case for o in opinions if o.counts and o.only_taste for case in o.moved("rose")
    ]
    return Decision(
        outcome=outcome,
        cause=_cause(outcome, steps, opinions),
        summary=deciding.summary,
        steps=steps,
        command=evidence.command,
        time=evidence.time,
        baseline=evidence.baseline,
        candidate=evidence.candidate,
        terms=evidence.terms,
        base=evidence.base,
        approvable=outcome == "human_review" and excusable,
        amendments=evidence.amendments,
        examples=[e for case in shown[:_EXAMPLES] if (e := _example(evidence, case)).texts],
        cut_short=evidence.cut_short,
    )


def _cause(outcome: Outcome, steps: Steps, opinions: Sequence[JudgeResult]) -> Cause:
    deciding = [o for o in opinions if o.judge.decides and o.name not in steps.judge.refused]
    worse = outcome == "block" or any(opinion.worse for opinion in deciding)
    if any(step.status == "investigate_judge" for step in steps):
        return "both" if worse else "judge"
    if outcome == "human_review":
        return "system" if any(opinion.dropped for opinion in deciding) else "undetermined"
    differences = (opinion.change.difference for opinion in deciding)
    differs = any((d.low or 0) > 0 or (d.high or 0) < 0 for d in differences)
    return "system" if worse or differs else "noise"


def _heard(decision: Decision, approval: Approval) -> Decision:
    """People may always reject a candidate. They may pass only one that was held for them."""
    outcome: Outcome = "pass" if approval.approved else "block"
    if not (decision.approvable if approval.approved else decision.outcome != "block"):
        return decision
    did = "approved" if approval.approved else "rejected"
    said = f"{approval.name} {did} this exact candidate: {approval.reason}"
    if approval.candidate != decision.candidate.digest:
        said = f"{approval.name} rejected a candidate with these same answers: {approval.reason}"
    passed: dict[str, Any] = {
        step.name: step.model_copy(
            update={"status": "pass", "summary": f"{step.summary} People {did} it."}
        )
        for step in decision.steps
        if approval.approved and step.status == "human_review"
    }
    review = decision.steps.review.model_copy(update={"status": outcome, "summary": said})
    changes = {
        "outcome": outcome,
        "cause": decision.cause if approval.approved else "system",
        "summary": f"People {'passed' if approval.approved else 'blocked'} it. {said}",
        "decided_by": "people",
        "steps": decision.steps._replace(**passed | {"review": review}),
        "approvable": False,
    }
    return decision.model_copy(update=changes)


def _example(evidence: Evidence, case: ReviewCase) -> ExampleCase:
    """The candidate's worst answer on a case, beside the baseline's best."""
    new = evidence.output(min(case.after, key=lambda said: said.mean() or 0))
    if new is None or evidence.judges[case.judge].criterion.subject == "step":
        return ExampleCase(case=case.case, texts={})
    texts: dict[str, Any]
    if case.new:
        texts = {f"Candidate: {verdict_in_words(case.after)}": new.text}
    elif not case.before:
        texts = {"Baseline": new.get("output_a"), "Candidate": new.get("output_b")}
    else:
        old = evidence.output(max(case.before, key=lambda said: said.mean() or 0))
        texts = {
            f"Baseline: {verdict_in_words(case.before)}": old and old.text,
            f"Candidate: {verdict_in_words(case.after)}": new.text,
        }
    return ExampleCase(case=case.case, texts={title: text for title, text in texts.items() if text})
