"""The tables and paragraphs that show a period's findings: on a judge, the traffic and trends."""

from collections.abc import Iterator, Sequence

from kijun.features.monitor.analysis.drift import DOWN, UP, Bridge
from kijun.features.monitor.analysis.findings import (
    JudgeFinding,
    LabelAudit,
    SliceShift,
    TrafficMix,
)
from kijun.features.monitor.analysis.trends import Trend
from kijun.i18n import sentences, tr, trc, trn
from kijun.render.blocks import (
    Badge,
    Block,
    Cell,
    Excerpt,
    Figure,
    Table,
    Text,
    Tone,
    Unit,
    filled_table,
    quoted,
)
from kijun.render.figures import amount, by_cause, listed, percent
from kijun.stats.estimate import Rate

_BEFORE, _NOW = trc("earlier periods", "Before"), trc("this period", "Now")
_SHARES = {
    "degenerate": tr("Blank, identical or otherwise degenerate"),
    "review": tr("Marked `review`"),
    "unanswered": tr("Unanswered"),
}


def judge_blocks(name: str, found: JudgeFinding) -> Iterator[Block]:
    """One locked judge's pass rates, then the evidence for each of its alarms."""
    yield from _pass_rates(name, found)
    yield from _missing_verdicts(found)
    yield from _shares(found)
    if found.first_error:
        yield Excerpt(tr("Why the first had no verdict"), {name: found.first_error})
    if found.changes:
        yield Text(tr("Since the lock, {changes}.", changes=listed(found.changes)), "warn")
    if found.bridge:
        yield Text(
            _bridge(found.bridge), detail=bool(found.bridge.paired) and not found.bridge.moved
        )
    if found.judge_since or found.anchors.unsteady:
        changed = [
            (anchor.id, tr("passes") if anchor.now_passes else tr("fails"))
            for anchor in found.anchors.first_turned
        ]
        yield Table([tr("Anchor"), _NOW], changed, tr("The first anchors that turned"), brief=3)
    if found.system_since:
        yield _by_slice(found.slices, tr("Passed, by slice"), found.system_since, brief=3)
        failures: dict[str, list[Cell]] = {
            tr("Output"): [output.id for output in found.first_failed],
            tr("Reason"): [quoted(output.reason) for output in found.first_failed],
        }
        yield filled_table(failures, tr("The first failures"), brief=3)
    if found.labels:
        yield _random_labels(found.labels)


def traffic_blocks(mix: TrafficMix) -> Iterator[Block]:
    """Each slice's share if the mix changed, and the slices that are not watched."""
    if mix.since:
        yield _by_slice(mix.shares, tr("Share of traffic"), mix.since)
    if mix.unwatched:
        yield Text(
            tr(
                "The mix of {slices} is not watched. `slices` in [monitor] chooses what is.",
                slices=listed([f"`{name}`" for name in mix.unwatched]),
            )
        )


def trends_table(trends: Sequence[Trend]) -> Table:
    rows: list[list[Cell]] = []
    for trend in trends:
        unit: Unit = "percent" if isinstance(trend.now, Rate) else "number"
        usual = None if trend.usual is None else amount(trend.usual, unit)
        result = _trend_result(trend) if usual else None
        rows.append([_trend_name(trend), usual, Figure(trend.now, unit), result])
    columns, steady = [tr("Trend"), _BEFORE, _NOW, tr("Result")], not any(t.moved for t in trends)
    return Table(columns, rows, tr("Trends, which only warn"), detail=steady)


def _pass_rates(name: str, found: JudgeFinding) -> Iterator[Block]:
    anchors, since = found.anchors, found.system_since
    change = Figure(found.change, "points") if found.change.n else None
    changed = tr(
        "{failed:,} now fail, {passed:,} now pass", failed=anchors.now_fail, passed=anchors.now_pass
    )
    rows: list[list[Cell]] = [
        [tr("Production"), _usual(found.usual), Figure(found.pass_rate), change],
        [tr("Anchors"), _usual(anchors.at_lock), Figure(anchors.pass_rate), changed],
    ]
    columns = [tr("Outputs"), _BEFORE, _NOW, tr("Change")]
    yield Table(columns, rows, tr("Passed by {judge}", judge=name))
    overall = (found.pass_rate.value or 0) - (found.usual.value or 0)
    if found.change.value is not None and abs(found.change.value - overall) > 0.01:
        yield Text(
            tr(
                "Production's change is measured within slices, over every period from {since}.",
                since=since,
            )
            if since
            else tr("Production's change is measured within slices.")
        )


def _missing_verdicts(found: JudgeFinding) -> Iterator[Block]:
    tone: Tone = "warn" if found.silent else "plain"
    if causes := by_cause(found.unanswered, found.review):
        yield Text(tr("Without a verdict in the sample: {causes}.", causes=listed(causes)), tone)
    if causes := by_cause(found.anchors.unanswered, found.anchors.review):
        yield Text(tr("Without a verdict in the anchors: {causes}.", causes=listed(causes)), tone)


def _shares(found: JudgeFinding) -> Iterator[Block]:
    rows: list[list[Cell]] = []
    for kind, title in _SHARES.items():
        if (share := found.shares.get(kind)) and (share.now.count or share.since):
            risen = Badge(tr("up from {since}", since=share.since), "bad")
            result = risen if share.since else tr("no alarm")
            rows.append([title, _usual(share.usual), Figure(share.now), result])
    if rows:
        yield Table([tr("Outputs"), _BEFORE, _NOW, tr("Result")], rows, tr("Beside the pass rate"))
    if found.first_degenerate:
        yield Text(tr("The first degenerate outputs: {ids}.", ids=listed(found.first_degenerate)))


def _bridge(bridge: Bridge) -> str:
    if not bridge.paired:
        return tr("No earlier verdicts could be bridged, so the anchors alone speak for the judge.")
    rescored = trn(
        "Bridge of {period}: the judge scored {n:,} earlier output again.",
        "Bridge of {period}: the judge scored {n:,} earlier outputs again.",
        bridge.paired,
        period=bridge.period,
    )
    counts = {"failed": bridge.now_fail, "passed": bridge.now_pass}
    return sentences(
        rescored,
        tr("{failed:,} now fail and {passed:,} now pass, which is beyond chance.", **counts)
        if bridge.moved
        else tr("{failed:,} now fail and {passed:,} now pass, which is within chance.", **counts),
    )


def _random_labels(labels: LabelAudit) -> Table:
    spans = (
        [(_BEFORE, labels.earlier), (tr("From {since}", since=labels.since), labels.fallen)]
        if labels.fallen
        else [(trc("periods", "All"), labels.earlier)]
    )
    rows = [(span, Figure(rates.people), Figure(rates.judge)) for span, rates in spans]
    return Table([tr("Random labels"), tr("People passed"), tr("The judge passed")], rows)


def _by_slice(
    slices: Sequence[SliceShift], title: str, since: str, brief: int | None = None
) -> Table:
    rows = [(each.slice, _usual(each.before), Figure(each.now)) for each in slices]
    return Table([tr("Slice"), _BEFORE, tr("From {since}", since=since)], rows, title, brief)


def _trend_name(trend: Trend) -> str:
    if not isinstance(trend.now, Rate) or trend.kind == "measure":
        return trend.name
    if trend.kind == "check":
        return trc("trend", "{name} failed", name=trend.name)
    return trc("trend", "{name} passed", name=trend.name)


def _trend_result(trend: Trend) -> Cell:
    if trend.moved == UP:
        return Badge(tr("up from {since}", since=trend.since), "warn")
    if trend.moved == DOWN:
        return Badge(tr("down from {since}", since=trend.since), "warn")
    return trc("trend", "steady")


def _usual(rate: Rate) -> Cell:
    return percent(rate.value) if rate.n else None
