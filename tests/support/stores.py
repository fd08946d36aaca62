"""An empty store on each kind of database. `.ci/postgres` starts a server and names it."""

import os
import uuid
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from kijun.store.schema import metadata

DATABASES = ("sqlite", "postgresql")


@contextmanager
def empty_database(kind, folder):
    """The URL of a new SQLite file in `folder`, or of a new schema on the server."""
    name = f"test_{uuid.uuid4().hex}"
    if kind == "sqlite":
        yield f"sqlite:///{folder / name}.db"
        return
    if "TEST_POSTGRES_URL" not in os.environ:
        pytest.skip("needs a PostgreSQL server: source .ci/postgres")
    url = sa.make_url(os.environ["TEST_POSTGRES_URL"])
    server = sa.create_engine(url.set(drivername="postgresql+psycopg"), poolclass=sa.NullPool)
    with server.begin() as connection:
        connection.exec_driver_sql(f"CREATE SCHEMA {name}")
    own = url.update_query_dict({"options": f"-csearch_path={name}"})
    try:
        yield own.render_as_string(hide_password=False)
    finally:
        with server.begin() as connection:
            connection.exec_driver_sql(f"DROP SCHEMA {name} CASCADE")


@pytest.fixture(params=DATABASES)
def store_url(request, tmp_path, monkeypatch):
    """Runs a test on both databases, with KIJUN_STORE set."""
    with empty_database(request.param, tmp_path) as url:
        monkeypatch.setenv("KIJUN_STORE", url)
        yield url


def bytes_under(folder):
    return b"\n".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def row_counts(store):
    """How many rows each table holds."""
    return {table.name: store.database.count(table) for table in metadata.sorted_tables}
