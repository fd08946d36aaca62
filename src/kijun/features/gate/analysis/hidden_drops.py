"""Drops that the overall comparison hides: in a slice, in new cases, or over several releases."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Self

from kijun.features.gate.analysis.cases import Difference, fell_and_rose
from kijun.features.gate.analysis.change import Pick, ScoreChange, differences
from kijun.features.gate.analysis.evidence import Best, Comparison, SliceCases
from kijun.render.report import Part
from kijun.stats.estimate import Estimate

SLICE_FALSE_HOLDS = 0.02  # of harmless releases, over all judges and slices together
# The best of many baselines was partly lucky, so the test against it is a strict one.
BEST_FALSE_HOLDS = 0.005
_FEWEST_CHANGED = 6  # fewer cases cannot show a drop at that level, even if all of them fall
_MOST_VALUES = 30  # of one slice that are shown: the largest, and any that holds the release


class SliceChange(Part):
    """How the score changed within one slice."""

    slice: str
    value: str
    cases: int
    fell: int
    rose: int
    difference: Estimate
    dropped: bool  # shown to have dropped by more than the margin
    open_matter: bool  # not shown, but the cases with no verdict could show it

    @property
    def title(self) -> str:
        return f"{self.slice} = {self.value}"

    @property
    def holds(self) -> bool:
        return self.dropped or self.open_matter


def slice_changes(judge: Comparison, judges: int = 1) -> list[SliceChange]:
    """The change in each slice, with those that hold the release first.

    So many `judges` share the chance of a false hold.
    """
    level, shown, changes = _level(judge, judges), Counter[str](), []
    for group, part in _parts(judge):
        found = part.case_differences()
        dropped = _chance_dropped(part, found, lambda d: d.value, level) == 1
        open_matter = (
            not dropped
            and any(d.open for d in found)
            and _chance_dropped(part, found, lambda d: d.low, level) == 1
        )
        shown[group.slice] += 1
        if shown[group.slice] > _MOST_VALUES and not (dropped or open_matter):
            continue
        fell, rose = fell_and_rose(found)
        difference = Estimate(0, 0, 0, group.cases)
        if found or part.unseen:
            difference = differences(part, found).estimate()
        changes.append(
            SliceChange(
                slice=group.slice,
                value=group.value,
                cases=group.cases,
                fell=fell,
                rose=rose,
                difference=difference,
                dropped=dropped,
                open_matter=open_matter,
            )
        )
    return sorted(changes, key=lambda change: (not change.holds, change.slice))


def may_hide_a_drop(judge: Comparison) -> bool:
    """Whether rating the remaining cases could leave a slice shown to have dropped."""
    level = _level(judge, judges=1)
    return any(
        _chance_dropped(part, part.case_differences(), lambda d: d.low, level) > 0
        for _, part in _parts(judge)
        if part.unseen
    )


def _level(judge: Comparison, judges: int) -> float:
    """Bonferroni's share, among the slices in which enough cases changed to show anything."""
    tested = sum(len(group.rated) + group.unseen >= _FEWEST_CHANGED for group in judge.slices)
    return SLICE_FALSE_HOLDS / max(judges, 1) / max(tested, 1)


def _parts(judge: Comparison) -> Iterator[tuple[SliceCases, Comparison]]:
    """The comparison within each slice, the largest first."""
    cases = {case.id: case for case in judge.cases}
    for group in sorted(judge.slices, key=lambda group: (-group.cases, group.value)):
        within = {
            "cases": [cases[id] for id in group.rated],
            "unchanged": group.cases - len(group.rated) - group.unseen,
            "unseen": group.unseen,
            "conversations": group.conversations,
        }
        yield group, judge.model_copy(update=within)


def _chance_dropped(
    part: Comparison,
    found: Sequence[Difference],
    pick: Pick,
    level: float,
) -> float:
    if part.by_rank or len(found) + part.unseen < _FEWEST_CHANGED:
        return 0
    return differences(part, found, pick).chance_shown_below(part.limits.margin, level)


class NewCases(Part):
    """How the candidate did on the cases that the baseline lacks."""

    passed: int
    failed: list[str]
    no_verdict: int

    @classmethod
    def of(cls, judge: Comparison) -> Self:
        verdicts = {case.id: None if judge.by_rank else case.passes for case in judge.new_cases}
        return cls(
            passed=sum(verdict is True for verdict in verdicts.values()),
            failed=sorted(id for id, verdict in verdicts.items() if verdict is False),
            no_verdict=sum(verdict is None for verdict in verdicts.values()),
        )


class AgainstBest(Part):
    """How the score changed since the best baseline so far."""

    run: str
    change: ScoreChange
    below: bool  # shown to be more than the margin below it

    @classmethod
    def of(cls, best: Best, judges: int = 1) -> Self:
        below = chance_below(best.comparison, judges) == 1
        return cls(run=best.run, change=ScoreChange.of(best.comparison), below=below)


def chance_below(judge: Comparison, judges: int = 1) -> float:
    """The chance that the candidate is shown to be too far below, once every case is rated."""
    sample = differences(judge, judge.case_differences())
    return sample.chance_shown_below(judge.limits.margin, BEST_FALSE_HOLDS / max(judges, 1))


def is_as_good(change: ScoreChange) -> bool:
    """Whether the candidate scored no lower. From a part of the cases, that must be shown."""
    difference = change.difference
    least = difference.value if change.rated == change.changed else difference.low
    return least is not None and least >= 0
