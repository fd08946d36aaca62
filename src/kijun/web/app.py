"""The routes, and who may use each."""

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
from kijun.store.tokens import Role
from kijun.web.access import Page, guarded, welcome
from kijun.web.pages import (
    home,
    judges,
    labelling,
    outputs,
    people,
    production,
    releases,
    reviewing,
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

Routes = list[tuple[str, str, Role, Page]]
ALWAYS: Routes = [
    ("GET", "/", "rater", home.home),
    ("GET", "/welcome", "rater", welcome),
    ("POST", "/welcome", "rater", welcome),
    ("GET", "/releases/{release}", "admin", releases.one),
    ("POST", "/releases/{release}", "admin", releases.approve),
    ("GET", "/releases/{release}/{case}", "admin", reviewing.case),
    ("POST", "/releases/{release}/{case}", "admin", reviewing.rule),
]
IN_PROJECT: Routes = [
    ("GET", "/label", "rater", labelling.choose),
    ("GET", "/label/next", "rater", labelling.ask),
    ("POST", "/label/next", "rater", labelling.answer),
    ("GET", "/label/progress", "rater", labelling.progress),
    ("GET", "/settle", "rater", settling.disputes),
    ("GET", "/outputs/{output}", "rater", outputs.one),
    ("POST", "/outputs/{output}", "admin", settling.rule),
    ("GET", "/judges", "admin", judges.every),
    ("GET", "/judge", "admin", judges.one),
    ("GET", "/releases", "admin", releases.every),
    ("GET", "/production", "admin", production.periods),
    ("GET", "/runs", "admin", runs.every),
    ("GET", "/runs/{run}", "admin", runs.one),
    ("GET", "/people", "admin", people.every),
    ("POST", "/people", "admin", people.change),
]


def create_app(site: Site) -> Starlette:
    table = ALWAYS + IN_PROJECT * site.has_project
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
            Route("/{rest:path}", guarded(site, _no_such_page, "rater"), methods=["GET", "POST"]),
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
