"""Documents are JSON that is read whole: past reports, and what a command keeps for its next run.

A feature declares each kind that it stores:

    LOCK_REPORT = DocumentKind("lock", LockReport)

    store.documents.save(LOCK_REPORT, run.name, report)
    store.documents.newest(LOCK_REPORT, run.name)[0].body  # a LockReport
"""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Generic, TypeVar

import sqlalchemy as sa
from pydantic import TypeAdapter
from pydantic.main import IncEx

from kijun.i18n import EVERY_LANGUAGE
from kijun.store.database import Database
from kijun.store.schema import documents

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class DocumentKind(Generic[T]):
    """The name under which documents are stored, and the type of their bodies.

    Both are part of the store's format: keep the name, and give a new field a default. A body that
    quotes users' text needs its run's name as its topic, or a purge will not find it.
    """

    name: str
    model: type[T]
    exclude: IncEx | None = None  # fields that are not stored

    def dump(self, body: T) -> str:
        return self._adapter.dump_json(
            body, exclude=self.exclude, context=EVERY_LANGUAGE, warnings="error"
        ).decode()

    def parse(self, text: str) -> T:
        return self._adapter.validate_json(text)

    @cached_property
    def _adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self.model)


@dataclass(frozen=True)
class Document(Generic[T]):
    """A stored document. Its body is parsed on first use, since a listing skips most of them."""

    kind: DocumentKind[T]
    key: int
    topic: str
    created: datetime
    attachment: int | None  # the key of a document that belongs to it, such as a decision's bundle
    text: str

    @cached_property
    def body(self) -> T:
        return self.kind.parse(self.text)


class Documents:
    """Saves and finds documents. Those that were purged are never found."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def save(
        self, kind: DocumentKind[T], topic: str, body: T, attachment: int | None = None
    ) -> int:
        """Add a document, and return its key."""
        row = {"kind": kind.name, "topic": topic, "attachment": attachment}
        insert = documents.insert().values(**row, body=self._db.seal(kind.dump(body)))
        with self._db.write() as connection:
            key: int = connection.execute(insert.returning(documents.c.key)).scalar_one()
            return key

    def newest(
        self, kind: DocumentKind[T], topic: str | None = None, limit: int | None = 1
    ) -> list[Document[T]]:
        """The documents on `topic`, or on any, newest first."""
        return self._select(kind, sa.true() if topic is None else documents.c.topic == topic, limit)

    def get(self, kind: DocumentKind[T], key: int) -> Document[T] | None:
        return next(iter(self._select(kind, documents.c.key == key, 1)), None)

    def _select(
        self, kind: DocumentKind[T], where: sa.ColumnElement[bool], limit: int | None
    ) -> list[Document[T]]:
        query = (
            sa.select(*documents.c["key", "topic", "created", "attachment", "body"])
            .where(documents.c.kind == kind.name, where, documents.c.body.is_not(None))
            .order_by(documents.c.key.desc())
            .limit(limit)
        )
        return [
            Document(kind, key, topic, created, attachment, self._db.vault.unseal(body))
            for key, topic, created, attachment, body in self._db.rows(query)
        ]
