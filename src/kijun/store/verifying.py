"""Reads a whole store, to find what a bad disk, a restore or an edit by hand has damaged."""

from collections.abc import Iterator
from pathlib import Path

import orjson
import sqlalchemy as sa

from kijun.errors import KijunError
from kijun.store.database import Database
from kijun.store.purging import PURGED
from kijun.store.runs import Runs, output_digest, run_digest, run_term
from kijun.store.schema import metadata, outputs, purges, sealed_columns, texts


def problems(database: Database) -> Iterator[str]:
    """Each in a sentence that quotes no user's text."""
    with database.write():  # a command that is storing a run would look like damage
        for find in (_pages, _references, _sealed, _texts, _runs, _leftovers):
            yield from find(database)


def _pages(database: Database) -> Iterator[str]:
    if database.sqlite:
        found = database.rows(sa.text("PRAGMA integrity_check(10)"))
        yield from (f"SQLite finds its file damaged: {what}." for (what,) in found if what != "ok")


def _references(database: Database) -> Iterator[str]:
    for table in metadata.sorted_tables:
        for link in sorted(table.foreign_keys, key=lambda link: link.parent.name):
            if lost := database.count(table, ~sa.exists().where(link.column == link.parent)):
                yield f"Rows of {table.name} whose {link.parent.name} is missing: {lost:,}."
    if lost := database.count(outputs, ~sa.exists().where(texts.c.output == outputs.c.key)):
        yield f"Outputs whose text is missing, and was not purged: {lost:,}."


def _sealed(database: Database) -> Iterator[str]:
    for table in (table for table in metadata.sorted_tables if table is not texts):
        for column in sealed_columns(table):
            for key, sealed in database.walk(table, table.c[column].is_not(None), column):
                try:
                    database.unseal(sealed)
                except KijunError:
                    yield f"The {column} in row {key} of {table.name} cannot be read."


def _texts(database: Database) -> Iterator[str]:
    query = sa.select(outputs.c.key, outputs.c.id, outputs.c.digest, texts.c.body).join(texts)
    for run in Runs(database, ()).all():
        for _, id, digest, body in database.paged(query.where(outputs.c.run == run.key)):
            if not _intact(database, body, digest):
                yield f"The output {id!r} of the run {run.name} is not what was stored."


def _intact(database: Database, body: bytes | None, digest: str) -> bool:
    if body is None:
        return digest.startswith(PURGED)
    try:
        fields, slices = orjson.loads(database.vault.unseal(body))
        return output_digest(fields, slices, database.vault) == digest
    except (KijunError, ValueError, TypeError, AttributeError):
        return False


def _runs(database: Database) -> Iterator[str]:
    for run in Runs(database, ()).all():
        size, content, whole = 0, 0, True
        for row in database.walk(outputs, outputs.c.run == run.key, "id", "case_id", "digest"):
            size, content = size + 1, content + run_term(*row[1:])
            whole = whole and not row.digest.startswith(PURGED)
        if size != run.size:
            yield f"The run {run.name} has {size:,} of its {run.size:,} outputs."
        elif whole and run_digest(content) != run.digest:
            yield f"The outputs of the run {run.name} do not match its digest."


def _leftovers(database: Database) -> Iterator[str]:
    if database.count(purges, ~purges.c.scrubbed, purges.c.why != "retention"):
        yield "A purge was cut off before the files were rewritten: run `kijun db purge`."
    if database.sqlite and (mode := Path(database.name).stat().st_mode) & 0o077:
        yield f"Other users can read the store's file, whose mode is {mode & 0o777:o}: make it 600."
