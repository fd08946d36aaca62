"""The app's routes, and who may use each."""

import mimetypes
from urllib.parse import urlsplit

from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kijun.render.html import stylesheet
from kijun.web.access import Audience, Page, guarded, sign_out, welcome
from kijun.web.pages import (
    cases,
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
from kijun.web.site import Site
from kijun.web.visit import Visit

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
    ("GET", "/releases/{release}/{case}", "viewer", cases.case_page),
    ("POST", "/releases/{release}/{case}", "admin", cases.rule),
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
