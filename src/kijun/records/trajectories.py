"""A trajectory is what happened in one run of an agent, whichever API recorded it.

A step is something that the agent did on the way to its answer: a call, or a piece of reasoning.
Steps are numbered together, from 1. What was said, and what tools returned, lies between them.
"""

from dataclasses import dataclass, field
from typing import Any

from kijun.i18n import tr


@dataclass(slots=True)
class Utterance:
    role: str  # system, user or assistant
    text: str


@dataclass(slots=True)
class Reasoning:
    """The model's thinking, or what it wrote just before a call."""

    text: str
    step: int = 0


@dataclass(slots=True)
class ToolResult:
    text: str
    error: bool
    step: int = 0  # of the call that it answers
    id: str = field(default="", compare=False)


@dataclass(slots=True)
class ToolCall:
    tool: str
    arguments: Any  # an object, or else the text that could not be read as one
    fault: str | None = None  # why the arguments could not be read
    step: int = 0
    batch: int = 0  # calls that were made in parallel share one
    result: ToolResult | None = None
    id: str = field(default="", compare=False)


Step = Reasoning | ToolCall
Event = Utterance | Reasoning | ToolCall | ToolResult

Signature = tuple[str, bytes]  # equal where two calls ask the same of the same tool
Signed = list[tuple[ToolCall, Signature]]


@dataclass(frozen=True, slots=True)
class Trajectory:
    events: list[Event]

    @property
    def steps(self) -> list[Step]:
        return [event for event in self.events if isinstance(event, Step)]

    @property
    def calls(self) -> list[ToolCall]:
        return [event for event in self.events if isinstance(event, ToolCall)]

    def up_to(self, step: int) -> list[Event]:
        """The events that end with that step, or none where there is no such step."""
        ends = (i + 1 for i, e in enumerate(self.events) if isinstance(e, Step) and e.step == step)
        return self.events[: next(ends, 0)]


@dataclass(frozen=True, slots=True)
class Flag:
    """A step that a count includes, and the earlier step that explains why, if one does."""

    step: int
    tool: str
    earlier: int | None = None


@dataclass(frozen=True, slots=True)
class CallCounts:
    """How one run used its tools. The counts are never merged: each has a cause of its own."""

    path: tuple[int, ...]  # a number for each call, equal where the calls are the same
    unnecessary_calls: list[Flag]
    argument_retries: list[Flag]
    identical_retries: list[Flag]
    invalid_arguments: list[Flag]
    tool_errors: list[Flag]

    def findings(self, step: int) -> list[str]:
        """The counts that include a step, in a few words each."""

        def earlier(flags: list[Flag]) -> list[int | None]:
            return [flag.earlier for flag in flags if flag.step == step]

        return [
            *(
                tr("repeats {step}", step=n) if n else tr("unnecessary")
                for n in earlier(self.unnecessary_calls)
            ),
            *(
                tr("retries {step} with other arguments", step=n)
                for n in earlier(self.argument_retries)
            ),
            *(tr("retries {step} unchanged", step=n) for n in earlier(self.identical_retries)),
            *(tr("invalid arguments") for _ in earlier(self.invalid_arguments)),
            *(tr("error") for _ in earlier(self.tool_errors)),
        ]
