"""Source documents and tools' results, turned from JSON into something that people can read."""

import json
import re
from dataclasses import dataclass
from typing import Any

from kijun.i18n import tr

UNFOLDED = 400  # characters; a longer text starts folded

_BODIES = ("text", "content", "page_content", "body", "passage", "chunk", "snippet")
_TITLES = ("title", "name", "source", "filename", "url", "id")
_IMAGES = ("image", "image_url", "input_image")
_INLINE_IMAGE = re.compile(r"data:image/[\w.+-]{1,30};base64,[A-Za-z0-9+/=]+")
_ESCAPES = re.compile(r"(?<!\\)(?:\\u[0-9a-fA-F]{4})+")


@dataclass(frozen=True, slots=True)
class SourceDocument:
    title: str
    text: str
    details: tuple[tuple[str, str], ...] = ()  # its other fields, which the judge saw too

    @property
    def folded(self) -> bool:
        return len(self.text) > UNFOLDED


def documents(value: Any) -> tuple[SourceDocument, ...]:
    """The documents in a list of passages or of objects, or in its JSON. Anything else has none."""
    items = _parsed(value) if isinstance(value, str) else value
    if not (isinstance(items, list) and all(isinstance(item, str | dict) for item in items)):
        return ()
    return tuple(map(_document, items))


def tool_result(text: str) -> str:
    """A result with its JSON indented, its escapes decoded, and a mark in place of each image."""
    value = _parsed(text)
    if isinstance(value, list) and value and all(map(_is_block, value)):
        return "\n".join(
            tool_result(block["text"]) if isinstance(block, dict) else block for block in value
        )
    shown = _written(value) if isinstance(value, dict | list) else _decoded(text)
    return _INLINE_IMAGE.sub(_image_mark(), shown)


def _document(item: str | dict[str, Any]) -> SourceDocument:
    if isinstance(item, str):
        return SourceDocument("", _encodable(item))
    fields = dict(item)
    if isinstance(inner := fields.get("metadata"), dict) and not inner.keys() & fields.keys():
        fields |= fields.pop("metadata")
    title, body = (next((k for k in keys if fields.get(k)), "") for keys in (_TITLES, _BODIES))
    heading = _written(fields.pop(title)) if title else ""
    if not body:
        return SourceDocument(heading, _written(fields))
    text = _written(fields.pop(body))
    return SourceDocument(
        heading, text, tuple((_written(k), _written(v)) for k, v in fields.items())
    )


def _parsed(text: str) -> Any:
    """The value of a JSON text, or None. Unlike `json_text`, `json` keeps long integers."""
    try:
        return json.loads(text, object_hook=_without_image)
    except (ValueError, RecursionError):
        return None


def _without_image(part: dict[str, Any]) -> Any:
    is_image = part.get("type") in _IMAGES and part.keys() & {"source", "image_url", "data"}
    return _image_mark() if is_image else part


def _is_block(part: Any) -> bool:
    """Whether it is an image, or a block of plain text, in a message's content."""
    if isinstance(part, dict):
        return (
            part.keys() == {"type", "text"}
            and part["type"] in ("text", "input_text")
            and isinstance(part["text"], str)
        )
    return bool(part == _image_mark())


def _image_mark() -> str:
    return str(tr("[image]"))


def _written(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
    return _encodable(text)


def _decoded(text: str) -> str:
    return _encodable(_ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text))


def _encodable(text: str) -> str:
    """Half of a surrogate pair, as a cut result may end in, stays an escape."""
    return text.encode(errors="backslashreplace").decode()
