"""A model call: what is asked, and how many calls may be made."""

from dataclasses import dataclass
from typing import Any

from kijun.records.base import Strict


class Example(Strict):
    """A worked case in a judge's prompt."""

    shown: dict[str, Any]  # the columns that the judge sees
    label: str
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Prompt:
    system: str  # the same for every call of one judge, so that providers' prefix caches apply
    user: str
    schema: dict[str, Any]  # of the reply


class BudgetSpent(Exception):
    """The next call would exceed `--max-calls`."""


@dataclass(slots=True)
class Budget:
    """Counts calls, retries included, and refuses the one past the limit."""

    limit: int | None = None
    calls: int = 0

    def require(self) -> None:
        if self.limit is not None and self.calls >= self.limit:
            raise BudgetSpent

    def spend(self) -> None:
        self.require()
        self.calls += 1
