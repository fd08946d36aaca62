"""The pass rate that people would give a run, from a judge's verdicts and a few random labels."""

import shlex
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from kijun.i18n import tr, trc, trn
from kijun.records.outputs import SLICE
from kijun.render.blocks import Block, Figure, Heading, Headline, Next, Table, Text
from kijun.render.figures import listed, percent, with_interval
from kijun.render.report import SHORT_OF_EVIDENCE, Part, Report
from kijun.render.terms import VERDICTS
from kijun.stats.detector import tail
from kijun.stats.estimate import Estimate, Rate
from kijun.stats.rates import bands, design_effect, rate, stratified_share

MOST_VALUES = 30  # a slice with more has too few labels in each
_NOT_RANDOM = 4  # standard errors between the verdicts on the labelled outputs and on the rest
_CROWDED = 1.5  # times the labels a case that a draw of single outputs would give


class PassRate(Part):
    pass_rate: Estimate  # its `n` is the number of random labels
    outputs: int


class CriterionEstimate(PassRate):
    slices: dict[str, dict[str, PassRate]]
    labels_alone: Rate
    judges: dict[str, Rate]  # those that sharpened it, and what each says by itself
    looks_random: bool
    not_random: int = 0  # labelled outputs that were left out
    waiting: int = 0  # drawn, and not labelled yet


def estimate_criterion(
    outputs: pl.DataFrame,
    people: Mapping[int, bool],
    verdicts: Mapping[str, pl.DataFrame],
    not_random: int = 0,
    waiting: int = 0,
) -> CriterionEstimate:
    """Estimate one criterion's pass rate, overall and by slice.

    `people` holds the random labels by output, and `verdicts` each judge's outcomes.
    """
    rows = outputs.join(_mean_ranks(verdicts), "output", "left").with_columns(
        label=pl.col("output").replace_strict(people, default=None, return_dtype=pl.Float64)
    )
    crowding = _crowding(rows)
    slices = {
        column.removeprefix(SLICE): {
            value: _pass_rate(part, crowding)
            for (value,), part in rows.drop_nulls(column)
            .sort(column)
            .group_by(column, maintain_order=True)
        }
        for column in rows.columns
        if people and column.startswith(SLICE) and rows[column].n_unique() <= MOST_VALUES
    }
    return CriterionEstimate(
        **dict(_pass_rate(rows, crowding)),
        slices=slices,
        labels_alone=rate(sum(people.values()), len(people), crowding),
        judges={n: rate(int(v["passed"].sum()), v["passed"].count()) for n, v in verdicts.items()},
        looks_random=_looks_random(rows),
        not_random=not_random,
        waiting=waiting,
    )


def _mean_ranks(verdicts: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """The judges' mean rank of each output. No label takes part, so none can flatter a judge."""
    rank = (pl.col("value").rank() - 0.5) / pl.col("value").count()
    empty = pl.DataFrame(schema={"output": pl.Int64, "rank": pl.Float64})
    ranks = [rated.select("output", rank=rank) for rated in verdicts.values()]
    return pl.concat([empty, *ranks]).group_by("output").mean()


def _pass_rate(rows: pl.DataFrame, crowding: float) -> PassRate:
    strata = bands(rows["rank"].to_numpy(), rows["label"].count())
    share = stratified_share(strata, rows["label"].to_numpy(), crowding)
    return PassRate(pass_rate=share, outputs=rows.height)


def _crowding(rows: pl.DataFrame) -> float:
    """The design effect, where whole cases were drawn and not single outputs."""
    labelled = rows.drop_nulls("label")
    if labelled.is_empty():
        return 1
    by_chance = 1 + labelled.height / rows.height * (_case_size(rows) - 1)
    if _case_size(labelled) <= _CROWDED * by_chance:
        return 1
    return design_effect(labelled["label"], labelled["case_id"].rank("dense"))


def _case_size(rows: pl.DataFrame) -> float:
    """How many outputs there are in the case that a typical output is in."""
    sizes = rows["case_id"].unique_counts().cast(pl.Int64)
    return float((sizes * sizes).sum()) / rows.height


def _looks_random(rows: pl.DataFrame) -> bool:
    """Whether the judges rank the labelled outputs as they do the rest, within chance."""
    rated = rows.drop_nulls("rank")
    high, labelled = rated["rank"] > 0.5, rated["label"].is_not_null()
    counts = [(high & ~labelled).sum(), (~labelled).sum(), (high & labelled).sum(), labelled.sum()]
    return abs(tail(np.array(counts, np.int64)[:, None]).z) < _NOT_RANDOM


class Estimates(Report):
    """The share of a run that people would pass, under each criterion."""

    run: str
    criteria: dict[str, CriterionEstimate]
    drawn: list[str]  # the ids of the outputs that wait for a random label

    @property
    def exit_code(self) -> int:
        return 0 if all(c.pass_rate.n for c in self.criteria.values()) else SHORT_OF_EVIDENCE

    def blocks(self) -> Iterator[Block]:
        yield self._headline()
        for name, found in self.criteria.items():
            if len(self.criteria) > 1:
                yield Heading(name)
            yield from _tables(found, len(self.criteria) == 1) if found.pass_rate.n else ()
            yield from _remarks(found)
        yield Next(self._next())

    def _headline(self) -> Headline:
        known = {name: found for name, found in self.criteria.items() if found.pass_rate.n}
        if not known:
            return Headline(
                tr(
                    "No label on {run} was drawn at random, so no estimate can be trusted.",
                    run=self.run,
                ),
                VERDICTS["need_labels"].badge,
            )
        rates = [
            tr("{rate} on {criterion}", rate=with_interval(found.pass_rate), criterion=name)
            for name, found in known.items()
        ]
        return Headline(
            tr("People would pass about {rates} in {run}.", rates=listed(rates), run=self.run)
        )

    def _next(self) -> str:
        if self.drawn:
            sheet = shlex.join(["kijun", "sheet", self.run, "--size", str(len(self.drawn))])
            return trn(
                "Label the {n:,} drawn output, in the random queue of `kijun serve` or in a "
                "spreadsheet from `{sheet}`. Then run this again.",
                "Label the {n:,} drawn outputs, in the random queue of `kijun serve` or in a "
                "spreadsheet from `{sheet}`. Then run this again.",
                len(self.drawn),
                sheet=sheet,
            )
        more = 4 * max(found.pass_rate.n for found in self.criteria.values())
        if not more:
            return tr(
                "This run's text has been purged, so nobody can label it. Estimate a newer one."
            )
        if all(more > found.outputs for found in self.criteria.values()):
            return tr(
                "Most of what is left to learn would need more outputs as well as more labels."
            )
        return tr("To halve the interval, draw more to label with `--labels {more}`.", more=more)


def _tables(found: CriterionEstimate, alone: bool) -> Iterator[Block]:
    sources = [
        (tr("People, estimated"), found.pass_rate),
        (tr("Their labels alone"), found.labels_alone),
    ]
    sources += [
        (tr("The judge {name} alone", name=name), own)
        for name, own in found.judges.items()
        if own.n
    ]
    yield Table(
        [trc("of a figure", "Source"), tr("Pass rate")],
        [(name, Figure(share)) for name, share in sources],
    )
    rows = [
        (f"{name}={value}", part.outputs, part.pass_rate.n, Figure(part.pass_rate))
        for name, values in found.slices.items()
        for value, part in values.items()
    ]
    columns = [tr("Slice"), tr("Outputs"), tr("Labels"), tr("People, estimated")]
    yield Table(columns, rows, tr("By slice"), brief=12, detail=not alone)


def _remarks(found: CriterionEstimate) -> Iterator[Block]:
    if found.not_random:
        yield Text(
            trn(
                "The labels on {n:,} output were left out, since those were chosen and not drawn. "
                "If they were drawn, add them again with `--sample random`.",
                "The labels on {n:,} outputs were left out, since those were chosen and not drawn. "
                "If they were drawn, add them again with `--sample random`.",
                found.not_random,
            )
        )
    if not found.looks_random:
        yield Text(
            tr(
                "The judge's verdicts on the labelled outputs differ from those on the rest, "
                "beyond chance. If they were not really drawn at random, this estimate does not "
                "hold."
            ),
            "warn",
        )
    if found.pass_rate.n and found.waiting:
        share = percent(found.waiting / (found.waiting + found.pass_rate.n))
        yield Text(
            tr(
                "{share} of the draw has no label yet. If the hard ones were skipped, this is "
                "biased.",
                share=share,
            ),
            "warn",
        )
