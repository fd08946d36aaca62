"""A rating is one rater's answer on one subject, or its recorded failure to answer.

A subject is an output (a pair is an output with two texts), or one of its steps. Ratings are made
one at a time, as an `Answer`, and analysed many at a time, as a frame with the columns `RATINGS`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from kijun.records.outputs import SLICE

# Why a judge gave no verdict.
Cause = Literal[
    "truncated",
    "refused",
    "filtered",
    "too_long",
    "unparsable",
    "off_scale",
    "throttled",
    "timed_out",
    "server_error",
    "crashed",  # a function judge raised
    "not_recorded",  # another tool left the verdict empty
]

# How an output came to be labelled. Only "random" labels support an estimate of a rate.
Queue = Literal["curated", "random", "informative", "production", "second"]

# "unblinded" is a person who had seen a verdict on the output, whose label tests no judge.
RaterKind = Literal["model", "function", "recorded", "person", "unblinded"]

AB, BA = "AB", "BA"  # a pair's presentations: which stored output was shown first
WHOLE = 0  # the `step` of a rating on a whole output; steps count from 1
SUBJECT = ["output", "step"]
Slot = tuple[int, int, str, int]  # output, step, presentation, repeat: what one call fills
AS_STORED = pl.col("presentation").is_in(["", AB, BA])  # and not one of a probe's variants

RATINGS = pl.Schema(
    {
        "output": pl.Int64,  # Output.key
        "step": pl.Int64,
        "criterion": pl.String,
        "rater": pl.String,  # the person's or judge's name
        "occasion": pl.Int64,  # the occasion on which it was made; later ones are larger
        "presentation": pl.String,  # "" as stored, AB or BA, or the name of a probe's variant
        "repeat": pl.Int64,
        "label": pl.String,  # for a pair, the stored output and never the position
        "score": pl.Float64,
        "unanswered": pl.String,  # a Cause
        "reason": pl.String,
        "queue": pl.String,  # people only
        "kind": pl.String,  # people only: clear, boundary, incident and so on
        "ruling": pl.Boolean,  # people only: this label settles a disagreement
    }
)

OUTPUTS = pl.Schema(  # followed by a column `slice:NAME` for each slice
    {
        "output": pl.Int64,
        "run": pl.String,
        "id": pl.String,
        "case_id": pl.String,
        "system": pl.String,
        "trial": pl.Int64,
        "length": pl.Int64,  # of the answer, in characters
        "digest": pl.String,  # equal where everything but the ids is equal
    }
)


def subject_frame(subjects: Iterable[tuple[int, int]] = ()) -> pl.DataFrame:
    return pl.DataFrame(list(subjects), dict.fromkeys(SUBJECT, pl.Int64), orient="row")


def slice_names(outputs: pl.DataFrame) -> list[str]:
    return [column.removeprefix(SLICE) for column in outputs.columns if column.startswith(SLICE)]


def as_ratings(frame: pl.DataFrame) -> pl.DataFrame:
    """`frame` with every column of `RATINGS`, those that it lacks at their defaults."""
    defaults = {"step": WHOLE, "occasion": 0, "presentation": "", "repeat": 0, "ruling": False}
    return frame.with_columns(
        (pl.col(name) if name in frame.columns else pl.lit(defaults.get(name)))
        .cast(dtype)
        .alias(name)
        for name, dtype in RATINGS.items()
    ).select(RATINGS.names())


@dataclass(slots=True)
class Answer:
    """What a judge said: a label, a score, or why there is neither. The rest traces the call."""

    label: str | None = None
    score: float | None = None
    unanswered: Cause | None = None
    reason: str | None = None
    raw: str | None = None
    served_model: str | None = None
    request_id: str | None = None
    fingerprint: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
