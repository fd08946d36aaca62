"""Is the golden set fit to test a judge, and large enough for all the judges that gate?"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import polars as pl

from kijun.analysis.calibration.golden import Golden
from kijun.records.criteria import fold
from kijun.records.lock import ANCHOR_REPEATS
from kijun.records.outputs import SLICE
from kijun.records.policy import Policy
from kijun.records.ratings import slice_names
from kijun.render.blocks import Block, Table, Text
from kijun.render.figures import count, listed
from kijun.render.report import Part
from kijun.stats.sizes import needed_with

KINDS = ("clear", "boundary", "incident", "surface pair", "fluent but wrong", "disputed")
_COMMON = 0.01  # the share of stored outputs from which a slice must have labels
_ERRORS = range(4)

Gap = Literal["failures", "passes", "kinds", "slices", "duplicates", "examples"]


class Needs(Part):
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


class Audit(Part):
    gaps: dict[Gap, str]  # each as a sentence
    needs: Needs
    kinds: dict[str, int]  # how many subjects of each
    missing_kinds: list[str]
    missing_slices: dict[str, list[str]]
    duplicates: list[list[str]]  # the ids in each group of identical outputs; the first hundred

    def blocks(self) -> Iterator[Block]:
        if self.gaps:
            yield Table(["Gaps in the golden set"], [[gap] for gap in self.gaps.values()])
        if sentence := self.needs.sentence():
            yield Text(sentence)


class Support(Part):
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


def audit(
    golden: Golden,
    policy: Policy,
    traffic: pl.DataFrame | None = None,
    examples: Mapping[str, int] | None = None,
) -> Audit:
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
    return Audit(
        gaps=gaps,
        needs=needs,
        kinds=kinds,
        missing_kinds=missing,
        missing_slices=slices,
        duplicates=twins["id"].head(100).to_list(),
    )


def support(gating: Mapping[str, tuple[Golden, Policy]]) -> Support:
    """A judge is supported if, erring once in each class, it could be shown within its limits."""

    def short(among: int) -> dict[str, int]:
        lacking = {name: _lacking(*held, 0.05 / among) for name, held in gating.items()}
        return {name: n for name, n in lacking.items() if n > 0}

    total = len(gating)
    supported = max((m for m in range(1, total + 1) if total - len(short(m)) >= m), default=0)
    return Support(gating=total, supported=supported, short=short(total))


def _lacking(golden: Golden, policy: Policy, tail: float) -> int:
    failures, passes = _classes(golden)
    held = [(failures, policy.max_false_accept), (passes, policy.max_false_reject)]
    return max((needed_with(1, limit, tail=tail) or 0) - n for n, limit in held)


def _classes(golden: Golden) -> tuple[int, int]:
    """Failures and passes. Where no label passes, the commonest label stands against the rest."""
    subjects = golden.subjects
    if golden.criterion.passing:
        most = int(subjects["human_passed"].sum())
    else:
        most = max(subjects["human"].unique_counts(), default=0)
    return subjects.height - most, most


def _needs(golden: Golden, policy: Policy) -> Needs:
    errors: Sequence[int] = _ERRORS if golden.criterion.passing else ()
    return Needs(
        failures=[needed_with(n, policy.max_false_accept) for n in errors],
        passes=[needed_with(n, policy.max_false_reject) for n in errors],
        repeated_outputs=needed_with(0, policy.max_flip),
    )


def _too_few(golden: Golden, needs: Needs) -> Iterator[tuple[Gap, str]]:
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


def _kinds(golden: Golden) -> dict[str, int]:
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
