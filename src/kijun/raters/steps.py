"""The steps of an agent's run, as a step judge sees them."""

from collections.abc import Sequence
from typing import Any

from kijun.records.outputs import Output


def numbers(output: Output, which: str) -> list[int]:
    raise NotImplementedError


def view(output: Output, step: int, sees: Sequence[str]) -> dict[str, Any]:
    raise NotImplementedError
