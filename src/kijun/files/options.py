"""How to read a user's table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

# A path, "-" for standard input, a pandas or Polars frame, or a list of dicts.
Source = Any
DateOrder = Literal["dmy", "mdy"]


@dataclass(frozen=True, slots=True)
class NamedRows:
    """A list of dicts that messages call by the name of the file that it came from."""

    name: str
    rows: Sequence[dict[str, Any]]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.rows)


@dataclass(frozen=True, slots=True)
class ReadOptions:
    columns: Mapping[str, str] = field(default_factory=dict)  # Kijun's name: the file's name
    where: Sequence[tuple[str, str]] = ()  # every column named must hold one of its values
    encoding: str = "utf-8"
    sheet: str | None = None
    date_order: DateOrder | None = None
    reversed: Sequence[str] = ()  # columns in which yes, true or 1 means fail
    not_reversed: Sequence[str] = ()  # columns that only look that way

    def __post_init__(self) -> None:
        """From Python, `where` may be a dict, and one column may stand for a list of them."""
        if isinstance(self.where, Mapping):
            object.__setattr__(self, "where", [(k, str(v)) for k, v in self.where.items()])
        for name in ("reversed", "not_reversed"):
            object.__setattr__(self, name, several(getattr(self, name)))


def several(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
