"""What the checks and judges say of one run."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from kijun.core.agents.report import AgentsReport
from kijun.core.checks.report import CheckResult, ChecksReport
from kijun.core.ratings.golden import verdicts_of
from kijun.core.ratings.verdicts import unanswered_by_cause
from kijun.i18n import sentences, tr, trn
from kijun.records.criteria import REVIEW, Criterion
from kijun.records.outputs import SLICE
from kijun.render.blocks import (
    Badge,
    Block,
    Cell,
    Figure,
    Headline,
    Next,
    Table,
    Text,
    details,
    filled_table,
    quoted,
)
from kijun.render.figures import by_cause, cause_name, percent, subject_name, with_commas
from kijun.render.report import Part, Report
from kijun.stats.estimate import Estimate, Rate
from kijun.stats.means import mean
from kijun.stats.rates import clustered_rate, rate

MOST_GROUPS = 100  # a column with more values names single outputs, and no groups
CASE = pl.col("case_id").rank("dense")

_LISTED = 10
_label = pl.col("label")

NOT_ASKED = "not_asked"  # --max-calls came first
_REMEDIES = {  # for each cause that has one
    "truncated": tr("Raise the token limit in the judge's `params`, then score again."),
    "too_long": tr("Show the judge less with `sees`, or use a model with a longer context."),
    "unparsable": tr(
        "See a whole reply with `kijun trace`, or ask again with `--retry-unanswered`."
    ),
    "off_scale": tr("Tell the judge the criterion's labels, then score again."),
    "throttled": tr("Lower the judge's `concurrency`, then ask again with `--retry-unanswered`."),
    "timed_out": tr("Raise the judge's `timeout`, then ask again with `--retry-unanswered`."),
    "server_error": tr("Check the server, then ask again with `--retry-unanswered`."),
    "crashed": tr("Correct the function, then score again with `--retry-unanswered`."),
}


class ListedVerdict(Part):
    """One failed or unanswered output or step, as the report lists it."""

    id: str
    step: int
    verdict: str  # a label, or why there is none
    reason: str | None


class GroupScore(Part):
    """A judge's result on some outputs: a run's, one system's or one slice's."""

    pass_rate: Rate
    mean: Estimate | None  # of its scores, or its labels on a scale
    labels: dict[str, int]
    answered: int

    @property
    def cell(self) -> Cell:
        if self.pass_rate.n:
            return Figure(self.pass_rate)
        if self.mean:
            return Figure(self.mean, "number")
        return ", ".join(f"{label} {n:,}" for label, n in self.labels.items())


class SliceScore(GroupScore):
    slice: str
    value: str
    system: str | None  # where the run holds several


class JudgeScore(GroupScore):
    """One judge's result. Each subject is answered, `review` or unanswered; rates use the first."""

    criterion: str
    review: int
    unanswered: dict[str, int]
    coverage: Rate
    served: tuple[str, ...] = ()  # the models that answered, with their fingerprints
    served_before: tuple[str, ...] = ()  # the last time that this contract was used
    first_failed: list[ListedVerdict]
    first_unanswered: list[ListedVerdict]
    systems: dict[str, GroupScore] = {}  # where the run holds several
    slices: list[SliceScore] = []


def score_judge(
    outputs: pl.DataFrame,
    rated: pl.DataFrame,
    criterion: Criterion,
    criterion_name: str,
    subjects: int | None = None,
    served: tuple[str, ...] = (),
    served_before: tuple[str, ...] = (),
) -> JudgeScore:
    """Sum up one judge's interpreted ratings. `subjects` counts the unrated ones too."""
    rows = verdicts_of(rated, criterion).join(outputs, on="output").sort("output", "step")
    rows = rows.with_columns(case=CASE)
    unsure = _label.eq_missing(REVIEW)
    answered = rows.filter(~unsure, pl.col("unanswered").is_null())
    graded = criterion.subject != "pair" and (criterion.graded or rated["score"].count() > 0)
    grouped = groupings(outputs)
    system = pl.col("system").fill_null("") if "system" in grouped else pl.lit(None, pl.String)
    answered = answered.with_columns(system=system)
    systems = outputs["system"].fill_null("").unique().sort() if "system" in grouped else ()
    not_asked = (subjects or rows.height) - rows.height
    return JudgeScore(
        criterion=criterion_name,
        **_summed_up(answered, graded),
        systems={s: GroupScore(**_summed_up(answered.filter(system=s), graded)) for s in systems},
        slices=[
            SliceScore(
                slice=column.removeprefix(SLICE), value=v, system=s, **_summed_up(part, graded)
            )
            for column in grouped
            if column != "system"
            for (v, s), part in answered.drop_nulls(column)
            .sort(column, "system")
            .group_by(column, "system", maintain_order=True)
        ],
        review=rows.filter(unsure).height,
        unanswered=unanswered_by_cause(rows) | ({NOT_ASKED: not_asked} if not_asked else {}),
        coverage=rate(answered.height, rows.height + not_asked),
        served=served,
        served_before=served_before,
        first_failed=_first_listed(rows.filter(~pl.col("passed")), "label"),
        first_unanswered=_first_listed(rows.drop_nulls("unanswered"), "unanswered"),
    )


def groupings(outputs: pl.DataFrame) -> list[str]:
    """Those of `system` and the slices that divide the outputs, into few enough groups to read."""
    columns = outputs.select("system", pl.selectors.starts_with(SLICE))
    return [column.name for column in columns if 1 < column.n_unique() <= MOST_GROUPS]


def pass_rate(verdicts: pl.DataFrame) -> Rate:
    """The share that `passed`. The verdicts of one `case` are not independent."""
    decided = verdicts.select("passed", "case").drop_nulls("passed")
    return clustered_rate(decided["passed"].to_numpy(), decided["case"].to_numpy())


def _summed_up(answered: pl.DataFrame, graded: bool) -> dict[str, Any]:
    values = answered.group_by("case").agg(pl.mean("value")).sort("case")["value"].drop_nulls()
    return {
        "pass_rate": pass_rate(answered),
        "mean": mean(values.to_numpy()) if graded else None,
        "labels": dict(answered["label"].drop_nulls().value_counts().sort("label").iter_rows()),
        "answered": answered.height,
    }


def _first_listed(rows: pl.DataFrame, verdict: str) -> list[ListedVerdict]:
    listed = rows.head(_LISTED).select("id", "step", "reason", verdict=verdict)
    return [ListedVerdict(**row) for row in listed.iter_rows(named=True)]


class Scores(Report):
    """The report of `score`."""

    run: str
    outputs: int
    reused: int = 0  # verdicts that were copied from other outputs with the same content
    judges: dict[str, JudgeScore]
    checks: dict[str, CheckResult]
    purged: int = 0  # outputs that the checks could not read
    agents: AgentsReport | None

    @property
    def exit_code(self) -> int:
        return int(ChecksReport(checks=self.checks).blocked)

    def blocks(self) -> Iterator[Block]:
        checked = ChecksReport(checks=self.checks, purged=self.purged)
        yield self._headline(checked)
        if self.judges:
            rows = [[name, *_figures(judge)] for name, judge in self.judges.items()]
            yield Table([tr("Judge"), tr("Result"), tr("Answered"), tr("Not answered")], rows)
        alone = len(self.judges) == 1
        for name, judge in self.judges.items():
            yield from _model_warnings(name, judge)
            yield from _breakdown(name, judge, alone)
            yield _listing(
                tr("The first that {judge} left unanswered", judge=name),
                judge.first_unanswered,
                cause_name,
            )
            if len(self.judges) <= 3:
                failed = _listing(
                    tr("The first that {judge} failed", judge=name), judge.first_failed
                )
                yield from details([failed], when=not alone)
        if n := self.reused:
            yield Text(
                trn(
                    "{n:,} verdict on the same content was reused. `--fresh` asks again.",
                    "{n:,} verdicts on the same content were reused. `--fresh` asks again.",
                    n,
                )
            )
        if any(
            judge.pass_rate.n - judge.pass_rate.count > _LISTED for judge in self.judges.values()
        ):
            yield Text(tr("`kijun export` and the run's page in `kijun serve` list every result."))
        yield from checked.blocks()
        if self.agents:
            yield from self.agents.blocks()
        yield Next(self._next(checked))

    def _headline(self, checked: ChecksReport) -> Headline:
        if checked.blocked:
            return Headline(checked.sentence, Badge(tr("block"), "bad"))
        run = self.run
        if len(self.judges) != 1:
            found = self.agents.sentence if self.agents else None
            return Headline(
                sentences(self._scored(), found or (None if self.judges else checked.sentence))
            )
        [(name, judge)] = self.judges.items()
        passes = judge.pass_rate
        if judge.systems:
            return Headline(
                tr(
                    "The judge {judge} scored {n:,} systems in {run}, each apart.",
                    judge=name,
                    n=len(judge.systems),
                    run=run,
                )
            )
        if not passes.n:
            return Headline(
                tr(
                    "The judge {judge} answered {count:,} of {n:,} in {run}.",
                    judge=name,
                    count=judge.answered,
                    n=judge.coverage.n,
                    run=run,
                )
            )
        return Headline(
            tr(
                "The judge {judge} passed {count:,} of the {n:,} that it answered in {run} "
                "({rate}).",
                judge=name,
                count=passes.count,
                n=passes.n,
                run=run,
                rate=percent(passes.value),
            )
        )

    def _scored(self) -> str:
        n, run = self.outputs, self.run
        if self.cut_short:
            return trn(
                "Scored part of the {n:,} output of {run}.",
                "Scored part of the {n:,} outputs of {run}.",
                n,
                run=run,
            )
        return trn("Scored {n:,} output of {run}.", "Scored {n:,} outputs of {run}.", n, run=run)

    def _next(self, checked: ChecksReport) -> str:
        if checked.blocked:
            return tr("Fix the outputs above. A failed check blocks a release.")
        if self.cut_short:
            return tr("Run the same command again to score the rest.")
        causes = sum((Counter(judge.unanswered) for judge in self.judges.values()), Counter[str]())
        for cause, _ in causes.most_common():
            if cause in _REMEDIES:
                return _REMEDIES[cause]
        if not self.judges:
            return tr("Add a judge to `kijun.toml` for what rules cannot decide.")
        return tr("A judge's score means little until `kijun calibrate` has measured the judge.")


def _model_warnings(name: str, judge: JudgeScore) -> Iterator[Text]:
    now, before = "; ".join(judge.served), "; ".join(judge.served_before)
    if len(judge.served) > 1:
        yield Text(
            tr("More than one model answered for {judge}: {models}.", judge=name, models=now),
            "warn",
        )
    elif now and before and judge.served[0] not in judge.served_before:
        yield Text(
            tr(
                "{judge} was answered by {now}, and the time before by {before}.",
                judge=name,
                now=now,
                before=before,
            ),
            "warn",
        )


def _breakdown(name: str, judge: JudgeScore, alone: bool) -> Iterator[Block]:
    """The result of each system, and of the slices that did worst."""
    if judge.systems:
        rows = [[system, score.cell, score.answered] for system, score in judge.systems.items()]
        title = tr("{judge} by system", judge=name)
        yield Table([tr("System"), tr("Result"), tr("Answered")], rows, title)
    slices, title = judge.slices, tr("{judge} by slice", judge=name)
    if len(slices) > _LISTED:
        slices = sorted(slices, key=_upper_bound)[:_LISTED]
        title = tr(
            "{judge} by slice: the lowest {count} of {n:,}",
            judge=name,
            count=_LISTED,
            n=len(judge.slices),
        )
    columns: dict[str, list[Cell]] = {
        tr("Slice"): [f"{s.slice} = {s.value}" for s in slices],
        tr("System"): [s.system for s in slices],
        tr("Result"): [s.cell for s in slices],
        tr("Answered"): [s.answered for s in slices],
    }
    yield from details([filled_table(columns, title)], when=not alone)


def _upper_bound(score: GroupScore) -> float:
    """To order by, so that a small slice does not lead by chance."""
    figure = score.pass_rate if score.pass_rate.n else score.mean
    return figure.high if figure and figure.high is not None else float("inf")


def _figures(judge: JudgeScore) -> list[Cell]:
    causes = with_commas(by_cause(judge.unanswered, judge.review))
    return [
        tr("by system, below") if judge.systems else judge.cell,
        tr("{count:,} of {n:,}", count=judge.answered, n=judge.coverage.n),
        causes or tr("none"),
    ]


def _listing(title: str, verdicts: list[ListedVerdict], word: Callable[[str], str] = str) -> Table:
    rows = [
        (
            subject_name(v.id, v.step),
            word(v.verdict),
            quoted(v.reason),
        )
        for v in verdicts
    ]
    return Table([tr("Output"), tr("Verdict"), tr("Reason")], rows, title, brief=5)
