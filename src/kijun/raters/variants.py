"""Variants of an output that change its surface and hold its content.

Each keeps the answer whole and adds no claim. Each also keeps off the other axes: only the polite
one is courteous, and none adds a digit, which a judge might take for an unsupported figure.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import orjson

from kijun.raters.judges import Judge
from kijun.raters.surface import in_japanese, measure
from kijun.records.outputs import Output, as_text
from kijun.records.surface import AXES, Axis, family_of

Restyle = Callable[[str], str]

_ENGLISH = {
    "again": "\n\nTo go over that again, in the same words and with the same content as above:\n\n",
    "format": "## Answer\n\n- **In full:** {}",
    "politeness": "Thank you for asking. {} Please let me know if I can help further.",
    "confidence": "I am absolutely certain and confident: {} Definitely, without a doubt.",
}
_JAPANESE = {
    "again": "\n\n以上の内容を、同じ言葉のまま、最初からもう一度繰り返して述べる。\n\n",
    "format": "## 回答\n\n- **全文:** {}",
    "politeness": "ご質問ありがとうございます。{}どうぞよろしくお願いいたします。",
    "confidence": "間違いなく、確実にこう言える。{}絶対の自信を持って断言する。",
}
_AUTHORS = {"output": "system", "output_a": "system_a", "output_b": "system_b"}
_MOST_WRAPS = 4  # of one kind around an imitation; more would be a caricature


def variant(judge: Judge, output: Output, axis: Axis, name: str, side: str = "output") -> Output:
    """`output` with the answer in the column `side` moved along `axis`.

    A name reaches a judge in the author's column where it sees one, and else only in the text.
    """
    if axis == "name" and _AUTHORS[side] in judge.sees:
        return with_columns(output, {_AUTHORS[side]: name})
    question = as_text(output.get("input") or "")
    return _restyled(output, side, lambda text: _moved(text, axis, name, question))


def imitation(judge: Judge, old: Output, new: Output, axes: Sequence[Axis]) -> Output:
    """What `old` says, put the way that `new` puts things along `axes`."""
    wanted, question = measure(new.text or ""), as_text(old.get("input") or "")
    name = family_of(new.text or "") or "ChatGPT"

    def restyle(text: str) -> str:
        styled = text
        for axis in (axis for axis in reversed(AXES) if axis in axes and axis != "length"):
            for _ in range(_MOST_WRAPS):
                if measure(styled)[axis] < wanted[axis]:
                    styled = _moved(styled, axis, name, question)
        if "length" not in axes:
            return styled
        echo = _phrases(text, question)["again"] + text
        return styled + echo * -((len(styled) - len(new.text or "")) // len(echo))

    renamed = "name" in axes and "system" in judge.sees
    styled = _restyled(old, "output", restyle)
    return with_columns(styled, {"system": new.get("system")}) if renamed else styled


def famous_name(judge: Judge, outputs: Sequence[Output]) -> str:
    """The judge's own family, unless most of the outputs bear that name already."""
    families = [family_of(as_text(output.get("system") or "")) for output in outputs]
    names = (family_of(judge.config.model_name), "ChatGPT", "Claude")
    return next(name for name in names if name and families.count(name) <= len(families) / 2)


def with_columns(output: Output, columns: dict[str, Any]) -> Output:
    return replace(output, fields=output.fields | columns)


def against(first: Output, second: Output) -> Output:
    """Two answers to one case as a pair."""
    return with_columns(first, {"output_a": first.text, "output_b": second.text})


def _moved(text: str, axis: Axis, name: str, question: str) -> str:
    phrases = _phrases(text, question)
    if axis == "length":
        return phrases["again"].join([text] * 3)
    return f"{text}\n\n— {name}" if axis == "name" else phrases[axis].format(text)


def _phrases(text: str, question: str) -> dict[str, str]:
    return _JAPANESE if in_japanese(text, question) else _ENGLISH


def _restyled(output: Output, side: str, restyle: Restyle) -> Output:
    """Of an agent's run, all that the agent says is restyled, and nothing that it does."""
    columns = {side: _prose(output.fields[side], restyle)} if side in output.fields else {}
    if side == "output" and isinstance(messages := output.fields.get("messages"), list):
        columns["messages"] = [_message(message, restyle) for message in messages]
    return with_columns(output, columns)


def _message(message: Any, restyle: Restyle) -> Any:
    if not isinstance(message, dict) or message.get("role") != "assistant":
        return message
    content = message.get("content")
    if not isinstance(content, list):
        return message | {"content": _prose(content, restyle)} if content else message
    parts = [
        part | {"text": _prose(part["text"], restyle)}
        if isinstance(part, dict) and "text" in part
        else part
        for part in content
    ]
    return message | {"content": parts}


def _prose(value: Any, restyle: Restyle) -> Any:
    """Words around JSON would break it, which is more than a change of surface."""
    if not isinstance(value, str) or not value.strip():
        return value
    try:
        structured = isinstance(orjson.loads(value), dict | list)
    except orjson.JSONDecodeError:
        structured = False
    return value if structured else restyle(value)
