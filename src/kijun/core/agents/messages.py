"""An output's `messages` as a trajectory: numbered steps, and each call with its result."""

from collections import defaultdict, deque

from kijun.i18n import tr
from kijun.records.messages import UnknownForm, events_of
from kijun.records.outputs import Output
from kijun.records.trajectories import Event, Reasoning, ToolCall, ToolResult, Trajectory, Utterance


def read_messages(output: Output) -> Trajectory:
    """An output's `messages` as events, with the steps numbered."""
    try:
        events = events_of(output.fields.get("messages") or [])
    except UnknownForm as unknown:
        raise unknown.at(tr("The output {id!r}", id=output.id)) from None
    return Trajectory(_numbered(_with_reasoning(events)))


def _with_reasoning(events: list[Event]) -> list[Event]:
    """What the assistant wrote on its way to a call is reasoning; the rest is said to the user."""
    before_call = False
    for at in reversed(range(len(events))):
        event = events[at]
        if isinstance(event, Utterance) and event.role == "assistant" and before_call:
            events[at] = Reasoning(event.text)
        elif not isinstance(event, Reasoning):
            before_call = isinstance(event, ToolCall)
    return events


def _numbered(events: list[Event]) -> list[Event]:
    """Number the steps, and give each result to the oldest open call with its id: ids recur."""
    waiting: defaultdict[str, deque[ToolCall]] = defaultdict(deque)
    step = batch = 0
    for event in events:
        if isinstance(event, ToolCall | Reasoning):
            event.step = step = step + 1
        else:
            batch += 1
        if isinstance(event, ToolCall):
            event.batch = batch
            waiting[event.id].append(event)
        elif isinstance(event, ToolResult):
            id = event.id if event.id in waiting else ""
            if not event.id and id not in waiting:  # where one side has no ids, order decides
                id = next(iter(waiting), "")
            if id in waiting:
                answered = waiting[id].popleft()
                answered.result, event.step = event, answered.step
                if not waiting[id]:
                    del waiting[id]
    return events
