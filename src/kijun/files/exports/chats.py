"""Conversations as logs hold them, turned into a row's `input`, `output` and `messages`."""

from contextlib import suppress
from typing import Any, TypeGuard

import orjson

from kijun.files.exports.found import has
from kijun.records.outputs import Output

Message = dict[str, Any]


def columns_of(messages: list[Message]) -> dict[str, Any]:
    """The input is the last thing that the user wrote, and the output the answer to it."""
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
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def parsed(value: Any) -> Any:
    """Logs often hold JSON inside a string."""
    if isinstance(value, str) and value.startswith(("{", "[", '"')):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(value)
    return value


def _are_messages(items: Any) -> TypeGuard[list[Message]]:
    return isinstance(items, list) and all(has(i, "role") or has(i, "type") for i in items)
