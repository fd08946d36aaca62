"""Encrypting a store that began without a key."""

from typing import Any

import sqlalchemy as sa

from kijun.privacy.vault import Vault
from kijun.records.base import short
from kijun.records.outputs import NAMED_BY_USER, Run
from kijun.store.database import Database
from kijun.store.purging import PURGED
from kijun.store.runs import Runs, case_term, cases_version, pages, run_digest, run_term
from kijun.store.schema import documents, metadata, outputs, purges, runs, sealed_columns


def encrypt(database: Database, key: str) -> None:
    """All or nothing. The plain text stays in the files until the store is scrubbed."""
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
    """The digests that it would have had, so that the same file is still the same run."""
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
