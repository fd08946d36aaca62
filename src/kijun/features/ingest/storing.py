"""Storing the ratings that users bring in a table or a sheet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import polars as pl

from kijun.core.agents import steps
from kijun.core.ratings.verdicts import interpret, settle
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.ingest.outputs import first_ids_of, left_out_of
from kijun.features.ingest.report import RaterCount, StoredRatings
from kijun.features.ingest.same_file import claim_file
from kijun.features.ingest.sheet_import import as_drawn, with_coded_ids
from kijun.features.ingest.similar_criterion import step_to_use
from kijun.files import columns
from kijun.files.cells import check_polarity
from kijun.files.columns import respelled
from kijun.files.options import ReadOptions, Source
from kijun.files.pages import accepted_values
from kijun.files.ratings import ANYONE, COLUMN, RatingsReader, without_repeats
from kijun.files.sheets import ROW_CODE
from kijun.files.tables import ROW, TextTable, narrowed
from kijun.files.values import same_text, typed
from kijun.i18n import tr
from kijun.records.criteria import fold
from kijun.records.outputs import ANSWERS, Run
from kijun.records.ratings import SUBJECT, WHOLE, RaterKind, as_ratings
from kijun.render.figures import listed, with_commas

_QUEUES = ["random", "informative", "production"]  # the first that holds an output counts


@dataclass(frozen=True)
class RatingsIntake:
    """Checks a table of labels or verdicts against a run, and stores it whole or not at all."""

    workspace: Workspace
    run: Run
    reader: RatingsReader
    random: bool = False

    def store(self, source: Source, options: ReadOptions) -> StoredRatings:
        everything = self.reader.table(source, self.workspace.read_options(options))
        table, respellings = self._joined(everything)
        people = self.reader.by == "rater"
        read = self.reader.read(table)
        given = without_repeats(read, table.name)
        if given.is_empty():
            raise KijunError(
                tr("{source} holds no labels or verdicts.", source=table.name),
                tr("Fill some in first."),
            )
        sample = with_commas(map(repr, first_ids_of(self.workspace, self.run)))
        table.refuse(
            pl.col("#output").is_null() & pl.col(ROW).is_in(read[ROW].implode()),
            "id",
            lambda cell: tr(
                "{cell} is not an output of the run {run!r}, whose first ids are {sample}.",
                cell=cell,
                run=self.run.name,
                sample=sample,
            ),
            tr("Check --run and the ids, or leave such rows out with --where COL=VALUE."),
        )
        self._require_same_answers(table.where(pl.col(ROW).is_in(read[ROW].implode())))
        given = given.join(table.frame.select(ROW, output="#output"), ROW, maintain_order="left")
        warnings: list[str] = []
        if ROW_CODE in given.columns:
            given, warnings = as_drawn(given, self.workspace.config)
        given = self._queued(given) if people else self._recorded(given)
        given = as_ratings(given).hstack(given.select(pl.selectors.matches("^(#.*|id|raw)$")))
        self._require_steps(given, table.name)
        ratings, file = self.workspace.store.ratings, Path(table.name).name
        stale = ratings.replaced_since(given, file) if people else given.clear()
        if stale.height:
            warnings.append(
                tr(
                    "The rater has since changed these labels, and the later ones stand: {ids}. "
                    "To go back to one, give its row a new `reason`.",
                    ids=listed(sorted(set(stale["id"]))),
                )
            )
        fresh = given.join(
            stale, [*SUBJECT, "criterion", "rater", "ruling"], "anti", maintain_order="left"
        )
        interpreted = self._interpreted(fresh)
        warnings += self._polarity(interpreted, table)
        with self.workspace.store.database.write():
            if people and isinstance(source, str | Path):
                claim_file(self.workspace.store, Path(source), table, given)
            added = ratings.add(fresh, "person" if people else "recorded", file)
        if added.corrected and people and ANYONE in given["rater"]:
            warnings.append(
                tr(
                    "These labels name no rater, so they replaced earlier ones that named none. "
                    "If they are another person's, add both files again, each with `--rater NAME`."
                )
            )
        unused = given.filter(~pl.col("criterion").is_in(list(self.workspace.config.criteria)))
        return StoredRatings(
            count=given.height,
            new=added.new,
            corrected=added.corrected,
            unchanged=added.unchanged,
            unanswered=interpreted["unanswered"].count(),
            left_out=everything.frame.height - table.frame.height,
            empty=table.frame.height - read[ROW].n_unique(),
            ids_respelled=respellings,
            queues=_counts(given["queue"]),
            unused=_counts(unused["criterion"]),
            to_use=step_to_use(unused, self.workspace.config.criteria),
            raters=_count_by_rater(interpreted),
            warnings=warnings,
        )

    def _joined(self, table: TextTable) -> tuple[TextTable, int]:
        """The rows that no `--where` leaves out, each with its output's key where it has one."""
        where = table.options.where
        table = narrowed(table, [(name, value) for name, value in where if name in table])
        held = self.workspace.store.runs.frame([self.run]).select(
            "id", pl.col("output").alias("#output")
        )
        if ROW_CODE in table:
            table = with_coded_ids(table, self.run, held["id"])
        of_the_run = [(name, value) for name, value in where if name not in table]
        left_out = left_out_of(self.workspace, self.run)
        left_out |= outside(self.workspace, self.run, of_the_run)
        unmatched = table.frame.join(held, "id", how="anti")["id"].drop_nulls()
        spellings = {}
        if unknown := set(unmatched) - left_out:
            spellings = respelled(unknown, left_out.union(held["id"]), table.spreadsheet)
        frame = (
            table.frame.with_columns(pl.col("id").replace(spellings))
            .filter(~pl.col("id").is_in(list(left_out)).fill_null(False))
            .join(held, "id", how="left", maintain_order="left")
        )
        if frame.is_empty():
            raise KijunError(
                tr("--where left out every output that {source} names.", source=table.name),
                tr(
                    "Check its values, and that the file belongs to the run {run!r}.",
                    run=self.run.name,
                ),
            )
        return replace(table, frame=frame), len(spellings)

    def _require_same_answers(self, table: TextTable) -> None:
        """Refuse ratings whose file shows other answers than the run holds under those ids."""
        if self.run.role == "production":  # its texts were masked when they were stored
            return
        if ROW_CODE in table:  # a row's code has already tied its row to this run
            table = table.where(pl.col(ROW_CODE).is_null())
        headers = list(table.headers.values())
        for column in (c for c in ANSWERS if c in table and headers.count(table.headers[c]) == 1):
            shown = table.frame.select(ROW, column, "#output").drop_nulls()
            outputs = self.workspace.store.runs.fetch(shown["#output"])
            stored = {output.key: output.get(column) for output in outputs}
            differing = [
                row
                for row, cell, key in shown.iter_rows()
                if stored.get(key) is not None and not same_text(cell, stored[key])
            ]
            table.refuse(
                pl.col(ROW).is_in(differing),
                column,
                lambda cell: tr(
                    "{cell} is not what the run {run!r} holds under that id.",
                    cell=cell,
                    run=self.run.name,
                ),
                tr(
                    "Give --run the run whose answers were rated. If that column holds something "
                    "else, such as a corrected answer, leave it out with --column {column}=",
                    column=column,
                ),
            )

    def _queued(self, given: pl.DataFrame) -> pl.DataFrame:
        """Each label with the way in which its output was chosen."""
        waiting = self.workspace.store.queues.frame(runs=[self.run])
        stated = pl.col("queue") if "queue" in given.columns else pl.lit("")
        queue = pl.lit("curated")
        for name in reversed(_QUEUES):
            held = pl.col("output").is_in(waiting.filter(queue=name)["output"].implode())
            queue = pl.when(held | (stated == name)).then(pl.lit(name)).otherwise(queue)
        return given.with_columns(queue=pl.lit("random") if self.random else queue)

    def _recorded(self, given: pl.DataFrame) -> pl.DataFrame:
        """Another tool's verdicts, with the empty ones marked as unanswered."""
        live = {name for name, entry in self.workspace.config.judges.items() if entry.live}
        if name := min(live.intersection(given["rater"].unique()), default=None):
            raise KijunError(
                tr("{name!r} is a live judge in kijun.toml, so no recorded one may be.", name=name),
                tr("Rename the judge in the file or in kijun.toml."),
            )
        silent = pl.col("label").is_null() & pl.col("score").is_null()
        return given.with_columns(unanswered=pl.when(silent).then(pl.lit("not_recorded")))

    def _require_steps(self, given: pl.DataFrame, source: str) -> None:
        for name, criterion in self.workspace.config.criteria.items():
            rated = given.filter(pl.col("step") != WHOLE, criterion=name)
            outputs = self.workspace.store.runs.fetch(rated["output"])
            numbers = {output.key: steps.numbers(output, criterion.steps) for output in outputs}
            for row, id, output, step in rated.select(ROW, "id", *SUBJECT).iter_rows():
                if step not in numbers.get(output, [step]):
                    valid = [str(number) for number in numbers[output]]
                    raise KijunError(
                        tr(
                            "{source}, row {row}: {name} does not rate a step {step} of {id!r}.",
                            source=source,
                            row=row,
                            name=name,
                            step=step,
                            id=id,
                        ),
                        tr(
                            "There it rates the steps: {names}.",
                            names=listed(valid or [columns.NONE], 30),
                        ),
                    )

    def _interpreted(self, ratings: pl.DataFrame) -> pl.DataFrame:
        """Ratings of several raters and criteria, each with its meaning where it has one."""
        config = self.workspace.config
        parts = [
            interpret(rows, config.criteria[criterion], config.judges.get(rater))
            if criterion in config.criteria
            else rows
            for (criterion, rater), rows in ratings.group_by("criterion", "rater")
        ]
        return pl.concat(
            [ratings.clear().with_columns(passed=pl.lit(None, pl.Boolean)), *parts], how="diagonal"
        )

    def _polarity(self, interpreted: pl.DataFrame, table: TextTable) -> list[str]:
        """Hold each rater against the other side: labels against verdicts, and the reverse."""
        criteria = self.workspace.config.criteria
        labelled = interpreted.filter(pl.col("passed").is_not_null(), pl.col("score").is_null())
        if labelled.is_empty():
            return []
        kind: RaterKind = "recorded" if self.reader.by == "rater" else "person"
        stored = self.workspace.store.ratings.frame(kind=kind, runs=[self.run], reasons=False)
        warnings = []
        for (name,), theirs in self._interpreted(stored).drop_nulls("passed").group_by("criterion"):
            other = settle(theirs, criteria[name]).select(*SUBJECT, other="passed")
            both = labelled.filter(criterion=name).join(other, SUBJECT)
            for (rater, column), rows in both.group_by("rater", COLUMN):
                if warning := check_polarity(table, column, rows["passed"], rows["other"]):
                    warnings.append(f"{rater}: " + warning)
        return sorted(warnings)


def outside(workspace: Workspace, run: Run, where: Sequence[tuple[str, str]]) -> set[str]:
    """The ids of the run's outputs that do not match `where`."""
    accepted = {}
    for name, values in accepted_values(where).items():
        column = columns.find(name, run.columns, ReadOptions())
        if column is None:
            source = tr("The run {run!r}", run=run.name)
            raise columns.missing_column(
                source, name, run.columns, tr("Give --where one of these.")
            )
        accepted[column] = values
    return {
        output.id
        for output in (workspace.store.runs.outputs(run) if where else ())
        if any(fold(typed(output.get(c), c) or "") not in ok for c, ok in accepted.items())
    }


def _counts(values: pl.Series) -> dict[str, int]:
    return dict(sorted(values.drop_nulls().value_counts().iter_rows())[:200])


def _count_by_rater(ratings: pl.DataFrame) -> list[RaterCount]:
    """The counts of the first 200 pairs of a rater and a criterion."""
    groups = ratings.sort("criterion", "rater").group_by("rater", "criterion", maintain_order=True)
    return [
        RaterCount(
            rater=rater,
            criterion=criterion,
            count=rows.height,
            unanswered=rows["unanswered"].count(),
            labels=_commonest(rows.filter(pl.col("unanswered").is_null())["label"]),
        )
        for (rater, criterion), rows in islice(groups, 200)
    ]


def _commonest(labels: pl.Series) -> dict[str, int]:
    counts = labels.drop_nulls().str.head(40).value_counts()
    return dict(sorted(counts.top_k(7, by=["count", "label"]).iter_rows()))
