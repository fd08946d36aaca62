"""The one reader of messages, whichever API or framework wrote them.

OpenAI's chat and Responses, Anthropic, Bedrock, Gemini, LangChain, Vercel, OpenTelemetry, MCP and
Inspect differ in where they put things and hardly in what a name means, so one reader takes them
all, mixed or not. It passes over media and bookkeeping, and refuses what else it does not know.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.records import json_text
from kijun.records.trajectories import Event, Reasoning, ToolCall, ToolResult, Utterance

EMPTY = tr("The arguments are empty")
_NOT_AN_OBJECT = tr("The arguments are not a JSON object")

# Keys and types are compared in lower case without `_` or `-`, so `toolUse` is `tool_use`.
_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "bot"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_IDS = ("callid", "toolcallid", "tooluseid", "id")
_CALLS = ("toolcalls", "invalidtoolcalls", "functioncall", "toolinvocations")
_ARGUMENTS = ("input", "args", "parameters", "action", "operation", "queries", "code")
_RESULTS = ("output", "result", "response", "content")
_BOOKKEEPING = {
    *_IDS,
    *("type", "role", "name", "toolname", "status", "state", "index", "model", "timestamp"),
    *("createdat", "finishreason", "stopreason", "usage", "usagemetadata", "metadata", "meta"),
    *("responsemetadata", "providermetadata", "provideroptions", "cachecontrol", "annotations"),
    *("thoughtsignature", "signature", "encryptedcontent", "serverlabel", "source", "caller"),
    *("videometadata", "partmetadata", "mediaresolution", "toolcallchunks", "jsonrpc", "sender"),
}
_NO_WORDS = re.compile(  # media, and marks between the parts that say something
    r"(input|output)?(image|audio|video|file|document)(url|data)?|inlinedata|blob|uri|data.*"
    r"|resource(link)?|source(url|document)?|searchresult|containerupload|redacted.+|compaction"
    r"|cachepoint|stepstart|mcplisttools|(mcp|tool)approval.+"
)
_NAMES_A_CALL = re.compile(r"(tool|function)(call|use|invocation)")
_ERROR = re.compile(
    r"""\s*(?:
        (?i: error \s* (?: [:：!(\[-] | \d{3}\b | $ ) | error\ (?: \w+ing | in | while | code )\b )
      | [\w.]{0,80} (?: Error | Exception ) [:(]
      | Traceback\ \( | An\ error\ occurred | <tool_use_error> | エラー (?: [:：\s] | が発生 | $ )
    )""",
    re.VERBOSE,
)


class UnknownForm(Exception):
    """Messages hold something that the reader does not understand. Its text names that."""

    def __init__(self, what: str) -> None:
        super().__init__(what)
        self.what = what

    def at(self, place: str) -> KijunError:
        return KijunError(
            tr("{place} has messages that Kijun cannot read: {what}.", place=place, what=self.what),
            tr(
                "Give a list of messages as OpenAI, Anthropic, Bedrock, Gemini, LangChain, Vercel, "
                "OpenTelemetry or MCP writes them."
            ),
        )


class _Fields(dict[str, Any]):
    """An object's values that are not null, under keys that ignore the style of spelling."""

    def __init__(self, given: dict[str, Any]) -> None:
        super().__init__({_bare(key): value for key, value in given.items() if value is not None})
        self.given = given

    def first(self, keys: Iterable[str]) -> Any:
        return next((self[key] for key in keys if key in self), None)

    def others(self, *read: str) -> Iterator[tuple[str, Any]]:
        """The keys, as typed, that hold something and are neither `read` nor bookkeeping."""
        for key, value in self.given.items():
            known = _bare(key) in _BOOKKEEPING or _bare(key) in read
            if value and not known and isinstance(value, str | list | dict):
                yield key, value

    def require_only(self, *read: str) -> None:
        if other := next(self.others(*read), None):
            raise _unknown_key(other[0])


def events_of(messages: Any) -> list[Event]:
    """What happened in a list of messages, in order. It raises `UnknownForm`."""
    if not isinstance(messages, list):
        raise UnknownForm(tr("they are not a list"))
    events = [event for item in messages for event in _item(item)]
    roles = {event.role for event in events if isinstance(event, Utterance)}
    if "assistant" not in roles and (unknown := roles - {"system", "user"}):
        raise UnknownForm(tr("the role {role!r} is unknown", role=min(unknown)[:80]))
    return events


def last_reply(messages: Any) -> str | None:
    """The last thing that the assistant said, if it can be read."""
    with suppress(UnknownForm):
        for item in reversed(messages if isinstance(messages, list) else []):
            said = (event for event in _item(item) if isinstance(event, Utterance))
            if reply := "".join(event.text for event in said if event.role == "assistant"):
                return reply
    return None


def turns_of(messages: Any) -> Iterator[tuple[str | None, list[Event]]]:
    """Each message's role, if it names one, and its events, for as long as they can be read."""
    with suppress(UnknownForm):
        for item in messages if isinstance(messages, list) else []:
            events = list(_item(item))
            named = item.get("role") or item.get("type") if isinstance(item, dict) else None
            said = (event.role for event in events if isinstance(event, Utterance))
            yield next(said, _ROLES.get(str(named))), events


def as_chat(messages: Iterable[Any]) -> list[dict[str, Any]]:
    """Messages of any form in OpenAI's chat form, without their media."""
    chat: list[dict[str, Any]] = []
    for item in messages:
        message: dict[str, Any] = {}
        for event in _item(item):
            if isinstance(event, ToolResult):
                message = {"role": "tool", "tool_call_id": event.id, "content": event.text}
                chat.append(message | ({"is_error": True} if event.error else {}))
                continue
            role = event.role if isinstance(event, Utterance) else "assistant"
            after_call = "tool_calls" in message and not isinstance(event, ToolCall)
            if message.get("role") != role or after_call:
                chat.append(message := {"role": role})
            if isinstance(event, ToolCall):
                arguments = "" if event.fault is EMPTY else event.arguments
                function = {"name": event.tool, "arguments": arguments}
                made = {"id": event.id, "type": "function", "function": function}
                message.setdefault("tool_calls", []).append(made)
            else:
                key = "content" if isinstance(event, Utterance) else "reasoning"
                gap = "" if (role, key) == ("assistant", "content") else "\n"
                message[key] = message[key] + gap + event.text if key in message else event.text
    return chat


def read_call(entry: dict[str, Any]) -> ToolCall:
    """One tool call, in any of the forms."""
    return _call(_Fields(entry))


def holds_call(value: Any, key: str = "") -> bool:
    """Whether something that looks like a tool call lies anywhere in a value."""
    if not value or not isinstance(value, list | dict):
        return False
    if _NAMES_A_CALL.search(_bare(key)):
        return True
    if isinstance(value, list):
        return any(map(holds_call, value))
    keys = set(map(_bare, value))
    named = keys & {"name", "toolname", "tool"} and keys & {"arguments", "args", "input"}
    return bool(named) or any(holds_call(inner, name) for name, inner in value.items())


def _item(item: Any) -> Iterator[Event]:
    """A message, or something that stands beside messages, as a call does in Responses."""
    match item:
        case [str(role), content] if _bare(role) in _ROLES:  # LangChain's pair
            item = {"role": role, "content": content}
        case {"lc": _, "id": [*_, str(kind)], "kwargs": dict(inner)}:
            item = inner | {"type": kind}
        case {"type": str(kind), "data": dict(inner)} if _bare(kind) in _ROLES:
            item = inner | {"type": kind}
    if not isinstance(item, dict):
        raise UnknownForm(tr("a message is not an object"))
    fields = _Fields(item)
    kind = _bare(str(fields.get("type"))).removesuffix("chunk").removesuffix("message")
    if "jsonrpc" in fields:
        yield from _remote_call(fields)
    elif isinstance(speaker := fields.get("role", _ROLES.get(kind)), str):
        yield from _message(fields, _ROLES.get(_bare(speaker), speaker))
    elif "type" not in fields or kind in ("", "text"):
        keys = ", ".join(map(str, item))[:80]
        raise UnknownForm(tr("a message has no role, only the keys {keys}", keys=keys))
    else:
        yield from _part(item, "assistant")


def _remote_call(fields: _Fields) -> Iterator[Event]:
    """MCP's JSON-RPC. Its other methods, such as `tools/list`, are no part of a run."""
    if not isinstance(fields.get("method", ""), str):
        raise _unknown_key("method")
    if fields.get("method") == "tools/call" and isinstance(fields.get("params"), dict):
        yield read_call(fields["params"] | {"id": fields.get("id")})
    elif fields.get("method") == "tools/call":
        fields.require_only("method")
    elif "error" in fields:
        yield _result(fields)
    elif "method" not in fields:
        fields.require_only("result")
        if isinstance(result := fields.get("result"), dict) and "content" in result:
            yield _result(_Fields(result | {"id": fields.get("id")}))


def _message(message: _Fields, role: str) -> Iterator[Event]:
    content = message.get("parts") or message.get("content") or message.first(("refusal", "text"))
    parts = content if isinstance(content, list) else [content]
    if role == "tool" and not any(map(_is_result, parts)):
        yield _result(_Fields(message.given | {"content": content}) if content else message)
        return
    read = ("parts", "content", "refusal", "text", "reasoning", "reasoningcontent", "audio")
    has_content = any(_bare(key) in ("content", "parts") for key in message.given)
    for key, value in message.others(*read, *_CALLS, "additionalkwargs"):
        if not has_content or holds_call(value, key):
            raise _unknown_key(key)
    if thought := _text(message.get("reasoningcontent") or message.get("reasoning")):
        yield Reasoning(thought)
    events = [event for part in parts for event in _part(part, role)]
    yield from events
    # LangChain and Vercel list again the calls that the content holds.
    seen = {event.id for event in events if isinstance(event, ToolCall)} - {""}
    for entry in _listed_calls(message):
        if not isinstance(entry, dict):
            raise UnknownForm(tr("a tool call is not an object"))
        if _id(fields := _Fields(entry)) not in seen:
            yield from _call_and_result(fields)


def _listed_calls(message: _Fields) -> list[Any]:
    lists = [message[key] for key in _CALLS if message.get(key)]
    if not lists and isinstance(raw := message.get("additionalkwargs"), dict):
        return _listed_calls(_Fields(raw))
    return [entry for given in lists for entry in (given if isinstance(given, list) else [given])]


def _is_result(part: Any) -> bool:
    kinds = [str(part.get("type")), *part] if isinstance(part, dict) else []
    return any(_names_a_result(_bare(kind)) for kind in kinds)


def _names_a_result(kind: str) -> bool:
    endings = ("calloutput", "callresponse", "toolresult", "functionresponse", "executionresult")
    return kind.endswith(endings)


def _part(part: Any, role: str) -> Iterator[Event]:
    """A block of a message's content."""
    if not isinstance(part, dict):
        if holds_call(part):
            raise UnknownForm(tr("a tool call is not an object"))
        if part:
            yield Utterance(role, _text(part))
        return
    fields = _Fields(part)
    if "type" in fields:
        yield from _typed(str(fields["type"]), fields, role)
        return
    for key, value in fields.others():  # Bedrock and Gemini name the type by the key
        inner = value if isinstance(value, dict) else {"text": value}
        kind = "reasoning" if fields.get("thought") and _bare(key) == "text" else key
        yield from _typed(kind, _Fields(inner), role)


def _typed(type: str, part: _Fields, role: str) -> Iterator[Event]:
    kind = _bare(type)
    if kind in ("text", "inputtext", "outputtext", "refusal", "citationscontent", "guardcontent"):
        if text := _words(part, ("text", "content", "refusal")):
            yield Utterance(role, text)
    elif kind in ("thinking", "reasoning", "reasoningcontent"):
        keys = ("thinking", "text", "reasoning", "reasoningtext", "content", "summary")
        if not (part.get("redacted") or "redactedcontent" in part) and (text := _words(part, keys)):
            yield Reasoning(text)
    elif _names_a_result(kind):
        yield _result(part)
    elif kind in ("toolcall", "functioncall", "tooluse", "toolinvocation", "dynamictool"):
        yield from _call_and_result(part)
    elif type.startswith("tool-") and "toolcallid" in part:  # Vercel puts the name in the type
        yield from _call_and_result(part, type.removeprefix("tool-"))
    elif kind.endswith(("call", "tooluse", "executablecode")):  # a built-in tool has no other name
        named = kind.endswith(("toolcall", "tooluse", "mcpcall"))
        yield from _call_and_result(part, None if named else type.removesuffix("_call"))
    elif not _NO_WORDS.fullmatch(kind):
        raise UnknownForm(tr("the part {type!r} is unknown", type=type[:80]))


def _words(part: _Fields, keys: tuple[str, ...]) -> str:
    words = next((part[key] for key in keys if part.get(key)), None)
    if words is None:
        part.require_only("citations", "logprobs")
    if isinstance(words, dict):
        return _words(_Fields(words), (*keys, "value"))
    return _text(words)


def _call_and_result(entry: _Fields, name: str | None = None) -> Iterator[Event]:
    """A call, and its result where the provider ran the tool itself."""
    if isinstance(inner := entry.get("toolinvocation"), dict):
        entry = _Fields(inner)
    yield _call(entry, name)
    if "output" in entry or "result" in entry or entry.get("error") or entry.get("errortext"):
        yield _result(entry)


def _call(entry: _Fields, name: Any = None) -> ToolCall:
    id, inner = _id(entry), entry.first(("function", "custom"))
    if isinstance(inner, dict):
        entry = _Fields(inner)
    name = entry.first(("name", "toolname", "tool", "function")) or name
    if not isinstance(name, str) and entry.get("name") != "":
        keys = ", ".join(map(str, entry.given))[:80]
        raise UnknownForm(tr("a tool call has no name, only the keys {keys}", keys=keys))
    made = ToolCall((name or "").strip().removeprefix("functions."), entry.get("arguments"), id=id)
    if key := "arguments" not in entry and next((k for k in _ARGUMENTS if k in entry), None):
        free_text = key != "args" and not isinstance(entry[key], dict)  # as custom tools take
        made.arguments = {key: entry[key]} if free_text else entry[key]
    if made.arguments is None:
        entry.require_only("tool", "function", "error", "errortext", "results", "output", "result")
    # Arguments are an object, or JSON that a model may have got wrong.
    if made.arguments is None or (isinstance(made.arguments, str) and not made.arguments.strip()):
        made.arguments, made.fault = {}, EMPTY
    elif not isinstance(made.arguments, dict):
        parsed = _object(made.arguments) if isinstance(made.arguments, str) else None
        made.arguments = _json(made.arguments) if parsed is None else parsed
        made.fault = _NOT_AN_OBJECT if parsed is None else None
    return made


def _result(entry: _Fields) -> ToolResult:
    error, content = entry.get("error") or entry.get("errortext"), entry.first(_RESULTS)
    if content is None and not error:
        entry.require_only("outcome")
    match content:
        case {"type": str(kind), "value": value}:  # Vercel's
            content, error = value, error or kind.startswith("error")
        case [{"json": value}]:  # Bedrock's
            content = value
    text = _text(error if content in (None, "") else content)
    marked = error or entry.get("iserror") or entry.get("status") in ("failed", "error")
    return ToolResult(text, bool(marked) or _is_error(text), id=_id(entry))


def _is_error(text: str) -> bool:
    """Whether a result reads as an error. OpenAI's formats have no mark for a failed call."""
    if _ERROR.match(text):
        return True
    body = _Fields((_object(text) if 'rror"' in text or "error_code" in text else None) or {})
    marked = body.get("error") or body.get("errorcode") or body.get("iserror")
    return bool(marked) or body.get("status") == "error"


def _id(entry: _Fields) -> str:
    id = entry.first(_IDS)
    return "" if id is None else str(id)


def _object(text: str) -> dict[str, Any] | None:
    try:
        parsed = json_text.loads(text)
        json_text.dumps([[[[parsed]]]], own=True)  # a report will nest it this much deeper
    except (json_text.NotJson, json_text.Unwritable):
        return None
    return parsed if isinstance(parsed, dict) else None


def _text(content: Any) -> str:
    if isinstance(content, list) and all(isinstance(p, dict) and "text" in p for p in content):
        return "\n".join(_json(part["text"]) for part in content)
    return "" if content is None else _json(content)


def _json(value: Any) -> str:
    return value if isinstance(value, str) else json_text.dumps(value, own=True).decode()


def _unknown_key(key: str) -> UnknownForm:
    return UnknownForm(tr("the key {key!r} is unknown", key=key[:80]))


@lru_cache(4096)
def _bare(name: str) -> str:
    return name.replace("_", "").replace("-", "").lower()
