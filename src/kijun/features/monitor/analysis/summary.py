"""A period's opening sentence and next step, in plain words.

The sentence gets posted to webhooks, so it quotes no production text.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from kijun.features.monitor.analysis.drift import Cause
from kijun.features.monitor.analysis.findings import JudgeFinding, TrafficMix
from kijun.features.monitor.analysis.shares import WatchedShare
from kijun.features.monitor.analysis.trends import Trend
from kijun.i18n import sentences, tr, trn
from kijun.render.figures import listed, percent

_ACCEPT = tr("If it is meant, run the same command with `--accept`.")


@dataclass(frozen=True, slots=True)
class PeriodSummary:
    """Says what a period's findings mean, and what to do about them."""

    cause: Cause
    since: str | None
    run: str
    judges: Mapping[str, JudgeFinding]
    traffic: TrafficMix
    trends: Sequence[Trend]
    counted: bool
    cut_short: bool

    def sentence(self) -> str:
        since, judges = self.since, self.judges.items()
        moved = next((_judge_change(name, f) for name, f in judges if f.judge_since), None)
        drop = next((_drop(name, f) for name, f in judges if f.system_since), None)
        doubt = next(self._doubts(), None)
        if not self.counted:
            return sentences(
                tr("This period could not be counted: {doubt}.", doubt=doubt),
                since and tr("The alarm from {since} stands.", since=since),
            )
        if not drop and self.cause in ("system", "both"):
            also = moved and tr("The judge moved too: {change}.", change=moved)
            return sentences(self._rise_in_degenerate(), also)
        match self.cause:
            case "system" if doubt:
                return tr(
                    "The system got worse from {since}: {drop}, though {doubt}.",
                    since=since,
                    drop=drop,
                    doubt=doubt,
                )
            case "system":
                return tr(
                    "The system got worse from {since}: {drop}, and its anchors held.",
                    since=since,
                    drop=drop,
                )
            case "judge":
                return tr("The judge moved from {since}: {change}.", since=since, change=moved)
            case "both":
                return tr(
                    "The judge moved and the system got worse: {change}, and {drop}.",
                    change=moved,
                    drop=drop,
                )
            case "traffic" if doubt:
                return tr(
                    "The mix of traffic changed from {since}, and {doubt}.",
                    since=since,
                    doubt=doubt,
                )
            case "traffic":
                return tr(
                    "The mix of traffic changed from {since}, with no fall shown in a slice.",
                    since=since,
                )
            case "undetermined":
                doubt = doubt or next(self._rises_without_verdict())
                return tr("This period cannot be called normal: {doubt}.", doubt=doubt)
        return sentences(self._no_alarm(), self._trend_warning())

    def next_step(self) -> str:
        if not self.counted:
            return sentences(self._step_to_count(), tr("This period has not been counted."))
        match self.cause:
            case "judge" | "both":
                return sentences(
                    tr(
                        "Trust no release decision until the judge is put back, or `kijun lock` "
                        "has accepted it as it now is."
                    ),
                    tr("Then read the failures above.") if self.cause == "both" else None,
                )
            case "system":
                return sentences(self._step_for_system(), _ACCEPT)
            case "traffic":
                return sentences(self._step_for_traffic(), _ACCEPT)
        return self._step_without_alarm()

    def _doubts(self) -> Iterator[str]:
        """Each reason why the period's evidence cannot be fully trusted, as a clause."""
        if self.cut_short:
            yield tr("--max-calls ended the scoring early")
        for name, found in self.judges.items():
            if found.silent:
                missing = found.missing + found.anchors.missing
                yield trn(
                    "`{judge}` gave no verdict on {missing:,} of {n:,} output",
                    "`{judge}` gave no verdict on {missing:,} of {n:,} outputs",
                    missing + found.pass_rate.n + found.anchors.pass_rate.n,
                    judge=name,
                    missing=missing,
                )
            if found.labels and found.labels.fallen:
                yield tr(
                    "people's random labels fell from {since}, and `{judge}` does not see it",
                    since=found.labels.since,
                    judge=name,
                )
            if found.anchors.unsteady:
                yield _changed_anchors(name, found)
            if found.incomparable:
                yield tr("its slices have nothing in common with the earlier periods'")

    def _rises_without_verdict(self) -> Iterator[str]:
        """A clause for each alarm on the share of outputs that got no verdict."""
        for name, found in self.judges.items():
            if share := found.risen("review"):
                yield tr(
                    "`{judge}` marked {now} of production `review`, against {usual} before {since}",
                    judge=name,
                    **_rise(share),
                )
            if share := found.risen("unanswered"):
                yield tr(
                    "`{judge}` left {now} of production unanswered, against {usual} before {since}",
                    judge=name,
                    **_rise(share),
                )

    def _rise_in_degenerate(self) -> str:
        share = next(filter(None, (found.risen("degenerate") for found in self.judges.values())))
        return tr(
            "The system got worse from {since}: {now} of its answers are blank, identical or "
            "otherwise degenerate, against {usual} before.",
            **_rise(share),
        )

    def _no_alarm(self) -> str:
        """How large a drop the period cannot rule out, for the judge that rules out least."""
        compared = [found for found in self.judges.values() if found.hidden_drop is not None]
        if not compared:
            return tr(
                "The anchors held, and this period sets the level that later ones are held to."
            )
        found = max(compared, key=lambda found: found.hidden_drop or 0)
        hidden = _size(found.hidden_drop or 0)
        if (found.change.high or 0) < 0:
            return tr(
                "The pass rate is {drop} down, which is not yet an alarm: a drop of up to {hidden} "
                "could still be hiding.",
                drop=_size(found.change.value or 0),
                hidden=hidden,
            )
        if not found.hidden_drop:
            return tr(
                "The pass rate is above its usual level, and the anchors held: no drop is hiding."
            )
        return tr(
            "The pass rate is within ordinary variation, though a drop of up to {hidden} could "
            "still be hiding.",
            hidden=hidden,
        )

    def _trend_warning(self) -> str | None:
        if moved := [f"`{trend.name}`" for trend in self.trends if trend.moved]:
            return tr("The trend in {trends} moved, which only warns.", trends=listed(moved))
        return None

    def _step_to_count(self) -> str:
        if self.cut_short:
            return tr("Raise `--max-calls`, then run the same command again.")
        degenerate = (f.shares["degenerate"].now for f in self.judges.values() if f.shares)
        if any(2 * share.count > share.n for share in degenerate):
            return tr(
                "Most answers are blank, identical or otherwise degenerate, so look at the system "
                "first."
            )
        return tr("Find out why the judge is silent, then run the same command again.")

    def _step_for_system(self) -> str:
        since, dropped = self.since, [f for f in self.judges.values() if f.system_since]
        if not dropped:
            return tr("Read the degenerate answers, and see what shipped on {since}.", since=since)
        if worst := next((f.slices[0] for f in dropped if len(f.slices) > 1), None):
            return tr(
                "Read the failures, starting with `{slice}`, and see what shipped on {since}.",
                slice=worst.slice,
                since=since,
            )
        return tr("Read the failures, and see what shipped on {since}.", since=since)

    def _step_for_traffic(self) -> str:
        grown = max(self.traffic.shares, key=lambda share: share.difference)
        if grown.difference <= 0:
            return tr("Find out why outputs have lost their slices.")
        return tr(
            "Label some of `{slice}`, since the judge was measured on another mix.",
            slice=grown.slice,
        )

    def _step_without_alarm(self) -> str:
        run, findings = self.run, self.judges.values()
        if any(found.labels and found.labels.fallen for found in findings):
            return tr(
                "Run `kijun calibrate` to read what the judge passed and people failed. Mend its "
                "rubric, then `kijun lock` makes anchors of those failures."
            )
        if any(found.silent for found in findings):
            return tr("Run `kijun score {run}` to see what the judge left unanswered.", run=run)
        if any(self._rises_without_verdict()):
            read = tr("Run `kijun score {run}`, and read the outputs with no verdict.", run=run)
            return sentences(read, _ACCEPT)
        if any(found.incomparable for found in findings):
            return tr("Name only lasting slices under `slices` in [monitor].")
        if self.cause == "undetermined":
            return tr(
                "Read the anchors that turned, and run `kijun probe` to test the judge's repeats."
            )
        return tr(
            "Label the random queue: only people can see a system that learns to please its judge."
        )


def _drop(name: str, found: JudgeFinding) -> str:
    if found.change.value is None:
        return tr("`{judge}` passes less of production", judge=name)
    drop = _size(found.change.value)
    return tr("`{judge}` passes {drop} less of production", judge=name, drop=drop)


def _judge_change(name: str, found: JudgeFinding) -> str:
    """The clause that says how the judge is known to have changed."""
    anchors, bridge = found.anchors, found.bridge
    if anchors.alarm and anchors.now_pass + anchors.now_fail:
        return _changed_anchors(name, found)
    if anchors.alarm:
        return tr("the verdicts of `{judge}` on its anchors have yet to settle back", judge=name)
    if bridge and bridge.moved:
        return tr(
            "`{judge}` turned its verdict on {changed:,} of {n:,} earlier outputs",
            judge=name,
            changed=bridge.now_pass + bridge.now_fail,
            n=bridge.paired,
        )
    return tr("`{judge}` is not the judge that was locked", judge=name)


def _changed_anchors(name: str, found: JudgeFinding) -> str:
    return trn(
        "`{judge}` turned its verdict on {changed:,} of {n:,} anchor",
        "`{judge}` turned its verdict on {changed:,} of {n:,} anchors",
        found.anchors.pass_rate.n,
        judge=name,
        changed=found.anchors.now_pass + found.anchors.now_fail,
    )


def _rise(share: WatchedShare) -> dict[str, str | None]:
    """The fields of a message about a share that has risen."""
    now, usual = percent(share.now.value), percent(share.usual.value)
    return {"now": now, "usual": usual, "since": share.since}


def _size(drop: float) -> str:
    return f"{abs(drop) * 100:.1f} pt"
