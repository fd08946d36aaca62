"""Whether a run has passed the gate, and so may become the baseline without a reason."""

from dataclasses import dataclass
from pathlib import Path

from kijun.analysis.gate.decision import Decision, decide
from kijun.engine.pairing import identity
from kijun.engine.people.releases import Releases
from kijun.engine.releases import read_bundle
from kijun.engine.workspace import Workspace
from kijun.errors import KijunError
from kijun.files.lock import Approved
from kijun.files.reviews import read_reviews
from kijun.records.base import digest
from kijun.records.outputs import Run

_DID_NOT_PASS = {
    None: "the new baseline {} has not been through the gate",
    "block": "the new baseline {} was blocked by the gate",
    "investigate_judge": "the new baseline {} was held by the gate, whose judge was in doubt",
    "human_review": "the new baseline {} was held by the gate for review",
}


@dataclass(frozen=True)
class Promotion:
    passed: Decision | None = None  # the gate that the new baseline passed
    unearned: str | None = None  # or else the amendment that promoting it would be


def promotion(
    workspace: Workspace, approved: Approved | None, run: Run, bundle: str | Path | None
) -> Promotion:
    """What making `run` the baseline rests on. A first or unchanged baseline needs nothing.

    Its latest gate against today's baseline decides, with people's reviews as they are now.
    """
    if approved is None:
        return Promotion()
    new = digest(sorted(identity(run, output) for output in workspace.store.runs.outputs(run)))
    old = _locked_baseline(approved)
    if new == old:
        return Promotion()
    bundled = [_from_bundle(workspace, bundle, run, (new, old))] if bundle else []
    stored = Releases(workspace.root, workspace.store.documents, None).every()
    same = (r.decision for r in stored if _gated(r.decision) == (new, old))
    latest = max(filter(None, [next(same, None), *bundled]), key=lambda d: d.time, default=None)
    outcome = latest.outcome if latest else None
    if outcome == "pass":
        return Promotion(passed=latest)
    return Promotion(unearned=_DID_NOT_PASS[outcome].format(run.title))


def _locked_baseline(approved: Approved) -> str | None:
    """None if its file is lost or edited: a new lock with a reason can then replace it."""
    try:
        return digest(sorted(output.digest for output in approved.baseline()))
    except KijunError:
        return None


def _from_bundle(
    workspace: Workspace, bundle: str | Path, run: Run, sides: tuple[str, str | None]
) -> Decision:
    decision = decide(read_bundle(bundle), read_reviews(workspace.root))
    if _gated(decision) != sides:
        raise KijunError(
            f"{bundle} is not from a gate of these exact outputs against today's baseline.",
            f"Give the file that was gated, or run `kijun gate` on {run.title} again.",
        )
    return decision


def _gated(decision: Decision) -> tuple[str, str] | None:
    """The digests of both sides. `compare` scores no anchors, so it does not count as a gate."""
    sides = decision.candidate.digest, decision.baseline.digest
    return sides if decision.command == "gate" else None
