"""Each judge's best baseline so far, which git holds as its outputs that have since been replaced.

Outputs are kept, and not scores, so a gate scores both sides now, under one contract, and `lock`
needs no call. A case that came later counts from its first accepted output.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

import polars as pl

from kijun.core.judges.judge import Task
from kijun.core.lock_changes import contract_changes
from kijun.core.workspace import Workspace
from kijun.features.gate.analysis.cases import PairedCase
from kijun.features.gate.analysis.decision import Decision
from kijun.features.gate.analysis.evidence import Best, Comparison
from kijun.features.gate.analysis.hidden_drops import chance_below, is_as_good
from kijun.features.gate.analysis.likeness import FaultShares, by_case
from kijun.features.gate.paired_runs import PairedRuns
from kijun.features.gate.pairing import MatchedCase, rated_keys
from kijun.files.lock import LockedFiles
from kijun.records.base import digest
from kijun.records.lock import BestBaselines
from kijun.records.outputs import Output, Run
from kijun.stats.paired import FIRST_LOOK, next_round


@dataclass
class BestRounds:
    """Draws the cases that differ from the best baseline, until the rest could hardly matter."""

    run: str
    paired: PairedRuns
    rated: list[PairedCase] = field(default_factory=list)

    @classmethod
    def of(cls, approved: LockedFiles, name: str, paired: PairedRuns, new: Run) -> Self | None:
        """None where the judge's best is the baseline itself."""
        if not approved.lock.best or name not in approved.lock.best.runs:
            return None
        workspace, run = paired.workspace, approved.lock.best.runs[name]
        outputs = _with_distinct_ids(chain.from_iterable(_best_cases(approved, name).values()))
        # not translated: a stored name
        old, _ = workspace.store.runs.add(Run(f"the best baseline {run}", "baseline"), outputs)
        policy = paired.policy.model_copy(update={"high_risk": {}})  # all cases are drawn alike
        faults = FaultShares.of(*(by_case(workspace.store.runs.outputs(r)) for r in (old, new)))
        against = PairedRuns.of(
            workspace, old, new, paired.criterion_name, paired.judge, policy, faults.changes()
        )
        return cls(run, against.sharing(paired))

    def most_tasks(self, baseline: PairedRuns) -> Iterable[Task]:
        """For a dry run: all that it might ask beyond the comparison with the `baseline`."""
        keys = set(rated_keys(self.paired.changed)) - set(rated_keys(baseline.changed))
        judge = self.paired.judge
        return judge.tasks(self.paired.fetch(keys).values()) if judge else ()

    def draw(self, against_baseline: Comparison) -> Sequence[MatchedCase]:
        """The next round's cases, or none."""
        seen = len(self.rated)
        if seen >= FIRST_LOOK:
            judges = len(self.paired.workspace.config.gate)
            if chance_below(self._comparison(against_baseline), judges) in (0, 1):
                return ()
        return self.paired.changed[seen : seen + next_round(seen)]

    def record(self, drawn: Sequence[MatchedCase], ratings: pl.DataFrame) -> None:
        self.rated += self.paired.cases(drawn, ratings)

    def evidence(self, against_baseline: Comparison) -> Best | None:
        """None if the gate ended before it came to this."""
        if self.paired.changed and not self.rated:
            return None
        return Best(run=self.run, comparison=self._comparison(against_baseline))

    def _comparison(self, against_baseline: Comparison) -> Comparison:
        unseen = len(self.paired.changed) - len(self.rated)
        return self.paired.comparison(
            self.rated,
            unseen,
            limits=against_baseline.limits,
            sensitivity=against_baseline.sensitivity,
            decides=True,
        )


@dataclass(frozen=True)
class BestToLock:
    """The next lock's entry, and the rows of its file. Empty where the new baseline is the best."""

    record: BestBaselines | None = None
    rows: list[dict[str, Any]] = field(default_factory=list)


def best_after(
    workspace: Workspace, approved: LockedFiles, baseline: Sequence[Output], passed: Decision | None
) -> BestToLock:
    """What the next lock remembers. `passed` is the gate that the new baseline passed, if any."""
    lock, now = approved.lock, _by_case(baseline)
    earlier = lock.best.runs if lock.best else {}
    runs, rows = {}, []
    for name in sorted(workspace.config.gate):
        if contract_changes(workspace.judges[name], lock.judges.get(name)):
            continue
        if passed and _is_new_best(passed, name, earlier):
            continue
        best = _best_cases(approved, name)
        replaced = [id for id in best if id in now and not _still_there(best[id], now[id])]
        if replaced:
            runs[name] = earlier.get(name, lock.baseline.run)
            rows += [{"judge": name, "output": row} for id in replaced for row in _rows(best[id])]
    return BestToLock(BestBaselines(digest=digest(rows), runs=runs) if runs else None, rows)


def _is_new_best(passed: Decision, name: str, earlier: Mapping[str, str]) -> bool:
    regression = passed.steps.regression
    if name in earlier:
        return name in regression.best and is_as_good(regression.best[name].change)
    return name in regression.judges and is_as_good(regression.judges[name])


def _best_cases(approved: LockedFiles, name: str) -> dict[str, list[Output]]:
    return _by_case(approved.baseline()) | _by_case(approved.best(name))


def _by_case(outputs: Iterable[Output]) -> dict[str, list[Output]]:
    cases = defaultdict(list)
    for output in outputs:
        cases[output.case_id].append(output)
    return cases


def _still_there(best: Iterable[Output], now: Iterable[Output]) -> bool:
    """More trials of the same release replace nothing."""
    return {output.digest for output in best} <= {output.digest for output in now}


def _rows(outputs: Iterable[Output]) -> list[dict[str, Any]]:
    return [output.row for output in sorted(outputs, key=lambda output: output.id)]


def _with_distinct_ids(outputs: Iterable[Output]) -> Iterable[Output]:
    """Outputs from different releases may share an id, where ids are row numbers."""
    seen = set()
    for output in outputs:
        # not translated: an id
        yield (
            replace(output, id=f"{output.id} of {output.case_id}") if output.id in seen else output
        )
        seen.add(output.id)
