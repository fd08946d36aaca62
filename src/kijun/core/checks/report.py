"""What the checks found in a run, and what moved since the baseline."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field

from kijun.core.agents.report import CountExamples
from kijun.core.checks.rates import Floor, MustPass, RateChange, Trials
from kijun.i18n import Translated, joined, sentences, tr, trc, trn
from kijun.records.checks import CheckConfig
from kijun.records.grouping import clusters
from kijun.render.blocks import Badge, Block, Figure, Table, Text, Unit, quoted
from kijun.render.report import Part
from kijun.stats.clusters import Floats
from kijun.stats.estimate import Estimate, Rate
from kijun.stats.means import mean, rise, shift
from kijun.stats.paired import Finding, Limits
from kijun.stats.rates import clustered_rate, rate
from kijun.stats.significance import holm

FINDINGS_KEPT = 20  # for each check
_FALSE_ALERTS = 0.05  # the chance of any warning, where nothing moved
_SLIGHT = 0.02  # a measure that moves by less than this share of itself is not worth a warning


class CheckFailure(Part):
    """One place where an output failed a check."""

    id: str
    problem: Translated
    place: Translated
    quote: str | None = None  # users' text, with personal data taken out


@dataclass(slots=True)
class CheckTally:
    """What one pass over a run saw. `cases` has each output's case, by the output's key."""

    cases: dict[int, str] = field(default_factory=dict)
    failing: dict[str, set[int]] = field(default_factory=dict)
    findings: dict[str, list[CheckFailure]] = field(default_factory=lambda: defaultdict(list))
    measures: dict[str, dict[int, float]] = field(default_factory=lambda: defaultdict(dict))
    scores: dict[str, dict[int, float]] = field(default_factory=lambda: defaultdict(dict))
    # The rest is kept only where a check gates on its rate.
    conversations: dict[int, str | None] = field(default_factory=dict)
    answers: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # digests
    turns: dict[int, str] = field(default_factory=dict)  # of the cases that must pass
    must_pass: set[str] = field(default_factory=set)

    def trials(self, check: str) -> dict[str, Trials]:
        """Whether each output passed, by its case."""
        passed = defaultdict(list)
        for key, case in self.cases.items():
            passed[case].append(key not in self.failing[check])
        return dict(passed)

    def trials_by_turn(self, check: str) -> dict[tuple[str, str], Trials]:
        """Whether each output passed, by its case and turn."""
        passed = defaultdict(list)
        for key, turn in self.turns.items():
            passed[self.cases[key], turn].append(key not in self.failing[check])
        return dict(passed)

    def mean_score(self, check: str) -> Estimate | None:
        scores = self.scores[check]
        return mean(self.by_case(scores)["value"].to_numpy()) if scores else None

    def failures(self, check: str) -> dict[int, int]:
        return {key: int(key in self.failing[check]) for key in self.cases}

    def failure_rate(self, check: str) -> Rate:
        if not self.cases:
            return rate(0, 0)
        cases = pl.Series(list(self.cases.values())).rank("dense")
        failed = list(map(self.failing[check].__contains__, self.cases))
        return clustered_rate(failed, cases.to_numpy())

    def by_case(self, values: Mapping[int, float]) -> pl.DataFrame:
        rows = {"case": [self.cases[key] for key in values], "value": list(values.values())}
        frame = pl.DataFrame(rows, {"case": pl.String, "value": pl.Float64})
        return frame.group_by("case", maintain_order=True).mean()


class CheckResult(Part):
    """How one check fared over a run."""

    type: str
    alert: bool
    failed: int  # outputs, however many findings each has
    rate: Rate
    findings: list[CheckFailure]  # the first few
    mean: Estimate | None = None  # of a retrieval check's scores
    by_rate: bool = False  # single failures are allowed
    change: RateChange | None = None  # where it has a `max_drop`, and there is a baseline
    floor: Floor | None = None
    must_pass: MustPass | None = None

    def tests(self, finding: Finding) -> list[RateChange | Floor]:
        """The tests of its rate that came to this finding."""
        return [test for test in (self.change, self.floor) if test and test.finding == finding]

    @property
    def blocks_release(self) -> bool:
        return bool(self.tests("worse") if self.by_rate else self.failed and not self.alert)

    @property
    def badge(self) -> Badge:
        if self.blocks_release:
            return Badge(tr("block"), "bad")
        if self.tests("undecided"):
            return Badge(tr("undecided"), "warn")
        if self.tests("within") or not self.failed:
            return Badge(trc("a check's result", "pass"), "good")
        return Badge(tr("alert only"), "warn") if self.alert else Badge(tr("needs a baseline"))


class Alert(Part):
    """A check's rate of failure, or a measure's mean, beside the baseline's. It never blocks."""

    name: str
    kind: Literal["check", "measure"]
    baseline: Estimate
    candidate: Estimate
    change: Estimate
    moved: bool  # beyond noise; for a check, upward

    @property
    def unit(self) -> Unit:
        return "percent" if self.kind == "check" else "number"


class ChecksReport(Part):
    """What the checks found in a run. It is a part of the reports of several commands."""

    checks: dict[str, CheckResult] = {}
    alerts: list[Alert] = []
    agents: CountExamples | None = None
    skipped: dict[str, str] = {}  # on production traffic, each check and the column that it lacks
    purged: int = 0  # outputs that could not be checked, since their text is gone
    failing: dict[str, frozenset[int]] = Field({}, exclude=True)  # the outputs' keys

    @property
    def blocking(self) -> list[str]:
        return [name for name, check in self.checks.items() if check.blocks_release]

    @property
    def blocked(self) -> bool:
        return bool(self.blocking)

    @property
    def undecided(self) -> list[str]:
        """The checks whose rate is not yet shown to be good enough, nor to be too low."""
        return [name for name, check in self.checks.items() if check.tests("undecided")]

    @property
    def warnings(self) -> list[Alert]:
        return [alert for alert in self.alerts if alert.moved]

    @property
    def sentence(self) -> str:
        if outright := [name for name in self.blocking if not self.checks[name].by_rate]:
            failed = [
                trn(
                    "`{name}` failed on {n:,} output",
                    "`{name}` failed on {n:,} outputs",
                    self.checks[name].failed,
                    name=name,
                )
                for name in outright
            ]
            failures = joined(trc("between failed checks", ", and "), failed)
            return tr("The check {failures}.", failures=failures)
        findings: tuple[Finding, ...] = "worse", "undecided", "within"
        for finding in findings:
            if said := [t.sentence(n) for n, c in self.checks.items() for t in c.tests(finding)]:
                return sentences(*said)
        if not self.checks:
            return tr("No check was run.")
        if any(check.failed for check in self.checks.values()):
            return tr("No blocking check failed.")
        if self.purged:
            return tr("Every output that still has text passed every check.")
        return tr("Every output passed every check.")

    def not_run(self) -> Iterator[str]:
        for name, column in self.skipped.items():
            yield tr(
                "The check `{name}` was not run: the traffic has no `{column}`.",
                name=name,
                column=column,
            )

    def blocks(self) -> Iterator[Block]:
        if self.checks:
            rows = [(name, c.type, Figure(c.rate), c.badge) for name, c in self.checks.items()]
            columns = (tr("Check"), tr("Type"), tr("Failed"), tr("Result"))
            # Beside a baseline, the gate's own summary says that every check passed.
            clean = bool(self.alerts) and not any(check.failed for check in self.checks.values())
            yield Table(columns, rows, tr("Checks"), detail=clean)
        if means := [(n, Figure(c.mean, "number")) for n, c in self.checks.items() if c.mean]:
            yield Table((tr("Check"), tr("Mean score")), means, tr("Retrieval"))
        for name, check in self.checks.items():
            if check.findings and (check.tests("worse") or not check.tests("within")):
                found = [(f.id, f.place, f.problem, quoted(f.quote)) for f in check.findings]
                if check.failed > len({f.id for f in check.findings}):
                    title = tr("Where {name} first failed", name=name)
                else:
                    title = tr("Where {name} failed", name=name)
                columns = (tr("Output"), tr("Place"), tr("Problem"), tr("Text"))
                yield Table(columns, found, title, brief=3)
        yield from (Text(note, "warn") for note in self.not_run())
        if self.purged:
            yield Text(
                trn(
                    "Purged, and so not checked: {n:,} output.",
                    "Purged, and so not checked: {n:,} outputs.",
                    self.purged,
                ),
                "warn",
            )
        if self.alerts:
            moves = [
                (
                    alert.name,
                    Figure(alert.baseline, alert.unit),
                    Figure(alert.candidate, alert.unit),
                    Badge(tr("moved"), "warn") if alert.moved else Badge(tr("within noise")),
                )
                for alert in sorted(self.alerts, key=lambda alert: not alert.moved)
            ]
            moved = sum(alert.moved for alert in self.alerts)
            yield Table(
                (tr("Watched"), tr("Baseline"), tr("Now"), tr("Result")),
                moves,
                tr("Alerts, which only warn"),
                brief=moved,
                detail=not moved,
            )
        if self.agents:
            yield from self.agents.blocks()


def checks_report(
    entries: Mapping[str, CheckConfig],
    now: CheckTally,
    before: CheckTally | None,
    *,
    agents: CountExamples | None,
    skipped: dict[str, str],
    purged: int,
    levels: tuple[float, float],
) -> ChecksReport:
    """The report on a run's tally, with alerts where the baseline's is given as `before`.

    `levels` are each check's chances of a wrong pass and of a wrong block by its `max_drop`.
    """
    results = {
        name: CheckResult(
            type=entries[name].type,
            alert=entries[name].alert,
            failed=len(failing),
            rate=now.failure_rate(name),
            findings=now.findings[name],
            by_rate=entries[name].by_rate,
            change=before and _change(name, entries[name].max_drop, before, now, levels),
            floor=_floor(name, entries[name].min_pass_rate, now),
            must_pass=_must_pass(name, before, now) if before and entries[name].by_rate else None,
            mean=now.mean_score(name),
        )
        for name, failing in now.failing.items()
    }
    failing = {name: frozenset(keys) for name, keys in now.failing.items()}
    return ChecksReport(
        checks=results,
        alerts=_alerts(entries, before, now) if before else [],
        failing=failing,
        agents=agents,
        skipped=skipped,
        purged=purged,
    )


def _change(
    name: str,
    max_drop: float | None,
    before: CheckTally,
    now: CheckTally,
    levels: tuple[float, float],
) -> RateChange | None:
    if max_drop is None:
        return None
    old, new, cluster = before.trials(name), now.trials(name), _clusters(before, now)
    ids = sorted(old.keys() & new.keys())
    return RateChange.of(
        [(old[id], new[id]) for id in ids],
        [cluster[id] for id in ids],
        Limits(max_drop, *levels),
        same=all(before.answers[id] == now.answers[id] for id in ids),
    )


def _floor(name: str, least: float | None, now: CheckTally) -> Floor | None:
    if least is None or not now.cases:
        return None
    passed, cluster = [key not in now.failing[name] for key in now.cases], _clusters(now)
    return Floor.of(passed, [cluster[case] for case in now.cases.values()], least)


def _must_pass(name: str, before: CheckTally, now: CheckTally) -> MustPass | None:
    old = before.trials_by_turn(name) if name in before.failing else {}
    turns = [
        (id, old.get((id, turn), ()), new) for (id, turn), new in now.trials_by_turn(name).items()
    ]
    return MustPass.of(turns) if turns else None


def _clusters(*tallies: CheckTally) -> dict[str, int]:
    """A number for each case, which the turns of one conversation share."""
    cases = [case for tally in tallies for case in tally.cases.values()]
    named = [tally.conversations[key] for tally in tallies for key in tally.cases]
    return dict(zip(cases, clusters(cases, named), strict=True))


class _Comparison(NamedTuple):
    name: str
    kind: Literal["check", "measure"]
    baseline: Estimate
    candidate: Estimate
    change: Estimate


def _alerts(entries: Mapping[str, CheckConfig], before: CheckTally, now: CheckTally) -> list[Alert]:
    """Compare each check and measure with the baseline's, allowing for how many are tested."""
    tested: list[tuple[float, _Comparison]] = []
    for name in (name for name in before.failing if entries[name].alert):
        old, new = _aligned(before.by_case(before.failures(name)), now.by_case(now.failures(name)))
        rates = before.failure_rate(name), now.failure_rate(name)
        tested.append((rise(old, new), _Comparison(name, "check", *rates, shift(old, new)[0])))
    for name in (name for name in now.measures if name in before.measures):
        sides = before.by_case(before.measures[name]), now.by_case(now.measures[name])
        was, is_now = (mean(side["value"].to_numpy()) for side in sides)
        change, p = shift(*_aligned(*sides))
        slight = abs(change.value or 0) < _SLIGHT * abs(was.value or 0)
        tested.append((1 if slight else p, _Comparison(name, "measure", was, is_now, change)))
    moved = holm([p for p, _ in tested]) <= _FALSE_ALERTS
    return [
        Alert(**comparison._asdict(), moved=bool(beyond_noise))
        for (_, comparison), beyond_noise in zip(tested, moved, strict=True)
    ]


def _aligned(old: pl.DataFrame, new: pl.DataFrame) -> tuple[Floats, Floats]:
    both = old.join(new, on="case", how="full", maintain_order="left_right")
    return np.asarray(both["value"], float), np.asarray(both["value_right"], float)
