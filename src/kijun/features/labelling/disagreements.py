"""The subjects on which people differ from one another or from a judge, and those ruled on."""

from typing import Literal

import polars as pl

from kijun.features.labelling.calibrations import CriterionSummary
from kijun.features.labelling.queues import Subject
from kijun.records.ratings import SUBJECT, without_variants

# By view ("people", "judge" or "ruled"), and by the judge's name or else "".
Lists = dict[tuple[str, str], pl.DataFrame]


def disagreements(summary: CriterionSummary, labels: pl.DataFrame, rater: str | None) -> Lists:
    """The lists under one criterion. A `rater` sees only subjects that they have labelled."""
    ruled = labels.filter("ruling")[SUBJECT]
    differing = {("people", ""): summary.subjects.filter("split")}
    for judge in summary.judges:
        differing["judge", judge.name] = judge.rows.filter(pl.col("said") != pl.col("truth"))
    lists = {key: _join(rows, ruled, "anti") for key, rows in differing.items()}
    lists["ruled", ""] = _join(summary.subjects, ruled, "semi")
    if rater is None:
        return lists
    own = labels.filter(rater=rater)[SUBJECT]
    return {key: _join(rows, own, "semi") for key, rows in lists.items()}


def following(waiting: pl.DataFrame, subject: Subject) -> Subject:
    """The subject in `waiting` that comes after this one, or else the first."""
    output, step = pl.col("output"), pl.col("step")
    later = waiting.filter((output > subject[0]) | (output == subject[0]) & (step > subject[1]))
    key, number = (later if later.height else waiting)[SUBJECT].row(0)
    return key, number


def latest_verdicts(ratings: pl.DataFrame) -> pl.DataFrame:
    """Each judge's latest ratings of one output. Repeats that agree are one row, with `times`."""
    by = ["rater", "criterion", "step", "presentation"]
    as_stored = without_variants(ratings)
    last = as_stored.filter(pl.col("occasion") == pl.col("occasion").max().over(by))
    return last.group_by(*by, "label", "score", "unanswered", maintain_order=True).agg(
        pl.col("reason").first(), times=pl.len()
    )


def _join(rows: pl.DataFrame, subjects: pl.DataFrame, how: Literal["semi", "anti"]) -> pl.DataFrame:
    return rows.join(subjects, on=SUBJECT, how=how, maintain_order="left")
