"""One request by one person to a running server: who they are, what they sent, and the page."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from markupsafe import Markup
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from kijun.features.labelling.labelling import Labelling
from kijun.i18n import LANGUAGES, Language, tr, trc, trn
from kijun.render import html
from kijun.render.writing import one_line, visible
from kijun.store.tokens import Role
from kijun.web import terms
from kijun.web.site import Site
from kijun.web.texts import pretty

LONGEST_NOTE = 4000
PAGE_ROWS = 50
_LARGEST_KEY = 2**31 - 1


def url(path: str, /, **query: Any) -> str:
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return f"{path}?{given}" if given else path


def link(text: str, path: str, **query: Any) -> Markup:
    return Markup('<a href="{}">{}</a>').format(url(path, **query), one_line(text))


def redirect(path: str, **query: Any) -> Response:
    return RedirectResponse(url(path, **query), 303)


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("kijun.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {"visible": visible, "sentence": html.sentence, "pretty": pretty}
_templates.globals |= {"tr": tr, "trn": trn, "trc": trc, "terms": terms, "LANGUAGES": LANGUAGES}
_templates.globals |= {"url": url, "html": html}
_templates.globals |= {"LONGEST_NOTE": LONGEST_NOTE, "PAGE_ROWS": PAGE_ROWS}


@dataclass(frozen=True)
class Visit:
    """One request. `role` is None for someone who has shown no valid token."""

    request: Request
    site: Site
    given: Mapping[str, str]  # the path's, the query's and the form's values
    person: str = ""
    role: Role | None = None

    @cached_property
    def labelling(self) -> Labelling:
        return self.site.labelling()

    @cached_property
    def language(self) -> Language:
        """The language in the address, or else the one last chosen, or else the browser's."""
        preferred = self.request.headers.get("accept-language", "")[:2].lower()
        wishes = (self.given.get("lang"), self.request.cookies.get("kijun_language"), preferred)
        return next((code for wish in wishes for code in LANGUAGES if code == wish), "en")

    @property
    def reads_all(self) -> bool:
        """Whether nothing is hidden from this person. A rater is kept blind."""
        return self.role in ("viewer", "admin")

    @property
    def theme(self) -> str:
        """Empty where the system's own setting decides."""
        wish = self.given.get("theme") or self.request.cookies.get("kijun_theme")
        return wish if wish in ("light", "dark") else ""

    @property
    def rows(self) -> slice:
        """Which rows of a long list this page shows."""
        start = max(self.number("page") - 1, 0) * PAGE_ROWS
        return slice(start, start + PAGE_ROWS)

    def one_of(self, name: str, allowed: Collection[str], default: str | None = None) -> str:
        value = self.given.get(name, default)
        if value is None or value not in allowed:
            raise self.missing()
        return value

    def number(self, name: str, default: int = 0) -> int:
        typed = self.given.get(name) or str(default)
        if not (typed.isdecimal() and len(typed) <= 10 and int(typed) <= _LARGEST_KEY):
            raise self.missing()
        return int(typed)

    def note(self, name: str, required: bool = False) -> str:
        text = self.given.get(name, "").replace("\r\n", "\n").strip()
        if len(text) > LONGEST_NOTE:
            raise HTTPException(400, tr("A note holds at most {n:,} characters.", n=LONGEST_NOTE))
        if required and not text:
            raise HTTPException(400, tr("Go back and give a reason. Nothing was stored."))
        return text

    def missing(self) -> HTTPException:
        return HTTPException(404, tr("There is no such page, or what it showed is gone."))

    def here(self, **changes: Any) -> str:
        """This page's address, with some of its query changed."""
        query = {k: v for k, v in self.request.query_params.items() if k != "token"}
        path = quote(self.request.scope["path"].lstrip("/"))  # a second slash would name a host
        return url(f"/{path}", **query | changes)

    def page(self, template: str, status: int = 200, /, **content: Any) -> Response:
        return HTMLResponse(_templates.get_template(template).render(content, visit=self), status)
