"""Small questions about a large store: for a page, or about one output."""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa

from kijun.lazy import pl
from kijun.records import json_text
from kijun.records.outputs import Run
from kijun.store.database import Database
from kijun.store.schema import occasions, outputs, purges, raters, ratings, texts

_KEYS = ("key", "rater", "output", "kind")  # of no use outside the store, or renamed below


class Browsing:
    def __init__(self, database: Database) -> None:
        self._db = database

    def rated_since(self, key: int) -> dict[tuple[str, str], int]:
        """The kind and name of each rater with a rating after `key`, and their newest one's key."""
        later = sa.select(ratings.c.rater, ratings.c.key).where(ratings.c.key > key).cte()
        # Left to itself, SQLite would walk the whole index of raters to save a sort.
        later = later.prefix_with("MATERIALIZED")
        query = (
            sa.select(raters.c.kind, raters.c.name, sa.func.max(later.c.key))
            .join_from(later, raters, later.c.rater == raters.c.key)
            .group_by(raters.c.kind, raters.c.name)
        )
        return {(kind, name): newest for kind, name, newest in self._db.rows(query)}

    def outputs_rated_since(self, key: int) -> set[int]:
        """The keys of the outputs that people labelled after the rating `key`."""
        query = sa.select(ratings.c.output, ratings.c.rater).where(ratings.c.key > key)
        people = {k for (k,) in self._db.rows(sa.select(raters.c.key).filter_by(kind="person"))}
        return {output for output, rater in self._db.rows(query) if rater in people}

    def purges(self) -> int:
        """How many times text has been purged."""
        return self._db.count(purges)

    def keys(self, run: Run) -> pl.Series:
        """The keys of a run's outputs, in order."""
        query = sa.select(outputs.c.key).where(outputs.c.run == run.key)
        return self._db.frame(query, {"output": pl.Int64})["output"].sort()

    def has_texts(self, run: Run) -> bool:
        """Whether any output of the run has not been purged."""
        kept = sa.select(outputs.c.key).join(texts).where(texts.c.body.is_not(None))
        return bool(self._db.rows(kept.where(outputs.c.run == run.key).limit(1)))

    def run_of(self, output: int) -> int | None:
        found = self._db.rows(sa.select(outputs.c.run).where(outputs.c.key == output))
        return found[0].run if found else None


def history(database: Database, output: int) -> list[dict[str, Any]]:
    """Every rating of one output, oldest first, superseded ones included."""
    query = (
        sa.select(
            *(column for column in ratings.c if column.name not in _KEYS),
            raters.c.name.label("rater"),
            *raters.c["kind", "digest", "contract"],
            occasions.c.purpose,
        )
        .select_from(ratings.join(raters).join(occasions))
        .where(ratings.c.output == output)
        .order_by(ratings.c.key)
    )
    return [
        row._asdict()
        | {"reason": database.unseal(row.reason), "raw": database.unseal(row.raw)}
        | {"contract": json_text.loads(database.vault.unseal(row.contract))}
        for row in database.rows(query)
    ]
