"""Can today's judge be trusted? It must be the accepted one, unchanged, stable and answering."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Literal, Self

import polars as pl

from kijun.core.ratings.verdicts import unanswered_by_cause
from kijun.features.calibrate import Verdict
from kijun.features.probe import Repeats, repeatability
from kijun.i18n import Translated, sentences, tr, trn
from kijun.records.criteria import FAIL, PASS, REVIEW, Criterion
from kijun.records.lock import anchor_of
from kijun.records.policy import Policy
from kijun.render.figures import by_cause, listed, tolerance, with_commas, with_interval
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
        """Compare two sets of verdicts. The first, partial look (not `in_full`) raises no alarm."""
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
        """Whether the anchors should be scored once more."""
        return self.p_value <= 3 * _DOUBT  # it is the least of three chances, tripled

    def sentence(self, name: str) -> str:
        anchors = trn("{n:,} anchor", "{n:,} anchors", self.anchors)
        values = {"name": name, "changed": self.changed, "anchors": anchors}
        if self.way == "stricter":
            return tr(
                "`{name}` has become stricter: its verdict changed on {changed:,} of {anchors}.",
                **values,
            )
        if self.way == "more lenient":
            return tr(
                "`{name}` has become more lenient: its verdict changed on {changed:,} of "
                "{anchors}.",
                **values,
            )
        return tr(
            "`{name}` answers differently: its verdict changed on {changed:,} of {anchors}.",
            **values,
        )


class LockStatus(Part):
    """Whether this is still the judge that was accepted."""

    contract_changes: list[Translated] = []
    drift: AnchorDrift | None = None  # not measured under another contract
    outside_policy: list[Translated] = []
    served_then: tuple[str, ...] = ()
    served_now: tuple[str, ...] = ()
    overdue_since: date | None = None  # for recalibration

    def reasons(self, name: str) -> list[str]:
        """Why the judge cannot be trusted today."""
        if self.contract_changes:
            changes = listed(self.contract_changes)
            return [
                tr(
                    "`{name}` is not the judge that was locked: {changes}.",
                    name=name,
                    changes=changes,
                )
            ]
        if self.drift and self.drift.moved:
            return [self.drift.sentence(name)]
        if self.outside_policy:
            return [tr("`{name}` is outside its policy on the anchors.", name=name)]
        return []

    def clues(self, name: str) -> Iterator[str]:
        """What may explain a change in the judge."""
        if self.outside_policy:
            yield tr("On the anchors: {reasons}", reasons=sentences(*self.outside_policy))
        if self.served_then and self.served_now and self.served_then != self.served_now:
            yield tr(
                "`{name}` was served by {then} when it was locked, and now by {now}.",
                name=name,
                then=listed(self.served_then),
                now=listed(self.served_now),
            )
        if self.overdue_since:
            yield tr(
                "`{name}` has been due for recalibration since {day}.",
                name=name,
                day=self.overdue_since,
            )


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
        mute_on_anchors: bool = False,
    ) -> Self:
        """`repeated` is the part of `rated` that was not picked for how its first answer fell."""
        silent = rated["unanswered"].is_not_null().to_numpy()
        return cls(
            repeats=repeatability(repeated, criterion, policy, disputes),
            silent=clustered_rate(silent, rated["output"].to_numpy()),
            unanswered=unanswered_by_cause(rated),
            review=int((rated["label"] == REVIEW).sum()),
            max_unanswered=policy.max_unanswered,
            mute_on_anchors=mute_on_anchors,
        )

    @property
    def doubtful(self) -> bool:
        """Whether the anchors should be scored once more."""
        return (self.repeats.flip_rate.value or 0) > self.repeats.max_flip

    def sentence(self, name: str) -> str:
        calls, flips = self.silent, self.repeats.flip_rate
        values = {"name": name, "answered": calls.n - calls.count, "asked": calls.n}
        if not flips.n:
            return tr("`{name}` answered {answered:,} of {asked:,}.", **values)
        return tr(
            "`{name}` answered {answered:,} of {asked:,}, and flipped on {flips:,} of "
            "{repeated:,} repeated.",
            flips=flips.count,
            repeated=flips.n,
            **values,
        )

    def reasons(self, name: str) -> list[str]:
        """Why the judge cannot be trusted today."""
        found = self.repeats.reasons(name)
        if (self.silent.low or 0) > self.max_unanswered:
            unanswered = tr(
                "`{name}` left {rate} of its calls unanswered ({causes}), and the limit is "
                "{limit}.",
                name=name,
                rate=with_interval(self.silent),
                causes=with_commas(by_cause(self.unanswered)),
                limit=tolerance(self.max_unanswered),
            )
            found.append(unanswered)
        elif self.mute_on_anchors:
            found.append(
                tr("`{name}` left most of the anchors unanswered, so it may have moved.", name=name)
            )
        return found


class Accuracy(Part):
    """The verdict of `calibrate` on the judge, or None if it was never measured."""

    verdict: Verdict | None = None
    findings: list[Translated] = []  # the sentences that explain the verdict

    @property
    def refused(self) -> bool:
        return self.verdict == "recalibrate"

    def reasons(self, name: str) -> list[str]:
        """Why the judge's scores cannot decide."""
        if not self.refused:
            return []
        return [
            tr("`{name}` disagrees with people too often to decide.", name=name),
            *self.findings,
        ]

    def caution(self, name: str) -> str | None:
        """What a reader must know first, where the judge is neither accepted nor refused."""
        if self.verdict is None:
            return tr(
                "`{name}` was never measured against people, so this is only its opinion, and it "
                "may miss any number of failures. Measure it with `kijun calibrate`.",
                name=name,
            )
        if self.verdict == "need_labels":
            return tr(
                "`{name}` has been measured on too few labels to be accepted, so this is only its "
                "opinion. `kijun calibrate` says how many to add.",
                name=name,
            )
        return None
