"""The baseline's verdicts, which the lock keeps so that a gate need not ask for them all again.

A random share of them, the control, is scored again. It shows how far today's judge would differ
on the rest, and the test allows for that.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from kijun.core.ratings.verdicts import label_score
from kijun.features.gate.analysis.cases import PairedCase, SubjectScores
from kijun.features.gate.paired_runs import PairedRuns
from kijun.features.gate.pairing import MatchedCase
from kijun.records.base import digest
from kijun.records.criteria import Criterion
from kijun.stats.paired import first_control


@dataclass
class Control:
    """Chooses which of the baseline's outputs are scored again, the same on every machine."""

    kept: Mapping[str, str]  # the lock's label on each output, by `OutputRef.seen`
    criterion: Criterion
    seed: str
    share: float
    used: bool  # whether any verdict can be reused at first

    @classmethod
    def of(cls, kept: Mapping[str, str], paired: PairedRuns) -> Self:
        outputs = sum(entry.seen in kept for case in paired.changed for entry in case.old)
        seed = digest([case.id for case in paired.matches])  # their order follows the candidate
        share = first_control(outputs)
        return cls(kept, paired.criterion, seed, share, share < 1)

    def grow(self, to_all: bool = False) -> None:
        self.share = 1 if to_all else 2 * self.share

    def to_rate(self, case: MatchedCase) -> MatchedCase:
        """The case without the outputs whose verdicts are reused."""
        kept = self._kept(case)
        old = [e for e in case.old if not kept.get(seen := e.seen) or self._drawn(seen)]
        return replace(case, old=old)

    def filled(self, match: MatchedCase, case: PairedCase) -> PairedCase:
        """The case with the lock's verdicts, beside today's or in their place."""
        kept = self._kept(match)

        def fill(subject: SubjectScores) -> SubjectScores:
            seen = subject.seen or ""
            if (label := kept.get(seen)) is None:
                return subject
            score = label_score(label, self.criterion)
            if self._drawn(seen):
                return replace(subject, kept=score)
            return replace(
                subject, scores=(score,), label=label, unanswered=None, reason=None, reused=True
            )

        return replace(case, before=tuple(map(fill, case.before)))

    def _kept(self, case: MatchedCase) -> Mapping[str, str]:
        """Where one case can hold a release, both of its sides are scored today."""
        return {} if case.high_risk or case.must_pass else self.kept

    def _drawn(self, seen: str) -> bool:
        return int(digest([self.seed, seen])[-8:], 16) < self.share * 16**8
