"""Copying verdicts onto a run from wherever the same contract has seen the same content."""

from collections import defaultdict

import polars as pl

from kijun.core.judges.judge import Judge, Task
from kijun.core.ratings.scoring import stored_ratings
from kijun.core.workspace import Workspace
from kijun.records.base import digest
from kijun.records.outputs import Run
from kijun.records.ratings import Slot

_MEASURED_AFRESH = ("anchors", "baseline", "production")  # a copy there would hide drift


def reuse_verdicts(workspace: Workspace, judge: Judge, run: Run, occasion: int) -> int:
    """Copy the newest verdicts on the same content into empty slots, and return how many.

    A run that has been scored with `--fresh` takes none, or old verdicts would return to it.
    """
    store = workspace.store
    if run.role in _MEASURED_AFRESH or not store.occasions.is_first(occasion):
        return 0
    rater = workspace.rater(judge)
    filled = store.ratings.filled(occasion, rater)
    if judge.criterion.subject == "output" and len(filled) == run.size:
        return 0
    earlier = stored_ratings(workspace, judge, reasons=False).filter(
        pl.col("unanswered").is_null(), pl.col("occasion") != occasion, repeat=0
    )
    if earlier.is_empty():
        return 0
    wanted: dict[str, list[Slot]] = defaultdict(list)
    for task in judge.tasks(store.runs.outputs(run)):
        if task.slot not in filled and not judge.automatic_failure(task):
            wanted[_content(judge, task)].append(task.slot)

    copied = 0
    for (source,), given in earlier.sort("occasion", descending=True).group_by(
        "occasion", maintain_order=True
    ):
        if not wanted:
            break
        answered = set(given.select("output", "step", "presentation", "repeat").iter_rows())
        copies = {
            slot: task.slot
            for task in judge.tasks(store.runs.fetch(given["output"]))
            if task.slot in answered and not judge.automatic_failure(task)
            for slot in wanted.pop(_content(judge, task), ())
        }
        store.ratings.copy(rater, source, copies, occasion, judge.criterion_name)
        copied += len(copies)
    return copied


def _content(judge: Judge, task: Task) -> str:
    return digest([task.presentation, judge.view(task)])
