"""A rating is one rater's answer on one subject, or its recorded failure to answer.

A subject is an output (a pair is an output with two texts), or one of its steps. Ratings are made
one at a time, as an `Answer`, and analysed many at a time, as a frame with the columns `RATINGS`.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from kijun.lazy import pl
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

RATINGS: dict[str, type] = {
    "output": int,  # Output.key
    "step": int,
    "criterion": str,
    "rater": str,  # the person's or judge's name
    "occasion": int,  # the occasion on which it was made; later ones are larger
    "presentation": str,  # "" as stored, AB or BA, or the name of a probe's variant
    "repeat": int,
    "label": str,  # for a pair, the stored output and never the position
    "score": float,
    "unanswered": str,  # a Cause
    "reason": str,
    "queue": str,  # people only
    "kind": str,  # people only: clear, boundary, incident and so on
    "ruling": bool,  # people only: this label settles a disagreement
}

OUTPUTS: dict[str, type] = {  # followed by a column `slice:NAME` for each slice
    "output": int,
    "run": str,
    "id": str,
    "case_id": str,
    "system": str,
    "trial": int,
    "length": int,  # of the answer, in characters
    "digest": str,  # equal where everything but the ids is equal
}


def without_variants(ratings: pl.DataFrame) -> pl.DataFrame:
    """The ratings of outputs as they are stored, and not of a probe's variants."""
    return ratings.filter(pl.col("presentation").is_in(["", AB, BA]))


def subject_frame(subjects: Iterable[tuple[int, int]] = ()) -> pl.DataFrame:
    return pl.DataFrame(list(subjects), dict.fromkeys(SUBJECT, int), orient="row")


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
    ).select(*RATINGS)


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
