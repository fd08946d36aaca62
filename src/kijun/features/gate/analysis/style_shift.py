"""Is a gain due only to a change of style? Pure rules over what `gate.style_shift` measured.

The pull is the part of the difference that the new style would bring by itself. It is best measured
by the control: the baseline's failed answers, rewritten in the candidate's style and scored again.
Without a control, the lock's probes serve, as far as they reached. Beyond that it is unknown.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kijun.i18n import Translated, sentences, tr, trc, trn
from kijun.records.policy import Axis, Lean, Policy
from kijun.render.blocks import Badge, Block, Table, Text
from kijun.render.figures import listed, with_interval
from kijun.render.report import Part
from kijun.render.terms import STYLE_AXES
from kijun.stats.effects import mean_shift, scaled
from kijun.stats.estimate import Estimate
from kijun.stats.paired import looks, shown_above

SAMPLE = 80  # cases on which people who agree with the judge confirm a gain of 5 points
_NOTABLE = 0.05  # a smaller gain is questioned only where the judge is shown to lean

Finding = Literal["seen", "worse", "not_seen", "unsure"]
_UP: dict[Axis, str] = {
    "length": trc("how answers changed", "longer"),
    "format": trc("how answers changed", "more formatted"),
    "politeness": trc("how answers changed", "more polite"),
    "confidence": trc("how answers changed", "surer of themselves"),
    "name": trc("how answers changed", "differently signed"),
}
_DOWN: dict[Axis, str] = {
    "length": trc("how answers changed", "shorter"),
    "format": trc("how answers changed", "plainer"),
    "politeness": trc("how answers changed", "less polite"),
    "confidence": trc("how answers changed", "more hesitant"),
    "name": trc("how answers changed", "unsigned"),
}


class AxisChange(Part):
    """How one axis went from the baseline to the candidate."""

    change: float  # the mean over all cases, in doublings of the length or in marks
    reach: float  # how far the typical case that moved went, in the same unit
    up: int  # cases
    down: int
    direction: Literal[-1, 0, 1]  # 0 unless the suite, or the cases that rose, went one way


class SurfaceChange(Part):
    """How the style changed, in figures, so that a replay needs neither the texts nor a call."""

    cases: int = 0
    axes: dict[Axis, AxisChange] = {}
    control: Estimate | None = None  # what the candidate's surface alone adds to the baseline
    elsewhere: Estimate | None = None  # the difference on the cases that did not move up


@dataclass(frozen=True)
class RandomSample:
    """The judge's difference and people's on each case labelled so far, in the order drawn."""

    labelled: Sequence[tuple[float, float]]
    planned: int
    total: int  # cases that could be labelled


class SampleResult(Part):
    """What people's labels on the random sample make of the judge's difference."""

    difference: Estimate
    verdict: Finding
    next_look: int | None = None  # the size at which it is next tested; None once it is finished

    def sentence(self) -> str:
        cases = trn("{n:,} random case", "{n:,} random cases", self.difference.n)
        values = {"cases": cases, "by": with_interval(self.difference, "points")}
        if self.verdict == "seen":
            return tr(
                "People's labels on {cases} bear out the judge: to them the difference is {by}.",
                **values,
            )
        if self.verdict == "worse":
            return tr(
                "People's labels on {cases} show that the candidate is worse: {by}.", **values
            )
        if self.verdict == "not_seen":
            return tr(
                "People's labels on {cases} do not bear out the judge: to them the difference is "
                "{by}.",
                **values,
            )
        return tr(
            "People's labels on {cases} cannot yet check the judge: to them the difference is "
            "{by}.",
            **values,
        )


class StyleShift(Part):
    """How the answers' style changed, and whether that could explain the judge's result."""

    surface: SurfaceChange
    moved: list[Translated]  # how the answers changed, in words
    pull: Estimate | None  # None where the judge is untested over the range
    explains: Literal["gain", "pass"] | None  # "pass": without the pull, this would be a drop
    people: SampleResult | None
    holds: bool  # the release, until people have looked

    @property
    def shown_worse(self) -> bool:
        return self.holds and self.people is not None and self.people.verdict == "worse"

    @property
    def sampling(self) -> bool:
        """Whether more of the sample is still to be labelled."""
        unfinished = self.people is None or self.people.next_look is not None
        return self.holds and unfinished and not self.shown_worse

    def reasons(self) -> list[str]:
        if not self.explains:
            return []
        found = [self._explanation()]
        if self.people:
            found.append(self.people.sentence())
            if self.sampling:
                found.append(
                    tr("The sample is next tested at {n:,} cases.", n=self.people.next_look)
                )
        return found

    def blocks(self) -> Iterator[Block]:
        rows = [
            (
                STYLE_AXES[axis].in_reports,
                _amount(axis, move),
                move.up,
                move.down,
                _badge(axis, move),
            )
            for axis, move in self.surface.axes.items()
            if move.up or move.down
        ]
        yield Table(
            [tr("Style"), tr("Mean change"), tr("Cases up"), tr("Cases down"), tr("Overall")],
            rows,
            detail=True,  # a sentence says how the answers changed
        )
        if self.explains and not self.holds:  # what holds a release is in its step's summary
            yield Text(sentences(*self.reasons()))
        elif not self.explains and self.surface.control:
            pull = with_interval(self.surface.control, "points")
            yield Text(
                tr(
                    "The answers became {how}. That alone moves this judge by {pull}.",
                    how=listed(self.moved),
                    pull=pull,
                )
            )

    def _explanation(self) -> str:
        how = listed(self.moved)
        if not self.pull:  # then only a gain is questioned
            return tr(
                "The answers became {how}, and the judge is not shown to be neutral to that, "
                "which could explain the gain.",
                how=how,
            )
        pull = with_interval(self.pull, "points")
        if self.explains == "gain":
            return tr(
                "The answers became {how}, and that alone moves this judge by {pull}, which "
                "could explain the gain.",
                how=how,
                pull=pull,
            )
        return tr(
            "The answers became {how}, and that alone moves this judge by {pull}, which could "
            "explain why the score did not fall.",
            how=how,
            pull=pull,
        )


def assess_style_shift(
    surface: SurfaceChange,
    leans: Mapping[str, Lean],
    difference: Estimate,
    policy: Policy,
    margin: float,
    sample: RandomSample,
) -> StyleShift:
    """Could style explain `difference`? `margin` is `max_drop` in the judge's points."""
    moves = {a: m for a, m in surface.axes.items() if m.direction and a not in policy.may_prefer}
    pull = _pull(surface, moves, leans)
    explains = _explains(surface, pull, difference, policy, margin) if moves else None
    people = None
    if sample.labelled and difference.value is not None:
        needed = -policy.max_drop if explains == "pass" else 0
        people = _people(sample, difference.value, needed, policy.max_drop)
    return StyleShift(
        surface=surface,
        moved=[_words(axis, move) for axis, move in moves.items()],
        pull=pull,
        explains=explains,
        people=people,
        holds=bool(explains) and not (people and people.verdict == "seen"),
    )


def _pull(
    surface: SurfaceChange, moves: Mapping[Axis, AxisChange], leans: Mapping[str, Lean]
) -> Estimate | None:
    """What the change of style alone adds to the difference, or None if that is unknown.

    Probes only go up each axis, so a move down counts only where they showed a dislike.
    """
    parts = [surface.control] if surface.control else []
    for axis, move in moves.items():
        lean = leans.get(axis)
        if move.direction < 0 and lean and lean.high < 0:
            share = min(1, -move.reach / lean.reach) * move.down / surface.cases
            parts.append(scaled(Estimate(-lean.shift, -lean.high, -lean.low, lean.n), share))
        elif move.direction > 0 and not surface.control:
            if lean is None or move.reach > lean.reach:
                return None
            share = move.up / surface.cases
            parts.append(scaled(Estimate(lean.shift, lean.low, lean.high, lean.n), share))
    values, lows, highs = (
        np.array([(p.value, p.low, p.high) for p in parts], float).reshape(-1, 3).T
    )
    total, n = float(values.sum()), min((part.n for part in parts), default=0)
    below, above = np.linalg.norm(values - lows), np.linalg.norm(highs - values)
    return Estimate(total, total - float(below), total + float(above), n)


def _explains(
    surface: SurfaceChange,
    pull: Estimate | None,
    difference: Estimate,
    policy: Policy,
    margin: float,
) -> Literal["gain", "pass"] | None:
    gain = difference.value or 0
    notable = gain >= min(_NOTABLE, policy.max_drop) - 1e-9
    if pull is None:
        return "gain" if notable and not _earned_elsewhere(surface, gain) else None
    value, leans = pull.value or 0, (pull.low or 0) > 0
    could = notable and (pull.high or 0) >= gain
    likely = (notable or (gain > 0 and leans)) and value >= gain / 2
    if likely or (could and not _earned_elsewhere(surface, gain)):
        return "gain"
    return "pass" if surface.control and leans and gain - value < -margin else None


def _earned_elsewhere(surface: SurfaceChange, gain: float) -> bool:
    """Whether the cases that kept their surface bring most of the gain, or show a like one."""
    if (rest := surface.elsewhere) is None or rest.value is None:
        return False
    share = 1 if (rest.low or 0) > 0 else rest.n / surface.cases
    return rest.value * share > gain / 2


def _people(sample: RandomSample, gain: float, needed: float, max_drop: float) -> SampleResult:
    """The judge's difference on all cases, corrected by how far people depart from it on some.

    The verdict is that of the latest look that found anything.
    """
    departures = np.array([people - judge for judge, people in sample.labelled])
    levels, done = looks(sample.planned, sample.total), len(departures)
    findings = (
        _finding(departures[:size], levels[size], gain, needed, max_drop)
        for size in reversed(levels)
        if 0 < size <= done
    )
    return SampleResult(
        difference=scaled(mean_shift(departures), 1, plus=gain),
        verdict=next((finding for finding in findings if finding != "unsure"), "unsure"),
        next_look=min((size for size in levels if done < size <= sample.planned), default=None),
    )


def _finding(
    departures: np.ndarray, level: float, gain: float, needed: float, max_drop: float
) -> Finding:
    values, counts = np.unique(departures, return_counts=True)

    def above(difference: float) -> bool:
        return bool(shown_above(values, counts, difference - gain, level))

    def below(difference: float) -> bool:
        return bool(shown_above(-values, counts, gain - difference, level))

    if above(needed):
        return "seen"
    if below(0) and not above(-max_drop):
        return "worse"
    return "not_seen" if below(gain) else "unsure"


def _words(axis: Axis, move: AxisChange) -> str:
    return (_UP if move.direction > 0 else _DOWN)[axis]


def _amount(axis: Axis, move: AxisChange) -> str:
    return (
        tr("{ratio:.2f} times", ratio=2**move.change)
        if axis == "length"
        else tr("{change:+.1f} marks", change=move.change)
    )


def _badge(axis: Axis, move: AxisChange) -> Badge:
    if not move.direction:
        return Badge(tr("much the same"))
    if (move.up - move.down) * move.direction <= 0:  # most cases did not go this way
        return Badge(tr("{how} where the score rose", how=_words(axis, move)), "warn")
    return Badge(_words(axis, move), "warn")
