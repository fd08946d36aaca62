"""How to read a user's table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal, Protocol, Union, runtime_checkable

if TYPE_CHECKING:
    import polars as pl


@runtime_checkable
class PandasFrame(Protocol):
    """What Kijun uses of a pandas frame, so that it need not import pandas."""

    @property
    def index(self) -> Any: ...
    def notna(self) -> Any: ...
    def reset_index(self) -> Any: ...
    def astype(self, dtype: Any) -> Any: ...


# Where a table comes from. The path "-" is standard input.
Source = Union[
    str, Path, "OpenFile", "pl.DataFrame", "pl.LazyFrame", PandasFrame, Iterable[dict[str, Any]]
]
DateOrder = Literal["dmy", "mdy"]


@dataclass(frozen=True, slots=True)
class OpenFile:
    """A file that has been opened already, since a pipe can be opened only once."""

    name: str
    stream: IO[bytes]


@dataclass(frozen=True, slots=True)
class NamedRows:
    """Dicts that messages call by the name of the file that they came from."""

    name: str
    rows: Iterable[dict[str, Any]]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.rows)


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """The flags that say how to read a table, such as `--column` and `--where`."""

    columns: Mapping[str, str] = field(default_factory=dict)  # Kijun's name: the file's name
    where: Sequence[tuple[str, str]] = ()  # every column named must hold one of its values
    encoding: str = "utf-8"
    sheet: str | None = None
    date_order: DateOrder | None = None
    reversed: Sequence[str] = ()  # columns in which yes, true or 1 means fail
    not_reversed: Sequence[str] = ()  # columns that only look that way
    saved: Mapping[str, str] = field(default_factory=dict)  # as `columns`, where the file has them

    def __post_init__(self) -> None:
        """From Python, `where` may be a dict, and one column may stand for a list of them."""
        if isinstance(self.where, Mapping):
            object.__setattr__(self, "where", [(k, str(v)) for k, v in self.where.items()])
        for name in ("reversed", "not_reversed"):
            object.__setattr__(self, name, several(getattr(self, name)))


def several(names: str | Sequence[str]) -> Sequence[str]:
    """`names` as a list, where a caller gave a single name."""
    return [names] if isinstance(names, str) else names
