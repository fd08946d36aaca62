"""A panel: a judge whose verdict is the majority of other judges'."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from kijun.core.judges.judge import Judge
from kijun.records.judges import JudgeConfig
from kijun.records.outputs import ANSWERS
from kijun.records.policy import family_of
from kijun.records.ratings import RaterKind

SERVED_BY = " + "  # between the models that answered one of a panel's tasks
_USUAL_TOKENS = (1000, 80)  # in and out, to compare prices before any call is made


@dataclass(frozen=True)
class Panel(Judge):
    """Its members answer one criterion, and each is shown what it would be shown alone."""

    members: tuple[Judge, ...] = field(kw_only=True)  # the cheapest first

    @classmethod
    def of(cls, name: str, config: JudgeConfig, members: Sequence[Judge]) -> Self:
        cheapest_first, first = tuple(sorted(members, key=call_cost)), members[0]
        return cls(name, config, first.criterion_name, first.criterion, members=cheapest_first)

    @property
    def voters(self) -> tuple[Judge, ...]:
        return self.members

    @property
    def kind(self) -> RaterKind:
        return "function"

    @cached_property
    def sees(self) -> tuple[str, ...]:
        columns = {column for member in self.members for column in member.sees}
        return tuple(sorted(columns, key=lambda column: (column in ANSWERS, column)))

    @cached_property
    def contract(self) -> dict[str, Any]:
        """All that decides each member's vote. The order of asking changes no verdict."""
        votes = {
            member.name: member.contract
            | member.config.model_dump(mode="json", include={"threshold", "review_band"})
            | {"pass_from": self.criterion.pass_from}
            | ({"code": member.function.files} if member.function else {})
            for member in self.members
        }
        return self._asked | {"panel": dict(sorted(votes.items()))}

    @property
    def model_name(self) -> str:
        """A model of the family that has the most members, which is the one that it may favour."""
        names = sorted(name for member in self.members if family_of(name := member.model_name))
        families = Counter(map(family_of, names))
        return max(names, key=lambda name: families[family_of(name)], default="")

    @property
    def awaits_model(self) -> bool:
        return any(member.awaits_model for member in self.members)

    def require(self, columns: Collection[str], source: str) -> None:
        for member in self.members:
            member.require(columns, source)

    def _needs(self, column: str) -> bool:
        return any(member._needs(column) for member in self.members)


def call_cost(judge: Judge, tokens: tuple[float, float] | None = None) -> float:
    """The cost of one call. Without a price, a function is free, and a model the dearest."""
    if judge.config.price:
        return judge.config.price.of(*tokens or _USUAL_TOKENS)
    return 0 if judge.function else math.inf
