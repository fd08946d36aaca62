"""Reading back a sheet that `kijun sheet` wrote, by the code that each of its rows carries."""

from collections.abc import Iterable

import polars as pl

from kijun.features.labelling import MOST_SKIPPED
from kijun.files.sheets import ROW_CODE, RowCode
from kijun.files.tables import TextTable
from kijun.i18n import tr
from kijun.records.config import Config
from kijun.records.criteria import A, B
from kijun.records.outputs import Run


def with_coded_ids(table: TextTable, run: Run, held: Iterable[str]) -> TextTable:
    """The table with the ids that its rows' codes name, since a spreadsheet may alter an id."""
    by_digest = {RowCode.digest_of(run.digest, id): id for id in held}
    ids = {
        t: by_digest[one.output]
        for t, one in _row_codes(table.frame).items()
        if one.output in by_digest
    }
    table.refuse(
        ~pl.col(ROW_CODE).is_in(list(ids)),
        ROW_CODE,
        lambda cell: tr("{cell} is not from a sheet of the run {run!r}.", cell=cell, run=run.name),
        tr("Give --run the run that the sheet was made from, and leave that column as it was."),
    )
    coded = pl.col(ROW_CODE).replace_strict(ids, default=None, return_dtype=pl.String)
    return table.with_columns(id=pl.coalesce(coded, "id"))


def as_drawn(labels: pl.DataFrame, config: Config) -> tuple[pl.DataFrame, list[str]]:
    """The labels with their `queue`, and any warning. A swapped pair's labels are swapped back.

    However far down a random draw people get, they hold a random sample. Picking rows from it is
    another matter.
    """
    codes = _row_codes(labels)
    skipped = max(_passed_over(rows) for rows in labels.partition_by("criterion"))
    queues = {
        text: "curated" if code.queue == "random" and skipped > MOST_SKIPPED else code.queue
        for text, code in codes.items()
    }
    pairs = [name for name, criterion in config.criteria.items() if criterion.subject == "pair"]
    swapped = pl.col(ROW_CODE).is_in([text for text, code in codes.items() if code.swapped])
    swapped &= pl.col("criterion").is_in(pairs)
    if "reason" in labels.columns:  # a note names the answers as its sheet showed them
        note = pl.col("reason")
        labels = labels.with_columns(
            reason=pl.when(swapped).then(note + " (output_a = B, output_b = A)").otherwise(note)
        )
    drawn = labels.with_columns(
        queue=pl.col(ROW_CODE).replace_strict(queues, default=None, return_dtype=pl.String),
        label=pl.when(swapped).then(pl.col("label").replace({A: B, B: A})).otherwise("label"),
    )
    warning = tr(
        "{skipped:,} rows of the random draw were passed over, so these labels count as "
        "curated. Label those rows too, and add the sheet again.",
        skipped=skipped,
    )
    return drawn, [warning] if skipped > MOST_SKIPPED else []


def _passed_over(labels: pl.DataFrame) -> int:
    """How many rows of the random draw, above the last of these labels, have none."""
    places = {code.place for code in _row_codes(labels).values() if code.queue == "random"}
    return max(places, default=0) - len(places)


def _row_codes(rows: pl.DataFrame) -> dict[str, RowCode]:
    texts = rows[ROW_CODE].drop_nulls().unique()
    return {text: code for text in texts if (code := RowCode.read(text))}
