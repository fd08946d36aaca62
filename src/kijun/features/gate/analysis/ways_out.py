"""The ways to settle an undecided release, ranked by their cost and their chance of deciding."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Literal

from kijun.features.gate.analysis.cases import SubjectScores
from kijun.features.gate.analysis.change import ScoreChange, differences, levels_at
from kijun.features.gate.analysis.evidence import Comparison, Evidence
from kijun.features.gate.analysis.trials import MAX_TRIALS
from kijun.i18n import tr, trn
from kijun.render.blocks import Table
from kijun.render.report import Part
from kijun.stats.paired import Limits, chance_to_decide
from kijun.stats.trials_needed import trial_noise

Kind = Literal["trials", "cases", "rulings"]

# What one of each costs, in rulings. A new case takes longer, but serves every later release too.
_COSTS: dict[Kind, float] = {"trials": 0.01, "cases": 0.25, "rulings": 1}
_UNMEASURED_ERRORS = 0.05  # the share of its verdicts that a judge never measured is taken to miss
_LEAST_CHANCE = 0.01


class WayOut(Part):
    """One way to settle a release."""

    kind: Kind
    amount: int  # more trials of each case, cases to add, or cases to rule on
    outputs: int = 0  # that the trials come to
    chance: float  # that it then passes or is blocked

    @property
    def cost(self) -> float:
        return _COSTS[self.kind] * (self.outputs or self.amount)

    @property
    def action(self) -> str:
        if self.kind == "trials":
            return trn(
                "make up to {n:,} more trial of each case with `kijun gate --system NAME`",
                "make up to {n:,} more trials of each case with `kijun gate --system NAME`",
                self.amount,
            )
        if self.kind == "cases":
            return trn(
                "add about {n:,} case to the suite, as `kijun add cases` does from production",
                "add about {n:,} cases to the suite, as `kijun add cases` does from production",
                self.amount,
            )
        return review_action(self.amount)

    def row(self) -> list[str]:
        name, cost = {
            "trials": (
                tr("More trials, if the system's answers vary"),
                trn("{n:,} output", "{n:,} outputs", self.outputs),
            ),
            "cases": (
                tr("More cases, such as with `kijun add cases`"),
                trn("{n:,} case", "{n:,} cases", self.amount),
            ),
            "rulings": (tr("An expert's rulings"), trn("{n:,} case", "{n:,} cases", self.amount)),
        }[self.kind]
        return [name, cost, f"{self.chance:.0%}"]


def review_action(cases: int) -> str:
    return trn(
        "have an expert review the {n:,} listed case in `kijun serve`",
        "have an expert review the {n:,} listed cases in `kijun serve`",
        cases,
    )


def ways_table(ways: Sequence[WayOut]) -> Table:
    columns = [tr("Way"), tr("It takes"), tr("Chance of deciding, about")]
    return Table(columns, [way.row() for way in ways], tr("Ways to settle it, the best first"))


def ways_out(
    undecided: Sequence[tuple[Comparison, ScoreChange]], listed: int, deterministic: bool
) -> list[WayOut]:
    """The ways that could settle it under every one of these judges. `listed` cases await rulings.

    They are ranked by cost over chance.
    """
    by_kind = defaultdict(list)
    for judge, change in undecided:
        for way in _ways(judge, change, listed):
            by_kind[way.kind].append(way)
    ways = [
        min(same, key=lambda way: way.chance / way.cost)
        for kind, same in by_kind.items()
        if len(same) == len(undecided) and not (kind == "trials" and deterministic)
    ]
    useful = [way for way in ways if way.chance >= _LEAST_CHANCE]
    return sorted(useful, key=lambda way: way.cost / way.chance)


def trials_may_help(evidence: Evidence) -> bool:
    """Whether the release is undecided in a way that the system's own noise could explain."""
    rates = (check.change for check in evidence.checks.checks.values())
    if any(rate and rate.finding == "undecided" for rate in rates):
        return True
    changes = (
        (judge, ScoreChange.of(judge)) for judge in evidence.judges.values() if judge.decides
    )
    return any(
        change.if_answered == "undecided" and change.rated and _trial_noise(judge) != 0
        for judge, change in changes
    )


def _ways(judge: Comparison, change: ScoreChange, listed: int) -> Iterator[WayOut]:
    mean, margin, cases = change.difference.value, judge.limits.margin, change.cases
    if mean is None or not change.cases_to_add:
        return
    sample = differences(judge, judge.case_differences())
    spread, n = sample.spread, cases / sample.cluster_size

    by_trials = Limits(margin, *levels_at(1))
    # A file is advised at the plain level, so that `gate` and `compare` agree.
    usual = judge.limits if judge.limits.false_pass <= by_trials.false_pass else Limits(margin)

    def chance(spread_then: float, n_then: float = n, limits: Limits = usual) -> float:
        return chance_to_decide(mean, spread / n, max(spread_then, 0) / n_then, limits)

    more = change.cases_to_add
    yield WayOut(kind="cases", amount=more, chance=chance(spread, n * (1 + more / cases)))

    trials = max(len(_by_trial(judge, case.after)) for case in judge.cases) or 1
    added, noise = MAX_TRIALS - (trials == 1), _trial_noise(judge)
    own = spread / 2 if noise is None else min(noise / trials, spread)
    left = spread - own * added / (trials + added)
    yield WayOut(
        kind="trials", amount=added, outputs=added * cases, chance=chance(left, n, by_trials)
    )

    if listed:
        errors = (1 - judge.sensitivity.share) / 2 if judge.sensitivity else _UNMEASURED_ERRORS
        verdicts = math.fsum(
            1 / len(side) for c in judge.cases for side in (c.before, c.after) if side
        )
        left = max(spread - errors * verdicts / cases, spread / 10)
        yield WayOut(kind="rulings", amount=listed, chance=chance(left))


def _trial_noise(judge: Comparison) -> float | None:
    """The variance of a case's score between the candidate's trials. None with only one trial."""
    noise = trial_noise(_by_trial(judge, case.after) for case in judge.cases)
    return noise and noise * len(judge.cases) / (len(judge.cases) + judge.unchanged)


def _by_trial(judge: Comparison, side: Sequence[SubjectScores]) -> list[float]:
    scores = defaultdict(list)
    for subject in side:
        if (score := judge.score(subject)) is not None:
            scores[subject.trial].append(score)
    return [fmean(of_trial) for of_trial in scores.values()]
