"""One connection pool to SQLite or PostgreSQL, its transactions, and its vault."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import Insert
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError

from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.lazy import pl
from kijun.privacy.vault import KeyedVault, Vault
from kijun.store import schema

_WRITER_LOCK = 0x6B696A756E  # "kijun"; PostgreSQL's advisory locks are named by number
_BUSY_SECONDS = 300  # a second command waits this long for a large `add`
_PAGE = 500
_FRAME_PAGE = 5000  # as tuples, rows take far more memory than in a frame


class Database:
    def __init__(self, url: str) -> None:
        self.engine = _engine(url)
        weakref.finalize(self, self.engine.dispose)  # a notebook opens the store at every call
        self.sqlite = self.engine.dialect.name == "sqlite"
        self.vault = Vault()
        self._open = threading.local()

    @property
    def name(self) -> str:
        url = self.engine.url
        return str(url.database if self.sqlite else url.set(query={}))  # str() hides a password

    @property
    def encrypted(self) -> bool:
        return self.count(schema.encryption) > 0

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A connection: that of this thread's open transaction, if it has one."""
        if (inside := getattr(self._open, "connection", None)) is not None:
            yield inside
            return
        try:
            with self.engine.connect() as connection:
                yield connection
        except IntegrityError:
            raise
        except DBAPIError as error:
            raise KijunError(
                tr(
                    "The store at {store} failed: {error}",
                    store=self.name,
                    error=str(error.orig).strip(),
                ),
                tr(
                    "Check that it can be reached and that its disk has room, then run the same "
                    "command again. What was stored is safe."
                ),
            ) from error

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction, which nested calls join. Writers take turns, so none reads stale rows."""
        with self.read() as connection:
            if getattr(self._open, "connection", None) is not None:
                yield connection
                return
            connection.exec_driver_sql(
                "BEGIN IMMEDIATE"
                if self.sqlite
                else f"SELECT pg_advisory_xact_lock({_WRITER_LOCK})"
            )
            self._open.connection = connection
            try:
                yield connection
                connection.commit()
            finally:
                self._open.connection = None

    def rows(self, query: sa.Executable) -> list[sa.Row[*tuple[Any, ...]]]:
        with self.read() as connection:
            return list(connection.execute(query).all())

    def frame(self, query: sa.Executable, columns: Mapping[str, Any]) -> pl.DataFrame:
        with self.read() as connection, connection.execute(query) as result:
            # The driver's own tuples skip a Python object a row, which is most of the time.
            parts = []
            while page := result.cursor.fetchmany(_FRAME_PAGE):
                parts.append(pl.DataFrame(page, schema=dict(columns), orient="row"))
        return pl.concat(parts, rechunk=True) if parts else pl.DataFrame(schema=dict(columns))

    def count(self, table: sa.Table, *where: sa.ColumnElement[bool]) -> int:
        return int(self.rows(sa.select(sa.func.count()).select_from(table).where(*where))[0][0])

    def paged(self, query: sa.Select[*tuple[Any, ...]]) -> Iterator[sa.Row[*tuple[Any, ...]]]:
        """The rows of a query that begins with a key, a few at a time, so they may be updated."""
        key, last = query.selected_columns[0], 0
        while page := self.rows(query.where(key > last).order_by(key).limit(_PAGE)):
            yield from page
            last = page[-1][0]

    def walk(
        self, table: sa.Table, where: sa.ColumnElement[bool], *columns: str
    ) -> Iterator[sa.Row[*tuple[Any, ...]]]:
        """Each matching row's key and `columns`."""
        return self.paged(sa.select(*table.primary_key, *table.c[columns]).where(where))

    def compact(self) -> None:
        """Write the files anew from the rows that they hold, so that nothing else stays in them."""
        with self.read() as connection:
            if self.sqlite:
                connection.exec_driver_sql("VACUUM")
                self.empty_log()
            else:
                alone = connection.execution_options(isolation_level="AUTOCOMMIT")
                alone.exec_driver_sql(f"VACUUM FULL {', '.join(schema.metadata.tables)}")

    def empty_log(self) -> None:
        """Empty SQLite's write-ahead log, which keeps pages as they were before a purge."""
        ((busy, *_),) = self.rows(sa.text("PRAGMA wal_checkpoint(TRUNCATE)"))
        if busy:
            raise KijunError(
                tr(
                    "Another program is reading {store}, so its log still holds purged text.",
                    store=self.name,
                ),
                tr("Close that program, then run `kijun db purge`."),
            )

    def insert_new(self, table: sa.Table) -> Insert:
        """An insert that leaves rows which are already there as they are."""
        dialect = import_module(f"sqlalchemy.dialects.{self.engine.dialect.name}")
        insert: Insert = dialect.insert(table)
        return insert.on_conflict_do_nothing()

    def seal(self, text: str | None) -> bytes | None:
        return None if text is None else self.vault.seal(text)

    def unseal(self, sealed: bytes | None) -> str | None:
        return None if sealed is None else self.vault.unseal(sealed)

    def prepare(self, key: str | None) -> None:
        """Create the tables, encrypted if there is a key, or bring them up to date."""
        if self.stored_format() is None:
            self._create(key)
        if (found := self.stored_format()) != schema.FORMAT:
            from kijun.store.migrations import upgrade

            with self.write() as connection:
                upgrade(connection, found, self.name)

    def stored_format(self) -> str | None:
        with self.read() as connection:
            if not sa.inspect(connection).has_table(schema.version.name):
                return None
            found: str | None = connection.scalar(sa.select(schema.version))
            return found

    def adopt_key(self, key: str) -> None:
        """Seal all text with `key` from now on, and record how to recognise it."""
        salt = os.urandom(16)
        self.vault = KeyedVault(key, salt)
        with self.write() as connection:
            proof = {"salt": salt.hex(), "proof": self.vault.blind("")}
            connection.execute(schema.encryption.insert(), proof)

    def _create(self, key: str | None) -> None:
        with self.write() as connection:
            if self.stored_format() is None:  # another command may have come first
                if not self.sqlite:  # in the schema, this would import the dialect for everyone
                    options = schema.ratings_once.dialect_options
                    options["postgresql"]["where"] = options["sqlite"]["where"]
                schema.metadata.create_all(connection)
                connection.execute(schema.version.insert(), {"version_num": schema.FORMAT})
                if key:
                    self.adopt_key(key)

    def opens_with(self, key: str | None) -> bool:
        """Try `key` on an encrypted store."""
        salt, proof = self.rows(sa.select(schema.encryption))[0]
        self.vault = KeyedVault(key or "", bytes.fromhex(salt))
        return bool(self.vault.blind("") == proof)

    def unlock(self, key: str | None) -> None:
        """Open the vault with `key`. A key that is wrong, missing or needless is refused."""
        name = self.name
        if key and not self.encrypted:
            raise KijunError(
                tr("KIJUN_KEY is set, but the store at {store} is not encrypted.", store=name),
                tr("Run `kijun db migrate` to encrypt it with this key, or unset KIJUN_KEY."),
            )
        if self.encrypted and not self.opens_with(key):
            raise KijunError(
                tr("The store at {store} is encrypted, and KIJUN_KEY is not its key.", store=name)
                if key
                else tr("The store at {store} is encrypted, and KIJUN_KEY is not set.", store=name),
                tr("Set KIJUN_KEY to the key that the store was created with."),
            )


def default_url(root: Path) -> str:
    """The project's own SQLite file, in a folder that is private and that git ignores."""
    folder = root / ".kijun"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.stat().st_mode & 0o077:  # restored from an archive or a CI cache
        folder.chmod(0o700)
    if not (ignore := folder / ".gitignore").exists():
        ignore.touch(mode=0o600)
        ignore.write_text("*\n")
    return sa.URL.create("sqlite", database=str(folder / "kijun.db")).render_as_string()


def _engine(text: str) -> sa.Engine:
    fix = tr("Set KIJUN_STORE to sqlite:///PATH or postgresql://USER@HOST/DATABASE, or unset it.")
    try:
        url = sa.make_url(text)
    except (ArgumentError, ValueError):
        raise KijunError(tr("KIJUN_STORE is not a database URL."), fix) from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        try:
            url = url.set(drivername="postgresql+psycopg")
            # Servers drop a connection that idles, as one does while a batch runs.
            return sa.create_engine(url, hide_parameters=True, pool_pre_ping=True)
        except ImportError:
            raise KijunError(
                tr("KIJUN_STORE names PostgreSQL, and its driver is not installed."),
                tr("Install Kijun with the `postgres` extra."),
            ) from None
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise KijunError(tr("KIJUN_STORE names neither an SQLite file nor PostgreSQL."), fix)
    if not (file := Path(str(url.database))).exists():
        file.touch(mode=0o600)  # SQLite gives its side files the same mode
    engine = sa.create_engine(url, connect_args={"timeout": _BUSY_SECONDS}, hide_parameters=True)
    sa.event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: Any, _: Any) -> None:
    connection.isolation_level = None  # `write` begins transactions itself
    # In WAL mode, NORMAL survives a killed process without waiting for the disk on each commit.
    for pragma in ("journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")
    connection.execute("PRAGMA secure_delete = ON")  # what is deleted is overwritten with zeros
