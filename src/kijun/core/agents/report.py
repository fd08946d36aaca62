"""What was seen of an agent's tool calls in a run, and the report on them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from kijun.core.agents.trajectory_tables import SideBySide
from kijun.core.agents.trials import CASE, NEXT_CALLS, Reliability, VarianceSplit, variation_by_case
from kijun.records.agents import EXPECTED, REPEATS
from kijun.records.trajectories import CallCounts
from kijun.render.blocks import Block, Figure, Heading, Table, Text
from kijun.render.figures import count, number, with_interval
from kijun.render.report import Part
from kijun.stats.estimate import Estimate

SHOWN = 5  # rows of each list; the JSON holds more

COUNTS = {
    "unnecessary_calls": "Unnecessary calls",
    "argument_retries": "Retries after wrong arguments",
    "identical_retries": "Identical retries after an error",
    "invalid_arguments": "Calls with invalid arguments",
    "tool_errors": "Calls that returned an error",
}
_DEFINITIONS = {
    REPEATS: "it repeats one that had succeeded, with no change of state in between, and brings "
    "back the same result",
    EXPECTED: "the case's `expected_calls` do not hold it (in a case without any, where it is a "
    "repeat)",
}
_MORE = {"cases": "new cases", "trials": "more trials", "repeats": "more repeats of the judge"}


class FlaggedStep(Part):
    id: str
    step: int
    tool: str
    earlier: int | None = None  # the step that it repeats or retries


class UnstableCase(Part):
    case_id: str
    system: str | None
    trials: int
    variation: float


class AgentsReport(Part):
    """The counts are None for a run without `messages`."""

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
        """For the headline of a report that no single judge leads."""
        if self.tool_calls is None:
            return ""
        return (
            f"The agent made {count(self.tool_calls, 'tool call')}: {self.unnecessary_calls:,} "
            f"unnecessary, and {self.argument_retries:,} to retry after wrong arguments."
        )

    def blocks(self) -> Iterator[Block]:
        if self.crashed:
            yield Text(
                f"The system gave no answer in {count(self.crashed, 'output')}. Each is a failure.",
                "warn",
            )
        if self.tool_calls is not None:
            yield from self._calls(self.tool_calls)
        tried = {name: found for name, found in self.reliability.items() if len(found.by_k) > 1}
        if tried or self.variation.n:
            yield Heading("Trials")
            yield from self._reliability(tried)
            yield from self._variation()
        for name, split in self.variance.items():
            yield from _variance(name, split)

    def _calls(self, made: int) -> Iterator[Block]:
        yield Heading(count(made, "tool call"))
        yield Table(
            ["Finding", "Count", "First at"],
            [
                [title, getattr(self, name), next(map(_place, self.steps[name]), None)]
                for name, title in COUNTS.items()
            ],
        )
        yield Text(f"{_definition(self.unnecessary_by)} `kijun trace RUN ID` shows each step.")

    def _reliability(self, tried: dict[str, Reliability]) -> Iterator[Block]:
        yield Table(
            ["Rated by", "k", "All k pass (pass^k)", "Any passes (pass@k)", "Cases"],
            [
                [name, at.k, Figure(at.pass_hat_k), Figure(at.pass_at_k), at.pass_hat_k.n]
                for name, found in tried.items()
                for at in found.by_k
                if at.k <= 4 or at.k.bit_count() == 1 or at is found.by_k[-1]
            ],
        )
        # Labels come first, then judges, then checks: the first best says what a right answer is.
        for name, found in list(tried.items())[:1]:
            if found.lucky:
                yield Table(
                    ["Case", "Trials passed", "Variation"],
                    [
                        [case.case_id, f"{case.passes} of {case.trials}", number(case.variation)]
                        for case in found.luckiest[:SHOWN]
                    ],
                    f"Lucky passes: {count(found.lucky, 'case')} passed {name} by an erratic path",
                )

    def _variation(self) -> Iterator[Block]:
        if not self.variation.n:
            return
        yield Text(
            f"The variation between trials of one case is {with_interval(self.variation, 'number')}"
            ", where 0 is the same calls every time and 1 is none in common."
        )
        yield Table(
            ["Case", "Trials", "Variation"],
            [[c.case_id, c.trials, number(c.variation)] for c in self.least_stable[:SHOWN]],
            "Least stable cases",
        )
        if self.side_by_side:
            yield from self.side_by_side.blocks()


class CountExamples(Part):
    """What goes with the alerts on an agent's counts."""

    unnecessary_by: str
    side_by_side: SideBySide | None  # the case whose counts rose most

    def blocks(self) -> Iterator[Block]:
        yield Text(f"Counts are means for one output. {_definition(self.unnecessary_by)}")
        if self.side_by_side:
            yield from self.side_by_side.blocks()


def _definition(by: str) -> str:
    meaning = _DEFINITIONS.get(by, f"the judge `{by}` fails it")
    return f"A call counts as unnecessary where {meaning}."


def _place(at: FlaggedStep) -> str:
    return f"{at.id}, step {at.step}" + (f" (after {at.earlier})" if at.earlier else "")


def _variance(name: str, split: VarianceSplit) -> Iterator[Block]:
    yield Heading(f"Where the verdicts of {name} vary")
    if split.best is None:
        yield Text("Every verdict was the same, so there is no variance to split.")
        return
    sources = {
        "cases": ("Cases differ", split.case),
        "trials": ("The system differs between trials", split.generation),
        "repeats": ("The judge differs between repeats", split.judge),
    }
    yield Table(
        ["Source", "Share of the variance", f"{NEXT_CALLS} calls on", "Narrow the interval by"],
        [
            [
                source,
                Figure(share),
                on,
                f"{1 - split.after_100_calls[on] / split.standard_error:.1%}",
            ]
            for on, (source, share) in sources.items()
        ],
    )
    advice = f"The next {NEXT_CALLS} calls are best spent on {_MORE[split.best]}."
    if split.best == "cases" and split.best_on_these_cases:
        advice += f" With only these cases, spend them on {_MORE[split.best_on_these_cases]}."
    yield Text(advice)


Measures = dict[str, dict[int, float]]  # by name, then by each output's key

_COUNTS = ["unnecessary_calls", "argument_retries", "tool_calls"]  # the surest sign of waste first


@dataclass(frozen=True)
class ObservedCalls:
    trials: pl.DataFrame  # a frame of trials
    conduct: Mapping[int, CallCounts]  # of the outputs that have messages, by key
    unnecessary_by: str  # the rule or the judge

    @cached_property
    def varied(self) -> pl.DataFrame:
        return variation_by_case(self.trials, {k: found.path for k, found in self.conduct.items()})

    @property
    def unstable(self) -> pl.DataFrame:
        return self.varied.filter(pl.col("variation") > 0)

    @cached_property
    def counts(self) -> pl.DataFrame:
        """For each trial that ran to its end. A crash must not look like thrift."""
        rows = [
            (key, len(found.unnecessary_calls), len(found.argument_retries), len(found.path))
            for key, found in self.conduct.items()
        ]
        counted = pl.DataFrame(rows, dict.fromkeys(["output", *_COUNTS], pl.Int64), orient="row")
        finished = self.trials.filter(~pl.col("crashed")).select("output", "case_id")
        return finished.join(counted, on="output", maintain_order="left")

    def variation(self) -> dict[int, float]:
        """Of each output's case, by the output's key."""
        each = self.trials.join(self.varied, on=CASE, nulls_equal=True, maintain_order="left")
        return dict(each.select("output", "variation").iter_rows())

    def measures(self) -> Measures:
        """What alerts when it moves."""
        counts = {name: dict(self.counts.select("output", name).iter_rows()) for name in _COUNTS}
        every = counts | {"variation": self.variation()}
        return {name: values for name, values in every.items() if values}


def most_worsened(old: ObservedCalls, new: ObservedCalls) -> tuple[str, tuple[int, int]] | None:
    """The case whose counts rose most, with its worst trial of each run. None if none rose."""

    def by_case(run: ObservedCalls) -> pl.DataFrame:
        return (
            run.counts.sort(*_COUNTS, "output")
            .group_by("case_id")
            .agg(pl.last("output"), pl.mean(*_COUNTS))
        )

    rises = (
        by_case(old)
        .join(by_case(new), on="case_id", suffix="_new")
        .with_columns(**{name: pl.col(f"{name}_new") - pl.col(name) for name in _COUNTS})
        .filter(pl.any_horizontal(pl.col(_COUNTS) > 0))
        .sort(*_COUNTS, -pl.col("output"), descending=True)
    )
    for case, before, now in rises.select("case_id", "output", "output_new").iter_rows():
        return case, (before, now)
    return None
