"""Forward-only migrations. A new store is created from `schema` and needs none of them."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory

from kijun.errors import KijunError
from kijun.store.database import Database


def upgrade(database: Database) -> None:
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if (found := database.stored_format()) not in known:
        raise KijunError(
            f"The store at {database.name} has format {found}, which this Kijun does not know.",
            "Upgrade Kijun.",
        )
    with database.write() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
