"""The marks on a baseline's cases, by which the gate watches them: slices, risk, `must_pass`."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from kijun.core.workspace import Workspace
from kijun.files.lock import LockedFiles
from kijun.i18n import tr, trn
from kijun.records.columns import must_pass
from kijun.records.outputs import Output
from kijun.records.policy import Policy
from kijun.render.figures import listed


def lost_marks(
    workspace: Workspace, approved: LockedFiles, baseline: Sequence[Output]
) -> list[str]:
    """The slices and cases that the gate would stop watching, by the baseline's marks."""
    policies = [judge.policy for judge in approved.lock.judges.values()]
    columns = {*approved.lock.slices, *(name for policy in policies for name in policy.high_risk)}
    kept = {output.case_id for output in baseline}
    before = approved.intact_baseline() or []
    old = [output for output in before if output.case_id in kept]
    lost = _slices_by_case(old, columns) - _slices_by_case(baseline, workspace.config.slice_columns)
    changes: list[str] = [
        trn(
            "the slice {name} is no longer tested in {n:,} case",
            "the slice {name} is no longer tested in {n:,} cases",
            cases,
            name=name,
        )
        for name, cases in sorted(Counter(name for name, _ in lost).items())
    ]
    if unmarked := sorted(_high_risk(old, policies) - _high_risk(baseline, policies)):
        changes.append(
            tr(
                "the new baseline no longer marks these as high-risk: {cases}",
                cases=listed(unmarked),
            )
        )
    was, now = ({o.case_id for o in side if must_pass(o)} for side in (before, baseline))
    if unmarked := sorted(was - now):
        changes.append(tr("these cases are no longer `must_pass`: {cases}", cases=listed(unmarked)))
    return changes


def _slices_by_case(outputs: Iterable[Output], columns: Collection[str]) -> set[tuple[str, str]]:
    return {(name, output.case_id) for output in outputs for name in output.sliced(columns)}


def _high_risk(outputs: Sequence[Output], policies: Iterable[Policy]) -> set[str]:
    return {o.case_id for p in policies for o in outputs if p.is_high_risk(o)}
