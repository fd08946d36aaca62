"""What a system gave back, as the columns of an output."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Protocol

import orjson

from kijun.records.outputs import SYSTEM_ERROR

Columns = dict[str, Any]
Send = Callable[[Columns], Awaitable[Any]]

MAX_BYTES = 10_000_000
_ANSWERS = ("output", "messages")
# A system may add columns, such as the context that it retrieved, but not rewrite its own test.
_FIXED = ("id", "case_id", "system", "trial", "slices", "input", "reference", "expected_calls")


class Failed(Exception):
    """The system failed this one case. A broken set-up is a `KijunError`, and ends the run."""


class Stream(Protocol):
    async def read(self, n: int) -> bytes: ...


async def read_all(stream: Stream) -> bytes:
    body = bytearray()
    while chunk := await stream.read(2**16):
        body += chunk
        _require_size(body)
    return bytes(body)


def parse(body: bytes) -> Any:
    """A command's or an endpoint's reply: an object of columns, or else the answer as text."""
    with suppress(orjson.JSONDecodeError):
        if _has_columns(reply := orjson.loads(body)):
            return reply
    return body.decode(errors="replace").removesuffix("\n").removesuffix("\r")


def as_columns(reply: Any) -> Columns:
    try:
        written = orjson.dumps([[reply]], default=_plain, option=orjson.OPT_SERIALIZE_NUMPY)
    except orjson.JSONEncodeError as error:
        raise Failed(f"Its reply cannot be stored as JSON: {error}") from None
    _require_size(written)
    [[reply]] = orjson.loads(written)
    columns = reply if _has_columns(reply) else {"output": reply}
    if not isinstance(columns.get("messages") or [], list):
        raise Failed("Its messages are not a list.")
    kept = {n: value for n, value in columns.items() if value is not None and n not in _FIXED}
    if not _has_columns(kept):
        raise Failed("It returned nothing.")
    return kept


def _has_columns(reply: Any) -> bool:
    return isinstance(reply, dict) and any(name in reply for name in (*_ANSWERS, SYSTEM_ERROR))


def _plain(value: Any) -> Any:
    """Agents keep their SDK's message objects in their history."""
    return value.model_dump(mode="json", exclude_none=True)


def _require_size(body: bytes | bytearray) -> None:
    if len(body) > MAX_BYTES:
        raise Failed(f"Its reply is larger than {MAX_BYTES // 10**6} MB.")
