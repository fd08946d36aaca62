"""The tables. A `LargeBinary` column holds users' text, sealed by the vault; null once purged."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    INTEGER,
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)

FORMAT = "2"  # the newest revision under migrations/

metadata = MetaData()

Integer = BigInteger().with_variant(INTEGER, "sqlite")  # 64 bits on both databases


class Moment(TypeDecorator[datetime]):
    """A time in UTC, on databases with and without time zones."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def sealed_columns(table: Table) -> list[str]:
    return [column.name for column in table.c if isinstance(column.type, LargeBinary)]


def _key() -> Column[int]:
    return Column("key", Integer, primary_key=True)


def _required(name: str, *kind: Any, **options: Any) -> Column[Any]:
    return Column(name, *kind, nullable=False, **options)


def _created() -> Column[datetime]:
    return _required("created", Moment, default=lambda: datetime.now(UTC))


version = Table("alembic_version", metadata, Column("version_num", Text, primary_key=True))

# One row where the store is encrypted: the key's salt, and a digest that only that key gives.
encryption = Table("encryption", metadata, _required("salt", Text), _required("proof", Text))

runs = Table(
    "runs",
    metadata,
    _key(),
    _required("name", Text, unique=True),
    _required("role", Text),
    _required("digest", Text),
    _required("size", Integer),
    _required("columns", JSON),
    _required("sliced_by", JSON),  # the plain columns that were copied into its outputs' slices
    Column("product_version", Text),
    Column("dataset_version", Text),
    _required("settings", JSON),
    _required("sampling", JSON),
    _required("purged", Boolean, default=False),  # of all its text
    _created(),
)

outputs = Table(
    "outputs",
    metadata,
    _key(),
    _required("run", ForeignKey("runs.key"), index=True),
    _required("id", Text),
    _required("case_id", Text),
    Column("system", Text),
    Column("trial", Integer),
    Column("length", Integer),
    _required("digest", Text),
    _required("slices", Text),
    UniqueConstraint("run", "id"),
)

# Apart from `outputs`, so that counting and joining never read the texts.
texts = Table(
    "texts",
    metadata,
    Column("output", ForeignKey("outputs.key"), primary_key=True),
    Column("body", LargeBinary),
)

raters = Table(
    "raters",
    metadata,
    _key(),
    _required("name", Text),
    _required("kind", Text),
    _required("digest", Text),  # of a live judge's contract
    _required("code", Text),  # a digest of a function judge's source
    Column("contract", LargeBinary),
    _created(),
    UniqueConstraint("name", "kind", "digest", "code"),
)

occasions = Table(
    "occasions",
    metadata,
    _key(),
    _required("purpose", Text),
    _required("topic", Text),  # what was being rated, so that the same command finds it again
    _required("serial", Integer),
    _required("finished", Boolean, default=False),
    _created(),
    UniqueConstraint("purpose", "topic", "serial"),
)

ratings = Table(
    "ratings",
    metadata,
    _key(),
    _required("occasion", ForeignKey("occasions.key")),
    _required("rater", ForeignKey("raters.key")),
    _required("criterion", Text),
    _required("output", ForeignKey("outputs.key")),
    _required("step", Integer),
    _required("presentation", Text),
    _required("repeat", Integer),
    Column("label", Text),
    Column("score", Double),
    Column("unanswered", Text),
    Column("queue", Text),
    Column("kind", Text),
    _required("ruling", Boolean, default=False),
    _required("superseded", Boolean, default=False),
    Column("served_model", Text),
    Column("request_id", Text),
    Column("fingerprint", Text),
    Column("input_tokens", Integer),
    Column("output_tokens", Integer),
    _created(),
    Column("reason", LargeBinary),
    Column("raw", LargeBinary),
    Index("ratings_by_output", "output"),
    Index("ratings_by_rater", "rater", "output"),
)

# One current rating a slot is what makes a run resumable, and safe beside a second command.
ratings_once = Index(
    "ratings_once",
    *ratings.c["occasion", "rater", "output", "step", "presentation", "repeat", "criterion"],
    unique=True,
    sqlite_where=~ratings.c.superseded,
)

# Outputs that wait for a label, and the way in which they were chosen.
queued = Table(
    "queued",
    metadata,
    Column("output", ForeignKey("outputs.key"), primary_key=True),
    Column("queue", Text, primary_key=True),
    Column("why", Text),
)

# A record of each purge. It names no case, since an id can itself be personal.
purges = Table(
    "purges",
    metadata,
    _key(),
    _required("why", Text),
    _required("outputs", Integer),
    _required("scrubbed", Boolean, default=False),  # the files have been rewritten since
    _created(),
)

# Who may use the web app. Only a token's digest is kept.
tokens = Table(
    "tokens",
    metadata,
    Column("digest", Text, primary_key=True),
    _required("person", Text),
    _required("role", Text),
    _required("revoked", Boolean, default=False),
    _created(),
)

# JSON that is read whole: past reports, and what a command must remember until its next run.
documents = Table(
    "documents",
    metadata,
    _key(),
    _required("kind", Text),
    _required("topic", Text),
    _created(),
    Column("body", LargeBinary),
    Column("attachment", Integer),  # the key of a document that belongs to this one
    Index("documents_by_topic", "kind", "topic"),
)
