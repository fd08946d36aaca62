"""People against each other. Their agreement is the ceiling for any judge."""

from collections.abc import Iterator
from itertools import combinations

import polars as pl

from kijun.analysis.calibration.agreement import arrays, kappa_of, share
from kijun.analysis.calibration.golden import Basis, Golden, class_of
from kijun.records.criteria import Criterion
from kijun.records.ratings import SUBJECT
from kijun.render.blocks import Block, Cell, Figure, Table, Text
from kijun.render.figures import count, number
from kijun.render.report import Part
from kijun.stats.alpha import Level, alpha
from kijun.stats.estimate import Estimate, Rate

_BARELY = 0.4  # an alpha below this is weak,
_USABLE = 2 / 3  # unless it could still be this, the least that Krippendorff would rely on
_MOST_RATERS = 6  # compared two by two: those who labelled most
_MOST_LISTED = 100
_SHOWN = 5
_UNKNOWN = Estimate(None, None, None, 0)


class Split(Part):
    run: str | None
    id: str
    step: int
    labels: dict[str, str]  # by rater
    tied: bool  # between pass and fail, so it counts as a fail


class RaterPair(Part):
    raters: tuple[str, str]
    kappa: Estimate


class People(Part):
    labelled: int
    raters: int
    verdicts: dict[str, int]  # how many subjects were settled on each label
    alpha: Estimate = _UNKNOWN  # Krippendorff's: ordinal on a scale, and otherwise nominal
    levels: dict[Level, Estimate] = {}  # on a scale, alpha at each level of measurement
    ceiling: Estimate = _UNKNOWN  # alpha on what a judge is held to: passing, where labels pass
    pairs: list[RaterPair] = []
    split: Rate  # of the subjects that several people labelled, and nobody has ruled on
    ties: int
    splits: list[Split] = []  # the first hundred, ties first
    weak: bool = False  # they agree so little that the rubric is the problem

    def blocks(self) -> Iterator[Block]:
        if self.weak:
            yield Text(
                f"People barely agree with each other (alpha {number(self.ceiling.value)}), so "
                "the rubric is the problem: no judge can match labels that people cannot repeat.",
                "warn",
            )
        yield Table(["Among people", "Value (95% interval)"], list(self._figures()))
        if not self.weak and self.ceiling.value is not None:
            yield Text(f"Expect no judge's kappa to go far above {number(self.ceiling.value)}.")
        if self.splits:
            yield self._splits()

    def _figures(self) -> Iterator[list[Cell]]:
        alphas = {f"Alpha, {level}": value for level, value in self.levels.items()}
        if self.ceiling != self.alpha:
            alphas["Alpha on pass and fail"] = self.ceiling
        for name, value in (alphas or {"Krippendorff's alpha": self.alpha}).items():
            yield [name, Figure(value, "number")]
        for pair in self.pairs if len(self.pairs) <= 3 else ():
            yield ["Kappa, {} and {}".format(*pair.raters), Figure(pair.kappa, "number")]
        yield ["Split", Figure(self.split)]

    def _splits(self) -> Table:
        rows = [
            [
                split.id + (f", step {split.step}" if split.step else ""),
                ", ".join(f"{rater}: {label}" for rater, label in split.labels.items()),
            ]
            for split in self.splits[:_SHOWN]
        ]
        title = f"Where people split ({len(rows)} of {self.split.count:,})"
        title += f"; {count(self.ties, 'tie counts', 'ties count')} as fail" if self.ties else ""
        return Table(["Id", "Labels"], rows, title)


def among_people(golden: Golden) -> People:
    subjects, criterion = golden.subjects, golden.criterion
    settled = dict(subjects["human"].value_counts().iter_rows())
    counted = People(
        labelled=subjects.height,
        raters=golden.labels["rater"].n_unique(),
        verdicts={label: settled.get(label, 0) for label in criterion.labels},
        split=share(subjects, pl.col("split")),
        ties=int(subjects["tied"].sum()),
    )
    if golden.labels.height == subjects.height:
        return counted
    units = subjects.select(*SUBJECT, "case").with_row_index("unit")
    given = (
        golden.labels.filter(~pl.col("ruling"))  # a ruling was made in sight of the other labels
        .select(*SUBJECT, "rater", "value", "passed", place=class_of("label", criterion))
        .join(units, on=SUBJECT, maintain_order="left")
    )
    levels: list[Level] = ["nominal", "ordinal", "interval"] if criterion.graded else ["nominal"]
    alphas = {level: _alpha(given, "value", level) for level in levels}
    overall = alphas.get("ordinal", alphas["nominal"])
    passable = criterion.graded and criterion.passing
    ceiling = _alpha(given, "passed", "nominal") if passable else overall
    known = ceiling.value is not None and ceiling.high is not None
    return counted.model_copy(
        update={
            "alpha": overall,
            "levels": alphas if criterion.graded else {},
            "ceiling": ceiling,
            "pairs": list(_pairs(given, criterion)),
            "splits": _splits(golden),
            "weak": known and (ceiling.value or 0) < _BARELY and (ceiling.high or 0) < _USABLE,
        }
    )


def _alpha(given: pl.DataFrame, column: str, level: Level) -> Estimate:
    units, values, cases = arrays(given, "unit", column, "case")
    return alpha(units, values, level, cases)


def _pairs(given: pl.DataFrame, criterion: Criterion) -> Iterator[RaterPair]:
    """The same kappa that a judge is held to."""
    said = pl.col("passed").cast(pl.Int16) if criterion.passing else pl.col("place")
    basis: Basis = "pass" if criterion.passing else "scale" if criterion.graded else "pair"
    busiest = given["rater"].value_counts().sort("count", "rater", descending=[True, False])
    own = {
        rater: given.filter(rater=rater).select("unit", "case", said=said)
        for rater in sorted(busiest["rater"].head(_MOST_RATERS))
    }
    for one, other in combinations(own, 2):
        both = own[one].join(own[other].select("unit", truth="said"), on="unit")
        if both.height:
            yield RaterPair(raters=(one, other), kappa=kappa_of(both, criterion, basis))


def _splits(golden: Golden) -> list[Split]:
    first = golden.subjects.filter("split").sort("tied", descending=True, maintain_order=True)
    listed = first.head(_MOST_LISTED).select(*SUBJECT, "run", "id", "tied")
    labels = golden.labels.join(listed, on=SUBJECT, how="semi").sort("rater")
    said = labels.select(*SUBJECT, "rater", "label").rows_by_key(SUBJECT)
    return [
        Split(run=run, id=id, step=step, tied=tied, labels=dict(said[output, step]))
        for output, step, run, id, tied in listed.iter_rows()
    ]
