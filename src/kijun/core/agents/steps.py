"""The steps of an agent's run, as a step judge sees them and as a person reads them."""

from collections.abc import Sequence
from typing import Any

from kijun.core.agents.messages import read_messages
from kijun.i18n import tr
from kijun.records.base import canonical
from kijun.records.outputs import ANSWERS, SYSTEM_ERROR, Output
from kijun.records.trajectories import Event, Reasoning, ToolCall, ToolResult, Utterance

_KINDS = {"calls": (ToolCall,), "reasoning": (Reasoning,), "all": (ToolCall, Reasoning)}
_LATER = (*ANSWERS, SYSTEM_ERROR)  # columns that tell how the run ended
_NO_ANSWER = tr("The system gave no answer.")


def numbers(output: Output, which: str) -> list[int]:
    """The steps to rate. A run that crashed has one, which fails, so that it is still counted."""
    found = [step.step for step in read_messages(output).steps if isinstance(step, _KINDS[which])]
    return found or ([1] if output.fields.get(SYSTEM_ERROR) else [])


def view(output: Output, step: int, sees: Sequence[str]) -> dict[str, Any]:
    """What a step judge sees: `messages` up to the step in question, which `step` repeats.

    The messages are in OpenAI's chat form whichever API recorded them, so one judge serves all.
    """
    events = read_messages(output).up_to(step)
    shown = {name: None if name in _LATER else output.get(name) for name in sees}
    shown.pop("messages", None)
    return shown | {
        "messages": [_as_message(event) for event in events],
        "step": _as_step(events[-1]) if events else None,
    }


def describe(output: Output, step: int) -> str:
    """The step in question, without its result."""
    events = read_messages(output).up_to(step)
    return _line(events[-1]) if events else _NO_ANSWER


def transcript(output: Output, before: int | None = None, *, width: int) -> str:
    """The whole run, or what came `before` a step, with each event cut to `width` characters."""
    trajectory = read_messages(output)
    events = trajectory.events if before is None else trajectory.up_to(before)[:-1]
    written = [_shorten(_line(event), width) for event in events]
    if before is None and (error := output.fields.get(SYSTEM_ERROR)):
        written.append(_shorten(f"{_NO_ANSWER} {error}", width))
    return "\n".join(written)


def _arguments(call: ToolCall) -> str:
    given = call.arguments
    return given if isinstance(given, str) else canonical(given).decode()


def _as_step(event: Event) -> dict[str, Any]:
    if isinstance(event, ToolCall):
        return {"tool": event.tool, "arguments": event.arguments}
    return {"reasoning": event.text}


def _as_message(event: Event) -> dict[str, Any]:
    match event:
        case Utterance():
            return {"role": event.role, "content": event.text}
        case Reasoning():
            return {"role": "assistant", "content": event.text}
        case ToolCall():
            function = {"name": event.tool, "arguments": _arguments(event)}
            made = {"id": f"step_{event.step}", "type": "function", "function": function}
            return {"role": "assistant", "content": None, "tool_calls": [made]}
        case ToolResult():
            answer = {"role": "tool", "tool_call_id": f"step_{event.step}", "content": event.text}
            return answer | ({"is_error": True} if event.error else {})


def _line(event: Event) -> str:
    match event:
        case Utterance():
            return f"{event.role}: {event.text}"
        case Reasoning():
            return tr("step {step}, reasoning: {text}", step=event.step, text=event.text)
        case ToolCall():
            call = f"{event.tool} {_arguments(event)}"
            return tr("step {step}, call: {call}", step=event.step, call=call)
        case ToolResult() if event.error:
            return tr("error from {step}: {text}", step=event.step, text=event.text)
    return tr("result of {step}: {text}", step=event.step, text=event.text)


def _shorten(line: str, width: int) -> str:
    """On one line, so that a text's own lines cannot pose as events."""
    cut = " ".join(line[:width].split())
    return cut + "…" if len(line) > width else cut
