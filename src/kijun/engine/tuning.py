"""Which cases shaped a judge's rubric, through `improve`. They would flatter it in a test.

People copy and edit a proposal before they adopt it, so it is known by the sentences that it added.
Only their digests are kept, and the outputs' keys: nothing that a purge would have to find.
"""

import re
from collections.abc import Collection

import orjson
import polars as pl

from kijun.engine.workspace import Workspace
from kijun.raters.judges import Judge
from kijun.records.base import digest, short
from kijun.records.criteria import fold

_KIND = "tuning"
_TELLING = 24  # bytes from which a sentence that two rubrics share is no coincidence


def record_tuning(
    workspace: Workspace, current: Judge, proposed: Judge, outputs: Collection[int]
) -> None:
    added = _marks(proposed) - _marks(current)
    body = orjson.dumps({"marks": sorted(added), "outputs": sorted(outputs)}).decode()
    workspace.store.documents.save(_KIND, f"criterion {current.criterion_name}", body)


def tuned_on(workspace: Workspace, judge: Judge) -> pl.Expr:
    """Whether a row's `case_id` tuned any proposal that lives on in this judge."""
    store, marks, outputs = workspace.store, _marks(judge), set[int]()
    for document in store.documents.newest(_KIND, f"criterion {judge.criterion_name}", limit=None):
        tuning = orjson.loads(document.body)
        if marks.intersection(tuning["marks"]):
            outputs.update(tuning["outputs"])
    return pl.col("case_id").is_in({output.case_id for output in store.runs.fetch(outputs)})


def _marks(judge: Judge) -> set[str]:
    """Of the whole rubric, and of each sentence in it or in the examples' reasons."""
    text = "\n".join([judge.rubric, *(example.reason for example in judge.examples)])
    sentences = (" ".join(part.split()) for part in re.split(r"[.!?。\n]", fold(text)))
    telling = [fold(judge.rubric), *(s for s in sentences if len(s.encode()) >= _TELLING)]
    return {short(digest(mark)) for mark in telling}
