"""Is the candidate worse under one judge: over all the cases, and on the high-risk ones?"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import computed_field

from kijun.features.gate.analysis.cases import Difference, PairedCase, SubjectScores, fell_and_rose
from kijun.features.gate.analysis.evidence import Comparison
from kijun.features.gate.analysis.sensitivity import Sensitivity, margin_for
from kijun.features.gate.analysis.trials import MAX_TRIALS
from kijun.records.policy import Policy
from kijun.render.report import Part
from kijun.stats.estimate import Estimate
from kijun.stats.paired import LEVEL, Correction, Differences, Finding, Limits, cases_needed
from kijun.stats.significance import excess_p

_WORTH_REPEATING = 1 / 3  # of the differences' variance must be the judge's own noise

Pick = Callable[[Difference], float | None]  # its value, or one of its bounds
# A number is the look at so many trials of a candidate that may be given more.
Look = Literal["once", "in_rounds", "before_repeats", "after_repeats"] | int
# The share of that level which each look spends, set by `benchmarks.gate`. Stopping early costs a
# little. The last two add up to more than 1 because both looks rest on the same cases.
_SHARES: dict[Look, float] = {
    "once": 1,
    "in_rounds": 0.98,
    "before_repeats": 0.46,
    "after_repeats": 0.72,
}
# The same for each look at more trials, set by `benchmarks.trials`. It does not depend on
# `--max-trials`, and it shrinks past the default, so that reruns cannot add up to a pass.
_A_TRIAL = 0.25
_BLOCKS_A_TRIAL = 0.4  # of that: more trials will show a real drop, so a block need not hurry
_WITH_CONTROL = 0.8  # of a file's level, where a growing control adds looks of its own
_BEYOND_CHANCE = 0.1  # for more failures in a high-risk case that the baseline sometimes fails


def levels_at(look: Look, control: bool = False) -> tuple[float, float]:
    """The chances of a wrong pass and of a wrong block that this look may spend."""
    if isinstance(look, int):
        level = LEVEL * _A_TRIAL * min(1, MAX_TRIALS / look) ** 3
        return level, level * _BLOCKS_A_TRIAL
    level = LEVEL * _SHARES[look] * (_WITH_CONTROL if control else 1)
    return level, level


def limits_for(
    policy: Policy, tests: int, look: Look, sensitivity: Sensitivity | None, control: bool = False
) -> Limits:
    """The margin and the error levels for one look. So many `tests` could each block a release."""
    false_pass, false_block = levels_at(look, control)
    return Limits(margin_for(policy.max_drop, sensitivity), false_pass, false_block / max(tests, 1))


def repeats_help(differences: ArrayLike, subjects: ArrayLike, flip_rate: float) -> bool:
    """Whether enough of the variance is the judge's own noise for repeats to be worth asking.

    That noise's variance is the flip rate over three scores. Each of `differences` is between the
    means of so many `subjects`.
    """
    noise = np.sum(2 * flip_rate / np.asarray(subjects))
    return bool(noise > 0 and noise >= _WORTH_REPEATING * np.square(differences).sum())


class ScoreChange(Part):
    """How the score changed under one judge, and whether that is within the policy."""

    finding: Finding  # however the open cases turn out
    if_answered: Finding  # on the answers that there are
    open_matter: bool  # whether the open cases could change the finding
    difference: Estimate
    max_drop: float  # in people's points
    baseline: float | None  # the mean score on the cases that were rated
    candidate: float | None
    cases: int
    conversations: int | None = None  # how many, where some of the cases share one
    changed: int
    rated: int
    fell: int
    rose: int
    open: int
    repeats: int | None
    decides: bool
    by_rank: bool
    cases_to_add: int | None = None  # where undecided: for a harmless release to pass 4 times in 5
    reused: int = 0  # of the baseline's verdicts came from the lock
    control: int = 0  # others that the lock keeps were asked for again
    sensitivity: Sensitivity | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def margin(self) -> float:
        """`max_drop` in the judge's own points, which is what the difference is held to."""
        return margin_for(self.max_drop, self.sensitivity)

    @classmethod
    def of(cls, judge: Comparison) -> Self:
        found = judge.case_differences()
        control, reused = _control(judge)
        correction = _correction(judge)

        def sample(pick: Pick) -> Differences:
            return replace(differences(judge, found, pick), correction=correction)

        answered = sample(lambda d: d.value)
        worst = best = if_answered = _finding(judge, answered)
        if any(d.open for d in found):
            worst = _finding(judge, sample(lambda d: d.low))
            best = _finding(judge, sample(lambda d: d.high))
        fell, rose = fell_and_rose(found)
        sides = [s for case in judge.cases if None not in (s := case.sides(judge.score))]
        baseline, candidate = np.mean(np.array(sides), 0).tolist() if sides else (None, None)
        changed = len(found) + judge.unseen
        cases, difference = changed + judge.unchanged, answered.estimate()
        to_add = None
        if if_answered == "undecided" and difference.value is not None and not judge.unseen:
            needed = cases_needed(answered.spread, judge.limits.margin) * answered.cluster_size
            to_add = int(float(f"{math.ceil(max(needed - cases, cases / 2)):.2g}"))
        return cls(
            finding=worst if worst == best else "undecided",
            if_answered=if_answered,
            open_matter=worst != best,
            difference=difference if changed else Estimate(0, 0, 0, cases),
            max_drop=judge.policy.max_drop,
            baseline=baseline,
            candidate=candidate,
            cases=cases,
            conversations=len(set(judge.conversations.values())) or None,
            changed=changed,
            rated=len(found),
            fell=fell,
            rose=rose,
            open=sum(d.open for d in found),
            repeats=judge.repeats,
            decides=judge.decides,
            by_rank=judge.by_rank,
            cases_to_add=to_add,
            reused=len(reused),
            control=len(control),
            sensitivity=judge.sensitivity,
        )


class HighRiskChange(Part):
    """The high-risk slice, in which every changed or new case is rated."""

    cases: int
    changed: int
    difference: Estimate
    worse: bool
    new_failures: list[str]  # cases that fell, or are new and fail, by the majority of repeats
    confirmed: list[str]  # those of them that people have ruled on
    open: list[str]

    @classmethod
    def of(cls, judge: Comparison) -> Self:
        risky = [case for case in judge.cases if case.high_risk]
        found = [case.difference(judge.score) for case in risky]
        values = [d.value for d in found if d.value is not None] + [0] * judge.unchanged_high_risk
        settled = [(case, case.difference(SubjectScores.majority)) for case in risky]
        fell = [case for case, difference in settled if difference.high < 0 and _is_new(case)]
        new = [case for case in judge.new_cases if case.high_risk]
        fell += [case for case in new if case.passes is False and not judge.by_rank]
        unanswered = [case.id for case, d in settled if d.open and d.high >= 0]
        unanswered += [case.id for case in new if case.passes is None or judge.by_rank]
        clusters = [judge.conversations.get(case.id, n) for n, case in enumerate(risky)]
        at_best = Differences.clustered([d.high for d in found], clusters)
        return cls(
            cases=len(risky) + len(new) + judge.unchanged_high_risk,
            changed=len(risky) + len(new),
            difference=Differences(np.array(values, float), np.empty(0)).estimate(),
            worse=not judge.by_rank and at_best.shown_lower(judge.limits.false_block),
            new_failures=[case.id for case in fell],
            confirmed=[case.id for case in fell if is_confirmed(case)],
            open=unanswered,
        )


def differences(
    judge: Comparison, found: Sequence[Difference], pick: Pick = lambda d: d.value
) -> Differences:
    """The sample to test, from what `pick` takes of each rated case's difference."""
    values = np.array([pick(difference) for difference in found], float)
    if judge.conversations and not judge.unseen:
        rated = dict(zip((case.id for case in judge.cases), values, strict=True))
        every = np.array([rated.get(id, 0) for id in judge.conversations], float)
        clusters = np.array(list(judge.conversations.values()))
        return Differences.clustered(every[~np.isnan(every)], clusters[~np.isnan(every)])
    risky, answered = np.array([case.high_risk for case in judge.cases], bool), ~np.isnan(values)
    known = np.concatenate([np.zeros(judge.unchanged), values[risky & answered]])
    return Differences(known, values[~risky & answered], judge.unseen)


def control_may_settle(judge: Comparison) -> bool:
    """Whether a larger control is a likelier way to a finding than more cases or trials.

    While cases are left to draw, the rest of the baseline is taken to be as the control says, and
    doubling it must cost less than drawing half of them. After that, any likely pass is worth the
    judge's calls, which cost less than a trial.
    """
    if 0 < judge.unseen < 2 * len(_control(judge)[0]):
        return False
    sample, correction = differences(judge, judge.case_differences()), _correction(judge)
    hopes = [Correction(correction.shift), *([] if judge.unseen else [correction.at_best])]
    return any(_finding(judge, replace(sample, correction=c)) != "undecided" for c in hopes)


def _control(judge: Comparison) -> tuple[list[float], list[float]]:
    """How each control output changes its case's difference, and each reused one's weight there."""
    changes, weights = [], []
    for case in judge.cases:
        for subject in (s for s in case.before if not s.ruled):
            if subject.reused:
                weights.append(1 / len(case.before))
            elif subject.kept is not None and (today := judge.score(subject)) is not None:
                changes.append((subject.kept - today) / len(case.before))
    return changes, weights


def _correction(judge: Comparison) -> Correction:
    """What scoring the reused outputs today would add to the mean difference."""
    changes, weights = _control(judge)
    if not weights:
        return Correction()
    most, drawn = max(*weights, *map(abs, changes), 0), sum(not c.high_risk for c in judge.cases)
    cases = len(judge.cases) + judge.unseen + judge.unchanged
    weight = most * (1 + judge.unseen / drawn) / cases
    return Correction.of(np.divide(changes, most), len(weights), weight)


def _is_new(case: PairedCase) -> bool:
    """Where the baseline fails a case in some trials, only clearly more failures are new."""
    if len({subject.trial for subject in case.before}) < 2:
        return True
    before, after = case.trials()
    was, now = before.count(False), after.count(False)
    chance = excess_p(now, len(after), was + now, len(before) + len(after))
    return not was or chance <= _BEYOND_CHANCE


def _finding(judge: Comparison, sample: Differences) -> Finding:
    if not judge.cases and not judge.unseen:
        return "within"
    if judge.conversations and judge.unseen:  # stopping early would take its turns as independent
        return "undecided"
    return "undecided" if judge.by_rank else sample.finding(judge.limits)


def is_confirmed(case: PairedCase) -> bool:
    """People have looked at everything in the candidate that scored less than full marks."""
    return all(subject.ruled for subject in case.after if subject.majority() != 1)
