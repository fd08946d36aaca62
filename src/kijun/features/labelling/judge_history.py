"""What the project has on record about a judge, besides its agreement with people."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from kijun.core.lock_changes import contract_changes, find_lock
from kijun.core.workspace import Workspace
from kijun.features.lock import LOCK_REPORT
from kijun.features.probe import PROBE_REPORT, Bias, Repeats
from kijun.records.lock import LockedJudge

_LOCKS_SEARCHED = 20


@dataclass(frozen=True, slots=True)
class JudgeVersion:
    """One contract that a judge has had."""

    digest: str
    contract: dict[str, Any]
    first_used: datetime | None  # None where this store has never seen it at work


@dataclass(frozen=True, slots=True)
class LastProbe:
    """The repeats and bias that were last measured for a judge."""

    time: datetime
    repeats: Repeats | None
    bias: Bias | None
    digest: str = ""  # of the contract, where the report names it

    def predates(self, current: JudgeVersion) -> bool:
        if self.digest:
            return self.digest != current.digest
        return current.first_used is None or self.time < current.first_used


def locked_judges(workspace: Workspace) -> dict[str, LockedJudge]:
    approved = find_lock(workspace)
    return approved.lock.judges if approved else {}


def gating(workspace: Workspace) -> set[str]:
    """The judges that can hold a release as they now stand. Every other is observed only."""
    locked = locked_judges(workspace)
    return {
        name
        for name in workspace.config.gate
        if name in locked and not contract_changes(workspace.judges[name], locked[name])
    }


def versions(workspace: Workspace, name: str) -> list[JudgeVersion]:
    """A live judge's contracts, oldest first. The last is the one in force."""
    judge, locked = workspace.judges[name], locked_judges(workspace).get(name)
    known = {locked.digest: JudgeVersion(locked.digest, locked.contract, None)} if locked else {}
    rated = [r for r in workspace.store.raters.all("model", "function") if r.name == name]
    for rater in rated:
        first = min(r.created for r in rated if r.digest == rater.digest)
        known.pop(rater.digest, None)
        known[rater.digest] = JudgeVersion(rater.digest, rater.contract, first)
    current = known.pop(judge.digest, JudgeVersion(judge.digest, judge.contract, None))
    return [*known.values(), current]


def last_probed(workspace: Workspace, name: str, criterion: str) -> LastProbe | None:
    """The newest repeats and bias that `probe` or `lock` measured."""
    documents, found = workspace.store.documents, {}
    for key in (name, f"{name}:{criterion}"):
        for document in documents.newest(PROBE_REPORT, f"judge {key}"):
            probe = document.body.judges[key]
            found[document.key] = LastProbe(document.created, probe.repeat, probe, probe.digest)
    for lock in documents.newest(LOCK_REPORT, limit=_LOCKS_SEARCHED):
        judge = lock.body.judges.get(name)
        if judge and judge.repeats:
            found[lock.key] = LastProbe(lock.created, judge.repeats, judge.bias)
            break
    return found[max(found)] if found else None
