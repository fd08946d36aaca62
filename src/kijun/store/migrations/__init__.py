"""Forward-only migrations. A new store is created from `schema` and needs none of them.

Each module in `versions` has `upgrade`, which Alembic runs on a database, and `upgrade_rows`, the
part of it that changes rows. An older export is loaded into today's tables and needs only that.
"""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.script import Script, ScriptDirectory

from kijun.errors import KijunError
from kijun.i18n import tr


def upgrade(connection: sa.Connection, found: str | None, source: str) -> None:
    """Migrate the database named `source` from the format `found` to the newest."""
    revisions_after(found, source)  # refuses an unknown format
    config = _config()
    config.attributes["connection"] = connection
    command.upgrade(config, "head")


def revisions_after(found: str | None, source: str) -> list[Script]:
    """The migrations that `source`, whose format is `found`, still needs. Oldest first."""
    scripts = list(ScriptDirectory.from_config(_config()).walk_revisions())[::-1]
    known = [script.revision for script in scripts]
    if found not in known:
        raise KijunError(
            tr(
                "{source} has format {found}, which this Kijun does not know.",
                source=source,
                found=found,
            ),
            tr("Upgrade Kijun."),
        )
    return scripts[known.index(found) + 1 :]


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config
