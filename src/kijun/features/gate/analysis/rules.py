"""The six rules, in order. They compute no statistic: each reads what the evidence shows.

A judge that cannot be trusted today decides nothing in the last three.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from kijun.core.checks.report import ChecksReport
from kijun.features.gate.analysis.evidence import Evidence
from kijun.features.gate.analysis.hidden_drops import NewCases
from kijun.features.gate.analysis.judge_result import JudgeResult
from kijun.features.gate.analysis.sensitivity import rounded_points
from kijun.features.gate.analysis.steps import (
    ChecksStep,
    HighRiskStep,
    JudgeStep,
    Outcome,
    RegressionStep,
    RepeatsStep,
    ReviewStep,
    Status,
    Steps,
)
from kijun.render.figures import count, listed, tolerance, with_interval

PRECEDENCE: tuple[Outcome, ...] = ("block", "investigate_judge", "human_review", "pass")
_FALLEN_LISTED = 20
_SLICES_NAMED = 3
_STALE = "Nothing differs: every answer is the same as the baseline's. Is this the right file?"
_CUT_SHORT = "`--max-calls` ended the scoring early, so nothing is shown either way."
_NOTHING_DECIDES = "No judge decides and no check can block, so nothing shows that it is no worse."

Answer = tuple[Status, str]


def six_steps(evidence: Evidence, opinions: Sequence[JudgeResult]) -> Steps:
    checks = _checks_pass(evidence.checks)
    later = RepeatsStep(), RegressionStep(), HighRiskStep(), ReviewStep()
    if evidence.checks.blocked:
        return Steps(checks, JudgeStep(), *later)
    if evidence.cut_short and not evidence.judges:
        return Steps(checks, JudgeStep(status="human_review", summary=_CUT_SHORT), *later)
    return Steps(
        checks,
        _same_judge(evidence),
        _steady_judge(evidence),
        _no_regression(evidence, opinions),
        _no_harm(opinions),
        _nothing_left(opinions),
    )


def _checks_pass(checked: ChecksReport) -> ChecksStep:
    moved = [f"`{alert.name}`" for alert in checked.warnings]
    summary = checked.sentence + (f" Alerts: {listed(moved)} moved." if moved else "")
    return ChecksStep(
        **dict(checked), status="block" if checked.blocked else "pass", summary=summary
    )


def _same_judge(evidence: Evidence) -> JudgeStep:
    judges = {name: judge.standing for name, judge in evidence.judges.items() if judge.standing}
    answers: list[Answer] = []
    for name, standing in judges.items():
        answers += [("investigate_judge", reason) for reason in standing.reasons(name)]
        if standing.drift and standing.drift.anchors:
            anchors = count(standing.drift.anchors, "anchor")
            answers.append(("pass", f"`{name}` is as locked, and has not moved on {anchors}."))
    accuracy = {n: j.accuracy for n, j in evidence.judges.items() if j.accuracy and j.decides}
    for name, found in accuracy.items():
        answers += [("investigate_judge", reason) for reason in found.reasons(name)]
        if caution := found.caution(name):
            answers.append(("skipped", caution))
    if evidence.cut_short:  # after these judges were heard, so they may still block
        answers.append(("human_review", _CUT_SHORT))
    if evidence.unapproved:
        changes = listed(evidence.unapproved)
        answers.append(("human_review", f"The gate is not the one that was locked: {changes}."))
    why_not = "No judge gates." if evidence.command == "gate" else "Only `gate` scores anchors."
    why_not = "No anchor got a verdict." if judges else why_not
    return JudgeStep(
        judges=judges, accuracy=accuracy, unapproved=evidence.unapproved, **_worst(answers, why_not)
    )


def _steady_judge(evidence: Evidence) -> RepeatsStep:
    deciding = {name: judge for name, judge in evidence.judges.items() if judge.decides}
    judges = {name: judge.steadiness for name, judge in deciding.items() if judge.steadiness}
    answers: list[Answer] = []
    for name, steadiness in judges.items():
        answers += [("investigate_judge", reason) for reason in steadiness.reasons(name)]
        silent, flips = steadiness.silent, steadiness.repeats.flip_rate
        said = f"`{name}` answered {silent.n - silent.count:,} of {silent.n:,}"
        repeated = f", and flipped on {flips.count:,} of {flips.n:,} repeated" if flips.n else ""
        answers += [("pass", f"{said}{repeated}.")] * bool(silent.n)
    return RepeatsStep(judges=judges, **_worst(answers, "No judge was asked."))


def _no_regression(evidence: Evidence, opinions: Sequence[JudgeResult]) -> RegressionStep:
    answers: list[Answer] = [("pass", _STALE)] if evidence.likeness.same_answers else []
    answers += [("human_review", reason) for reason in evidence.likeness.reasons()]
    answers += [_regression(opinion) for opinion in opinions if opinion.judge.decides]
    answers += _conversations(opinions)
    new_cases = {o.name: NewCases.of(o.judge) for o in opinions if o.judge.new_cases}
    answers += [
        ("pass", f"Under `{o.name}`, the candidate fails {count(len(failed), 'new case')}.")
        for o in opinions
        if o.counts and o.name in new_cases and (failed := new_cases[o.name].failed)
    ]
    only_alerts = all(check.alert for check in evidence.checks.checks.values())
    if only_alerts and not any(opinion.judge.decides for opinion in opinions):
        answers.append(("human_review", _NOTHING_DECIDES))
    answers += [("human_review", r) for o in opinions if o.counts for r in _hidden_drops(o)]
    if evidence.missing:
        lacking = f"{len(evidence.missing):,} of the baseline's {evidence.baseline.cases:,} cases"
        answers.insert(
            0, ("human_review", f"The candidate lacks {lacking}: {listed(evidence.missing)}.")
        )
    fallen = (case for o in opinions if o.judge.decides and o.worse for case in o.moved("fell"))
    return RegressionStep(
        judges={opinion.name: opinion.change for opinion in opinions},
        missing=evidence.missing,
        extra=evidence.extra,
        slices={o.name: o.slices for o in opinions if o.slices},
        new_cases=new_cases,
        best={o.name: o.best for o in opinions if o.best},
        other_input=evidence.other_input,
        likeness=evidence.likeness,
        broken=evidence.broken,
        fell=list(fallen)[:_FALLEN_LISTED],
        **_worst(answers, "No judge gates."),
    )


def _conversations(opinions: Sequence[JudgeResult]) -> list[Answer]:
    """Why many cases leave a release undecided, where they come from few conversations."""
    changes = (opinion.change for opinion in opinions if opinion.judge.decides and opinion.counts)
    reasons = {
        "The turns of a conversation may fall together, so they are not independent evidence. "
        f"Conversations among these {change.cases:,} cases: {change.conversations:,}."
        for change in changes
        if change.conversations and change.if_answered == "undecided"
    }
    return [("human_review", reason) for reason in sorted(reasons)]


def _regression(opinion: JudgeResult) -> Answer:
    change, under = opinion.change, f"Under `{opinion.name}`"
    margin, by = rounded_points(change.margin), with_interval(change.difference, "points")
    if change.rated < change.changed:
        by += f", on {change.rated:,} of the {change.changed:,} changed cases"
    if not opinion.counts and change.difference.value is None:
        return "skipped", "The judge is in doubt."
    if not opinion.counts:
        seen = "also worse" if opinion.worse else "not shown to be worse"
        return "skipped", f"{under} as it is today, the candidate is {seen}: {by}."
    if not change.changed:
        return "pass", f"No case changed in anything that `{opinion.name}` sees."
    if change.by_rank:
        return "human_review", (
            f"The scores of `{opinion.name}` have no threshold, so they cannot decide. "
            f"By rank alone, the difference is {by}."
        )
    if change.finding == "worse":
        moves = f"{count(change.fell, 'case')} fell and {change.rose:,} rose"
        return "block", f"{under}, the candidate is worse than the baseline: {moves}, {by}."
    if change.difference.value is None:
        return "human_review", f"{under}, no case has a verdict on both sides."
    if change.if_answered != "within":
        return "human_review", (
            f"{under}, the candidate is shown neither to be worse nor to be within {margin} of "
            f"the baseline: {by}."
        )
    if (change.difference.low or 0) > 0:
        return "pass", f"{under}, the candidate scores above the baseline: {by}."
    limit = tolerance(change.max_drop, "points")
    return "pass", f"{under}, the candidate is within {limit} of the baseline: {by}."


def _hidden_drops(opinion: JudgeResult) -> Iterator[str]:
    """Drops that the comparison with the whole baseline can miss: in a slice, or over releases."""
    name, margin = opinion.name, rounded_points(opinion.judge.limits.margin)
    for part in opinion.slices[:_SLICES_NAMED]:
        by = with_interval(part.difference, "points")
        if part.dropped:
            yield f"Under `{name}`, the slice {part.title} dropped by more than {margin}: {by}."
        elif part.open_matter:
            yield (
                f"Under `{name}`, cases with no verdict could hide a drop of more than {margin} "
                f"in the slice {part.title}."
            )
    if (best := opinion.best) and best.below:
        by = with_interval(best.change.difference, "points")
        yield (
            f"Under `{name}`, the candidate is more than {margin} below {best.run}, the best "
            f"baseline so far: {by}."
        )


def _no_harm(opinions: Sequence[JudgeResult]) -> HighRiskStep:
    watched = [o for o in opinions if o.judge.decides and o.judge.policy.high_risk]
    answers = [_harm(opinion) for opinion in watched if opinion.counts]
    why_not = "The judge is in doubt." if watched else "The policy names no high-risk slice."
    judges = {opinion.name: opinion.harm for opinion in watched}
    return HighRiskStep(judges=judges, **_worst(answers, why_not, "skipped" if watched else "pass"))


def _harm(opinion: JudgeResult) -> Answer:
    harm, under = opinion.harm, f"Under `{opinion.name}`"
    if harm.worse:
        by = with_interval(harm.difference, "points")
        return "block", f"{under}, the high-risk cases are worse than in the baseline: {by}."
    if harm.confirmed:
        return "block", f"People confirmed a new high-risk failure: {listed(harm.confirmed)}."
    if harm.new_failures:
        failures = count(len(harm.new_failures), "new high-risk failure")
        said = f"{under}, the candidate has {failures}: {listed(harm.new_failures)}."
        cases = *opinion.judge.cases, *opinion.judge.new_cases
        fell = (case for case in cases if case.id in harm.new_failures)
        if opinion.worse and all(len(s.scores) == 1 for case in fell for s in case.subjects):
            said += " The judge was asked only once, so this may be its noise."
        return "human_review", said
    return "pass", f"{under}, no new failure in {count(harm.cases, 'high-risk case')}."


def _nothing_left(opinions: Sequence[JudgeResult]) -> ReviewStep:
    counting = [opinion for opinion in opinions if opinion.counts]
    blocked = any(opinion.worse or opinion.harm.confirmed for opinion in counting)
    heard = [] if blocked else counting
    worse = [o for o in heard if o.only_taste and o.taste.shown_worse]
    cases = [case for opinion in heard if not worse for case in opinion.held()]
    answers: list[Answer] = [("pass", "No case needs an expert.")] * bool(heard)
    answers += [("human_review", r) for o in heard if o.only_taste for r in o.taste.reasons()]
    answers += [("block", reason) for o in worse for reason in o.taste.reasons()]
    if silent := len({case.case for case in cases if case.why == "no_verdict"}):
        said = (
            f"The judge gave no verdict on {count(silent, 'case')} that could decide the release."
        )
        answers.append(("human_review", said))
    if rest := len({case.case for case in cases if case.why not in ("no_verdict", "sample")}):
        answers.append(("human_review", f"People can rule on {count(rest, 'case')}."))
    surface = {opinion.name: opinion.taste for opinion in opinions if opinion.judge.decides}
    return ReviewStep(cases=cases, surface=surface, **_worst(answers, ""))


def _worst(answers: Iterable[Answer], why_not: str, or_else: Status = "skipped") -> dict[str, Any]:
    """A step's status is the gravest of its answers, and its summary is what those say."""
    given = list(answers)
    order: list[Status] = [*PRECEDENCE, "skipped"]
    status = min((status for status, _ in given), key=order.index, default=or_else)
    said = [sentence for its, sentence in given if its in (status, "skipped")]
    return {"status": status, "summary": " ".join(said) or why_not}
