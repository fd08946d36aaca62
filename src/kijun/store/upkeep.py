"""Work on a whole store: exporting, importing, encrypting and verifying it.

An export's first record gives the format. The others are `{"table": ..., "row": {...}}`, in an
order in which nothing refers to a later row. Encrypted text stays encrypted.
"""

import os
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.privacy.vault import Vault
from kijun.records import json_text
from kijun.records.base import short
from kijun.records.outputs import NAMED_BY_USER, Run
from kijun.store import schema
from kijun.store.database import Database
from kijun.store.purging import PURGED
from kijun.store.runs import (
    PAGE,
    Runs,
    case_term,
    cases_version,
    output_digest,
    pages,
    run_digest,
    run_term,
)
from kijun.store.schema import documents, metadata, outputs, purges, runs, sealed_columns, texts

Record = dict[str, Any]
Convert = Callable[[Any], Any]

_TABLES = {str(t.name): t for t in schema.metadata.sorted_tables if t is not schema.version}


def counts(database: Database) -> dict[str, int]:
    """The rows of each table."""
    return {name: database.count(table) for name, table in _TABLES.items()}


def dump(database: Database) -> Iterator[Record]:
    """The records of an export. Other commands wait to write, so that it shows one moment."""
    with database.write() as connection:
        encrypted = database.encrypted
        yield {"kijun_store": schema.FORMAT, "encrypted": encrypted}
        for name, table in _TABLES.items():
            writers = _by_column(table, datetime.isoformat, _base64 if encrypted else _text)
            query = table.select().order_by(*table.primary_key).execution_options(yield_per=PAGE)
            with connection.execute(query) as rows:
                columns = list(map(str, rows.keys()))
                for values in chain.from_iterable(rows.partitions()):
                    row = dict(zip(columns, values, strict=True))
                    yield {"table": name, "row": _converted(row, writers)}


def load(database: Database, records: Iterable[Record], source: str) -> None:
    """Fill an empty store, whole or not at all. It is encrypted if the export is."""
    from kijun.store.migrations import revisions_after

    rest = iter(records)
    header = next(rest)
    revisions = revisions_after(header["kijun_store"], source)
    with database.write() as connection:
        if any(n for name, n in counts(database).items() if name != schema.encryption.name):
            raise KijunError(
                tr(
                    "The store at {store} is not empty, and an import never merges.",
                    store=database.name,
                ),
                tr("Point KIJUN_STORE at a new database, or move the old one away."),
            )
        connection.execute(schema.encryption.delete())
        for name, group in groupby(rest, lambda record: record["table"]):
            table, unpack = _TABLES[name], b64decode if header["encrypted"] else str.encode
            readers = _by_column(table, datetime.fromisoformat, unpack)
            for page in pages(_converted(record["row"], readers) for record in group):
                connection.execute(table.insert(), page)
        if not database.sqlite:
            _advance_sequences(connection)
        for revision in revisions:
            revision.module.upgrade_rows(connection)


def _by_column(table: sa.Table, for_times: Convert, for_sealed: Convert) -> dict[str, Convert]:
    """What converts each column whose type JSON does not have."""
    times = (column.name for column in table.c if isinstance(column.type, schema.Moment))
    return dict.fromkeys(times, for_times) | dict.fromkeys(sealed_columns(table), for_sealed)


def _converted(row: Record, by_column: Mapping[str, Convert]) -> Record:
    for name, convert in by_column.items():
        if row[name] is not None:
            row[name] = convert(row[name])
    return row


def _base64(sealed: bytes) -> str:
    return b64encode(sealed).decode()


def _text(unencrypted: bytes) -> str:
    return unencrypted.decode(errors="replace")


def _advance_sequences(connection: sa.Connection) -> None:
    """Move PostgreSQL's counters past the imported keys, which it does not notice by itself."""
    for name, table in _TABLES.items():
        if "key" in table.c:
            sequence = sa.func.pg_get_serial_sequence(name, "key")
            connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(table.c.key))))


def encrypt(database: Database, key: str) -> None:
    """Encrypt a whole store, or none of it. The plain text stays in the files until `scrub`."""
    with database.write() as connection:
        database.vault = Vault()
        plain = Runs(database, ())
        cases = {
            run.key: {case_term(o.case_id, o.fields) for o in plain.outputs(run)}
            for run in plain.all()
        }
        database.adopt_key(key)
        for table in metadata.sorted_tables:
            for column in sealed_columns(table):
                _rewrite(database, table, column, table.c[column].is_not(None))
        _rewrite(database, outputs, "digest", ~outputs.c.digest.startswith(PURGED))
        for run in plain.all():
            _redigest(database, run, cases[run.key])
        connection.execute(purges.insert(), {"why": "encryption", "outputs": 0})


def _rewrite(
    database: Database, table: sa.Table, column: str, where: sa.ColumnElement[bool]
) -> None:
    def keyed(value: str | bytes) -> str | bytes:
        vault = database.vault
        return vault.blind(value) if isinstance(value, str) else vault.seal(Vault().unseal(value))

    (key,) = table.primary_key
    update = table.update().where(key == sa.bindparam("at"))
    with database.write() as connection:
        for page in pages(database.walk(table, where, column)):
            connection.execute(update, [{"at": at, column: keyed(value)} for at, value in page])


def _redigest(database: Database, run: Run, cases: set[int]) -> None:
    """Give a run the digests that it would have had, so the same file is still the same run."""
    rows = database.walk(outputs, outputs.c.run == run.key, "id", "case_id", "digest")
    values: dict[str, Any] = {"digest": run_digest(sum(run_term(*row[1:]) for row in rows))}
    if traffic := run.sampling.get("traffic"):
        values["sampling"] = run.sampling | {"traffic": database.vault.blind(traffic)}
    if run.dataset_version == cases_version(cases, Vault()):
        values["dataset_version"] = cases_version(cases, database.vault)
    with database.write() as connection:
        if run.role not in NAMED_BY_USER:
            values["name"] = run.name.replace(short(run.digest), short(values["digest"]))
            about = documents.update().where(documents.c.topic == run.name)
            connection.execute(about.values(topic=values["name"]))
        connection.execute(runs.update().where(runs.c.key == run.key).values(values))


def problems(database: Database) -> Iterator[str]:
    """What is wrong with the store, each in a sentence that quotes no user's text."""
    with database.write():  # a command that is storing a run would look like damage
        yield from _damaged_file(database)
        yield from _missing_rows(database)
        yield from _unreadable_values(database)
        yield from _changed_outputs(database)
        yield from _changed_runs(database)
        yield from _exposed_text(database)


def _damaged_file(database: Database) -> Iterator[str]:
    if database.sqlite:
        found = database.rows(sa.text("PRAGMA integrity_check(10)"))
        for (what,) in found:
            if what != "ok":
                yield tr("SQLite finds its file damaged: {what}.", what=what)


def _missing_rows(database: Database) -> Iterator[str]:
    for table in metadata.sorted_tables:
        for link in sorted(table.foreign_keys, key=lambda link: link.parent.name):
            if lost := database.count(table, ~sa.exists().where(link.column == link.parent)):
                yield tr(
                    "Rows of {table} whose {column} is missing: {n:,}.",
                    table=table.name,
                    column=link.parent.name,
                    n=lost,
                )
    if lost := database.count(outputs, ~sa.exists().where(texts.c.output == outputs.c.key)):
        yield tr("Outputs whose text is missing, and was not purged: {n:,}.", n=lost)


def _unreadable_values(database: Database) -> Iterator[str]:
    for table in (table for table in metadata.sorted_tables if table is not texts):
        for column in sealed_columns(table):
            for key, sealed in database.walk(table, table.c[column].is_not(None), column):
                try:
                    database.unseal(sealed)
                except KijunError:
                    yield tr(
                        "The {column} in row {key} of {table} cannot be read.",
                        column=column,
                        key=key,
                        table=table.name,
                    )


def _changed_outputs(database: Database) -> Iterator[str]:
    query = sa.select(outputs.c.key, outputs.c.id, outputs.c.digest, texts.c.body).join(texts)
    for run in Runs(database, ()).all():
        for _, id, digest, body in database.paged(query.where(outputs.c.run == run.key)):
            if not _intact(database, body, digest):
                yield tr(
                    "The output {id!r} of the run {run} is not what was stored.",
                    id=id,
                    run=run.name,
                )


def _intact(database: Database, body: bytes | None, digest: str) -> bool:
    if body is None:
        return digest.startswith(PURGED)
    try:
        fields, slices = json_text.loads(database.vault.unseal(body), own=True)
        return output_digest(fields, slices, database.vault) == digest
    except (KijunError, ValueError, TypeError, AttributeError):
        return False


def _changed_runs(database: Database) -> Iterator[str]:
    for run in Runs(database, ()).all():
        size, content, whole = 0, 0, True
        for row in database.walk(outputs, outputs.c.run == run.key, "id", "case_id", "digest"):
            size, content = size + 1, content + run_term(*row[1:])
            whole = whole and not row.digest.startswith(PURGED)
        if size != run.size:
            yield tr(
                "The run {run} has {n:,} of its {size:,} outputs.",
                run=run.name,
                n=size,
                size=run.size,
            )
        elif whole and run_digest(content) != run.digest:
            yield tr("The outputs of the run {run} do not match its digest.", run=run.name)


def _exposed_text(database: Database) -> Iterator[str]:
    if database.count(purges, ~purges.c.scrubbed, purges.c.why != "retention"):
        yield tr("A purge was cut off before the files were rewritten: run `kijun db purge`.")
    has_modes = database.sqlite and os.name == "posix"  # Windows gives every file 666
    if has_modes and (mode := Path(database.name).stat().st_mode) & 0o077:
        yield tr(
            "Other users can read the store's file, whose mode is {mode:o}: make it 600.",
            mode=mode & 0o777,
        )
