"""Who may see a page: every request is identified and checked here before a page answers it."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Literal
from urllib.parse import quote, unquote, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from kijun.errors import KijunError
from kijun.features.upkeep.tokens import LONGEST_NAME, checked_name
from kijun.i18n import in_language, tr
from kijun.store.tokens import Role
from kijun.web.site import Site
from kijun.web.visit import Visit, redirect

Page = Callable[[Visit], Response]
Audience = Role | Literal["anyone"]  # who may open a page, besides an admin

_log = logging.getLogger(__name__)
_NAME = "kijun_name"  # of whoever uses the owner's link in this browser
_KEPT_SECONDS = 90 * 24 * 3600


def guarded(site: Site, page: Page, needs: Audience) -> Callable[[Request], Awaitable[Response]]:
    """The endpoint that serves `page` to whoever has the role `needs`."""

    async def endpoint(request: Request) -> Response:
        given = dict(request.query_params)
        if request.method == "POST":
            async with request.form(max_files=0, max_fields=1000) as form:
                given |= {name: str(value) for name, value in form.items()}
        given |= request.path_params
        visit = Visit(request, site, given)
        with in_language(visit.language):  # the worker thread inherits it
            return await run_in_threadpool(_answer, visit, page, needs)

    return endpoint


def welcome(visit: Visit) -> Response:
    """Ask whoever uses the owner's link for their name, since that link carries none."""
    if not visit.site.is_owner(_token(visit)):
        return redirect("/")
    if visit.request.method != "POST":
        return visit.page("welcome.html")
    return _remember(visit, redirect("/"), _NAME, quote(checked_name(visit.note("name"))))


def sign_out(visit: Visit) -> Response:
    """Forget this browser's link and name."""
    response = replace(visit, person="", role=None).page("signed_out.html")
    for name in (_cookie(visit), _NAME):
        response.delete_cookie(name)
    return response


def _answer(visit: Visit, page: Page, needs: Audience) -> Response:
    try:
        visit = _identified(visit)
        response = _admit(visit, page, needs)
    except HTTPException as refusal:
        response = visit.page("error.html", refusal.status_code, lines=[refusal.detail])
    except KijunError as error:
        lines = [error.problem, error.fix] if visit.role else [tr("The store is not answering.")]
        response = visit.page("error.html", 400, lines=lines)
    except Exception:
        _log.exception(
            tr("Kijun crashed on {page}. This is a bug; please report it.", page=page.__name__)
        )
        lines = [tr("This is a bug in Kijun. The terminal that runs it shows where.")]
        response = visit.page("error.html", 500, lines=lines)
    if "lang" in visit.given:
        _remember(visit, response, "kijun_language", visit.language)
    if "theme" in visit.given:
        _remember(visit, response, "kijun_theme", visit.theme)
    return response


def _identified(visit: Visit) -> Visit:
    token = _token(visit)
    if visit.site.is_owner(token):
        typed = unquote(visit.request.cookies.get(_NAME, ""))
        return replace(visit, person=typed if typed.isprintable() else "", role="admin")
    if holder := visit.site.holder(token):
        return replace(visit, person=holder.person, role=holder.role)
    raise HTTPException(
        401,
        tr("Open the link that you were given. If it has stopped working, ask for a new one."),
    )


def _admit(visit: Visit, page: Page, needs: Audience) -> Response:
    if visit.request.method == "POST" and not _same_origin(visit):
        raise HTTPException(403, tr("This form came from another site, so it was refused."))
    if "token" in visit.request.query_params:  # move it out of the address bar and the history
        return _remember(visit, RedirectResponse(visit.here(), 303), _cookie(visit), _token(visit))
    if not visit.person and page is not welcome:
        return redirect("/welcome")
    # A browser's tabs share their cookies, so another tab may have changed the person.
    if (opened_by := visit.given.get("opened_by", visit.person)) != visit.person:
        raise HTTPException(
            409,
            tr(
                "Nothing was stored: that page was opened by {before}, and this browser now "
                "works as {now}. Open the page again.",
                before=opened_by[:LONGEST_NAME],
                now=visit.person,
            ),
        )
    if needs != "anyone" and visit.role not in (needs, "admin"):
        raise HTTPException(403, tr("Your role does not allow this. Ask an admin."))
    return page(visit)


def _same_origin(visit: Visit) -> bool:
    """Cookies alone cannot tell: to a browser, every port of this machine is the same site."""
    headers = visit.request.headers
    own = (visit.site.url, f"http://{headers['host']}")
    same = headers.get("sec-fetch-site", "same-origin") == "same-origin"
    return same and headers.get("origin", visit.site.url) in own


def _token(visit: Visit) -> str:
    request = visit.request
    return request.query_params.get("token", request.cookies.get(_cookie(visit), ""))


def _cookie(visit: Visit) -> str:
    """Named by port, so that two servers on one machine do not sign each other's users out."""
    return f"kijun_token_{urlsplit(visit.site.url).port or ''}"


def _remember(visit: Visit, response: Response, name: str, value: str) -> Response:
    secure = visit.site.url.startswith("https:")
    response.set_cookie(name, value, _KEPT_SECONDS, secure=secure, httponly=True, samesite="lax")
    return response
