"""Is a proposed rubric better? It is held to labels that its writer never saw."""

from collections.abc import Iterator
from typing import Literal, Self

import polars as pl
from pydantic import computed_field

from kijun.features.calibrate import Agreement
from kijun.records.base import digest
from kijun.records.ratings import SUBJECT
from kijun.render.blocks import Badge, Block, Diff, Figure, Headline, Next, Table, Text
from kijun.render.figures import count, listed, with_interval
from kijun.render.report import RESUME, SHORT_OF_EVIDENCE, Part, Report
from kijun.stats.effects import mean_shift
from kijun.stats.estimate import Estimate, Rate
from kijun.stats.significance import two_sided_sign_test

Outcome = Literal["gain", "no_gain", "worse", "nothing_to_mend", "unfinished"]

LEVEL = 0.05
_BADGES: dict[Outcome, Badge] = {
    "gain": Badge("gain", "good"),
    "no_gain": Badge("no gain", "warn"),
    "worse": Badge("worse", "bad"),
    "nothing_to_mend": Badge("nothing to mend"),
    "unfinished": Badge("unfinished", "warn"),
}


def is_held_out(criterion: str, case_id: str) -> bool:
    """Half of the cases. A case keeps its side for ever, however many labels are added."""
    return int(digest([criterion, case_id])[-1], 16) < 8


class HeldOut(Part):
    """A verdict that is missing, or is `review`, counts as a disagreement in the comparison."""

    uses: int  # this one included
    current: Agreement
    proposed: Agreement
    difference: Estimate  # in agreement, paired by case
    mended: int  # cases
    broken: int
    p_value: float

    @classmethod
    def of(cls, before: pl.DataFrame, after: pl.DataFrame, **known: object) -> Self:
        """Both frames have each subject's `case_id`, and whether the judge was `right`."""
        both = before.join(after, on=SUBJECT, suffix="_now")
        gain = (pl.col("right_now").cast(pl.Int64) - pl.col("right").cast(pl.Int64)).mean()
        gains = both.group_by("case_id").agg(gain=gain).sort("case_id")["gain"]
        mended, broken = int((gains > 0).sum()), int((gains < 0).sum())
        paired = {"difference": mean_shift(gains), "mended": mended, "broken": broken}
        return cls.model_validate(known | paired | {"p_value": two_sided_sign_test(mended, broken)})

    @property
    def outcome(self) -> Outcome:
        """Each earlier try on the same labels was one more chance of a lucky gain."""
        if self.mended > self.broken:
            return "gain" if self.p_value * self.uses <= LEVEL else "no_gain"
        return "worse" if self.p_value <= LEVEL else "no_gain"

    def blocks(self) -> Iterator[Block]:
        now, then = self.current, self.proposed
        rows = [
            ("Agreement", Figure(now.agreement), Figure(then.agreement)),
            ("Kappa", Figure(now.kappa, "number"), Figure(then.kappa, "number")),
            ("False accepts", Figure(now.false_accept), Figure(then.false_accept)),
            ("False rejects", Figure(now.false_reject), Figure(then.false_reject)),
        ]
        yield Table(["Held out", "Current", "Proposed"], [row for row in rows if row[1].estimate.n])
        if then.false_accept.count > now.false_accept.count:
            yield Text("The proposal passes more of the answers that people failed.", "warn")
        yield Text(
            f"The held-out labels have now been used {count(self.uses, 'time')}, so a gain needs "
            f"p of {LEVEL / self.uses:.2g} or less. The exact test gives {self.p_value:.2g}.",
            "warn" if self.uses > 1 else "plain",
        )


class Improvement(Report):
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
            names = ["Current", *(f"Proposal {n}" for n in range(1, len(self.tuning)))]
            rows = list(zip(names, map(Figure, self.tuning), strict=True))
            yield Table(["Tuning half, which flatters", "Agreement"], rows)
            yield Diff("The rubric", self.rubric, self.proposed_rubric)
            yield Text(f"Wrote {listed([f'`{path}`' for path in self.files.values()])}.")
        yield Next(self._next())

    def _headline(self) -> str:
        if self.outcome == "unfinished":
            return "The calls ran out before a proposal was tested."
        if not (held := self.held_out):
            return (
                f"The judge agrees with people on all {count(self.tuning[0].n, 'label')} of the "
                "tuning half, so there is nothing to learn from."
            )
        verdict = {"gain": "agrees with people more", "worse": "agrees with people less"}
        return (
            f"The proposed rubric {verdict.get(self.outcome, 'is not shown to be better')}: on "
            f"{count(held.difference.n, 'held-out case')} it mends {held.mended:,} and breaks "
            f"{held.broken:,}, which is {with_interval(held.difference, 'points')}."
        )

    def _next(self) -> str:
        if self.outcome == "unfinished":
            return RESUME
        if self.outcome == "nothing_to_mend":
            return "Run `kijun calibrate` to see whether the labels are enough to accept the judge."
        if self.outcome != "gain":
            return "Keep the current rubric. More labels, or a stronger `--model`, may find a gain."
        settings = listed([f'`{key} = "{path}"`' for key, path in self.files.items()])
        return (
            f"Read it. To adopt it, set {settings} under [judges.{self.judge}]. Then run "
            "`kijun calibrate`, which leaves out the cases that tuned it."
        )
