"""Which of people's decisions on a whole candidate applies to a release."""

from collections.abc import Iterable

from kijun.analysis.gate.evidence import Side
from kijun.records.reviews import Approval, Review


def last_word(candidate: Side, baseline: Side, reviews: Iterable[Review]) -> Approval | None:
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


def _is_about(review: Approval, candidate: Side) -> bool:
    """Only columns seen both then and now are compared, so that a new judge lifts nothing."""
    columns = review.seen.keys() & candidate.seen.keys()
    alike = bool(columns) and all(review.seen[c] == candidate.seen[c] for c in columns)
    return alike or review.candidate == candidate.digest
