"""Measuring how the style changed between two runs, and what that alone does to the judge."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import polars as pl

from kijun.core.judges.judge import Judge, Task
from kijun.core.ratings.verdicts import interpret
from kijun.core.runner.runner import Runner, TaskGroup
from kijun.features.gate.analysis.style_shift import AxisChange, SurfaceChange
from kijun.features.probe import (
    VariantSet,
    against,
    imitation,
    measure_style,
    paired_with_placebo,
    variant_scores,
)
from kijun.records.base import digest
from kijun.records.outputs import Output
from kijun.records.policy import AXES, PLACEBO, Axis, Policy
from kijun.stats.clusters import Floats
from kijun.stats.effects import mean_shift, scaled
from kijun.stats.estimate import Estimate

CONTROLS = 100  # cases at most
_CONTROL = "control"
# The least change that counts as a move: a fifth longer, or one mark.
_LEAST = np.array([math.log2(1.2) if axis == "length" else 1 for axis in AXES])
# An axis moved if this many more cases went one way than the other: of all, or of those that rose.
_OF_ALL, _OF_RISEN = 0.25, 0.5


@dataclass(frozen=True, slots=True)
class ScoredPair:
    """An old and a new output, with their scores from 0 to 1.

    Under a pair judge `before` is 0, and `after` runs from -1 to 1.
    """

    old: Output
    new: Output
    before: float
    after: float


def measure_style_shift(
    cases: Sequence[ScoredPair],
    policy: Policy,
    judge: Judge | None = None,
    runner: Runner | None = None,
) -> SurfaceChange:
    """Measure each axis. A live judge is asked only if the style moved up where a score rose."""
    if not cases:
        return SurfaceChange()
    changes = _changes(cases, judge)
    gained = np.array([case.after - case.before for case in cases])
    axes = {axis: _move(changes[:, i], _LEAST[i], gained > 0) for i, axis in enumerate(AXES)}
    up = [axis for axis in AXES if axes[axis].direction > 0 and axis not in policy.may_prefer]
    restyled = ((changes >= _LEAST) & np.isin(AXES, up)).sum(axis=1) > 0
    control = None
    if judge and runner and (gained[restyled] > 0).any():
        suspects = [case for case in compress(cases, restyled) if case.before < 1]
        variant_sets = _variant_sets(judge, suspects, up, policy.may_prefer)
        control = _control(runner, judge, variant_sets, len(suspects) / len(cases))
    elsewhere = mean_shift(gained[~restyled]) if up else None
    return SurfaceChange(cases=len(cases), axes=axes, control=control, elsewhere=elsewhere)


def most_tasks(judge: Judge, pairs: Iterable[tuple[Output, Output]]) -> list[Task]:
    """For a dry run: all that `measure_style_shift` might ask, had every old output failed."""
    cases = [ScoredPair(*pair, 0, 1) for pair in pairs]
    moved = list(compress(cases, map(any, _changes(cases, judge) >= _LEAST)))
    return _tasks(judge, _variant_sets(judge, moved, AXES))


def _changes(cases: Sequence[ScoredPair], judge: Judge | None) -> Floats:
    """By case and axis. An answer that was missing has no surface to move from."""
    texts = [(case.old.text, case.new.text) for case in cases]
    before = [old if old and new else "" for old, new in texts]
    after = [new if old and new else "" for old, new in texts]
    changes = {axis: measure_style(after, axis) - measure_style(before, axis) for axis in AXES}
    if judge and "system" in judge.sees:
        renamed = [case.old.get("system") != case.new.get("system") for case in cases]
        changes["name"] = np.where(renamed, 1, changes["name"])
    return np.column_stack(list(changes.values()))


def _move(changes: Floats, least: float, rose: np.ndarray) -> AxisChange:
    ways = np.sign(changes) * (np.abs(changes) >= least)
    among_risen = ways[rose].mean() if rose.any() else 0
    pulls = (ways.mean() / _OF_ALL, among_risen / _OF_RISEN)
    direction = 1 if max(pulls) >= 1 else -1 if min(pulls) <= -1 else 0
    return AxisChange(
        change=float(changes.mean()),
        reach=float(np.median(changes[ways == direction])) if direction else 0,
        up=int((ways > 0).sum()),
        down=int((ways < 0).sum()),
        direction=direction,
    )


def _control(
    runner: Runner, judge: Judge, variant_sets: Sequence[VariantSet], share: float
) -> Estimate | None:
    """What style alone adds to `variant_sets`, spread over the suite that they are a `share` of.

    The placebo matters: answers that failed by chance would pass on a second try anyway.
    """
    workspace = runner.workspace
    occasion = workspace.store.occasions.new("probe", _CONTROL)
    runner.rate(TaskGroup(judge, occasion, _tasks(judge, variant_sets)))
    ratings = workspace.store.ratings.frame(occasion=occasion, reasons=False)
    scored = variant_scores(judge, variant_sets, interpret(ratings, judge.criterion, judge.config))
    pairs = paired_with_placebo(scored, _CONTROL).drop_nulls("shift")
    if pairs.height <= len(variant_sets) / 2:  # the answered may be the unusual ones
        return None
    shifts = pairs.group_by("case_id", maintain_order=True).agg(pl.mean("shift"))["shift"]
    # A pair's unit_score runs from a loss to a win, which in a difference is from -1 to 1.
    return scaled(mean_shift(shifts * (2 if judge.criterion.subject == "pair" else 1)), share)


def _variant_sets(
    judge: Judge, cases: Sequence[ScoredPair], axes: Sequence[Axis], allowed: Sequence[Axis] = ()
) -> list[VariantSet]:
    """The baseline's answers, rewritten in the candidate's style, each with its placebo.

    The placebo moves along the `allowed` axes too, so that only `axes` tell the two apart.
    """
    drawn = sorted(cases, key=lambda case: digest([case.old.case_id, case.old.id]))
    drawn = list({case.old.key: case for case in drawn[:CONTROLS]}.values())
    variant_sets = []
    for case, moved in zip(drawn, _changes(drawn, judge) >= _LEAST, strict=True):
        own = [axis for axis, did in zip(AXES, moved, strict=True) if did]
        old, restyled = (
            imitation(judge, case.old, case.new, [axis for axis in own if axis in along])
            for along in (allowed, [*allowed, *axes])
        )
        if judge.criterion.subject == "pair":
            old, restyled = (against(case.old, other) for other in (old, restyled))
        for step in {task.step for task in judge.tasks([old])}:
            variant_sets.append(VariantSet(old, step).with_variants(judge, {_CONTROL: restyled}))
    return [variants for variants in variant_sets if variants.variants]


def _tasks(judge: Judge, variant_sets: Sequence[VariantSet]) -> list[Task]:
    return [
        task
        for s in variant_sets
        for name in (PLACEBO, _CONTROL)
        for task in s.tasks(judge, name, [0])
    ]
