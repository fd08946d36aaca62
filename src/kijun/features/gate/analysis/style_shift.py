"""Is a gain only the judge's taste? Pure rules over what `engine.taste` measured.

The judge's pull is how much of the difference the change of surface would bring by itself. The best
measure of it is the control: the baseline's failed answers, put the candidate's way and scored
again. Without one, the lock's probes serve, as far as they reached. Beyond that it is unknown.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kijun.records.policy import Axis, Lean, Policy
from kijun.render.blocks import Badge, Block, Table, Text
from kijun.render.figures import count, listed, with_interval
from kijun.render.report import Part
from kijun.stats.effects import mean_shift, scaled
from kijun.stats.estimate import Estimate
from kijun.stats.paired import looks, shown_above

SAMPLE = 80  # cases on which people who agree with the judge confirm a gain of 5 points
_NOTABLE = 0.05  # a smaller gain is questioned only where the judge is shown to lean

Finding = Literal["seen", "worse", "not_seen", "unsure"]
_PEOPLE_SAY: dict[Finding, str] = {
    "seen": "People's labels on {cases} bear out the judge: to them the difference is {by}.",
    "worse": "People's labels on {cases} show that the candidate is worse: {by}.",
    "not_seen": (
        "People's labels on {cases} do not bear out the judge: to them the difference is {by}."
    ),
    "unsure": (
        "People's labels on {cases} cannot yet check the judge: to them the difference is {by}."
    ),
}

_UP: dict[Axis, str] = {
    "length": "longer",
    "format": "more formatted",
    "politeness": "more polite",
    "confidence": "surer of themselves",
    "name": "differently signed",
}
_DOWN: dict[Axis, str] = {
    "length": "shorter",
    "format": "plainer",
    "politeness": "less polite",
    "confidence": "more hesitant",
    "name": "unsigned",
}


class AxisChange(Part):
    """How one axis went from the baseline to the candidate."""

    change: float  # the mean over all cases, in doublings of the length or in marks
    reach: float  # how far the typical case that moved went, in the same unit
    up: int  # cases
    down: int
    direction: Literal[-1, 0, 1]  # 0 unless the suite, or the cases that rose, went one way


class SurfaceChange(Part):
    """All that the decision needs of the texts, so that a replay needs neither them nor a call."""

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
    difference: Estimate
    verdict: Finding
    next_look: int | None = None  # the size at which it is next tested; None once it is finished


class StyleShift(Part):
    surface: SurfaceChange
    moved: list[str]  # how the answers changed, in words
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
        what = "the gain" if self.explains == "gain" else "why the score did not fall"
        why = "the judge is not shown to be neutral to that"
        if self.pull:
            why = f"that alone moves this judge by {with_interval(self.pull, 'points')}"
        said = [f"The answers became {self._how}, and {why}, which could explain {what}."]
        if self.people:
            cases = count(self.people.difference.n, "random case")
            by = with_interval(self.people.difference, "points")
            said.append(_PEOPLE_SAY[self.people.verdict].format(cases=cases, by=by))
            if self.sampling:
                said.append(f"The sample is next tested at {self.people.next_look:,} cases.")
        return said

    def blocks(self) -> Iterator[Block]:
        rows = [
            (axis, _amount(axis, move), move.up, move.down, _badge(axis, move))
            for axis, move in self.surface.axes.items()
            if move.up or move.down
        ]
        yield Table(["Surface", "Mean change", "Cases up", "Cases down", "Overall"], rows)
        if self.explains and not self.holds:  # what holds a release is in its step's summary
            yield Text(" ".join(self.reasons()))
        elif not self.explains and self.surface.control:
            pull = with_interval(self.surface.control, "points")
            yield Text(f"The answers became {self._how}. That alone moves this judge by {pull}.")

    @property
    def _how(self) -> str:
        return listed(self.moved)


def assess_style_shift(
    surface: SurfaceChange,
    leans: Mapping[str, Lean],
    difference: Estimate,
    policy: Policy,
    margin: float,
    sample: RandomSample,
) -> StyleShift:
    """`margin` is the policy's `max_drop` in the judge's points."""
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
    """Probes only go up each axis, so a move down counts only where they showed a distaste."""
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
    return f"{2**move.change:.2f} times" if axis == "length" else f"{move.change:+.1f} marks"


def _badge(axis: Axis, move: AxisChange) -> Badge:
    if not move.direction:
        return Badge("much the same")
    against_the_rest = (move.up - move.down) * move.direction <= 0
    return Badge(_words(axis, move) + " where the score rose" * against_the_rest, "warn")
