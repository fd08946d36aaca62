"""What every export comes down to: outputs with their conversations, and grades on them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from kijun.files import columns
from kijun.files.options import ReadOptions
from kijun.files.values import plain, typed
from kijun.i18n import tr
from kijun.records import json_text
from kijun.records.messages import UnknownForm, as_chat, holds_call, last_reply
from kijun.records.outputs import as_text

Message = dict[str, Any]  # of a conversation, in OpenAI's chat form
Keyed = tuple[str, dict[str, Any]]  # an output's key in the export, and its row

PARTS = "observation_ids"  # the column that names the parts whose scores are the whole trace's

_SYSTEM = ("system", "instructions", "system_instruction", "systemInstruction")
_ROLES = ("system", "developer", "user", "assistant", "model", "tool")
_ITEM = re.compile(r"human|ai|message|reasoning|tool_use|.+[_-]call(_output)?")  # with no role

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
    directed: bool = False  # the tool says which way is good, whatever `name` suggests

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
    of_traces: bool = False  # so each row stands by itself, under an id of its own
    more_pages: bool = False  # the file ends with a page of an API that says that more follow

    def output(self, key: Any, row: Mapping[str, Any], extra: Any = None) -> Keyed:
        """A row, with the user's own `extra` columns. Its `id` is `key` unless it has one."""
        name = self.text(key)
        if not name:
            raise ValueError(tr("a record has no id"))
        own = {"id": name} | {column: v for column, v in row.items() if v is not None}
        for column, value in extra.items() if isinstance(extra, dict) else ():
            taken = columns.key(column) in _RESERVED or column in own
            if own.get(column) != value:
                own[f"own_{column}" if taken else column] = value
        return name, own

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


def part_key(trace: str, part: Any) -> str:
    """What a grade is `of`, where it is on a part of a trace that the export does not hold."""
    return f"{trace}/{part}"


def required(item: Mapping[str, Any], keys: tuple[str, ...], *beside: str) -> Any:
    """The list under one of `keys`. It may be absent only where no unknown key has its place."""
    if (found := first(item, keys)) is None and item.keys() - {*keys, *beside}:
        raise KeyError(keys[0])
    return found or []


@lru_cache(1024)
def camel_case(name: str) -> str:
    start, *words = name.split("_")
    return start + "".join(map(str.capitalize, words))


@contextmanager
def naming(export: Export, id: str) -> Iterator[None]:
    """Say which record it is whose messages cannot be read."""
    try:
        yield
    except UnknownForm as unknown:
        place = tr("{source}, record {id}", source=export.source, id=id[:80])
        raise unknown.at(place) from None


def columns_of(chat: list[Message]) -> dict[str, Any]:
    """A conversation's columns. The input is the user's last message, and the output its answer."""
    asked = [at for at, message in enumerate(chat) if message["role"] == "user"]
    since = chat[asked[-1] :] if asked else chat
    return {
        "input": since[0]["content"] if asked else None,
        "output": last_reply(since),
        "messages": chat,
    }


def sent(request: Any, to_model: bool = False) -> list[Message]:
    """The messages of a request, or a bare list of them. Anything else has none.

    What went `to_model` must be understood. An application's own input may be any JSON.
    """
    request, system = parsed(request), None
    messages = request
    if isinstance(request, dict) and not _is_message(request):
        messages = first(request, ("messages", "contents", "input", "prompt"))
        system = first(request, _SYSTEM) or _configured_system(request)
        if "model" in request and isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
    if isinstance(system, dict):
        system = system.get("parts", system)
    chat = _chat(messages, request, to_model)
    return [*as_chat([{"role": "system", "content": system}]), *chat] if chat else []


def _configured_system(request: dict[str, Any]) -> Any:
    return first(config, _SYSTEM) if isinstance(config := request.get("config"), dict) else None


def received(reply: Any, from_model: bool = False) -> list[Message]:
    """The messages of a reply from any of the APIs. Anything else is taken as what was said."""
    messages: Any
    match given := parsed(reply):
        case {"choices": [{"message": dict(one)}, *_]} | {"output": {"message": dict(one)}}:
            return as_chat([{"role": "assistant"} | one])
        case {"generations": [[{"message": messages}, *_], *_]} | {
            "message": {"role": _} as messages
        }:
            pass
        case {"candidates": [{"content": dict(content)}, *_]} | {
            "content": {"parts": _} as content
        }:
            messages = {"role": "model"} | content
        case {"output": list(messages)} | {"messages": list(messages)}:
            pass
        case {"tool_calls": _} | {"toolCalls": _}:
            messages = {"role": "assistant"} | given
        case _:
            messages = given
    if (chat := _chat(messages, given, from_model)) is not None:
        return chat
    # JSON stays as it was written, unless its escapes hide what it says.
    readable = isinstance(reply, str) and not isinstance(given, str) and "\\u" not in reply
    text = reply if readable or reply is None else as_text(given)
    return [{"role": "assistant", "content": text}] if text else []


def _chat(messages: Any, whole: Any, of_model: bool) -> list[Message] | None:
    """`messages` in the chat form, or None where they are something else, such as JSON data."""
    match messages:
        case [list(batch)] if any(map(_is_message, batch)):  # LangChain sends a batch of one
            messages = batch
        case dict():
            messages = [messages]
    if isinstance(messages, list) and any(map(_is_message, messages)):
        try:
            return as_chat(messages)
        except UnknownForm:
            if of_model or holds_call(messages):
                raise
    elif of_model and isinstance(whole, dict | list) and (holds_call(whole) or _has_role(whole)):
        keys = ", ".join(whole if isinstance(whole, dict) else ["[...]"])[:80]
        raise UnknownForm(tr("they lie under unknown keys: {keys}", keys=keys))
    return None


def _is_message(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    spoken = "role" in item and (str(item["role"]).lower() in _ROLES or "content" in item)
    return spoken or "lc" in item or bool(_ITEM.fullmatch(str(item.get("type"))))


def _has_role(value: Any) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return (has(value, "role") and _is_message(value)) or any(map(_has_role, inner))


def parsed(value: Any) -> Any:
    """The value, parsed if it is JSON inside a string, as logs often have it."""
    if isinstance(value, str) and value.startswith(("{", "[", '"')):
        with suppress(json_text.NotJson):
            return json_text.loads(value)
    return value
