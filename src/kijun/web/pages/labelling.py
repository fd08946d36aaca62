"""Labelling, blind: no id, system, verdict or other person's label is in these pages."""

from dataclasses import asdict, dataclass
from typing import cast

from starlette.responses import Response

from kijun.features.labelling.offers import offers
from kijun.features.labelling.queues import QueueChoice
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
    keys: str  # any of which chooses it; the first is shown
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
            Option(FAIL, terms.label(FAIL).text, "f1", "bad"),
            Option(PASS, terms.label(PASS).text, "p2", "good"),
        ]
    digits = all(len(label) == 1 and label.isdigit() for label in criterion.labels)
    return [
        Option(label, label, label if digits else "1234567890"[place : place + 1])
        for place, label in enumerate(criterion.labels)
    ]


def choose(visit: Visit) -> Response:
    summaries, _ = visit.labelling.summaries(0.2)
    cards = [
        (
            name,
            criterion,
            progress_of(visit, name, 0),
            offers(visit.labelling, name, summaries[name]),
        )
        for name, criterion in visit.labelling.criteria.items()
    ]
    return visit.page("choose.html", cards=cards)


def ask(visit: Visit) -> Response:
    """Show the person's next subject."""
    labelling, choice = visit.labelling, _choice(visit)
    subject, criterion = labelling.next(visit.person, choice), labelling.criteria[choice.criterion]
    judges = [
        j for j in labelling.workspace.judges.values() if j.criterion_name == choice.criterion
    ]
    texts = None
    if subject and (output := labelling.output(subject[0])):
        sees = [column for judge in judges for column in judge.sees]
        texts = texts_of(output, sees, subject[1], _swapped(visit, output))
    return visit.page(
        "label.html",
        choice=asdict(choice),
        criterion=criterion,
        subject=subject,
        texts=texts,
        options=options(criterion),
        rubrics=list(dict.fromkeys(judge.rubric for judge in judges if judge.rubric)),
        can_undo=labelling.can_undo(visit.person, choice),
        must_return=labelling.state(choice).must_return(visit.person),
        progress=progress_of(visit, choice.criterion, timeout=0),
    )


def answer(visit: Visit) -> Response:
    """Store a label, or skip or undo one."""
    labelling, choice = visit.labelling, _choice(visit)
    action = visit.given.get("action")
    if action == "undo":
        labelling.undo(visit.person, choice)
        return redirect("/label/next", **asdict(choice))
    subject = visit.number("output"), visit.number("step")
    output, criterion = labelling.output(subject[0]), labelling.criteria[choice.criterion]
    if not output or not labelling.asks(choice.criterion, subject):
        raise visit.missing()
    if action == "skip":
        labelling.skip(visit.person, choice, subject)
    else:
        label = visit.one_of("label", [option.value for option in options(criterion)])
        if criterion.subject == "pair" and label != TIE:
            label = A if (label == "1") != _swapped(visit, output) else B
        labelling.label(visit.person, choice, subject, label, visit.note("note"))
    return redirect("/label/next", **asdict(choice))


def progress(visit: Visit) -> Response:
    """Fetched by the page once it is shown, so that the next subject never waits for it."""
    criterion = visit.one_of("criterion", visit.labelling.criteria)
    return visit.page("progress.html", progress=progress_of(visit, criterion, timeout=0.3))


def _choice(visit: Visit) -> QueueChoice:
    labelling = visit.labelling
    criterion = visit.one_of("criterion", labelling.criteria)
    queue = cast(Queue, visit.one_of("queue", ("random", "informative", "production")))
    if queue == "production":
        return QueueChoice(criterion, queue)
    keys = [str(run.key) for run in labelling.runs_for(labelling.criteria[criterion])]
    return QueueChoice(criterion, queue, int(visit.one_of("run", keys)))


def _swapped(visit: Visit, output: Output) -> bool:
    """Whether this person sees the pair reversed: by chance, but the same on every request."""
    return int(digest([visit.person, output.digest])[-1], 16) % 2 == 1
