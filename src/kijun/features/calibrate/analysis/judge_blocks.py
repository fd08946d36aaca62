"""The tables and paragraphs that show one judge's calibration, in every report that has one."""

from collections.abc import Iterator

from kijun.features.calibrate.analysis.judge import Hesitation, JudgeCalibration
from kijun.features.calibrate.analysis.scores import Band, NearThreshold
from kijun.features.calibrate.analysis.second_person import VersusPerson
from kijun.features.calibrate.analysis.slices import slice_value
from kijun.i18n import joined, sentences, tr, trc, trn
from kijun.render.blocks import (
    Block,
    Cell,
    Figure,
    Table,
    Text,
    Unit,
    details,
    filled_table,
    quoted,
)
from kijun.render.figures import amount, by_cause, percent, tolerance, with_commas
from kijun.render.terms import LIMIT_STATUSES
from kijun.stats.estimate import Estimate, Rate

_ERRORS = {
    "false_accept": tr("false accepts"),
    "false_reject": tr("false rejects"),
    "disagreement": tr("disagreements"),
}
_SHOWN = 10  # disagreements


def evidence_blocks(judge: JudgeCalibration, *, tables: bool = True) -> Iterator[Block]:
    """A judge's figures, notes, worst slices and disagreements, for `calibrate` and `lock`.

    Without `tables`, a short report keeps only the notes that bear on the verdict.
    """
    accepted = judge.verdict == "accepted"
    if figures := list(_figures(judge)):
        columns = [tr("Against people"), tr("Value (95% interval)"), tr("Policy")]
        width = 3 if judge.standard == "limits" else 2
        limited = [place for place, row in enumerate(figures, 1) if row[2]]
        brief = max(limited) if limited else None
        shown = [row[:width] for row in figures]
        yield Table(columns[:width], shown, brief=brief, detail=not tables)
    if judge.versus_person and judge.versus_person.person.kappa.value is not None:
        held = judge.standard == "person"
        matters = tables and (held or judge.limited_by == "labels")
        yield from details([_beside_a_person(judge.versus_person, held)], when=not matters)
    if judge.due_because:
        why = joined(trc("between reasons", "; "), judge.due_because)
        yield Text(tr("Recalibration is due now: {why}.", why=why), "warn")
    elif judge.due:
        yield Text(tr("Recalibration is due on {date}.", date=judge.due), detail=True)
    yield from map(Text, _notes(judge))
    yield from details(map(Text, _where_it_errs(judge)))
    if worse := [s for s in judge.slices if s.worse]:
        rows: list[list[Cell]] = [
            [s.slice, slice_value(s.slice, s.value), _ERRORS[s.error], Figure(s.rate)]
            for s in worse
        ]
        title = tr("Slices where it errs more than elsewhere, beyond chance")
        columns = [tr("Slice"), tr("Value"), trc("of a judge", "Error"), tr("Rate")]
        # A weak slice qualifies an acceptance, however many judges the report holds.
        yield Table(columns, rows, title, brief=3, detail=not (tables or accepted))
    if judge.disagreements:
        yield from details([_disagreements(judge)], when=accepted or not tables)


def _figures(judge: JudgeCalibration) -> Iterator[list[Cell]]:
    on_scale = judge.basis == "scale"
    figures: list[tuple[str, Estimate | None, Unit, str]] = [
        (tr("Agreement"), judge.agreement, "percent", ""),
        (tr("Kappa"), None if on_scale else judge.kappa, "number", "min_kappa"),
        (tr("False accepts"), judge.false_accept, "percent", "max_false_accept"),
        (tr("False rejects"), judge.false_reject, "percent", "max_false_reject"),
        (tr("Weighted kappa"), judge.weighted_kappa, "number", "min_kappa" if on_scale else ""),
        (tr("Krippendorff's alpha"), judge.alpha, "number", ""),
        (tr("Spearman's rho"), judge.spearman, "number", ""),
        (tr("Kendall's tau"), judge.kendall, "number", ""),
        ("AUC", judge.auc, "number", ""),
    ]
    figures += [
        (tr("Kappa in order {order}", order=o), a.kappa, "number", "")
        for o, a in judge.orders.items()
    ]
    for name, estimate, unit, key in figures:
        limit = judge.limits.get(key) if judge.standard == "limits" else None
        if estimate and limit:
            yield [name, Figure(estimate, unit, limit.limit), LIMIT_STATUSES[limit.status].badge]
        elif estimate and estimate.n:
            yield [name, Figure(estimate, unit), ""]


def _beside_a_person(versus: VersusPerson, held: bool) -> Table:
    """The limits are shown only where the judge is `held` to them."""
    names: dict[str, tuple[str, Unit, Unit]] = {
        "kappa": (tr("Kappa"), "number", "number"),
        "false_accept": (tr("False accepts"), "percent", "points"),
        "false_reject": (tr("False rejects"), "percent", "points"),
    }
    rows: list[list[Cell]] = []
    for key, (name, unit, gap) in names.items():
        if limit := versus.limits.get(f"versus_person.{key}"):
            own = [amount(getattr(r, key).value, unit) for r in (versus.judge, versus.person)]
            less = Figure(getattr(versus, key), gap, limit.limit if held else None)
            rows.append([name, *own, less, *([LIMIT_STATUSES[limit.status].badge] if held else [])])
    columns = [tr("Against one person"), tr("Judge"), tr("Second person"), tr("Difference")]
    title = trn(
        "{n:,} row with a second opinion", "{n:,} rows with a second opinion", versus.kappa.n
    )
    return Table([*columns, tr("Policy")] if held else columns, rows, title)


def _notes(judge: JudgeCalibration) -> Iterator[str]:
    allowed = judge.limits.get("max_false_accept")
    if judge.verdict == "accepted" and allowed and allowed.bound:
        yield _failures_allowed(allowed.limit, allowed.bound)
    if judge.verdict == "accepted" and judge.standard == "person":
        yield tr(
            "The judge is held to a second person, in place of `min_kappa`, `max_false_accept` and "
            "`max_false_reject`. It may err as often as a person does."
        )
    if judge.tries > 1:
        yield tr(
            "This is try {n:,} on these labels. Each try is one more chance of a lucky result, so "
            "each needs a little more evidence than the last.",
            n=judge.tries,
        )
    if causes := by_cause(judge.unanswered, judge.review):
        yield tr(
            "No verdict on {missing:,} of {all:,} ({causes}). The values above leave these out; "
            "the policy counts each as an error.",
            missing=sum(judge.unanswered.values()) + judge.review,
            all=judge.labelled,
            causes=with_commas(causes),
        )
    yield from _what_counts(judge)
    if judge.one_order:
        yield trn(
            "{n:,} pair had a verdict in one order only, so a preference for a position would go "
            "unseen.",
            "{n:,} pairs had a verdict in one order only, so a preference for a position would go "
            "unseen.",
            judge.one_order,
        )


def _where_it_errs(judge: JudgeCalibration) -> Iterator[str]:
    if judge.hesitation and judge.basis != "rank":
        yield _hesitation(judge.hesitation)
    if judge.near_threshold and judge.near_threshold.share.count:
        yield _near(judge.near_threshold)
    if judge.band:
        yield _band(judge.band)


def _what_counts(judge: JudgeCalibration) -> Iterator[str]:
    if judge.copies:
        yield tr(
            "Rows that are the same in all that the judge sees count once. Duplicates left out: "
            "{n:,}.",
            n=judge.copies,
        )
    if judge.conversations:
        yield tr(
            "Rows that share a conversation are not independent evidence, so the intervals are "
            "wider. Conversations among these {rows:,} rows: {n:,}.",
            rows=judge.labelled,
            n=judge.conversations,
        )
    if judge.from_anchors:
        yield tr(
            "Labels that only the anchors hold, and not this store: {n:,}. Any that were added to "
            "another store since the last lock are not counted.",
            n=judge.from_anchors,
        )
    if judge.examples:
        yield trn(
            "Left out, being in the judge's rubric: {n:,} labelled row.",
            "Left out, being in the judge's rubric: {n:,} labelled rows.",
            judge.examples,
        )
    if judge.tuned:
        yield trn(
            "Left out, since `improve` or `choose` used their cases: {n:,} labelled row.",
            "Left out, since `improve` or `choose` used their cases: {n:,} labelled rows.",
            judge.tuned,
        )


def _failures_allowed(limit: float, bound: float) -> str:
    one_in = round(1 / limit, 6)
    if one_in % 1:
        return tr(
            "The policy lets up to {limit} of failures slip through, and these labels show that at "
            "most {bound} do.",
            limit=tolerance(limit),
            bound=percent(bound),
        )
    return tr(
        "The policy lets up to 1 failure in {n:.0f} slip through, and these labels show that at "
        "most {bound} do.",
        n=one_in,
        bound=percent(bound),
    )


def _hesitation(rates: Hesitation) -> str:
    errors = tr(
        "Where people split, the judge differs from them on {split}; where they agree, on "
        "{agreed}.",
        split=_of(rates.errors_where_split),
        agreed=_of(rates.errors_where_agreed),
    )
    hesitates = tr(
        "It hesitates on {split} and {agreed}.",
        split=_of(rates.where_split),
        agreed=_of(rates.where_agreed),
    )
    return sentences(
        errors, hesitates if rates.where_split.count or rates.where_agreed.count else None
    )


def _near(near: NearThreshold) -> str:
    errors = tr(
        "{share} scores lie within {distance:.2g} of the threshold. The judge is wrong on {there} "
        "there, and on {elsewhere} elsewhere.",
        share=_of(near.share),
        distance=near.distance,
        there=_of(near.errors),
        elsewhere=_of(near.errors_elsewhere),
    )
    flips = tr(
        "Repeats flip {there} there, {elsewhere} elsewhere.",
        there=_of(near.flips),
        elsewhere=_of(near.flips_elsewhere),
    )
    return sentences(errors, flips if near.flips.n else None)


def _band(band: Band) -> str:
    low, high = band.fail_below, band.pass_from
    values = band.costs.model_dump() | {"low": low, "high": high}
    if low is None:
        rule = tr(
            "If a false accept costs {false_accept:g}, a false reject {false_reject:g} and a "
            "review {review:g}, it is cheapest to fail everything.",
            **values,
        )
    elif high is None:
        rule = tr(
            "If a false accept costs {false_accept:g}, a false reject {false_reject:g} and a "
            "review {review:g}, it is cheapest to fail below {low} and review the rest.",
            **values,
        )
    elif low == high:
        rule = tr(
            "If a false accept costs {false_accept:g}, a false reject {false_reject:g} and a "
            "review {review:g}, it is cheapest to pass from {high} and review nothing.",
            **values,
        )
    else:
        rule = tr(
            "If a false accept costs {false_accept:g}, a false reject {false_reject:g} and a "
            "review {review:g}, it is cheapest to fail below {low}, pass from {high} and review "
            "the rest.",
            **values,
        )
    cost = tr("{cost:.2g} a row", cost=band.cost.value)
    if band.cost_now:
        cost = tr("{cost} (now {now:.2g})", cost=cost, now=band.cost_now.value)
    result = tr(
        "On labels that did not choose the cuts, that costs {cost}, reviews {reviewed} and passes "
        "{missed} failures.",
        cost=cost,
        reviewed=_of(band.reviewed),
        missed=_of(band.false_accept),
    )
    return sentences(rule, result)


def _of(rate: Rate) -> str:
    return tr("{count:,} of {n:,}", count=rate.count, n=rate.n)


def _disagreements(judge: JudgeCalibration) -> Table:
    shown, total = judge.disagreements[:_SHOWN], judge.agreement.n - judge.agreement.count
    several_runs = len({row.run for row in shown}) > 1
    columns: dict[str, list[Cell]] = {
        tr("Run"): [row.run if several_runs else None for row in shown],
        tr("Id"): [row.id for row in shown],
        tr("Step"): [row.step or None for row in shown],
        tr("People"): [row.people for row in shown],
        tr("Judge"): [
            row.judge + ("" if row.score is None else f" ({row.score:.3g})") for row in shown
        ],
        tr("Reason"): [quoted(row.reason) for row in shown],
    }
    title = trn("{n:,} disagreement", "{n:,} disagreements", total)
    if total > len(shown):
        title = tr("{shown} of {total:,} disagreements", shown=len(shown), total=total)
    if judge.false_accept.count:
        title = tr("{disagreements}, missed failures first", disagreements=title)
    return filled_table(columns, title, brief=3)
