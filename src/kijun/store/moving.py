"""A whole store as JSON records that no database's ways show in, and back.

The first record gives the format. Each of the others is `{"table": ..., "row": {...}}`, in an order
in which nothing refers to a later row. Encrypted text stays encrypted.
"""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby
from typing import Any

import sqlalchemy as sa

from kijun.errors import KijunError
from kijun.store import schema
from kijun.store.database import Database
from kijun.store.runs import PAGE, pages

Record = dict[str, Any]

_TABLES = {str(t.name): t for t in schema.metadata.sorted_tables if t is not schema.version}


def counts(database: Database) -> dict[str, int]:
    """The rows of each table."""
    return {name: database.count(table) for name, table in _TABLES.items()}


def dump(database: Database) -> Iterator[Record]:
    """Other commands wait to write until it is done, so it shows one moment."""
    with database.write() as connection:
        encrypted = database.encrypted
        yield {"kijun_store": schema.FORMAT, "encrypted": encrypted}
        for name, table in _TABLES.items():
            sealed = schema.sealed_columns(table)
            query = table.select().order_by(*table.primary_key).execution_options(yield_per=PAGE)
            with connection.execute(query) as rows:
                columns = list(map(str, rows.keys()))
                for row in (dict(zip(columns, values, strict=True)) for values in rows):
                    for column in (column for column in sealed if row[column] is not None):
                        text = b64encode(row[column]) if encrypted else row[column]
                        row[column] = text.decode(errors="replace")
                    yield {"table": name, "row": row}


def load(database: Database, records: Iterable[Record], source: str) -> None:
    """Fill an empty store, whole or not at all. It is encrypted if the export is."""
    rest = iter(records)
    header = next(rest)
    if header["kijun_store"] != schema.FORMAT:
        raise KijunError(
            f"{source} has format {header['kijun_store']}, and this Kijun's is {schema.FORMAT}.",
            "Import it with the Kijun that exported it, then upgrade and run `kijun db migrate`.",
        )
    with database.write() as connection:
        if any(n for name, n in counts(database).items() if name != schema.encryption.name):
            raise KijunError(
                f"The store at {database.name} is not empty, and an import never merges.",
                "Point KIJUN_STORE at a new database, or move the old one away.",
            )
        connection.execute(schema.encryption.delete())
        for name, group in groupby(rest, lambda record: record["table"]):
            table = _TABLES[name]
            for page in pages(_rows(table, group, header["encrypted"])):
                connection.execute(table.insert(), page)
        if not database.sqlite:
            _advance_sequences(connection)


def _rows(table: sa.Table, records: Iterable[Record], encrypted: bool) -> Iterator[Record]:
    readers: dict[str, Any] = {
        column.name: datetime.fromisoformat
        for column in table.c
        if isinstance(column.type, schema.Moment)
    }
    readers |= dict.fromkeys(schema.sealed_columns(table), b64decode if encrypted else str.encode)
    for record in records:
        row = record["row"]
        yield row | {
            name: read(row[name]) for name, read in readers.items() if row[name] is not None
        }


def _advance_sequences(connection: sa.Connection) -> None:
    """PostgreSQL does not notice keys that it did not hand out."""
    for name, table in _TABLES.items():
        if "key" in table.c:
            sequence = sa.func.pg_get_serial_sequence(name, "key")
            connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(table.c.key))))
