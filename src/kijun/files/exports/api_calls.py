"""Recorded calls to a model's API: a `request` and a `response` for each.

The calls of one conversation make one output. Only bodies are read, since headers may hold a key.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from kijun.files.exports import common
from kijun.files.exports.common import Export, Keyed, first, has
from kijun.i18n import tr_later

TOOL = tr_later("recorded API calls")
_TOKENS = {
    "input_tokens": ("input_tokens", "prompt_tokens"),
    "output_tokens": ("output_tokens", "completion_tokens"),
}


@dataclass(frozen=True, slots=True)
class _Conversation:
    asked: list[common.Message]
    replies: list[common.Message]
    model: Any
    tokens: Counter[str]
    whole: bool = True  # false where it goes on from a response that the file lacks


def recognises(item: Any) -> bool:
    return has(item, "request", "response") and has(_body(item["request"]), "model")


def read(items: Iterable[Any], export: Export) -> Iterator[Keyed]:
    calls: dict[Any, _Conversation] = {}  # by the response's id, or else by position
    continued, latest = set(), None
    for number, item in enumerate(items, 1):
        request, reply = _body(item["request"]), _body(item["response"])
        if not isinstance(reply, dict) or reply.get("error"):
            export.left_out[tr_later("calls that failed or were streamed")] += 1
            continue
        with common.naming(export, str(number)):
            asked, replies = common.sent(request, True), common.received(reply, True)
        if not asked:
            export.left_out[tr_later("calls that hold no messages")] += 1
            continue
        before = request.get("previous_response_id")
        if before in calls:
            opening = [m for m in asked if m["role"] == "system"]  # instructions are sent anew
            earlier = [m for m in calls[before].asked if m not in opening] + calls[before].replies
            asked = opening + earlier + [m for m in asked if m not in opening]
        elif not before and latest and _goes_on(asked, calls[latest].asked):
            before = latest
        usage = reply.get("usage") or {}
        tokens = Counter({name: first(usage, keys) or 0 for name, keys in _TOKENS.items()})
        tokens += calls[before].tokens if before in calls else Counter()
        whole = calls[before].whole if before in calls else not before
        continued.add(before)
        latest = reply["id"] if reply.get("id") and reply["id"] not in calls else number
        calls[latest] = _Conversation(asked, replies, reply.get("model"), tokens, whole)
    ended = (call for id, call in calls.items() if id not in continued)
    for number, call in enumerate(ended, 1):
        row = common.columns_of(call.asked + call.replies) | {"system": call.model, **call.tokens}
        yield export.output(number, row if call.whole else row | {"messages": None})


def _goes_on(asked: list[common.Message], before: list[common.Message]) -> bool:
    return len(asked) > len(before) and asked[: len(before)] == before


def _body(part: Any) -> Any:
    return common.parsed(part["body"]) if has(part, "body") else part
