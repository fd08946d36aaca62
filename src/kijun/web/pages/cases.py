"""One case that holds a release, and people's rulings on it."""

from dataclasses import dataclass, replace
from itertools import groupby

from starlette.exceptions import HTTPException
from starlette.responses import Response

from kijun.features.gate.analysis.cases import PairedCase, SubjectScores
from kijun.features.gate.analysis.evidence import Evidence
from kijun.features.gate.analysis.judge_result import ReviewCase
from kijun.features.gate.history import Release
from kijun.features.gate.review import add_ruling
from kijun.i18n import tr
from kijun.records.base import digest
from kijun.records.criteria import TIE, A, B
from kijun.records.lock import Ruling
from kijun.render import html
from kijun.web import terms
from kijun.web.pages.releases import chosen, reviews_key
from kijun.web.texts import Texts, texts_of
from kijun.web.visit import Visit, redirect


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
        reviews_seen=reviews_key(release, listed.case),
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
    if visit.given.get("reviews_seen", "") != reviews_key(release, listed.case):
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
    """The case as the judge left it, whatever has been ruled since.

    A `must_pass` case is held even where it was not compared, and then by one of its turns.
    """
    judge = evidence.judges[listed.judge]
    turns = (turn for turn in judge.must_pass if turn.after[0].digest == listed.after[0].digest)
    return next(case for case in (*judge.cases, *judge.new_cases, *turns) if case.id == listed.case)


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
