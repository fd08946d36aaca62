"""Who has a link of their own, and how much each person has labelled."""

from typing import cast

from starlette.responses import Response

from kijun.features.upkeep.tokens import Issued, add_token, list_tokens, revoke_token
from kijun.store.tokens import Role
from kijun.web.visit import Visit, redirect


def people_page(visit: Visit, issued: Issued | None = None) -> Response:
    labelling = visit.labelling
    counts = dict(labelling.cache.labels["rater"].value_counts().iter_rows())
    people = list_tokens(labelling.workspace).people
    names = [*people, *sorted(counts.keys() - people.keys())]
    return visit.page("people.html", names=names, people=people, counts=counts, issued=issued)


def change(visit: Visit) -> Response:
    workspace = visit.labelling.workspace
    if "revoke" in visit.given:
        revoke_token(workspace, visit.given["revoke"])
        return redirect("/people")
    role = cast(Role, visit.one_of("role", ("rater", "admin")))
    return people_page(visit, add_token(workspace, visit.note("name"), role, visit.site.url))
