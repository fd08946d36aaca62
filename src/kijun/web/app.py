"""The app's routes, who may use each, and starting the server."""

import mimetypes
import socket
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.gate.release import read_bundle
from kijun.files.lock import REVIEWS
from kijun.files.project import nearest_root
from kijun.i18n import tr
from kijun.render.html import stylesheet
from kijun.web.access import Audience, Page, guarded, sign_out, welcome
from kijun.web.pages import (
    home,
    judges,
    labelling,
    people,
    production,
    rank,
    releases,
    results,
    runs,
    settling,
)
from kijun.web.visit import Site, Visit

_LARGEST_FORM = 100_000  # bytes
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
# Windows' registry can call a script plain text, which a browser then refuses to run.
_STATIC_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}

Routes = list[tuple[str, str, Audience, Page]]
ALWAYS: Routes = [
    ("GET", "/", "anyone", home.home),
    ("GET", "/welcome", "anyone", welcome),
    ("POST", "/welcome", "anyone", welcome),
    ("POST", "/sign-out", "anyone", sign_out),
    ("GET", "/releases/{release}", "viewer", releases.release_page),
    ("POST", "/releases/{release}", "admin", releases.approve),
    ("GET", "/releases/{release}/{case}", "viewer", releases.case_page),
    ("POST", "/releases/{release}/{case}", "admin", releases.rule),
]
IN_PROJECT: Routes = [
    ("GET", "/label", "rater", labelling.choose),
    ("POST", "/label", "admin", labelling.point),
    ("GET", "/label/next", "rater", labelling.ask),
    ("POST", "/label/next", "rater", labelling.answer),
    ("GET", "/label/progress", "rater", labelling.progress),
    ("GET", "/settle", "anyone", settling.disputes),
    ("GET", "/outputs/{output}", "anyone", runs.output_page),
    ("POST", "/outputs/{output}", "admin", settling.rule),
    ("GET", "/judges", "viewer", judges.judges_page),
    ("GET", "/judge", "viewer", judges.judge_page),
    ("GET", "/releases", "viewer", releases.releases_page),
    ("GET", "/production", "viewer", production.periods),
    ("GET", "/runs", "viewer", runs.runs_page),
    ("GET", "/runs/{run}", "viewer", results.run_page),
    ("GET", "/runs/{run}/results.{format}", "viewer", results.download),
    ("GET", "/rank", "viewer", rank.rank_page),
    ("GET", "/people", "admin", people.people_page),
    ("POST", "/people", "admin", people.change),
]


def create_app(site: Site) -> Starlette:
    """The ASGI app: the pages, each behind its access check, and the static files."""
    for ending, kind in _STATIC_TYPES.items():
        mimetypes.add_type(kind, ending)
    table = ALWAYS + IN_PROJECT if site.has_project else ALWAYS
    pages = [Route(path, guarded(site, page, role), methods=[m]) for m, path, role, page in table]
    style = Response(stylesheet(), media_type="text/css")
    name = urlsplit(site.url).hostname or ""
    # Any other name could be an attacker's, pointed at this machine (DNS rebinding).
    hosts = [f"[{name}]" if ":" in name else name, "localhost", "127.0.0.1", "[::1]"]
    return Starlette(
        routes=[
            *pages,
            Route("/static/report.css", style),
            Mount("/static", StaticFiles(packages=[("kijun.web", "static")])),
            Route("/{rest:path}", guarded(site, _no_such_page, "anyone"), methods=["GET", "POST"]),
        ],
        middleware=[
            Middleware(_with_headers),
            Middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False),
        ],
        max_body_size=_LARGEST_FORM,
    )


def _no_such_page(visit: Visit) -> Response:
    raise visit.missing()


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(raw=list(message["headers"]))
                headers.update(_HEADERS)
                static = scope["path"].startswith("/static/")
                headers["Cache-Control"] = "max-age=600" if static else "no-store"
                message = {**message, "headers": headers.raw}
            await send(message)

        await app(scope, receive, sending)

    return wrapped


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
