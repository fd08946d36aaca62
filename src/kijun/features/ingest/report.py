"""What `add` stored, and what it left out."""

import shlex
from collections.abc import Iterator

import polars as pl

from kijun.records.outputs import SYSTEM_ERROR
from kijun.render.blocks import Block, Cell, Headline, Next, Table, Text
from kijun.render.figures import count, listed
from kijun.render.report import Part, Report


class StoredOutputs(Part):
    count: int
    new: bool
    digest: str
    columns: tuple[str, ...]
    first_ids: list[str]
    left_out: int = 0  # by --where

    @property
    def textless(self) -> bool:
        return {"output", "output_a", "messages", SYSTEM_ERROR}.isdisjoint(self.columns)


class RaterCount(Part):
    rater: str
    criterion: str
    count: int
    unanswered: int
    labels: dict[str, int]  # the commonest


class StoredRatings(Part):
    count: int
    new: int
    corrected: int
    unchanged: int
    unanswered: int = 0
    left_out: int = 0  # by --where
    empty: int = 0  # rows without a label
    ids_respelled: int = 0
    queues: dict[str, int] = {}
    unused: dict[str, int] = {}  # by criterion, where the config lacks it
    raters: list[RaterCount] = []
    warnings: list[str] = []


class Added(Report):
    run: str
    tool: str | None = None
    outputs: StoredOutputs | None = None
    verdicts: StoredRatings | None = None
    labels: StoredRatings | None = None
    left_out: dict[str, int] = {}  # what an export held and Kijun did not take, by its reason
    notes: list[str] = []
    created: list[str] = []  # the files of a project that was started for it

    def blocks(self) -> Iterator[Block]:
        yield Headline(self._headline())
        if self.created:
            yield Text(f"There was no project here, so Kijun wrote {listed(self.created)}.")
        if self.outputs:
            yield Text(f"Columns: {', '.join(self.outputs.columns)}.")
            if self.tool:  # the ids are of Kijun's making, and labels will need them
                ids = ", ".join(f"`{id}`" for id in self.outputs.first_ids)
                yield Text(f"The first ids: {ids}.")
            if self.outputs.textless:
                yield Text(
                    "No column is the `output`, so no judge, check or rater can read this run. If "
                    "yours has another name, add the file under a new run name with "
                    "`--column output=YOURS`.",
                    "warn",
                )
            if self.outputs.left_out:
                yield Text(f"`--where` left out {count(self.outputs.left_out, 'output')}.")
        for noun, ratings in self._ratings():
            yield from _ratings_blocks(noun, ratings)
        yield Table(["Left out", "Count"], list(self.left_out.items()))
        yield from (Text(note, "warn") for note in self.notes)
        yield Next(self._next())

    def _ratings(self) -> list[tuple[str, StoredRatings]]:
        both = (("verdict", self.verdicts), ("label", self.labels))
        return [(noun, ratings) for noun, ratings in both if ratings]

    def _headline(self) -> str:
        parts = [count(self.outputs.count, "output")] if self.outputs else []
        parts += [count(ratings.count, noun) for noun, ratings in self._ratings()]
        what = listed(parts)
        what += f" from {self.tool}" if self.tool else ""
        changed = any(ratings.new or ratings.corrected for _, ratings in self._ratings())
        if changed or (self.outputs and self.outputs.new):
            return f"Stored {what} in the run `{self.run}`."
        return f"Nothing changed: the run `{self.run}` already holds {what}."

    def _next(self) -> str:
        if any(ratings.count == sum(ratings.unused.values()) for _, ratings in self._ratings()):
            other = (
                "--rename THEIRS=YOURS" if self.tool else "--column criterion= --criterion YOURS"
            )
            return f"Add the criterion to `kijun.toml`, or add the file again with `{other}`."
        if self.labels:
            return "Measure the judges against these labels: `kijun calibrate`."
        run = shlex.quote(self.run)
        labels = f"people's labels with `kijun add labels FILE --run {run}`"
        if self.verdicts:
            return f"Run `kijun calibrate`, once you have added {labels}."
        if self.outputs and self.outputs.textless:
            return f"Add {labels}."
        return f"Add {labels}, or get a sheet to label with `kijun sheet {run}`."


def count_by_rater(ratings: pl.DataFrame) -> list[RaterCount]:
    groups = ratings.sort("criterion", "rater").group_by("rater", "criterion", maintain_order=True)
    return [
        RaterCount(
            rater=rater,
            criterion=criterion,
            count=rows.height,
            unanswered=rows["unanswered"].count(),
            labels=_commonest(rows.filter(pl.col("unanswered").is_null())["label"]),
        )
        for _, ((rater, criterion), rows) in zip(range(200), groups, strict=False)
    ]


def _commonest(labels: pl.Series) -> dict[str, int]:
    counts = labels.drop_nulls().str.head(40).value_counts()
    return dict(sorted(counts.top_k(7, by=["count", "label"]).iter_rows()))


def _ratings_blocks(noun: str, ratings: StoredRatings) -> Iterator[Block]:
    rows: list[list[Cell]] = [
        [r.rater, r.criterion, r.count, _spread(r), *[r.unanswered] * (noun == "verdict")]
        for r in ratings.raters
    ]
    if noun == "verdict":
        yield Table(["Judge", "Criterion", "Verdicts", "Answers", "Unanswered"], rows)
    else:
        yield Table(["Rater", "Criterion", "Labels", "Answers"], rows)
    notes = (
        (ratings.corrected, noun, "replaced what the same rater had given before"),
        (ratings.unchanged * bool(ratings.new + ratings.corrected), noun, "had been stored before"),
        (ratings.queues.get("random", 0), noun, "came from a random draw"),
        (ratings.left_out, "row", "fell outside `--where`"),
        (ratings.empty, "row", "had no label"),
        (ratings.ids_respelled, "id", "joined under another spelling, as 7 does for 007"),
    )
    if said := [f"{count(n, thing)} {what}." for n, thing, what in notes if n]:
        yield Text(" ".join(said))
    for criterion, n in list(ratings.unused.items())[:20]:
        yield Text(
            f"Stored but unused: {count(n, noun)} for `{criterion}`, "
            "which is not a criterion in `kijun.toml`.",
            "warn",
        )
    for warning in ratings.warnings:
        yield Text(warning, "warn")


def _spread(rater: RaterCount) -> str:
    scores = "scores" if rater.count > rater.unanswered else ""
    return ", ".join(f"{label}: {n:,}" for label, n in rater.labels.items()) or scores
