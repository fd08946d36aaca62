"""Which cases `improve` tuned a rubric on, so that they are not used to test that rubric.

People copy and edit a proposal before they adopt it, so it is known by the sentences that it added.
Only their digests are kept, and the outputs' keys: nothing that a purge would have to find.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from kijun.core.judges.judge import Judge
from kijun.core.workspace import Workspace
from kijun.records.base import digest, short
from kijun.records.criteria import fold
from kijun.store.documents import DocumentKind

_DISTINCTIVE = 24  # bytes from which a sentence that two rubrics share is no coincidence


@dataclass(frozen=True, slots=True)
class Tuning:
    """What a proposed rubric added, and the outputs from which it was written."""

    marks: list[str]
    outputs: list[int]


_TUNING = DocumentKind("tuning", Tuning)


def record_tuning(
    workspace: Workspace, current: Judge, proposed: Judge, outputs: Collection[int]
) -> None:
    """Store what `proposed` adds to the current rubric, and the outputs that it came from."""
    added = _sentence_digests(proposed) - _sentence_digests(current)
    tuning = Tuning(sorted(added), sorted(outputs))
    workspace.store.documents.save(_TUNING, f"criterion {current.criterion_name}", tuning)


def tuned_on(workspace: Workspace, judge: Judge) -> pl.Expr:
    """Whether a row's `case_id` tuned any proposal that lives on in this judge."""
    store, marks, outputs = workspace.store, _sentence_digests(judge), set[int]()
    topic = f"criterion {judge.criterion_name}"
    for document in store.documents.newest(_TUNING, topic, limit=None):
        if marks.intersection(document.body.marks):
            outputs.update(document.body.outputs)
    return pl.col("case_id").is_in({output.case_id for output in store.runs.fetch(outputs)})


def _sentence_digests(judge: Judge) -> set[str]:
    """Digests of the whole rubric, and of each sentence in it or in the examples' reasons."""
    text = "\n".join([judge.rubric, *(example.reason for example in judge.examples)])
    sentences = (" ".join(part.split()) for part in re.split(r"[.!?。\n]", fold(text)))
    distinctive = [fold(judge.rubric), *(s for s in sentences if len(s.encode()) >= _DISTINCTIVE)]
    return {short(digest(mark)) for mark in distinctive}
