"""The labels that a live judge is held to, which every verb that judges a judge must share."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl

from kijun.analysis.calibration import JudgeCalibration, assess
from kijun.engine.tuning import tuned_on
from kijun.engine.workspace import Workspace
from kijun.raters.judges import Judge
from kijun.records.criteria import fold
from kijun.records.outputs import Run, as_text
from kijun.records.policy import Policy
from kijun.records.ratings import SUBJECT, subject_frame

_QUOTED = 30  # characters from which an answer found in a rubric is no coincidence


@dataclass(frozen=True)
class Labelled:
    """What people labelled under a judge's criterion, less what is purged or in its rubric."""

    judge: Judge
    policy: Policy
    outputs: pl.DataFrame
    people: pl.DataFrame
    examples: int  # how many labelled subjects were left out
    tuned: pl.Expr  # marks the outputs that tuned its rubric: fit to be anchors, and no test of it

    @property
    def keys(self) -> list[int]:
        return self.outputs["output"].to_list()

    def require_visible(self, runs: Iterable[Run]) -> None:
        """Refuse, before any call, a labelled run that lacks a column which the judge sees."""
        for run in runs:
            if run.name in self.outputs["run"]:
                self.judge.require(run.columns, f"the run {run.name}")

    def assess(self, ratings: pl.DataFrame) -> JudgeCalibration:
        judge, unseen = self.judge, self.outputs.filter(~self.tuned)
        found = assess(unseen, self.people, ratings, judge.criterion, judge.config, self.policy)
        tuned = self.people.join(unseen, on="output", how="anti").n_unique(SUBJECT)
        known = {"criterion": judge.criterion_name, "kind": judge.kind}
        return found.model_copy(update=known | {"examples": self.examples, "tuned": tuned})


def labelled_for(workspace: Workspace, judge: Judge, runs: Collection[Run]) -> Labelled:
    store = workspace.store
    people = store.ratings.frame(kind="person", runs=runs, reasons=False)
    people = people.filter(pl.col("criterion") == judge.criterion_name)
    unpurged = [output.key for output in store.runs.fetch(people["output"])]
    people = people.filter(pl.col("output").is_in(unpurged))
    examples = rubric_examples(workspace, judge, people)
    people = people.join(examples, on=SUBJECT, how="anti")
    outputs = store.runs.frame(runs).join(people, on="output", how="semi")
    policy = workspace.config.policy_of(judge.name)
    return Labelled(judge, policy, outputs, people, examples.height, tuned_on(workspace, judge))


def rubric_examples(workspace: Workspace, judge: Judge, people: pl.DataFrame) -> pl.DataFrame:
    """The labelled subjects that are among the judge's examples, or quoted in its rubric."""
    rubric = _plain(judge.rubric)
    examples = [{name: _plain(text) for name, text in e.shown.items()} for e in judge.examples]
    found = set()
    for task in judge.tasks(
        workspace.store.runs.fetch(people["output"] if rubric or examples else ())
    ):
        shown = {name: _plain(value) for name, value in judge.view(task).items()}
        answers = [text for name, text in shown.items() if name.startswith("output")]
        quoted = answers and all(len(text) >= _QUOTED and text in rubric for text in answers)
        if quoted or any(_same(example, shown) for example in examples):
            found.add((task.output.key, task.step))
    subjects = subject_frame(found)
    return subjects.join(people, on=SUBJECT, how="semi")


def _same(example: dict[str, str], shown: dict[str, str]) -> bool:
    """An example may lack some columns that the judge sees, and have others."""
    both = example.keys() & shown.keys()
    return bool(both) and all(example[name] == shown[name] for name in both)


def _plain(value: Any) -> str:
    return " ".join(fold(as_text(value)).split())
