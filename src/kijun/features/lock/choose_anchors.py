"""Choosing the anchors for a new lock: those in force stay, and labelled outputs join them."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import polars as pl

from kijun.core.ratings.golden import GoldenSet
from kijun.core.ratings.verdicts import interpret, settle
from kijun.core.workspace import Workspace
from kijun.features.calibrate import AnchorSet, JudgeLabels, anchor_id
from kijun.records.base import digest
from kijun.records.criteria import REVIEW
from kijun.records.lock import Anchor
from kijun.records.outputs import Output
from kijun.records.ratings import SUBJECT


def choose_anchors(
    workspace: Workspace,
    labelled: JudgeLabels,
    in_force: Sequence[Anchor],
    dropped: Collection[str],
) -> AnchorSet:
    """The judge's anchors. Of outputs that it cannot tell apart, only one is drawn.

    The draw is uniform: boundary cases alone are blind to a judge that misses clear failures.
    """
    judge = labelled.judge
    possible = {
        anchor.id: (anchor, output) for anchor, output in _possible_anchors(workspace, labelled)
    }
    kept = {
        a.id: a for a in in_force if a.criterion == judge.criterion_name and a.id not in dropped
    }
    eligible = sorted(possible.keys() - set(dropped), key=digest)
    production = {run.name for run in workspace.store.runs.all("production")}
    incidents = (
        anchor.id
        for anchor, _ in map(possible.__getitem__, eligible)
        if anchor.run in production and _has_failure(anchor, judge.criterion.passing)
    )
    golden = GoldenSet.of(labelled.outputs, labelled.people, judge.criterion)
    distinct = set(golden.distinct(labelled.seen).subjects["output"])
    if labelled.policy.standard == "person":  # only these can test it against a second person
        eligible.sort(key=lambda id: not possible[id][0].opinions)
    drawn = [id for id in eligible if possible[id][1].key in distinct][: labelled.policy.anchors]
    chosen = {*drawn, *incidents, *kept}
    pairs = [possible[id] for id in chosen if id in possible] + labelled.anchors.pairs
    return AnchorSet(sorted(pairs, key=lambda pair: pair[0].id))


def declined_anchors(
    workspace: Workspace, labelled: JudgeLabels, ids: Collection[str]
) -> list[tuple[str, str]]:
    """The criterion and id of each labelled output that would be an anchor under one of `ids`."""
    possible = _possible_anchors(workspace, labelled) if ids else []
    return [(anchor.criterion, anchor.id) for anchor, _ in possible if anchor.id in ids]


def labelled_failures(workspace: Workspace, labelled: JudgeLabels) -> list[Anchor]:
    """The outputs that people failed, as the anchors that they would be."""
    passing = labelled.judge.criterion.passing
    return [
        anchor
        for anchor, _ in _possible_anchors(workspace, labelled)
        if _has_failure(anchor, passing)
    ]


def _possible_anchors(workspace: Workspace, labelled: JudgeLabels) -> list[tuple[Anchor, Output]]:
    """Each output that the store has labels for, as an anchor with people's settled verdicts."""
    judge = labelled.judge
    rated = interpret(labelled.people, judge.criterion).filter(pl.col("label") != REVIEW)
    labels: dict[int, dict[int, str]] = defaultdict(dict)
    disputed: dict[int, list[int]] = defaultdict(list)
    for key, step, label, dissent in (
        settle(rated, judge.criterion).select(*SUBJECT, "label", "dissent").iter_rows()
    ):
        labels[key][step] = label
        if dissent:
            disputed[key].append(step)
    opinions = _opinions(workspace, judge.criterion_name, rated)
    runs = dict(labelled.outputs.select("output", "run").iter_rows())
    return [
        (
            Anchor(
                id=anchor_id(output),
                criterion=judge.criterion_name,
                run=runs[output.key],
                labels=labels[output.key],
                disputed=disputed[output.key],
                opinions=opinions[output.key],
                output=output.row,
            ),
            output,
        )
        for output in workspace.store.runs.fetch(labels.keys() - set(labelled.anchors.keys))
    ]


def _opinions(
    workspace: Workspace, criterion: str, rated: pl.DataFrame
) -> dict[int, dict[int, list[str]]]:
    """Each person's label, by output and step, where a judge is held to a second person."""
    config = workspace.config
    standards = {p.standard for j, p in config.gate.items() if config.criterion_of(j) == criterion}
    opinions: dict[int, dict[int, list[str]]] = defaultdict(dict)
    if "person" in standards:
        given = rated.filter(~pl.col("ruling")).group_by(SUBJECT).agg(pl.col("label").sort())
        for key, step, labels in given.sort(SUBJECT).iter_rows():
            if len(labels) > 1:
                opinions[key][step] = labels
    return opinions


def _has_failure(anchor: Anchor, passing: Collection[str]) -> bool:
    return bool(passing) and any(label not in passing for label in anchor.labels.values())
