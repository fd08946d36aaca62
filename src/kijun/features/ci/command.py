"""`ci gate` and `ci promote`, on any CI server. One folder carries the evidence between jobs."""

from collections.abc import Iterator
from pathlib import Path

from kijun.core.code_digest import file_digest
from kijun.core.lock_changes import require_lock
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.gate import Decision, decide, gate, read_bundle
from kijun.features.lock import LockReport, lock
from kijun.files.lock import CASES, LOCK, REVIEWS, from_disk, from_git, read_reviews, tracked_files
from kijun.files.project import CONFIG, write_whole
from kijun.i18n import Translated, tr
from kijun.records.base import digest
from kijun.records.outputs import outputs_digest
from kijun.render.blocks import Block, Headline
from kijun.render.report import Report

KEPT = ".kijun/ci"
BUNDLE = "bundle.json"
GATED = "gated.txt"  # digests of what the bundle was made from, and of the reviews last counted


class NotPromoted(Report):
    """The report of `ci promote` where the baseline is to stay as it is."""

    why: Translated

    def blocks(self) -> Iterator[Block]:
        yield Headline(tr("The baseline stays as it is. {why}", why=self.why))


def ci_gate(
    workspace: Workspace,
    base: str,
    *,
    system: str | None = None,
    cases: str | Path | None = None,
    max_trials: int | None = None,
    keep: str | Path | None = None,
) -> Decision:
    """Gate a branch against the git ref `base`, going on from the evidence in the folder `keep`.

    While only the reviews have changed, that evidence is replayed, since reviews are tied to exact
    texts. A plain rerun adds to its trials, unless it passed or people decided. The `system` is by
    default the only one, and the `cases` are `evals/cases.jsonl`, or else the baseline's.
    """
    root, system = workspace.root, system or _only_system(workspace)
    folder = Path(keep or root / KEPT)
    if cases is None and (root / CASES).exists():
        cases = root / CASES
    at_base = from_git(root, base)
    sources = digest(
        [
            tracked_files(root, but=[REVIEWS]),
            [at_base(path) for path in (LOCK, CONFIG, REVIEWS)],
            [system, cases and Path(cases).is_file() and file_digest(Path(cases))],
        ]
    )
    reviews = digest(from_disk(root)(REVIEWS))
    decision = _replayed(root, folder, sources, reviews)
    if decision is None:
        if not workspace.dry_run:  # after an error, the bundle is good for its trials alone
            (folder / GATED).unlink(missing_ok=True)
        decision = gate(
            workspace,
            system=system,
            cases=cases,
            max_trials=max_trials,
            bundle=folder / BUNDLE,
            base=base if at_base(LOCK) else None,  # the first lock has none to be held to
        )
    write_whole({folder / GATED: f"{sources} {reviews}"})
    return decision


def _replayed(root: Path, folder: Path, sources: str, reviews: str) -> Decision | None:
    """The kept evidence under today's reviews, or None where the gate has to run."""
    gated, _, counted = (from_disk(folder)(GATED) or "").partition(" ")
    if gated != sources:
        return None
    decision = decide(read_bundle(folder / BUNDLE), read_reviews(root))
    by_people = decision.outcome == "block" and decision.decided_by == "people"
    return decision if decision.outcome == "pass" or by_people or counted != reviews else None


def ci_promote(workspace: Workspace, *, keep: str | Path | None = None) -> LockReport | NotPromoted:
    """After a merge, make the candidate that `ci_gate` kept the baseline, with fresh trials."""
    folder = Path(keep or workspace.root / KEPT)
    if not (folder / GATED).exists():
        raise KijunError(
            tr("No finished gate of the merged branch was found, so nothing can be promoted."),
            tr("The baseline stays as it is until the next branch that passes is merged."),
        )
    if (system := _system_to_promote(workspace, folder / BUNDLE)) is None:
        return NotPromoted(why=tr("This branch, or one merged since its gate, locked a new one."))
    return lock(workspace, system=system, keep_judges=True, bundle=folder / BUNDLE)


def _system_to_promote(workspace: Workspace, bundle: Path) -> str | None:
    """The system that passed the bundle's gate, unless the lock has changed since."""
    evidence = read_bundle(bundle)
    outcome = decide(evidence, read_reviews(workspace.root)).outcome
    if outcome != "pass" or evidence.trials is None:
        raise KijunError(
            tr("This branch was merged although its gate ended in `{outcome}`.", outcome=outcome),
            tr("Revert it or fix it in a new branch, and make the gate a required check."),
        )
    approved = require_lock(workspace)
    today = outputs_digest(approved.baseline())
    unchanged = (evidence.baseline.digest, evidence.terms) == (today, approved.lock.terms)
    return evidence.trials.system if unchanged else None


def _only_system(workspace: Workspace) -> str:
    if len(names := list(workspace.config.systems)) != 1:
        raise KijunError(
            tr("The gate needs one system to run, and kijun.toml has {n}.", n=len(names)),
            tr("Add a [systems.NAME] entry. Where there are several, name one with --system."),
        )
    return names[0]
