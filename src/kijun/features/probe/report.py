"""The report of `probe`: each judge's flips and biases, its verdict, and the next step."""

from collections.abc import Iterable, Iterator
from typing import Self

from pydantic import computed_field

from kijun.features.calibrate import EXIT_CODES, Verdict, worst_verdict
from kijun.features.probe.analysis.bias import Bias
from kijun.features.probe.analysis.effects import variant_name
from kijun.features.probe.analysis.order import LongerPicks
from kijun.features.probe.analysis.planted import Planted, blindness, planted_blocks, unquoted
from kijun.features.probe.analysis.repeats import Repeats
from kijun.i18n import Translated, sentences, tr, trc, trn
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
    details,
    filled_table,
)
from kijun.render.figures import listed, tolerance, with_commas
from kijun.render.report import RESUME, Report
from kijun.render.terms import VERDICTS

FEWEST = 10  # cases; on fewer, hardly any judge could be shown biased, whatever it did
_IN_FULL = 3  # with more judges than this, only those that gate are described in full
_PROBES = {
    "repeats": trc("probe", "repeats"),
    "order": trc("probe", "order"),
    "self-preference": trc("probe", "self-preference"),
}


class JudgeProbe(Bias):
    """What the probes found of one judge."""

    criterion: str
    kind: RaterKind = "recorded"
    digest: str = ""  # of a live judge's contract
    gates: bool = False
    complete: bool = True  # False where `--max-calls` ended its probes early
    repeat: Repeats | None = None
    longer: LongerPicks | None = None
    planted: Planted = {}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        if self.faults():
            return "recalibrate"
        return "accepted" if self.complete and self._tested() else "need_labels"

    def faults(self) -> list[str]:
        """A sentence on each fault that is shown: flips, then biases, then blindness."""
        flips = self.repeat.reasons() if self.repeat else []
        return [*flips, *self.reasons(), *blindness(self.planted)]

    def unquoted(self) -> Self:
        return super().unquoted().model_copy(update={"planted": unquoted(self.planted)})

    def findings(self) -> list[str]:
        """A sentence on each thing that was found, the most important first."""
        if faults := self.faults():
            return faults
        if not self.complete:
            return [tr("The probes were cut short, and so far they show no fault.")]
        if not (tested := self._tested()):
            return [
                tr("No probe of this judge has verdicts on {n} cases, so none can tell.", n=FEWEST)
            ]
        found: list[str] = [
            tr("The probes found no fault. Tested: {probes}.", probes=listed(tested, most=8))
        ]
        undecided = _probe_names(
            name
            for name, effect in self.effects()
            if effect.shift.n and not effect.is_within(self.max_bias)
        )
        if undecided:
            found.append(
                tr(
                    "An effect above {limit} is not ruled out for {probes}.",
                    limit=tolerance(self.max_bias, "points"),
                    probes=listed(undecided),
                )
            )
        if self.repeat and (self.repeat.flip_rate.value or 0) > self.repeat.max_flip:
            found.append(
                tr("It flipped more often than the limit allows, though that may be chance.")
            )
        return found

    def biased_by(self) -> list[str]:
        """The names of the probes that show a bias."""
        return _probe_names(name for name, effect in self.effects() if effect.biased)

    def evidence(self) -> Iterator[Block]:
        if self.repeat:
            yield from self.repeat.blocks()
        yield from self.blocks()
        if self.longer:
            yield from self.longer.blocks()
        yield from planted_blocks(self.planted)

    def _tested(self) -> list[str]:
        """The names of the probes that had enough cases to show a fault."""
        repeated = bool(self.repeat and self.repeat.unanimous.n >= FEWEST)
        effects = [name for name, effect in self.effects() if effect.shift.n >= FEWEST]
        return _probe_names(["repeats", *effects] if repeated else effects)


class ProbeReport(Report):
    """Whether each judge is repeatable, and free of bias from order, style and authorship."""

    judges: dict[str, JudgeProbe]
    notes: list[Translated] = []  # what was left out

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
        yield Headline(self._headline(), VERDICTS[self.verdict].badge)
        yield from map(Text, self.notes)
        if len(self.judges) > _IN_FULL:
            yield self._overview()
        for name, judge in self.judges.items():
            if len(self.judges) <= _IN_FULL or judge.gates:
                yield Heading(name, None if alone else VERDICTS[judge.verdict].badge)
                # A lone judge's first finding is the headline.
                if findings := judge.findings()[1 if alone else 0 :]:
                    yield Text(sentences(*findings))
                yield from details(judge.evidence(), when=not alone)
        yield Next(self._next())

    @property
    def _deciding(self) -> dict[str, JudgeProbe]:
        return {name: judge for name, judge in self.judges.items() if judge.gates} or self.judges

    def _headline(self) -> str:
        if len(self.judges) == 1:
            return next(iter(self.judges.values())).findings()[0]
        n = len(self._deciding)
        judges = (
            trn("{n:,} judge", "{n:,} judges", n)
            if n == len(self.judges)
            else trn("{n:,} gating judge", "{n:,} gating judges", n)
        )
        faulty = sum(judge.verdict == "recalibrate" for judge in self._deciding.values())
        if not faulty:
            return tr("Of {judges}, none is shown to be biased, unstable or blind.", judges=judges)
        return trn(
            "Of {judges}, {n} is shown to be biased, unstable or blind.",
            "Of {judges}, {n} are shown to be biased, unstable or blind.",
            faulty,
            judges=judges,
        )

    def _overview(self) -> Table:
        judges = self.judges.values()
        columns: dict[str, list[Cell]] = {
            tr("Judge"): list(self.judges),
            tr("Verdict"): [VERDICTS[judge.verdict].badge for judge in judges],
            tr("Flips"): [Figure(j.repeat.flip_rate) if j.repeat else None for j in judges],
            tr("Lean toward the first"): [
                Figure(j.order.shift, "points") if j.order else None for j in judges
            ],
            tr("Biased by"): [with_commas(j.biased_by()) or None for j in judges],
        }
        return filled_table(columns, tr("Name a judge with --judge to see its evidence"))

    def _next(self) -> str:
        if self.cut_short:
            return RESUME
        name, judge = next((n, j) for n, j in self._deciding.items() if j.verdict == self.verdict)
        if self.verdict == "need_labels":
            return tr(
                "Add outputs, or mend what leaves the judge without a verdict, and probe again."
            )
        if self.verdict == "accepted":
            if judge.kind == "recorded":
                return tr("To probe length, format and tone too, add the judge to kijun.toml.")
            return tr("Run `kijun calibrate` to hold it to people's labels, then `kijun lock`.")
        if any(shift.biased for shift in judge.surface.values()):
            return tr(
                "Make `{judge}` judge the content alone, and probe again. If the criterion is "
                "really about that feature, list it in `may_prefer` under [gate.{judge}].",
                judge=name,
            )
        if judge.repeat and judge.repeat.unstable:
            return tr(
                "Make the judge's rubric clearer, or lower its temperature if the model takes one, "
                "and probe again."
            )
        if judge.order and judge.order.biased:
            return tr("Trust no verdict from one order alone. Try another rubric or model.")
        if blindness(judge.planted):
            return tr("Name those errors in the rubric, or try another model, and probe again.")
        return tr("Use a judge from another family than the systems that it grades.")


def _probe_names(names: Iterable[str]) -> list[str]:
    """In words, and each once: a user's own variant may have the name of a built-in one."""
    return [_PROBES.get(name) or variant_name(name) for name in dict.fromkeys(names)]
