"""What all records share: strict parsing, and one way to hash content."""

import hashlib
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema

from kijun.records import json_text

Share = Annotated[float, Field(ge=0, le=1)]
Spelled = Annotated[str, WithJsonSchema({"type": ["string", "number"]})]  # 4 is read as "4"


class Strict(BaseModel):
    """A record that people write by hand, so an unknown key is a typo and is refused."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )


def canonical(content: Any) -> bytes:
    """The one JSON spelling of `content`. Locks and stores depend on it never changing."""
    return json_text.dumps(content, sort=True)


def digest(content: Any) -> str:
    return "sha256:" + hashlib.sha256(canonical(content)).hexdigest()


def digest_of_list(items: Iterable[Any]) -> str:
    """`digest(list(items))`, with one item in memory at a time."""
    whole = hashlib.sha256(b"[")
    for place, item in enumerate(items):
        whole.update(b"," + canonical(item) if place else canonical(item))
    whole.update(b"]")
    return "sha256:" + whole.hexdigest()


def short(content_digest: str) -> str:
    return content_digest.partition(":")[2][:12]
