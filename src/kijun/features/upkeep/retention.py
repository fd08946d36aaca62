"""What keeps production traffic private: masking on the way in, and purging when its time is up."""

from datetime import UTC, date, datetime, timedelta

from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.privacy.detector import PersonalDataDetector
from kijun.privacy.finding import personal_in
from kijun.privacy.masking import Masker, pseudonym
from kijun.privacy.vault import Vault
from kijun.records.outputs import Run
from kijun.store.purging import Purged, Purges


def masker(workspace: Workspace) -> Masker:
    """Masks an output. A config that cannot be honoured is refused here, before any is read."""
    return Masker(workspace.config.privacy, workspace.store.database.vault)


def purge_expired(workspace: Workspace, today: date | None = None) -> Purged:
    """Purge the production text that is older than `retention_days`.

    A period's age counts from its own date to `today`, which a backfill sets to the period in hand
    so that it can still look back. Whatever its date, no text stays longer in the store.
    """
    now, kept = datetime.now(UTC), timedelta(days=workspace.config.privacy.retention_days)

    def expired(run: Run) -> bool:
        period = run.sampling.get("period")
        dated_before = period and (today or now.date()) - date.fromisoformat(period[:10]) > kept
        return bool(dated_before or (run.created and now - run.created > kept))

    store = workspace.store
    old = [run for run in store.runs.all("production") if expired(run)]
    return Purges(store.database, workspace.dry_run).expired(old, drafts_before=now - kept)


def purge_case(workspace: Workspace, case: str, run: str | None = None) -> Purged:
    """Purge a case from every run, or from one. Its id goes too, where that is personal data."""
    store = workspace.store
    purges, vault = Purges(store.database, workspace.dry_run), store.database.vault
    among = store.runs.all() if run is None else _named(workspace, run) or [store.runs.get(run)]
    # The masker may have renamed it, before or after the store was encrypted.
    ids = {case, pseudonym(case, vault), pseudonym(case, Vault())}
    if not purges.knows(ids, among):
        raise KijunError(
            tr("No run has a case {case!r}.", case=case)
            if run is None
            else tr("The run {run} has no case {case!r}.", run=run, case=case),
            tr("Give a `case_id` exactly as in its file, or the `id` if it has no such column."),
        )
    personal = personal_in(case, PersonalDataDetector(workspace.config.privacy))
    return purges.case(ids, among, hidden_as=pseudonym(case, vault) if personal else None)


def purge_run(workspace: Workspace, name: str) -> Purged:
    """Purge a run, every copy of a file of that name, or what an unfinished `generate` left."""
    stored = _named(workspace, name)
    purged = Purges(workspace.store.database, workspace.dry_run).run(name, stored)
    if not stored and not purged.documents:
        raise KijunError(workspace.store.runs.unknown(name).problem, tr("Check the name."))
    return purged


def _named(workspace: Workspace, name: str) -> list[Run]:
    """The runs of that name or title, and the pairs that were made from them."""
    runs = workspace.store.runs.all()
    named = [run for run in runs if name in (run.name, run.title)]
    titles = {run.title for run in named}
    return named + [run for run in runs if titles & {*run.sampling.get("paired_from", ())}]
