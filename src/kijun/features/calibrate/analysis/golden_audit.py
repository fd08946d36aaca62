"""Whether people's labels are enough, and varied enough, to test a judge."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import polars as pl

from kijun.core.ratings.golden import GoldenSet
from kijun.i18n import Translated, sentences, tr, trn
from kijun.records.criteria import fold
from kijun.records.lock import ANCHOR_REPEATS
from kijun.records.outputs import SLICE
from kijun.records.policy import Policy
from kijun.records.ratings import slice_names
from kijun.render.blocks import Block, Table, Text
from kijun.render.figures import listed
from kijun.render.report import Part
from kijun.stats.rates import needed_with

# not translated: the values of a `kind` column
KINDS = ("clear", "boundary", "incident", "surface pair", "fluent but wrong", "disputed")
_COMMON = 0.01  # the share of stored outputs from which a slice must have labels
_ERRORS = range(4)
_MOST_LISTED = 100  # groups of duplicates
Gap = Literal["failures", "passes", "kinds", "slices", "duplicates", "examples"]


class LabelsNeeded(Part):
    """The labels that it takes to meet the policy, with 0, 1, 2 and 3 errors among them."""

    failures: list[int | None]
    passes: list[int | None]
    repeated_outputs: int | None  # to show, with no flip, that flips are within `max_flip`
    repeats: int = ANCHOR_REPEATS

    def sentence(self) -> str:
        parts = []
        if self.failures and all((*self.failures, *self.passes)):
            none, one, two, _ = self.failures
            parts.append(
                tr(
                    "The policy needs {none:,} failures if the judge misses none ({one:,} if it "
                    "misses one, {two:,} if two), and {passes:,} passes if it rejects none.",
                    none=none,
                    one=one,
                    two=two,
                    passes=self.passes[0],
                )
            )
        if self.repeated_outputs:
            parts.append(
                tr(
                    "To show that a judge is stable takes {repeats} repeats of {outputs:,} outputs "
                    "with no flip.",
                    repeats=self.repeats,
                    outputs=self.repeated_outputs,
                )
            )
        return sentences(*parts)


class GoldenSetAudit(Part):
    """What a golden set lacks as a test of a judge."""

    gaps: dict[Gap, Translated]  # each as a sentence
    needs: LabelsNeeded
    kinds: dict[str, int]  # how many subjects of each
    missing_kinds: list[str]
    missing_slices: dict[str, list[str]]
    duplicates: list[list[str]]  # the ids in each group of identical outputs; the first hundred

    def blocks(self) -> Iterator[Block]:
        if self.gaps:
            yield Table([tr("Gaps in the golden set")], [[gap] for gap in self.gaps.values()])
        if sentence := self.needs.sentence():
            yield Text(sentence)


class JudgesSupported(Part):
    """How many gating judges the labels can support.

    Each acceptance risks a mistake, so the more judges gate, the more labels each needs.
    """

    gating: int
    supported: int  # how many the labels could accept at once, at 95% for all together
    short: dict[str, int]  # for all to gate: the labels that each judge's criterion still lacks

    def sentence(self) -> str:
        lacking = [tr("{n:,} for `{name}`", n=n, name=name) for name, n in self.short.items()]
        return tr(
            "{gating} judges gate, and the labels can support {supported}. Each judge is one more "
            "chance to trust a bad one or to stop a harmless release. Gate on fewer, or add labels "
            "of the scarcer class: {lacking}.",
            gating=self.gating,
            supported=self.supported,
            lacking=listed(lacking),
        )


def audit_golden_set(
    golden: GoldenSet,
    policy: Policy,
    traffic: pl.DataFrame | None = None,
    examples: Mapping[str, int] | None = None,
) -> GoldenSetAudit:
    """Find the gaps in a golden set: too few labels, missing kinds or slices, and duplicates.

    `traffic` is the project's outputs, and `examples` counts the rows in each judge's rubric.
    Without a project, a table is not asked for kinds unless it has some.
    """
    needs, kinds = _needs(golden, policy), _kinds(golden)
    missing = [kind for kind in KINDS if kind not in kinds]
    slices = {} if traffic is None else _missing_slices(golden.subjects, traffic)
    duplicates = _duplicates(golden.subjects)
    gaps = dict(_too_few(golden.distinct(), needs))
    if missing and golden.labels["kind"].count():
        gaps["kinds"] = tr("No row is of these kinds: {kinds}.", kinds=listed(missing, len(KINDS)))
    elif missing and traffic is not None:
        gaps["kinds"] = tr(
            "The labels have no `kind` column, so nothing shows that they cover {kinds} cases.",
            kinds=listed(missing, len(KINDS)),
        )
    if slices:
        named = [f"{name} = {value}" for name, values in slices.items() for value in values]
        gaps["slices"] = tr(
            "The project's outputs have slices with no label: {slices}.", slices=listed(named)
        )
    if duplicates.height:
        gaps["duplicates"] = _duplicates_in_words(duplicates)
    if quoted := [
        tr("{n:,} in `{name}`", n=n, name=name) for name, n in (examples or {}).items() if n
    ]:
        gaps["examples"] = tr(
            "Rows that are also rubric examples test nothing: {rows}.", rows=listed(quoted)
        )
    return GoldenSetAudit(
        gaps=gaps,
        needs=needs,
        kinds=kinds,
        missing_kinds=missing,
        missing_slices=slices,
        duplicates=duplicates["id"].head(_MOST_LISTED).to_list(),
    )


def judges_supported(gating: Mapping[str, tuple[GoldenSet, Policy]]) -> JudgesSupported:
    """Count the judges that, erring once in each class, could be shown within their limits."""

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
    counted = golden.criterion.passing and policy.standard == "limits"
    errors: Sequence[int] = _ERRORS if counted else ()
    return LabelsNeeded(
        failures=[needed_with(n, policy.max_false_accept) for n in errors],
        passes=[needed_with(n, policy.max_false_reject) for n in errors],
        repeated_outputs=needed_with(0, policy.max_flip),
    )


def _too_few(golden: GoldenSet, needs: LabelsNeeded) -> Iterator[tuple[Gap, str]]:
    if not needs.failures:
        return
    failures, passes = _classes(golden)
    if (needed := needs.failures[1]) and failures < needed:
        yield (
            "failures",
            trn(
                "It holds {n:,} failure. With fewer than {needed:,}, a single error bars "
                "acceptance.",
                "It holds {n:,} failures. With fewer than {needed:,}, a single error bars "
                "acceptance.",
                failures,
                needed=needed,
            ),
        )
    if (needed := needs.passes[1]) and passes < needed:
        yield (
            "passes",
            trn(
                "It holds {n:,} pass. With fewer than {needed:,}, a single error bars acceptance.",
                "It holds {n:,} passes. With fewer than {needed:,}, a single error bars "
                "acceptance.",
                passes,
                needed=needed,
            ),
        )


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


def _duplicates_in_words(duplicates: pl.DataFrame) -> str:
    copies = int(duplicates["id"].list.len().sum()) - duplicates.height
    first = " = ".join(duplicates["id"][0].head(3))
    parts = [
        trn(
            "{n:,} row repeats another, as in {first}.",
            "{n:,} rows repeat another, as in {first}.",
            copies,
            first=first,
        )
    ]
    if conflicts := int(duplicates["conflict"].sum()):
        parts.append(
            trn(
                "People labelled the copies differently in {n:,} group.",
                "People labelled the copies differently in {n:,} groups.",
                conflicts,
            )
        )
    return sentences(*parts, tr("Copies add no evidence, so each group counts once."))
