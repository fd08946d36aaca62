"""The project's lock, and how today's judges and checks differ from those that it holds."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from kijun.core.checks.run import definitions
from kijun.core.judges.judge import Judge
from kijun.core.judges.panel import SERVED_BY
from kijun.core.usercode import Function
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.files.lock import LOCK, LockedFiles, from_disk, read_locked
from kijun.files.project import CONFIG, parse_config
from kijun.i18n import sentences, tr
from kijun.records.checks import FunctionCheck, JsonSchema
from kijun.records.lock import Lock, LockedJudge
from kijun.records.policy import Policy
from kijun.render.figures import listed

_BUDGETS = ("chars", "ms", "amount")  # the keys of a check that are stricter when lower


def find_lock(workspace: Workspace) -> LockedFiles | None:
    """The lock and its files, if the project has one."""
    return read_locked(from_disk(workspace.root))


def require_lock(workspace: Workspace) -> LockedFiles:
    if approved := find_lock(workspace):
        return approved
    raise KijunError(
        tr("There is no {lock}, so no judge or baseline has been approved.", lock=LOCK),
        sentences(
            tr("Run `kijun lock --baseline RUN_OR_FILE`, and commit the files that it writes."),
            tr("If you have no labels yet, add `--provisional`."),
        ),
    )


def with_gates(workspace: Workspace, judges: Collection[str]) -> Workspace:
    """The project with a [gate.NAME] entry for each of these judges that it has."""
    config = workspace.config
    added = {n: config.policy_of(n) for n in judges if n in config.judges and n not in config.gate}
    if not added:
        return workspace
    return replace(workspace, config=config.model_copy(update={"gate": config.gate | added}))


def with_frozen(workspace: Workspace, lock: Lock) -> Workspace:
    """A provisional lock holds each of its judges to a policy, whether it gates or not."""
    return with_gates(workspace, lock.judges if lock.provisional else ())


def with_slices(workspace: Workspace, slices: Sequence[str]) -> Workspace:
    """A slice that was approved is tested, whether or not the config still declares it."""
    declared = workspace.config.slices
    if set(slices) <= set(declared):
        return workspace
    both = {"slices": tuple(sorted({*declared, *slices}))}
    return replace(workspace, config=workspace.config.model_copy(update=both))


def reading(judge: Judge) -> dict[str, Any]:
    """What turns the judge's answers into passes. A change here needs a new lock, but no call."""
    band = judge.config.review_band
    return {
        "threshold": judge.config.threshold,
        "review_band": band and list(band),
        "pass_from": judge.criterion.pass_from,
    }


def contract_changes(judge: Judge, locked: LockedJudge | None) -> list[str]:
    """Each way in which `judge` differs from the one that was locked, as a clause."""
    if locked is None:
        return [tr("it is not in {lock}", lock=LOCK)]
    was = locked.contract | locked.reading | {"criterion": locked.criterion}
    now = judge.contract | reading(judge) | {"criterion": judge.criterion_name}
    changes: list[str] = [
        _change(term, was.get(term), now.get(term))
        for term in sorted({*was, *now})
        if was.get(term) != now.get(term)
    ]
    if judge.function and was.get("call") == now["call"]:
        module_code = "".join(locked.served).removeprefix("code ")
        if edited := _edited(judge.function, module_code if locked.code is None else locked.code):
            changes.append(tr("its code changed in {files}", files=listed(edited)))
    return changes


def due_because(judge: Judge, locked: LockedJudge, policy: Policy) -> list[str]:
    """Each reason why a locked judge must be calibrated again now, as a clause."""
    why = contract_changes(judge, locked)
    if locked.is_due(policy):
        why.append(
            tr(
                "it was locked on {date}, for {days} days",
                date=locked.accepted.date(),
                days=policy.recalibrate_days,
            )
        )
    return why


def gate_edits(workspace: Workspace, approved: LockedFiles) -> list[str]:
    """How the config and its code differ from a lock, in ways that need a new one."""
    return [
        *policy_changes(workspace, approved.lock),
        *loosened_checks(workspace, approved.lock),
        *unrecorded_edits(workspace, approved),
    ]


def policy_changes(workspace: Workspace, lock: Lock) -> list[str]:
    """How the config's policies are not those accepted. A change must not approve itself."""
    policies = with_frozen(workspace, lock).config.gate
    return [
        change
        for name, locked in lock.judges.items()
        for change in changes_to_policy(name, policies.get(name), locked)
    ]


def changes_to_policy(name: str, policy: Policy | None, locked: LockedJudge) -> list[str]:
    """Why `policy` needs a new acceptance: it is looser, or the judge is known to miss it."""
    if policy is None:
        return [tr("the judge {name} no longer gates", name=name)]
    changes = locked.loosened_by(policy) + [
        tr("{key} is now {now}, which the locked judge did not meet", key=key, now=now)
        for key in _missed_limits(policy, locked)
        if (now := getattr(policy, key)) != getattr(locked.policy, key)
    ]
    return [tr("gate.{judge}: {change}", judge=name, change=change) for change in changes]


def _missed_limits(policy: Policy, locked: LockedJudge) -> list[str]:
    if locked.provisional:
        return []
    kappa, accepts, rejects = (
        locked.evidence[k] for k in ("kappa", "false_accept", "false_reject")
    )
    missed = {
        "min_kappa": (kappa["value"] or 0) < policy.min_kappa,
        "max_false_accept": (accepts["value"] or 0) > policy.max_false_accept,
        "max_false_reject": (rejects["value"] or 0) > policy.max_false_reject,
        "max_missed": policy.max_missed is not None and accepts["count"] > policy.max_missed,
        "max_bias": any(
            max(lean.low, -lean.high) > policy.max_bias
            for axis, lean in locked.leans.items()
            if axis not in policy.may_prefer
        ),
    }
    return [key for key in missed if missed[key]]


def matches_lock(workspace: Workspace, lock: Lock) -> bool:
    """Whether the judges that gate, their policies and the checks are all as they were locked."""
    workspace = with_frozen(workspace, lock)
    gating = (judge for name, judge in workspace.judges.items() if name in workspace.config.gate)
    edited = any(contract_changes(judge, lock.judges.get(judge.name)) for judge in gating)
    return not (edited or policy_changes(workspace, lock) or loosened_checks(workspace, lock))


def no_looser(now: Mapping[str, Any], was: Mapping[str, Any]) -> bool:
    """Whether a check's definition is as it was, apart from its code and from stricter limits."""
    free = {"code", "max_drop", "min_pass_rate"}
    # Under `max_drop`, a budget that the baseline breaks too lets everything through.
    if not ("max_drop" in now and "max_drop" in was):
        free |= {key for key in _BUDGETS if key in now and now[key] <= was.get(key, 0)}
    if any(now.get(key) != was.get(key) for key in {*now, *was} - free):
        return False
    (drop, floor), (drop_was, floor_was) = _rates_allowed(now), _rates_allowed(was)
    return drop <= drop_was and floor >= floor_was


def _rates_allowed(check: Mapping[str, Any]) -> tuple[float, float]:
    """The largest drop and the lowest pass rate. A check with neither key allows no failure."""
    if "max_drop" in check or "min_pass_rate" in check:
        return check.get("max_drop", 1), check.get("min_pass_rate", 0)
    return 0, 1


def blocking_checks(workspace: Workspace) -> dict[str, dict[str, Any]]:
    """The definitions of the checks that can block a release."""
    return {name: check for name, check in definitions(workspace).items() if not check["alert"]}


def loosened_checks(workspace: Workspace, lock: Lock) -> list[str]:
    """How the locked checks changed. Any edit counts, unless it only tightens a limit."""
    now, changes = blocking_checks(workspace), list[str]()
    for name, was in lock.checks.items():
        if name not in now:
            changes.append(tr("the check {name} no longer blocks", name=name))
        elif not no_looser(now[name], was):
            changes.append(tr("the check {name} changed", name=name))
        elif "code" in was and (edited := _edited(workspace.check_function(name), was["code"])):
            changes.append(
                tr("the check {name} changed in {files}", name=name, files=listed(edited))
            )
    return changes


def unrecorded_edits(workspace: Workspace, approved: LockedFiles) -> list[str]:
    """Edits that the lock cannot show, and that the files at the ref of `--base` can.

    Version 1 recorded only each function's own module, and a check may be newer than the lock.
    """
    lock, paths = approved.lock, set[str]()
    for name, judge in workspace.judges.items():
        if judge.function and name in lock.judges and lock.judges[name].code is None:
            paths |= judge.function.files.keys()
    # The rest of the file may be valid only with the callables that Python passes in.
    text = approved.read(CONFIG) or ""
    config = parse_config(text, amend=lambda content: {"checks": content.get("checks", {})})
    for name, check in config.checks.items():
        locked = lock.checks.get(name)
        if check.alert or (locked and not isinstance(locked.get("code"), str)):
            continue
        if isinstance(check, FunctionCheck):
            paths |= workspace.check_function(name).files.keys()
        if isinstance(check, JsonSchema) and isinstance(check.shape, str):
            paths.add(check.shape)
    changes, on_disk = list[str](), from_disk(workspace.root)
    for path in sorted(paths):
        with suppress(KijunError, UnicodeDecodeError):  # only text can be compared
            if approved.read(path) not in (None, on_disk(path)):
                changes.append(
                    tr("{path} changed, and a judge or a check depends on it", path=path)
                )
    return changes


def served(workspace: Workspace, judge: Judge, occasions: Collection[int]) -> tuple[str, ...]:
    """The model versions or code that answered. A change is a clue to why a judge moved."""
    if judge.function:
        # not translated: stored in the lock
        return (f"code {code}",) if (code := judge.function.module_code) else ()
    found = workspace.store.ratings.served(workspace.rater(judge), occasions)
    named = (" ".join(filter(None, (s.model, s.fingerprint))) for s in found)
    return tuple(sorted({model for models in named for model in models.split(SERVED_BY)}))


def _edited(function: Function, recorded: Mapping[str, str] | str) -> list[str]:
    """The files that differ from those recorded. Version 1 recorded one module's digest alone."""
    if isinstance(recorded, str):
        return [] if recorded == function.module_code else [function.module]
    now = function.files
    return [path for path in sorted({*recorded, *now}) if recorded.get(path) != now.get(path)]


def _change(term: str, was: Any, now: Any) -> str:
    if term == "panel":
        was, now = was or {}, now or {}
        members = [name for name in sorted({*was, *now}) if was.get(name) != now.get(name)]
        return tr("its panel changed in {members}", members=listed(members))
    too_long_to_quote = {
        "rubric": tr("its rubric changed"),
        "examples": tr("its examples changed"),
        "reply_schema": tr("its reply schema changed"),
        "question": tr("its question changed"),
    }
    if term in too_long_to_quote:
        return too_long_to_quote[term]
    return tr(
        "its {term} changed from {was} to {now}", term=term.replace("_", " "), was=was, now=now
    )
