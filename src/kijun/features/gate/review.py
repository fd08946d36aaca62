"""Recording what people decide about a release, and deciding again from its bundle with no call."""

from pathlib import Path

from kijun.errors import KijunError
from kijun.features.gate.analysis.cases import SubjectScores
from kijun.features.gate.analysis.decide import decide, decide_by_rulings
from kijun.features.gate.analysis.decision import Decision
from kijun.features.gate.analysis.evidence import Evidence
from kijun.features.gate.bundle import read_bundle
from kijun.files.lock import add_review, read_reviews, reviews_root
from kijun.files.project import validated
from kijun.i18n import Language, in_language, tr
from kijun.records.lock import Approval, Ruling
from kijun.render.terms import STATUSES

_NAME_AND_REASON = tr("Give your name and a reason.")


def add_ruling(
    root: Path,
    evidence: Evidence,
    judge: str,
    subject: SubjectScores,
    *,
    label: str,
    name: str,
    reason: str,
) -> None:
    """Put a person's label in place of the verdict of `judge` on one subject."""
    judged = evidence.judges[judge]
    if (meant := judged.criterion.read(label)) is None:
        labels = ", ".join(judged.criterion.labels)
        raise KijunError(
            tr(
                "{label!r} is no label of {criterion}.",
                label=label,
                criterion=judged.criterion_name,
            ),
            tr("Use: {labels}.", labels=labels),
        )
    about = {"id": subject.id, "output": subject.digest, "seen": subject.seen, "step": subject.step}
    ruling = {"criterion": judged.criterion_name, "label": meant, "name": name, "reason": reason}
    add_review(root, validated(Ruling, about | ruling, tr("The ruling"), _NAME_AND_REASON))


def approve_candidate(
    root: Path, evidence: Evidence, *, approved: bool, name: str, reason: str
) -> None:
    """Record an approval or a rejection. Only a release that was held can be approved."""
    reviews = read_reviews(root)
    held = decide_by_rulings(evidence, reviews)
    lifts_rejection = held.outcome == "pass" and decide(evidence, reviews).outcome == "block"
    if approved and not (held.approvable or lifts_rejection):
        raise KijunError(
            tr(
                "This release is not one that people can pass. Its outcome is {outcome}: {why}",
                outcome=STATUSES[held.outcome].in_reports,
                why=held.summary,
            ),
            tr("Only a release that is held for its cases can be approved."),
        )
    add_approval(root, held, approved=approved, name=name, reason=reason)


def add_approval(root: Path, decision: Decision, *, approved: bool, name: str, reason: str) -> None:
    """Write an approval or a rejection. A rejection needs no evidence, and is never refused."""
    sides = {"candidate": decision.candidate.digest, "baseline": decision.baseline.digest}
    approval = {
        "approved": approved,
        "texts": decision.candidate.texts,
        "change": change.digest if (change := decision.steps.judge.change) else None,
        "seen": decision.candidate.seen,
        "name": name,
        "reason": reason,
    }
    add_review(root, validated(Approval, sides | approval, tr("The approval"), _NAME_AND_REASON))


def replay(
    bundle: str | Path, *, folder: str | Path = ".", lang: Language | None = None
) -> Decision:
    """Decide from saved evidence and the reviews in `evals/reviews.jsonl`."""
    with in_language(lang):
        return decide(read_bundle(bundle), read_reviews(reviews_root(Path(folder))))


def approve(
    bundle: str | Path,
    *,
    name: str,
    reason: str,
    reject: bool = False,
    folder: str | Path = ".",
    lang: Language | None = None,
) -> Decision:
    """Pass the exact candidate that a gate held for review, or `reject` it."""
    with in_language(lang):
        root, evidence = reviews_root(Path(folder)), read_bundle(bundle)
        approve_candidate(root, evidence, name=name, reason=reason, approved=not reject)
        return decide(evidence, read_reviews(root))
