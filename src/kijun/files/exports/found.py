"""What every export comes down to: outputs, grades on them, and a count of what was left out."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from kijun.files import columns
from kijun.files.options import ReadOptions
from kijun.files.values import plain, typed

# A tool's own columns must not pass for these by their name alone.
_RESERVED = {
    columns.key(spelling)
    for name in ("id", "case_id", "system", "trial", "time", "slices", "messages")
    for spelling in columns.spellings(name, ReadOptions())
}


@dataclass(frozen=True, slots=True)
class Grade:
    """A judge's verdict or a person's label. With neither a label nor a score, it is unanswered."""

    of: str  # the output's key in the export
    name: str  # the tool's name for what was graded: a metric, a scorer, a control
    rater: str
    label: str | None = None
    score: float | None = None
    reason: str | None = None
    person: bool = False
    named_criterion: bool = True  # false where `name` says who graded, but not what

    @property
    def answer(self) -> str | None:
        """Its label, or else its score as one."""
        return self.label or typed(self.score, self.name)


@dataclass
class Export:
    source: str
    tool: str
    outputs: dict[str, dict[str, Any]] = field(default_factory=dict)  # rows, by their key
    grades: list[Grade] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # by a plural phrase
    notes: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)

    def output(self, key: Any, row: Mapping[str, Any], extra: Any = None) -> str:
        """Add a row, with the user's own `extra` columns. Its `id` is `key` unless it has one."""
        name = self.text(key)
        if not name:
            raise ValueError("a record has no id")
        own = {"id": name} | {column: v for column, v in row.items() if v is not None}
        for column, value in extra.items() if isinstance(extra, dict) else ():
            taken = columns.key(column) in _RESERVED or column in own
            if own.get(column) != value:
                own[f"own_{column}" if taken else column] = value
        self.outputs[name] = own
        return name

    def grade(self, of: Any, name: Any, rater: Any, value: Any, reason: Any, **more: Any) -> None:
        """A number is a score, and any other value a label."""
        value = plain(value, self.source)
        number = isinstance(value, int | float) and not isinstance(value, bool)
        answer = {"score": float(value)} if number else {"label": self.text(value)}
        of, name, rater = (self.text(part) or "unnamed" for part in (of, name, rater))
        self.grades.append(Grade(of, name, rater, reason=self.text(reason), **answer | more))

    def text(self, value: Any) -> str | None:
        return (typed(value, self.source) or "").strip() or None


def has(item: Any, *keys: str) -> bool:
    return isinstance(item, dict) and all(key in item for key in keys)


def first(item: Mapping[str, Any], keys: Iterable[str]) -> Any:
    return next((item[key] for key in keys if item.get(key) not in (None, "")), None)
