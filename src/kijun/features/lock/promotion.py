"""Whether a run has passed the gate, and so may become the baseline without a reason."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import eq
from pathlib import Path

from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.gate import Decision, Releases, decide, identity, read_bundle
from kijun.files.lock import LOCK, LockedFiles, anchors_path, read_reviews
from kijun.i18n import tr
from kijun.records.base import digest
from kijun.records.columns import MUST_PASS, row_digest_without
from kijun.records.outputs import Output, Run, outputs_digest


@dataclass(frozen=True)
class Promotion:
    """What a new baseline rests on. Both fields are None if the baseline does not change."""

    passed: Decision | None = None  # the gate that the new baseline passed
    unearned: str | None = None  # or else the amendment that promoting it would be


def promotion(
    workspace: Workspace,
    approved: LockedFiles | None,
    run: Run,
    outputs: Sequence[Output],
    bundle: str | Path | None,
) -> Promotion:
    """What making `run` the baseline rests on. A first baseline needs nothing, nor do new marks.

    Its latest gate under today's baseline and lock decides, with people's reviews as they are now.
    """
    if approved is None and (workspace.root / anchors_path(1)).exists():
        return Promotion(
            unearned=tr("the earlier {lock} was deleted, and is replaced by a new one", lock=LOCK)
        )
    if approved is None:
        return Promotion()
    was = approved.intact_baseline() or []
    if _same_but_for_marks(outputs, was):
        return Promotion()
    new = digest(sorted(identity(run, output) for output in outputs))
    old = outputs_digest(was)
    wanted = new, old, approved.lock.terms
    bundled = [_from_bundle(workspace, bundle, run, wanted)] if bundle else []
    stored = Releases(workspace.root, workspace.store.documents, None).every()
    same = (r.decision for r in stored if _gated(r.decision) == wanted)
    latest = max(filter(None, [next(same, None), *bundled]), key=lambda d: d.time, default=None)
    outcome = latest.outcome if latest else None
    if outcome == "pass":
        return Promotion(passed=latest)
    return Promotion(unearned=_not_passed(outcome, run.title))


def _same_but_for_marks(new: Sequence[Output], old: Sequence[Output]) -> bool:
    def unmarked(outputs: Sequence[Output]) -> Iterator[str]:
        in_order = sorted(outputs, key=lambda output: output.id)
        return (row_digest_without([MUST_PASS], output.row) for output in in_order)

    return len(new) == len(old) and all(map(eq, unmarked(new), unmarked(old)))


def _not_passed(outcome: str | None, run: str) -> str:
    if outcome == "block":
        return tr("the new baseline {run} was blocked by the gate", run=run)
    if outcome == "investigate_judge":
        return tr("the new baseline {run} was held by the gate, whose judge was in doubt", run=run)
    if outcome == "human_review":
        return tr("the new baseline {run} was held by the gate for review", run=run)
    return tr("the new baseline {run} has not been through the gate under today's lock", run=run)


def _from_bundle(
    workspace: Workspace, bundle: str | Path, run: Run, wanted: tuple[str, str, str]
) -> Decision:
    decision = decide(read_bundle(bundle), read_reviews(workspace.root))
    if _gated(decision) != wanted:
        raise KijunError(
            tr(
                "{bundle} is not from a gate of these exact outputs under today's baseline and "
                "lock.",
                bundle=bundle,
            ),
            tr("Give the file that was gated, or run `kijun gate` on {run} again.", run=run.title),
        )
    return decision


def _gated(decision: Decision) -> tuple[str, str, str | None] | None:
    """The digests of both sides and of the lock's terms. `compare` does not count as a gate."""
    sides = decision.candidate.digest, decision.baseline.digest, decision.terms
    return sides if decision.command == "gate" else None
