"""What every export comes down to: outputs with their conversations, and grades on them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeGuard

import orjson

from kijun.files import columns
from kijun.files.options import ReadOptions
from kijun.files.values import plain, typed
from kijun.i18n import tr
from kijun.records.outputs import Output

Message = dict[str, Any]  # of a conversation

# A tool's own columns must not pass for these by their name alone.
_RESERVED = {
    columns.key(spelling)
    for name in ("id", "case_id", "system", "trial", "time", "slices", "messages")
    for spelling in columns.spellings(name, ReadOptions())
}


@dataclass(frozen=True, slots=True)
class Grade:
    """A judge's verdict or a person's label. With neither a label nor a score, it is unanswered."""

    of: str  # the output's key in the export
    name: str  # the tool's name for what was graded: a metric, a scorer, a control
    rater: str
    label: str | None = None
    score: float | None = None
    reason: str | None = None
    person: bool = False
    named_criterion: bool = True  # false where `name` says who graded, but not what

    @property
    def answer(self) -> str | None:
        """Its label, or else its score as one."""
        return self.label or typed(self.score, self.name)


@dataclass
class Export:
    """All that was read from one file of another tool."""

    source: str
    tool: str
    outputs: dict[str, dict[str, Any]] = field(default_factory=dict)  # rows, by their key
    grades: list[Grade] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # by a plural phrase, from `tr_later`
    notes: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)

    def output(self, key: Any, row: Mapping[str, Any], extra: Any = None) -> str:
        """Add a row, with the user's own `extra` columns. Its `id` is `key` unless it has one."""
        name = self.text(key)
        if not name:
            raise ValueError(tr("a record has no id"))
        own = {"id": name} | {column: v for column, v in row.items() if v is not None}
        for column, value in extra.items() if isinstance(extra, dict) else ():
            taken = columns.key(column) in _RESERVED or column in own
            if own.get(column) != value:
                own[f"own_{column}" if taken else column] = value
        self.outputs[name] = own
        return name

    def grade(self, of: Any, name: Any, rater: Any, value: Any, reason: Any, **more: Any) -> None:
        """Add a grade. A number is a score, and any other value a label."""
        value = plain(value, self.source)
        number = isinstance(value, int | float) and not isinstance(value, bool)
        answer = {"score": float(value)} if number else {"label": self.text(value)}
        of, name, rater = (self.text(part) or "unnamed" for part in (of, name, rater))
        self.grades.append(Grade(of, name, rater, reason=self.text(reason), **answer | more))

    def text(self, value: Any) -> str | None:
        return (typed(value, self.source) or "").strip() or None


def has(item: Any, *keys: str) -> bool:
    """Whether `item` is an object with all of these keys."""
    return isinstance(item, dict) and all(key in item for key in keys)


def first(item: Mapping[str, Any], keys: Iterable[str]) -> Any:
    """The value of the first of these keys that is filled in."""
    return next((item[key] for key in keys if item.get(key) not in (None, "")), None)


def columns_of(messages: list[Message]) -> dict[str, Any]:
    """A conversation's columns. The input is the user's last message, and the output its answer."""
    asked = [at for at, m in enumerate(messages) if m.get("role") == "user" and text_of(m)]
    since = messages[asked[-1] :] if asked else messages
    return {
        "input": text_of(since[0]) if asked else None,
        "output": Output("", "", {"messages": since}).text,
        "messages": messages,
    }


def text_of(message: Message) -> str:
    content = message.get("content")
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if has(part, "text"))
    return content if isinstance(content, str) else ""


def sent(request: Any) -> list[Message]:
    """The messages of a request to OpenAI's or Anthropic's API, or a bare list of them."""
    request = parsed(request)
    if not isinstance(request, dict):
        return request if _are_messages(request) else []
    messages = request.get("messages", request.get("input"))
    if "model" in request and isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    if not _are_messages(messages):
        return []
    system = request.get("system") or request.get("instructions")
    return [*([{"role": "system", "content": system}] if system else []), *messages]


def received(reply: Any) -> list[Message]:
    """The messages of a reply from either API. Anything else is taken as what the model said."""
    match parsed(reply):
        case {"choices": [{"message": dict(message)}, *_]}:
            return [message]
        case {"role": _, "type": "message", "content": content}:
            return [{"role": "assistant", "content": content}]
        case {"role": _} as message:
            return [dict(message)]
        case {"output": list(items)} | list(items) if _are_messages(items):
            return items
    text = reply if reply is None or isinstance(reply, str) else orjson.dumps(reply).decode()
    return [{"role": "assistant", "content": text}] if text else []


def call(id: Any, name: Any, arguments: Any) -> dict[str, Any]:
    """A tool call in OpenAI's form."""
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def parsed(value: Any) -> Any:
    """The value, parsed if it is JSON inside a string, as logs often have it."""
    if isinstance(value, str) and value.startswith(("{", "[", '"')):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(value)
    return value


def _are_messages(items: Any) -> TypeGuard[list[Message]]:
    return isinstance(items, list) and all(has(i, "role") or has(i, "type") for i in items)
