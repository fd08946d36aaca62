"""The history of the gate, one decision with its steps, and one case that holds a release."""

from dataclasses import dataclass, replace
from itertools import groupby

from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, Response

from kijun.core.lock_changes import find_lock, matches_lock
from kijun.features.gate.analysis.cases import PairedCase, SubjectScores
from kijun.features.gate.analysis.evidence import Evidence
from kijun.features.gate.analysis.judge_result import ReviewCase
from kijun.features.gate.history import BUNDLE, Release
from kijun.features.gate.review import add_approval, add_ruling, approve_candidate
from kijun.files.lock import remove_review
from kijun.i18n import LANGUAGES, in_language, tr
from kijun.records.base import digest
from kijun.records.criteria import TIE, A, B
from kijun.records.lock import Ruling
from kijun.render import html
from kijun.render.blocks import Excerpt, Figure, Next, Text
from kijun.render.drawings import Span, span
from kijun.web import terms
from kijun.web.texts import Texts, texts_of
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
        reviews_seen=_reviews_key(release, None),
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


def _reviews_key(release: Release, case: str | None) -> str:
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
        if overtaken or visit.given.get("reviews_seen", "") != _reviews_key(release, None):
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


@dataclass(frozen=True, slots=True)
class CaseOutput:
    """One output of the case. Each of its subjects has the name of its field in the form."""

    texts: Texts | None  # None where the evidence has no room for it
    subjects: list[tuple[str, SubjectScores]]


def case_page(visit: Visit, refused: bool = False) -> Response:
    """One case. With `refused`, the form comes back as it was sent, beside others' rulings."""
    release, evidence, listed = _held(visit)
    judge, judged = evidence.judges[listed.judge], _judged(evidence, listed)
    live = visit.labelling.workspace.judges.get(listed.judge) if visit.site.has_project else None
    sees = [*evidence.candidate.seen, *(live.sees if live else ())]  # version 1 names no columns
    before = _shown(evidence, judged.before, 0, sees)
    after = _shown(evidence, judged.after, len(judged.before), sees)
    shared, (before, after) = _share_background([before, after])
    sides: dict[str, list[CaseOutput]] = {tr("Baseline"): before, tr("Candidate"): after}
    names = terms.label_names(judge.criterion.labels)
    if listed.new:
        sides = {tr("New case"): after}
    elif not before:
        names = {A: tr("The baseline is better"), TIE: terms.label(TIE).text}
        names, sides = names | {B: tr("The candidate is better")}, {"": after}
    return visit.page(
        "case.html",
        409 if refused else 200,
        refused=refused,
        reviews_seen=_reviews_key(release, listed.case),
        release=release,
        listed=listed,
        place=visit.number("case"),
        case_key=_key(listed),
        criterion=judge.criterion,
        rubric=live.rubric if live else "",
        shared=shared,
        sides=sides,
        names=names,
        marked=_marked([*before, *after]),
        rulings=[
            past
            for past in release.past_reviews[::-1]
            if isinstance(past.review, Ruling) and past.review.criterion == judge.criterion_name
        ],
        all_required=len(judged.subjects) <= 2,
    )


def rule(visit: Visit) -> Response:
    """Store the rulings on one case, and go on to the next case that waits."""
    with visit.site.releases.reviewing:
        return _rule(visit)


def _rule(visit: Visit) -> Response:
    release, evidence, listed = _held(visit)
    labels = evidence.judges[listed.judge].criterion.labels
    if visit.given.get("case_key") != _key(listed):
        raise HTTPException(409, tr("Someone else changed the list. Nothing was stored."))
    given = [
        (scores, visit.one_of(field, labels))
        for place, scores in enumerate(_judged(evidence, listed).subjects)
        if (field := f"label-{place}") in visit.given
    ]
    if not given:
        raise HTTPException(400, tr("Go back and choose a verdict. Nothing was stored."))
    signed = {"name": visit.person, "reason": visit.note("reason", required=True)}
    if visit.given.get("reviews_seen", "") != _reviews_key(release, listed.case):
        return case_page(visit, refused=True)
    for scores, label in given:
        add_ruling(visit.site.root, evidence, listed.judge, scores, label=label, **signed)
    waiting, here = chosen(visit).waiting_places, visit.number("case")
    following = next((n for n in waiting if n > here), next(iter(waiting), None))
    return redirect(f"/releases/{release.key}" + (f"/{following}" if following else ""))


def _held(visit: Visit) -> tuple[Release, Evidence, ReviewCase]:
    release, place = chosen(visit), visit.number("case")
    if release.evidence is None or not 0 < place <= len(release.cases):
        raise visit.missing()
    return release, release.evidence, release.cases[place - 1]


def _key(listed: ReviewCase) -> str:
    """Identifies the case in its form, so that a ruling lands on it even if its place changes."""
    return digest([listed.judge, listed.case])


def _judged(evidence: Evidence, listed: ReviewCase) -> PairedCase:
    """The case as the judge left it, whatever has been ruled since."""
    judge = evidence.judges[listed.judge]
    return next(case for case in (*judge.cases, *judge.new_cases) if case.id == listed.case)


def _shown(
    evidence: Evidence, side: tuple[SubjectScores, ...], first: int, sees: list[str]
) -> list[CaseOutput]:
    fields = [(f"label-{place}", scores) for place, scores in enumerate(side, first)]
    shown = []
    for _, group in groupby(fields, key=lambda field: field[1].digest):
        subjects = list(group)
        output = evidence.output(subjects[0][1])
        texts = texts_of(output, sees) if output else None
        if texts and len(texts.answers) == 2:  # head to head
            captions: list[str] = [tr("Baseline"), tr("Candidate")]
            answers = [(c, text) for c, (_, text) in zip(captions, texts.answers, strict=True)]
            texts = replace(texts, answers=answers)
        shown.append(CaseOutput(texts, subjects))
    return shown


def _share_background(
    sides: list[list[CaseOutput]],
) -> tuple[Texts, list[list[CaseOutput]]]:
    """What every output has in common is shown once, above them."""
    every = [shown.texts.background for side in sides for shown in side if shown.texts]
    shared = [part for part in next(iter(every), []) if all(part in other for other in every)]

    def own(texts: Texts) -> Texts:
        return replace(texts, background=[part for part in texts.background if part not in shared])

    rest = [[replace(s, texts=s.texts and own(s.texts)) for s in side] for side in sides]
    return Texts(shared), rest


def _marked(shown: list[CaseOutput]) -> dict[str, str]:
    answers = [text for s in shown if s.texts for _, text in s.texts.answers]
    return dict(zip(answers, html.differences(*answers), strict=True)) if len(answers) == 2 else {}
