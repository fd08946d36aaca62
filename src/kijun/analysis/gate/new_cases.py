"""Cases that the baseline lacks. With nothing to compare them with, each passes or fails alone."""

from typing import Self

from kijun.analysis.gate.evidence import Comparison
from kijun.render.report import Part


class NewCases(Part):
    passed: int
    failed: list[str]
    no_verdict: int

    @classmethod
    def of(cls, judge: Comparison) -> Self:
        verdicts = {case.id: None if judge.by_rank else case.passes for case in judge.new_cases}
        return cls(
            passed=sum(verdict is True for verdict in verdicts.values()),
            failed=sorted(id for id, verdict in verdicts.items() if verdict is False),
            no_verdict=sum(verdict is None for verdict in verdicts.values()),
        )
