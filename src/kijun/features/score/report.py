"""What the checks and judges say of one run."""

from collections import Counter
from collections.abc import Callable, Iterator

import polars as pl

from kijun.core.agents.report import AgentsReport
from kijun.core.checks.report import CheckResult, ChecksReport
from kijun.core.ratings.golden import verdicts_of
from kijun.core.ratings.verdicts import unanswered_by_cause
from kijun.i18n import sentences, tr, trn
from kijun.records.criteria import REVIEW, Criterion
from kijun.render.blocks import Badge, Block, Cell, Figure, Headline, Next, Table, Text, quoted
from kijun.render.figures import by_cause, cause_name, percent, with_commas
from kijun.render.report import Part, Report
from kijun.stats.estimate import Estimate, Rate
from kijun.stats.means import mean
from kijun.stats.rates import clustered_rate, rate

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


class Verdict(Part):
    """One failed or unanswered output or step, as the report lists it."""

    id: str
    step: int
    verdict: str  # a label, or why there is none
    reason: str | None


class JudgeScore(Part):
    """One judge's result. Each subject is answered, `review` or unanswered; rates use the first."""

    criterion: str
    pass_rate: Rate
    mean: Estimate | None  # of its scores, or its labels on a scale
    labels: dict[str, int]
    answered: int
    review: int
    unanswered: dict[str, int]
    coverage: Rate
    served: tuple[str, ...] = ()  # the models that answered, with their fingerprints
    served_before: tuple[str, ...] = ()  # the last time that this contract was used
    first_failed: list[Verdict]
    first_unanswered: list[Verdict]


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
    rows = rows.with_columns(case=pl.col("case_id").rank("dense"))
    unsure = _label.eq_missing(REVIEW)
    answered = rows.filter(~unsure, pl.col("unanswered").is_null())
    passing = answered.drop_nulls("passed")
    graded = criterion.subject != "pair" and (criterion.graded or rated["score"].count() > 0)
    values = answered.group_by("case").agg(pl.mean("value")).sort("case")["value"].drop_nulls()
    not_asked = (subjects or rows.height) - rows.height
    return JudgeScore(
        criterion=criterion_name,
        pass_rate=clustered_rate(passing["passed"].to_numpy(), passing["case"].to_numpy()),
        mean=mean(values.to_numpy()) if graded else None,
        labels=dict(answered["label"].drop_nulls().value_counts().sort("label").iter_rows()),
        answered=answered.height,
        review=rows.filter(unsure).height,
        unanswered=unanswered_by_cause(rows) | ({NOT_ASKED: not_asked} if not_asked else {}),
        coverage=rate(answered.height, rows.height + not_asked),
        served=served,
        served_before=served_before,
        first_failed=_first(rows.filter(~pl.col("passed")), "label"),
        first_unanswered=_first(rows.drop_nulls("unanswered"), "unanswered"),
    )


def _first(rows: pl.DataFrame, verdict: str) -> list[Verdict]:
    listed = rows.head(_LISTED).select("id", "step", "reason", verdict=verdict)
    return [Verdict(**row) for row in listed.iter_rows(named=True)]


class Scores(Report):
    """The report of `score`."""

    run: str
    outputs: int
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
        for name, judge in self.judges.items():
            yield from _model_warnings(name, judge)
            yield _listing(
                tr("The first that {judge} left unanswered", judge=name),
                judge.first_unanswered,
                cause_name,
            )
            if len(self.judges) <= 3:
                yield _listing(tr("The first that {judge} failed", judge=name), judge.first_failed)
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


def _figures(judge: JudgeScore) -> list[Cell]:
    result: Cell = ", ".join(f"{label} {n:,}" for label, n in judge.labels.items())
    if judge.pass_rate.n:
        result = Figure(judge.pass_rate)
    elif judge.mean:
        result = Figure(judge.mean, "number")
    causes = with_commas(by_cause(judge.unanswered, judge.review))
    return [
        result,
        tr("{count:,} of {n:,}", count=judge.answered, n=judge.coverage.n),
        causes or tr("none"),
    ]


def _listing(title: str, verdicts: list[Verdict], word: Callable[[str], str] = str) -> Table:
    rows = [
        (
            tr("{id}, step {step}", id=v.id, step=v.step) if v.step else v.id,
            word(v.verdict),
            quoted(v.reason),
        )
        for v in verdicts
    ]
    return Table([tr("Output"), tr("Verdict"), tr("Reason")], rows, title)
