"""Which cases tuned a rubric or chose among judges, so that they are not used to test those.

People copy and edit a proposal before they adopt it, so it is known by the sentences that it added.
Only their digests are kept, and the outputs' keys: nothing that a purge would have to find.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import polars as pl

from kijun.core.judges.judge import Judge
from kijun.core.lock_changes import contract_changes, find_lock
from kijun.core.workspace import Workspace
from kijun.features.calibrate.tries import Tries, version_mark
from kijun.records.base import digest, short
from kijun.records.criteria import fold
from kijun.store.documents import DocumentKind

_DISTINCTIVE = 24  # bytes from which a sentence that two rubrics share is no coincidence


@dataclass(frozen=True, slots=True)
class Tuning:
    """What a proposed rubric added, or which judges were compared, and on which outputs."""

    marks: list[str]
    outputs: list[int]
    spared: list[str] = field(default_factory=list)  # judges' versions that it does not bind


_TUNING = DocumentKind("tuning", Tuning)


def record_tuning(
    workspace: Workspace, current: Judge, proposed: Judge, outputs: Collection[int]
) -> None:
    """Store what `proposed` adds to the current rubric, and the outputs that it came from."""
    added = _sentence_digests(proposed) - _sentence_digests(current)
    tuning = Tuning(sorted(added), sorted(outputs))
    workspace.store.documents.save(_TUNING, f"criterion {current.criterion_name}", tuning)


def record_choosing(
    workspace: Workspace, judges: Sequence[Judge], outputs: Collection[int], runs: Collection[str]
) -> None:
    """Store that these judges of one criterion were compared on these outputs of `runs`.

    A judge that was already tried on those runs, or accepted by the lock, was put forward before
    the comparison. So it keeps all its labels, for as long as it is unchanged.
    """
    criterion, approved = judges[0].criterion_name, find_lock(workspace)
    entries = approved.lock.judges if approved else {}
    locked = {name: entry for name, entry in entries.items() if not entry.provisional}
    spared = Tries(workspace, criterion).marks(runs) | {
        version_mark(judge)
        for name, judge in workspace.judges.items()
        if name in locked and not contract_changes(judge, locked[name])
    }
    tuning = Tuning(
        sorted(short(judge.digest) for judge in judges), sorted(outputs), sorted(spared)
    )
    workspace.store.documents.save(_TUNING, f"criterion {criterion}", tuning)


def tuned_on(workspace: Workspace, judge: Judge) -> pl.Expr:
    """Whether a row's `case_id` chose this judge, or tuned any proposal that lives on in it."""
    store, outputs = workspace.store, set[int]()
    marks = {m for voter in judge.voters for m in (short(voter.digest), *_sentence_digests(voter))}
    topic = f"criterion {judge.criterion_name}"
    for tuning in (document.body for document in store.documents.newest(_TUNING, topic, None)):
        if marks.intersection(tuning.marks) and version_mark(judge) not in tuning.spared:
            outputs.update(tuning.outputs)
    return pl.col("case_id").is_in({output.case_id for output in store.runs.fetch(outputs)})


def _sentence_digests(judge: Judge) -> set[str]:
    """Digests of the whole rubric, and of each sentence in it or in the examples' reasons."""
    text = "\n".join([judge.rubric, *(example.reason for example in judge.examples)])
    sentences = (" ".join(part.split()) for part in re.split(r"[.!?。\n]", fold(text)))
    distinctive = [fold(judge.rubric), *(s for s in sentences if len(s.encode()) >= _DISTINCTIVE)]
    return {short(digest(mark)) for mark in distinctive}
