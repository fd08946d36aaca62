"""Forward-only migrations. A new store is created from `schema` and needs none of them."""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory

from kijun.errors import KijunError


def upgrade(connection: sa.Connection, found: str | None, store: str) -> None:
    """Migrate the store named `store` from the format `found` to the newest."""
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if found not in known:
        raise KijunError(
            f"The store at {store} has format {found}, which this Kijun does not know.",
            "Upgrade Kijun.",
        )
    config.attributes["connection"] = connection
    command.upgrade(config, "head")
