"""Deciding again from a bundle, with no model call. Neither verb needs a project or a store."""

from pathlib import Path

from kijun.analysis.gate.decision import Decision, decide
from kijun.engine.releases import read_bundle
from kijun.engine.reviewing import approve_candidate
from kijun.files.reviews import read_reviews, reviews_root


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
