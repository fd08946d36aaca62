"""`gate --base`: the gate that a branch is held to, and what the branch would change in it.

The ref supplies the baseline, the policy, the checks and the slices. The branch may tighten them.
From a lock of the branch's own, only new judges and retired cases are taken, since the gate could
not run without them. They, and all else that the lock changes, wait for people's approval.
A provisional lock's judges never take the place of accepted ones.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from kijun.core.baseline_marks import lost_marks
from kijun.core.lock_changes import (
    contract_changes,
    gate_edits,
    no_looser,
    with_frozen,
    with_slices,
)
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.gate.analysis.branch import Branch, without
from kijun.features.gate.analysis.gate_change import GateChange, JudgeReplacement
from kijun.files.lock import (
    BASELINE,
    LOCK,
    REVIEWS,
    LockedFiles,
    Read,
    fork_point,
    from_disk,
    from_git,
    parse_reviews,
    read_locked,
    read_reviews,
)
from kijun.files.project import CONFIG, json_lines, parse_config
from kijun.i18n import tr, trn
from kijun.records.base import digest
from kijun.records.checks import CheckConfig, FunctionCheck, JsonSchema
from kijun.records.columns import MEASURES, MUST_PASS, digest_without
from kijun.records.config import Config
from kijun.records.lock import LockedJudge
from kijun.records.outputs import Output, Run
from kijun.records.policy import Policy
from kijun.render.figures import listed

# A judge whose entry is the same in these is the same judge, whenever it was accepted.
_ACCEPTED_ON = {"criterion", "contract", "code", "reading", "evidence", "leans", "verdicts"}
_IDS_LISTED = 20


@dataclass(frozen=True)
class Checkout:
    """A branch's files beside those of the ref that it is gated against."""

    own: Workspace
    ref: str
    base: LockedFiles
    fork: Read  # the files as they were when the branch left the ref

    @classmethod
    def against(cls, workspace: Workspace, ref: str) -> Self:
        if not ref:  # as an unset variable gives in CI
            raise KijunError(
                tr("--base is empty, so this branch would be gated by its own lock."),
                tr("Give a git ref, such as origin/main, or leave --base out."),
            )
        root = workspace.root
        if (base := read_locked(from_git(root, ref))) is None:
            raise KijunError(
                tr("--base {ref} holds no {lock} for this project.", ref=ref, lock=LOCK),
                tr("Merge the first lock into {ref}. Until then, gate without --base.", ref=ref),
            )
        return cls(workspace, ref, base, from_git(root, fork_point(root, ref)))

    @cached_property
    def workspace(self) -> Workspace:
        """The branch's judges, under the stricter of its limits and the ref's."""
        ours, policies = self.own.config, {}
        for name in self._judges.keys() & self.own.judges.keys():
            policies[name] = _tightened(self._policy_at_ref(name), ours.gate.get(name))
        checks = dict(ours.checks)
        for name, theirs in self._theirs.checks.items():
            # The ref's code and schemas may be gone from a branch that locked their removal.
            gone = self._proposed and isinstance(theirs, FunctionCheck | JsonSchema)
            if _loosens(ours.checks.get(name), theirs) and not gone:
                checks[name] = theirs
        taken = {"gate": dict(sorted(policies.items())), "checks": checks}
        return with_slices(
            replace(self.own, config=ours.model_copy(update=taken)), self._theirs.slices
        )

    @cached_property
    def approved(self) -> LockedFiles:
        """The ref's lock, with the branch's new judges and without the cases that it retires."""
        base, proposed = self.base, self._proposed
        if proposed is None:
            return base
        rows = [output.row for output in self._kept or proposed.baseline()]
        baseline = {"digest": digest(rows), "outputs": len(rows)}
        completed = base.lock.provisional and not proposed.lock.provisional
        anchored = proposed if self._new_judges or completed else base
        lock = {
            "judges": self._judges,
            "anchors": anchored.lock.anchors,
            "unlabelled": anchored.lock.unlabelled,
            "baseline": base.lock.baseline.model_copy(update=baseline),
        }

        def read(path: str) -> str | None:
            if path == BASELINE:
                return json_lines(rows)
            return (anchored if path.startswith("evals/anchors/") else base).read(path)

        return LockedFiles(base.lock.model_copy(update=lock), read)

    def evidence(self, candidate: Run) -> dict[str, Any]:
        """The fields of the evidence that say what the branch changed."""
        reviews, proposed = read_reviews(self.own.root), self._proposed
        at_base, at_fork = (
            parse_reviews(read(REVIEWS) or "", f"{self.ref}:{REVIEWS}")
            for read in (self.base.read, self.fork)
        )
        branch = Branch(
            base_reviews=at_base,
            removed=without(without(at_base, reviews), without(at_base, at_fork)),
            changes_lock=self._changes_lock,
            change=self._change(proposed, candidate) if proposed else None,
        )
        unapproved = gate_edits(self.own, proposed) if proposed else self._loosened()
        if not self._intact:
            unapproved.append(
                tr("this branch's baseline is not one that its {lock} records", lock=LOCK)
            )
        terms = (proposed or self.base).lock.terms
        return {"base": self.ref, "branch": branch, "unapproved": unapproved, "terms": terms}

    @cached_property
    def _theirs(self) -> Config:
        return parse_config(self.base.read(CONFIG) or "", f"{self.ref}:{CONFIG}")

    @cached_property
    def _changes_lock(self) -> bool:
        """A lock that is as the branch found it is no change, even if the ref has moved on."""
        reads = from_disk(self.own.root), self.base.read, self.fork
        own, *known = ((read(LOCK) or "").split() for read in reads)
        return own not in known

    def _own_lock(self) -> LockedFiles | None:
        """The branch's lock, unless it or its baseline was deleted or edited."""
        locked = read_locked(from_disk(self.own.root))
        return locked if locked and locked.intact_baseline() is not None else None

    @cached_property
    def _intact(self) -> bool:
        return bool(self._proposed or self._own_lock())

    @cached_property
    def _proposed(self) -> LockedFiles | None:
        return self._own_lock() if self._changes_lock else None

    @property
    def _made_provisional(self) -> bool:
        provisional = bool(self._proposed and self._proposed.lock.provisional)
        return provisional and not self.base.lock.provisional

    @property
    def _proposed_judges(self) -> dict[str, LockedJudge]:
        return (self.base if self._made_provisional else self._proposed or self.base).lock.judges

    @cached_property
    def _retired(self) -> set[str]:
        kept = (self._proposed or self.base).baseline()
        return {o.case_id for o in self.base.baseline()} - {o.case_id for o in kept}

    @cached_property
    def _kept(self) -> list[Output]:
        """What is left of the ref's baseline."""
        return [o for o in self.base.baseline() if o.case_id not in self._retired]

    @cached_property
    def _new_judges(self) -> dict[str, LockedJudge]:
        was = {n: j.model_dump(include=_ACCEPTED_ON) for n, j in self.base.lock.judges.items()}
        now = self._proposed_judges
        return {n: j for n, j in now.items() if j.model_dump(include=_ACCEPTED_ON) != was.get(n)}

    @cached_property
    def _judges(self) -> dict[str, LockedJudge]:
        """Those that gate the branch."""
        names, known = self._proposed_judges, self.base.lock.judges
        return {name: self._new_judges.get(name) or known[name] for name in names}

    def _replaced(self, name: str) -> str | None:
        """The ref's judge of this name, or else one of the same criterion that no longer gates."""
        criterion, known = self._judges[name].criterion, self.base.lock.judges
        gone = (n for n, j in known.items() if n not in self._judges and j.criterion == criterion)
        return name if name in known else next(gone, None)

    def _policy_at_ref(self, name: str) -> Policy:
        if (old := self._replaced(name)) is None:
            return self._judges[name].policy
        locked = self.base.lock.judges[old]
        policy = _tightened(locked.policy, self._theirs.gate.get(old))
        if locked.provisional and (ours := self.own.config.gate.get(name)):
            return policy.accepting_as(ours)
        return policy

    def _loosened(self) -> list[str]:
        """How the branch's config and code loosen the ref's gate."""
        ours = with_frozen(self.own, self.approved.lock).config
        # A branch that is only behind the ref has loosened nothing, until it locks its config.
        found = parse_config(self.fork(CONFIG) or "", f"{self.ref}:{CONFIG}")
        changes: list[str] = []
        for name in sorted(self.base.lock.judges.keys() - (self._judges.keys() & ours.gate.keys())):
            if self._proposed or name in found.gate:
                changes.append(tr("the judge {name} no longer gates", name=name))
        for name in self._judges:
            if (policy := ours.gate.get(name)) and (
                self._proposed or policy != found.gate.get(name)
            ):
                looser = policy.looser_than(self._policy_at_ref(name))
                changes += [tr("gate.{judge}: {change}", judge=name, change=c) for c in looser]
        for name, theirs in self._theirs.checks.items():
            check = ours.checks.get(name)
            if _loosens(check, theirs) and (self._proposed or check != found.checks.get(name)):
                changes.append(
                    tr("the check {name} changed", name=name)
                    if check and not check.alert
                    else tr("the check {name} no longer blocks", name=name)
                )
        return list(dict.fromkeys([*changes, *gate_edits(self.workspace, self.approved)]))

    def _change(self, proposed: LockedFiles, candidate: Run) -> GateChange | None:
        """What the branch's lock needs an approval for, if anything."""
        untested = self._untested(proposed.baseline(), candidate)
        changes = [
            *self._judge_changes(),
            *self._case_changes(proposed, untested),
            *self._loosened(),
            *lost_marks(self.own, self.base, proposed.baseline()),
        ]
        if not changes:
            return None
        locks = [files.lock.model_dump(mode="json") for files in (self.base, proposed)]
        amended = (a for a in proposed.lock.amendments if a not in self.base.lock.amendments)
        return GateChange(
            digest=digest([*locks, untested]),
            changes=changes,
            reasons=[amendment.reason for amendment in amended],
            judges=[
                self._replacement(n, proposed)
                for n, judge in self._new_judges.items()
                if n in self.own.judges and not judge.provisional
            ],
        )

    def _untested(self, baseline: Sequence[Output], candidate: Run) -> bool:
        """Whether the branch's baseline is neither what is left of the ref's nor its candidate."""
        runs = baseline, self._kept, self.workspace.store.runs.outputs(candidate)
        own, *known = (digest_without((MUST_PASS, *MEASURES), (o.row for o in run)) for run in runs)
        return own not in known

    def _judge_changes(self) -> Iterator[str]:
        if self._made_provisional:
            yield tr("the full lock is replaced by a provisional one")
        for name, locked in self._new_judges.items():
            judge, old = self.own.judges.get(name), self._replaced(name)
            if old is None:
                yield tr("the judge {name} starts to gate", name=name)
            elif judge and (how := contract_changes(judge, self.base.lock.judges[old])):
                yield tr("the judge {name} is replaced ({changes})", name=old, changes=listed(how))
            elif locked.provisional:
                yield tr("the judge {name} was frozen anew", name=name)
            else:
                yield tr("the judge {name} was accepted anew", name=name)

    def _case_changes(self, proposed: LockedFiles, untested: bool) -> Iterator[str]:
        if ids := sorted(self._retired):
            yield trn(
                "{n:,} case is retired: {ids}",
                "{n:,} cases are retired: {ids}",
                len(ids),
                ids=listed(ids, _IDS_LISTED),
            )
        if untested:
            yield tr("the baseline is replaced by outputs that this gate has not tested")
        now = {(anchor.criterion, anchor.id): anchor for anchor in proposed.anchors()}
        if ids := [a.id for a in self.base.anchors() if now.get((a.criterion, a.id)) != a]:
            yield tr("these anchors are dropped or relabelled: {ids}", ids=listed(ids))

    def _replacement(self, name: str, proposed: LockedFiles) -> JudgeReplacement:
        old = None if self.base.lock.provisional else self._replaced(name)  # it had no labels
        return JudgeReplacement.of(
            (old, self.base.lock.judges[old]) if old else None,
            (name, self._new_judges[name]),
            proposed.anchors(),
            self.own.judges[name].criterion,
        )


def _tightened(policy: Policy, other: Policy | None) -> Policy:
    """`other`, if it is at least as strict in every way."""
    return other if other and not other.looser_than(policy) else policy


def _loosens(ours: CheckConfig | None, theirs: CheckConfig) -> bool:
    if theirs.alert or ours is None:
        return not theirs.alert
    now, was = (
        c.model_dump(mode="json", by_alias=True, exclude={"timeout"}) for c in (ours, theirs)
    )
    return not no_looser(now, was)
