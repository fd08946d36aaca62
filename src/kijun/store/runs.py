"""Runs and their outputs, and the outputs of a run that is still being generated."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import fields, replace
from itertools import islice
from typing import Any, TypeVar

import sqlalchemy as sa

from kijun.errors import KijunError
from kijun.i18n import sentences, tr
from kijun.lazy import pl
from kijun.privacy.vault import Vault
from kijun.records import json_text
from kijun.records.base import canonical, digest, short
from kijun.records.outputs import NAMED_BY_USER, SLICE, Output, Run, as_text
from kijun.records.ratings import OUTPUTS
from kijun.store.database import Database
from kijun.store.schema import documents, outputs, runs, texts

T = TypeVar("T")
PAGE = 250
_RUN_FIELDS = [field.name for field in fields(Run)]
_DRAFT_FORMAT = 1
_PAGE_OF_TEXTS = (
    sa.select(outputs.c.key, outputs.c.id, outputs.c.case_id, texts.c.body)
    .join_from(outputs, texts)
    .where(texts.c.body.is_not(None))
    .order_by(outputs.c.key)
    .limit(PAGE)
)


def pages(items: Iterable[T], size: int = PAGE) -> Iterator[list[T]]:
    """`items` in lists of `size`."""
    rest = iter(items)
    while page := list(islice(rest, size)):
        yield page


def output_digest(fields: dict[str, Any], slices: dict[str, str], vault: Vault) -> str:
    # A number is text in a CSV file, and the same rows must be the same run in any format.
    numbers = {name: as_text(v) for name, v in fields.items() if isinstance(v, (int, float))}
    return vault.blind(digest([fields | numbers, slices]))


def run_term(id: str, case_id: str, output_digest: str) -> int:
    """An output's share of its run's digest. A sum does not depend on the order of the rows."""
    return _number([id, case_id, output_digest])


def run_digest(terms: int) -> str:
    return digest(str(terms))


def case_term(case_id: str, fields: dict[str, Any]) -> int:
    """A case's share of its data set's version."""
    return _number([case_id, fields.get("input")])


def cases_version(terms: set[int], vault: Vault) -> str:
    """The default `dataset_version`: a digest of the cases' ids and inputs."""
    return short(vault.blind(digest(str(sum(terms)))))


class _AlreadyStored(Exception):
    """Rolls back a copy of a run that the store turns out to hold."""


class Runs:
    def __init__(self, database: Database, slice_columns: Sequence[str]) -> None:
        self._db = database
        self._slice_columns = list(slice_columns)

    def add(self, run: Run, rows: Iterable[Output]) -> tuple[Run, bool]:
        """Store a run whole or not at all, and say whether it was new.

        Kijun's own copies of files are named after their content, so each is stored once.
        """
        try:
            with self._db.write() as connection, connection.begin_nested():
                stored = self._insert(connection, run, rows)
                if existing := self.find(stored.name):
                    if run.role in NAMED_BY_USER:
                        _require_same(existing, stored, given=run)
                    raise _AlreadyStored
                values = {name: getattr(stored, name) for name in _RUN_FIELDS if name != "created"}
                connection.execute(runs.update().where(runs.c.key == stored.key).values(values))
        except _AlreadyStored:
            return self.get(stored.name), False
        return self.get(stored.name), True

    def find(self, name: str) -> Run | None:
        return next(iter(self._select(runs.c.name == name)), None)

    def get(self, name: str) -> Run:
        """The run of that name, or else the newest copy of a file of that name."""
        if run := self.find(name) or {run.title: run for run in self.all()}.get(name):
            return run
        raise self.unknown(name)

    def unknown(self, name: str) -> KijunError:
        """The error for a name that no run has."""
        known = ", ".join(run.name for run in self.all("added")[-10:])
        return KijunError(
            sentences(
                tr("There is no run named {name!r}.", name=name),
                tr("The store holds: {runs}.", runs=known) if known else None,
            ),
            tr("Store it with `kijun add outputs FILE --run {name}`.", name=name),
        )

    def all(self, *roles: str) -> list[Run]:
        return self._select(runs.c.role.in_(roles) if roles else sa.true())

    def outputs(self, run: Run) -> Iterator[Output]:
        """A run's outputs in order, a page at a time. Purged ones are left out."""
        last = 0
        while page := self._load((outputs.c.run == run.key) & (outputs.c.key > last)):
            yield from page
            last = page[-1].key

    def output_key(self, run: Run, id: str) -> int | None:
        found = self._db.rows(sa.select(outputs.c.key).filter_by(run=run.key, id=id))
        return int(found[0].key) if found else None

    def fetch(self, keys: Iterable[int]) -> Iterator[Output]:
        """The outputs with these keys, in order. Purged ones are left out."""
        for page in pages(sorted(set(keys))):
            yield from self._load(outputs.c.key.in_(page))

    def frame(self, of: Collection[Run]) -> pl.DataFrame:
        """The outputs of these runs without their texts: `OUTPUTS`, and a column for each slice."""
        for run in of:
            self._reslice(run)
        described = outputs.c["id", "case_id", "system", "trial", "length", "digest", "slices"]
        query = (
            sa.select(outputs.c.key, runs.c.name, *described)
            .join_from(outputs, runs)
            .where(outputs.c.run.in_([run.key for run in of]))
        )
        frame = self._db.frame(query, {**OUTPUTS, "slices": pl.String}).sort("output")
        names = sorted(
            {name for text in frame["slices"].unique() for name in json_text.loads(text)}
        )
        if not names:
            return frame.drop("slices")
        slices = pl.col("slices").str.json_decode(pl.Struct(dict.fromkeys(names, pl.String)))
        renamed = slices.struct.rename_fields([SLICE + name for name in names])
        return frame.with_columns(renamed).unnest("slices")

    def _insert(self, connection: sa.Connection, run: Run, rows: Iterable[Output]) -> Run:
        """Write the outputs under a run that has no name yet, since the name may depend on them."""
        unnamed = runs.insert().values(
            name="",
            role=run.role,
            digest="",
            size=0,
            columns=[],
            sliced_by=self._slice_columns,
            settings={},
            sampling={},
        )
        key = connection.execute(unnamed.returning(runs.c.key)).scalar_one()
        content, cases, size = 0, set[int](), 0
        columns = {"id", "case_id"}
        for page in pages(rows):
            bodies = [canonical([output.fields, output.slices]) for output in page]
            described = [self._describe(key, output) for output in page]
            connection.execute(outputs.insert(), described)
            newest = sa.select(outputs.c.key).where(outputs.c.run == key)
            keys = connection.scalars(newest.order_by(outputs.c.key.desc()).limit(len(page))).all()
            sealed = (self._db.seal(body.decode()) for body in bodies)
            connection.execute(
                texts.insert(),
                [{"output": k, "body": b} for k, b in zip(keys[::-1], sealed, strict=True)],
            )
            for output, row in zip(page, described, strict=True):
                content += run_term(output.id, output.case_id, row["digest"])
                cases.add(case_term(output.case_id, output.fields))
                columns.update(name for name, value in output.fields.items() if value is not None)
                columns.update(output.slices)
            size += len(page)
        whole = run_digest(content)
        return replace(
            run,
            key=key,
            name=run.name if run.role in NAMED_BY_USER else f"{run.name}@{short(whole)}",
            digest=whole,
            size=size,
            columns=tuple(sorted(columns)),
            dataset_version=run.dataset_version or cases_version(cases, self._db.vault),
        )

    def _describe(self, run: int, output: Output) -> dict[str, Any]:
        text, system = output.text, output.fields.get("system")
        return {
            "run": run,
            "id": output.id,
            "case_id": output.case_id,
            "system": None if system is None else str(system),
            "trial": output.trial,
            "length": None if text is None else len(text),
            "digest": output_digest(output.fields, output.slices, self._db.vault),
            "slices": self._slices(output),
        }

    def _slices(self, output: Output) -> str:
        return canonical(output.sliced(self._slice_columns)).decode()

    def _reslice(self, run: Run) -> None:
        """Catch up with plain columns that the config has named as slices since `run` was added."""
        was = self._db.rows(sa.select(runs.c.sliced_by).where(runs.c.key == run.key))[0][0]
        if not (set(was) ^ set(self._slice_columns)) & set(run.columns):
            return
        with self._db.write() as connection:
            update = outputs.update().where(outputs.c.key == sa.bindparam("at"))
            for page in pages(self.outputs(run)):
                connection.execute(update, [{"at": o.key, "slices": self._slices(o)} for o in page])
            this_run = runs.update().where(runs.c.key == run.key)
            connection.execute(this_run.values(sliced_by=self._slice_columns))

    def _select(self, where: sa.ColumnElement[bool]) -> list[Run]:
        query = sa.select(*(runs.c[name] for name in _RUN_FIELDS)).where(where).order_by(runs.c.key)
        return [replace(Run(*row), columns=tuple(row.columns)) for row in self._db.rows(query)]

    def _load(self, where: sa.ColumnElement[bool]) -> list[Output]:
        loaded = []
        for key, id, case_id, body in self._db.rows(_PAGE_OF_TEXTS.where(where)):
            given, slices = json_text.loads(self._db.vault.unseal(body), own=True)
            loaded.append(Output(id, case_id, given, slices, key))
        return loaded


def _number(content: Any) -> int:
    return int.from_bytes(hashlib.sha256(canonical(content)).digest())


def _require_same(existing: Run, offered: Run, given: Run) -> None:
    """Refuse a stored run's name for other outputs, or with other versions or settings."""
    name = existing.name
    if existing.digest != offered.digest:
        problem = tr("The run {name!r} already holds other outputs.", name=name)
        if set(existing.columns) != set(offered.columns):
            columns = ", ".join(sorted(existing.columns))
            problem = sentences(
                problem, tr("Its columns differ: it has {columns}.", columns=columns)
            )
    elif given.product_version and given.product_version != existing.product_version:
        problem = tr("The run {name!r} was stored with another product version.", name=name)
    elif given.dataset_version and given.dataset_version != existing.dataset_version:
        problem = tr("The run {name!r} was stored with another dataset version.", name=name)
    elif given.settings and given.settings != existing.settings:
        problem = tr("The run {name!r} was stored with other settings.", name=name)
    else:
        return
    raise KijunError(problem, tr("Runs never change. Store this one under a new name, with --run."))


class Drafts:
    """The outputs of a run that is still being generated.

    `recipe` is a digest of the cases and settings, so that two attempts never mix.
    """

    def __init__(self, database: Database, run: str, recipe: str) -> None:
        self._db = database
        self._place = {"kind": f"draft {_DRAFT_FORMAT} {recipe}", "topic": run}
        self._mine = (documents.c.kind == self._place["kind"]) & (documents.c.topic == run)

    def save(self, outputs: Iterable[Output]) -> None:
        bodies = (self._db.seal(json_text.dumps(output).decode()) for output in outputs)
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
        """Delete the run's drafts, including those of abandoned attempts."""
        of_run = documents.c.kind.startswith("draft ") & (documents.c.topic == self._place["topic"])
        with self._db.write() as connection:
            connection.execute(documents.delete().where(of_run))

    def _load(self, where: sa.ColumnElement[bool]) -> dict[int, Output]:
        query = sa.select(*documents.c["key", "body"]).where(
            self._mine, where, documents.c.body.is_not(None)
        )
        rows = self._db.rows(query.order_by(documents.c.key).limit(PAGE))
        return {
            key: Output(**json_text.loads(self._db.vault.unseal(body), own=True))
            for key, body in rows
        }
