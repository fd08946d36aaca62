"""The report of `calibrate`."""

from collections.abc import Iterator

from pydantic import computed_field

from kijun.analysis.calibration import describing
from kijun.analysis.calibration.acceptance import EXIT_CODES, Verdict, worst
from kijun.analysis.calibration.audit import Audit, Support
from kijun.analysis.calibration.judge import JudgeCalibration
from kijun.analysis.calibration.people import People
from kijun.render.blocks import (
    Block,
    Cell,
    Figure,
    Heading,
    Headline,
    Next,
    Table,
    Text,
    filled_table,
)
from kijun.render.figures import count, fraction, listed, with_interval
from kijun.render.report import RESUME, Report
from kijun.stats.estimate import Estimate

_IN_FULL = 3  # with more judges than this, only those that gate are described in full


class Calibration(Report):
    judges: dict[str, JudgeCalibration]
    people: dict[str, People]  # by criterion
    golden_set: dict[str, Audit]  # the same
    support: Support | None = None  # where several judges gate
    notes: list[str] = []  # how the input was read, and what was left out
    in_project: bool = True

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        """The worst among the judges that gate, or among all where none does."""
        verdicts = [judge.verdict for judge in self._deciding.values()]
        return worst(verdicts) if verdicts else "need_labels"

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def blocks(self) -> Iterator[Block]:
        yield Headline(self._headline(), describing.badge(self.verdict))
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
                yield from describing.judge_blocks(name, judge)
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
        yield from describing.evidence(judge)

    def _overview(self) -> Table:
        judges = sorted(self.judges.items(), key=lambda pair: _merit(pair[1]))
        columns: dict[str, list[Cell]] = {
            "Judge": [name + " (gates)" * judge.gates for name, judge in judges],
            "Verdict": [describing.badge(judge.verdict) for _, judge in judges],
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
            return f"Label {describing.labels_wanted(judge)}{how}.{describing.labels_likely(judge)}"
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


def _holdings(people: People) -> str:
    labels = ", ".join(f"{label}: {n:,}" for label, n in people.verdicts.items() if n)
    spread = f" ({labels})" if len(people.verdicts) <= 11 else ""
    words = f"{count(people.labelled, 'row')}{spread}, from {count(people.raters, 'rater')}."
    if not people.alpha.n:
        words += " No row has two labels, so how far people agree is unknown."
    return words
