"""Is a proposed rubric better? It is held to labels that its writer never saw."""

from collections.abc import Iterator
from typing import Literal, Self

import polars as pl
from pydantic import computed_field

from kijun.features.calibrate import Agreement
from kijun.i18n import sentences, tr, trc, trn
from kijun.records.base import digest
from kijun.records.ratings import SUBJECT
from kijun.render.blocks import Badge, Block, Diff, Figure, Headline, Next, Table, Text
from kijun.render.figures import listed, with_interval
from kijun.render.report import RESUME, SHORT_OF_EVIDENCE, Part, Report
from kijun.stats.effects import mean_shift
from kijun.stats.estimate import Estimate, Rate
from kijun.stats.significance import two_sided_sign_test

Outcome = Literal["gain", "no_gain", "worse", "nothing_to_mend", "unfinished"]

LEVEL = 0.05
_BADGES: dict[Outcome, Badge] = {
    "gain": Badge(trc("proposal", "gain"), "good"),
    "no_gain": Badge(trc("proposal", "no gain"), "warn"),
    "worse": Badge(trc("proposal", "worse"), "bad"),
    "nothing_to_mend": Badge(trc("proposal", "nothing to mend")),
    "unfinished": Badge(trc("proposal", "unfinished"), "warn"),
}


def is_held_out(criterion: str, case_id: str) -> bool:
    """Whether a case is in the held-out half. That never changes as labels are added."""
    return int(digest([criterion, case_id])[-1], 16) < 8


class HeldOut(Part):
    """The current and the proposed rubric, compared on the held-out labels.

    A verdict that is missing, or is `review`, counts as a disagreement.
    """

    uses: int  # this one included
    current: Agreement
    proposed: Agreement
    difference: Estimate  # in agreement, paired by case
    mended: int  # cases
    broken: int
    p_value: float

    @classmethod
    def of(
        cls,
        before: pl.DataFrame,
        after: pl.DataFrame,
        current: Agreement,
        proposed: Agreement,
        uses: int,
    ) -> Self:
        """Compare two frames of each subject's `case_id`, and whether the judge was `right`."""
        both = before.join(after, on=SUBJECT, suffix="_now")
        gain = (pl.col("right_now").cast(pl.Int64) - pl.col("right").cast(pl.Int64)).mean()
        gains = both.group_by("case_id").agg(gain=gain).sort("case_id")["gain"]
        mended, broken = int((gains > 0).sum()), int((gains < 0).sum())
        return cls(
            uses=uses,
            current=current,
            proposed=proposed,
            difference=mean_shift(gains),
            mended=mended,
            broken=broken,
            p_value=two_sided_sign_test(mended, broken),
        )

    @property
    def outcome(self) -> Outcome:
        """Whether the proposal is better. Each earlier try was one more chance of a lucky gain."""
        if self.mended > self.broken:
            return "gain" if self.p_value * self.uses <= LEVEL else "no_gain"
        return "worse" if self.p_value <= LEVEL else "no_gain"

    def blocks(self) -> Iterator[Block]:
        now, then = self.current, self.proposed
        rows = [
            (tr("Agreement"), Figure(now.agreement), Figure(then.agreement)),
            (tr("Kappa"), Figure(now.kappa, "number"), Figure(then.kappa, "number")),
            (tr("False accepts"), Figure(now.false_accept), Figure(then.false_accept)),
            (tr("False rejects"), Figure(now.false_reject), Figure(then.false_reject)),
        ]
        yield Table(
            [tr("Held out"), trc("rubric", "Current"), tr("Proposed")],
            [row for row in rows if row[1].estimate.n],
        )
        if then.false_accept.count > now.false_accept.count:
            yield Text(tr("The proposal passes more of the answers that people failed."), "warn")
        yield Text(
            trn(
                "The held-out labels have now been used {n:,} time, so a gain needs p of "
                "{level:.2g} or less. The exact test gives {p:.2g}.",
                "The held-out labels have now been used {n:,} times, so a gain needs p of "
                "{level:.2g} or less. The exact test gives {p:.2g}.",
                self.uses,
                level=LEVEL / self.uses,
                p=self.p_value,
            ),
            "warn" if self.uses > 1 else "plain",
        )


class Improvement(Report):
    """The report of `improve`: a proposed rubric, and whether it agrees with people more."""

    judge: str
    rubric: str
    proposed_rubric: str | None = None
    tuning: list[Rate] = []  # agreement on the tuning half: the current rubric, then each proposal
    held_out: HeldOut | None = None
    files: dict[str, str] = {}  # by the config key that would name each

    @computed_field  # type: ignore[prop-decorator]
    @property
    def outcome(self) -> Outcome:
        if self.held_out:
            return self.held_out.outcome
        return "unfinished" if self.cut_short else "nothing_to_mend"

    @property
    def exit_code(self) -> int:
        return SHORT_OF_EVIDENCE if self.outcome == "unfinished" else 0

    def blocks(self) -> Iterator[Block]:
        yield Headline(self._headline(), _BADGES[self.outcome])
        if self.held_out and self.proposed_rubric:
            yield from self.held_out.blocks()
            names = [
                trc("rubric", "Current"),
                *(tr("Proposal {n}", n=n) for n in range(1, len(self.tuning))),
            ]
            rows = list(zip(names, map(Figure, self.tuning), strict=True))
            yield Table([tr("On the labels used for tuning"), tr("Agreement")], rows, detail=True)
            yield Diff(tr("The rubric"), self.rubric, self.proposed_rubric)
            files = listed([f"`{path}`" for path in self.files.values()])
            yield Text(tr("Wrote {files}.", files=files))
        yield Next(self._next())

    def _headline(self) -> str:
        if self.outcome == "unfinished":
            return tr("The calls ran out before a proposal was tested.")
        if not (held := self.held_out):
            return trn(
                "The judge agrees with people on all {n:,} label of the tuning half, so there is "
                "nothing to learn from.",
                "The judge agrees with people on all {n:,} labels of the tuning half, so there is "
                "nothing to learn from.",
                self.tuning[0].n,
            )
        outcomes = {
            "gain": tr("The proposed rubric agrees with people more:"),
            "worse": tr("The proposed rubric agrees with people less:"),
            "no_gain": tr("The proposed rubric is not shown to be better:"),
        }
        evidence = trn(
            "on {n:,} held-out case it mends {mended:,} and breaks {broken:,}, which is {change}.",
            "on {n:,} held-out cases it mends {mended:,} and breaks {broken:,}, which is {change}.",
            held.difference.n,
            mended=held.mended,
            broken=held.broken,
            change=with_interval(held.difference, "points"),
        )
        return sentences(outcomes[self.outcome], evidence)

    def _next(self) -> str:
        if self.outcome == "unfinished":
            return RESUME
        if self.outcome == "nothing_to_mend":
            return tr(
                "Run `kijun calibrate` to see whether the labels are enough to accept the judge."
            )
        if self.outcome != "gain":
            return tr(
                "Keep the current rubric. More labels, or a stronger `--model`, may find a gain."
            )
        settings = listed([f'`{key} = "{path}"`' for key, path in self.files.items()])
        return tr(
            "Read it. To adopt it, set {settings} under [judges.{judge}]. Then run "
            "`kijun calibrate`, which leaves out the cases that tuned it.",
            settings=settings,
            judge=self.judge,
        )
