"""The turns of a conversation that came before an output."""

from contextlib import suppress
from typing import Any

from kijun.core.agents.messages import read_messages
from kijun.errors import KijunError
from kijun.records import json_text
from kijun.records.outputs import HISTORY, Output, as_text
from kijun.records.trajectories import Utterance


def earlier_turns(output: Output) -> Any:
    """The `history` column, or else what was said in `messages` before the answer, or None.

    The user's last message is left out where `input` repeats it.
    """
    if output.has(HISTORY):
        return output.get(HISTORY)
    said = [turn for turn in _said(output.fields.get("messages")) if turn.role != "system"]
    while said and said[-1].role == "assistant" and said[-1].text in (output.text or ""):
        said.pop()
    if said and said[-1].role == "user" and said[-1].text == output.get("input"):
        said.pop()
    return [{"role": turn.role, "content": turn.text} for turn in said] or None


def written(history: Any) -> str:
    """A `history` column for a person to read: messages as a transcript, and text as it is."""
    messages = history
    if isinstance(history, str):  # a spreadsheet holds messages as JSON
        with suppress(json_text.NotJson):
            messages = json_text.loads(history)
    said: list[Utterance] = []
    with suppress(KijunError):  # a form that is not understood is shown as it is
        said = _said(messages)
    if messages != [] and (not said or len(said) < len(messages)):  # hide nothing from the reader
        return as_text(history)
    # Further lines are indented, so that a text's own lines cannot pose as turns.
    return "\n\n".join(f"{turn.role}: " + "\n    ".join(turn.text.splitlines()) for turn in said)


def _said(messages: Any) -> list[Utterance]:
    if not isinstance(messages, list):
        return []
    events = read_messages(Output("", "", {"messages": messages})).events
    return [event for event in events if isinstance(event, Utterance)]
