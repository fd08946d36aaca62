"""Reading `messages` as OpenAI chat messages, OpenAI Responses items or Anthropic messages.

The three differ in where they put things and never in what a name means, so one reader takes them
all, mixed or not. It passes over what it does not know, such as an image.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

import orjson

from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.records.outputs import Output, as_text
from kijun.records.trajectories import Event, Reasoning, ToolCall, ToolResult, Trajectory, Utterance

EMPTY = tr("The arguments are empty")
_NOT_AN_OBJECT = tr("The arguments are not a JSON object")

_ROLES = {"developer": "system"}
_ERROR = re.compile(
    r"""\s*(?:
        (?i: error \s* (?: [:：!(\[-] | \d{3}\b | $ ) | error\ (?: \w+ing | in | while | code )\b )
      | [\w.]{0,80} (?: Error | Exception ) [:(]
      | Traceback\ \( | An\ error\ occurred | <tool_use_error> | エラー (?: [:：\s] | が発生 | $ )
    )""",
    re.VERBOSE,
)


def read_messages(output: Output) -> Trajectory:
    """An output's `messages` as events, with the steps numbered."""
    messages = output.fields.get("messages") or []
    if not isinstance(messages, list):
        raise KijunError(
            tr("The messages of the output {id!r} are not a list.", id=output.id),
            tr(
                "Give a list of OpenAI chat messages, OpenAI Responses items or Anthropic messages."
            ),
        )
    events = [event for item in messages if isinstance(item, dict) for event in _item(item)]
    return Trajectory(_numbered(_with_reasoning(events)))


def call(name: Any, arguments: Any, id: Any = "") -> ToolCall:
    """A tool call. Its arguments are an object, or JSON that a model may have got wrong."""
    made = ToolCall(str(name or "").strip().removeprefix("functions."), arguments, id=str(id or ""))
    if arguments is None or (isinstance(arguments, str) and not arguments.strip()):
        made.arguments, made.fault = {}, EMPTY
    elif not isinstance(arguments, dict):
        parsed = _object(arguments) if isinstance(arguments, str) else None
        made.arguments = as_text(arguments) if parsed is None else parsed
        made.fault = _NOT_AN_OBJECT if parsed is None else None
    return made


def _item(item: dict[str, Any]) -> Iterator[Event]:
    role = item.get("role")
    if role in ("tool", "function"):
        yield _result(item, item.get("content"), item.get("tool_call_id"))
    elif isinstance(role, str):
        yield from _message(item, _ROLES.get(role, role))
    else:
        yield from _part(item, "assistant")


def _message(message: dict[str, Any], role: str) -> Iterator[Event]:
    if thought := _text(message.get("reasoning_content") or message.get("reasoning")):
        yield Reasoning(thought)
    content = message.get("content") or message.get("refusal")
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, dict):
            yield from _part(part, role)
        elif part:
            yield Utterance(role, as_text(part))
    made = message.get("tool_calls") or [message.get("function_call")]
    for entry in made if isinstance(made, list) else [made]:
        if isinstance(entry, dict):
            inner = entry.get("function") or entry.get("custom")
            yield _call(inner if isinstance(inner, dict) else entry, entry.get("id"))


def _part(part: dict[str, Any], role: str) -> Iterator[Event]:
    """A block of a message's content, or a Responses item that is no message."""
    kind = str(part.get("type"))
    id = part.get("call_id") or part.get("tool_use_id") or part.get("id")
    if kind in ("thinking", "reasoning"):
        if thought := _text(part.get("thinking") or part.get("content") or part.get("summary")):
            yield Reasoning(thought)
    elif kind.endswith(("_call", "tool_use")):
        yield _call({"name": kind.removesuffix("_call")} | part, id)
        if part.get("output") is not None or part.get("error"):  # the provider ran it itself
            yield _result(part, part.get("error") or part["output"], id)
    elif kind.endswith(("_call_output", "tool_result")):
        yield _result(part, part.get("output", part.get("content")), id)
    elif text := part.get("text") or part.get("refusal"):
        yield Utterance(role, as_text(text))


def _call(entry: dict[str, Any], id: Any) -> ToolCall:
    if "arguments" in entry:
        return call(entry.get("name"), entry["arguments"], id)
    # Built-in and custom tools name their arguments otherwise, and may take free text.
    for key in ("input", "args", "action", "operation", "queries", "code"):
        if (given := entry.get(key)) is not None:
            return call(entry.get("name"), given if isinstance(given, dict) else {key: given}, id)
    return call(entry.get("name"), None, id)


def _result(entry: dict[str, Any], content: Any, id: Any) -> ToolResult:
    text = _text(content)
    marked = entry.get("is_error") or entry.get("status") in ("failed", "error")
    return ToolResult(text, bool(marked or entry.get("error")) or _is_error(text), id=str(id or ""))


def _is_error(text: str) -> bool:
    """Whether a result reads as an error. OpenAI's formats have no mark for a failed call."""
    if _ERROR.match(text):
        return True
    body = _object(text) if 'error"' in text else None
    return body is not None and (
        bool(body.get("error") or body.get("error_code")) or body.get("status") == "error"
    )


def _object(text: str) -> dict[str, Any] | None:
    try:
        parsed = orjson.loads(text)
        orjson.dumps([[[[parsed]]]])  # it reads deeper nesting than it will write into a report
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return None
    return parsed if isinstance(parsed, dict) else None


def _text(content: Any) -> str:
    if isinstance(content, list) and all(isinstance(p, dict) and "text" in p for p in content):
        return "\n".join(as_text(part["text"]) for part in content)
    return "" if content is None else as_text(content)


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
        elif isinstance(event, ToolResult) and waiting[event.id]:
            answered = waiting[event.id].popleft()
            answered.result, event.step = event, answered.step
    return events
