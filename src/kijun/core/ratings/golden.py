"""A golden set is the subjects that people labelled under one criterion, one row each.

Matching a judge's ratings to it gives the one frame that every calibration statistic reads.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

import polars as pl

from kijun.core.ratings.verdicts import interpret, settle
from kijun.records.criteria import REVIEW, TIE, Criterion
from kijun.records.grouping import clusters
from kijun.records.judges import JudgeConfig
from kijun.records.ratings import SUBJECT, without_variants

# What a judge and people are compared on. "rank" is for scores that no rule turns into labels.
Basis = Literal["pass", "scale", "pair", "rank"]

_label = pl.col("label")


@dataclass(frozen=True)
class GoldenSet:
    """The subjects that people labelled under one criterion, with their verdict on each."""

    criterion: Criterion
    labels: pl.DataFrame  # each person's, interpreted
    # The outputs' columns; `case`, a number for each case, or for all the cases of a conversation;
    # people's verdict as `human`, `human_passed` and `human_mean`; and `split`, which is null where
    # only one person labelled.
    subjects: pl.DataFrame
    copies: int = 0  # how many subjects `distinct` left out

    @classmethod
    def of(cls, outputs: pl.DataFrame, people: pl.DataFrame, criterion: Criterion) -> Self:
        """People's settled verdict on each of `outputs` that they labelled.

        `outputs` may have a `conversation` column. Labels on other outputs are left out.
        """
        labels = interpret(people.join(outputs, on="output", how="semi"), criterion)
        labels = labels.filter(_label != REVIEW)
        settled = settle(labels, criterion).select(
            *SUBJECT,
            human="label",
            human_passed="passed",
            human_mean=pl.col("value").round(9),
            split=pl.when(pl.col("votes") > 1).then(_split(criterion)),
            tied=(pl.col("passes") * 2 == pl.col("votes")),
        )
        if len(criterion.labels) > 2:
            settled = settled.join(_medians(labels), on=SUBJECT, maintain_order="left")
        subjects = settled.join(outputs, on="output", maintain_order="left")
        return cls(criterion, labels, subjects.with_columns(case=_cases(subjects)))

    def distinct(self, views: pl.DataFrame | None = None) -> Self:
        """One subject of each group of copies: the first with the group's usual verdict.

        Copies share their `view` in `views`, or without that their output's `digest` and step.
        Where people's verdicts on them tie, the worse one counts.
        """
        if views is None:
            views = self.subjects.select(*SUBJECT, view=pl.concat_str("digest", "step"))
        viewed = self.subjects.select(*SUBJECT, rank=class_of("human", self.criterion))
        viewed = viewed.join(views.drop_nulls(), on=SUBJECT).filter(pl.col("view").is_duplicated())
        usual = pl.col("rank") == pl.col("rank").quantile(0.5, "lower").over("view")
        kept = viewed.filter(usual).sort(SUBJECT).unique("view", keep="first")
        copies = viewed.join(kept, on=SUBJECT, how="anti")
        subjects = self.subjects.join(copies, on=SUBJECT, how="anti", maintain_order="left")
        return replace(self, subjects=subjects, copies=copies.height)

    def match(self, ratings: pl.DataFrame, judge: JudgeConfig | None = None) -> "MatchedVerdicts":
        """Put a judge's verdicts beside people's. A subject that it never rated is unanswered."""
        rated = interpret(without_variants(ratings), self.criterion, judge)
        scored = rated["score"].count() > 0
        if scored:  # a score orders subjects more finely than the label beside it
            score = pl.when(pl.col("unanswered").is_null()).then(pl.coalesce("score", "value"))
            rated = rated.with_columns(value=score)
        basis = _basis(rated, self.criterion, judge)
        rows = self.subjects.join(
            verdicts_of(rated, self.criterion), on=SUBJECT, how="left", maintain_order="left"
        )
        silent = _label.is_null() & pl.col("value").is_null()
        uncut = _label.is_null() & (basis != "rank")
        cause = pl.when(silent).then(pl.lit("not_recorded")).when(uncut).then(pl.lit("off_scale"))
        rows = rows.with_columns(unanswered=pl.coalesce("unanswered", cause))
        return MatchedVerdicts(
            self.criterion, basis, scored, _with_classes(rows, self.criterion, basis), rated
        )


@dataclass(frozen=True)
class MatchedVerdicts:
    """A judge's verdict beside people's, on each subject of a golden set."""

    criterion: Criterion
    basis: Basis
    scored: bool  # whether the judge gives scores
    # The golden set's subjects, the judge's settled verdict, and the classes that are compared:
    # `truth` and `said`, numbered from 0. `said` is null where the judge gave no verdict.
    rows: pl.DataFrame
    ratings: pl.DataFrame  # the judge's, interpreted


def verdicts_of(rated: pl.DataFrame, criterion: Criterion) -> pl.DataFrame:
    """A judge's verdict on each subject. A pair shown in both orders is won only if both agree."""
    if criterion.subject != "pair":
        return settle(rated, criterion)
    label = (
        pl.when(_label.is_null().any())
        .then(None)
        .when((_label == REVIEW).any())
        .then(pl.lit(REVIEW))
        .when(_label.n_unique() > 1)
        .then(pl.lit(TIE))
        .otherwise(_label.first())
    )
    return (
        settle(rated, criterion, [*SUBJECT, "presentation"])
        .group_by(SUBJECT)
        .agg(
            label.alias("label"),
            pl.col("passed", "reason").first(),
            pl.col("value").mean(),
            pl.col("unanswered").drop_nulls().first(),
            pl.col("votes").sum(),
            dissent=pl.col("dissent").sum() + _label.n_unique() - 1,
            orders=pl.len(),
        )
    )


def basis_of(criterion: Criterion) -> Basis:
    """What two raters who both give the criterion's labels are compared on."""
    if criterion.passing:
        return "pass"
    return "pair" if criterion.subject == "pair" else "scale"


def class_of(column: str, criterion: Criterion) -> pl.Expr:
    """A column of labels as their positions on the criterion's scale."""
    positions = {label: i for i, label in enumerate(criterion.labels)}
    return pl.col(column).replace_strict(positions, default=None, return_dtype=pl.Int16)


def _cases(subjects: pl.DataFrame) -> pl.Series:
    cases = subjects["case_id"]
    if "conversation" in subjects.columns and subjects["conversation"].count():
        cases = pl.Series(clusters(cases.to_list(), subjects["conversation"].to_list()))
    return cases.rank("dense").cast(pl.Int64) - 1


def _medians(labels: pl.DataFrame) -> pl.DataFrame:
    """People's median value on each subject, or the last ruling's.

    Unlike their verdict, it may fall between two labels.
    """
    ruled = labels.filter("ruling").sort("occasion").unique(SUBJECT, keep="last")
    counted = pl.concat([labels.join(ruled, on=SUBJECT, how="anti"), ruled])
    return counted.group_by(SUBJECT).agg(human_median=pl.col("value").median())


def _split(criterion: Criterion) -> pl.Expr:
    """Whether people disagree. Where some labels pass, a difference in degree does not count."""
    if criterion.passing:
        return pl.col("passes").is_between(0, pl.col("votes"), "none")
    return pl.col("dissent") > 0


def _basis(rated: pl.DataFrame, criterion: Criterion, judge: JudgeConfig | None) -> Basis:
    uncut = rated.select((_label.is_null() & pl.col("value").is_not_null()).sum()).item()
    if uncut > rated["label"].count():
        return "rank"
    if not criterion.passing and judge and judge.threshold is not None and rated["score"].count():
        return "rank"  # the judge passes and fails, but people's labels do not
    return basis_of(criterion)


def _with_classes(rows: pl.DataFrame, criterion: Criterion, basis: Basis) -> pl.DataFrame:
    if basis == "pass":
        truth, said = pl.col("human_passed").cast(pl.Int16), pl.col("passed").cast(pl.Int16)
    else:
        truth = class_of("human", criterion)
        said = pl.lit(None, pl.Int16) if basis == "rank" else class_of("label", criterion)
    return rows.with_columns(truth=truth, said=said)
