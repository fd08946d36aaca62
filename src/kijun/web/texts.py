"""An output's texts, laid out for a person to read."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from kijun.core.agents import conversation
from kijun.core.agents.messages import read_messages
from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.records import json_text
from kijun.records.outputs import ANSWERS, HISTORY, SYSTEM_ERROR, Output
from kijun.records.trajectories import Event, Reasoning, ToolCall, ToolResult, Trajectory, Utterance
from kijun.render.writing import clip, one_line
from kijun.web import terms
from kijun.web.readable import UNFOLDED, SourceDocument, documents, tool_result

BACKGROUND = (HISTORY, "input", "context", "reference")
_UNBLINDING = ("id", "case_id", "system", "system_a", "system_b", "model")
_ANSWERS = (*ANSWERS, "messages")

Background = list[tuple[str, str | tuple[SourceDocument, ...]]]  # each with its caption


@dataclass(frozen=True, slots=True)
class Turn:
    """One event of an agent's trajectory."""

    kind: str  # a role, or reasoning, call, result or error
    caption: str
    text: str
    step: int = 0

    @property
    def folded(self) -> bool:
        """Long instructions and results would bury the conversation."""
        return self.kind in ("system", "result", "error") and len(self.text) > UNFOLDED


@dataclass(frozen=True, slots=True)
class Texts:
    """An output in three parts: what the system was given, what it did, and what it answered."""

    background: Background
    turns: list[Turn] = field(default_factory=list)
    answers: list[tuple[str, str]] = field(default_factory=list)

    @property
    def request(self) -> str:
        """What the user last asked an agent for."""
        return next((turn.text for turn in self.turns[::-1] if turn.kind == "user"), "")


def texts_of(
    output: Output,
    sees: Iterable[str] = (),
    up_to: int = 0,
    swapped: bool | None = None,
) -> Texts:
    """`up_to` hides all that follows a step. `swapped` names a pair by position, not as stored."""
    columns = dict.fromkeys([*BACKGROUND, *(c for c in sees if c not in _UNBLINDING + _ANSWERS)])
    if not output.has(HISTORY):  # a first turn
        del columns[HISTORY]
    background = [
        (terms.column(c), _background(c, v)) for c in columns if (v := output.get(c)) is not None
    ]
    try:
        events = read_messages(output).events
    except KijunError:  # an earlier release stored any form, so it is shown as it is
        events = []
        background.append((terms.column("messages"), pretty(output.get("messages"))))
    if up_to:
        return Texts(background, [_turn(event) for event in Trajectory(events).up_to(up_to)])
    turns = [_turn(event) for event in events]
    return Texts(background, turns, list(_answers(output, swapped)))


def pretty(value: Any) -> str:
    """A column's value as text: passages as paragraphs, and other data as indented JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(passage, str) for passage in value):
        return "\n\n".join(value)
    return json_text.dumps(value, indent=2).decode()


def gist(value: Any) -> str:
    """The start of a text, for a list."""
    return one_line(clip("" if value is None else pretty(value), 160))


def gist_of_answer(output: Output) -> str:
    if "output_a" in output.fields:
        return " / ".join(clip(gist(output.get(side)), 80) for side in ("output_a", "output_b"))
    return gist(output.text)


def _background(column: str, value: Any) -> str | tuple[SourceDocument, ...]:
    if column == HISTORY:
        return conversation.written(value)
    return (column != "input" and documents(value)) or pretty(value)


def _answers(output: Output, swapped: bool | None) -> Iterator[tuple[str, str]]:
    given = output.fields
    if "output_a" in given:
        sides = [pretty(given.get(column) or "") for column in ("output_a", "output_b")]
        for name, text in zip(
            "AB" if swapped is None else "12", sides[:: -1 if swapped else 1], strict=True
        ):
            yield tr("Response {name}", name=name), text
    elif given.get(SYSTEM_ERROR):
        yield tr("The system gave no answer"), pretty(given[SYSTEM_ERROR])
    elif given.get("output") is not None:
        yield tr("Output"), pretty(given["output"])


def _turn(event: Event) -> Turn:
    match event:
        case Utterance():
            kind = event.role if event.role in ("user", "assistant") else "system"
            names = {
                "user": tr("User"),
                "assistant": tr("Assistant"),
                "system": tr("Instructions"),
            }
            return Turn(kind, names[kind], event.text)
        case Reasoning():
            return Turn(
                "reasoning", tr("Step {step}: reasoning", step=event.step), event.text, event.step
            )
        case ToolCall():
            caption = tr("Step {step}: calls {tool}", step=event.step, tool=event.tool)
            return Turn("call", caption, pretty(event.arguments), event.step)
        case ToolResult() if event.error:
            return Turn(
                "error", tr("Error from step {step}", step=event.step), tool_result(event.text)
            )
    return Turn("result", tr("Result of step {step}", step=event.step), tool_result(event.text))
