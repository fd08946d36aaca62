"""Recording what people decide about a release, and deciding again from its bundle with no call."""

from pathlib import Path

from kijun.errors import KijunError
from kijun.features.gate.analysis.cases import SubjectScores
from kijun.features.gate.analysis.decision import Decision, decide, decide_by_rulings
from kijun.features.gate.analysis.evidence import Evidence
from kijun.features.gate.release import read_bundle
from kijun.files.lock import add_review, read_reviews, reviews_root
from kijun.files.project import validated
from kijun.records.lock import Approval, Ruling

_SIGN = "Give your name and a reason."


def add_ruling(
    root: Path,
    evidence: Evidence,
    judge: str,
    said: SubjectScores,
    *,
    label: str,
    name: str,
    reason: str,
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


def replay(bundle: str | Path, *, folder: str | Path = ".") -> Decision:
    """Decide from saved evidence and the reviews in `evals/reviews.jsonl`."""
    return decide(read_bundle(bundle), read_reviews(reviews_root(Path(folder))))


def approve(
    bundle: str | Path, *, name: str, reason: str, reject: bool = False, folder: str | Path = "."
) -> Decision:
    """Pass the exact candidate that a gate held for review, or `reject` it."""
    root, evidence = reviews_root(Path(folder)), read_bundle(bundle)
    approve_candidate(root, evidence, name=name, reason=reason, approved=not reject)
    return decide(evidence, read_reviews(root))
