"""A change to the gate itself, which a branch proposes and people approve."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import median_low
from typing import Self

from kijun.core.ratings.verdicts import label_score
from kijun.i18n import Translated, tr, trc, trn
from kijun.records.criteria import FAIL, PASS, Criterion
from kijun.records.lock import Anchor, Approval, LockedJudge, Review, anchor_of
from kijun.render.blocks import Block, Cell, Table, Text
from kijun.render.figures import listed
from kijun.render.report import Part

Scores = Mapping[tuple[str, int], float]  # by the anchor's id and step


class AnchorAgreement(Part):
    """One judge's verdicts on the anchors, counted against people's labels."""

    judge: str
    model: str | None  # or its function
    same: int
    higher: int
    lower: int
    no_verdict: int

    @classmethod
    def of(cls, name: str, locked: LockedJudge, said: Scores, people: Scores) -> Self:
        signs = Counter(
            (said[key] > truth) - (said[key] < truth) if key in said else None
            for key, truth in people.items()
        )
        return cls(
            judge=name,
            model=locked.contract.get("model") or locked.contract.get("call"),
            same=signs[0],
            higher=signs[1],
            lower=signs[-1],
            no_verdict=signs[None],
        )

    def row(self, side: str) -> list[Cell]:
        return [side, self.judge, self.model, self.same, self.higher, self.lower, self.no_verdict]


class JudgeReplacement(Part):
    """A newly locked judge beside the one that it replaces, by what their locks recorded.

    The old judge is never asked, since its model may be gone.
    """

    old: AnchorAgreement | None
    new: AnchorAgreement
    differ: list[str]  # the anchors on which the two disagree

    @classmethod
    def of(
        cls,
        old: tuple[str, LockedJudge] | None,
        new: tuple[str, LockedJudge],
        anchors: Iterable[Anchor],
        criterion: Criterion,
    ) -> Self:
        """Both are counted on the same anchors: those that both locks have."""
        judges = [old[1], new[1]] if old else [new[1]]
        shared = set.intersection(*({*map(anchor_of, judge.verdicts)} for judge in judges))
        people = {
            (anchor.id, step): score
            for anchor in anchors
            if anchor.id in shared and anchor.criterion == new[1].criterion
            for step, label in anchor.labels.items()
            if (score := _score(label, criterion)) is not None
        }
        was, now = _verdicts(judges[0], criterion), _verdicts(new[1], criterion)
        return cls(
            old=AnchorAgreement.of(*old, was, people) if old else None,
            new=AnchorAgreement.of(*new, now, people),
            differ=sorted({key[0] for key in people if was.get(key) != now.get(key)}),
        )

    def blocks(self) -> Iterator[Block]:
        columns = ["", tr("Judge"), tr("Model or function"), tr("Agrees"), tr("Too lenient")]
        columns += [tr("Too strict"), tr("No verdict")]
        rows = [self.old.row(trc("a judge", "Old"))] if self.old else []
        yield Table(
            columns,
            [*rows, self.new.row(trc("a judge", "New"))],
            tr("Against people, on the anchors"),
        )
        if self.differ:
            yield Text(
                trn(
                    "The two judges differ on {n:,} anchor: {ids}.",
                    "The two judges differ on {n:,} anchors: {ids}.",
                    len(self.differ),
                    ids=listed(self.differ),
                )
            )


class GateChange(Part):
    """All that a branch's lock changes in the gate, apart from tightening it."""

    digest: str  # of both locks, so that an approval is for exactly this change
    changes: list[Translated]
    reasons: list[str]  # as given to `lock --reason`
    judges: list[JudgeReplacement]

    def approval(self, reviews: Sequence[Review]) -> Approval | None:
        """The approval in force. It outlasts the candidate, which must pass by itself."""
        about = [r for r in reviews if isinstance(r, Approval) and r.change == self.digest]
        return about[-1] if about and about[-1].approved else None

    def blocks(self) -> Iterator[Block]:
        yield Table([tr("What this branch changes in the gate")], [[c] for c in self.changes])
        yield from (Text(tr("Why: {reason}", reason=reason)) for reason in self.reasons)
        for judge in self.judges:
            yield from judge.blocks()


def _verdicts(judge: LockedJudge, criterion: Criterion) -> Scores:
    """The judge's middle score on each anchor, over its repeats and a pair's two orders."""
    scores: dict[tuple[str, int], list[float]] = {}
    for name, labels in judge.verdicts.items():
        id = anchor_of(name)
        step = next((int(part) for part in name[len(id) :].split("#") if part.isdigit()), 0)
        given = (_score(label, criterion) for label in labels)
        scores.setdefault((id, step), []).extend(score for score in given if score is not None)
    return {key: median_low(given) for key, given in scores.items() if given}


def _score(label: str | None, criterion: Criterion) -> float | None:
    """None for no verdict, and for a label of a scale that has since changed."""
    if label in criterion.labels:
        return label_score(label, criterion)
    return {PASS: 1.0, FAIL: 0.0}.get(label or "")
