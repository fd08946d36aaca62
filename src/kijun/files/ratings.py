"""Reading people's labels and other tools' verdicts.

A table has a row for each rating, or a row for each output and a column for each rater or
criterion. Either becomes a frame with a row for each rating: `ROW`, `id`, and columns of `RATINGS`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from kijun.errors import KijunError
from kijun.files import cells
from kijun.files.columns import NONE, key, missing_column
from kijun.files.options import ReadOptions, Source
from kijun.files.outputs import KNOWN
from kijun.files.sheets import ROW_CODE, label_column
from kijun.files.tables import ROW, TextTable, read_columns
from kijun.i18n import tr
from kijun.records.config import Config
from kijun.records.criteria import PASS_FAIL, Criterion, fold
from kijun.records.outputs import ANSWERS
from kijun.records.ratings import AB, BA, WHOLE
from kijun.render.figures import listed

COLUMN = "#column"  # where in the table a rating stood
ANYONE = "person"  # the rater of labels that name none
_SHARED = ("id", "criterion", "step", "reason")
_LABELS = (*_SHARED, "label", "rater", "kind", ROW_CODE)
_VERDICTS = (*_SHARED, "label", "score", "judge", "repeat", "order", "raw")
RATING_COLUMNS = tuple(dict.fromkeys((*_LABELS, *_VERDICTS)))
_SLOT = ["id", "step", "criterion", "rater", "presentation", "repeat"]
_MACHINE = re.compile(r"judge|llm|gpt|claude|gemini|model|grader|auto|\bai\b|ジャッジ|自動")
_FLAG = re.compile(r"^(is|has|needs)[ _]|^(reviewed|checked|labell?ed|done|skip|skipped)$|済")


@dataclass(frozen=True, slots=True)
class RatingsReader:
    """How to read one table of ratings."""

    config: Config
    by: Literal["rater", "judge"]  # the column that names who rated
    raters: Sequence[str] = ()  # a name for the table's one rater, or a column for each
    criterion: str | None = None
    rename: Mapping[str, str] = field(default_factory=dict)  # the table's criteria to ours

    @property
    def _answer_names(self) -> tuple[str, ...]:
        return ("label", "score") if self.by == "judge" else ("label",)

    def table(self, source: Source, options: ReadOptions) -> TextTable:
        """Every row, with those columns of `options.where` that the table has itself."""
        own = _LABELS if self.by == "rater" else _VERDICTS
        names = [*own, *self.raters, *dict(options.where), *ANSWERS]
        answers = [*self._answer_names, *self.raters]
        table = read_columns(source, options, names, all_without=answers, with_ids=True)
        table.require("id")
        return table

    def read(self, table: TextTable) -> pl.DataFrame:
        """The table's ratings, one a row, in the order of the file."""
        parts = [self._column(table, *found) for found in self._answer_columns(table)]
        return pl.concat(parts, how="diagonal").sort(ROW, maintain_order=True)

    def _answer_columns(self, table: TextTable) -> list[tuple[str, str | None, str | None]]:
        """Each column that holds answers, with the rater or the criterion that it stands for."""
        if len(self.raters) > 1 or any(name in table for name in self.raters):
            table.require(*self.raters)
            return [(name, table.headers[name], None) for name in self.raters]
        for name in self._answer_names:
            if name in table:
                return [(name, None, None)]
        criteria = {
            key(c): name for name in self.config.criteria for c in (name, label_column(name))
        }
        if named := [(c, None, criteria[key(c)]) for c in table.headers if key(c) in criteria]:
            return list(named)
        likely = [] if self.by == "judge" else self._label_like(table)
        if len(likely) > 1:
            table.require(*self.raters)  # one name cannot be that of several columns' rater
        if likely and not any(_may_not_be_a_rater(name, likely) for name in likely):
            own = self.by in table or self.raters
            return [(name, None if own else name, None) for name in likely]
        fix = tr(
            "Say which holds the answers with --column label=YOURS, or with --{flag} COLUMN "
            "for each {flag} that has a column.",
            flag=self.by,
        )
        raise missing_column(table.name, "label", table.available, fix)

    def _label_like(self, table: TextTable) -> list[str]:
        criterion = self.config.criteria.get(self.criterion or self._only() or "", PASS_FAIL)
        reserved = {*map(key, (*_LABELS, *KNOWN, *self.config.slices, *dict(table.options.where)))}
        likely = [
            name
            for name in table.headers
            if key(name) not in reserved and cells.partly_labels(table.frame[name], criterion)
        ]
        for name in likely:  # to pass over such a column would lose a rater's labels unseen
            cells.read_labels(
                table,
                name,
                criterion,
                tr("If it holds no labels, name those that do with --rater."),
            )
        return likely

    def _column(
        self, table: TextTable, column: str, rater: str | None, criterion: str | None
    ) -> pl.DataFrame:
        if self.by == "rater":  # a person who gave no label has not rated; a judge has failed
            table = table.where(pl.col(column).is_not_null())
        table.require_filled("id", tr("Give every row the id of its output."))
        table = table.with_columns(**{"#rater": self._rater(table, column, rater)})
        table = table.with_columns(**{"#criterion": self._criterion(table, criterion)})
        groups = table.frame.partition_by("#criterion", as_dict=True) or {("",): table.frame}
        parts = []
        for (name,), rows in groups.items():
            known, group = self.config.criteria.get(name), replace(table, frame=rows)
            if known and known.labels == PASS_FAIL.labels:
                cells.require_direction(group, column, name)
            parts.append(self._ratings(group, column, known))
        return pl.concat(parts, how="diagonal")

    def _rater(self, table: TextTable, column: str, rater: str | None) -> pl.Expr:
        given = rater or next(iter(self.raters), None)
        if rater or self.by not in table:
            if given is None and self.by == "judge" and column in ("label", "score"):
                fix = tr(
                    "Name the judge with --judge NAME, or its column with --column judge=YOURS."
                )
                raise missing_column(table.name, "judge", table.available, fix)
            return pl.lit(given or (ANYONE if self.by == "rater" else f"recorded/{column}"))
        if given is None and self.by == "judge":
            table.require_filled("judge", tr("Name each verdict's judge."))
        return pl.col(self.by).fill_null(given or ANYONE)

    def _criterion(self, table: TextTable, criterion: str | None) -> pl.Expr:
        if criterion:
            return pl.lit(criterion)
        entries = {name: j.criterion for name, j in self.config.judges.items() if j.criterion}
        stated = pl.col("criterion") if "criterion" in table else pl.lit(None, pl.String)
        found = pl.coalesce(
            stated.replace(dict(self.rename)),
            pl.lit(self.criterion, pl.String),
            pl.col("#rater").replace_strict(entries, default=None, return_dtype=pl.String),
            pl.lit(self._only(), pl.String),
        )
        named = table.frame.with_columns(criterion=found)
        if unnamed := named.filter(pl.col("criterion").is_null())[ROW].to_list():
            raise KijunError(
                tr(
                    "{source}, row {row} names no criterion, and the project has {names}.",
                    source=table.name,
                    row=unnamed[0],
                    names=listed([*self.config.criteria] or [NONE]),
                ),
                tr("Say which with --criterion NAME, or add a criterion column."),
            )
        known = {key(name): name for name in self.config.criteria}
        typed = set(named["criterion"].unique()) - set(self.config.criteria)
        return found.replace({name: known.get(key(name), name) for name in typed})

    def _only(self) -> str | None:
        return next(iter(self.config.criteria)) if len(self.config.criteria) == 1 else None

    def _ratings(self, table: TextTable, column: str, criterion: Criterion | None) -> pl.DataFrame:
        if self.by == "judge":
            answers = _verdicts(table, column, criterion)
        elif criterion:
            answers = {"label": cells.read_labels(table, column, criterion)}
        else:
            answers = {"label": table.frame[column]}
        return (
            table.frame.with_columns(**answers)
            .select(
                ROW,
                "id",
                *answers,
                *(name for name in ("reason", "raw", "kind", ROW_CODE) if name in table),
                pl.lit(column).alias(COLUMN),
                rater="#rater",
                criterion="#criterion",
                step=_steps(table, criterion),
                presentation=_orders(table),
                repeat=cells.read_counts(table, "repeat").fill_null(0) if "repeat" in table else 0,
            )
            .with_columns(pl.col("step", "repeat").cast(pl.Int64))
        )


def _may_not_be_a_rater(column: str, among: Sequence[str]) -> bool:
    """Whether a column's name suggests a judge's verdicts, or a flag such as `reviewed`."""
    return bool(_MACHINE.search(fold(column)) or (len(among) > 1 and _FLAG.search(fold(column))))


def without_repeats(ratings: pl.DataFrame, source: str) -> pl.DataFrame:
    """Drop ratings that are there twice, and refuse two answers to the same question."""
    answer = [name for name in ("label", "score") if name in ratings.columns]
    distinct = ratings.unique([*_SLOT, *answer], keep="first", maintain_order=True)
    clashes = distinct.filter(pl.struct(_SLOT).is_duplicated())
    if clashes.height:
        first = clashes.join(clashes.head(1), on=_SLOT, how="semi")
        raise KijunError(
            tr(
                "{source}: rows {names} give different answers from {rater!r} for the output "
                "{id!r}.",
                source=source,
                names=listed([*map(str, first[ROW].sort())]),
                rater=first["rater"][0],
                id=first["id"][0],
            ),
            tr(
                "Keep one of them, or tell them apart with a rater, criterion, repeat or order "
                "column. If yours has another name, add --column rater=YOURS or the like."
            ),
        )
    return distinct


def _verdicts(table: TextTable, column: str, criterion: Criterion | None) -> dict[str, pl.Series]:
    """A judge's labels and scores. One off the scale is kept: the judge failed, not the file."""
    typed = table.frame[column]
    nothing = typed.clear(len(typed))
    labels = cells.known_labels(table, column, criterion, review=True) if criterion else typed
    numbers = cells.known_scores(table, column)
    if column == "score" or (column != "label" and numbers.count() > labels.count()):
        return {"label": nothing, "score": cells.read_scores(table, column)}
    if criterion and not labels.count() and "score" not in table:
        fix = tr(
            "Use {names}. If the column holds scores, add --column score={header}.",
            names=cells.either(criterion.labels),
            header=table.headers[column],
        )
        table.refuse_labels(typed.is_not_null(), column, fix)
    scores = cells.read_scores(table, "score") if "score" in table else nothing.cast(pl.Float64)
    return {"label": labels.fill_null(typed), "score": scores}


def _steps(table: TextTable, criterion: Criterion | None) -> pl.Series | int:
    stepwise = criterion is not None and criterion.subject == "step"
    if stepwise:
        table.require("step")
    if "step" not in table:
        return WHOLE
    steps = cells.read_counts(table, "step").fill_null(WHOLE)
    if stepwise:
        fix = tr("This criterion rates steps, which count from 1.")
        table.require_filled("step", fix)
        table.refuse(
            steps == WHOLE,
            "step",
            lambda cell: tr("{cell} is not a step's number.", cell=cell),
            fix,
        )
    elif criterion:
        fix = tr('Leave it empty, or give the criterion subject = "step".')
        table.refuse(
            steps != WHOLE,
            "step",
            lambda cell: tr("{cell} is given for a criterion on whole outputs.", cell=cell),
            fix,
        )
    return steps


def _orders(table: TextTable) -> pl.Expr:
    if "order" not in table:
        return pl.lit("")
    order = pl.col("order").str.normalize("NFKC").str.to_uppercase()
    fix = tr("Use AB where output_a was shown first, and BA where output_b was.")
    table.refuse(
        ~order.is_in([AB, BA]), "order", lambda cell: tr("{cell} is not an order.", cell=cell), fix
    )
    return order.fill_null("")
