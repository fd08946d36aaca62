"""The report on an agent's tool calls and trials."""

from collections.abc import Iterator

from kijun.core.agents.trajectory_tables import SideBySide
from kijun.core.agents.trials import NEXT_CALLS, Reliability, VarianceSplit
from kijun.i18n import sentences, tr, trc, trn
from kijun.records.agents import EXPECTED, REPEATS
from kijun.render.blocks import Block, Figure, Heading, Table, Text
from kijun.render.figures import number, subject_name, with_interval
from kijun.render.report import Part
from kijun.stats.estimate import Estimate

SHOWN = 5  # rows of each list; the JSON holds more

COUNTS = {
    "unnecessary_calls": tr("Unnecessary calls"),
    "argument_retries": tr("Retries after wrong arguments"),
    "identical_retries": tr("Identical retries after an error"),
    "invalid_arguments": tr("Calls with invalid arguments"),
    "tool_errors": tr("Calls that returned an error"),
}
_MORE = {
    "cases": tr("new cases"),
    "trials": tr("more trials"),
    "repeats": tr("more repeats of the judge"),
}


class FlaggedStep(Part):
    """A step that one of the counts includes."""

    id: str
    step: int
    tool: str
    earlier: int | None = None  # the step that it repeats or retries


class UnstableCase(Part):
    """A case whose trials made different calls."""

    case_id: str
    system: str | None
    trials: int
    variation: float


class AgentsReport(Part):
    """An agent's tool calls and trials. The counts are None for a run without `messages`."""

    tool_calls: int | None = None
    unnecessary_calls: int | None = None
    argument_retries: int | None = None
    identical_retries: int | None = None
    invalid_arguments: int | None = None
    tool_errors: int | None = None
    unnecessary_by: str = REPEATS  # the definition that was used, or the judge
    steps: dict[str, list[FlaggedStep]] = {}  # behind each count, up to a limit

    crashed: int  # outputs for which the system gave no answer
    variation: Estimate
    least_stable: list[UnstableCase]
    side_by_side: SideBySide | None  # the least stable case's two most different trials

    pass_hat_k: dict[str, list[float | None]]  # for k = 1, 2, ...
    reliability: dict[str, Reliability]
    variance: dict[str, VarianceSplit]

    @property
    def sentence(self) -> str:
        """The counts in one sentence, for the headline of a report that no single judge leads."""
        if self.tool_calls is None:
            return ""
        return trn(
            "The agent made {n:,} tool call: {unnecessary:,} unnecessary, and {retries:,} to retry "
            "after wrong arguments.",
            "The agent made {n:,} tool calls: {unnecessary:,} unnecessary, and {retries:,} to "
            "retry after wrong arguments.",
            self.tool_calls,
            unnecessary=self.unnecessary_calls,
            retries=self.argument_retries,
        )

    def blocks(self) -> Iterator[Block]:
        if self.crashed:
            yield Text(
                trn(
                    "The system gave no answer in {n:,} output. Each is a failure.",
                    "The system gave no answer in {n:,} outputs. Each is a failure.",
                    self.crashed,
                ),
                "warn",
            )
        if self.tool_calls is not None:
            yield from self._calls(self.tool_calls)
        tried = {name: found for name, found in self.reliability.items() if len(found.by_k) > 1}
        if tried or self.variation.n:
            yield Heading(tr("Trials"))
            yield from self._reliability(tried)
            yield from self._variation()
        for name, split in self.variance.items():
            yield from _variance(name, split)

    def _calls(self, made: int) -> Iterator[Block]:
        yield Heading(trn("{n:,} tool call", "{n:,} tool calls", made))
        yield Table(
            [trc("in tool calls", "Finding"), tr("Count"), tr("First at")],
            [
                [title, getattr(self, name), next(map(_place, self.steps[name]), None)]
                for name, title in COUNTS.items()
            ],
        )
        yield Text(
            sentences(_definition(self.unnecessary_by), tr("`kijun trace RUN ID` shows each step."))
        )

    def _reliability(self, tried: dict[str, Reliability]) -> Iterator[Block]:
        yield Table(
            [
                tr("Rated by"),
                "k",
                tr("All k pass (pass^k)"),
                tr("Any passes (pass@k)"),
                tr("Cases"),
            ],
            [
                [name, at.k, Figure(at.pass_hat_k), Figure(at.pass_at_k), at.pass_hat_k.n]
                for name, found in tried.items()
                for at in found.by_k
                if at.k <= 4 or at.k.bit_count() == 1 or at is found.by_k[-1]
            ],
        )
        # Labels come first, then judges, then checks: the first best says what a right answer is.
        first = next(iter(tried), None)
        if first is not None and tried[first].lucky:
            yield _lucky_passes(first, tried[first])

    def _variation(self) -> Iterator[Block]:
        if not self.variation.n:
            return
        yield Text(
            tr(
                "The variation between trials of one case is {variation}, where 0 is the same "
                "calls every time and 1 is none in common.",
                variation=with_interval(self.variation, "number"),
            )
        )
        yield Table(
            [tr("Case"), tr("Trials"), tr("Variation")],
            [[c.case_id, c.trials, number(c.variation)] for c in self.least_stable[:SHOWN]],
            tr("Least stable cases"),
        )
        if self.side_by_side:
            yield from self.side_by_side.blocks()


class CountExamples(Part):
    """What goes with the alerts on an agent's counts."""

    unnecessary_by: str
    side_by_side: SideBySide | None  # the case whose counts rose most

    def blocks(self) -> Iterator[Block]:
        yield Text(
            sentences(tr("Counts are means for one output."), _definition(self.unnecessary_by))
        )
        if self.side_by_side:
            yield from self.side_by_side.blocks()


def _definition(by: str) -> str:
    """When a call counts as unnecessary, under the rule or the judge of that name."""
    if by == REPEATS:
        return tr(
            "A call counts as unnecessary where it repeats one that had succeeded, with no change "
            "of state in between, and brings back the same result."
        )
    if by == EXPECTED:
        return tr(
            "A call counts as unnecessary where the case's `expected_calls` do not hold it (in a "
            "case without any, where it is a repeat)."
        )
    return tr("A call counts as unnecessary where the judge `{judge}` fails it.", judge=by)


def _place(at: FlaggedStep) -> str:
    if at.earlier:
        return tr("{id}, step {step} (after {earlier})", id=at.id, step=at.step, earlier=at.earlier)
    return subject_name(at.id, at.step)


def _lucky_passes(rater: str, found: Reliability) -> Table:
    return Table(
        [tr("Case"), tr("Trials passed"), tr("Variation")],
        [
            [
                c.case_id,
                tr("{passes} of {trials}", passes=c.passes, trials=c.trials),
                number(c.variation),
            ]
            for c in found.luckiest[:SHOWN]
        ],
        trn(
            "Lucky passes: {n:,} case passed {rater} by an erratic path",
            "Lucky passes: {n:,} cases passed {rater} by an erratic path",
            found.lucky,
            rater=rater,
        ),
    )


def _variance(name: str, split: VarianceSplit) -> Iterator[Block]:
    yield Heading(tr("Where the verdicts of {judge} vary", judge=name))
    if split.best is None:
        yield Text(tr("Every verdict was the same, so there is no variance to split."))
        return
    sources = {
        "cases": (tr("Cases differ"), trc("spent on", "cases"), split.case),
        "trials": (
            tr("The system differs between trials"),
            trc("spent on", "trials"),
            split.generation,
        ),
        "repeats": (
            tr("The judge differs between repeats"),
            trc("spent on", "repeats"),
            split.judge,
        ),
    }
    yield Table(
        [
            trc("of variance", "Source"),
            tr("Share of the variance"),
            tr("{n} calls on", n=NEXT_CALLS),
            tr("Narrow the interval by"),
        ],
        [
            [
                source,
                Figure(share),
                spent_on,
                f"{1 - split.after_100_calls[on] / split.standard_error:.1%}",
            ]
            for on, (source, spent_on, share) in sources.items()
        ],
    )
    advice = tr(
        "The next {n} calls are best spent on {best}.", n=NEXT_CALLS, best=_MORE[split.best]
    )
    if split.best == "cases" and (other := split.best_on_these_cases):
        advice = sentences(
            advice, tr("With only these cases, spend them on {best}.", best=_MORE[other])
        )
    yield Text(advice)
