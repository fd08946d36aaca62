"""An output is what the system produced for a case. A run is a named, fixed list of outputs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Self

from kijun.records import json_text
from kijun.records.base import digest
from kijun.records.messages import last_reply

SLICE = "slice:"  # prefixes a slice's column in a frame of outputs, apart from Kijun's own
SYSTEM_ERROR = "system_error"  # the column that says why the system gave no answer
# not translated: it is stored as a rating's reason, and shown to judges
NO_ANSWER = "The system gave no answer."
HISTORY = "history"  # the column that holds a conversation's earlier turns
ANSWERS = ("output", "output_a", "output_b")
CONTENT_ID = re.compile(r"\b[oc][0-9a-f]{12}\b")  # an output's or a case's, made from its texts

# "added" runs are the user's. The rest are Kijun's copies of what a command was given.
Role = Literal["added", "file", "anchors", "baseline", "production"]
NAMED_BY_USER = ("added", "production")


@dataclass(frozen=True, slots=True)
class Output:
    id: str
    case_id: str
    fields: dict[str, Any]  # every other column as given: input, output, messages, system, ...
    slices: dict[str, str] = field(default_factory=dict)  # the `slices` object, as text
    key: int = 0  # its row in the store, once stored

    @classmethod
    def from_row(cls, row: dict[str, Any]) -> Self:
        given = dict(row)
        id, case_id, slices = given.pop("id"), given.pop("case_id"), given.pop("slices", {})
        return cls(id, case_id, given, slices)

    @property
    def row(self) -> dict[str, Any]:
        """The output as a line of an outputs file."""
        slices = {"slices": self.slices} if self.slices else {}
        return {"id": self.id, "case_id": self.case_id, **self.fields, **slices}

    @property
    def digest(self) -> str:
        return digest(self.row)

    @property
    def text(self) -> str | None:
        """The answer: `output`, or else the last thing that the assistant said in `messages`."""
        answer = self.fields.get("output")
        if answer is None:
            return last_reply(self.fields.get("messages"))
        return as_text(answer)

    @property
    def trial(self) -> int | None:
        return number if isinstance(number := self.fields.get("trial"), int) else None

    def get(self, column: str) -> Any:
        """Any column's value, or None. A slice counts as a column."""
        if column in ("id", "case_id"):
            return getattr(self, column)
        if column == "output" and self.fields.get(column) is None:
            return self.text
        return self.fields.get(column, self.slices.get(column))

    def has(self, column: str) -> bool:
        """Whether the column holds anything but blanks."""
        value = self.get(column)
        return value is not None and as_text(value).strip('[]{}", \t\r\n\u3000') not in ("", "null")

    @property
    def question(self) -> str:
        """Its input as text, to show beside it. Empty if it has none."""
        return as_text(self.get("input")) if self.has("input") else ""

    def sliced(self, columns: Iterable[str]) -> dict[str, str]:
        """Its slices, with the plain `columns` that the config names as slices."""
        named = {name: self.fields.get(name) for name in columns}
        return self.slices | {name: as_text(v) for name, v in named.items() if v not in (None, "")}


@dataclass(frozen=True, slots=True)
class Run:
    name: str
    role: Role = "added"
    product_version: str | None = None
    dataset_version: str | None = None  # by default, a digest of the cases
    settings: dict[str, Any] = field(default_factory=dict)  # how the outputs were generated
    sampling: dict[str, Any] = field(default_factory=dict)  # how they were drawn, if they were
    # The store fills in the rest.
    key: int = 0
    digest: str = ""
    size: int = 0
    columns: tuple[str, ...] = ()  # those that at least one output has
    created: datetime | None = None

    @property
    def title(self) -> str:
        """Its name, without the digest that ends the name of a copy."""
        return self.name if self.role in NAMED_BY_USER else self.name.rpartition("@")[0]

    @property
    def seed(self) -> int:
        """For random draws from it, so that every command draws the same."""
        return int(self.digest[-8:], 16)


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON that keeps Japanese readable."""
    return value if isinstance(value, str) else json_text.dumps(value, own=True).decode()


def outputs_digest(outputs: Iterable[Output]) -> str:
    """A digest of these outputs in any order, by which a decision names its baseline."""
    return digest(sorted(output.digest for output in outputs))
