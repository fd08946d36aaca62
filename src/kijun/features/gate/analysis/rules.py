"""The six rules, in order. They compute no statistic: each reads what the evidence shows.

A judge that cannot be trusted today decides nothing in the last three. One that a provisional
lock froze only advises there: it can hold a release, but neither block nor pass it.
"""

from collections.abc import Iterator, Sequence
from typing import TypedDict

from kijun.core.checks.rates import MustPass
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
from kijun.i18n import sentences, tr, trn
from kijun.records.lock import Approval
from kijun.render.figures import listed, tolerance, with_interval

PRECEDENCE: tuple[Outcome, ...] = ("block", "investigate_judge", "human_review", "pass")
_BY_FINDING: dict[str, Outcome] = {"worse": "block", "undecided": "human_review", "within": "pass"}
_FALLEN_LISTED = 20
_SLICES_NAMED = 3
_CUT_SHORT = tr("`--max-calls` ended the scoring early, so nothing is shown either way.")
_NO_JUDGE_GATES = tr("No judge gates.")
_JUDGE_IN_DOUBT = tr("The judge is in doubt.")

Answer = tuple[Status, str]  # one thing that a rule found, and the sentence that says it


class _Conclusion(TypedDict):
    status: Status
    summary: str


def six_steps(evidence: Evidence, results: Sequence[JudgeResult], signed: Approval | None) -> Steps:
    """Apply the rules. After a check that blocks, the other steps are skipped.

    `signed` is the approval of what a branch changes in the gate.
    """
    checks = _checks_pass(evidence.checks)
    later = RepeatsStep(), RegressionStep(), HighRiskStep(), ReviewStep()
    if evidence.checks.blocked:
        return Steps(checks, JudgeStep(), *later)
    if evidence.cut_short and not evidence.judges:
        return Steps(checks, JudgeStep(status="human_review", summary=_CUT_SHORT), *later)
    return Steps(
        checks,
        _same_judge(evidence, signed),
        _stable_judge(evidence),
        _no_regression(evidence, results),
        _high_risk(evidence.checks, results),
        _expert_review(results),
    )


def _checks_pass(checked: ChecksReport) -> ChecksStep:
    moved = [f"`{alert.name}`" for alert in checked.warnings]
    alerts = tr("Alerts: {names} moved.", names=listed(moved)) if moved else None
    summary = sentences(checked.sentence, alerts)
    finding = "worse" if checked.blocked else "undecided" if checked.undecided else "within"
    return ChecksStep(**dict(checked), status=_BY_FINDING[finding], summary=summary)


def _same_judge(evidence: Evidence, signed: Approval | None) -> JudgeStep:
    judges = {name: judge.standing for name, judge in evidence.judges.items() if judge.standing}
    answers: list[Answer] = []
    for name, status in judges.items():
        answers += [("investigate_judge", reason) for reason in status.reasons(name)]
        if status.drift and status.drift.anchors:
            unmoved = trn(
                "`{name}` is as locked, and has not moved on {n:,} anchor.",
                "`{name}` is as locked, and has not moved on {n:,} anchors.",
                status.drift.anchors,
                name=name,
            )
            answers.append(("pass", unmoved))
    accuracy = {n: j.accuracy for n, j in evidence.judges.items() if j.accuracy and j.decides}
    for name, found in accuracy.items():
        answers += [("investigate_judge", reason) for reason in found.reasons(name)]
        if caution := found.caution(name):
            answers.append(("skipped", caution))
    if evidence.cut_short:  # after these judges had finished, so they may still block
        answers.append(("human_review", _CUT_SHORT))
    if evidence.unapproved:
        changed = tr(
            "The gate is not the one that was locked: {changes}.",
            changes=listed(evidence.unapproved),
        )
        answers.append(("human_review", changed))
    if signed:
        answers.append(("pass", change_approved(signed)))
    elif evidence.change:
        changes = listed(evidence.change.changes)
        answers.append(
            ("human_review", tr("This branch changes the gate: {changes}.", changes=changes))
        )
    why_skipped = (
        _NO_JUDGE_GATES if evidence.command == "gate" else tr("Only `gate` scores anchors.")
    )
    why_skipped = tr("No anchor got a verdict.") if judges else why_skipped
    return JudgeStep(
        judges=judges,
        accuracy=accuracy,
        unapproved=evidence.unapproved,
        change=evidence.change,
        **_conclude(answers, why_skipped),
    )


def change_approved(signed: Approval) -> str:
    return tr(
        "{name} approved this change to the gate: {reason}", name=signed.name, reason=signed.reason
    )


def _stable_judge(evidence: Evidence) -> RepeatsStep:
    deciding = {name: judge for name, judge in evidence.judges.items() if judge.can_hold}
    judges = {name: judge.steadiness for name, judge in deciding.items() if judge.steadiness}
    answers: list[Answer] = []
    for name, stability in judges.items():
        answers += [("investigate_judge", reason) for reason in stability.reasons(name)]
        if stability.silent.n:
            answers.append(("pass", stability.sentence(name)))
    return RepeatsStep(judges=judges, **_conclude(answers, tr("No judge was asked.")))


def _no_regression(evidence: Evidence, results: Sequence[JudgeResult]) -> RegressionStep:
    answers: list[Answer] = []
    if evidence.missing:
        lacking = tr(
            "The candidate lacks {n:,} of the baseline's {total:,} cases: {ids}.",
            n=len(evidence.missing),
            total=evidence.baseline.cases,
            ids=listed(evidence.missing),
        )
        answers.append(("human_review", lacking))
    if evidence.likeness.same_answers:
        same = tr("Nothing differs: every answer is the same as the baseline's.")
        answers.append(("pass", same))
    answers += [("human_review", reason) for reason in evidence.likeness.reasons()]
    answers += [_regression_answer(result) for result in results if result.judge.decides]
    answers += [answer for r in results if r.judge.provisional for answer in _advice_on_drops(r)]
    floors = {r.name: floor for r in results if r.counts and (floor := r.floor)}
    answers += [(_BY_FINDING[f.finding], f.sentence(name)) for name, f in floors.items()]
    answers += _conversations(results)
    new_cases = {r.name: NewCases.of(r.judge) for r in results if r.judge.new_cases}
    for result in results:
        if result.counts and result.name in new_cases and (failed := new_cases[result.name].failed):
            fails = trn(
                "Under `{name}`, the candidate fails {n:,} new case.",
                "Under `{name}`, the candidate fails {n:,} new cases.",
                len(failed),
                name=result.name,
            )
            answers.append(("pass", fails))
    only_alerts = all(check.alert for check in evidence.checks.checks.values())
    if only_alerts and not any(result.judge.decides for result in results):
        nothing = tr(
            "No judge decides and no check can block, so nothing shows that it is no worse."
        )
        answers.append(("human_review", nothing))
    answers += [("human_review", why) for r in results if r.counts for why in _hidden_drops(r)]
    fallen = [case for r in results if r.judge.can_hold and r.worse for case in r.moved("fell")]
    return RegressionStep(
        judges={result.name: result.change for result in results},
        missing=evidence.missing,
        extra=evidence.extra,
        slices={r.name: r.slices for r in results if r.slices},
        floors=floors,
        new_cases=new_cases,
        best={r.name: r.best for r in results if r.best},
        other_input=evidence.other_input,
        likeness=evidence.likeness,
        broken=evidence.broken,
        fell=fallen[:_FALLEN_LISTED],
        more_fell=len(fallen[_FALLEN_LISTED:]),
        **_conclude(answers, _NO_JUDGE_GATES),
    )


def _advice_on_drops(result: JudgeResult) -> Iterator[Answer]:
    """What a judge that is not accepted finds. Short of a drop, that settles nothing."""
    change, by = result.change, with_interval(result.change.difference, "points")
    if not result.advises:
        yield "skipped", _from_doubted_judge(result, by)
        return
    values = {"name": result.name, "by": by}
    if change.if_answered == "worse":
        yield "human_review", tr("`{name}`, which is not accepted, shows a drop: {by}.", **values)
    elif not change.changed:
        yield "skipped", tr("No case changed in anything that `{name}` sees.", name=result.name)
    else:
        yield "skipped", tr("`{name}`, which is not accepted, shows no clear drop: {by}.", **values)
    yield from (("human_review", why) for why in _hidden_drops(result))
    if (floor := result.floor) and floor.finding == "worse":
        yield "human_review", floor.sentence(result.name)


def _advice_on_high_risk(result: JudgeResult) -> Iterator[Answer]:
    answers = [_high_risk_answer(result)] if result.judge.policy.high_risk else []
    if found := result.must_pass:
        answers.append(_must_pass_answer(result.name, found))
    return (("skipped" if status == "pass" else "human_review", why) for status, why in answers)


def _conversations(results: Sequence[JudgeResult]) -> list[Answer]:
    """Why many cases leave a release undecided, where they come from few conversations."""
    changes = (result.change for result in results if result.judge.decides and result.counts)
    reasons = {
        tr(
            "The turns of a conversation may fall together, so they are not independent evidence. "
            "Conversations among these {cases:,} cases: {n:,}.",
            cases=change.cases,
            n=change.conversations,
        )
        for change in changes
        if change.conversations and change.if_answered == "undecided"
    }
    return [("human_review", reason) for reason in sorted(reasons)]


def _regression_answer(result: JudgeResult) -> Answer:
    change, name = result.change, result.name
    by = with_interval(change.difference, "points")
    if change.rated < change.changed:
        by = tr(
            "{difference}, on {rated:,} of the {changed:,} changed cases",
            difference=by,
            rated=change.rated,
            changed=change.changed,
        )
    if not result.counts:
        return "skipped", _from_doubted_judge(result, by)
    if not change.changed:
        return "pass", tr("No case changed in anything that `{name}` sees.", name=name)
    if change.by_rank:
        return "human_review", tr(
            "The scores of `{name}` have no threshold, so they cannot decide. "
            "By rank alone, the difference is {by}.",
            name=name,
            by=by,
        )
    if change.finding == "worse":
        return "block", trn(
            "Under `{name}`, the candidate is worse than the baseline: {n:,} case fell and "
            "{rose:,} rose, {by}.",
            "Under `{name}`, the candidate is worse than the baseline: {n:,} cases fell and "
            "{rose:,} rose, {by}.",
            change.fell,
            name=name,
            rose=change.rose,
            by=by,
        )
    if change.difference.value is None:
        return "human_review", tr("Under `{name}`, no case has a verdict on both sides.", name=name)
    if change.if_answered != "within":
        return "human_review", tr(
            "Under `{name}`, the candidate is shown neither to be worse nor to be within {margin} "
            "of the baseline: {by}.",
            name=name,
            margin=rounded_points(change.margin),
            by=by,
        )
    if (change.difference.low or 0) > 0:
        return "pass", tr(
            "Under `{name}`, the candidate scores above the baseline: {by}.", name=name, by=by
        )
    return "pass", tr(
        "Under `{name}`, the candidate is within {limit} of the baseline: {by}.",
        name=name,
        limit=tolerance(change.max_drop, "points"),
        by=by,
    )


def _from_doubted_judge(result: JudgeResult, by: str) -> str:
    """What a judge that cannot be trusted today found, which decides nothing."""
    if result.change.difference.value is None:
        return _JUDGE_IN_DOUBT
    if result.worse:
        return tr(
            "Under `{name}` as it is today, the candidate is also worse: {by}.",
            name=result.name,
            by=by,
        )
    return tr(
        "Under `{name}` as it is today, the candidate is not shown to be worse: {by}.",
        name=result.name,
        by=by,
    )


def _hidden_drops(result: JudgeResult) -> Iterator[str]:
    """Drops that the comparison with the whole baseline can miss: in a slice, or over releases."""
    name, margin = result.name, rounded_points(result.judge.limits.margin)
    for part in result.slices[:_SLICES_NAMED]:
        if part.dropped:
            yield tr(
                "Under `{name}`, the slice {slice} dropped by more than {margin}: {by}.",
                name=name,
                slice=part.title,
                margin=margin,
                by=with_interval(part.difference, "points"),
            )
        elif part.open_matter:
            yield tr(
                "Under `{name}`, cases with no verdict could hide a drop of more than {margin} "
                "in the slice {slice}.",
                name=name,
                margin=margin,
                slice=part.title,
            )
    if (best := result.best) and best.below:
        yield tr(
            "Under `{name}`, the candidate is more than {margin} below {run}, the best "
            "baseline so far: {by}.",
            name=name,
            margin=margin,
            run=best.run,
            by=with_interval(best.change.difference, "points"),
        )


def _high_risk(checked: ChecksReport, results: Sequence[JudgeResult]) -> HighRiskStep:
    watched = [r for r in results if r.judge.can_hold and r.judge.policy.high_risk]
    marked = {r.name: found for r in results if r.counts and (found := r.must_pass)}
    marked |= {f"checks.{n}": c.must_pass for n, c in checked.checks.items() if c.must_pass}
    advice = [answer for r in results if r.advises for answer in _advice_on_high_risk(r)]
    if not (watched or marked or advice):
        return HighRiskStep(status="pass", summary=tr("The policy names no high-risk slice."))
    answers = [_high_risk_answer(result) for result in watched if result.counts] + advice
    answers += [_must_pass_answer(name, found) for name, found in marked.items()]
    if confirmed := sorted({id for r in results if r.counts for id in r.confirmed}):
        why = tr("People confirmed that a `must_pass` case fails: {ids}.", ids=listed(confirmed))
        answers.append(("block", why))
    judges = {result.name: result.high_risk for result in watched}
    return HighRiskStep(judges=judges, must_pass=marked, **_conclude(answers, _JUDGE_IN_DOUBT))


def _must_pass_answer(name: str, found: MustPass) -> Answer:
    if found.failed:
        return "human_review", trn(
            "Under `{name}`, the candidate fails {n:,} `must_pass` case: {ids}.",
            "Under `{name}`, the candidate fails {n:,} `must_pass` cases: {ids}.",
            len(found.failed),
            name=name,
            ids=listed(found.failed),
        )
    if found.open:
        return "human_review", tr(
            "`{name}` gave no verdict on these `must_pass` cases: {ids}.",
            name=name,
            ids=listed(found.open),
        )
    return "pass", trn(
        "Under `{name}`, no new failure in {n:,} `must_pass` case.",
        "Under `{name}`, no new failure in {n:,} `must_pass` cases.",
        found.cases,
        name=name,
    )


def _high_risk_answer(result: JudgeResult) -> Answer:
    change, name = result.high_risk, result.name
    if change.worse:
        return "block", tr(
            "Under `{name}`, the high-risk cases are worse than in the baseline: {by}.",
            name=name,
            by=with_interval(change.difference, "points"),
        )
    if change.confirmed:
        return "block", tr(
            "People confirmed a new high-risk failure: {ids}.", ids=listed(change.confirmed)
        )
    if not change.new_failures:
        return "pass", trn(
            "Under `{name}`, no new failure in {n:,} high-risk case.",
            "Under `{name}`, no new failure in {n:,} high-risk cases.",
            change.cases,
            name=name,
        )
    failures = trn(
        "Under `{name}`, the candidate has {n:,} new high-risk failure: {ids}.",
        "Under `{name}`, the candidate has {n:,} new high-risk failures: {ids}.",
        len(change.new_failures),
        name=name,
        ids=listed(change.new_failures),
    )
    cases = *result.judge.cases, *result.judge.new_cases
    fell = (case for case in cases if case.id in change.new_failures)
    if result.worse and all(len(s.scores) == 1 for case in fell for s in case.subjects):
        once = tr("The judge was asked only once, so this may be its noise.")
        return "human_review", sentences(failures, once)
    return "human_review", failures


def _expert_review(results: Sequence[JudgeResult]) -> ReviewStep:
    surface = {result.name: result.style for result in results if result.judge.decides}
    counting = [result for result in results if result.counts]
    if not counting or any(r.worse or r.high_risk.confirmed or r.confirmed for r in counting):
        return ReviewStep(surface=surface)
    shifts = [result.style for result in counting if result.passes_on_style]
    worse = [shift for shift in shifts if shift.shown_worse]
    cases = [] if worse else [case for result in counting for case in result.held()]
    answers: list[Answer] = [("pass", tr("No case needs an expert."))]
    answers += [("human_review", reason) for shift in shifts for reason in shift.reasons()]
    answers += [("block", reason) for shift in worse for reason in shift.reasons()]
    if n := len({case.case for case in cases if case.why == "no_verdict"}):
        no_verdict = trn(
            "The judge gave no verdict on {n:,} case that could decide the release.",
            "The judge gave no verdict on {n:,} cases that could decide the release.",
            n,
        )
        answers.append(("human_review", no_verdict))
    if n := len({case.case for case in cases if case.why not in ("no_verdict", "sample")}):
        can_rule = trn("People can rule on {n:,} case.", "People can rule on {n:,} cases.", n)
        answers.append(("human_review", can_rule))
    return ReviewStep(cases=cases, surface=surface, **_conclude(answers))


def _conclude(answers: Sequence[Answer], why_skipped: str = "") -> _Conclusion:
    """A step's status is the gravest of its answers, and its summary is what those say."""
    order: list[Status] = [*PRECEDENCE, "skipped"]
    gravest = min((status for status, _ in answers), key=order.index, default=order[-1])
    summary = sentences(*(text for status, text in answers if status in (gravest, "skipped")))
    return {"status": gravest, "summary": summary or why_skipped}
