"""The history of the gate, one decision with its steps, and one case that holds a release."""

from dataclasses import dataclass, replace
from itertools import groupby

from starlette.exceptions import HTTPException
from starlette.responses import Response

from kijun.features.gate.analysis.cases import PairedCase, SubjectScores
from kijun.features.gate.analysis.evidence import Evidence
from kijun.features.gate.analysis.judge_result import ReviewCase
from kijun.features.gate.history import BUNDLE, Release
from kijun.features.gate.review import add_ruling, approve_candidate
from kijun.i18n import tr
from kijun.records.base import digest
from kijun.records.criteria import TIE, A, B
from kijun.render.blocks import Excerpt, Figure, Next
from kijun.render.drawings import Span, span
from kijun.render.html import differences
from kijun.web import terms
from kijun.web.texts import Texts, texts_of
from kijun.web.visit import Visit, redirect


def releases_page(visit: Visit) -> Response:
    rows = visit.rows
    found = visit.site.releases.history(slice(rows.start, rows.stop + 1))
    shown = found[: rows.stop - rows.start]
    return visit.page("releases.html", rows=with_differences(shown), more=len(found) > len(shown))


def with_differences(releases: list[Release]) -> list[tuple[Release, Figure | None, Span]]:
    """Each with its worst difference under a judge that decides, and the axis that all share."""
    figures = [release.worst_difference for release in releases]
    axis = span(filter(None, figures), "points")
    return [(release, figure, axis) for release, figure in zip(releases, figures, strict=True)]


def release_page(visit: Visit) -> Response:
    release = chosen(visit)
    first = next(iter(release.waiting_places), None)
    # While cases wait, the way on is the page's own button.
    ending = [b for b in release.decision.blocks() if isinstance(b, Excerpt | Next) and not first]
    return visit.page(
        "release.html",
        release=release,
        cases=list(enumerate(release.cases, 1)),
        first=first,
        ending=ending,
    )


def approve(visit: Visit) -> Response:
    """Approve or reject the whole candidate."""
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


def case_page(visit: Visit) -> Response:
    release, evidence, listed = _held(visit)
    judge, judged = evidence.judges[listed.judge], _judged(evidence, listed)
    before = _shown(evidence, judged.before, 0)
    after = _shown(evidence, judged.after, len(judged.before))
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
        release=release,
        listed=listed,
        place=visit.number("case"),
        case_key=_key(listed),
        criterion=judge.criterion,
        rubric=_rubric(visit, listed.judge),
        shared=Texts(shared),
        sides=sides,
        names=names,
        marked=_marked([*before, *after]),
        rulings=judge.rulings(release.decision.reviews),
        all_required=len(judged.subjects) <= 2,
    )


def rule(visit: Visit) -> Response:
    """Store the rulings on one case, and go on to the next case that waits."""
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


def _rubric(visit: Visit, name: str) -> str:
    judge = visit.labelling.workspace.judges.get(name) if visit.site.has_project else None
    return judge.rubric if judge else ""


def _judged(evidence: Evidence, listed: ReviewCase) -> PairedCase:
    """The case as the judge left it, whatever has been ruled since."""
    judge = evidence.judges[listed.judge]
    return next(case for case in (*judge.cases, *judge.new_cases) if case.id == listed.case)


def _shown(evidence: Evidence, side: tuple[SubjectScores, ...], first: int) -> list[CaseOutput]:
    fields = [(f"label-{place}", scores) for place, scores in enumerate(side, first)]
    shown = []
    for _, group in groupby(fields, key=lambda field: field[1].digest):
        subjects = list(group)
        output = evidence.output(subjects[0][1])
        texts = texts_of(output) if output else None
        if texts and len(texts.answers) == 2:  # head to head
            captions: list[str] = [tr("Baseline"), tr("Candidate")]
            answers = [(c, text) for c, (_, text) in zip(captions, texts.answers, strict=True)]
            texts = replace(texts, answers=answers)
        shown.append(CaseOutput(texts, subjects))
    return shown


def _share_background(
    sides: list[list[CaseOutput]],
) -> tuple[list[tuple[str, str]], list[list[CaseOutput]]]:
    """What every output has in common is shown once, above them."""
    every = [shown.texts.background for side in sides for shown in side if shown.texts]
    shared = [part for part in next(iter(every), []) if all(part in other for other in every)]

    def own(texts: Texts) -> Texts:
        return replace(texts, background=[part for part in texts.background if part not in shared])

    return shared, [[replace(s, texts=s.texts and own(s.texts)) for s in side] for side in sides]


def _marked(shown: list[CaseOutput]) -> dict[str, str]:
    answers = [text for s in shown if s.texts for _, text in s.texts.answers]
    return dict(zip(answers, differences(*answers), strict=True)) if len(answers) == 2 else {}
