"""`serve`: listening on an address, and running the app there."""

import socket
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

import uvicorn

from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.gate.bundle import read_bundle
from kijun.files.lock import REVIEWS
from kijun.files.project import nearest_root
from kijun.i18n import tr
from kijun.web.app import create_app
from kijun.web.site import Site


def serve(
    host: str, port: int, url: str | None, bundle: Path | None, announce: Callable[[str], None]
) -> None:
    """Serve the app until it is interrupted. `announce` prints the link and the warnings."""
    public = _public_address(host, url)
    workspace = Workspace.find() if bundle is None or nearest_root(Path()) else None
    evidence = read_bundle(bundle) if bundle else None
    with _listen(host, port) as listener:
        name, port = f"[{host}]" if ":" in host else host.lower(), listener.getsockname()[1]
        site = Site(workspace, public or f"http://{name}:{port}", evidence)
        if workspace:
            site.labelling().summaries(0)  # so that no page has to wait for the first reading
        announce(
            tr("Open this link. It lets anyone in as admin, so keep it private:")
            + f"\n\n  {site.link}\n"
        )
        if site.url.startswith("http:") and not ip_address(listener.getsockname()[0]).is_loopback:
            announce(tr("Other machines can reach this, unencrypted. Put an HTTPS proxy in front."))
        if evidence:
            announce(tr("Rulings go to {path}.", path=site.root / REVIEWS))
        if workspace:
            announce(tr("`kijun token add NAME` makes a link for someone else."))
        announce(tr("Ctrl+C stops the server."))
        # No access log, since the first request carries a token.
        config = uvicorn.Config(create_app(site), log_level="warning", access_log=False, ws="none")
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise KijunError(
            tr(
                "Kijun cannot listen on {host}, port {port}: {reason}.",
                host=host,
                port=port,
                reason=error.strerror,
            ),
            tr("Choose another with --port or --host. `--port 0` takes any free port."),
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each page waits 40 ms
    return listener


def _public_address(host: str, url: str | None) -> str | None:
    """Where browsers find the app, if not at `host`. Requests for any other name are refused."""
    fix = tr("Give the address that people will type, such as --url https://kijun.example.com.")
    if url is None and not host.strip("0.:"):  # every address of the machine
        raise KijunError(
            tr("--host {host} does not say what this machine is called.", host=host), fix
        )
    if url is None:
        return None
    with suppress(ValueError):
        parts = urlsplit(url)
        named = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        if named and parts.path in ("", "/") and not parts.username:
            usual = {"http": ":80", "https": ":443"}[parts.scheme]  # browsers leave it out
            return f"{parts.scheme}://{parts.netloc.lower().removesuffix(usual)}"
    raise KijunError(tr("--url {url} is not a scheme and a host, with no path.", url=url), fix)
