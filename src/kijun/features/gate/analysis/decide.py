"""Deciding on a release: a pure function of its evidence and of people's reviews."""

from collections.abc import Sequence
from typing import Any

from kijun.features.gate.analysis.approvals import with_approval
from kijun.features.gate.analysis.decision import Cause, Decision, ExampleCase
from kijun.features.gate.analysis.evidence import Evidence
from kijun.features.gate.analysis.judge_result import JudgeResult, ReviewCase
from kijun.features.gate.analysis.rules import PRECEDENCE, change_approved, six_steps
from kijun.features.gate.analysis.steps import GateStep, Outcome, Steps, verdict_in_words
from kijun.features.gate.analysis.ways_out import ways_out
from kijun.i18n import in_language, sentences, tr
from kijun.records.lock import Review, Ruling
from kijun.render.figures import listed

_EXAMPLES = 2


def decide(evidence: Evidence, reviews: Sequence[Review] = ()) -> Decision:
    """Decide on a release, counting people's rulings and then their approval or rejection."""
    return with_approval(decide_by_rulings(evidence, reviews), evidence.in_force(reviews))


def decide_by_rulings(evidence: Evidence, reviews: Sequence[Review]) -> Decision:
    """The decision before any approval or rejection of the candidate. Other reviews count."""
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


def _results(evidence: Evidence, rulings: Sequence[Ruling]) -> list[JudgeResult]:
    deciding = sum(judge.decides for judge in evidence.judges.values())
    return [JudgeResult.of(name, j, rulings, deciding) for name, j in evidence.judges.items()]


def _outcome(steps: Steps) -> Outcome:
    return next(o for o in PRECEDENCE if any(step.status == o for step in steps))


def _deciding_step(steps: Steps) -> GateStep:
    """The step whose summary opens the report."""
    if (outcome := _outcome(steps)) == "pass":
        return steps.regression if steps.regression.status == "pass" else steps.checks
    if steps.high_risk.fails_must_pass and outcome == steps.high_risk.status == "human_review":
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
        dropped = any(r.dropped or (r.advises and r.worse) for r in deciding)
        return "system" if dropped or steps.high_risk.fails_must_pass else "undetermined"
    differences = (result.change.difference for result in deciding)
    differs = any((d.low or 0) > 0 or (d.high or 0) < 0 for d in differences)
    return "system" if worse or differs else "noise"


def _examples(
    evidence: Evidence, steps: Steps, results: Sequence[JudgeResult]
) -> list[ExampleCase]:
    """The cases to quote: those that fell, or else are held, or else rose on their style."""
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
