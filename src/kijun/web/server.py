"""Starting the app."""

import socket
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

import uvicorn

from kijun.engine.releases import read_bundle
from kijun.engine.workspace import Workspace
from kijun.errors import KijunError
from kijun.files.project import find_root
from kijun.files.reviews import REVIEWS
from kijun.web.app import create_app
from kijun.web.site import Site


def serve(
    host: str, port: int, url: str | None, bundle: Path | None, announce: Callable[[str], None]
) -> None:
    """Runs until it is interrupted."""
    workspace = Workspace.find() if bundle is None or _in_project() else None
    evidence = read_bundle(bundle) if bundle else None
    with _listen(host, port) as listener:
        site = Site(workspace, _address(listener, host, url), evidence)
        if workspace:
            site.desk().studies(0)  # so that no page has to wait for the first reading
        announce(
            f"Open this link. It lets anyone in as admin, so keep it private:\n\n  {site.link}\n"
        )
        if site.url.startswith("http:") and not ip_address(listener.getsockname()[0]).is_loopback:
            announce("Other machines can reach this, unencrypted. Put an HTTPS proxy in front.")
        if evidence:
            announce(f"Rulings go to {site.root / REVIEWS}.")
        if workspace:
            announce("`kijun token add NAME` makes a link for someone else.")
        announce("Ctrl+C stops the server.")
        # No access log, since the first request carries a token.
        config = uvicorn.Config(create_app(site), log_level="warning", access_log=False, ws="none")
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _in_project() -> bool:
    try:
        return bool(find_root(Path()))
    except KijunError:
        return False


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise KijunError(
            f"Kijun cannot listen on {host}, port {port}: {error.strerror}.",
            "Choose another with --port or --host. `--port 0` takes any free port.",
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each page waits 40 ms
    return listener


def _address(listener: socket.socket, host: str, url: str | None) -> str:
    """Where browsers find the app. Requests for any other name are refused."""
    bound, port = listener.getsockname()[:2]
    fix = "Give the address that people will type, such as --url https://kijun.example.com."
    if url is None and ip_address(bound).is_unspecified:
        raise KijunError(f"--host {host} does not say what this machine is called.", fix)
    if url is None:
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.path in ("", "/"):
            return f"{parts.scheme}://{parts.netloc.lower()}"
    raise KijunError(f"--url {url} is not a scheme and a host, with no path.", fix)
