"""Recording what a person decides about a release, from the command line or the browser."""

from pathlib import Path

from kijun.analysis.gate.cases import Said
from kijun.analysis.gate.decision import decide, decide_by_rulings
from kijun.analysis.gate.evidence import Evidence
from kijun.errors import KijunError
from kijun.files.project import validated
from kijun.files.reviews import add_review, read_reviews
from kijun.records.reviews import Approval, Ruling

_SIGN = "Give your name and a reason."


def rule(
    root: Path, evidence: Evidence, judge: str, said: Said, *, label: str, name: str, reason: str
) -> None:
    """Put a person's label in place of what `judge` said of one subject."""
    judged = evidence.judges[judge]
    if (meant := judged.criterion.read(label)) is None:
        labels = ", ".join(judged.criterion.labels)
        raise KijunError(f"{label!r} is no label of {judged.criterion_name}.", f"Use: {labels}.")
    subject = {"id": said.id, "output": said.digest, "seen": said.seen, "step": said.step}
    ruling = {"criterion": judged.criterion_name, "label": meant, "name": name, "reason": reason}
    add_review(root, validated(Ruling, subject | ruling, "The ruling", _SIGN))


def approve_candidate(
    root: Path, evidence: Evidence, *, approved: bool, name: str, reason: str
) -> None:
    reviews = read_reviews(root)
    held = decide_by_rulings(evidence, reviews)
    lifts_rejection = held.outcome == "pass" and decide(evidence, reviews).outcome == "block"
    if approved and not (held.approvable or lifts_rejection):
        raise KijunError(
            f"This release is not one that people can pass. Its outcome is {held.outcome}: "
            f"{held.summary}",
            "Only a release that is held for its cases can be approved.",
        )
    sides = {"candidate": evidence.candidate.digest, "baseline": evidence.baseline.digest}
    approval = {
        "approved": approved,
        "seen": evidence.candidate.seen,
        "name": name,
        "reason": reason,
    }
    add_review(root, validated(Approval, sides | approval, "The approval", _SIGN))
