"""The report of `probe`."""

from collections.abc import Iterator

from pydantic import computed_field

from kijun.features.calibrate import EXIT_CODES, Verdict, verdict_badge, worst_verdict
from kijun.features.probe.analysis.bias import Bias
from kijun.features.probe.analysis.effects import is_within
from kijun.features.probe.analysis.order import LongerPicks
from kijun.features.probe.analysis.repeats import Repeats
from kijun.records.ratings import RaterKind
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
from kijun.render.figures import count, listed, tolerance
from kijun.render.report import RESUME, Report

FEWEST = 10  # cases; on fewer, hardly any judge could be shown biased, whatever it did
_IN_FULL = 3  # with more judges than this, only those that gate are described in full


class JudgeProbe(Bias):
    criterion: str
    kind: RaterKind = "recorded"
    digest: str = ""  # of a live judge's contract
    gates: bool = False
    complete: bool = True  # False where `--max-calls` ended its probes early
    repeat: Repeats | None = None
    longer: LongerPicks | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        if self.faults():
            return "recalibrate"
        return "accepted" if self.complete and self._tested() else "need_labels"

    def faults(self) -> list[str]:
        return [*(self.repeat.reasons() if self.repeat else ()), *self.reasons()]

    def sentences(self) -> list[str]:
        """What was found, the weightiest first."""
        if faults := self.faults():
            return faults
        if not self.complete:
            return ["The probes were cut short, and so far they show no fault."]
        if not (tested := self._tested()):
            return [f"No probe of this judge has verdicts on {FEWEST} cases, so none can tell."]
        said = [f"No fault is shown in {listed(tested, most=8)}."]
        effects = self.effects().items()
        if open := [
            n for n, (e, size) in effects if size.n and not is_within(e, size, self.max_bias)
        ]:
            limit = tolerance(self.max_bias, "points")
            said.append(f"An effect above {limit} is not ruled out for {listed(open)}.")
        if self.repeat and (self.repeat.flip_rate.value or 0) > self.repeat.max_flip:
            said.append("It flipped more often than the limit allows, though that may be chance.")
        return said

    def evidence(self) -> Iterator[Block]:
        if self.repeat:
            yield from self.repeat.blocks()
        yield from self.blocks()
        if self.longer:
            yield from self.longer.blocks()

    def _tested(self) -> list[str]:
        repeated = bool(self.repeat and self.repeat.unanimous.n >= FEWEST)
        effects = [name for name, (_, size) in self.effects().items() if size.n >= FEWEST]
        return ["repeats"] * repeated + effects


class ProbeReport(Report):
    judges: dict[str, JudgeProbe]
    notes: list[str] = []  # what was left out

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        """The worst among the judges that gate, or among all where none does."""
        return worst_verdict([judge.verdict for judge in self._deciding.values()])

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def blocks(self) -> Iterator[Block]:
        alone = len(self.judges) == 1
        yield Headline(self._headline(), verdict_badge(self.verdict))
        yield from map(Text, self.notes)
        if len(self.judges) > _IN_FULL:
            yield self._overview()
        for name, judge in self.judges.items():
            if len(self.judges) <= _IN_FULL or judge.gates:
                yield Heading(name, None if alone else verdict_badge(judge.verdict))
                if said := judge.sentences()[alone:]:
                    yield Text(" ".join(said))
                yield from judge.evidence()
        yield Next(self._next())

    @property
    def _deciding(self) -> dict[str, JudgeProbe]:
        return {name: judge for name, judge in self.judges.items() if judge.gates} or self.judges

    def _headline(self) -> str:
        if len(self.judges) == 1:
            return next(iter(self.judges.values())).sentences()[0]
        noun = "judge" if len(self._deciding) == len(self.judges) else "gating judge"
        faulty = sum(judge.verdict == "recalibrate" for judge in self._deciding.values())
        return (
            f"Of {count(len(self._deciding), noun)}, {faulty or 'none'} "
            f"{'are' if faulty > 1 else 'is'} shown to be biased or unstable."
        )

    def _overview(self) -> Table:
        judges = self.judges.values()
        columns: dict[str, list[Cell]] = {
            "Judge": list(self.judges),
            "Verdict": [verdict_badge(judge.verdict) for judge in judges],
            "Flips": [Figure(j.repeat.flip_rate) if j.repeat else None for j in judges],
            "Lean toward the first": [
                Figure(j.order.shift, "points") if j.order else None for j in judges
            ],
            "Biased by": [
                ", ".join(name for name, (e, _) in j.effects().items() if e.biased) or None
                for j in judges
            ],
        }
        return filled_table(columns, "Name a judge with --judge to see its evidence")

    def _next(self) -> str:
        if self.cut_short:
            return RESUME
        name, judge = next((n, j) for n, j in self._deciding.items() if j.verdict == self.verdict)
        if self.verdict == "need_labels":
            return "Add outputs, or mend what leaves the judge without a verdict, and probe again."
        if self.verdict == "accepted":
            if judge.kind == "recorded":
                return "To probe length, format and tone too, add the judge to kijun.toml."
            return "Run `kijun calibrate` to hold it to people's labels, then `kijun lock`."
        if any(shift.biased for shift in judge.surface.values()):
            return (
                f"Make `{name}` judge the content alone, and probe again. If the criterion is "
                f"really about that feature, list it in `may_prefer` under [gate.{name}]."
            )
        if judge.repeat and judge.repeat.unstable:
            return "Lower the judge's temperature or make its rubric clearer, and probe again."
        if judge.order and judge.order.biased:
            return "Trust no verdict from one order alone. Try another rubric or model."
        return "Use a judge from another family than the systems that it grades."
