"""JSON that is read whole: past reports, and what a command remembers until its next run."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from kijun.store.database import Database
from kijun.store.schema import documents


@dataclass(frozen=True, slots=True)
class Document:
    key: int
    topic: str
    created: datetime
    body: str


class Documents:
    def __init__(self, database: Database) -> None:
        self._db = database

    def save(self, kind: str, topic: str, body: str) -> None:
        with self._db.write() as connection:
            row = {"kind": kind, "topic": topic, "body": self._db.seal(body)}
            connection.execute(documents.insert(), row)

    def newest(self, kind: str, topic: str | None = None, limit: int | None = 1) -> list[Document]:
        """Newest first. Purged documents are left out."""
        on_topic = sa.true() if topic is None else documents.c.topic == topic
        return self._select((documents.c.kind == kind) & on_topic, limit)

    def get(self, kind: str, key: int) -> Document | None:
        return next(iter(self._select((documents.c.kind == kind) & (documents.c.key == key))), None)

    def _select(self, where: sa.ColumnElement[bool], limit: int | None = 1) -> list[Document]:
        query = sa.select(documents).where(where, documents.c.body.is_not(None))
        return [
            Document(row.key, row.topic, row.created, self._db.vault.unseal(row.body))
            for row in self._db.rows(query.order_by(documents.c.key.desc()).limit(limit))
        ]
