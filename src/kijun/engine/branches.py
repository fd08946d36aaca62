"""Reading what a branch changed since it left the git ref that `gate --base` names."""

from pathlib import Path

import orjson

from kijun.analysis.gate.branch import Branch, without
from kijun.analysis.gate.evidence import Evidence
from kijun.files.lock import BASELINE, LOCK, Read, fork_point, from_disk, from_git
from kijun.files.reviews import REVIEWS, parse_reviews
from kijun.records.base import digest
from kijun.records.reviews import Review

_OTHER_BASELINE = "this branch changes the baseline to something other than its own candidate"


def with_branch(evidence: Evidence, root: Path, ref: str, reviews: list[Review]) -> Evidence:
    """The evidence, with what the checkout at `root` changed.

    A file that is as it was when the branch left `ref` is no change, even if `ref` has moved on.
    A branch may promote its own candidate, which must then pass, and nothing else.
    """
    own, base, fork = from_disk(root), from_git(root, ref), from_git(root, fork_point(root, ref))
    at_base, at_fork = (parse_reviews(r(REVIEWS) or "", f"{ref}:{REVIEWS}") for r in (base, fork))
    lock, *known_locks = ((read(LOCK) or "").split() for read in (own, base, fork))
    branch = Branch(
        base_reviews=at_base,
        removed=without(without(at_base, reviews), without(at_base, at_fork)),
        changes_lock=lock not in known_locks,
    )
    allowed = _baseline(own) in (evidence.candidate.digest, _baseline(base), _baseline(fork))
    unapproved = evidence.unapproved if allowed else [*evidence.unapproved, _OTHER_BASELINE]
    return evidence.model_copy(update={"branch": branch, "unapproved": unapproved})


def _baseline(read: Read) -> str | None:
    """The digest that the baseline's file would have as a candidate."""
    if (text := read(BASELINE)) is None:
        return None
    try:
        rows = [orjson.loads(line) for line in text.split("\n") if line.strip()]
    except orjson.JSONDecodeError:
        return digest(text)
    return digest(sorted(map(digest, rows)))
