"""Everything that the store knows of one output's ratings."""

from typing import Any

import orjson
import sqlalchemy as sa

from kijun.store.database import Database
from kijun.store.schema import occasions, raters, ratings

_KEYS = ("key", "rater", "output", "kind")  # of no use outside the store, or renamed below


def history(database: Database, output: int) -> list[dict[str, Any]]:
    """Oldest first, superseded ratings included."""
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
        | {"contract": orjson.loads(database.vault.unseal(row.contract))}
        for row in database.rows(query)
    ]
