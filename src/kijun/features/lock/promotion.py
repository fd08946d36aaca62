"""Whether a run has passed the gate, and so may become the baseline without a reason."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.gate import Decision, Releases, decide, identity, read_bundle
from kijun.files.lock import LOCK, LockedFiles, anchors_path, read_reviews
from kijun.records.base import digest
from kijun.records.outputs import Output, Run
from kijun.records.policy import Policy
from kijun.render.figures import count, listed

_DID_NOT_PASS = {
    None: "the new baseline {} has not been through the gate under today's lock",
    "block": "the new baseline {} was blocked by the gate",
    "investigate_judge": "the new baseline {} was held by the gate, whose judge was in doubt",
    "human_review": "the new baseline {} was held by the gate for review",
}


@dataclass(frozen=True)
class Promotion:
    passed: Decision | None = None  # the gate that the new baseline passed
    unearned: str | None = None  # or else the amendment that promoting it would be


def promotion(
    workspace: Workspace, approved: LockedFiles | None, run: Run, bundle: str | Path | None
) -> Promotion:
    """What making `run` the baseline rests on. A first or unchanged baseline needs nothing.

    Its latest gate under today's baseline and lock decides, with people's reviews as they are now.
    """
    if approved is None and (workspace.root / anchors_path(1)).exists():
        return Promotion(unearned=f"the earlier {LOCK} was deleted, and is replaced by a new one")
    if approved is None:
        return Promotion()
    new = digest(sorted(identity(run, output) for output in workspace.store.runs.outputs(run)))
    old = digest(sorted(output.digest for output in _outputs(approved) or ()))
    if new == old:
        return Promotion()
    wanted = new, old, approved.lock.terms
    bundled = [_from_bundle(workspace, bundle, run, wanted)] if bundle else []
    stored = Releases(workspace.root, workspace.store.documents, None).every()
    same = (r.decision for r in stored if _gated(r.decision) == wanted)
    latest = max(filter(None, [next(same, None), *bundled]), key=lambda d: d.time, default=None)
    outcome = latest.outcome if latest else None
    if outcome == "pass":
        return Promotion(passed=latest)
    return Promotion(unearned=_DID_NOT_PASS[outcome].format(run.title))


def lost_slices(
    workspace: Workspace, approved: LockedFiles, baseline: Sequence[Output]
) -> list[str]:
    """The slices that the gate would stop watching, since it goes by the baseline's marks."""
    policies = [judge.policy for judge in approved.lock.judges.values()]
    columns = {*approved.lock.slices, *(name for policy in policies for name in policy.high_risk)}
    kept = {output.case_id for output in baseline}
    old = [output for output in _outputs(approved) or () if output.case_id in kept]
    lost = _marks(old, columns) - _marks(baseline, workspace.config.slice_columns)
    changes = [
        f"the slice {name} is no longer tested in {count(sum(n == name for n, _ in lost), 'case')}"
        for name in sorted({name for name, _ in lost})
    ]
    if calmed := sorted(_high_risk(old, policies) - _high_risk(baseline, policies)):
        changes.append(f"the new baseline no longer marks these as high-risk: {listed(calmed)}")
    return changes


def _marks(outputs: Iterable[Output], columns: Collection[str]) -> set[tuple[str, str]]:
    return {(name, output.case_id) for output in outputs for name in output.sliced(columns)}


def _high_risk(outputs: Sequence[Output], policies: Iterable[Policy]) -> set[str]:
    return {o.case_id for p in policies for o in outputs if p.is_high_risk(o.sliced(p.high_risk))}


def _outputs(approved: LockedFiles) -> list[Output] | None:
    """None if the baseline's file is lost or edited: a lock with a reason can then replace it."""
    try:
        return approved.baseline()
    except KijunError:
        return None


def _from_bundle(
    workspace: Workspace, bundle: str | Path, run: Run, wanted: tuple[str, str, str]
) -> Decision:
    decision = decide(read_bundle(bundle), read_reviews(workspace.root))
    if _gated(decision) != wanted:
        raise KijunError(
            f"{bundle} is not from a gate of these exact outputs under today's baseline and lock.",
            f"Give the file that was gated, or run `kijun gate` on {run.title} again.",
        )
    return decision


def _gated(decision: Decision) -> tuple[str, str, str | None] | None:
    """The digests of both sides and of the lock's terms. `compare` does not count as a gate."""
    sides = decision.candidate.digest, decision.baseline.digest, decision.terms
    return sides if decision.command == "gate" else None
