"""Every review of one release, with what it is about and whether it counts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from kijun.features.gate.analysis.approvals import is_about
from kijun.features.gate.analysis.decision import Decision
from kijun.features.gate.analysis.evidence import Evidence
from kijun.records.lock import Approval, Review

Side = Literal["baseline", "candidate", "pair"]


@dataclass(frozen=True, slots=True)
class PastReview:
    """A review that bears on a release, or did until a later one replaced it."""

    review: Review
    counts: bool
    case: str | None = None  # None where it is about the whole candidate
    side: Side | None = None
    subject: tuple[str, int] | None = None  # the digest and step that were ruled on


def past_reviews(
    decision: Decision, evidence: Evidence | None, reviews: Sequence[Review]
) -> Iterator[PastReview]:
    """In the order in which they were given."""
    places = dict(_places(evidence)) if evidence and reviews else {}
    for review in evidence.in_force(reviews) if evidence else reviews:
        counts = review in decision.reviews
        if isinstance(review, Approval):
            if is_about(review, decision.candidate):
                yield PastReview(review, counts and review.approved == (decision.outcome == "pass"))
            continue
        keys = ((review.criterion, key, review.step) for key in (review.output, review.seen))
        if place := next(filter(None, map(places.get, keys)), None):
            yield PastReview(review, counts, *place)


def _places(
    evidence: Evidence,
) -> Iterator[tuple[tuple[str, str | None, int], tuple[str, Side, tuple[str, int]]]]:
    """Each way in which a ruling can name a subject, with that subject's case and side."""
    for judge in evidence.judges.values():
        earlier = judge.best.comparison.cases if judge.best else ()
        new: Side = "pair" if judge.criterion.subject == "pair" else "candidate"
        for case in (*earlier, *judge.must_pass, *judge.cases, *judge.new_cases):
            for scores in case.subjects:
                side: Side = new if scores in case.after else "baseline"
                for key in filter(None, (scores.digest, scores.seen)):
                    named = judge.criterion_name, key, scores.step
                    yield named, (case.id, side, (scores.digest, scores.step))
