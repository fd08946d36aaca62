"""Does a judge agree with itself?

A flip is a verdict in the minority among the repeats on its subject. Where a scale has a pass mark,
only a change between passing and failing is one, since that is the verdict which a gate uses.
"""

from collections.abc import Iterator

import polars as pl

from kijun.i18n import tr
from kijun.records.criteria import Criterion
from kijun.records.policy import Policy
from kijun.records.ratings import SUBJECT
from kijun.render.blocks import Block, Figure, Table
from kijun.render.figures import number, tolerance, with_interval
from kijun.render.report import Part
from kijun.render.terms import ALPHAS
from kijun.stats.agreement import Level, alpha
from kijun.stats.estimate import Estimate, Rate
from kijun.stats.rates import clustered_rate

_SHOWN = [*SUBJECT, "presentation"]


class Repeats(Part):
    """How often a judge changes its verdict when it is asked again."""

    flip_rate: Rate  # of the verdicts on subjects that people do not dispute
    disputed: Rate  # the same, where they do
    unanimous: Rate  # of the subjects
    alpha: dict[Level, Estimate]  # Krippendorff's, with each repeat as a rater
    means: list[float]  # the mean score of each repeat, on a scale
    max_flip: float
    unstable: bool  # shown to flip more often than that

    def reasons(self, judge: str | None = None) -> list[str]:
        """The sentence on an unstable judge, by name if `judge` is given, or else nothing."""
        if not self.unstable:
            return []
        flips, limit = with_interval(self.flip_rate), tolerance(self.max_flip)
        return [
            tr(
                "Asked again, `{judge}` changes {flips} of its verdicts, and the limit is {limit}.",
                judge=judge,
                flips=flips,
                limit=limit,
            )
            if judge
            else tr(
                "Asked again, the judge changes {flips} of its verdicts, and the limit is {limit}.",
                flips=flips,
                limit=limit,
            )
        ]

    def blocks(self) -> Iterator[Block]:
        flips = tr("Flips where people agree") if self.disputed.n else tr("Flips")
        figures = {
            flips: Figure(self.flip_rate, limit=self.max_flip),
            tr("Flips where people disagree"): Figure(self.disputed),
            tr("The same every time"): Figure(self.unanimous),
            **{ALPHAS[level]: Figure(value, "number") for level, value in self.alpha.items()},
        }
        rows: list[tuple[str, Figure | str]] = [
            (name, figure) for name, figure in figures.items() if figure.estimate.value is not None
        ]
        if self.means:
            rows.append((tr("Mean score of each repeat"), ", ".join(map(number, self.means))))
        yield Table([tr("Repeats"), tr("Measured")], rows)


def repeatability(
    rated: pl.DataFrame, criterion: Criterion, policy: Policy, people: pl.DataFrame | None = None
) -> Repeats:
    """Measure a judge's flips from its interpreted ratings. `people` holds the settled labels."""
    verdicts = _repeated(rated, pl.coalesce(pl.col("passed").cast(pl.String), "label"))
    by_count = verdicts.sort(pl.len().over("unit", "answer"), "answer")
    flips = by_count.with_columns(flip=pl.col("answer") != pl.col("answer").last().over("unit"))
    split = flips.clear() if people is None else people.filter(pl.col("dissent") > 0)
    flip_rate = _rate(flips.join(split, on=SUBJECT, how="anti"), "flip")
    values = _repeated(rated, pl.col("value"))
    ordered = criterion.graded or rated["score"].count() > 0
    means = values.group_by("repeat").agg(pl.mean("answer")).sort("repeat")["answer"]
    subjects = (flips if flips.height else values).group_by("output", "unit")
    return Repeats(
        flip_rate=flip_rate,
        disputed=_rate(flips.join(split, on=SUBJECT, how="semi"), "flip"),
        unanimous=_rate(subjects.agg(same=pl.col("answer").n_unique() == 1).sort("unit"), "same"),
        alpha=_alphas(values, ordered),
        means=means.to_list() if ordered else [],
        max_flip=policy.max_flip,
        unstable=(flip_rate.low or 0) > policy.max_flip,
    )


def _repeated(rated: pl.DataFrame, answer: pl.Expr) -> pl.DataFrame:
    """The answers on whatever was shown more than once, which is a `unit`, numbered from 0."""
    return (
        rated.select(*_SHOWN, "repeat", answer=answer)
        .drop_nulls("answer")
        .filter(pl.len().over(_SHOWN) > 1)
        .sort(_SHOWN)
        .with_columns(unit=pl.struct(_SHOWN).rle_id())
    )


def _rate(rows: pl.DataFrame, event: str) -> Rate:
    return clustered_rate(rows[event].to_numpy(), rows["output"].to_numpy())


def _alphas(values: pl.DataFrame, ordered: bool) -> dict[Level, Estimate]:
    levels: list[Level] = ["ordinal", "interval"] if ordered else ["nominal"]
    units, answers, outputs = values["unit"], values["answer"], values["output"].rle_id()
    return {level: alpha(units, answers, level, outputs) for level in levels if values.height}
