"""The locked anchors as a judge's tasks, and how today's judge differs from the locked one."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from kijun.analysis.verdicts import interpret
from kijun.engine.workspace import Workspace
from kijun.errors import KijunError
from kijun.files.lock import LOCK, Approved, Read, from_disk, read_approved
from kijun.raters.judges import Judge, Task
from kijun.records.lock import Anchor, LockedJudge
from kijun.records.outputs import Output, Run
from kijun.records.ratings import as_ratings

Verdicts = dict[str, tuple[str | None, ...]]


def require_lock(workspace: Workspace, read: Read | None = None) -> Approved:
    if approved := read_approved(read or from_disk(workspace.root)):
        return approved
    raise KijunError(
        f"There is no {LOCK}, so no judge or baseline has been approved.",
        "Run `kijun lock --baseline RUN_OR_FILE`, and commit the files that it writes.",
    )


@dataclass(frozen=True)
class AnchorSet:
    """One criterion's anchors, each beside a stored output with its text."""

    pairs: list[tuple[Anchor, Output]]

    @classmethod
    def stored(cls, workspace: Workspace, anchors: Iterable[Anchor], criterion: str) -> Self:
        chosen = {anchor.id: anchor for anchor in anchors if anchor.criterion == criterion}
        if not chosen:
            return cls([])
        runs = workspace.store.runs
        run, _ = runs.add(Run("anchors", role="anchors"), (a.as_output() for a in chosen.values()))
        return cls([(chosen[output.id], output) for output in runs.outputs(run)])

    @property
    def keys(self) -> list[int]:
        return [output.key for _, output in self.pairs]

    def tasks(self, judge: Judge, repeats: Collection[int]) -> Iterator[Task]:
        for anchor, output in self.pairs:
            yield from (t for t in judge.tasks([output], repeats) if t.step in anchor.labels)

    def people(self) -> pl.DataFrame:
        """People's settled labels, as ratings."""
        rows = [
            (output.key, step, anchor.criterion, label, step in anchor.disputed)
            for anchor, output in self.pairs
            for step, label in anchor.labels.items()
        ]
        frame = pl.DataFrame(rows, ["output", "step", "criterion", "label", "split"], orient="row")
        return as_ratings(frame.with_columns(rater=pl.lit("people")))

    def verdicts(self, judge: Judge, ratings: pl.DataFrame) -> Verdicts:
        """The judge's label at each repeat, under the names that the lock uses.

        Each step of an anchor, and each order of a pair, has a name of its own.
        """
        ids = {output.key: anchor.id for anchor, output in self.pairs}
        rated = interpret(
            ratings.filter(pl.col("output").is_in(ids)), judge.criterion, judge.config
        )
        repeats = rated.sort("repeat").group_by("output", "step", "presentation").agg("label")
        named = {
            "#".join(str(part) for part in (ids[key], step, order) if part): tuple(labels)
            for key, step, order, labels in repeats.iter_rows()
        }
        return dict(sorted(named.items()))


def reading(judge: Judge) -> dict[str, Any]:
    """What turns the judge's answers into passes. A change here needs a new lock, but no call."""
    band = judge.config.review_band
    return {
        "threshold": judge.config.threshold,
        "review_band": band and list(band),
        "pass_from": judge.criterion.pass_from,
    }


def contract_changes(judge: Judge, locked: LockedJudge | None) -> list[str]:
    if locked is None:
        return [f"it is not in {LOCK}"]
    was = locked.contract | locked.reading | {"criterion": locked.criterion}
    now = judge.contract | reading(judge) | {"criterion": judge.criterion_name}
    return [
        _change(term, was.get(term), now.get(term))
        for term in sorted({*was, *now})
        if was.get(term) != now.get(term)
    ]


def served(workspace: Workspace, judge: Judge, occasions: Collection[int]) -> tuple[str, ...]:
    """What answered on these occasions. A change is a clue to why a judge moved, never proof."""
    if judge.function:
        return (f"code {judge.function.code}",) if judge.function.code else ()
    found = workspace.store.ratings.served(workspace.rater(judge), occasions)
    return tuple(sorted(" ".join(filter(None, (s.model, s.fingerprint))) for s in found))


def _change(term: str, was: Any, now: Any) -> str:
    name = term.replace("_", " ")
    if term in ("rubric", "examples", "reply_schema", "question"):
        return f"its {name} changed"
    return f"its {name} changed from {was} to {now}"
