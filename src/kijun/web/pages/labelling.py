"""Labelling, blind: no id, system, verdict or other person's label is in these pages."""

import re
from dataclasses import asdict, dataclass
from typing import cast

from starlette.responses import Response

from kijun.features.labelling.offers import exists, offers, request, requested
from kijun.features.labelling.queues import QueueChoice, Subject, read_together
from kijun.i18n import tr
from kijun.records.base import digest
from kijun.records.criteria import FAIL, PASS, TIE, A, B, Criterion
from kijun.records.outputs import Output
from kijun.records.ratings import Queue
from kijun.render.blocks import Tone
from kijun.web import terms
from kijun.web.progress import progress_of
from kijun.web.texts import texts_of
from kijun.web.visit import Visit, redirect


@dataclass(frozen=True, slots=True)
class Option:
    value: str  # what the form sends
    text: str
    keys: str  # what to type to choose it, or nothing
    tone: Tone = "plain"


def options(criterion: Criterion) -> list[Option]:
    """The buttons with which a person answers the criterion."""
    if criterion.subject == "pair":
        first, second = (tr("{answer} is better", answer=place) for place in "12")
        return [
            Option("1", first, "1"),
            Option(TIE, terms.label(TIE).text, "t"),
            Option("2", second, "2"),
        ]
    if not criterion.graded:
        return [
            Option(FAIL, terms.label(FAIL).text, "f", "bad"),
            Option(PASS, terms.label(PASS).text, "p", "good"),
        ]
    if any(re.search(r"\d", label) for label in criterion.labels):  # no key may name another label
        return [Option(n, n, n if re.fullmatch(r"-?[0-9.]+", n) else "") for n in criterion.labels]
    return [Option(label, label, str(place)) for place, label in enumerate(criterion.labels, 1)]


def choose(visit: Visit) -> Response:
    labelling = visit.labelling
    summaries, _ = labelling.summaries(0.2)
    groups = dict.fromkeys(tuple(read_together(labelling.criteria, n)) for n in labelling.criteria)
    sets = [*(names for names in groups if len(names) > 1), *((n,) for n in labelling.criteria)]
    cards = [
        (
            names,
            None if len(names) > 1 else progress_of(visit, names[0], 0),
            offers(labelling, names[0], len(names) > 1, summaries[names[0]]),
        )
        for names in sets
    ]
    wanted = requested(labelling)
    return visit.page(
        "choose.html",
        cards=cards,
        wanted=wanted,
        wanted_query=wanted and _query(wanted),
        left=wanted and labelling.left(wanted),
    )


def point(visit: Visit) -> Response:
    """Point raters at a queue, or stop doing so."""
    request(visit.labelling, _choice(visit) if "criterion" in visit.given else None)
    return redirect("/label")


def ask(visit: Visit) -> Response:
    """Show the person's next subject."""
    labelling, choice = visit.labelling, _choice(visit)
    subject, memory = labelling.next(visit.person, choice), labelling.memories[visit.person]
    unanswered = labelling.unanswered(visit.person, choice, subject) if subject else []
    names = unanswered or labelling.asked(choice)
    judges = [j for j in labelling.workspace.judges.values() if j.criterion_name in names]
    texts, note, blind = None, "", True
    if subject and (output := labelling.output(subject[0])):
        texts = texts_of(output, labelling.shown(names), subject[1], _swapped(visit, output))
        note = memory.notes.get((choice.criterion, subject), "")
        blind = all(memory.is_blind(name, subject, labelled=False) for name in names)
    return visit.page(
        "label.html",
        choice=_query(choice),
        questions={
            n: (labelling.criteria[n].question, options(labelling.criteria[n])) for n in names
        },
        subject=subject,
        texts=texts,
        note=note,
        blind=blind,
        rubrics={judge.rubric: judge.criterion_name for judge in judges if judge.rubric},
        can_undo=labelling.can_undo(visit.person, choice),
        must_return=labelling.state(choice).must_return(visit.person),
        left=labelling.left(choice),
        progress=progress_of(visit, choice.criterion, timeout=0),
    )


def answer(visit: Visit) -> Response:
    """Store a reading's labels, or skip or undo one."""
    labelling, choice = visit.labelling, _choice(visit)
    action, subject = visit.given.get("action"), (visit.number("output"), visit.number("step"))
    labelling.memories[visit.person].notes[choice.criterion, subject] = visit.note("note")
    if action == "undo":
        labelling.undo(visit.person, choice)
    elif not labelling.asks(choice.criterion, subject):
        raise visit.missing()
    elif action == "skip":
        labelling.skip(visit.person, choice, subject)
    else:
        labelling.label(visit.person, choice, subject, *_answers(visit, choice, subject))
    return redirect("/label/next", **_query(choice))


def progress(visit: Visit) -> Response:
    """Fetched by the page once it is shown, so that the next subject never waits for it."""
    criterion = visit.one_of("criterion", visit.labelling.criteria)
    return visit.page("progress.html", progress=progress_of(visit, criterion, timeout=0.3))


def _answers(visit: Visit, choice: QueueChoice, subject: Subject) -> tuple[dict[str, str], str]:
    """The form's labels by criterion, and its note. Both name a pair's answers as stored."""
    labelling, note = visit.labelling, visit.note("note")
    fields = {name: f"label:{name}" for name in labelling.asked(choice)}
    sent = {name: field for name, field in fields.items() if field in visit.given}
    labels = {
        name: visit.one_of(field, [option.value for option in options(labelling.criteria[name])])
        for name, field in (sent or {choice.criterion: "label"}).items()
    }
    output = labelling.output(subject[0])
    if output is None or labelling.criteria[choice.criterion].subject != "pair":
        return labels, note
    sides = dict(zip("12", (B, A) if _swapped(visit, output) else (A, B), strict=True))
    stored = {name: sides.get(label, label) for name, label in labels.items()}
    return stored, note and f"{note} (1 = {sides['1']}, 2 = {sides['2']})"


def _choice(visit: Visit) -> QueueChoice:
    queue = cast(Queue, visit.one_of("queue", ("random", "informative", "second", "production")))
    run = 0 if queue == "production" else visit.number("run")
    choice = QueueChoice(visit.given.get("criterion", ""), queue, run, "together" in visit.given)
    if not exists(visit.labelling, choice):
        raise visit.missing()
    return choice


def _query(choice: QueueChoice) -> dict[str, object]:
    return {name: value for name, value in asdict(choice).items() if value}


def _swapped(visit: Visit, output: Output) -> bool:
    """Whether this person sees the pair reversed: by chance, but the same on every request."""
    return int(digest([visit.person, output.digest])[-1], 16) % 2 == 1
