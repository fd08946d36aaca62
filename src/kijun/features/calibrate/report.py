"""The report of `calibrate`."""

from collections.abc import Iterator, Mapping

from pydantic import computed_field

from kijun.features.calibrate.analysis.acceptance import EXIT_CODES, Class, Verdict, worst_verdict
from kijun.features.calibrate.analysis.judge import Hesitation, JudgeCalibration
from kijun.features.calibrate.analysis.people import GoldenSetAudit, JudgesSupported, RaterAgreement
from kijun.features.calibrate.analysis.scores import Band, NearThreshold
from kijun.render.blocks import (
    Badge,
    Block,
    Cell,
    Figure,
    Heading,
    Headline,
    Next,
    Table,
    Text,
    Tone,
    Unit,
    filled_table,
    quoted,
)
from kijun.render.figures import (
    by_cause,
    count,
    fraction,
    listed,
    percent,
    tolerance,
    with_interval,
)
from kijun.render.report import RESUME, Report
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


def verdict_badge(verdict: Verdict) -> Badge:
    return Badge(verdict, _TONES[verdict])


def judge_blocks(name: str, judge: JudgeCalibration) -> Iterator[Block]:
    yield Heading(name, verdict_badge(judge.verdict))
    yield Text(" ".join(judge.reasons))
    yield from evidence_blocks(judge)


def evidence_blocks(judge: JudgeCalibration) -> Iterator[Block]:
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


_IN_FULL = 3  # with more judges than this, only those that gate are described in full


class Calibration(Report):
    judges: dict[str, JudgeCalibration]
    people: dict[str, RaterAgreement]  # by criterion
    golden_set: dict[str, GoldenSetAudit]  # the same
    support: JudgesSupported | None = None  # where several judges gate
    notes: list[str] = []  # how the input was read, and what was left out
    in_project: bool = True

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
        yield Headline(self._headline(), verdict_badge(self.verdict))
        yield from map(Text, self.notes)
        if len(self.judges) > 1:
            yield self._overview()
        if self.support and self.support.short:
            yield Text(self.support.sentence(), "warn")
        for name, people in self.people.items():
            if people.alpha.n:
                yield Heading("People" + f" on {name}" * self.in_project)
                yield from people.blocks()
        for name, judge in self.judges.items():
            if len(self.judges) == 1:
                yield from self._only(name, judge)
            elif len(self.judges) <= _IN_FULL or judge.gates:
                yield from judge_blocks(name, judge)
        for name, people in self.people.items():
            if people.labelled:
                yield Heading("The golden set" + f" for {name}" * self.in_project)
                yield Text(_holdings(people))
                yield from self.golden_set[name].blocks()
        yield Next(self._next())

    @property
    def _deciding(self) -> dict[str, JudgeCalibration]:
        return {name: judge for name, judge in self.judges.items() if judge.gates} or self.judges

    def _headline(self) -> str:
        if not self.judges:
            return "No judge has rated what people labelled, so only the labels are assessed."
        if len(self.judges) == 1:
            return next(iter(self.judges.values())).reasons[0]
        accepted = [f"`{name}`" for name, j in self._deciding.items() if j.verdict == "accepted"]
        noun = "judge" if len(self._deciding) == len(self.judges) else "gating judge"
        among = count(len(self._deciding), noun)
        verb = "are" if accepted[1:] else "is"
        return f"Of {among}, {listed(accepted or ['none'])} {verb} accepted."

    def _only(self, name: str, judge: JudgeCalibration) -> Iterator[Block]:
        """The headline has given its verdict and first reason."""
        yield Heading(name)
        if judge.reasons[1:]:
            yield Text(" ".join(judge.reasons[1:]))
        yield from evidence_blocks(judge)

    def _overview(self) -> Table:
        judges = sorted(self.judges.items(), key=lambda pair: _merit(pair[1]))
        columns: dict[str, list[Cell]] = {
            "Judge": [name + " (gates)" * judge.gates for name, judge in judges],
            "Verdict": [verdict_badge(judge.verdict) for _, judge in judges],
            "Kappa": [_number(judge.kappa) for _, judge in judges],
            "By rank alone": [_by_rank(judge) for _, judge in judges],
            "False accepts": [fraction(judge.false_accept) for _, judge in judges],
            "False rejects": [fraction(judge.false_reject) for _, judge in judges],
            "No verdict": [sum(j.unanswered.values()) + j.review for _, j in judges],
        }
        hint = "Name a judge with --judge to see its evidence" if len(judges) > _IN_FULL else ""
        return filled_table(columns, hint)

    def _next(self) -> str:
        if self.cut_short:
            return RESUME
        if not self.judges:
            return "Add a judge to kijun.toml, or another tool's with `kijun add verdicts`."
        at_fault = {name: j for name, j in self._deciding.items() if j.verdict == self.verdict}
        name, judge = min(at_fault.items(), key=lambda pair: _merit(pair[1]))
        if self.verdict == "accepted":
            return self._once_accepted(name, judge)
        if any(limit.needs != "any" and limit.limit == 0 for limit in judge.limits.values()):
            return "Raise the limit above 0, then calibrate again."
        if self.verdict == "need_labels":
            how = ", with `kijun serve` or `kijun add labels`" * self.in_project
            return f"Label {labels_wanted(judge)}{how}.{labels_likely(judge)}"
        if judge.basis == "rank":
            if judge.auc is None:
                how = "`pass_from` in kijun.toml" if self.in_project else "`--pass-from`"
                return f"Say which of people's labels pass, with {how}, and give a threshold."
            how = f"`threshold` under [judges.{name}]" if self.in_project else "`--threshold`"
            return f"Say from which score `{name}` passes, with {how}."
        if sum(judge.unanswered.values()) > judge.agreement.n - judge.agreement.count:
            how = ": `kijun trace RUN ID` shows a reply" * (judge.kind != "recorded")
            return f"Find out why `{name}` gave no verdict{how}. Then calibrate it again."
        if self.people[judge.criterion or ""].weak:
            return "Make the rubric clear enough for people to agree, label again, then calibrate."
        how = f" (`kijun improve {name}` proposes a rubric)" if judge.kind == "model" else ""
        return f"Read the disagreements, improve the judge{how}, then calibrate it again."

    def _once_accepted(self, name: str, judge: JudgeCalibration) -> str:
        if not self.in_project:
            return "To lock the judge and gate releases on it, start a project with `kijun init`."
        if judge.kind == "recorded":
            return "A recorded judge cannot gate. Add it to kijun.toml as a model or a function."
        if not judge.gates:
            return f"To gate on it, add [gate.{name}] to kijun.toml, then run `kijun lock`."
        dues = [j.due for j in self._deciding.values() if j.due and not j.due_because]
        if len(dues) == len(self._deciding):
            return f"Nothing, until recalibration is due on {min(dues)}."
        return "Lock it with `kijun lock --baseline RUN`, which also tests for noise and bias."


def _merit(judge: JudgeCalibration) -> tuple[bool, str, float]:
    """Those that gate come first, then the best for each criterion."""
    measured = (e.value for e in (judge.kappa, judge.auc, judge.spearman) if e)
    best = next((value for value in measured if value is not None), -1)
    return not judge.gates, judge.criterion or "", -best


def _number(estimate: Estimate) -> Figure | None:
    return Figure(estimate, "number") if estimate.n else None


def _by_rank(judge: JudgeCalibration) -> str | None:
    name, found = ("AUC", judge.auc) if judge.auc else ("rho", judge.spearman)
    return f"{name} {with_interval(found, 'number')}" if found and judge.basis == "rank" else None


def _holdings(people: RaterAgreement) -> str:
    labels = ", ".join(f"{label}: {n:,}" for label, n in people.verdicts.items() if n)
    spread = f" ({labels})" if len(people.verdicts) <= 11 else ""
    words = f"{count(people.labelled, 'row')}{spread}, from {count(people.raters, 'rater')}."
    if not people.alpha.n:
        words += " No row has two labels, so how far people agree is unknown."
    return words
