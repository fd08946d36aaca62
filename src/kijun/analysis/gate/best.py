"""The candidate against the best baseline so far, since small drops add up over releases."""

from typing import Self

from kijun.analysis.gate.change import Change, differences
from kijun.analysis.gate.evidence import Best, Comparison
from kijun.render.report import Part

# The best of many baselines was partly lucky, so the test against it is a strict one.
FALSE_HOLDS = 0.005


class AgainstBest(Part):
    run: str
    change: Change
    below: bool  # shown to be more than the margin below it

    @classmethod
    def of(cls, best: Best, judges: int = 1) -> Self:
        below = chance_below(best.comparison, judges) == 1
        return cls(run=best.run, change=Change.of(best.comparison), below=below)


def chance_below(judge: Comparison, judges: int = 1) -> float:
    """The chance that the candidate is shown to be too far below, once every case is rated."""
    found = [case.difference(judge.score) for case in judge.cases]
    sample = differences(judge, found, lambda d: d.value)
    return sample.chance_shown_below(judge.limits.margin, FALSE_HOLDS / max(judges, 1))


def is_as_good(change: Change) -> bool:
    """Whether the candidate scored no lower. From a part of the cases, that must be shown."""
    difference = change.difference
    least = difference.value if change.rated == change.changed else difference.low
    return least is not None and least >= 0
