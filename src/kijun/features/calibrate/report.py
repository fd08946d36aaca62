"""The report of `calibrate`."""

from collections.abc import Iterator
from typing import Any

from pydantic import computed_field

from kijun.features.calibrate.analysis.acceptance import EXIT_CODES, Verdict, worst_verdict
from kijun.features.calibrate.analysis.advice import (
    advice_blocks,
    labels_likely,
    labels_wanted,
    most_in_need,
    person_step,
    second_opinions_step,
    step_before_gating,
    threshold_to_try,
)
from kijun.features.calibrate.analysis.golden_audit import GoldenSetAudit, JudgesSupported
from kijun.features.calibrate.analysis.judge import JudgeCalibration
from kijun.features.calibrate.analysis.judge_blocks import evidence_blocks
from kijun.features.calibrate.analysis.people import RaterAgreement
from kijun.i18n import Translated, sentences, tr, trn
from kijun.render import toml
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
    details,
    filled_table,
)
from kijun.render.figures import fraction, listed, number, with_commas, with_interval
from kijun.render.report import RESUME, Report
from kijun.render.terms import VERDICTS
from kijun.stats.estimate import Estimate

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
        # While labels are lacking, the next step gives the one number to aim for.
        if self.support and self.support.short and self.verdict != "need_labels":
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
            entries = (toml.table("gate", name, self.what_if) for name in self._deciding)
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
        if judge.gates and (neediest := most_in_need(at_fault)):
            name, judge = neediest, at_fault[neediest]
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
            return sentences(step, labels_likely(judge))
        return sentences(self._once_refused(name, judge), threshold_to_try(judge))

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
        if step := step_before_gating(judge, self.in_project):
            return step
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
