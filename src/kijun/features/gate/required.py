"""The cases that are rated whether or not they changed: for `must_pass` and `min_pass_rate`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from kijun.core.checks.rates import may_fail
from kijun.features.gate.paired_runs import PairedRuns
from kijun.features.gate.pairing import MatchedCase
from kijun.records.grouping import turn_digests


@dataclass(frozen=True)
class RequiredCases:
    """What a judge that decides must rate, beyond the comparison with the baseline."""

    paired: PairedRuns

    @property
    def to_rate(self) -> list[MatchedCase]:
        marked = {case.id for case in self._marked}
        return [*self._marked, *(case for case in self._whole if case.id not in marked)]

    def to_repeat(self, rated: pl.DataFrame) -> list[MatchedCase]:
        """The `must_pass` cases that may have failed."""
        both = zip(self._marked, self.paired.cases(self._marked, rated), strict=True)
        return [match for match, case in both if may_fail(case.trials()[1])]

    def evidence(self, rated: pl.DataFrame) -> dict[str, Any]:
        """The fields of a `Comparison` that hold these cases."""
        marked = zip(self._turns, self.paired.cases(self._marked, rated), strict=True)
        return {
            "must_pass": [c if turn.changed else replace(c, before=c.after) for turn, c in marked],
            "every_case": self.paired.cases(self._whole, rated),
        }

    @cached_property
    def _marked(self) -> list[MatchedCase]:
        """An unchanged turn is rated on one side, so that the judge's noise cannot split it."""
        return [turn if turn.changed else replace(turn, old=()) for turn in self._turns]

    @cached_property
    def _turns(self) -> list[MatchedCase]:
        """The `must_pass` cases turn by turn, so that good turns cannot outvote a failing one."""
        cases = [c for c in (*self.paired.matches, *self.paired.new_cases) if c.must_pass]
        if self.paired.criterion.subject == "pair":  # to lose against the baseline is to fail
            return [case for case in cases if case.pairs]
        fetch = self.paired.workspace.store.runs.fetch
        turns = turn_digests(fetch(entry.key for case in cases for entry in case.old))
        turns |= turn_digests(fetch(entry.key for case in cases for entry in case.new))
        return [turn for case in cases for turn in _by_turn(case, turns)]

    @cached_property
    def _whole(self) -> list[MatchedCase]:
        """The candidate's side of every case, where the policy has a floor."""
        if self.paired.policy.min_pass_rate is None:
            return []
        return [replace(case, old=()) for case in (*self.paired.matches, *self.paired.new_cases)]


def _by_turn(case: MatchedCase, turns: Mapping[int, str]) -> Iterator[MatchedCase]:
    """Each of the candidate's turns, as a case of its own that bears the whole case's mark."""
    for turn in dict.fromkeys(turns[entry.key] for entry in case.new):
        new = [replace(entry, must_pass=True) for entry in case.new if turns[entry.key] == turn]
        yield replace(case, old=[entry for entry in case.old if turns[entry.key] == turn], new=new)
