"""A check is a rule that an output must keep. A finding is one place where it does not."""

# not translated: the keys' descriptions feed only the English reference and schema

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from pydantic import Field

from kijun.records.base import Strict
from kijun.records.outputs import Output


class CheckEntry(Strict):
    """What every `[checks.NAME]` has."""

    alert: bool = Field(
        False,
        description="Compare with the baseline and only warn, instead of blocking on one failure.",
    )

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
