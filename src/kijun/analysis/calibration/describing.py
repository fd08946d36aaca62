"""One judge's calibration in words and tables."""

from collections.abc import Iterator, Mapping

from kijun.analysis.calibration.acceptance import Class, Verdict
from kijun.analysis.calibration.judge import Hesitation, JudgeCalibration
from kijun.analysis.calibration.scores import Band, NearThreshold
from kijun.render.blocks import (
    Badge,
    Block,
    Cell,
    Figure,
    Heading,
    Table,
    Text,
    Tone,
    Unit,
    filled_table,
    quoted,
)
from kijun.render.figures import by_cause, count, percent, tolerance
from kijun.stats.estimate import Estimate, Rate

_TONES: dict[Verdict, Tone] = {"accepted": "good", "recalibrate": "bad", "need_labels": "warn"}
_STATUSES = {
    "met": Badge("met", "good"),
    "unproven": Badge("not yet shown", "warn"),
    "exceeded": Badge("outside", "bad"),
    "shown_exceeded": Badge("outside", "bad"),
}
_CLASSES = {
    "fail": ("more failure", "more failures"),
    "pass": ("more pass", "more passes"),
    "any": ("more label", "more labels"),
}
_SHOWN = 10  # disagreements
_ERRORS = {
    "false_accept": "false accepts",
    "false_reject": "false rejects",
    "disagreement": "disagreements",
}


def badge(verdict: Verdict) -> Badge:
    return Badge(verdict, _TONES[verdict])


def judge_blocks(name: str, judge: JudgeCalibration) -> Iterator[Block]:
    yield Heading(name, badge(judge.verdict))
    yield Text(" ".join(judge.reasons))
    yield from evidence(judge)


def evidence(judge: JudgeCalibration) -> Iterator[Block]:
    if figures := list(_figures(judge)):
        yield Table(["Against people", "Value (95% interval)", "Policy"], figures)
    if judge.due_because:
        yield Text(f"Recalibration is due now: {'; '.join(judge.due_because)}.", "warn")
    elif judge.due:
        yield Text(f"Recalibration is due on {judge.due}.")
    for sentence in _notes(judge):
        yield Text(sentence)
    if worse := [s for s in judge.slices if s.worse]:
        rows: list[list[Cell]] = [
            [s.slice, s.value, _ERRORS[s.error], Figure(s.rate)] for s in worse
        ]
        title = "Slices where it errs more than elsewhere, beyond chance"
        yield Table(["Slice", "Value", "Error", "Rate"], rows, title)
    if judge.disagreements:
        yield _disagreements(judge)


def labels_wanted(judge: JudgeCalibration) -> str:
    """As in "9 more failures and 2 more passes"."""
    return _labels(judge.needed) or "more outputs"


def labels_likely(judge: JudgeCalibration) -> str:
    """A sentence, where the labels wanted are enough only if the judge gets them all right."""
    likely = {limit.needs: limit.likely for limit in judge.limits.values() if limit.at_least}
    if any(n is None for n in likely.values()):
        return " That is enough only if it gets them all right: it errs right at its limit."
    more = {label: n for label, n in likely.items() if n and n > judge.needed.get(label, n)}
    return f" If it goes on erring as it has, that will take {_labels(more)}." if more else ""


def _labels(wanted: Mapping[Class, int]) -> str:
    return " and ".join(count(n, *_CLASSES[label]) for label, n in wanted.items())


def _figures(judge: JudgeCalibration) -> Iterator[list[Cell]]:
    figures: list[tuple[str, Estimate | None, Unit, str]] = [
        ("Agreement", judge.agreement, "percent", ""),
        ("Kappa", None if judge.basis == "scale" else judge.kappa, "number", "min_kappa"),
        ("False accepts", judge.false_accept, "percent", "max_false_accept"),
        ("False rejects", judge.false_reject, "percent", "max_false_reject"),
        ("Weighted kappa", judge.weighted_kappa, "number", "min_kappa" * (judge.basis == "scale")),
        ("Krippendorff's alpha", judge.alpha, "number", ""),
        ("Spearman's rho", judge.spearman, "number", ""),
        ("Kendall's tau", judge.kendall, "number", ""),
        ("AUC", judge.auc, "number", ""),
    ]
    figures += [(f"Kappa in order {o}", a.kappa, "number", "") for o, a in judge.orders.items()]
    for name, estimate, unit, key in figures:
        limit = judge.limits.get(key)
        if estimate and limit:
            yield [name, Figure(estimate, unit, limit.limit), _STATUSES[limit.status]]
        elif estimate and estimate.n:
            yield [name, Figure(estimate, unit), ""]


def _notes(judge: JudgeCalibration) -> Iterator[str]:
    allowed = judge.limits.get("max_false_accept")
    if judge.verdict == "accepted" and allowed and allowed.bound:
        yield (
            f"The policy lets {_one_in(allowed.limit)} slip through, "
            f"and these labels show that at most {percent(allowed.bound)} do."
        )
    if causes := ", ".join(by_cause(judge.unanswered, judge.review)):
        missing = sum(judge.unanswered.values()) + judge.review
        yield (
            f"No verdict on {missing:,} of {judge.labelled:,} ({causes}). "
            "The values above leave these out; the policy counts each as an error."
        )
    yield from _what_counts(judge)
    if judge.one_order:
        yield (
            f"{count(judge.one_order, 'pair')} had a verdict in one order only, "
            "so a preference for a position would go unseen."
        )
    if judge.hesitation and judge.basis != "rank":
        yield _hesitation(judge.hesitation)
    if judge.near_threshold and judge.near_threshold.share.count:
        yield _near(judge.near_threshold)
    if judge.band:
        yield _band(judge.band)


def _what_counts(judge: JudgeCalibration) -> Iterator[str]:
    if judge.copies:
        yield (
            "Rows that are the same in all that the judge sees count once. "
            f"Duplicates left out: {judge.copies:,}."
        )
    if judge.conversations:
        yield (
            "Rows that share a conversation are not independent evidence, so the intervals are "
            f"wider. Conversations among these {judge.labelled:,} rows: {judge.conversations:,}."
        )
    if judge.from_anchors:
        yield (
            f"Labels that only the anchors hold, and not this store: {judge.from_anchors:,}. "
            "Any that were added to another store since the last lock are not counted."
        )
    if judge.examples:
        yield f"Left out, being in the judge's rubric: {count(judge.examples, 'labelled row')}."
    if judge.tuned:
        rows = count(judge.tuned, "labelled row")
        yield f"Left out, since `kijun improve` tuned the rubric on their cases: {rows}."


def _one_in(limit: float) -> str:
    inverse = round(1 / limit, 6)
    if inverse % 1:
        return f"up to {tolerance(limit)} of failures"
    return f"up to 1 failure in {inverse:.0f}"


def _hesitation(seen: Hesitation) -> str:
    words = (
        f"Where people split, the judge differs from them on {_of(seen.errors_where_split)}; "
        f"where they agree, on {_of(seen.errors_where_agreed)}."
    )
    if seen.where_split.count or seen.where_agreed.count:
        return f"{words} It hesitates on {_of(seen.where_split)} and {_of(seen.where_agreed)}."
    return words


def _near(near: NearThreshold) -> str:
    words = (
        f"{_of(near.share)} scores lie within {near.distance:.2g} of the threshold. The judge is "
        f"wrong on {_of(near.errors)} there, and on {_of(near.errors_elsewhere)} elsewhere."
    )
    if near.flips.n:
        words += f" Repeats flip {_of(near.flips)} there, {_of(near.flips_elsewhere)} elsewhere."
    return words


def _band(band: Band) -> str:
    costs, low, high = band.costs, band.fail_below, band.pass_from
    if low is None:
        rule = "fail everything"
    elif high is None:
        rule = f"fail below {low} and review the rest"
    elif low == high:
        rule = f"pass from {high} and review nothing"
    else:
        rule = f"fail below {low}, pass from {high} and review the rest"
    now = f" (now {band.cost_now.value:.2g})" if band.cost_now else ""
    return (
        f"If a false accept costs {costs.false_accept:g}, a false reject {costs.false_reject:g} "
        f"and a review {costs.review:g}, it is cheapest to {rule}. On labels that did not choose "
        f"the cuts, that costs {band.cost.value:.2g} a row{now}, reviews {_of(band.reviewed)} "
        f"and passes {_of(band.false_accept)} failures."
    )


def _of(rate: Rate) -> str:
    return f"{rate.count:,} of {rate.n:,}"


def _disagreements(judge: JudgeCalibration) -> Table:
    listed, total = judge.disagreements[:_SHOWN], judge.agreement.n - judge.agreement.count
    several_runs = len({row.run for row in listed}) > 1
    columns: dict[str, list[Cell]] = {
        "Run": [row.run if several_runs else None for row in listed],
        "Id": [row.id for row in listed],
        "Step": [row.step or None for row in listed],
        "People": [row.people for row in listed],
        "Judge": [
            row.judge + ("" if row.score is None else f" ({row.score:.3g})") for row in listed
        ],
        "Reason": [quoted(row.reason) for row in listed],
    }
    title = (f"{len(listed)} of " if total > len(listed) else "") + count(total, "disagreement")
    title += ", missed failures first" if judge.false_accept.count else ""
    return filled_table(columns, title)
