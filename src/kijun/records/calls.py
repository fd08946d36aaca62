"""A model call: what is asked, and how many calls may be made."""

from dataclasses import dataclass
from typing import Any

from kijun.records.base import Strict
from kijun.records.judges import Price
from kijun.records.ratings import Answer


class Example(Strict):
    """A worked case in a judge's prompt."""

    shown: dict[str, Any]  # the columns that the judge sees
    label: str
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Prompt:
    """What is sent to a model in one call."""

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
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None  # where the config has prices
    part_of: "Budget | None" = None  # which counts these calls too, and may refuse them

    def require(self) -> None:
        if self.limit is not None and self.calls >= self.limit:
            raise BudgetSpent

    def spend(self) -> None:
        self.require()
        if self.part_of:
            self.part_of.spend()
        self.calls += 1

    def count(self, answer: Answer, price: Price | None) -> None:
        self.input_tokens += answer.input_tokens
        self.output_tokens += answer.output_tokens
        if price:
            self.cost = (self.cost or 0) + price.of(answer.input_tokens, answer.output_tokens)
