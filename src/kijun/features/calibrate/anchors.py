"""The anchors as a judge's tasks, and its verdicts on them as the lock names them."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from kijun.core.judges.judge import Judge, Task
from kijun.core.ratings.verdicts import interpret
from kijun.core.workspace import Workspace
from kijun.features.calibrate.analysis.judge import calibrate_judge
from kijun.records.base import short
from kijun.records.grouping import conversation_of
from kijun.records.lock import Anchor
from kijun.records.outputs import SLICE, Output, Run
from kijun.records.policy import Policy
from kijun.records.ratings import OUTPUTS, SUBJECT, as_ratings

Verdicts = dict[str, tuple[str | None, ...]]


def anchor_id(output: Output) -> str:
    """The id that `output` has as an anchor: its own id, and a digest of its content."""
    return f"{output.id}@{short(output.digest)[:8]}"


@dataclass(frozen=True)
class AnchorSet:
    """One criterion's anchors, each beside a stored output with its text."""

    pairs: list[tuple[Anchor, Output]]

    @classmethod
    def stored(cls, workspace: Workspace, anchors: Iterable[Anchor], criterion: str) -> Self:
        """Store the anchors of `criterion` as a run, so that a judge can rate them."""
        chosen = {anchor.id: anchor for anchor in anchors if anchor.criterion == criterion}
        if not chosen:
            return cls([])
        runs = workspace.store.runs
        run, _ = runs.add(Run("anchors", role="anchors"), (a.as_output() for a in chosen.values()))
        return cls._paired(chosen, runs.outputs(run))

    @classmethod
    def found(cls, workspace: Workspace, anchors: Iterable[Anchor], criterion: str) -> Self:
        """The same set if it has been stored, and otherwise an empty one. It stores nothing."""
        chosen = {anchor.id: anchor for anchor in anchors if anchor.criterion == criterion}
        runs = workspace.store.runs
        for run in runs.all("anchors")[::-1]:
            outputs = list(runs.outputs(run)) if run.size == len(chosen) else []
            if {output.id for output in outputs} == chosen.keys():
                return cls._paired(chosen, outputs)
        return cls([])

    @classmethod
    def _paired(cls, anchors: Mapping[str, Anchor], outputs: Iterable[Output]) -> Self:
        pairs = ((anchors[output.id], output) for output in outputs)
        # A judge that sees the id must see the one that it saw when it was locked.
        return cls([(anchor, replace(output, id=anchor.output["id"])) for anchor, output in pairs])

    @property
    def keys(self) -> list[int]:
        return [output.key for _, output in self.pairs]

    def tasks(self, judge: Judge, repeats: Collection[int]) -> Iterator[Task]:
        for anchor, output in self.pairs:
            tasks = judge.tasks([output], repeats)
            yield from (t for t in tasks if t.step in anchor.labels or not anchor.labels)

    def people(self) -> pl.DataFrame:
        """People's labels, as ratings. Beside several opinions, the settled one is a ruling."""
        rows = []
        for anchor, output in self.pairs:
            for step, label in anchor.labels.items():
                subject = output.key, step, anchor.criterion
                opinions = anchor.opinions.get(step, ())
                rows.append((*subject, "people", label, bool(opinions)))
                rows += [(*subject, str(i), own, False) for i, own in enumerate(opinions, 1)]
        columns = [*SUBJECT, "criterion", "rater", "label", "ruling"]
        return as_ratings(pl.DataFrame(rows, columns, orient="row"))

    def disputes(self) -> pl.DataFrame:
        """The subjects on which people split, where a judge may fairly waver."""
        rows = [(output.key, step, 1) for anchor, output in self.pairs for step in anchor.disputed]
        return pl.DataFrame(rows, dict.fromkeys([*SUBJECT, "dissent"], pl.Int64), orient="row")

    def outputs(self, workspace: Workspace) -> pl.DataFrame:
        """The anchors as a frame of `OUTPUTS`, with their conversation and slices."""
        rows = [
            {"output": output.key, "run": anchor.run, "id": output.id, "case_id": output.case_id}
            | {"conversation": conversation_of(output.fields | output.slices)}
            | {SLICE + n: v for n, v in output.sliced(workspace.config.slice_columns).items()}
            for anchor, output in self.pairs
        ]
        given = pl.DataFrame(
            rows, schema_overrides={"conversation": pl.String}, infer_schema_length=None
        )
        return pl.concat([pl.DataFrame(schema=OUTPUTS), given], how="diagonal")

    def outside_policy(
        self, workspace: Workspace, judge: Judge, policy: Policy, ratings: pl.DataFrame
    ) -> list[str]:
        """Each way in which the judge is outside its policy on the anchors, beyond chance.

        A missing verdict is no error here.
        """
        if not any(anchor.labels for anchor, _ in self.pairs):
            return []
        answered = ratings.filter(pl.col("unanswered").is_null())
        people = self.people().join(answered, on=SUBJECT, how="semi")
        if people.is_empty():
            return []
        outputs = self.outputs(workspace)
        return calibrate_judge(
            outputs, people, answered, judge.criterion, judge.config, policy
        ).shown_outside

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
