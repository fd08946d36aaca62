"""Can today's judge be trusted? It must be the accepted one, unchanged, stable and answering."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Literal, Self

import polars as pl

from kijun.core.ratings.verdicts import unanswered_by_cause
from kijun.features.calibrate import Verdict
from kijun.features.probe import Repeats, repeatability
from kijun.records.criteria import FAIL, PASS, REVIEW, Criterion
from kijun.records.lock import anchor_of
from kijun.records.policy import Policy
from kijun.render.figures import by_cause, count, listed, tolerance, with_interval
from kijun.render.report import Part
from kijun.stats.estimate import Rate
from kijun.stats.rates import clustered_rate
from kijun.stats.significance import movement

ALARM = 0.02  # the chance that an unchanged judge is said to have moved
# Verdicts this unlikely earn the anchors another score. Two changes by a judge that never wavers
# have a chance of 1 in 16, and must qualify.
_DOUBT = 0.07

Verdicts = Mapping[str, Sequence[str | None]]
Way = Literal["stricter", "more lenient", "different"]


class AnchorDrift(Part):
    """The judge's verdicts on the anchors today, against those in the lock."""

    anchors: int
    changed: int  # those whose middle verdict did
    way: Way
    p_value: float
    moved: bool

    @classmethod
    def between(cls, then: Verdicts, now: Verdicts, criterion: Criterion, in_full: bool) -> Self:
        """Only anchors that were scored `in_full` can raise the alarm, so a screen adds none."""
        ranks = {FAIL: 0, PASS: 2} | {label: 2 * i for i, label in enumerate(criterion.labels)}
        ranks[REVIEW] = len(criterion.labels) - 1
        ranked = {
            name: [sorted(ranks[label] for label in side[name] if label) for side in (then, now)]
            for name in sorted(then.keys() & now.keys())
        }
        items = {name: (old, new) for name, (old, new) in ranked.items() if old and new}
        changed = (n for n, (old, new) in items.items() if old[len(old) // 2] != new[len(new) // 2])
        found = movement(items.values())
        ways: dict[Way, float] = {"stricter": found.lower, "more lenient": found.higher}
        way = min(ways, key=ways.__getitem__)
        return cls(
            anchors=len(set(map(anchor_of, items))),
            changed=len(set(map(anchor_of, changed))),
            way=way if ways[way] <= ALARM and criterion.subject != "pair" else "different",
            p_value=found.p_value,
            moved=in_full and found.p_value <= ALARM,
        )

    @property
    def doubtful(self) -> bool:
        return self.p_value <= 3 * _DOUBT  # it is the least of three chances, tripled


class LockStatus(Part):
    """Whether this is still the judge that was accepted."""

    contract_changes: list[str] = []
    drift: AnchorDrift | None = None  # not measured under another contract
    outside_policy: list[str] = []
    served_then: tuple[str, ...] = ()
    served_now: tuple[str, ...] = ()
    overdue_since: date | None = None  # for recalibration

    def reasons(self, name: str) -> list[str]:
        if self.contract_changes:
            return [f"`{name}` is not the judge that was locked: {listed(self.contract_changes)}."]
        if (drift := self.drift) and drift.moved:
            way = "answers differently" if drift.way == "different" else f"has become {drift.way}"
            changed = f"{drift.changed:,} of {count(drift.anchors, 'anchor')}"
            return [f"`{name}` {way}: its verdict changed on {changed}."]
        return [f"`{name}` is outside its policy on the anchors."] * bool(self.outside_policy)

    def clues(self, name: str) -> list[str]:
        said = [f"On the anchors: {' '.join(self.outside_policy)}"] * bool(self.outside_policy)
        if self.served_then and self.served_now and self.served_then != self.served_now:
            then, now = listed(self.served_then), listed(self.served_now)
            said.append(f"`{name}` was served by {then} when it was locked, and now by {now}.")
        if self.overdue_since:
            said.append(f"`{name}` has been due for recalibration since {self.overdue_since}.")
        return said


class Stability(Part):
    """Whether the judge agreed with itself, and answered, on this occasion."""

    repeats: Repeats
    silent: Rate  # of all that it was asked
    unanswered: dict[str, int]
    review: int
    max_unanswered: float
    mute_on_anchors: bool = False  # most went unanswered, which many answered cases could hide

    @classmethod
    def of(
        cls,
        rated: pl.DataFrame,
        repeated: pl.DataFrame,
        criterion: Criterion,
        policy: Policy,
        disputes: pl.DataFrame | None = None,
    ) -> Self:
        """`repeated` is the part of `rated` that was not picked for how its first answer fell."""
        silent = rated["unanswered"].is_not_null().to_numpy()
        return cls(
            repeats=repeatability(repeated, criterion, policy, disputes),
            silent=clustered_rate(silent, rated["output"].to_numpy()),
            unanswered=unanswered_by_cause(rated),
            review=int((rated["label"] == REVIEW).sum()),
            max_unanswered=policy.max_unanswered,
        )

    @property
    def doubtful(self) -> bool:
        return (self.repeats.flip_rate.value or 0) > self.repeats.max_flip

    @property
    def causes(self) -> str:
        return ", ".join(by_cause(self.unanswered))

    def reasons(self, name: str) -> list[str]:
        said = [reason.replace("the judge", f"`{name}`", 1) for reason in self.repeats.reasons()]
        if (self.silent.low or 0) > self.max_unanswered:
            said.append(
                f"`{name}` left {with_interval(self.silent)} of its calls unanswered "
                f"({self.causes}), and the limit is {tolerance(self.max_unanswered)}."
            )
        elif self.mute_on_anchors:
            said.append(f"`{name}` left most of the anchors unanswered, so it may have moved.")
        return said


class Accuracy(Part):
    """The verdict of `calibrate` on the judge, or None if it was never measured."""

    verdict: Verdict | None = None
    findings: list[str] = []  # the sentences that explain the verdict

    @property
    def refused(self) -> bool:
        return self.verdict == "recalibrate"

    def reasons(self, name: str) -> list[str]:
        """Why the judge's scores cannot decide."""
        if not self.refused:
            return []
        return [f"`{name}` disagrees with people too often to decide.", *self.findings]

    def caution(self, name: str) -> str | None:
        """What a reader must know first, where the judge is neither accepted nor refused."""
        if self.verdict is None:
            return (
                f"`{name}` was never measured against people, so this is only its opinion, and it "
                "may miss any number of failures. Measure it with `kijun calibrate`."
            )
        if self.verdict == "need_labels":
            return (
                f"`{name}` has been measured on too few labels to be accepted, so this is only its "
                "opinion. `kijun calibrate` says how many to add."
            )
        return None
