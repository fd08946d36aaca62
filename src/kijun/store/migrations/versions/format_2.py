"""Format 2: a decision names its bundle."""

import sqlalchemy as sa
from alembic import op

from kijun.store.schema import Integer

revision = "2"
down_revision = "1"

# Format 1 saved a decision's bundle, if it had one, right after it and on the same topic.
# not translated: SQL
_ATTACH_BUNDLES = """
    UPDATE documents SET attachment = (
        SELECT CASE WHEN later.kind = 'bundle' THEN later.key END
        FROM documents AS later
        WHERE later.kind IN ('gate', 'bundle')
            AND later.topic = documents.topic
            AND later.key > documents.key
        ORDER BY later.key
        LIMIT 1
    )
    WHERE kind = 'gate'
"""


def upgrade() -> None:
    op.add_column("documents", sa.Column("attachment", Integer))
    upgrade_rows(op.get_bind())


def upgrade_rows(connection: sa.Connection) -> None:
    connection.execute(sa.text(_ATTACH_BUNDLES))
