"""Outputs that wait for a label, each with the way in which it was chosen."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import sqlalchemy as sa

from kijun.lazy import pl
from kijun.records.outputs import Run
from kijun.records.ratings import Queue
from kijun.store.database import Database
from kijun.store.schema import outputs, queued, texts

QUEUED = {"output": int, "queue": str, "why": str, "run": int}


class Queues:
    """The labelling queues. A labelled output stays, as the record of how it was drawn."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, queue: Queue, why: Mapping[int, str]) -> None:
        """Queue outputs by their keys, each with a few of Kijun's own words on why."""
        rows = [{"output": key, "queue": queue, "why": words} for key, words in why.items()]
        if rows:
            with self._db.write() as connection:
                connection.execute(self._db.insert_new(queued), rows)

    def frame(
        self, queue: Queue | None = None, runs: Collection[Run] | None = None, purged: bool = False
    ) -> pl.DataFrame:
        """The queued outputs in order, as `QUEUED`. With `purged`, also those with no text."""
        query = sa.select(queued, outputs.c.run).join_from(queued, outputs)
        if not purged:
            with_text = query.join(texts, texts.c.output == queued.c.output)
            query = with_text.where(texts.c.body.is_not(None))
        if queue is not None:
            query = query.where(queued.c.queue == queue)
        if runs is not None:
            # The sum keeps SQLite from walking every output of a large run to find a few.
            query = query.where((outputs.c.run + 0).in_([run.key for run in runs]))
        return self._db.frame(query.order_by(queued.c.output, queued.c.queue), QUEUED)
