"""The history of the gate, and one decision with its six steps."""

from starlette.responses import Response

from kijun.analysis.sensitivity import rounded
from kijun.engine.people.releases import BUNDLE, Release
from kijun.engine.reviewing import approve_candidate
from kijun.render.blocks import Excerpt, Figure, Next
from kijun.render.drawings import Span, span
from kijun.web.visit import Visit, redirect


def every(visit: Visit) -> Response:
    rows = visit.rows
    found = visit.site.releases.history(slice(rows.start, rows.stop + 1))
    shown = found[: rows.stop - rows.start]
    return visit.page("releases.html", rows=summary(shown), more=len(found) > len(shown))


def summary(releases: list[Release]) -> list[tuple[Release, Figure | None, Span]]:
    """Each with its worst difference under a judge that decides, and the axis that all share."""
    figures = [_worst(release) for release in releases]
    axis = span(filter(None, figures), "points")
    return [(release, figure, axis) for release, figure in zip(releases, figures, strict=True)]


def _worst(release: Release) -> Figure | None:
    changes = [change for change in release.decision.steps[3].judges.values() if change.decides]
    worst = min(changes, key=lambda change: change.difference.low or 0, default=None)
    return Figure(worst.difference, "points", -rounded(worst.margin)) if worst else None


def one(visit: Visit) -> Response:
    release = chosen(visit)
    places = list(enumerate(release.cases, 1))
    waiting = (place for place, case in places if (case.judge, case.case) in release.waiting)
    first = next(waiting, None)
    # While cases wait, the way on is the page's own button.
    ending = [b for b in release.decision.blocks() if isinstance(b, Excerpt | Next) and not first]
    return visit.page("release.html", release=release, cases=places, first=first, ending=ending)


def approve(visit: Visit) -> Response:
    release = chosen(visit)
    if release.evidence is None:
        raise visit.missing()
    approve_candidate(
        visit.site.root,
        release.evidence,
        approved=visit.one_of("decision", ("approve", "reject")) == "approve",
        name=visit.person,
        reason=visit.note("reason", required=True),
    )
    return redirect(f"/releases/{release.key}")


def chosen(visit: Visit) -> Release:
    releases = visit.site.releases
    bundled = visit.given["release"] == BUNDLE
    release = releases.bundled() if bundled else releases.stored(visit.number("release"))
    if release is None:
        raise visit.missing()
    return release
