"""Which approval or rejection is in force for a candidate, and what it does to the decision."""

from collections.abc import Iterable, Sequence
from typing import Any

from kijun.features.gate.analysis.decision import Decision
from kijun.features.gate.analysis.evidence import RunSummary
from kijun.features.gate.analysis.steps import Outcome
from kijun.i18n import sentences, tr
from kijun.records.lock import Approval, Review


def with_approval(decision: Decision, reviews: Sequence[Review]) -> Decision:
    """The decision once the approval or rejection in force, if there is one, is applied."""
    approval = _approval_in_force(decision, reviews)
    if approval is None or approval in decision.reviews:
        return decision
    # People may always reject a candidate. They may pass only one that was held for them.
    applies = decision.approvable if approval.approved else decision.outcome != "block"
    changes = _changes_by(approval, decision) if applies else {}
    return decision.model_copy(update={**changes, "reviews": [*decision.reviews, approval]})


def _approval_in_force(decision: Decision, reviews: Iterable[Review]) -> Approval | None:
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
    """Whether the review is of this candidate, or of one that looks the same to the judges.

    Only columns seen both then and now are compared, so that adding a judge lifts no rejection.
    """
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
