"""Choosing the anchors for a new lock: those in force stay, and labelled outputs join them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from kijun.analysis.verdicts import interpret, settle
from kijun.engine.anchors import AnchorSet
from kijun.engine.calibrating import Labelled, rubric_examples
from kijun.engine.workspace import Workspace
from kijun.records.base import digest, short
from kijun.records.criteria import REVIEW
from kijun.records.lock import Anchor
from kijun.records.outputs import Output
from kijun.records.ratings import SUBJECT


def choose_anchors(
    workspace: Workspace, labelled: Labelled, in_force: Sequence[Anchor], dropped: Collection[str]
) -> tuple[AnchorSet, Labelled]:
    """The judge's anchors, and its labels together with those that only the anchors still hold.

    The draw is uniform: boundary cases alone are blind to a judge that misses clear failures.
    """
    judge = labelled.judge
    offered = {anchor.id: (anchor, output) for anchor, output in _offered(workspace, labelled)}
    kept = {
        a.id: a for a in in_force if a.criterion == judge.criterion_name and a.id not in dropped
    }
    eligible = sorted(offered.keys() - set(dropped), key=digest)
    production = {run.name for run in workspace.store.runs.all("production")}
    incidents = (
        anchor.id
        for anchor, _ in map(offered.__getitem__, eligible)
        if anchor.run in production and _has_failure(anchor, judge.criterion.passing)
    )
    chosen = {*eligible[: labelled.policy.anchors], *incidents, *kept}
    absent = _absent(workspace, labelled, [a for a in kept.values() if a.id not in offered])
    pairs = [offered[id] for id in chosen if id in offered] + absent.pairs
    anchors = AnchorSet(sorted(pairs, key=lambda pair: pair[0].id))
    if not absent.pairs:
        return anchors, labelled
    return anchors, replace(
        labelled,
        outputs=pl.concat([labelled.outputs, absent.outputs(workspace)], how="diagonal"),
        people=pl.concat([labelled.people, absent.people()]),
    )


def labelled_failures(workspace: Workspace, labelled: Labelled) -> list[Anchor]:
    """The outputs that people failed, as the anchors that they would be."""
    passing = labelled.judge.criterion.passing
    return [anchor for anchor, _ in _offered(workspace, labelled) if _has_failure(anchor, passing)]


def _offered(workspace: Workspace, labelled: Labelled) -> list[tuple[Anchor, Output]]:
    """Every labelled output as an anchor, with people's settled verdicts."""
    judge = labelled.judge
    rated = interpret(labelled.people, judge.criterion).filter(pl.col("label") != REVIEW)
    labels: dict[int, dict[int, str]] = defaultdict(dict)
    disputed: dict[int, list[int]] = defaultdict(list)
    for key, step, label, dissent in (
        settle(rated, judge.criterion).select(*SUBJECT, "label", "dissent").iter_rows()
    ):
        labels[key][step] = label
        disputed[key] += [step] * bool(dissent)
    runs = dict(labelled.outputs.select("output", "run").iter_rows())
    return [
        (
            Anchor(
                id=f"{output.id}@{short(output.digest)[:8]}",
                criterion=judge.criterion_name,
                run=runs[output.key],
                labels=labels[output.key],
                disputed=disputed[output.key],
                output=output.row,
            ),
            output,
        )
        for output in workspace.store.runs.fetch(labels)
    ]


def _absent(workspace: Workspace, labelled: Labelled, anchors: Sequence[Anchor]) -> AnchorSet:
    """Anchors that this store has no labels for, less those that can no longer test the judge."""
    judge = labelled.judge
    on_scale = (a for a in anchors if set(a.labels.values()) <= set(judge.criterion.labels))
    stored = AnchorSet.stored(workspace, on_scale, judge.criterion_name)
    given_away = set(rubric_examples(workspace, judge, stored.people())["output"])
    return AnchorSet([pair for pair in stored.pairs if pair[1].key not in given_away])


def _has_failure(anchor: Anchor, passing: Collection[str]) -> bool:
    return bool(passing) and any(label not in passing for label in anchor.labels.values())
