"""The outputs of a run that is still being generated. A run itself is stored only whole."""

from collections.abc import Iterable, Iterator

import orjson
import sqlalchemy as sa

from kijun.records.outputs import Output
from kijun.store.database import Database
from kijun.store.runs import PAGE, pages
from kijun.store.schema import documents

_FORMAT = 1


class Drafts:
    """`recipe` is a digest of the cases and settings, so that two attempts never mix."""

    def __init__(self, database: Database, run: str, recipe: str) -> None:
        self._db = database
        self._place = {"kind": f"draft {_FORMAT} {recipe}", "topic": run}
        self._mine = (documents.c.kind == self._place["kind"]) & (documents.c.topic == run)

    def save(self, outputs: Iterable[Output]) -> None:
        bodies = (self._db.seal(orjson.dumps(output).decode()) for output in outputs)
        rows = [self._place | {"body": body} for body in bodies]
        with self._db.write() as connection:
            connection.execute(documents.insert(), rows)

    def keys(self) -> dict[str, int]:
        """Where the draft of each output lies, by its id."""
        found: dict[str, int] = {}
        last = 0
        while page := self._load(documents.c.key > last):
            last = max(page)
            for key, output in page.items():
                found.setdefault(output.id, key)
        return found

    def fetch(self, keys: list[int]) -> Iterator[Output]:
        for page in pages(keys):
            yield from map(self._load(documents.c.key.in_(page)).__getitem__, page)

    def discard(self) -> None:
        """Those of abandoned attempts too, which can no longer take this run's name."""
        of_run = documents.c.kind.startswith("draft ") & (documents.c.topic == self._place["topic"])
        with self._db.write() as connection:
            connection.execute(documents.delete().where(of_run))

    def _load(self, where: sa.ColumnElement[bool]) -> dict[int, Output]:
        query = sa.select(*documents.c["key", "body"]).where(
            self._mine, where, documents.c.body.is_not(None)
        )
        rows = self._db.rows(query.order_by(documents.c.key).limit(PAGE))
        return {key: Output(**orjson.loads(self._db.vault.unseal(body))) for key, body in rows}
