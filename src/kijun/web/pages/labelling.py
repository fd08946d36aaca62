"""Labelling, blind: no id, system, verdict or other person's label is in these pages."""

from dataclasses import asdict, dataclass
from typing import cast

from starlette.responses import Response

from kijun.features.labelling.calibrations import CriterionSummary
from kijun.features.labelling.labelling import Labelling
from kijun.features.labelling.queues import QueueChoice
from kijun.records.base import digest
from kijun.records.criteria import FAIL, PASS, TIE, A, B, Criterion
from kijun.records.outputs import Output, Run
from kijun.records.ratings import Queue
from kijun.render.blocks import Tone
from kijun.web.progress import progress_of
from kijun.web.texts import texts_of
from kijun.web.visit import Visit, redirect
from kijun.web.words import Words

_RUNS_LISTED, _PERIODS_LISTED = 50, 7


@dataclass(frozen=True, slots=True)
class Option:
    value: str  # what the form sends
    text: str
    keys: str  # any of which chooses it; the first is shown
    tone: Tone = "plain"


def options(criterion: Criterion, say: Words) -> list[Option]:
    if criterion.subject == "pair":
        first, second = (say("{} is better", place) for place in "12")
        return [Option("1", first, "1"), Option(TIE, say.term(TIE), "t"), Option("2", second, "2")]
    if not criterion.graded:
        return [
            Option(FAIL, say.term(FAIL), "f1", "bad"),
            Option(PASS, say.term(PASS), "p2", "good"),
        ]
    digits = all(len(label) == 1 and label.isdigit() for label in criterion.labels)
    return [
        Option(label, label, label if digits else "1234567890"[place : place + 1])
        for place, label in enumerate(criterion.labels)
    ]


@dataclass(frozen=True, slots=True)
class Offer:
    """A run to label, or with none the outputs that were flagged in production."""

    run: Run | None
    queues: list[Queue]
    labelled: int
    size: int


def choose(visit: Visit) -> Response:
    studies, _ = visit.desk.studies(0.2)
    cards = [
        (name, criterion, progress_of(visit, name, 0), _offers(visit.desk, name, studies[name]))
        for name, criterion in visit.desk.criteria.items()
    ]
    return visit.page("choose.html", cards=cards)


def _offers(desk: Labelling, name: str, study: CriterionSummary) -> list[Offer]:
    """The likeliest first: a run that people are labelling, production, then the newest runs."""
    runs, done = desk.runs_for(desk.criteria[name]), study.subjects.unique("output")
    labelled = dict(done["run"].value_counts().iter_rows())
    periods = [run for run in runs if run.role == "production"]
    rest = [run for run in runs if run.role != "production"]
    rest.sort(key=lambda run: (run.name not in labelled, run.role != "added"))
    sets = [
        Offer(run, _queues(run.name in study.informative), labelled.get(run.name, 0), run.size)
        for run in rest[:_RUNS_LISTED]
        if not desk.purged(run)
    ]

    def queued(run: Run | None, queue: Queue) -> list[Offer]:
        keys = desk.order(QueueChoice(name, queue, run.key if run else 0))["output"]
        answered = int(keys.is_in(done["output"].implode()).sum())
        return [Offer(run, [queue], answered, len(keys))] if len(keys) else []

    live = queued(None, "production") if periods else []
    live += [offer for run in periods[:_PERIODS_LISTED] for offer in queued(run, "random")]
    return [*sets[:2], *live[:2], *sets[2:], *live[2:]]


def _queues(rated: bool) -> list[Queue]:
    return ["informative", "random"] if rated else ["random"]


def ask(visit: Visit) -> Response:
    desk, choice = visit.desk, _choice(visit)
    subject, criterion = desk.next(visit.person, choice), desk.criteria[choice.criterion]
    judges = [j for j in desk.workspace.judges.values() if j.criterion_name == choice.criterion]
    texts = None
    if subject and (output := desk.output(subject[0])):
        sees = [column for judge in judges for column in judge.sees]
        texts = texts_of(output, visit.say, sees, subject[1], _swapped(visit, output))
    return visit.page(
        "label.html",
        choice=asdict(choice),
        criterion=criterion,
        subject=subject,
        texts=texts,
        options=options(criterion, visit.say),
        rubrics=list(dict.fromkeys(judge.rubric for judge in judges if judge.rubric)),
        can_undo=desk.can_undo(visit.person, choice),
        must_return=desk.line(choice).must_return(visit.person),
        progress=progress_of(visit, choice.criterion, patience=0),
    )


def answer(visit: Visit) -> Response:
    desk, choice = visit.desk, _choice(visit)
    action = visit.given.get("action")
    if action == "undo":
        desk.undo(visit.person, choice)
        return redirect("/label/next", **asdict(choice))
    subject = visit.number("output"), visit.number("step")
    output, criterion = desk.output(subject[0]), desk.criteria[choice.criterion]
    if not output or not desk.asks(choice.criterion, subject):
        raise visit.missing()
    if action == "skip":
        desk.skip(visit.person, choice, subject)
    else:
        label = visit.one_of("label", [option.value for option in options(criterion, visit.say)])
        if criterion.subject == "pair" and label != TIE:
            label = A if (label == "1") != _swapped(visit, output) else B
        desk.label(visit.person, choice, subject, label, visit.note("note"))
    return redirect("/label/next", **asdict(choice))


def progress(visit: Visit) -> Response:
    """Fetched by the page once it is shown, so that the next subject never waits for it."""
    criterion = visit.one_of("criterion", visit.desk.criteria)
    return visit.page("progress.html", progress=progress_of(visit, criterion, patience=0.3))


def _choice(visit: Visit) -> QueueChoice:
    desk = visit.desk
    criterion = visit.one_of("criterion", desk.criteria)
    queue = cast(Queue, visit.one_of("queue", ("random", "informative", "production")))
    if queue == "production":
        return QueueChoice(criterion, queue)
    keys = [str(run.key) for run in desk.runs_for(desk.criteria[criterion])]
    return QueueChoice(criterion, queue, int(visit.one_of("run", keys)))


def _swapped(visit: Visit, output: Output) -> bool:
    """As good as a coin for each person and pair, yet the same when their answer comes back."""
    return int(digest([visit.person, output.digest])[-1], 16) % 2 == 1
