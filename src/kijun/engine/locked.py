"""The project's lock, and how today's judges and checks differ from those that it holds."""

from collections.abc import Collection
from typing import Any

from kijun.engine.checking import definitions
from kijun.engine.workspace import Workspace
from kijun.errors import KijunError
from kijun.files.lock import LOCK, Approved, from_disk, read_approved
from kijun.raters.judges import Judge
from kijun.records.lock import Lock, LockedJudge


def find_lock(workspace: Workspace) -> Approved | None:
    return read_approved(from_disk(workspace.root))


def require_lock(workspace: Workspace) -> Approved:
    if approved := find_lock(workspace):
        return approved
    raise KijunError(
        f"There is no {LOCK}, so no judge or baseline has been approved.",
        "Run `kijun lock --baseline RUN_OR_FILE`, and commit the files that it writes.",
    )


def reading(judge: Judge) -> dict[str, Any]:
    """What turns the judge's answers into passes. A change here needs a new lock, but no call."""
    band = judge.config.review_band
    return {
        "threshold": judge.config.threshold,
        "review_band": band and list(band),
        "pass_from": judge.criterion.pass_from,
    }


def contract_changes(judge: Judge, locked: LockedJudge | None) -> list[str]:
    if locked is None:
        return [f"it is not in {LOCK}"]
    was = locked.contract | locked.reading | {"criterion": locked.criterion}
    now = judge.contract | reading(judge) | {"criterion": judge.criterion_name}
    return [
        _change(term, was.get(term), now.get(term))
        for term in sorted({*was, *now})
        if was.get(term) != now.get(term)
    ]


def blocking_checks(workspace: Workspace) -> dict[str, dict[str, Any]]:
    return {name: check for name, check in definitions(workspace).items() if not check["alert"]}


def loosened_checks(workspace: Workspace, lock: Lock) -> list[str]:
    """Nothing can tell whether an edited check is stricter, so any edit counts."""
    now = blocking_checks(workspace)
    return [
        f"the check {name} " + ("changed" if name in now else "no longer blocks")
        for name, was in lock.checks.items()
        if now.get(name) != was
    ]


def served(workspace: Workspace, judge: Judge, occasions: Collection[int]) -> tuple[str, ...]:
    """What answered on these occasions. A change is a clue to why a judge moved, never proof."""
    if judge.function:
        return (f"code {judge.function.code}",) if judge.function.code else ()
    found = workspace.store.ratings.served(workspace.rater(judge), occasions)
    return tuple(sorted(" ".join(filter(None, (s.model, s.fingerprint))) for s in found))


def _change(term: str, was: Any, now: Any) -> str:
    name = term.replace("_", " ")
    if term in ("rubric", "examples", "reply_schema", "question"):
        return f"its {name} changed"
    return f"its {name} changed from {was} to {now}"
