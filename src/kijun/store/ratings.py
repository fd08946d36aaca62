"""Ratings, who gave them, and on which occasion. A correction supersedes; only a purge deletes."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import sqlalchemy as sa

from kijun.lazy import pl
from kijun.records import json_text
from kijun.records.base import canonical, digest
from kijun.records.outputs import Run
from kijun.records.ratings import RATINGS, RaterKind, Slot, as_ratings
from kijun.store.database import Database
from kijun.store.runs import pages
from kijun.store.schema import occasions, outputs, raters, ratings

# After this long, the judge may no longer be the one that began an interrupted occasion.
RESUMABLE_FOR = timedelta(hours=12)

_SLOT = ["rater", "criterion", "output", "step", "presentation", "repeat", "ruling"]
_CONTENT = ["label", "score", "unanswered", "reason", "queue", "kind"]
_current = ~ratings.c.superseded


class Occasions:
    """An occasion is one time that a command rated something. Resuming continues the same one."""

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

    def is_first(self, key: int) -> bool:
        """Whether no occasion on its topic came before this one."""
        return self._db.count(occasions, occasions.c.key == key, occasions.c.serial == 1) > 0

    def topics(self, purpose: str, prefix: str) -> list[str]:
        """The topics that begin with `prefix`, oldest first."""
        query = sa.select(occasions.c.topic).filter_by(purpose=purpose).order_by(occasions.c.key)
        matching = query.where(occasions.c.topic.startswith(prefix, autoescape=True))
        return [topic for (topic,) in self._db.rows(matching)]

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


@dataclass(frozen=True, slots=True)
class Rater:
    """A person, a recorded judge, or one version of a live judge."""

    key: int
    name: str
    kind: RaterKind
    digest: str
    contract: dict[str, Any]
    created: datetime


def _rater_row(
    name: str, kind: RaterKind, contract: dict[str, Any] | None, code: str
) -> dict[str, str]:
    terms = digest(contract) if contract else ""
    return {"name": name, "kind": kind, "digest": terms, "code": code}


class Raters:
    def __init__(self, database: Database) -> None:
        self._db = database

    def key(
        self, name: str, kind: RaterKind, contract: dict[str, Any] | None = None, code: str = ""
    ) -> int:
        """The key of this rater, which is stored on first sight."""
        while (key := self.find(name, kind, contract, code)) is None:
            row = _rater_row(name, kind, contract, code)
            with self._db.write() as connection:
                sealed = self._db.seal(canonical(contract or {}).decode())
                connection.execute(self._db.insert_new(raters), {**row, "contract": sealed})
        return key

    def find(
        self, name: str, kind: RaterKind, contract: dict[str, Any] | None = None, code: str = ""
    ) -> int | None:
        """The key of this rater, if it has been stored."""
        known = sa.select(raters.c.key).filter_by(**_rater_row(name, kind, contract, code))
        return next((int(key) for (key,) in self._db.rows(known)), None)

    def all(self, *kinds: RaterKind) -> list[Rater]:
        """The raters of these kinds, oldest first: for a live judge, its contract's history."""
        query = sa.select(raters).where(raters.c.kind.in_(kinds)).order_by(raters.c.key)
        return [
            Rater(r.key, r.name, r.kind, r.digest, self._contract(r.contract), r.created)
            for r in self._db.rows(query)
        ]

    def _contract(self, sealed: bytes) -> dict[str, Any]:
        contract: dict[str, Any] = json_text.loads(self._db.vault.unseal(sealed))
        return contract


@dataclass(frozen=True, slots=True)
class AddedCounts:
    new: int
    corrected: int
    unchanged: int


@dataclass(frozen=True, slots=True)
class Served:
    """What answered a judge's calls, as the provider named it."""

    model: str | None
    fingerprint: str | None
    ratings: int


class Ratings:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._insert = database.insert_new(ratings)

    def append(self, rows: Sequence[dict[str, Any]]) -> None:
        """Store rows of the `ratings` table, skipping slots that are already filled."""
        seal = self._db.seal
        sealed = [
            row | {"reason": seal(row["reason"]), "raw": seal(row.get("raw"))} for row in rows
        ]
        with self._db.write() as connection:
            connection.execute(self._insert, sealed)

    def copy(
        self, rater: int, source: int, slots: Mapping[Slot, Slot], occasion: int, criterion: str
    ) -> None:
        """Fill each of `slots` from the slot that it maps to on the occasion `source`.

        A copy keeps the time, reply and request of the call, and counts no tokens.
        """
        place = ("output", "step", "presentation", "repeat")
        own = {"occasion": occasion, "criterion": criterion, "input_tokens": 0, "output_tokens": 0}
        query = sa.select(*(column for column in ratings.c if column.name != "key")).where(
            ratings.c.occasion == source, ratings.c.rater == rater, _current
        )
        with self._db.write() as connection:
            for page in pages(slots.items()):
                rows = self._db.rows(query.where(ratings.c.output.in_({old[0] for _, old in page})))
                found = {(r.output, r.step, r.presentation, r.repeat): r._asdict() for r in rows}
                copies = [
                    found[old] | own | dict(zip(place, new, strict=True)) for new, old in page
                ]
                connection.execute(self._insert, copies)

    def add(
        self,
        given: pl.DataFrame,
        kind: Literal["person", "unblinded", "recorded"],
        source: str = "",
    ) -> AddedCounts:
        """Store people's labels or recorded verdicts, all or none.

        `given` has columns of `RATINGS`, and may have `raw`. A rater's new answer on a subject
        supersedes their old one, and the same answer again changes nothing. `source` names a file.
        """
        frame = as_ratings(given).hstack(
            given.select(pl.selectors.by_name("raw", require_all=False))
        )
        with self._db.write():
            span = ratings.c.output.between(frame["output"].min() or 0, frame["output"].max() or 0)
            old = self._frame([raters.c.kind == kind, span], reasons=True, keyed=True)
            changed = frame.join(old, on=_SLOT + _CONTENT, how="anti", nulls_equal=True)
            outdated = old.join(changed, on=_SLOT, how="semi")["key"]
            self._supersede_keys(outdated)
            if changed.height:
                keys = {
                    name: Raters(self._db).key(name, kind) for name in changed["rater"].unique()
                }
                rows = changed.with_columns(
                    rater=pl.col("rater").replace_strict(keys),
                    occasion=Occasions(self._db).new("add", source),
                )
                for page in rows.iter_slices(5000):
                    self.append(page.to_dicts())
        return AddedCounts(
            changed.height - len(outdated), len(outdated), frame.height - changed.height
        )

    def replaced_since(self, given: pl.DataFrame, source: str) -> pl.DataFrame:
        """Those of people's labels that their rater gave before, and then changed elsewhere."""
        said = [*_SLOT, "label", "score", "reason"]
        earlier = self._frame([raters.c.kind == "person"], reasons=True, among=ratings.c.superseded)
        again = given.join(earlier, on=said, how="semi", nulls_equal=True)
        own = self._db.rows(sa.select(occasions.c.key).filter_by(purpose="add", topic=source))
        now = self.frame(kind="person", outputs_in=set(again["output"]))
        now = now.filter(~pl.col("occasion").is_in([key for (key,) in own]))
        again = again.join(now, on=_SLOT, how="semi")
        return again.join(now, on=said, how="anti", nulls_equal=True)

    def frame(
        self,
        *,
        kind: RaterKind | None = None,
        rater: int | None = None,
        runs: Collection[Run] | None = None,
        outputs_in: Collection[int] | None = None,
        occasion: int | None = None,
        purposes: Collection[str] | None = None,
        reasons: bool = True,
    ) -> pl.DataFrame:
        """The current ratings that match every filter given, as `RATINGS`."""
        where: list[sa.ColumnElement[bool]] = []
        if kind is not None:
            where.append(ratings.c.rater.in_(sa.select(raters.c.key).filter_by(kind=kind)))
        if rater is not None:
            where.append(ratings.c.rater == rater)
        if runs is not None:
            held = sa.select(outputs.c.key).where(outputs.c.run.in_([run.key for run in runs]))
            where.append(ratings.c.output.in_(held))
        if occasion is not None:
            where.append(ratings.c.occasion == occasion)
        if purposes is not None:
            meant = sa.select(occasions.c.key).where(occasions.c.purpose.in_(purposes))
            where.append(ratings.c.occasion.in_(meant))
        if outputs_in is None:
            return self._frame(where, reasons)
        parts = [self._frame([*where, ratings.c.output.in_(p)], reasons) for p in pages(outputs_in)]
        return pl.concat([pl.DataFrame(schema=RATINGS), *parts])

    def filled(self, occasion: int, rater: int) -> set[Slot]:
        """The slots that this rater has answered on this occasion."""
        query = sa.select(*ratings.c["output", "step", "presentation", "repeat"]).where(
            ratings.c.occasion == occasion, ratings.c.rater == rater, _current
        )
        return {(o, step, shown, repeat) for o, step, shown, repeat in self._db.rows(query)}

    def runs_rated_by(
        self, kind: RaterKind, since: Mapping[str, datetime] | None = None
    ) -> set[int]:
        """The keys of the runs that it rated, or only under these criteria `since` these times."""
        by_kind = ratings.c.rater.in_(sa.select(raters.c.key).filter_by(kind=kind))
        query = sa.select(outputs.c.run).join_from(ratings, outputs).where(by_kind, _current)
        if since is not None:
            newer = (
                (ratings.c.criterion == c) & (ratings.c.created >= t) for c, t in since.items()
            )
            query = query.where(sa.or_(sa.false(), *newer))
        return {run for (run,) in self._db.rows(query.distinct())}

    def served(self, rater: int, occasions_in: Collection[int]) -> list[Served]:
        """The models that answered for a rater on these occasions, the most frequent first."""
        by = ratings.c["served_model", "fingerprint"]
        query = (
            sa.select(*by, sa.func.count())
            .where(ratings.c.rater == rater, ratings.c.occasion.in_(occasions_in))
            .where(ratings.c.served_model.is_not(None), _current)
            .group_by(*by)
            .order_by(sa.func.count().desc())
        )
        return [Served(*row) for row in self._db.rows(query)]

    def mean_tokens(self, rater: int) -> tuple[float, float] | None:
        """The tokens in and out of this rater's average call. None if none were counted."""
        means = map(sa.func.avg, ratings.c["input_tokens", "output_tokens"])
        query = sa.select(*means).where(ratings.c.rater == rater, ratings.c.input_tokens > 0)
        [(read, wrote)] = self._db.rows(query)
        return None if read is None else (float(read), float(wrote))

    def occasion_before(self, occasion: int, rater: int) -> int | None:
        """The last one before it on which a model answered for this rater."""
        query = sa.select(sa.func.max(ratings.c.occasion)).where(
            ratings.c.rater == rater,
            ratings.c.occasion < occasion,
            ratings.c.served_model.is_not(None),
        )
        found: int | None = self._db.rows(query)[0][0]
        return found

    def withdraw(self, where: Mapping[str, Collection[Any]]) -> None:
        """Supersede the ratings whose columns have these values, which frees their slots."""
        tests = [ratings.c[column].in_(values) for column, values in where.items()]
        with self._db.write() as connection:
            connection.execute(ratings.update().where(_current, *tests).values(superseded=True))

    def withdraw_labels(self, rater: str, labels: pl.DataFrame) -> None:
        """Supersede those of a person's labels that say the same as one of `labels`."""
        own = [raters.c.kind == "person", raters.c.name == rater]
        said = ["criterion", "output", "step", "ruling", "label"]
        held = self._frame(own, reasons=False, keyed=True)
        self._supersede_keys(held.join(labels, on=said, how="semi")["key"])

    def _supersede_keys(self, keys: Iterable[int]) -> None:
        for page in pages(keys):
            self.withdraw({"key": page})

    def _frame(
        self,
        where: Sequence[sa.ColumnElement[bool]],
        reasons: bool,
        keyed: bool = False,
        among: sa.ColumnElement[bool] = _current,
    ) -> pl.DataFrame:
        special = {"rater": raters.c.name, "reason": ratings.c.reason if reasons else sa.null()}
        names = [*RATINGS, "key"]
        columns = [special[name] if name in special else ratings.c[name] for name in names]
        query = sa.select(*columns).join_from(ratings, raters).where(among, *where)
        types = {**RATINGS, "reason": pl.Binary, "key": pl.Int64}
        frame = self._db.frame(query, types).sort("key")
        opened = pl.Series("reason", map(self._db.unseal, frame["reason"].to_list()), pl.String)
        return frame.with_columns(opened).select(names if keyed else list(RATINGS))
