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
from kijun.files.backups import read_backup, write_backup
from kijun.i18n import Translated, sentences, tr, trc, trn
from kijun.render.blocks import Badge, Block, Headline, Next, Table, Text
from kijun.render.figures import listed
from kijun.render.report import Report
from kijun.store import upkeep
from kijun.store.database import Database
from kijun.store.purging import scrub

_PROBLEMS_LISTED = 50


class StoreReport(Report):
    """What every report on a whole store says of it."""

    store: str  # its path, or its URL without the password
    format: str
    encrypted: bool
    rows: dict[str, int]  # by table

    @property
    def contents(self) -> str:
        return listed(
            [
                trn("{n:,} run", "{n:,} runs", self.rows["runs"]),
                trn("{n:,} output", "{n:,} outputs", self.rows["outputs"]),
                trn("{n:,} rating", "{n:,} ratings", self.rows["ratings"]),
            ]
        )

    @property
    def description(self) -> Text:
        state = (
            tr("It has format {format}, and is encrypted.", format=self.format)
            if self.encrypted
            else tr("It has format {format}, and is not encrypted.", format=self.format)
        )
        return Text(sentences(tr("The store is `{store}`.", store=self.store), state))


class Verified(StoreReport):
    """The report of `db verify`."""

    problems: list[Translated]  # the first few
    problem_count: int

    @property
    def exit_code(self) -> int:
        return 1 if self.problems else 0

    def blocks(self) -> Iterator[Block]:
        if not self.problems:
            yield Headline(
                tr("The store is sound: {contents}.", contents=self.contents),
                Badge(trc("store", "ok"), "good"),
            )
            yield self.description
            yield Next(tr("`kijun db export FILE` makes a backup."))
            return
        found = trn(
            "The store has {n:,} problem.", "The store has {n:,} problems.", self.problem_count
        )
        yield Headline(found, Badge(trc("store", "not sound"), "bad"))
        yield self.description
        yield Table([tr("Problem")], [[problem] for problem in self.problems])
        yield Next(
            tr("For damage, move the store away and restore it with `kijun db import FILE`.")
        )


class Migrated(StoreReport):
    """The report of `db migrate`."""

    format_before: str | None  # None where there was no store
    newly_encrypted: bool

    def blocks(self) -> Iterator[Block]:
        if self.format_before is None:
            yield Headline(tr("Created an empty store."))
        elif self.newly_encrypted:
            yield Headline(
                tr("Encrypted the store with KIJUN_KEY: {contents}.", contents=self.contents)
            )
        elif self.format_before != self.format:
            yield Headline(
                tr(
                    "Moved the store from format {old} to {new}.",
                    old=self.format_before,
                    new=self.format,
                )
            )
        else:
            yield Headline(tr("The store is up to date, and nothing was changed."))
        yield self.description
        if self.newly_encrypted:
            yield Next(tr("Keep the key safe, and replace older backups, which are not encrypted."))
        else:
            yield Next(tr("`kijun db verify` reads all of it."))


class Transferred(StoreReport):
    """The report of `db export` and `db import`."""

    direction: Literal["export", "import"]
    file: str

    def blocks(self) -> Iterator[Block]:
        if self.direction == "import":
            yield Headline(
                tr("Imported {contents} from {file}.", contents=self.contents, file=self.file)
            )
            yield self.description
            yield Next(tr("`kijun db verify` reads all of it."))
            return
        yield Headline(tr("Exported {contents} to {file}.", contents=self.contents, file=self.file))
        if self.encrypted:
            yield Text(tr("Its texts are encrypted, and importing it needs the same `KIJUN_KEY`."))
        else:
            yield Text(tr("It holds every text in the clear, so keep it out of git."), "warn")
        yield Next(tr("`kijun db import {file}` loads it into an empty store.", file=self.file))


class Purge(Report):
    """The report of `db purge`."""

    what: Translated  # a noun phrase, such as "the run v1"
    dry_run: bool
    outputs: int
    ratings: int  # that lost their reason or raw reply
    documents: int  # saved reports and drafts
    runs: dict[str, int]  # outputs, by run
    in_tracked_files: bool  # some came from the baseline or the anchors

    def blocks(self) -> Iterator[Block]:
        kinds = [
            (self.outputs, trn("{n:,} output", "{n:,} outputs", self.outputs)),
            (self.ratings, trn("{n:,} rating's reason", "{n:,} ratings' reasons", self.ratings)),
            (
                self.documents,
                trn("{n:,} saved report or draft", "{n:,} saved reports or drafts", self.documents),
            ),
        ]
        removed = [words for n, words in kinds if n]
        if not removed:
            yield Headline(tr("The store holds no text of {what}.", what=self.what))
            yield Next(tr("Nothing needs doing."))
            return
        what, counts = self.what, listed(removed)
        if self.dry_run:
            yield Headline(
                tr("Would purge the text of {what}: {counts}.", what=what, counts=counts)
            )
        else:
            yield Headline(tr("Purged the text of {what}: {counts}.", what=what, counts=counts))
        if self.runs:
            yield Table([tr("Run"), tr("Outputs")], list(self.runs.items()))
        yield Text(tr("Counts and verdicts stay."))
        if self.in_tracked_files:
            yield Text(tr("The baseline or anchors under `evals/` hold some of it too."), "warn")
        if self.dry_run:
            yield Next(tr("Run it without `--dry-run`. A purge cannot be undone."))
        else:
            yield Next(
                tr("Purge reaches only the store. Remove the text from files and backups too.")
            )


def db_verify(workspace: Workspace) -> Verified:
    """Read the whole store, and check every text against its digest. Exits 1 on a problem."""
    database = workspace.store.database
    found = upkeep.problems(database)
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
    # It brings the rules for personal data, which are slow to import.
    from kijun.features.upkeep.retention import purge_case, purge_expired, purge_run

    runs = {stored.name: stored for stored in workspace.store.runs.all()}
    if dry_run:
        workspace = replace(workspace, dry_run=True)
    if case is not None:
        what, purged = trc("purged", "that case"), purge_case(workspace, case, run)
    elif run is not None:
        what, purged = tr("the run {run}", run=run), purge_run(workspace, run)
    else:
        what = trn(
            "production traffic older than {n:,} day",
            "production traffic older than {n:,} days",
            workspace.config.privacy.retention_days,
        )
        purged = purge_expired(workspace)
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
        write_backup(path, upkeep.dump(database))
        return Transferred(direction="export", file=str(file), **_state(database))


def db_import(workspace: Workspace, file: str | Path) -> Transferred:
    """Fill an empty store from a file that `db export` wrote."""
    records = read_backup(Path(file))
    database, key = _reopened(workspace)
    with database.write():  # a wrong key leaves no trace, not even a store made with it
        database.prepare(key)
        if database.encrypted:
            database.unlock(key)
        upkeep.load(database, records, str(file))
        if database.encrypted and not database.opens_with(key):
            raise KijunError(
                tr("{file} is encrypted, and KIJUN_KEY is not its key.", file=file)
                if key
                else tr("{file} is encrypted, and KIJUN_KEY is not set.", file=file),
                tr("Set KIJUN_KEY to the key of the store that it came from."),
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
            upkeep.encrypt(database, key)
            return True
    database.unlock(key)
    return False


def _state(database: Database) -> dict[str, Any]:
    return {
        "store": database.name,
        "format": database.stored_format(),
        "encrypted": database.encrypted,
        "rows": upkeep.counts(database),
    }
