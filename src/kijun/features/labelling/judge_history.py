"""What the project has on record about a judge, besides its agreement with people."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from kijun.core.lock_changes import changes_to_policy, due_because, find_lock
from kijun.core.workspace import Workspace
from kijun.features.lock import LOCK_REPORT
from kijun.features.probe import PROBE_REPORT, Bias, Repeats
from kijun.i18n import joined, tr, trc
from kijun.records.lock import PROVISIONAL, LockedJudge
from kijun.render.figures import listed

_LOCKS_SEARCHED = 20


@dataclass(frozen=True, slots=True)
class JudgeVersion:
    """One contract that a judge has had."""

    digest: str
    contract: dict[str, Any]
    first_used: datetime | None = None  # None where this store has never seen it at work
    number: int | None = None  # in the order of first use, so that it never changes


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


def lock_note(workspace: Workspace) -> str | None:
    """What every report says while the lock is provisional."""
    approved = find_lock(workspace)
    return PROVISIONAL if approved and approved.lock.provisional else None


def lock_warnings(workspace: Workspace, name: str, locked: LockedJudge) -> list[str]:
    """What `calibrate` and `gate` warn of, where a judge is no longer as it was locked."""
    config, found = workspace.config, list[str]()
    judge = workspace.judges.get(name)
    if judge and (due := due_because(judge, locked, config.policy_of(name))):
        why = joined(trc("between reasons", "; "), due)
        found.append(tr("Recalibration is due now: {why}.", why=why))
    policy = config.policy_of(name) if locked.provisional else config.gate.get(name)
    if changes := changes_to_policy(name, policy, locked):
        found.append(
            tr(
                "The policy is not the one that was locked: {changes}. Undo that, or have it "
                "approved with `kijun lock --reason TEXT`.",
                changes=listed(changes),
            )
        )
    return found


def versions(workspace: Workspace, name: str) -> dict[str, JudgeVersion]:
    """A live judge's contracts by their digests, oldest first."""
    judge, locked = workspace.judges[name], locked_judges(workspace).get(name)
    known: dict[str, JudgeVersion] = {}
    for rater in workspace.store.raters.all("model", "function"):
        if rater.name == name and rater.digest not in known:
            number = len(known) + 1
            known[rater.digest] = JudgeVersion(rater.digest, rater.contract, rater.created, number)
    if locked and locked.digest not in known:
        known = {locked.digest: JudgeVersion(locked.digest, locked.contract)} | known
    known.setdefault(judge.digest, JudgeVersion(judge.digest, judge.contract))
    return known


def present_ratings(workspace: Workspace, output: int) -> pl.DataFrame:
    """Judges' ratings of one output. Those of a live judge are from its present version alone."""
    ratings, live = workspace.store.ratings, workspace.judges.values()
    raters = filter(None, map(workspace.known_rater, live))
    frames = [ratings.frame(rater=rater, outputs_in=[output]) for rater in raters]
    return pl.concat([*frames, ratings.frame(kind="recorded", outputs_in=[output])])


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
