"""A check is a rule that an output must keep. A finding is one place where it does not."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

from pydantic import Field, model_validator

from kijun.i18n import tr
from kijun.records.base import Strict
from kijun.records.outputs import Output


class CheckEntry(Strict):
    """What every `[checks.NAME]` has."""

    alert: bool = Field(
        False,
        description="Compare with the baseline and only warn, instead of blocking on one failure.",
    )
    # Unset, these two are left out of a lock, so that earlier locks still match.
    max_drop: float | None = Field(
        None,
        gt=0,
        lt=1,
        exclude_if=lambda value: value is None,
        description="Allow failures, but a release must rule out this fall in the pass rate.",
    )
    min_pass_rate: float | None = Field(
        None,
        gt=0,
        lt=1,
        exclude_if=lambda value: value is None,
        description="Allow failures, but a release must show at least this pass rate.",
    )

    @model_validator(mode="after")
    def _gates_or_warns(self) -> Self:
        if self.alert and self.by_rate:
            raise ValueError(tr("an alert only warns: remove it, or max_drop and min_pass_rate"))
        return self

    @property
    def by_rate(self) -> bool:
        """Whether its pass rate decides, and not a single failure."""
        return bool(self.max_drop or self.min_pass_rate)

    @property
    def needs(self) -> tuple[str, ...]:
        """The columns without which a run cannot be checked."""
        return ()


@dataclass(frozen=True, slots=True)
class Finding:
    problem: str  # in Kijun's own words, which may repeat the config but never the output
    place: str  # "output, character 12", "output.items[2]", "step 3"
    quote: str | None = None  # the output's own text


# An output passes where this finds nothing. Callers may stop at the first finding.
Inspect = Callable[[Output], Iterable[Finding]]
