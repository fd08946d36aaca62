"""Recorded calls to OpenAI's or Anthropic's API: a `request` and a `response` for each.

The calls of one conversation make one output. Only bodies are read, since headers may hold a key.
"""

from typing import Any

from kijun.files.exports import common
from kijun.files.exports.common import Export, has
from kijun.i18n import tr_later

TOOL = tr_later("recorded API calls")


def recognises(item: Any) -> bool:
    return has(item, "request", "response") and has(_body(item["request"]), "model")


def read(items: list[Any], export: Export) -> None:
    conversations: list[tuple[list[common.Message], Any]] = []
    before: list[common.Message] = []
    for item in items:
        request, reply = _body(item["request"]), _body(item["response"])
        messages = common.sent(request)
        if not messages or not isinstance(reply, dict) or reply.get("error"):
            export.left_out[tr_later("calls that failed or were streamed")] += 1
            continue
        if before and len(messages) > len(before) and messages[: len(before)] == before:
            conversations.pop()
        conversations.append((messages + common.received(reply), reply.get("model")))
        before = messages
    for number, (messages, model) in enumerate(conversations, 1):
        export.output(number, common.columns_of(messages) | {"system": model})


def _body(part: Any) -> Any:
    return common.parsed(part["body"]) if has(part, "body") else part
