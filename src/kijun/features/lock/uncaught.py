"""Which kinds of planted error would get through the gate."""

from collections.abc import Collection, Sequence
from statistics import fmean
from typing import get_args

from kijun.core.checks.run import fail_a_check
from kijun.core.workspace import Workspace
from kijun.features.probe import MOST, Planted, sample_with
from kijun.records.base import digest
from kijun.records.criteria import ErrorKind
from kijun.records.outputs import Output

_DRAWN = 100  # outputs of the baseline, in which to look for a place for each error


def uncaught(
    workspace: Workspace, baseline: Sequence[Output], judges: Collection[Planted]
) -> list[ErrorKind]:
    """The kinds that neither one of these gating `judges` nor the blocking checks mostly catch.

    A kind for which the baseline's answers have no place is left out. So is `empty`, since the gate
    itself looks for blank answers.
    """
    drawn = sorted(baseline, key=lambda output: digest(output.id))[:_DRAWN]
    sound = [o for o, fails in zip(drawn, fail_a_check(workspace, drawn), strict=True) if not fails]
    caught = {kind for judge in judges for kind, found in judge.items() if found.mostly_caught}
    left = [kind for kind in get_args(ErrorKind) if kind not in (*caught, "empty")]
    samples = {kind: sample_with(kind, sound or drawn) for kind in left}
    return [
        kind
        for kind, planted in samples.items()
        if planted and not (sound and fmean(fail_a_check(workspace, planted)) >= MOST)
    ]
