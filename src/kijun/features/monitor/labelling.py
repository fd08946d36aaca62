"""Queueing a period's outputs for labelling, and reading the labels that people gave them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from itertools import chain, zip_longest

import polars as pl

from kijun.core.judges.judge import Judge
from kijun.core.ratings.recorded import random_labels
from kijun.core.workspace import Workspace
from kijun.features.calibrate import labels_for
from kijun.features.lock import labelled_failures
from kijun.features.monitor.analysis.findings import LabelAudit, Pair, audit_labels
from kijun.features.monitor.intake import period_of
from kijun.features.monitor.report import Queued
from kijun.features.monitor.scoring import first_verdicts
from kijun.files.lock import LockedFiles
from kijun.records.outputs import Run

_AUDITED = 120  # periods


def queue(
    workspace: Workspace,
    keys: Sequence[int],
    verdicts: Mapping[str, pl.DataFrame],
    in_new_slices: Sequence[int],
) -> Queued:
    """Queue a few outputs at random, and some that failed, were unsure or are in a new slice.

    `keys` are in the order of the draw, so their first few are random whatever a judge said.
    """
    config, queues = workspace.config.monitor, workspace.store.queues
    # not translated: the reasons are stored values
    random = dict.fromkeys(keys[: config.queue_random], "drawn at random")
    kinds = [[(key, "new slice") for key in in_new_slices]]
    for name, rated in verdicts.items():
        kinds.append([(key, f"failed by {name}") for key in rated.filter(passed=False)["output"]])
        kinds.append([(key, f"unsure: {name}") for key in rated.filter("unsure")["output"]])
    flagged: dict[int, str] = {}
    # The kinds take turns, so that a flood of failures leaves room for the others.
    for key, why in filter(None, chain.from_iterable(zip_longest(*kinds))):
        if key not in random and len(flagged) < config.queue_flagged:
            flagged.setdefault(key, why)
    queues.add("random", random)
    queues.add("production", flagged)
    return Queued(random=len(random), flagged=len(flagged))


def unanchored_failures(
    workspace: Workspace, locked: LockedFiles, judges: Iterable[Judge], period: str
) -> list[str]:
    """The period of each output that people failed, and that only a lock can save from a purge."""
    kept = timedelta(days=workspace.config.privacy.retention_days)
    start = (date.fromisoformat(period[:10]) - kept).isoformat()
    labelled = (run for run in workspace.rated_runs("person") if run.role == "production")
    runs = {run.name: run for run in labelled if period_of(run) >= start}
    if not runs:
        return []
    settled = {(anchor.criterion, anchor.id) for anchor in locked.anchors()}
    settled |= {dropped for file in locked.lock.anchors for dropped in file.dropped}
    waiting = {
        anchor.id: period_of(runs[anchor.run])
        for judge in judges
        for anchor in labelled_failures(workspace, labels_for(workspace, judge, runs.values()))
        if (anchor.criterion, anchor.id) not in settled
    }
    return list(waiting.values())


def audit_random_labels(
    workspace: Workspace, judge: Judge, runs: Sequence[Run], start: str
) -> LabelAudit | None:
    """Compare people's labels on the random queues with the judge, in the periods from `start`."""
    recent = sorted((run for run in runs if period_of(run) >= start), key=period_of)[-_AUDITED:]
    periods = {run.key: period_of(run) for run in recent}
    queued = workspace.store.queues.frame("random", recent, purged=True)
    drawn = dict(queued.select("output", "run").iter_rows())
    labels = workspace.store.ratings.frame(kind="person", outputs_in=list(drawn), reasons=False)
    if labels.is_empty():
        return None
    people = random_labels(workspace, labels, judge.criterion_name)
    labelled: dict[str, list[Pair]] = defaultdict(list)
    for key, passed in first_verdicts(workspace, judge, list(people)).items():
        labelled[periods[drawn[key]]].append((passed, people[key]))
    return audit_labels(labelled)
