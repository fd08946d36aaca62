"""`db` and `schema`: looking after the store and the config."""

from __future__ import annotations

from importlib.resources import files
from typing import TYPE_CHECKING

import click

from kijun.cli.options import in_project, reports

if TYPE_CHECKING:
    from kijun.engine.workspace import Workspace
    from kijun.render.report import Report


@click.group()
def db() -> None:
    """Verify, migrate, purge, export or import the store."""


@db.command()
@reports()
@in_project
def verify(workspace: Workspace) -> Report:
    """Read the whole store, and exit 1 if any of it is damaged."""
    from kijun.verbs.db import db_verify

    return db_verify(workspace)


@db.command()
@reports()
@in_project
def migrate(workspace: Workspace) -> Report:
    """Update the store's format, and encrypt it if KIJUN_KEY is newly set."""
    from kijun.verbs.db import db_migrate

    return db_migrate(workspace)


@db.command()
@click.option("--case", metavar="ID", help="Purge this case, from every run or from --run.")
@click.option("--run", metavar="NAME", help="Purge this run.")
@click.option("--dry-run", is_flag=True, help="Count what would go; remove nothing.")
@reports()
@in_project
def purge(workspace: Workspace, case: str | None, run: str | None, dry_run: bool) -> Report:
    """Remove text for good. Counts and verdicts stay.

    With no option, it removes the production text that is past `retention_days`.
    """
    from kijun.verbs.db import db_purge

    return db_purge(workspace, case, run, dry_run)


@db.command()
@click.argument("file", type=click.Path(dir_okay=False))
@reports()
@in_project
def export(workspace: Workspace, file: str) -> Report:
    """Write the whole store to FILE, gzipped if it ends in .gz."""
    from kijun.verbs.db import db_export

    return db_export(workspace, file)


@db.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@reports()
@in_project
def import_(workspace: Workspace, file: str) -> Report:
    """Fill an empty store from a FILE that `db export` wrote."""
    from kijun.verbs.db import db_import

    return db_import(workspace, file)


@click.command()
def schema() -> None:
    """Print the JSON Schema of kijun.toml, which describes every key."""
    click.echo((files("kijun") / "kijun.schema.json").read_text("utf-8"), nl=False)


COMMANDS: list[click.Command] = [db, schema]
