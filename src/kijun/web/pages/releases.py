"""The history of the gate, and one decision with its steps and its approval."""

from starlette.responses import HTMLResponse, Response

from kijun.core.lock_changes import find_lock, matches_lock
from kijun.features.gate.history import BUNDLE, Release
from kijun.features.gate.review import add_approval, approve_candidate
from kijun.files.lock import remove_review
from kijun.i18n import LANGUAGES, in_language, tr
from kijun.records.base import digest
from kijun.render import html
from kijun.render.blocks import Excerpt, Figure, Next, Text
from kijun.render.drawings import Span, span
from kijun.web.visit import Visit, redirect


def releases_page(visit: Visit) -> Response:
    rows = visit.rows
    found = visit.site.releases.history(slice(rows.start, rows.stop + 1))
    shown = found[: rows.stop - rows.start]
    return visit.page("releases.html", rows=list_rows(visit, shown), more=len(found) > len(shown))


def list_rows(
    visit: Visit, releases: list[Release]
) -> list[tuple[Release, str | None, Figure | None, Span]]:
    """Each with why it no longer holds, its worst difference, and the axis that all share."""
    figures = [release.worst_difference for release in releases]
    axis = span(filter(None, figures), "points")
    return [
        (release, _overtaken(visit, release), figure, axis)
        for release, figure in zip(releases, figures, strict=True)
    ]


def release_page(visit: Visit, refused: str | None = None) -> Response:
    """One decision. `refused` is what this person just chose, in conflict with someone else."""
    release = chosen(visit)
    if "download" in visit.given:
        return _download(visit, release)
    decision, overtaken = release.decision, _overtaken(visit, release)
    reviewable = release.evidence is not None and release.state == "present"
    first = next(iter(release.waiting_places), None) if reviewable else None
    blocks = list(decision.blocks())
    # Where rulings can settle it, the way on is the page's own button.
    led_on = overtaken or (first and decision.approvable)
    return visit.page(
        "release.html",
        409 if refused else 200,
        release=release,
        overtaken=overtaken,
        cases=list(enumerate(release.cases, 1)),
        first=first,
        next_step=[block for block in blocks if isinstance(block, Next) and not led_on],
        examples=[block for block in blocks if isinstance(block, Excerpt) and not first],
        can_approve=reviewable and (decision.approvable or _rejected(release)),
        can_reject=release.state == "present" and decision.outcome != "block",
        reviews_seen=reviews_key(release, None),
        refused=refused,
    )


def _overtaken(visit: Visit, release: Release) -> str | None:
    """Why a new gate would not say what this decision says, if that is known."""
    if release.state == "replaced":
        return tr("This candidate has been decided again since, and only that decision counts.")
    if release.state == "baseline":
        return tr("This candidate has since become the baseline.")
    if release.state == "outdated":
        return tr(
            "The baseline or the lock has changed since this decision, so it no longer holds. "
            "Run `kijun gate` on the candidate again."
        )
    decision = release.decision
    if release.key == BUNDLE or decision.command != "gate" or decision.outcome != "pass":
        return None
    workspace = visit.labelling.workspace
    if (approved := find_lock(workspace)) and not matches_lock(workspace, approved.lock):
        return tr(
            "A judge, a policy or a check now differs from the lock, so the gate would not pass "
            "this candidate. Undo that change, or have it approved with `kijun lock`."
        )
    return None


def _download(visit: Visit, release: Release) -> Response:
    """The decision as one HTML file, as `--format html` writes it."""
    asked = visit.one_of("download", LANGUAGES)
    with in_language(next(code for code in LANGUAGES if code == asked)):
        blocks = list(release.decision.blocks())
        if overtaken := _overtaken(visit, release):
            blocks = [Text(overtaken, "warn"), *(b for b in blocks if not isinstance(b, Next))]
        page = html.write(blocks)
    saved_as = f'attachment; filename="decision-{release.key}.{asked}.html"'
    return HTMLResponse(page, headers={"Content-Disposition": saved_as})


def _rejected(release: Release) -> bool:
    return release.decision.outcome == "block" and any(
        past.counts and past.case is None for past in release.past_reviews
    )


def reviews_key(release: Release, case: str | None) -> str:
    """Identifies the reviews of a case, or of the whole, that were on a form's page."""
    keys = [past.review.key for past in release.past_reviews if past.case == case]
    return digest(keys) if keys else ""


def approve(visit: Visit) -> Response:
    """Approve or reject the whole candidate, or withdraw a review of one's own."""
    with visit.site.releases.reviewing:
        release, root = chosen(visit), visit.site.root
        if "withdraw" in visit.given:
            own = [p.review.key for p in release.past_reviews if p.review.name == visit.person]
            remove_review(root, visit.one_of("withdraw", own))
            return redirect(f"/releases/{release.key}")
        choice = visit.one_of("decision", ("approve", "reject"))
        signed = {"name": visit.person, "reason": visit.note("reason", required=True)}
        overtaken = choice == "approve" and release.state != "present"
        if overtaken or visit.given.get("reviews_seen", "") != reviews_key(release, None):
            return release_page(visit, refused=choice)
        if choice == "reject":
            add_approval(root, release.decision, approved=False, **signed)
        elif release.evidence:
            approve_candidate(root, release.evidence, approved=True, **signed)
        else:
            raise visit.missing()
    return redirect(f"/releases/{release.replaced_by or release.key}")


def chosen(visit: Visit) -> Release:
    """The release that the address names."""
    releases = visit.site.releases
    bundled = visit.given["release"] == BUNDLE
    release = releases.bundled() if bundled else releases.stored(visit.number("release"))
    if release is None:
        raise visit.missing()
    return release
