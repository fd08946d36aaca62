"""Tuning a model judge's rubric on one half of the labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import orjson
import polars as pl

from kijun.analysis.calibration import Golden
from kijun.analysis.calibration.agreement import Agreement, agreement_of
from kijun.analysis.improve import is_held_out
from kijun.engine.asking import prompting
from kijun.engine.calibrating import Labelled
from kijun.engine.git_guard import private_values, without_private_values
from kijun.engine.runner import Runner, Sitting
from kijun.engine.workspace import Workspace
from kijun.errors import KijunError
from kijun.raters.judges import Judge, Task
from kijun.raters.proposals import MOST_EXAMPLES, Lesson, Proposal, read_proposal, request
from kijun.records.base import digest
from kijun.records.calls import BudgetSpent, Example, Prompt
from kijun.records.judges import JudgeConfig
from kijun.records.ratings import BA, SUBJECT, Answer, subject_frame

_WRONG, _RIGHT = 20, 6  # how many subjects of each kind the writer is shown
_DRAFT = "draft proposal"


@dataclass(frozen=True)
class Scored:
    """One version of the judge on one half. `rows` holds each subject, and if it was `right`."""

    judge: Judge
    rows: pl.DataFrame
    figures: Agreement


@dataclass(frozen=True)
class Half:
    """Whole cases, so that no answer to a held-out question is ever tuned on."""

    workspace: Workspace
    labelled: Labelled
    tasks: Sequence[Task]

    @classmethod
    def both(cls, workspace: Workspace, labelled: Labelled) -> tuple[Self, Self]:
        """To tune on, and held out. Copies count once, and a conversation stays in one half."""
        judge = labelled.judge
        golden = Golden.of(labelled.outputs, labelled.people, judge.criterion)
        first_case = pl.col("case_id").min().over("case")
        held_out = {
            (key, step): is_held_out(judge.criterion_name, case)
            for key, step, case in golden.distinct(labelled.seen)
            .subjects.select(*SUBJECT, first_case)
            .iter_rows()
        }
        outputs = workspace.store.runs.fetch(labelled.keys)
        tasks = [task for task in judge.tasks(outputs) if task.slot[:2] in held_out]
        tuning = [task for task in tasks if not held_out[task.slot[:2]]]
        seen = {digest(judge.view(task)) for task in tuning}  # as a pair is, in its other order
        held = [task for task in tasks if digest(judge.view(task)) not in seen]
        return cls(workspace, labelled, tuning), cls(workspace, labelled, held)

    @property
    def cases(self) -> int:
        return len({task.output.case_id for task in self.tasks})

    def score(self, runner: Runner, occasion: int, *judges: Judge) -> list[Scored]:
        runner.rate(*(Sitting(judge, occasion, self.tasks) for judge in judges))
        if runner.cut_short:
            raise BudgetSpent
        return [self._scored(judge, occasion) for judge in judges]

    def _scored(self, judge: Judge, occasion: int) -> Scored:
        store, criterion = self.workspace.store, judge.criterion
        subjects = subject_frame({task.slot[:2] for task in self.tasks})
        people = self.labelled.people.join(subjects, on=SUBJECT, how="semi")
        ratings = store.ratings.frame(rater=self.workspace.rater(judge), occasion=occasion)
        matched = Golden.of(self.labelled.outputs, people, criterion).match(ratings, judge.config)
        rows = matched.rows.with_columns(right=pl.col("truth").eq_missing(pl.col("said")))
        return Scored(judge, rows, agreement_of(matched.rows, matched.criterion, matched.basis))


@dataclass(frozen=True)
class Writer:
    """The model that proposes. Its replies are kept, so that a run that is cut short resumes."""

    runner: Runner
    config: JudgeConfig
    tuning: Half
    occasion: int

    def propose(self, judge: Judge, best: Scored, number: int) -> Judge:
        """`judge` with a rubric that learns from what `best` still gets wrong."""
        taught = self._lessons(best)
        prompt = request(judge.criterion, best.judge.rubric, [lesson for _, lesson in taught])
        proposal = self._recall(number) or self._ask(judge.name, prompt, number)
        privacy = self.runner.workspace.config.privacy
        # The proposal goes into git, and the writer may have quoted any case that it was shown.
        clean = without_private_values(privacy, [task.output for task, _ in taught], judge.rubric)
        reasons = {choice.case: clean(choice.reason) for choice in proposal.examples}
        examples = [
            Example(shown=lesson.shown, label=lesson.people, reason=reasons[place])
            for place, (task, lesson) in enumerate(taught, 1)
            if place in reasons and not private_values(privacy, [task.output])
        ]
        return replace(
            judge,
            name=f"{judge.name} (proposed)",
            rubric=clean(proposal.rubric).replace("\r\n", "\n").strip(),
            examples=(*judge.examples, *examples[:MOST_EXAMPLES]),
        )

    def _lessons(self, scored: Scored) -> list[tuple[Task, Lesson]]:
        """Errors and agreements, each with people's verdicts in turn, the lowest first."""
        turn = pl.int_range(pl.len()).over("right", "truth")
        rows = scored.rows.sort(turn, "truth")
        wrong, right = rows.filter(~pl.col("right")), rows.filter("right")
        tasks = {t.slot[:2]: t for t in self.tuning.tasks if t.presentation != BA}
        taught = []
        for row in pl.concat([wrong.head(_WRONG), right.head(_RIGHT)]).iter_rows(named=True):
            task = tasks[row["output"], row["step"]]
            shown = {name: v for name, v in scored.judge.view(task).items() if v is not None}
            why = self._why(task, row["human"])
            taught.append((task, Lesson(shown, row["human"], why, row["label"], row["reason"])))
        return taught

    def _why(self, task: Task, label: str) -> str | None:
        """The reason of someone who gave the label that stood."""
        labels = self.runner.workspace.store.ratings.frame(
            kind="person", outputs_in=[task.output.key]
        )
        judge = self.tuning.labelled.judge
        given = labels.filter(criterion=judge.criterion_name, step=task.step)
        reasons = given.select("label", "reason").drop_nulls().iter_rows()
        return next((why for said, why in reasons if judge.criterion.read(said) == label), None)

    def _ask(self, name: str, prompt: Prompt, number: int) -> Proposal:
        answer = self.runner.wait(self._call(name, prompt))
        if answer.unanswered or not (proposal := read_proposal(answer.raw or "")):
            raise KijunError(
                f"{self.config.model} gave no proposal: its reply was "
                f"{(answer.unanswered or 'unparsable').replace('_', ' ')}.",
                "Run it again, or name a stronger model with --model. Its verdicts are kept.",
            )
        kept = orjson.dumps([self.occasion, number, proposal.model_dump()]).decode()
        self.runner.workspace.store.documents.save(_DRAFT, self._topic, kept)
        return proposal

    async def _call(self, name: str, prompt: Prompt) -> Answer:
        async with prompting(name, self.config, self.runner.budget) as reply_to:
            return await reply_to(prompt)

    def _recall(self, number: int) -> Proposal | None:
        drafts = self.runner.workspace.store.documents.newest(_DRAFT, self._topic, limit=None)
        for occasion, place, proposal in (orjson.loads(draft.body) for draft in drafts):
            if (occasion, place) == (self.occasion, number):
                return Proposal.model_validate(proposal)
        return None

    @property
    def _topic(self) -> str:
        return str(self.tuning.labelled.outputs["run"][0])
