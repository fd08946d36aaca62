"""The report on one period. Its opening sentence gets posted, so it quotes no production text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from kijun.features.monitor.analysis.drift import Cause
from kijun.features.monitor.analysis.findings import (
    AnswerCounts,
    JudgeFinding,
    SliceShift,
    TrafficMix,
)
from kijun.features.monitor.analysis.trends import Trend
from kijun.render.blocks import (
    Badge,
    Block,
    Cell,
    Chart,
    Excerpt,
    Figure,
    Heading,
    Headline,
    Next,
    Table,
    Text,
    Tone,
    Unit,
    quoted,
)
from kijun.render.figures import amount, by_cause, count, listed, percent
from kijun.render.report import Part, Report
from kijun.stats.estimate import Rate

_TONES: dict[Cause, Tone] = {"noise": "good", "traffic": "warn", "undetermined": "warn"}


def cause_badge(cause: Cause) -> Badge:
    return Badge(cause, _TONES.get(cause, "bad"))


class ChartPoint(Part):
    """One judge in one period."""

    period: str
    judge: str
    cause: Cause
    production: Rate
    anchors: Rate
    product_version: str | None
    lock: str
    version: str  # of the judge's contract
    served: tuple[str, ...]


def charts(points: Sequence[ChartPoint]) -> Iterator[Chart]:
    for judge in dict.fromkeys(point.judge for point in points):
        own = [point for point in points if point.judge == judge]
        yield Chart(
            f"What {judge} passed",
            [point.period for point in own],
            {"Production": [p.production for p in own], "Anchors": [p.anchors for p in own]},
            [(now.period, mark) for was, now in pairwise(own) for mark in _marks(was, now)],
        )


def _marks(was: ChartPoint, now: ChartPoint) -> Iterator[Badge]:
    if now.product_version and now.product_version != was.product_version:
        yield Badge(f"product {now.product_version}")
    if now.lock != was.lock:
        yield Badge("new lock")
    elif now.version != was.version:
        yield Badge("judge edited")
    elif was.served and (new := sorted(set(now.served) - set(was.served))):
        yield Badge(f"served by {new[0]}")
    if now.cause != was.cause:
        yield cause_badge(now.cause)


_ACCEPT = "If it is meant, run the same command with `--accept`."
_SHARES = {
    "degenerate": "Blank, identical or otherwise degenerate",
    "review": "Marked `review`",
    "unanswered": "Unanswered",
}


def opening_sentence(report: MonitorReport) -> str:
    judges = {f"`{name}`": found for name, found in report.judges.items()}.items()
    moved = [_judge_moved(name, found) for name, found in judges if found.judge_since]
    fell = [_fall(name, found) for name, found in judges if found.system_since]
    doubts = ["--max-calls ended the scoring early"] * report.cut_short
    doubts += [doubt for name, found in judges for doubt in _doubts(name, found)]
    if not report.weighed:
        stands = f" The alarm from {report.since} stands." if report.since else ""
        return f"This period could not be counted: {doubts[0]}.{stands}"
    if not fell and report.cause in ("system", "both"):
        return _degenerate(report, moved)
    if not doubts and (unjudged := next(_unjudged(report), None)):
        return unjudged
    match report.cause:
        case "system":
            rest = f"though {doubts[0]}" if doubts else "and its anchors held"
            return f"The system got worse from {report.since}: {fell[0]}, {rest}."
        case "judge":
            return f"The judge moved from {report.since}: {moved[0]}."
        case "both":
            return f"The judge moved and the system got worse: {moved[0]}, and {fell[0]}."
        case "traffic":
            rest = f"and {doubts[0]}" if doubts else "with no fall shown in a slice"
            return f"The mix of traffic changed from {report.since}, {rest}."
        case "undetermined":
            return f"This period cannot be called normal: {doubts[0]}."
    trends = [f"`{trend.name}`" for trend in report.trends if trend.moved]
    aside = f" The trend in {listed(trends)} moved, which only warns." if trends else ""
    return _quiet(report.judges.values()) + aside


def evidence_blocks(report: MonitorReport) -> Iterator[Block]:
    for name, found in report.judges.items():
        if len(report.judges) > 1:
            yield Heading(name)
        yield from _judge(name, found)
    yield from _mix(report.traffic)
    yield from _trends(report.trends)


def next_step(report: MonitorReport) -> str:
    found = report.judges.values()
    if not report.weighed:
        return _way_to_count(report)
    if report.cause in ("judge", "both"):
        then = " Then read the failures above." if report.cause == "both" else ""
        return (
            "Trust no release decision until the judge is put back, or `kijun lock` has accepted "
            f"it as it now is.{then}"
        )
    if report.cause == "system" and not any(f.system_since for f in found):
        return f"Read the degenerate answers, and see what shipped on {report.since}. {_ACCEPT}"
    if report.cause == "system":
        slices = [s.slice for f in found if f.system_since and len(f.slices) > 1 for s in f.slices]
        where = f", starting with `{slices[0]}`" if slices else ""
        return f"Read the failures{where}, and see what shipped on {report.since}. {_ACCEPT}"
    if report.cause == "traffic":
        grown = max(report.traffic.shares, key=lambda share: share.difference)
        if grown.difference <= 0:
            return f"Find out why outputs have lost their slices. {_ACCEPT}"
        return (
            f"Label some of `{grown.slice}`, since the judge was measured on another mix. {_ACCEPT}"
        )
    return _way_to_settle(report)


def _way_to_count(report: MonitorReport) -> str:
    degenerate = (f.shares["degenerate"].now for f in report.judges.values() if f.shares)
    if not report.cut_short and any(2 * share.count > share.n for share in degenerate):
        return (
            "Most answers are blank, identical or otherwise degenerate, so look at the system "
            "first. This period has not been counted."
        )
    first = "Raise `--max-calls`" if report.cut_short else "Find out why the judge is silent"
    return f"{first}, then run the same command again. This period has not been counted."


def _way_to_settle(report: MonitorReport) -> str:
    found = report.judges.values()
    if any(f.labels and f.labels.fallen for f in found):
        return (
            "Run `kijun calibrate` to read what the judge passed and people failed. Mend its "
            "rubric, then `kijun lock` makes anchors of those failures."
        )
    if any(f.silent for f in found):
        return f"Run `kijun score {report.run}` to see what the judge left unanswered."
    if any(_unjudged(report)):
        return f"Run `kijun score {report.run}`, and read the outputs with no verdict. {_ACCEPT}"
    if any(f.incomparable for f in found):
        return "Name only lasting slices under `slices` in [monitor]."
    if report.cause == "undetermined":
        return "Read the anchors that turned, and run `kijun probe` to test the judge's repeats."
    return "Label the random queue: only people can see a system that learns to please its judge."


def _degenerate(report: MonitorReport, moved: Sequence[str]) -> str:
    share = next(filter(None, (found.risen("degenerate") for found in report.judges.values())))
    said = (
        f"The system got worse from {share.since}: {percent(share.now.value)} of its answers are "
        f"blank, identical or otherwise degenerate, against {percent(share.usual.value)} before."
    )
    return f"{said} The judge moved too: {moved[0]}." if moved else said


def _unjudged(report: MonitorReport) -> Iterator[str]:
    """A sentence for each rise in outputs without a verdict, where that is the period's cause."""
    for name, found in report.judges.items() if report.cause == "undetermined" else ():
        if share := found.risen("review"):
            yield (
                f"This period cannot be called normal: `{name}` marked {percent(share.now.value)} "
                f"of production `review`, against {percent(share.usual.value)} before "
                f"{share.since}."
            )
        if share := found.risen("unanswered"):
            yield (
                f"This period cannot be called normal: `{name}` left {percent(share.now.value)} of "
                f"production unanswered, against {percent(share.usual.value)} before {share.since}."
            )


def _quiet(findings: Iterable[JudgeFinding]) -> str:
    known = [found for found in findings if found.hidden_drop is not None]
    if not known:
        return "The anchors held, and this period sets the level that later ones are held to."
    found = max(known, key=lambda found: found.hidden_drop or 0)
    hidden = f"a drop of up to {_size(found.hidden_drop or 0)} could still be hiding"
    if (found.change.high or 0) < 0:
        fall = _size(found.change.value or 0)
        return f"The pass rate is {fall} down, which is not yet an alarm: {hidden}."
    if not found.hidden_drop:
        return "The pass rate is above its usual level, and the anchors held: no drop is hiding."
    return f"The pass rate is within ordinary variation, though {hidden}."


def _size(drop: float) -> str:
    return f"{abs(drop) * 100:.1f} pt"


def _fall(name: str, found: JudgeFinding) -> str:
    if found.change.value is None:
        return f"{name} passes less of production"
    return f"{name} passes {_size(found.change.value)} less of production"


def _judge_moved(name: str, found: JudgeFinding) -> str:
    anchors, bridge = found.anchors, found.bridge
    if anchors.alarm and anchors.now_pass + anchors.now_fail:
        return _turned(name, found)
    if anchors.alarm:
        return f"the verdicts of {name} on its anchors have yet to settle back"
    if bridge and bridge.moved:
        turned = bridge.now_pass + bridge.now_fail
        return f"{name} turned its verdict on {turned:,} of {bridge.paired:,} earlier outputs"
    return f"{name} is not the judge that was locked"


def _turned(name: str, found: JudgeFinding) -> str:
    turned, n = found.anchors.now_pass + found.anchors.now_fail, found.anchors.pass_rate.n
    return f"{name} turned its verdict on {turned:,} of {count(n, 'anchor')}"


def _doubts(name: str, found: JudgeFinding) -> Iterator[str]:
    if found.silent:
        missing = found.missing + found.anchors.missing
        asked = missing + found.pass_rate.n + found.anchors.pass_rate.n
        yield f"{name} gave no verdict on {missing:,} of {count(asked, 'output')}"
    if found.labels and found.labels.fallen:
        yield f"people's random labels fell from {found.labels.since}, and {name} does not see it"
    if found.anchors.unsteady:
        yield _turned(name, found)
    if found.incomparable:
        yield "its slices have nothing in common with the earlier periods'"


def _judge(name: str, found: JudgeFinding) -> Iterator[Block]:
    anchors, bridge = found.anchors, found.bridge
    turned = f"{anchors.now_fail:,} now fail, {anchors.now_pass:,} now pass"
    rows: list[list[Cell]] = [
        ["Production", _usual(found.usual), Figure(found.pass_rate), _change(found)],
        ["Anchors", _usual(anchors.at_lock), Figure(anchors.pass_rate), turned],
    ]
    yield Table(["Outputs", "Before", "Now", "Change"], rows, f"Passed by {name}")
    plain = (found.pass_rate.value or 0) - (found.usual.value or 0)
    if found.change.value is not None and abs(found.change.value - plain) > 0.01:
        span = f", over every period from {found.system_since}" if found.system_since else ""
        yield Text(f"Production's change is measured within slices{span}.")
    for missing in filter(None, [_missing("sample", found), _missing("anchors", anchors)]):
        yield Text(missing, "warn" if found.silent else "plain")
    yield from _shares(found)
    if found.first_error:
        yield Excerpt("Why the first had no verdict", {name: found.first_error})
    if found.changes:
        yield Text(f"Since the lock, {listed(found.changes)}.", "warn")
    if bridge and bridge.paired:
        yield Text(
            f"Bridge of {bridge.period}: the judge scored {count(bridge.paired, 'earlier output')} "
            f"again. {bridge.now_fail:,} now fail and {bridge.now_pass:,} now pass, which is "
            + ("beyond chance." if bridge.moved else "within chance.")
        )
    elif bridge:
        yield Text(
            "No earlier verdicts could be bridged, so the anchors alone speak for the judge."
        )
    if found.judge_since or anchors.unsteady:
        rows = [[a.id, "passes" if a.now_passes else "fails"] for a in anchors.first_turned]
        yield Table(["Anchor", "Now"], rows, "The first anchors that turned")
    if found.system_since:
        yield _by_slice(found.slices, "Passed, by slice", found.system_since)
        rows = [[f.id, quoted(f.reason)] for f in found.first_failed]
        yield Table(["Output", "Reason"], rows, "The first failures")
    if labels := found.labels:
        spans = {"Before" if labels.fallen else "All": labels.earlier}
        spans |= {f"From {labels.since}": labels.fallen} if labels.fallen else {}
        rows = [[span, Figure(on.people), Figure(on.judge)] for span, on in spans.items()]
        yield Table(["Random labels", "People passed", "The judge passed"], rows)


def _shares(found: JudgeFinding) -> Iterator[Block]:
    rows: list[list[Cell]] = []
    for kind, title in _SHARES.items():
        if (share := found.shares.get(kind)) and (share.now.count or share.since):
            alarm = Badge(f"up from {share.since}", "bad") if share.since else "no alarm"
            rows.append([title, _usual(share.usual), Figure(share.now), alarm])
    if rows:
        yield Table(["Outputs", "Before", "Now", "Result"], rows, "Beside the pass rate")
    if found.first_degenerate:
        yield Text(f"The first degenerate outputs: {listed(found.first_degenerate)}.")


def _usual(rate: Rate) -> Cell:
    return percent(rate.value) if rate.n else None


def _change(found: JudgeFinding) -> Cell:
    return Figure(found.change, "points") if found.change.n else None


def _missing(part: str, answers: AnswerCounts) -> str:
    each = by_cause(answers.unanswered, answers.review)
    return f"Without a verdict in the {part}: {listed(each)}." if each else ""


def _by_slice(slices: Sequence[SliceShift], title: str, since: str) -> Table:
    rows = [(each.slice, _usual(each.before), Figure(each.now)) for each in slices]
    return Table(["Slice", "Before", f"From {since}"], rows, title)


def _mix(mix: TrafficMix) -> Iterator[Block]:
    if mix.since:
        yield _by_slice(mix.shares, "Share of traffic", mix.since)
    if mix.unwatched:
        names = listed([f"`{name}`" for name in mix.unwatched])
        yield Text(f"The mix of {names} is not watched. `slices` in [monitor] chooses what is.")


def _trends(trends: Sequence[Trend]) -> Iterator[Block]:
    rows: list[list[Cell]] = []
    for trend in trends:
        unit: Unit = "percent" if isinstance(trend.now, Rate) else "number"
        verb = {"check": "failed", "judge": "passed"}.get(trend.kind) if unit == "percent" else ""
        usual = None if trend.usual is None else amount(trend.usual, unit)
        result = Badge(f"{trend.moved} from {trend.since}", "warn") if trend.moved else "steady"
        name = f"{trend.name} {verb}" if verb else trend.name
        rows.append([name, usual, Figure(trend.now, unit), result if usual else None])
    yield Table(["Trend", "Before", "Now", "Result"], rows, "Trends, which only warn")


_EXIT_CODES = {"noise": 0, "system": 1, "judge": 3, "both": 3, "traffic": 4, "undetermined": 4}
_POSTED = {"cause", "pass_rate", "usual", "change", "hidden_drop", "review", "unanswered", "shares"}


class Queued(Part):
    random: int = 0
    flagged: int = 0


class MonitorReport(Report):
    cause: Cause
    since: str | None  # the period in which it most likely began
    period: str
    run: str
    product_version: str | None
    rows: int
    sampled: int
    judges: dict[str, JudgeFinding]
    traffic: TrafficMix
    trends: list[Trend]
    queued: Queued
    notes: list[str]  # in Kijun's own words
    weighed: bool  # if not, the period is still open, and the same command takes it up again
    repeated: bool = False  # this is the report from when the file was first sent
    history: list[ChartPoint] = []
    webhook: str | None = None  # "sent", or why not

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.cause]

    @property
    def badge(self) -> Badge:
        return cause_badge(self.cause)

    @property
    def sentence(self) -> str:
        return opening_sentence(self)

    def points(self) -> Iterator[ChartPoint]:
        for name, found in self.judges.items():
            yield ChartPoint(
                period=self.period,
                judge=name,
                cause="traffic" if found.cause == "noise" and self.traffic.since else found.cause,
                production=found.pass_rate,
                anchors=found.anchors.pass_rate,
                product_version=self.product_version,
                lock=found.lock,
                version=found.version,
                served=found.served,
            )

    def kept(self) -> str:
        """As JSON without users' text, so that the history outlives a purge."""
        reasons = {"first_failed": {"__all__": {"reason"}}, "first_error": True}
        left_out: dict[str, Any] = {"history": True, "judges": {"__all__": reasons}}
        return self.model_dump_json(exclude=left_out)

    def posted(self) -> dict[str, Any]:
        """What a webhook gets: numbers and the config's names, but no id, slice or text."""
        anchors = {"pass_rate", "at_lock", "now_pass", "now_fail", "alarm"}
        judge: dict[str, Any] = dict.fromkeys(_POSTED, True) | {"anchors": anchors}
        plain = dict.fromkeys(["cause", "since", "period", "rows", "sampled", "trends"], True)
        numbers = self.model_dump(mode="json", include=plain | {"judges": {"__all__": judge}})
        return {"version": 1, "text": f"{self.period}: {self.cause}. {self.sentence}"} | numbers

    def blocks(self) -> Iterator[Block]:
        yield Headline(self.sentence, self.badge)
        yield Text(
            f"Period {self.period}: a sample of {self.sampled:,} from {count(self.rows, 'output')} "
            f"was masked and stored as `{self.run}`."
        )
        if self.repeated:
            yield Text("This file was taken in before, so nothing was counted again.", "warn")
        yield from (Text(note, "warn") for note in self.notes)
        yield from evidence_blocks(self)
        yield from (chart for chart in charts(self.history) if len(chart.periods) > 1)
        if self.queued.random or self.queued.flagged:
            yield Text(
                f"Queued for labelling in `kijun serve`: {self.queued.random:,} at random, and "
                f"{self.queued.flagged:,} that failed, were unsure or lie in a new slice."
            )
        if self.webhook not in (None, "sent"):
            yield Text(f"The webhook did not get this report: {self.webhook}.", "warn")
        yield Next(next_step(self))
