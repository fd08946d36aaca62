"""Who has a link of their own, and how much each person has labelled."""

from typing import cast, get_args

from starlette.responses import Response

from kijun.features.upkeep.tokens import Issued, add_token, checked_name, list_tokens, revoke_token
from kijun.store.tokens import Role
from kijun.web.visit import Visit, redirect


def people_page(visit: Visit, issued: Issued | None = None) -> Response:
    labelling = visit.labelling
    counts = dict(labelling.cache.labels["rater"].value_counts().iter_rows())
    people = list_tokens(labelling.workspace).people
    names = [*people, *sorted(counts.keys() - people.keys())]
    return visit.page(
        "people.html",
        names=names,
        people=people,
        counts=counts,
        issued=issued,
        roles=get_args(Role),
    )


def change(visit: Visit) -> Response:
    """Make, replace or revoke a link. One that works is ended only after a second question."""
    workspace, revoking = visit.labelling.workspace, "revoke" in visit.given
    name = checked_name(visit.note("revoke" if revoking else "name"))
    role = None if revoking else cast(Role, visit.one_of("role", get_args(Role)))
    access = list_tokens(workspace).people.get(name)
    # The answer names the link that it ends, so a reloaded form cannot end the next one.
    if access and not access.revoked and visit.given.get("ends") != access.created.isoformat():
        return visit.page("end_link.html", name=name, role=role, ends=access.created.isoformat())
    if role is None:
        revoke_token(workspace, name)
        return redirect("/people")
    return people_page(visit, add_token(workspace, name, role, visit.site.url))
