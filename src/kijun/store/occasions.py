"""An occasion is one sitting of a rater. Ratings are never carried from one to another."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from kijun.store.database import Database
from kijun.store.schema import occasions

# After this long, the judge may no longer be the one that began an interrupted occasion.
RESUMABLE_FOR = timedelta(hours=12)


class Occasions:
    def __init__(self, database: Database) -> None:
        self._db = database

    def latest(self, purpose: str, topic: str) -> int:
        """The newest occasion on this topic, finished or not; the first is begun if need be."""
        return self._open(purpose, topic, reuse=sa.true())

    def fresh(self, purpose: str, topic: str) -> int:
        """A new occasion, unless the same command was interrupted a short while ago."""
        recent = occasions.c.created > datetime.now(UTC) - RESUMABLE_FOR
        return self._open(purpose, topic, reuse=~occasions.c.finished & recent)

    def new(self, purpose: str, topic: str = "") -> int:
        return self._open(purpose, topic, reuse=sa.false())

    def finish(self, *keys: int) -> None:
        with self._db.write() as connection:
            connection.execute(
                occasions.update().where(occasions.c.key.in_(keys)).values(finished=True)
            )

    def _open(self, purpose: str, topic: str, reuse: sa.ColumnElement[bool]) -> int:
        newest = (
            sa.select(occasions.c.key, occasions.c.serial, reuse.label("reuse"))
            .where(occasions.c.purpose == purpose, occasions.c.topic == topic)
            .order_by(occasions.c.serial.desc())
            .limit(1)
        )
        with self._db.write() as connection:
            last = connection.execute(newest).first()
            if last and last.reuse:
                return int(last.key)
            row = {"purpose": purpose, "topic": topic, "serial": last.serial + 1 if last else 1}
            insert = occasions.insert().returning(occasions.c.key)
            return int(connection.execute(insert, row).scalar_one())
