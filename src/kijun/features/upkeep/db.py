"""`db`: verify, migrate, purge, export and import the store."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.upkeep.retention import purge_case, purge_expired, purge_run
from kijun.files.backups import read_backup, write_backup
from kijun.render.blocks import Badge, Block, Headline, Next, Table, Text
from kijun.render.figures import count, listed
from kijun.render.report import Report
from kijun.store import upkeep as moving
from kijun.store import upkeep as verifying
from kijun.store.database import Database
from kijun.store.purging import scrub
from kijun.store.upkeep import encrypt


class StoreReport(Report):
    store: str  # its path, or its URL without the password
    format: str
    encrypted: bool
    rows: dict[str, int]  # by table

    @property
    def contents(self) -> str:
        return listed([count(self.rows[f"{noun}s"], noun) for noun in ("run", "output", "rating")])

    @property
    def whereabouts(self) -> Text:
        state = "encrypted" if self.encrypted else "not encrypted"
        return Text(f"The store is `{self.store}`. It has format {self.format}, and is {state}.")


class Verified(StoreReport):
    problems: list[str]  # the first few
    problem_count: int

    @property
    def exit_code(self) -> int:
        return 1 if self.problems else 0

    def blocks(self) -> Iterator[Block]:
        if not self.problems:
            yield Headline(f"The store is sound: {self.contents}.", Badge("ok", "good"))
            yield self.whereabouts
            yield Next("`kijun db export FILE` makes a backup.")
            return
        found = count(self.problem_count, "problem")
        yield Headline(f"The store has {found}.", Badge("not sound", "bad"))
        yield self.whereabouts
        yield Table(["Problem"], [[problem] for problem in self.problems])
        yield Next("For damage, move the store away and restore it with `kijun db import FILE`.")


class Migrated(StoreReport):
    format_before: str | None  # None where there was no store
    newly_encrypted: bool

    def blocks(self) -> Iterator[Block]:
        if self.format_before is None:
            yield Headline("Created an empty store.")
        elif self.newly_encrypted:
            yield Headline(f"Encrypted the store with KIJUN_KEY: {self.contents}.")
        elif self.format_before != self.format:
            yield Headline(f"Moved the store from format {self.format_before} to {self.format}.")
        else:
            yield Headline("The store is up to date, and nothing was changed.")
        yield self.whereabouts
        if self.newly_encrypted:
            yield Next("Keep the key safe, and replace older backups, which are not encrypted.")
        else:
            yield Next("`kijun db verify` reads all of it.")


class Transferred(StoreReport):
    direction: Literal["export", "import"]
    file: str

    def blocks(self) -> Iterator[Block]:
        if self.direction == "import":
            yield Headline(f"Imported {self.contents} from {self.file}.")
            yield self.whereabouts
            yield Next("`kijun db verify` reads all of it.")
            return
        yield Headline(f"Exported {self.contents} to {self.file}.")
        if self.encrypted:
            yield Text("Its texts are encrypted, and importing it needs the same `KIJUN_KEY`.")
        else:
            yield Text("It holds every text in the clear, so keep it out of git.", "warn")
        yield Next(f"`kijun db import {self.file}` loads it into an empty store.")


class Purge(Report):
    what: str  # in words that follow "the text of"
    dry_run: bool
    outputs: int
    ratings: int  # that lost their reason or raw reply
    documents: int  # saved reports and drafts
    runs: dict[str, int]  # outputs, by run
    in_tracked_files: bool  # some came from the baseline or the anchors

    def blocks(self) -> Iterator[Block]:
        kinds = [
            (self.outputs, "output", "outputs"),
            (self.ratings, "rating's reason", "ratings' reasons"),
            (self.documents, "saved report or draft", "saved reports or drafts"),
        ]
        removed = [count(*kind) for kind in kinds if kind[0]]
        if not removed:
            yield Headline(f"The store holds no text of {self.what}.")
            yield Next("Nothing needs doing.")
            return
        verb = "Would purge" if self.dry_run else "Purged"
        yield Headline(f"{verb} the text of {self.what}: {listed(removed)}.")
        if self.runs:
            yield Table(["Run", "Outputs"], list(self.runs.items()))
        yield Text("Counts and verdicts stay.")
        if self.in_tracked_files:
            yield Text("The baseline or anchors under `evals/` hold some of it too.", "warn")
        if self.dry_run:
            yield Next("Run it without `--dry-run`. A purge cannot be undone.")
        else:
            yield Next("Purge reaches only the store. Remove the text from files and backups too.")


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


def db_export(workspace: Workspace, file: str | Path) -> Transferred:
    """Write the whole store to one file, which either kind of database can import."""
    database, path = workspace.store.database, Path(file)
    with database.write():  # the counts and the file show the same moment
        write_backup(path, moving.dump(database))
        return Transferred(direction="export", file=str(file), **_state(database))


def db_import(workspace: Workspace, file: str | Path) -> Transferred:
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
    return Transferred(direction="import", file=str(file), **_state(database))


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
