"""A live judge: its contract, the subjects that it rates, and what it is shown of each.

Output, pair and step judges differ only in those subjects and in which answers are valid.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kijun.core.agents import steps
from kijun.core.agents.conversation import earlier_turns
from kijun.core.judges import prompts, replies
from kijun.core.usercode import Function
from kijun.errors import KijunError
from kijun.files.columns import missing_column
from kijun.i18n import tr
from kijun.providers import provider_class
from kijun.records.base import digest
from kijun.records.calls import Example, Prompt
from kijun.records.criteria import A, B, Criterion
from kijun.records.judges import UNNAMED_MODEL, JudgeConfig
from kijun.records.outputs import ANSWERS, HISTORY, NO_ANSWER, SYSTEM_ERROR, Output
from kijun.records.ratings import AB, BA, WHOLE, Answer, RaterKind, Slot

_USUAL = {
    "output": (HISTORY, "input", "context", "output"),
    "pair": (HISTORY, "input", "context", "output_a", "output_b"),
    "step": ("messages",),
}
_OPTIONAL = (HISTORY, "input", "context")  # unless `sees` names them


@dataclass(frozen=True, slots=True)
class Task:
    """One call to make. A presentation that starts with BA shows a pair swapped."""

    output: Output
    step: int = WHOLE
    presentation: str = ""
    repeat: int = 0
    borrows_text: bool = False  # it shows text from another output

    @property
    def slot(self) -> Slot:
        return self.output.key, self.step, self.presentation, self.repeat


@dataclass(frozen=True)
class Judge:
    """A model or a function that answers one criterion."""

    name: str
    config: JudgeConfig
    criterion_name: str
    criterion: Criterion
    rubric: str = ""
    examples: tuple[Example, ...] = ()
    function: Function | None = None
    locked_sees: tuple[str, ...] = ()  # what it saw when it was locked

    @property
    def kind(self) -> RaterKind:
        return "function" if self.function else "model"

    @property
    def voters(self) -> tuple["Judge", ...]:
        """The judges that are called for its verdicts: itself, or a panel's members."""
        return (self,)

    @property
    def model_name(self) -> str:
        return self.config.model_name

    @cached_property
    def sees(self) -> tuple[str, ...]:
        columns = self.config.sees or self._usual
        if self.criterion.scope == "conversation" and not {HISTORY, "messages"} & {*columns}:
            columns = (HISTORY, *columns)
        if self.criterion.subject == "pair":
            return (*(c for c in columns if c not in ANSWERS), "output_a", "output_b")
        # Outputs of one case share all but their answer, and so a prefix that providers cache.
        return tuple(sorted(columns, key=lambda column: column in ANSWERS))

    @cached_property
    def _asked(self) -> dict[str, Any]:
        """The terms that every kind of judge has in its contract."""
        shared = {
            "subject": self.criterion.subject,
            "question": self.criterion.question,
            "labels": list(self.criterion.labels),
            "sees": list(self.sees),
            "aggregation": "majority",
        }
        if self.criterion.subject == "step":
            shared["steps"] = self.criterion.steps
        if self.criterion.scope != "turn":
            shared["scope"] = self.criterion.scope
        return shared

    @cached_property
    def contract(self) -> dict[str, Any]:
        """All that decides what the judge answers. Keys, addresses and timeouts do not."""
        if self.function:
            return self._asked | {"call": self.config.call, "params": self.config.params}
        return self._asked | {
            "model": self.config.model,
            "params": provider_class(self.config.provider).params_for(self.config),
            "rubric": self.rubric,
            "examples": [example.model_dump() for example in self._examples],
            "template": prompts.VERSION,
            "reply_schema": self._template.schema if self.config.structured else None,
            "parser": replies.VERSION,
        }

    @property
    def address(self) -> str:
        """The server that the config or the environment names for a model judge, if either does."""
        return provider_class(self.config.provider).service.address(self.config)

    @property
    def digest(self) -> str:
        return digest(self.contract)

    def require(self, columns: Collection[str], source: str) -> None:
        """Refuse, before any call, outputs without a column that the judge needs."""
        if column := self.lacks(columns):
            fix = tr(
                "Read the file with --column {column}=YOURS (a stored run needs a new "
                "name), or change `sees` under [judges.{name}].",
                column=column,
                name=self.name,
            )
            reader = tr("The judge {name}", name=self.name)
            raise missing_column(source, column, sorted(columns), fix, reader=reader)

    @property
    def awaits_model(self) -> bool:
        """Whether it is still as `init` wrote it, with no model named."""
        return self.config.model_name == UNNAMED_MODEL

    def lacks(self, columns: Collection[str]) -> str | None:
        """The first column that the judge must see and that is not among `columns`."""
        present = {*columns, *(["output"] if {"messages", SYSTEM_ERROR} & {*columns} else [])}
        if SYSTEM_ERROR in columns and "output" not in columns:  # it crashed on every case
            present.add("messages")
        if "messages" in present:
            present.add(HISTORY)
        return next((c for c in self.sees if c not in present and self._needs(c)), None)

    def tasks(self, outputs: Iterable[Output], repeats: Collection[int] = (0,)) -> Iterator[Task]:
        """The calls that judge these outputs: one for each step, repeat and order of a pair."""
        orders = (AB, BA) if self.criterion.subject == "pair" else ("",)
        for output in outputs:
            for step in self._steps(output):
                for repeat in repeats:
                    for order in orders:
                        yield Task(output, step, order, repeat)

    def view(self, task: Task) -> dict[str, Any]:
        """Everything that the judge is shown, and nothing else."""
        if task.step != WHOLE:
            return steps.view(task.output, task.step, self.sees)
        shown = {column: task.output.get(column) for column in self.sees}
        if HISTORY in shown and "messages" not in shown:
            turns = earlier_turns(task.output)
            shown[HISTORY] = turns or (shown[HISTORY] if self._needs(HISTORY) else None)
        if task.presentation.startswith(BA):
            shown |= {"output_a": shown["output_b"], "output_b": shown["output_a"]}
        return shown

    def prompt(self, task: Task) -> Prompt:
        return self._template.prompt(self._shown(self.view(task)))

    def automatic_failure(self, task: Task) -> Answer | None:
        """A failing verdict, without a call, where the system crashed or gave no answer."""
        fields = task.output.fields
        absent = "output" in self.sees and fields.get("output") is None and "messages" not in fields
        if (absent or fields.get(SYSTEM_ERROR)) and self.criterion.subject != "pair":
            return Answer(label=self.criterion.labels[0], reason=NO_ANSWER)
        return None

    def stored_label(self, presentation: str, label: str | None) -> str | None:
        """The label to store: a judge names a position in a pair, and the store an output."""
        return {A: B, B: A}.get(label or "", label) if presentation.startswith(BA) else label

    def _steps(self, output: Output) -> Iterable[int]:
        if self.criterion.subject == "step":
            return steps.numbers(output, self.criterion.steps)
        return (WHOLE,)

    def _shown(self, view: dict[str, Any]) -> dict[str, Any]:
        """The view as a prompt shows it. An empty column is left out unless it was asked for."""
        return {
            column: "" if value is None else value
            for column, value in view.items()
            if value is not None or self._needs(column)
        }

    def _needs(self, column: str) -> bool:
        return column in (self.config.sees or ()) or column not in _OPTIONAL

    @property
    def _usual(self) -> tuple[str, ...]:
        """What it sees by default. One that was locked without the earlier turns stays so."""
        usual = _USUAL[self.criterion.subject]
        return self.locked_sees if (HISTORY, *self.locked_sees) == usual else usual

    @cached_property
    def _examples(self) -> tuple[Example, ...]:
        """The examples, with only the columns that a call shows."""
        if self.criterion.subject == "step":
            return self.examples
        given = {column for example in self.examples for column in example.shown}
        if self.examples and not given & (set(self.sees) - set(_OPTIONAL) or set(self.sees)):
            raise KijunError(
                tr("The examples of the judge {name} lack what it judges.", name=self.name),
                tr(
                    "Give {path} the columns that it sees: {columns}.",
                    path=self.config.examples,
                    columns=", ".join(self.sees),
                ),
            )
        return tuple(
            e.model_copy(update={"shown": self._shown({c: e.shown.get(c) for c in self.sees})})
            for e in self.examples
        )

    @cached_property
    def _template(self) -> prompts.Template:
        return prompts.Template(self.criterion, self.rubric, self._examples)
