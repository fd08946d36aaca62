"""Raters: people, recorded judges, and each version of each live judge."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import orjson
import sqlalchemy as sa

from kijun.records.base import canonical, digest
from kijun.records.ratings import RaterKind
from kijun.store.database import Database
from kijun.store.schema import raters


@dataclass(frozen=True, slots=True)
class Rater:
    key: int
    name: str
    kind: RaterKind
    digest: str
    contract: dict[str, Any]
    created: datetime


class Raters:
    def __init__(self, database: Database) -> None:
        self._db = database

    def key(
        self, name: str, kind: RaterKind, contract: dict[str, Any] | None = None, code: str = ""
    ) -> int:
        """The key of this rater, which is stored on first sight."""
        row = {"name": name, "kind": kind, "digest": digest(contract) if contract else ""}
        row["code"] = code
        known = sa.select(raters.c.key).filter_by(**row)
        if not self._db.rows(known):
            with self._db.write() as connection:
                sealed = self._db.seal(canonical(contract or {}).decode())
                connection.execute(self._db.insert_new(raters), {**row, "contract": sealed})
        return int(self._db.rows(known)[0].key)

    def all(self, *kinds: RaterKind) -> list[Rater]:
        """Oldest first, so a live judge's entries are the history of its contract."""
        query = sa.select(raters).where(raters.c.kind.in_(kinds)).order_by(raters.c.key)
        return [
            Rater(r.key, r.name, r.kind, r.digest, self._contract(r.contract), r.created)
            for r in self._db.rows(query)
        ]

    def _contract(self, sealed: bytes) -> dict[str, Any]:
        contract: dict[str, Any] = orjson.loads(self._db.vault.unseal(sealed))
        return contract
