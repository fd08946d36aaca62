"""How far the people who labelled agree with each other."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import polars as pl

from kijun.core.ratings.golden import GoldenSet, basis_of, class_of
from kijun.features.calibrate.analysis.acceptance import arrays, kappa_of, share
from kijun.i18n import tr, trc, trn
from kijun.records.criteria import Criterion
from kijun.records.ratings import SUBJECT
from kijun.render.blocks import Block, Cell, Figure, Table, Text
from kijun.render.figures import number, subject_name, with_commas
from kijun.render.report import Part
from kijun.render.terms import ALPHAS
from kijun.stats.agreement import Level, alpha
from kijun.stats.estimate import Estimate, Rate

_BARELY = 0.4  # an alpha below this is weak,
_USABLE = 2 / 3  # unless it could still be this, the least that Krippendorff would rely on
_MOST_RATERS = 6  # compared two by two: those who labelled most
_MOST_LISTED = 100
_SHOWN = 5
_UNKNOWN = Estimate(None, None, None, 0)


class DisputedLabel(Part):
    """A subject to which people gave different labels."""

    run: str | None
    id: str
    step: int
    labels: dict[str, str]  # by rater
    tied: bool  # between pass and fail, so it counts as a fail


class RaterPair(Part):
    raters: tuple[str, str]
    kappa: Estimate


class RaterAgreement(Part):
    """How far the people who labelled agree with each other."""

    labelled: int
    raters: int
    verdicts: dict[str, int]  # how many subjects were settled on each label
    alpha: Estimate = _UNKNOWN  # Krippendorff's: ordinal on a scale, and otherwise nominal
    levels: dict[Level, Estimate] = {}  # on a scale, alpha at each level of measurement
    ceiling: Estimate = _UNKNOWN  # alpha on what a judge is held to: passing, where labels pass
    pairs: list[RaterPair] = []
    split: Rate  # of the subjects that several people labelled, and nobody has ruled on
    ties: int
    splits: list[DisputedLabel] = []  # the first hundred, ties first
    weak: bool = False  # they agree so little that the rubric is the problem

    def blocks(self) -> Iterator[Block]:
        yield Table([tr("Among people"), tr("Value (95% interval)")], list(self._figures()))
        if not self.weak and self.ceiling.value is not None:
            ceiling = number(self.ceiling.value)
            yield Text(tr("Expect no judge's kappa to go far above {alpha}.", alpha=ceiling))
        if self.splits:
            yield self._splits()

    def _figures(self) -> Iterator[list[Cell]]:
        alphas = [(ALPHAS[level], value) for level, value in self.levels.items()]
        if self.ceiling != self.alpha:
            alphas.append((tr("Alpha on pass and fail"), self.ceiling))
        for name, value in alphas or [(tr("Krippendorff's alpha"), self.alpha)]:
            yield [name, Figure(value, "number")]
        for pair in self.pairs if len(self.pairs) <= 3 else ():
            name = tr("Kappa, {one} and {other}", one=pair.raters[0], other=pair.raters[1])
            yield [name, Figure(pair.kappa, "number")]
        yield [trc("people disagree", "Split"), Figure(self.split)]

    def _splits(self) -> Table:
        rows = [
            [
                subject_name(split.id, split.step),
                with_commas(f"{rater}: {label}" for rater, label in split.labels.items()),
            ]
            for split in self.splits[:_SHOWN]
        ]
        counts = {"shown": len(rows), "all": self.split.count}
        title = tr("Where people split ({shown} of {all:,})", **counts)
        if self.ties:
            title = trn(
                "Where people split ({shown} of {all:,}); {n:,} tie counts as fail",
                "Where people split ({shown} of {all:,}); {n:,} ties count as fail",
                self.ties,
                **counts,
            )
        return Table([tr("Id"), tr("Labels")], rows, title)


def among_people(golden: GoldenSet) -> RaterAgreement:
    """Measure how far the people who labelled a golden set agree with each other."""
    subjects, criterion = golden.subjects, golden.criterion
    settled = dict(subjects["human"].value_counts().iter_rows())
    with_counts = partial(
        RaterAgreement,
        labelled=subjects.height,
        raters=golden.labels["rater"].n_unique(),
        verdicts={label: settled.get(label, 0) for label in criterion.labels},
        split=share(subjects, pl.col("split")),
        ties=int(subjects["tied"].sum()),
    )
    if golden.labels.height == subjects.height:
        return with_counts()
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
    return with_counts(
        alpha=overall,
        levels=alphas if criterion.graded else {},
        ceiling=ceiling,
        pairs=list(_pairs(given, criterion)),
        splits=_splits(golden),
        weak=barely_agree(ceiling),
    )


def barely_agree(agreement: Estimate) -> bool:
    """Whether an alpha or a kappa between people is too low for their labels to be relied on."""
    value, high = agreement.value, agreement.high
    return value is not None and high is not None and value < _BARELY and high < _USABLE


def _alpha(given: pl.DataFrame, column: str, level: Level) -> Estimate:
    units, values, cases = arrays(given, "unit", column, "case")
    return alpha(units, values, level, cases)


def _pairs(given: pl.DataFrame, criterion: Criterion) -> Iterator[RaterPair]:
    """Kappa between each two of the busiest raters, measured as it is for a judge."""
    said = pl.col("passed").cast(pl.Int16) if criterion.passing else pl.col("place")
    basis = basis_of(criterion)
    busiest = given["rater"].value_counts().sort("count", "rater", descending=[True, False])
    own = {
        rater: given.filter(rater=rater).select("unit", "case", said=said)
        for rater in sorted(busiest["rater"].head(_MOST_RATERS))
    }
    for one, other in combinations(own, 2):
        both = own[one].join(own[other].select("unit", truth="said"), on="unit")
        if both.height:
            yield RaterPair(raters=(one, other), kappa=kappa_of(both, criterion, basis))


def _splits(golden: GoldenSet) -> list[DisputedLabel]:
    first = golden.subjects.filter("split").sort("tied", descending=True, maintain_order=True)
    listed = first.head(_MOST_LISTED).select(*SUBJECT, "run", "id", "tied")
    labels = golden.labels.join(listed, on=SUBJECT, how="semi").sort("rater")
    by_subject = labels.select(*SUBJECT, "rater", "label").rows_by_key(SUBJECT)
    return [
        DisputedLabel(run=run, id=id, step=step, tied=tied, labels=dict(by_subject[output, step]))
        for output, step, run, id, tied in listed.iter_rows()
    ]
