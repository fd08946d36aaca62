"""Who may use the web app. Only a token's digest is kept, so the store cannot give one away."""

import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from kijun.records.base import digest
from kijun.store.database import Database
from kijun.store.schema import tokens

Role = Literal["rater", "viewer", "admin"]


@dataclass(frozen=True, slots=True)
class Holder:
    person: str
    role: Role
    created: datetime
    revoked: bool


def new_token() -> str:
    return secrets.token_urlsafe(24)


class Tokens:
    def __init__(self, database: Database) -> None:
        self._db = database

    def issue(self, person: str, role: Role) -> str:
        """Make a token for a person, and revoke their last."""
        token = new_token()
        with self._db.write() as connection:
            self.revoke(person)
            row = {"digest": digest(token), "person": person, "role": role}
            connection.execute(tokens.insert(), row)
        return token

    def revoke(self, person: str) -> bool:
        """Revoke a person's token, and say whether they had one."""
        theirs = tokens.update().where(tokens.c.person == person, ~tokens.c.revoked)
        with self._db.write() as connection:
            return connection.execute(theirs.values(revoked=True)).rowcount > 0

    def holder(self, token: str) -> Holder | None:
        """Whose valid token this is, if anyone's."""
        return next(iter(self._select(tokens.c.digest == digest(token), ~tokens.c.revoked)), None)

    def holders(self) -> list[Holder]:
        """Each person once, with their newest token."""
        return list({holder.person: holder for holder in self._select()}.values())

    def _select(self, *where: sa.ColumnElement[bool]) -> list[Holder]:
        query = sa.select(*tokens.c["person", "role", "created", "revoked"]).where(*where)
        return [Holder(*row) for row in self._db.rows(query.order_by(tokens.c.created))]
