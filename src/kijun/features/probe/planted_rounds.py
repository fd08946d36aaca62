"""Testing a live judge on errors planted in outputs that it passes."""

from collections.abc import Iterable, Sequence
from itertools import islice, takewhile
from operator import eq
from typing import get_args

import polars as pl

from kijun.core.judges.judge import Judge, Task
from kijun.core.ratings.verdicts import interpret, settle
from kijun.core.runner.runner import Rounds, Runner, TaskGroup
from kijun.features.probe.analysis.planted import Planted, PlantedErrors, PlantedExample
from kijun.features.probe.planting import plant
from kijun.records.criteria import REVIEW, ErrorKind
from kijun.records.outputs import Output
from kijun.stats.rates import clustered_rate

EACH = 30  # outputs for each kind of error
_EXAMPLES = 3
_EXCERPT = 300  # characters


class PlantedProbe:
    """Plants each kind of error that applies to the judge's criterion in some of `outputs`.

    Errors are planted only for a criterion that passes or fails one output.
    """

    def __init__(self, judge: Judge, outputs: Sequence[Output]) -> None:
        self.judge, criterion = judge, judge.criterion
        kinds = get_args(ErrorKind) if criterion.catches is None else criterion.catches
        applies = criterion.subject == "output" and criterion.passing
        self._originals = {output.key: output for output in outputs}
        self._planted = {kind: self._plant(kind, outputs) for kind in kinds if applies}

    def tasks(self, passed: Iterable[int] | None = None) -> list[Task]:
        """The calls on the outputs that the judge `passed`. By default, as many as may be made."""
        keys = self._originals.keys() if passed is None else set(passed)
        return [
            Task(output, presentation=_presentation(kind), borrows_text=kind == "off_topic")
            for kind, planted in self._planted.items()
            for output in [output for key, output in planted.items() if key in keys][:EACH]
        ]

    def rounds(self, runner: Runner, occasion: int) -> Rounds[Planted]:
        """Ask about the originals, unless this occasion has, and then about the planted errors."""
        if not any(self._planted.values()) or runner.cut_short:
            return {}
        yield TaskGroup(self.judge, occasion, [*self.judge.tasks(self._originals.values())])
        if runner.cut_short:
            return {}
        passed = self._verdicts(runner, occasion, "").filter("passed")["output"]
        yield TaskGroup(self.judge, occasion, self.tasks(passed))
        rated = {k: self._verdicts(runner, occasion, _presentation(k)) for k in self._planted}
        return {kind: self._found(kind, rows) for kind, rows in rated.items() if rows.height}

    def _plant(self, kind: ErrorKind, outputs: Sequence[Output]) -> dict[int, Output]:
        planted = ((output, plant(kind, output, outputs)) for output in outputs)
        view = self.judge.view
        return {old.key: new for old, new in planted if new and view(Task(new)) != view(Task(old))}

    def _verdicts(self, runner: Runner, occasion: int, presentation: str) -> pl.DataFrame:
        workspace, judge = runner.workspace, self.judge
        ratings = workspace.store.ratings.frame(rater=workspace.rater(judge), occasion=occasion)
        first = ratings.filter(presentation=presentation, repeat=0)
        return settle(interpret(first, judge.criterion, judge.config), judge.criterion)

    def _found(self, kind: ErrorKind, verdicts: pl.DataFrame) -> PlantedErrors:
        answered = verdicts.filter(pl.col("passed").is_not_null() | (pl.col("label") == REVIEW))
        rows = answered.select("output", "reason", caught=pl.col("passed").eq_missing(False))
        cases = [self._originals[key].case_id for key in rows["output"]]
        shown = rows.sort("caught", maintain_order=True).head(_EXAMPLES)
        return PlantedErrors(
            caught=clustered_rate(rows["caught"].to_numpy(), cases),
            unanswered=verdicts.height - rows.height,
            required=self.judge.criterion.catches is not None,
            examples=[self._example(kind, *row) for row in shown.iter_rows()],
        )

    def _example(self, kind: ErrorKind, key: int, why: str | None, caught: bool) -> PlantedExample:
        original = self._originals[key]
        before, after = around_change(original.text or "", self._planted[kind][key].text or "")
        reason = why and why[:_EXCERPT]
        return PlantedExample(
            id=original.id,
            before=before,
            after=after,
            caught=caught,
            reason=reason,
            question=original.question[:_EXCERPT],
        )


def sample_with(kind: ErrorKind, outputs: Sequence[Output]) -> list[Output]:
    """The first few of `outputs` that have a place for this kind of error, with it planted."""
    return list(islice(filter(None, (plant(kind, o, outputs) for o in outputs)), EACH))


def around_change(before: str, after: str, width: int = _EXCERPT) -> tuple[str, str]:
    """The part of each text around the place where they first differ."""
    start = max(0, sum(takewhile(bool, map(eq, before, after))) - width // 2)
    end = start + width

    def cut(text: str) -> str:
        return ("…" if start else "") + text[start:end] + ("…" if len(text) > end else "")

    return cut(before), cut(after)


def _presentation(kind: ErrorKind) -> str:
    # not translated: stored with the rating
    return f":planted:{kind}"
