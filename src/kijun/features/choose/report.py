"""What `choose` reports: the choice, errors against cost, its certificate, and what to paste."""

from collections.abc import Iterator
from typing import Any

from pydantic import computed_field

from kijun.features.calibrate import (
    EXIT_CODES,
    Agreement,
    JudgeCalibration,
    Verdict,
    advice_blocks,
    evidence_blocks,
    labels_wanted,
    little_gain,
    second_opinions_step,
    step_before_gating,
)
from kijun.i18n import Translated, sentences, tr
from kijun.render import toml
from kijun.render.blocks import (
    Block,
    Cell,
    Code,
    Heading,
    Headline,
    Next,
    Point,
    Scatter,
    Table,
    Text,
    details,
    filled_table,
)
from kijun.render.figures import fraction, listed, number
from kijun.render.report import RESUME, Report
from kijun.render.terms import VERDICTS
from kijun.stats.rates import rate


class Compared(Agreement):
    """One candidate on the labels that chose. The best of many looks better here than it is."""

    cost: float | None  # of one verdict
    calls: float  # for one verdict
    threshold: float | None  # where one was tuned
    panel: list[str]  # its members, the cheapest first
    asked: int
    no_verdict: int
    dropped: bool  # as hopeless, before it was asked about them all


class Choice(Report):
    """The cheapest judge that looked good enough, and whether other labels accept it."""

    criterion: str
    candidates: dict[str, Compared]
    finalist: str | None  # the one that was tested, accepted or not
    certificate: JudgeCalibration | None  # None where the calls ran out
    choosing: int  # how many labelled subjects
    certifying: int
    policy: dict[str, Any]  # the keys of [gate.NAME] that are not at their defaults
    tried_before: bool = False  # so that the finalist is tested on all the labels, at its own try
    fixed: dict[str, float] = {}  # the thresholds that were given
    gating: list[str] = []  # the criterion's judges that gate now
    notes: list[Translated] = []
    in_project: bool = True

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        return self.certificate.verdict if self.certificate else "need_labels"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def chosen(self) -> str | None:
        """The finalist, if it is accepted."""
        return self.finalist if self.verdict == "accepted" else None

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def blocks(self) -> Iterator[Block]:
        name, certificate = self.finalist, self.certificate
        if name is None or certificate is None:
            yield Headline(tr("The calls ran out before a judge was chosen and tested."))
            yield Next(RESUME)
            return
        yield Headline(self._headline(name), VERDICTS[self.verdict].badge)
        yield from map(Text, self.notes)
        yield self._table()
        yield from self._chart()
        yield from map(Text, filter(None, self._remarks()))
        yield Heading(name, VERDICTS[self.verdict].badge)
        yield Text(sentences(self._tested_on(certificate), *certificate.reasons))
        yield from details(evidence_blocks(certificate))
        entries = self._entries(name)
        if self.chosen:
            entries.append(toml.table("gate", name, self.policy))
        if entries and (self.chosen or certificate.tightest):
            yield Code(tr("For kijun.toml"), "\n\n".join(entries))
        yield from advice_blocks(name, certificate, self.in_project)
        yield Next(self._next(name, certificate))

    def _headline(self, name: str) -> str:
        if self.verdict == "recalibrate":
            return tr("No judge is chosen: the most promising, `{name}`, is refused.", name=name)
        if self.verdict == "need_labels":
            return tr("`{name}` looks best, but the labels are too few to accept it.", name=name)
        if len({found.cost for found in self.candidates.values() if not found.panel}) == 1:
            return tr("`{name}` looked best, and it is accepted.", name=name)
        return tr(
            "`{name}` is the cheapest that looked good enough, and it is accepted.", name=name
        )

    def _table(self) -> Table:
        names = sorted(self.candidates, key=self._cheapest_first)
        rows = [self.candidates[name] for name in names]
        columns: dict[str, list[Cell]] = {
            tr("Judge"): [self._named(name) for name in names],
            tr("Cost"): [None if row.cost is None else f"{row.cost:.4g}" for row in rows],
            tr("Threshold"): [None if r.threshold is None else f"{r.threshold:g}" for r in rows],
            tr("Kappa"): [number(row.kappa.value) for row in rows],
            tr("False accepts"): [r.false_accept.n and fraction(r.false_accept) for r in rows],
            tr("False rejects"): [r.false_reject.n and fraction(r.false_reject) for r in rows],
            tr("No verdict"): [row.no_verdict for row in rows],
        }
        title = tr(
            "Errors and the cost of a verdict, on the {n:,} rows that chose", n=self.choosing
        )
        return filled_table(columns, title)

    def _cheapest_first(self, name: str) -> tuple[bool, float, float]:
        found = self.candidates[name]
        return found.cost is None, found.cost or 0, -(found.kappa.value or 0)

    def _named(self, name: str) -> str:
        found = self.candidates[name]
        return (
            tr("{name} (dropped after {n:,})", name=name, n=found.asked) if found.dropped else name
        )

    def _chart(self) -> Iterator[Block]:
        points = [
            Point(
                name,
                found.cost,
                rate(found.asked - found.agreement.count, found.asked),
                "good" if name == self.chosen else "plain",
            )
            for name, found in self.candidates.items()
            if found.cost is not None
        ]
        if len({point.x for point in points}) > 1:
            yield Scatter(tr("Errors against cost"), tr("Cost"), points)

    def _remarks(self) -> Iterator[str | None]:
        judges = [name for name, found in self.candidates.items() if not found.panel]
        if unpriced := [name for name in judges if self.candidates[name].cost is None]:
            yield tr(
                "With no price, these count as the dearest: {names}. Give `--price NAME=X`.",
                names=listed(unpriced),
            )
        kappas = {name: found.kappa.value for name, found in self.candidates.items()}
        if panels := [name for name, found in self.candidates.items() if found.panel]:
            if self.finalist not in panels:
                yield little_gain(panels[0], kappas, judges)
            elif self.finalist:
                yield little_gain(self.finalist, kappas, self.candidates[self.finalist].panel)

    def _tested_on(self, certificate: JudgeCalibration) -> str:
        if certificate.kind == "recorded" and certificate.labelled > self.certifying:
            return tr("It passed on the rows that did not choose it, but not on all the rows.")
        if self.tried_before:
            return tr(
                "It was put forward before this choice, so it is tested as `calibrate` tests it: "
                "on all {n:,} rows, as try {tries}.",
                n=certificate.labelled,
                tries=certificate.tries,
            )
        return tr("It is tested on the {n:,} rows that did not choose it.", n=certificate.labelled)

    def _entries(self, name: str) -> list[str]:
        """The lines under [judges] that make the finalist what was tested."""
        found, entries = self.candidates[name], []
        for voter in found.panel or [name]:
            cut = self.fixed.get(voter, self.candidates[voter].threshold)
            if cut is not None:
                entries.append(toml.table("judges", voter, {"threshold": cut}))
        if found.panel:
            entries.append(toml.table("judges", name, {"panel": found.panel}))
        return entries

    def _next(self, name: str, certificate: JudgeCalibration) -> str:
        if self.chosen:
            return self._once_chosen(name, certificate)
        if self.verdict == "need_labels":
            return self._more_labels(name, certificate)
        if certificate.basis == "rank":
            return tr("Say which of people's labels pass, so that scores can be cut.")
        if certificate.limited_by == "labels" and certificate.standard == "limits":
            return tr("Hold the judges to a second person: add `--standard person`.")
        return tr(
            "Add a better judge, or name the others with `--judge`, then choose again. Each new "
            "finalist counts as a try."
        )

    def _more_labels(self, name: str, certificate: JudgeCalibration) -> str:
        step: str = tr(
            "The rows that certify need {labels}. A third of new cases go to choosing, so "
            "label half as many again, then choose again.",
            labels=labels_wanted(certificate),
        )
        if certificate.second_opinions:
            step = second_opinions_step(certificate, self.in_project)
        kappas = {n: c.kappa.value or 0 for n, c in self.candidates.items() if not c.panel}
        best = max(kappas, key=kappas.__getitem__)
        if kappas[best] <= (self.candidates[name].kappa.value or 0):
            return step
        other = tr("Or test `{name}` with `--judge`, which counts as another try.", name=best)
        return sentences(step, other)

    def _once_chosen(self, name: str, certificate: JudgeCalibration) -> str:
        if step := step_before_gating(certificate, self.in_project):
            return step
        replaced = [f"[gate.{other}]" for other in self.gating if other != name]
        return sentences(
            tr("Remove {gates}.", gates=listed(replaced)) if replaced else None,
            tr(
                "Add those lines to kijun.toml, under the same headings where it has them, then "
                "run `kijun lock --baseline RUN`."
            ),
        )
