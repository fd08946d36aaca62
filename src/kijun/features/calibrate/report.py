"""The report of `calibrate`."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import computed_field

from kijun.features.calibrate.analysis.acceptance import EXIT_CODES, Class, Verdict, worst_verdict
from kijun.features.calibrate.analysis.advice import (
    advice_blocks,
    gate_entry,
    person_step,
    second_opinions_step,
)
from kijun.features.calibrate.analysis.judge import Hesitation, JudgeCalibration, slice_value
from kijun.features.calibrate.analysis.people import GoldenSetAudit, JudgesSupported, RaterAgreement
from kijun.features.calibrate.analysis.scores import Band, NearThreshold
from kijun.features.calibrate.analysis.second_person import VersusPerson
from kijun.i18n import Translated, joined, sentences, tr, trc, trn
from kijun.render.blocks import (
    Block,
    Cell,
    Code,
    Figure,
    Heading,
    Headline,
    Next,
    Table,
    Text,
    Unit,
    details,
    filled_table,
    quoted,
)
from kijun.render.figures import (
    amount,
    by_cause,
    fraction,
    listed,
    number,
    percent,
    tolerance,
    with_commas,
    with_interval,
)
from kijun.render.report import RESUME, Report
from kijun.render.terms import LIMIT_STATUSES, VERDICTS
from kijun.stats.estimate import Estimate, Rate

_ERRORS = {
    "false_accept": tr("false accepts"),
    "false_reject": tr("false rejects"),
    "disagreement": tr("disagreements"),
}
_SHOWN = 10  # disagreements
_BEST = 12  # judges in a short report's overview
_IN_FULL = 3  # with more judges than this, only those that gate are described in full


class Calibration(Report):
    """How each judge compares with people, and how good the labels are as a test."""

    judges: dict[str, JudgeCalibration]
    people: dict[str, RaterAgreement]  # by criterion
    golden_set: dict[str, GoldenSetAudit]  # the same
    support: JudgesSupported | None = None  # where several judges gate
    notes: list[Translated] = []  # how the input was read, and what was left out
    in_project: bool = True
    what_if: dict[str, Any] = {}  # the keys that replaced those of kijun.toml, in this report alone

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        """The worst among the judges that gate, or among all where none does."""
        verdicts = [judge.verdict for judge in self._deciding.values()]
        return worst_verdict(verdicts) if verdicts else "need_labels"

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def blocks(self) -> Iterator[Block]:
        yield Headline(self._headline(), VERDICTS[self.verdict].badge)
        yield from map(Text, self.notes)
        if len(self.judges) > 1:
            yield self._overview()
        if self.support and self.support.short:
            yield Text(self.support.sentence(), "warn")
        yield from self._weak_rubrics()
        yield from details(self._among_people(), when=bool(self.judges))
        for name, judge in self.judges.items():
            if len(self.judges) == 1:
                yield from self._only(name, judge)
            elif len(self.judges) <= _IN_FULL or judge.gates:
                yield from _judge_blocks(name, judge, self.in_project)
        yield from details(self._golden_sets(), when=not self._golden_sets_matter)
        yield from self._to_adopt()
        yield Next(self._next())

    def _weak_rubrics(self) -> Iterator[Block]:
        weak = {name: number(p.ceiling.value) for name, p in self.people.items() if p.weak}
        named = [tr("{alpha} on {criterion}", alpha=a, criterion=name) for name, a in weak.items()]
        if weak:
            warning = tr(
                "People barely agree with each other (alpha {alpha}), so the rubric is the "
                "problem: no judge can match labels that people cannot repeat.",
                alpha=listed(named if len(self.people) > 1 else [*weak.values()], len(weak)),
            )
            yield Text(warning, "warn")

    def _among_people(self) -> Iterator[Block]:
        for name, people in self.people.items():
            if people.alpha.n:
                yield Heading(
                    tr("People on {criterion}", criterion=name) if self.in_project else tr("People")
                )
                yield from people.blocks()

    @property
    def _golden_sets_matter(self) -> bool:
        """Whether the labels are the answer, or have a gap that qualifies an acceptance."""
        if self.verdict == "accepted":
            return any(audit.gaps.keys() - {"kinds"} for audit in self.golden_set.values())
        return self.verdict == "need_labels" and len(self.judges) <= 1

    def _golden_sets(self) -> Iterator[Block]:
        for name, people in self.people.items():
            if people.labelled:
                yield Heading(
                    tr("The golden set for {criterion}", criterion=name)
                    if self.in_project
                    else tr("The golden set")
                )
                yield Text(_golden_set_size(people))
                yield from self.golden_set[name].blocks()

    def _to_adopt(self) -> Iterator[Block]:
        if self.what_if and self.verdict == "accepted":
            entries = (gate_entry(name, self.what_if) for name in self._deciding)
            yield Code(tr("To adopt this policy"), "\n".join(entries))

    @property
    def _deciding(self) -> dict[str, JudgeCalibration]:
        return {name: judge for name, judge in self.judges.items() if judge.gates} or self.judges

    def _headline(self) -> str:
        if not self.judges:
            return tr("No judge has rated what people labelled, so only the labels are assessed.")
        if len(self.judges) == 1:
            return next(iter(self.judges.values())).reasons[0]
        accepted = [f"`{name}`" for name, j in self._deciding.items() if j.verdict == "accepted"]
        n = len(self._deciding)
        among = trn("{n:,} judge", "{n:,} judges", n)
        if n < len(self.judges):
            among = trn("{n:,} gating judge", "{n:,} gating judges", n)
        if not accepted:
            return tr("Of {judges}, none is accepted.", judges=among)
        return trn(
            "Of {judges}, {names} is accepted.",
            "Of {judges}, {names} are accepted.",
            len(accepted),
            judges=among,
            names=listed(accepted),
        )

    def _only(self, name: str, judge: JudgeCalibration) -> Iterator[Block]:
        """The evidence on a lone judge, whose verdict and first reason are in the headline."""
        yield Heading(name)
        if judge.reasons[1:]:
            yield Text(sentences(*judge.reasons[1:]))
        yield from evidence_blocks(judge)
        yield from advice_blocks(name, judge, self.in_project)

    def _overview(self) -> Table:
        judges = sorted(self.judges.items(), key=lambda pair: _best_first(pair[1]))
        columns: dict[str, list[Cell]] = {
            tr("Judge"): [
                tr("{name} (gates)", name=name) if judge.gates else name for name, judge in judges
            ],
            tr("Verdict"): [VERDICTS[judge.verdict].badge for _, judge in judges],
            tr("Kappa"): [_number(judge.kappa) for _, judge in judges],
            tr("By rank alone"): [_by_rank(judge) for _, judge in judges],
            tr("False accepts"): [fraction(judge.false_accept) for _, judge in judges],
            tr("False rejects"): [fraction(judge.false_reject) for _, judge in judges],
            tr("No verdict"): [sum(j.unanswered.values()) + j.review for _, j in judges],
        }
        hint = tr("Name a judge with --judge to see its evidence") if len(judges) > _IN_FULL else ""
        return filled_table(columns, hint, brief=max(_BEST, sum(j.gates for _, j in judges)))

    def _next(self) -> str:
        if self.cut_short:
            return RESUME
        if not self.judges:
            return tr("Add a judge to kijun.toml, or another tool's with `kijun add verdicts`.")
        at_fault = {name: j for name, j in self._deciding.items() if j.verdict == self.verdict}
        name, judge = min(at_fault.items(), key=lambda pair: _best_first(pair[1]))
        if self.verdict == "accepted":
            return self._once_accepted(name, judge)
        if any(limit.needs != "any" and limit.limit == 0 for limit in judge.limits.values()):
            return tr("Raise the limit above 0, then calibrate again.")
        if self.verdict == "need_labels" and "store" in judge.limits:
            return tr(
                "Calibrate where the labels are kept, or set KIJUN_STORE to that store. Here, "
                "`kijun lock` takes the judge only with `--reason`."
            )
        if self.verdict == "need_labels" and judge.second_opinions:
            return second_opinions_step(judge, self.in_project)
        if self.verdict == "need_labels":
            step = tr("Label {labels}.", labels=labels_wanted(judge))
            if self.in_project:
                step = tr(
                    "Label {labels}, with `kijun serve` or `kijun add labels`.",
                    labels=labels_wanted(judge),
                )
            return sentences(step, _labels_likely(judge))
        return sentences(self._once_refused(name, judge), _even_threshold(judge))

    def _once_refused(self, name: str, judge: JudgeCalibration) -> str:
        if judge.basis == "rank" and judge.auc is None:
            option = tr("`pass_from` in kijun.toml") if self.in_project else "`--pass-from`"
            return tr(
                "Say which of people's labels pass, with {option}, and give a threshold.",
                option=option,
            )
        if judge.basis == "rank":
            key = tr("`threshold` under [judges.{name}]", name=name)
            return tr(
                "Say from which score `{name}` passes, with {option}.",
                name=name,
                option=key if self.in_project else "`--threshold`",
            )
        if sum(judge.unanswered.values()) > judge.agreement.n - judge.agreement.count:
            if judge.kind == "recorded":
                return tr(
                    "Find out why `{name}` gave no verdict. Then calibrate it again.", name=name
                )
            return tr(
                "Find out why `{name}` gave no verdict: `kijun trace RUN ID` shows a reply. Then "
                "calibrate it again.",
                name=name,
            )
        if judge.limited_by == "labels" and judge.standard == "limits":
            return person_step(name, judge, self.in_project)
        if judge.limited_by == "rubric":
            return tr(
                "Make the rubric clear enough for people to agree, label again, then calibrate."
            )
        if judge.kind == "model":
            return tr(
                "Read the disagreements, improve the judge (`kijun improve {name}` proposes a "
                "rubric), then calibrate it again.",
                name=name,
            )
        return tr("Read the disagreements, improve the judge, then calibrate it again.")

    def _once_accepted(self, name: str, judge: JudgeCalibration) -> str:
        if not self.in_project:
            return tr(
                "To lock the judge and gate releases on it, start a project with `kijun init`."
            )
        if judge.kind == "recorded":
            return tr(
                "A recorded judge cannot gate. Add it to kijun.toml as a model or a function."
            )
        if self.what_if:
            return tr("Put those lines in kijun.toml, then run `kijun lock --baseline RUN`.")
        if not judge.gates:
            return tr(
                "To gate on it, add [gate.{name}] to kijun.toml, then run `kijun lock`.", name=name
            )
        dues = [j.due for j in self._deciding.values() if j.due and not j.due_because]
        if len(dues) == len(self._deciding):
            return tr("Nothing, until recalibration is due on {date}.", date=min(dues))
        return tr("Lock it with `kijun lock --baseline RUN`, which also tests for noise and bias.")


def _judge_blocks(name: str, judge: JudgeCalibration, in_project: bool) -> Iterator[Block]:
    yield Heading(name, VERDICTS[judge.verdict].badge)
    yield Text(sentences(*judge.reasons))
    yield from evidence_blocks(judge, tables=False)
    yield from advice_blocks(name, judge, in_project, alone=False)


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


def labels_wanted(judge: JudgeCalibration) -> str:
    """The labels that the judge still needs, as in "9 more failures and 2 more passes"."""
    return _labels(judge.needed) if judge.needed else tr("more outputs")


def _even_threshold(judge: JudgeCalibration) -> str | None:
    """A threshold worth trying, unless the judge is not what needs to change."""
    if judge.even_threshold is None or judge.limited_by in ("labels", "rubric"):
        return None
    return tr(
        "With a threshold of {score}, it would pass as many as a person does.",
        score=judge.even_threshold,
    )


def _labels_likely(judge: JudgeCalibration) -> str | None:
    """A warning, where the labels wanted are enough only if the judge gets them all right."""
    likely = {limit.needs: limit.likely for limit in judge.limits.values() if limit.at_least}
    if any(n is None for n in likely.values()):
        return tr("That is enough only if it gets them all right: it errs right at its limit.")
    more = {label: n for label, n in likely.items() if n and n > judge.needed.get(label, n)}
    if not more:
        return None
    return tr("If it goes on erring as it has, that will take {labels}.", labels=_labels(more))


def _labels(wanted: Mapping[Class, int]) -> str:
    def more(label: Class, n: int) -> str:
        if label == "fail":
            return trn("{n:,} more failure", "{n:,} more failures", n)
        if label == "pass":
            return trn("{n:,} more pass", "{n:,} more passes", n)
        return trn("{n:,} more label", "{n:,} more labels", n)

    return listed([more(label, n) for label, n in wanted.items()])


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


def _best_first(judge: JudgeCalibration) -> tuple[bool, str, float]:
    """Those that gate come first, then the best for each criterion."""
    measured = (e.value for e in (judge.kappa, judge.auc, judge.spearman) if e)
    best = next((value for value in measured if value is not None), -1)
    return not judge.gates, judge.criterion or "", -best


def _number(estimate: Estimate) -> Figure | None:
    return Figure(estimate, "number") if estimate.n else None


def _by_rank(judge: JudgeCalibration) -> str | None:
    name, found = ("AUC", judge.auc) if judge.auc else ("rho", judge.spearman)
    return f"{name} {with_interval(found, 'number')}" if found and judge.basis == "rank" else None


def _golden_set_size(people: RaterAgreement) -> str:
    rows = trn("{n:,} row", "{n:,} rows", people.labelled)
    if len(people.verdicts) <= 11:
        labels = with_commas(f"{label}: {n:,}" for label, n in people.verdicts.items() if n)
        rows = tr("{rows} ({labels})", rows=rows, labels=labels)
    size = trn("{rows}, from {n:,} rater.", "{rows}, from {n:,} raters.", people.raters, rows=rows)
    if people.alpha.n:
        return size
    return sentences(size, tr("No row has two labels, so how far people agree is unknown."))
