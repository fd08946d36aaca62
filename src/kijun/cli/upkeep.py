"""`serve`, `token`, `db` and `schema`: running and looking after a project."""

from __future__ import annotations

from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kijun.cli.language import Command, Group
from kijun.cli.options import in_project, reports
from kijun.i18n import tr_later

if TYPE_CHECKING:
    from kijun.core.workspace import Workspace
    from kijun.render.report import Report
    from kijun.store.tokens import Role

PORT = 8765


@click.command(cls=Command, help=tr_later("Label, settle, review and see dashboards in a browser."))
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=PORT,
    show_default=True,
    help=tr_later("The port to listen on; 0 takes a free one."),
)
@click.option(
    "--host", default="127.0.0.1", show_default=True, help=tr_later("The address to listen on.")
)
@click.option(
    "--url", help=tr_later("The address that people type, where it is not HOST and PORT.")
)
@click.option(
    "--bundle",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help=tr_later("Review the evidence that `kijun gate --bundle` saved. Needs no project."),
)
def serve(port: int, host: str, url: str | None, bundle: Path | None) -> None:
    from kijun.web.server import serve

    serve(host, port, url, bundle, announce=click.echo)


@click.group(cls=Group, help=tr_later("Give people their own links to the web app."))
def token() -> None:
    pass


@token.command("add", help=tr_later("Print a link for NAME. It replaces any that they had."))
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["rater", "viewer", "admin"]),
    default="rater",
    show_default=True,
    help=tr_later(
        "A rater labels. A viewer reads everything and changes nothing. "
        "An admin does all, and rules."
    ),
)
@click.option(
    "--url",
    default=f"http://127.0.0.1:{PORT}",
    show_default=True,
    help=tr_later("Where the app is served."),
)
@reports()
@in_project
def add(workspace: Workspace, name: str, role: Role, url: str) -> Report:
    from kijun.features.upkeep.tokens import add_token

    return add_token(workspace, name, role, url)


@token.command("list", help=tr_later("Show who has a token."))
@reports()
@in_project
def list_(workspace: Workspace) -> Report:
    from kijun.features.upkeep.tokens import list_tokens

    return list_tokens(workspace)


@token.command(help=tr_later("End NAME's access at once. Their labels stay."))
@click.argument("name")
@reports()
@in_project
def revoke(workspace: Workspace, name: str) -> Report:
    from kijun.features.upkeep.tokens import revoke_token

    return revoke_token(workspace, name)


@click.group(cls=Group, help=tr_later("Verify, migrate, purge, export or import the store."))
def db() -> None:
    pass


@db.command(help=tr_later("Read the whole store, and exit 1 if any of it is damaged."))
@reports()
@in_project
def verify(workspace: Workspace) -> Report:
    from kijun.features.upkeep.db import db_verify

    return db_verify(workspace)


@db.command(help=tr_later("Update the store's format, and encrypt it if KIJUN_KEY is newly set."))
@reports()
@in_project
def migrate(workspace: Workspace) -> Report:
    from kijun.features.upkeep.db import db_migrate

    return db_migrate(workspace)


@db.command(
    help=tr_later(
        "Remove text for good. Counts and verdicts stay.\n\n"
        "With no option, it removes the production text that is past `retention_days`."
    )
)
@click.option(
    "--case", metavar="ID", help=tr_later("Purge this case, from every run or from --run.")
)
@click.option("--run", metavar="NAME", help=tr_later("Purge this run."))
@click.option("--dry-run", is_flag=True, help=tr_later("Count what would go; remove nothing."))
@reports()
@in_project
def purge(workspace: Workspace, case: str | None, run: str | None, dry_run: bool) -> Report:
    from kijun.features.upkeep.db import db_purge

    return db_purge(workspace, case, run, dry_run)


@db.command(help=tr_later("Write the whole store to FILE, gzipped if it ends in .gz."))
@click.argument("file", type=click.Path(dir_okay=False))
@reports()
@in_project
def export(workspace: Workspace, file: str) -> Report:
    from kijun.features.upkeep.db import db_export

    return db_export(workspace, file)


@db.command("import", help=tr_later("Fill an empty store from a FILE that `db export` wrote."))
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@reports()
@in_project
def import_(workspace: Workspace, file: str) -> Report:
    from kijun.features.upkeep.db import db_import

    return db_import(workspace, file)


@click.command(
    cls=Command, help=tr_later("Print the JSON Schema of kijun.toml, which describes every key.")
)
def schema() -> None:
    click.echo((files("kijun") / "kijun.schema.json").read_text("utf-8"), nl=False)
