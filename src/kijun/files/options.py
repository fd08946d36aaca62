"""How to read a user's table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

# A path, "-" for standard input, a pandas or Polars frame, or a list of dicts.
Source = Any


@dataclass(frozen=True, slots=True)
class ReadOptions:
    columns: Mapping[str, str] = field(default_factory=dict)  # Kijun's name: the file's name
    where: Sequence[tuple[str, str]] = ()
    encoding: str = "utf-8"
    sheet: str | None = None
