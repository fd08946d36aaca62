"""Purging removes users' text for good. Their own ids, slices, counts and verdicts stay."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Literal

import sqlalchemy as sa

from kijun.records import json_text
from kijun.records.outputs import CONTENT_ID, NAMED_BY_USER, Run
from kijun.store.database import Database
from kijun.store.schema import documents, outputs, purges, ratings, runs, texts

PURGED = "purged:"  # begins the digest of a purged output, whose own could confirm a guess

Why = Literal["retention", "run", "case"]
Where = sa.ColumnElement[bool]

_has_text = sa.exists().where(texts.c.output == outputs.c.key, texts.c.body.is_not(None))
_is_draft = documents.c.kind.startswith("draft")  # left by a command that was cut off
_is_period = documents.c.kind.startswith("period")  # quotes nothing, though a run may have its name
# A report on one run may quote another, which was its baseline or gave its anchors.
_on_a_run = documents.c.topic.in_(sa.select(runs.c.name))


@dataclass(frozen=True, slots=True)
class Purged:
    """How many of each lost their text."""

    runs: dict[str, int]  # outputs, by the name of their run
    ratings: int
    documents: int

    @property
    def outputs(self) -> int:
        return sum(self.runs.values())


class Purges:
    """Removes text by age, run or case. With `dry_run`, each method only counts."""

    def __init__(self, database: Database, dry_run: bool = False) -> None:
        self._db = database
        self._dry_run = dry_run

    def expired(self, old: Collection[Run], drafts_before: datetime) -> Purged:
        """Purge the `old` runs, the reports on them, and drafts older than `drafts_before`."""
        # A run is purged whole, so one that was is never read again.
        done = {run for (run,) in self._db.rows(sa.select(runs.c.key).where(runs.c.purged))}
        due = [run for run in old if run.key not in done]
        stale = _is_draft & (documents.c.created < drafts_before)
        quoting = documents.c.topic.in_([run.name for run in due])
        return self._purge("retention", _in_runs(due), quoting | stale, whole=due)

    def run(self, name: str, stored: Collection[Run]) -> Purged:
        """Purge the `stored` runs, the reports that mention them, and the drafts of `name`."""
        quoting = _is_draft & (documents.c.topic == name)
        quoting |= documents.c.topic.in_([run.name for run in stored])
        mentions = self._mentioning({run.title for run in stored}, _on_a_run)
        quoting |= documents.c.key.in_(list(mentions))
        return self._purge("run", _in_runs(stored), quoting, whole=stored)

    def case(self, ids: Collection[str], among: Collection[Run], hidden_as: str | None) -> Purged:
        """Purge the case that has any of `ids`. `hidden_as` replaces an id that is personal."""
        named = outputs.c.case_id.in_(ids) & _in_runs(among)
        found = self._db.rows(sa.select(outputs.c.id, runs.c.name).join(runs).where(named))
        quoting: Where = documents.c.topic.in_({row.name for row in found})
        mentions = self._mentioning({*ids, *(row.id for row in found)}, _on_a_run | _is_draft)
        quoting |= documents.c.key.in_(list(mentions))
        return self._purge("case", named, quoting, hidden_as=hidden_as)

    def knows(self, ids: Collection[str], among: Collection[Run]) -> bool:
        """Whether a run, or the draft of one, holds the case."""
        stored = self._db.count(outputs, outputs.c.case_id.in_(ids), _in_runs(among))
        return bool(stored or any(self._mentioning(ids, _is_draft)))

    def _mentioning(self, ids: Collection[str], among: Where) -> Iterator[int]:
        spellings = [json_text.dumps(id).decode() for id in ids]
        for key, body in self._db.walk(documents, among & documents.c.body.is_not(None), "body"):
            text = self._db.vault.unseal(body)
            if any(spelling in text for spelling in spellings):
                yield key

    def _purge(
        self,
        why: Why,
        chosen: Where,
        quoting: Where,
        whole: Collection[Run] = (),
        hidden_as: str | None = None,
    ) -> Purged:
        keys = sa.select(outputs.c.key).where(chosen)
        worded = ratings.c.reason.is_not(None) | ratings.c.raw.is_not(None)
        worded &= ratings.c.output.in_(keys)
        quoting &= documents.c.body.is_not(None) & ~_is_period
        by_run = sa.select(runs.c.name, sa.func.count()).join(outputs).where(chosen, _has_text)
        with self._db.write() as connection:
            purged = Purged(
                dict(connection.execute(by_run.group_by(runs.c.name)).all()),
                self._db.count(ratings, worded),
                self._db.count(documents, quoting),
            )
            if self._dry_run:
                return purged
            connection.execute(texts.update().where(texts.c.output.in_(keys)).values(body=None))
            connection.execute(ratings.update().where(worded).values(reason=None, raw=None))
            connection.execute(documents.update().where(quoting).values(body=None))
            emptied = runs.update().where(runs.c.key.in_([run.key for run in whole]))
            connection.execute(emptied.values(purged=True))
            self._replace_content_ids(connection, chosen)
            renamed = _forget(connection, chosen, hidden_as)
            _retire_copies(connection, purged.runs)
            if purged.outputs or purged.ratings or purged.documents or renamed:
                connection.execute(purges.insert(), {"why": why, "outputs": purged.outputs})
        if why != "retention" or not self._db.sqlite:
            scrub(self._db)
        elif self._db.count(purges, ~purges.c.scrubbed):
            # SQLite has zeroed the text. Rewriting the whole file daily would cost ever more.
            self._db.empty_log()
        return purged

    def _replace_content_ids(self, connection: sa.Connection, chosen: Where) -> None:
        """Number the ids that were made from the texts, since one could confirm a guess at them."""
        query = sa.select(*outputs.c["key", "id", "case_id"], runs.c.name).join(runs)
        rows = self._db.rows(query.where(chosen))
        rows = [row for row in rows if CONTENT_ID.match(row.id) or CONTENT_ID.match(row.case_id)]
        if not rows:
            return
        ids = (
            (id, row.key) for row in rows for id in CONTENT_ID.findall(f"{row.id} {row.case_id}")
        )
        numbered = {id: f"purged-{id[0]}{key}" for id, key in ids}
        renamed = partial(CONTENT_ID.sub, lambda id: numbered.get(id[0], id[0]))
        connection.execute(
            outputs.update().where(outputs.c.key == sa.bindparam("row")),
            [{"row": r.key, "id": renamed(r.id), "case_id": renamed(r.case_id)} for r in rows],
        )
        for key in list(self._mentioning({row.name for row in rows}, _is_period)):
            [(body,)] = self._db.rows(sa.select(documents.c.body).filter_by(key=key))
            sealed = self._db.seal(renamed(self._db.vault.unseal(body)))
            connection.execute(documents.update().filter_by(key=key).values(body=sealed))


def scrub(database: Database) -> None:
    """Rewrite the files after a purge. The `purges` table remembers, so a crash only delays it."""
    if pending := database.rows(sa.select(purges.c.key).where(~purges.c.scrubbed)):
        database.compact()
        with database.write() as connection:
            done = purges.update().where(purges.c.key.in_([key for (key,) in pending]))
            connection.execute(done.values(scrubbed=True))


def _in_runs(chosen: Collection[Run]) -> Where:
    return outputs.c.run.in_([run.key for run in chosen])


def _forget(connection: sa.Connection, chosen: Where, hidden_as: str | None) -> bool:
    """Drop what would tell of the text, and say whether any id was replaced."""
    key = sa.cast(outputs.c.key, sa.Text)
    forgotten: dict[str, object] = {"digest": PURGED + key}
    if hidden_as:
        forgotten |= {"id": f"{hidden_as}-" + key, "case_id": hidden_as}
    changed = connection.execute(outputs.update().where(chosen).values(forgotten)).rowcount
    return bool(hidden_as and changed)


def _retire_copies(connection: sa.Connection, names: Collection[str]) -> None:
    """Rename purged copies of files, so that one given again is stored whole and not skipped."""
    copies = runs.c.name.in_(list(names)) & runs.c.role.not_in(NAMED_BY_USER)
    retired = runs.c.name + "-purged-" + sa.cast(runs.c.key, sa.Text)
    connection.execute(runs.update().where(copies).values(name=retired))
