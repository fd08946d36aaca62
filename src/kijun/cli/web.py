"""The web app, and who may use it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from kijun.cli.options import in_project, reports

if TYPE_CHECKING:
    from kijun.engine.workspace import Workspace
    from kijun.render.report import Report
    from kijun.store.tokens import Role

PORT = 8765


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=PORT,
    show_default=True,
    help="The port to listen on; 0 takes a free one.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--url", help="The address that people type, where it is not HOST and PORT.")
@click.option(
    "--bundle",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Review the evidence that `kijun gate --bundle` saved. Needs no project.",
)
def serve(port: int, host: str, url: str | None, bundle: Path | None) -> None:
    """Label, settle, review and see dashboards in a browser."""
    from kijun.web.server import serve

    serve(host, port, url, bundle, announce=click.echo)


@click.group()
def token() -> None:
    """Give people their own links to the web app."""


@token.command("add")
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["rater", "admin"]),
    default="rater",
    show_default=True,
    help="A rater labels. An admin also rules, reviews releases and sees everything.",
)
@click.option(
    "--url", default=f"http://127.0.0.1:{PORT}", show_default=True, help="Where the app is served."
)
@reports()
@in_project
def add(workspace: Workspace, name: str, role: Role, url: str) -> Report:
    """Print a link for NAME. It replaces any that they had."""
    from kijun.verbs.tokens import add_token

    return add_token(workspace, name, role, url)


@token.command("list")
@reports()
@in_project
def list_(workspace: Workspace) -> Report:
    """Show who has a token."""
    from kijun.verbs.tokens import list_tokens

    return list_tokens(workspace)


@token.command()
@click.argument("name")
@reports()
@in_project
def revoke(workspace: Workspace, name: str) -> Report:
    """End NAME's access at once. Their labels stay."""
    from kijun.verbs.tokens import revoke_token

    return revoke_token(workspace, name)


COMMANDS: list[click.Command] = [serve, token]
