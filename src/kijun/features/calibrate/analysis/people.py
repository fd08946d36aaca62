"""People against each other, and whether their labels are good enough to test a judge."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Literal

import polars as pl

from kijun.core.ratings.golden import Basis, GoldenSet, class_of
from kijun.features.calibrate.analysis.acceptance import arrays, kappa_of, share
from kijun.records.criteria import Criterion, fold
from kijun.records.lock import ANCHOR_REPEATS
from kijun.records.outputs import SLICE
from kijun.records.policy import Policy
from kijun.records.ratings import SUBJECT, slice_names
from kijun.render.blocks import Block, Cell, Figure, Table, Text
from kijun.render.figures import count, listed, number
from kijun.render.report import Part
from kijun.stats.agreement import Level, alpha
from kijun.stats.estimate import Estimate, Rate
from kijun.stats.rates import needed_with

_BARELY = 0.4  # an alpha below this is weak,
_USABLE = 2 / 3  # unless it could still be this, the least that Krippendorff would rely on
_MOST_RATERS = 6  # compared two by two: those who labelled most
_MOST_LISTED = 100
_SHOWN = 5
_UNKNOWN = Estimate(None, None, None, 0)


class DisputedLabel(Part):
    run: str | None
    id: str
    step: int
    labels: dict[str, str]  # by rater
    tied: bool  # between pass and fail, so it counts as a fail


class RaterPair(Part):
    raters: tuple[str, str]
    kappa: Estimate


class RaterAgreement(Part):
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


def among_people(golden: GoldenSet) -> RaterAgreement:
    subjects, criterion = golden.subjects, golden.criterion
    settled = dict(subjects["human"].value_counts().iter_rows())
    counted = RaterAgreement(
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


def _splits(golden: GoldenSet) -> list[DisputedLabel]:
    first = golden.subjects.filter("split").sort("tied", descending=True, maintain_order=True)
    listed = first.head(_MOST_LISTED).select(*SUBJECT, "run", "id", "tied")
    labels = golden.labels.join(listed, on=SUBJECT, how="semi").sort("rater")
    said = labels.select(*SUBJECT, "rater", "label").rows_by_key(SUBJECT)
    return [
        DisputedLabel(run=run, id=id, step=step, tied=tied, labels=dict(said[output, step]))
        for output, step, run, id, tied in listed.iter_rows()
    ]


KINDS = ("clear", "boundary", "incident", "surface pair", "fluent but wrong", "disputed")
_COMMON = 0.01  # the share of stored outputs from which a slice must have labels
_ERRORS = range(4)

Gap = Literal["failures", "passes", "kinds", "slices", "duplicates", "examples"]


class LabelsNeeded(Part):
    """The labels that it takes to meet the policy, with 0, 1, 2 and 3 errors among them."""

    failures: list[int | None]
    passes: list[int | None]
    repeated_outputs: int | None  # to show, with no flip, that flips are within `max_flip`
    repeats: int = ANCHOR_REPEATS

    def sentence(self) -> str:
        said = []
        if self.failures and all((*self.failures, *self.passes)):
            said.append(
                "The policy needs {:,} failures if the judge misses none ({:,} if it misses one, "
                "{:,} if two), and ".format(*self.failures)
                + f"{self.passes[0]:,} passes if it rejects none."
            )
        if self.repeated_outputs:
            said.append(
                f"To show that a judge is stable takes {self.repeats} repeats of "
                f"{self.repeated_outputs:,} outputs with no flip."
            )
        return " ".join(said)


class GoldenSetAudit(Part):
    gaps: dict[Gap, str]  # each as a sentence
    needs: LabelsNeeded
    kinds: dict[str, int]  # how many subjects of each
    missing_kinds: list[str]
    missing_slices: dict[str, list[str]]
    duplicates: list[list[str]]  # the ids in each group of identical outputs; the first hundred

    def blocks(self) -> Iterator[Block]:
        if self.gaps:
            yield Table(["Gaps in the golden set"], [[gap] for gap in self.gaps.values()])
        if sentence := self.needs.sentence():
            yield Text(sentence)


class JudgesSupported(Part):
    """Each acceptance risks a mistake, so the more judges gate, the more labels each needs."""

    gating: int
    supported: int  # how many the labels could accept at once, at 95% for all together
    short: dict[str, int]  # for all to gate: the labels that each judge's criterion still lacks

    def sentence(self) -> str:
        lacking = [f"{n:,} for `{name}`" for name, n in self.short.items()]
        return (
            f"{self.gating} judges gate, and the labels can support {self.supported}. Each judge "
            "is one more chance to trust a bad one or to stop a harmless release. Gate on fewer, "
            f"or add labels of the scarcer class: {listed(lacking)}."
        )


def audit_golden_set(
    golden: GoldenSet,
    policy: Policy,
    traffic: pl.DataFrame | None = None,
    examples: Mapping[str, int] | None = None,
) -> GoldenSetAudit:
    """`traffic` is the project's outputs, and `examples` counts the rows in each judge's rubric.

    Without a project, a table is not asked for kinds unless it has some.
    """
    needs, kinds = _needs(golden, policy), _kinds(golden)
    missing = [kind for kind in KINDS if kind not in kinds]
    slices = {} if traffic is None else _missing_slices(golden.subjects, traffic)
    twins = _duplicates(golden.subjects)
    gaps = dict(_too_few(golden.distinct(), needs))
    if missing and golden.labels["kind"].count():
        gaps["kinds"] = f"No row is of these kinds: {listed(missing, len(KINDS))}."
    elif missing and traffic is not None:
        gaps["kinds"] = (
            "The labels have no `kind` column, so nothing shows that they cover "
            f"{listed(missing, len(KINDS))} cases."
        )
    if slices:
        named = [f"{name} = {value}" for name, values in slices.items() for value in values]
        gaps["slices"] = f"The project's outputs have slices with no label: {listed(named)}."
    if twins.height:
        gaps["duplicates"] = _duplicates_in_words(twins)
    if quoted := [f"{n:,} in `{name}`" for name, n in (examples or {}).items() if n]:
        gaps["examples"] = f"Rows that are also rubric examples test nothing: {listed(quoted)}."
    return GoldenSetAudit(
        gaps=gaps,
        needs=needs,
        kinds=kinds,
        missing_kinds=missing,
        missing_slices=slices,
        duplicates=twins["id"].head(100).to_list(),
    )


def judges_supported(gating: Mapping[str, tuple[GoldenSet, Policy]]) -> JudgesSupported:
    """A judge is supported if, erring once in each class, it could be shown within its limits."""

    def short(among: int) -> dict[str, int]:
        lacking = {name: _lacking(*held, 0.05 / among) for name, held in gating.items()}
        return {name: n for name, n in lacking.items() if n > 0}

    total = len(gating)
    supported = max((m for m in range(1, total + 1) if total - len(short(m)) >= m), default=0)
    return JudgesSupported(gating=total, supported=supported, short=short(total))


def _lacking(golden: GoldenSet, policy: Policy, tail: float) -> int:
    failures, passes = _classes(golden)
    held = [(failures, policy.max_false_accept), (passes, policy.max_false_reject)]
    return max((needed_with(1, limit, tail=tail) or 0) - n for n, limit in held)


def _classes(golden: GoldenSet) -> tuple[int, int]:
    """Failures and passes. Where no label passes, the commonest label stands against the rest."""
    subjects = golden.subjects
    if golden.criterion.passing:
        most = int(subjects["human_passed"].sum())
    else:
        most = max(subjects["human"].unique_counts(), default=0)
    return subjects.height - most, most


def _needs(golden: GoldenSet, policy: Policy) -> LabelsNeeded:
    errors: Sequence[int] = _ERRORS if golden.criterion.passing else ()
    return LabelsNeeded(
        failures=[needed_with(n, policy.max_false_accept) for n in errors],
        passes=[needed_with(n, policy.max_false_reject) for n in errors],
        repeated_outputs=needed_with(0, policy.max_flip),
    )


def _too_few(golden: GoldenSet, needs: LabelsNeeded) -> Iterator[tuple[Gap, str]]:
    if not golden.criterion.passing:
        return
    failures, passes = _classes(golden)
    held: list[tuple[Gap, str, int, int | None]] = [
        ("failures", "failure", failures, needs.failures[1]),
        ("passes", "pass", passes, needs.passes[1]),
    ]
    for gap, noun, has, needed in held:
        if needed and has < needed:
            found = f"It holds {count(has, noun, gap)}"
            yield gap, f"{found}. With fewer than {needed:,}, a single error bars acceptance."


def _kinds(golden: GoldenSet) -> dict[str, int]:
    marked = golden.labels.select("output", "step", "kind").drop_nulls()
    plain = {kind: re.sub(r"[\s_-]+", " ", fold(kind)) for kind in marked["kind"].unique()}
    split = golden.subjects.filter("split").select("output", "step", kind=pl.lit("disputed"))
    kinds = pl.concat([marked.with_columns(pl.col("kind").replace(plain)), split]).unique()
    return dict(kinds["kind"].value_counts().sort("kind").iter_rows())


def _missing_slices(subjects: pl.DataFrame, traffic: pl.DataFrame) -> dict[str, list[str]]:
    missing = {}
    for name in slice_names(traffic):
        column = SLICE + name
        labelled = subjects[column].drop_nulls().unique() if column in subjects.columns else ()
        known = set(map(fold, labelled))
        sizes = traffic[column].drop_nulls().value_counts()
        common = sizes.filter(pl.col("count") >= _COMMON * traffic.height)[column]
        if values := sorted(value for value in common if fold(value) not in known):
            missing[name] = values
    return missing


def _duplicates(subjects: pl.DataFrame) -> pl.DataFrame:
    return (
        subjects.select("digest", "step", "id", "human")
        .drop_nulls("digest")
        .group_by("digest", "step", maintain_order=True)
        .agg("id", conflict=pl.col("human").n_unique() > 1)
        .filter(pl.col("id").list.len() > 1)
    )


def _duplicates_in_words(twins: pl.DataFrame) -> str:
    copies = int(twins["id"].list.len().sum()) - twins.height
    first = " = ".join(twins["id"][0].head(3))
    words = f"{count(copies, 'row repeats', 'rows repeat')} another, as in {first}."
    if conflicts := int(twins["conflict"].sum()):
        words += f" People labelled the copies differently in {count(conflicts, 'group')}."
    return f"{words} Copies add no evidence, so each group counts once."
