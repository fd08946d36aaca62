"""Reading people's labels and judges' verdicts from one table, and inferring their scale."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl
from pydantic import ValidationError

from kijun.core.ratings.thresholds import Thresholds, by_judge
from kijun.errors import KijunError
from kijun.features.calibrate.arguments import (
    Columns,
    column_names,
    require_high_risk,
    sequences_as_table,
)
from kijun.files import cells
from kijun.files.options import ReadOptions, Source
from kijun.files.pages import Page
from kijun.files.tables import ROW, TextTable, read_table
from kijun.i18n import tr, trn
from kijun.records.criteria import PASS, PASS_FAIL, Criterion
from kijun.records.grouping import conversation_of, holds, texts_digest
from kijun.records.outputs import SLICE
from kijun.records.policy import Policy
from kijun.records.ratings import OUTPUTS, as_ratings
from kijun.render.figures import with_commas

_PAIR = Criterion(question="", subject="pair")
_OPTIONAL = ("id", "case_id", "system", "kind", "reason")
_MOST_LABELS = 101  # on a scale, as from 0 to 100
_USUAL_SCALE = {1.0, 2.0, 3.0, 4.0, 5.0}


@dataclass(frozen=True)
class RatedTable:
    """An output for each row that has a label, and the ratings on it."""

    name: str  # people's first column, which stands for the criterion's name
    criterion: Criterion
    outputs: pl.DataFrame
    people: pl.DataFrame
    judges: dict[str, pl.DataFrame]
    thresholds: dict[str, float]
    notes: list[str]


def read_rated_table(
    table: Source | None,
    options: ReadOptions | None,
    human: Columns,
    judge: Columns,
    slices: Columns,
    cases: str | Iterable[Any] | None,
    threshold: Thresholds,
    scale: Sequence[str | float] | None,
    pass_from: str | float | None,
    limits: Policy,
) -> RatedTable:
    """Read a table, or sequences, given as `calibrate_table` takes them."""
    options = options or ReadOptions()
    if table is None:
        table, (human, judge, slices) = sequences_as_table(human, judge, slices, cases)
    elif cases is not None:
        options = replace(options, columns={**options.columns, "case_id": str(cases)})
    humans, judges = column_names(human, "human"), column_names(judge, "judge")
    found = _read_ratings(
        table,
        options,
        humans,
        judges,
        list(dict.fromkeys([*column_names(slices), *limits.high_risk])),
        by_judge(threshold, judges),
        [str(label).strip() for label in scale or ()],
        None if pass_from is None else str(pass_from),
    )
    require_high_risk(found.outputs, limits)
    return found


def _read_ratings(
    source: Source,
    options: ReadOptions,
    humans: Sequence[str],
    judges: Sequence[str],
    slices: Sequence[str],
    thresholds: Mapping[str, float],
    scale: Sequence[str],
    pass_from: str | None,
) -> RatedTable:
    """Read people's labels and judges' verdicts from their columns, and infer the scale."""
    named = [*humans, *judges, *slices]
    optional = [column for column in _OPTIONAL if column not in named]
    table = read_table(source, options, named, optional, partial(_grouping, [*named, *optional]))
    _require_distinct(table, [*humans, *judges])
    rows = table.frame.height
    table = table.where(pl.any_horizontal(table.frame[name].is_not_null() for name in humans))
    if table.frame.is_empty():
        raise KijunError(
            tr(
                "{table} has no label in the column {column!r}.",
                table=table.name,
                column=table.headers[humans[0]],
            ),
            tr("Label some rows, or name the column that holds people's labels."),
        )
    criterion = _criterion(table, humans, [j for j in judges if j not in thresholds], scale)
    notes: list[str] = []
    if criterion.graded and not scale:
        first, *_, last = criterion.labels
        notes.append(
            tr(
                "The labels are read as a scale from {first}, the worst, to {last}.",
                first=first,
                last=last,
            )
        )
    if pass_from is None and criterion.graded and len(criterion.labels) == 2:
        pass_from = criterion.labels[1]
    if pass_from is not None:
        criterion = _passing_from(criterion, pass_from)
    if unlabelled := rows - table.frame.height:
        notes.append(tr("Rows with no label are left out: {n:,}.", n=unlabelled))

    labels = {name: cells.read_labels(table, name, criterion) for name in humans}
    verdicts = {name: _verdicts(table, name, criterion, name in thresholds) for name in judges}
    if criterion.labels == PASS_FAIL.labels:
        others = {name: labels[name] for name in humans[1:]}
        others |= {name: given["label"] for name, given in verdicts.items() if "label" in given}
        notes += _polarity(table, labels[humans[0]], others)
    people = (_ratings(table, name, {"label": given}, "kind") for name, given in labels.items())
    return RatedTable(
        humans[0],
        criterion,
        _outputs(table, slices, named),
        pl.concat(people).drop_nulls("label"),
        {name: _ratings(table, name, given, "reason") for name, given in verdicts.items()},
        {name: 0.5 for name in judges if _says_pass(table, name, criterion)} | dict(thresholds),
        notes,
    )


def _grouping(read: Sequence[str], page: Page) -> dict[str, pl.Series]:
    """Each row's conversation, and a digest of its texts. The texts themselves are not kept."""
    mapped = page.options.columns
    names = {own: own for own in page.cells if own not in map(page.find, read)}
    names |= {own: name for name in mapped if name not in read and (own := page.find(name))}
    names |= {own: own for own in (*page.cells, *page.slice_names) if holds(own) == "conversation"}
    names = {own: name for own, name in names.items() if mapped.get(own) != ""}
    rows: list[dict[str, str | None]] = [{}] * len(page.rows)
    if {"answer", "conversation"} & set(map(holds, names.values())):
        rows = pl.DataFrame({name: page.texts(own) for own, name in names.items()}).to_dicts()
    return {
        "#digest": pl.Series([texts_digest(row) if row else None for row in rows], dtype=pl.String),
        "#conversation": pl.Series(
            [conversation_of(row) if row else None for row in rows], dtype=pl.String
        ),
    }


def _require_distinct(table: TextTable, columns: Sequence[str]) -> None:
    headers = [table.headers[name] for name in columns]
    if twice := [header for header in headers if headers.count(header) > 1]:
        raise KijunError(
            tr("The column {column!r} is named twice.", column=twice[0]),
            tr("Give each rater its own."),
        )
    if "id" in table and "id" not in columns:
        ids = table.frame["id"]
        if ids.drop_nulls().n_unique() < ids.count():
            table.refuse(
                ids.is_not_null() & ~ids.is_first_distinct(),
                "id",
                lambda cell: tr("{cell} is there twice.", cell=cell),
                tr(
                    "Give each output one row, with a column for each rater. Rows that only share "
                    "a case need ids of their own, and the case in a case_id column."
                ),
            )


def _criterion(
    table: TextTable, humans: Sequence[str], judges: Collection[str], scale: Sequence[str]
) -> Criterion:
    """The scale that was given, or else the one that people's labels are plainly on."""
    if scale:
        try:
            return Criterion(question="", scale=tuple(scale))
        except ValidationError:
            raise KijunError(
                tr("--scale {scale} is no scale.", scale=",".join(scale)),
                tr("List two or more distinct labels from worst to best, as in 1,2,3,4."),
            ) from None
    typed = pl.concat(table.frame[name].alias("label") for name in humans).drop_nulls()
    distinct = typed.unique()
    unknown = {c: [text for text in distinct if not c.read(text)] for c in (PASS_FAIL, _PAIR)}
    likely = min(unknown, key=lambda criterion: typed.is_in(unknown[criterion]).sum())
    if not unknown[likely]:
        return likely
    numbers = distinct.str.normalize("NFKC").cast(pl.Float64, strict=False)
    finite = set(numbers.filter(numbers.is_finite()))
    mistyped = cells.mostly_labels(typed, likely) and (numbers.has_nulls() or _has_gaps(finite))
    if len(finite) * 2 > len(distinct) and not mistyped:
        return _numbered(table, finite, judges)
    fix = tr(
        "Use {labels}. Or list your own labels from worst to best, as in --scale major,minor,none "
        "--pass-from none.",
        labels=cells.either(likely.labels),
    )
    for name in humans:
        table.refuse_labels(table.frame[name].is_in(unknown[likely]), name, fix)
    return likely


def _numbered(table: TextTable, numbers: set[float], judges: Collection[str]) -> Criterion:
    """A scale of numbers. People may not have used every step, so a judge may add from 1 to 5."""
    if all(n.is_integer() for n in numbers) and max(numbers) - min(numbers) < _MOST_LABELS:
        for name in judges if numbers <= _USUAL_SCALE else ():
            theirs = cells.known_scores(table, name).drop_nulls()
            if theirs.is_in(list(_USUAL_SCALE)).all():
                numbers = numbers | set(theirs.unique())
        numbers = set(range(int(min(numbers)), int(max(numbers)) + 1))
    if not 1 < len(numbers) <= _MOST_LABELS:
        raise KijunError(
            trn(
                "People's labels in {table} have {n:,} distinct value.",
                "People's labels in {table} have {n:,} distinct values.",
                len(numbers),
                table=table.name,
            ),
            tr(
                "Round them to a scale of 2 to {most} steps, or list it, as in --scale 1,2,3.",
                most=_MOST_LABELS,
            ),
        )
    return Criterion(question="", scale=tuple(repr(n).removesuffix(".0") for n in sorted(numbers)))


def _has_gaps(numbers: set[float]) -> bool:
    return max(numbers, default=0) - min(numbers, default=0) >= len(numbers)


def _passing_from(criterion: Criterion, typed: str) -> Criterion:
    label = criterion.read(typed)
    if criterion.subject == "pair" or label not in criterion.labels[1:]:
        raise KijunError(
            tr(
                "--pass-from {label} is not a label above the lowest of a scale. The labels are: "
                "{labels}.",
                label=typed,
                labels=with_commas(criterion.labels),
            ),
            tr("Name the worst label that passes, and the whole scale with --scale if need be."),
        )
    return Criterion(question="", scale=criterion.labels, pass_from=label)


def _says_pass(table: TextTable, column: str, criterion: Criterion) -> bool:
    """Whether a judge answers pass or fail, where people answer on a scale with a pass mark."""
    if not (criterion.graded and criterion.passing):
        return False
    typed = table.frame[column]
    return cells.mostly_labels(typed, PASS_FAIL) and not cells.mostly_labels(typed, criterion)


def _verdicts(
    table: TextTable, column: str, criterion: Criterion, cut: bool
) -> dict[str, pl.Series]:
    """A judge's column as labels or scores.

    A verdict off the scale is kept as typed: it is the judge's failure, and not the file's.
    """
    typed = table.frame[column]
    if _says_pass(table, column, criterion):
        passed = cells.read_labels(table, column, PASS_FAIL) == PASS
        return {"score": passed.cast(pl.Float64)}
    if _holds_scores(table, column, criterion, cut):
        return {"score": cells.read_scores(table, column)}
    labels = cells.known_labels(table, column, criterion, review=True)
    if not labels.count():
        fix = tr(
            "Use {labels}, as people did, or numbers with --threshold.",
            labels=cells.either(criterion.labels),
        )
        if criterion.graded and cells.mostly_labels(typed, PASS_FAIL):
            fix = tr("People used a scale. Say which of its labels pass, with --pass-from.")
        table.refuse_labels(typed.is_not_null(), column, fix)
    return {"label": labels.fill_null(typed)}


def _holds_scores(table: TextTable, column: str, criterion: Criterion, cut: bool) -> bool:
    """Numbers are scores, unless every one is a label and no threshold is given to `cut` them."""
    distinct = table.frame[column].drop_nulls().unique(maintain_order=True).head(1000)
    read = cells.known_scores(replace(table, frame=distinct.to_frame()), column)
    numbers = distinct.filter(read.is_not_null())
    return len(numbers) * 2 >= len(distinct) and any(cut or not criterion.read(n) for n in numbers)


def _polarity(table: TextTable, first: pl.Series, others: Mapping[str, pl.Series]) -> list[str]:
    def passed(labels: pl.Series) -> pl.Series:
        return labels.replace_strict(PASS_FAIL.values, default=None, return_dtype=pl.Float64)

    doubts = (cells.check_polarity(table, n, passed(s), passed(first)) for n, s in others.items())
    return list(filter(None, doubts))


def _ratings(
    table: TextTable, rater: str, answers: Mapping[str, pl.Series], remark: str
) -> pl.DataFrame:
    remarks = {remark: table.frame[remark]} if remark in table else {}
    given = pl.DataFrame({"output": table.frame[ROW], **answers, **remarks})
    return as_ratings(given.with_columns(rater=pl.lit(rater)))


def _outputs(table: TextTable, slices: Sequence[str], named: Collection[str]) -> pl.DataFrame:
    def optional(name: str) -> pl.Expr:
        return pl.col(name) if name in table and name not in named else pl.lit(None, pl.String)

    id = pl.coalesce(optional("id"), pl.format("row {}", ROW))
    known = {
        "output": pl.col(ROW),
        "id": id,
        "case_id": pl.coalesce(optional("case_id"), id),
        "system": optional("system"),
        "digest": pl.col("#digest"),
    }
    return table.frame.select(
        *(known.get(name, pl.lit(None).cast(dtype)).alias(name) for name, dtype in OUTPUTS.items()),
        *(table.frame[name].alias(SLICE + name) for name in slices),
        conversation="#conversation",
    )
