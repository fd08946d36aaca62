"""`db`: look after the store."""

import os
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from kijun.analysis.upkeep import Migrated, Moved, Purge, Verified
from kijun.engine.privacy import purge_case, purge_expired, purge_run
from kijun.engine.workspace import Workspace
from kijun.errors import KijunError
from kijun.files.backups import read_backup, write_backup
from kijun.render.figures import count
from kijun.store import moving, verifying
from kijun.store.database import Database
from kijun.store.encrypting import encrypt
from kijun.store.purging import scrub

_PROBLEMS_LISTED = 50


def db_verify(workspace: Workspace) -> Verified:
    """Read the whole store, and check every text against its digest. Exits 1 on a problem."""
    database = workspace.store.database
    found = verifying.problems(database)
    first = list(islice(found, _PROBLEMS_LISTED))
    total = len(first) + sum(1 for _ in found)
    return Verified(problems=first, problem_count=total, **_state(database))


def db_migrate(workspace: Workspace) -> Migrated:
    """Bring the store to this Kijun's format, and encrypt it if `KIJUN_KEY` is newly set."""
    database, key = _reopened(workspace)
    before = database.stored_format()
    database.prepare(key)
    encrypted = _apply_key(database, key)
    scrub(database)
    return Migrated(format_before=before, newly_encrypted=encrypted, **_state(database))


def db_purge(
    workspace: Workspace, case: str | None = None, run: str | None = None, dry_run: bool = False
) -> Purge:
    """Remove text for good: that of one `case` or `run`, or else production text past retention.

    With both, the case is purged from that run alone. Counts and verdicts stay.
    """
    runs = {stored.name: stored for stored in workspace.store.runs.all()}
    if dry_run:
        workspace = replace(workspace, dry_run=True)
    if case is not None:
        what, purged = "that case", purge_case(workspace, case, run)
    elif run is not None:
        what, purged = f"the run {run}", purge_run(workspace, run)
    else:
        days = count(workspace.config.privacy.retention_days, "day")
        what, purged = f"production traffic older than {days}", purge_expired(workspace)
    if not workspace.dry_run:
        scrub(workspace.store.database)
    by_title = Counter[str]()
    for name, outputs in purged.runs.items():
        by_title[runs[name].title] += outputs
    return Purge(
        what=what,
        dry_run=workspace.dry_run,
        outputs=purged.outputs,
        ratings=purged.ratings,
        documents=purged.documents,
        runs=by_title,
        in_tracked_files=any(runs[name].role in ("anchors", "baseline") for name in purged.runs),
    )


def db_export(workspace: Workspace, file: str | Path) -> Moved:
    """Write the whole store to one file, which either kind of database can import."""
    database, path = workspace.store.database, Path(file)
    with database.write():  # the counts and the file show the same moment
        write_backup(path, moving.dump(database))
        return Moved(direction="export", file=str(file), **_state(database))


def db_import(workspace: Workspace, file: str | Path) -> Moved:
    """Fill an empty store from a file that `db export` wrote."""
    records = read_backup(Path(file))
    database, key = _reopened(workspace)
    with database.write():  # a wrong key leaves no trace, not even a store made with it
        database.prepare(key)
        if database.encrypted:
            database.unlock(key)
        moving.load(database, records, str(file))
        if database.encrypted and not database.opens_with(key):
            raise KijunError(
                f"{file} is encrypted, and KIJUN_KEY is {'not its key' if key else 'not set'}.",
                "Set KIJUN_KEY to the key of the store that it came from.",
            )
        _apply_key(database, key)
    scrub(database)
    return Moved(direction="import", file=str(file), **_state(database))


def _reopened(workspace: Workspace) -> tuple[Database, str | None]:
    """The database before any key is checked, and the key."""
    vars(workspace).pop("store", None)  # an open store would keep a vault that is about to change
    return Database(workspace.store_url), os.environ.get("KIJUN_KEY")


def _apply_key(database: Database, key: str | None) -> bool:
    """Check the key, or encrypt a store that has none yet, and say whether it did."""
    with database.write():
        if key and not database.encrypted:
            encrypt(database, key)
            return True
    database.unlock(key)
    return False


def _state(database: Database) -> dict[str, Any]:
    return {
        "store": database.name,
        "format": database.stored_format(),
        "encrypted": database.encrypted,
        "rows": moving.counts(database),
    }
