"""The runs and queues that a person can choose to label, and the one that an admin asks for."""

from dataclasses import dataclass

from kijun.features.labelling.calibrations import CriterionSummary
from kijun.features.labelling.labelling import Labelling
from kijun.features.labelling.queues import QueueChoice
from kijun.records.outputs import Run
from kijun.records.ratings import Queue
from kijun.store.documents import DocumentKind

_RUNS_LISTED, _PERIODS_LISTED = 50, 7
_REQUEST: DocumentKind[list[QueueChoice]] = DocumentKind("label_request/1", list[QueueChoice])


@dataclass(frozen=True, slots=True)
class Offer:
    """A run to label, or with none the outputs that were queued in production."""

    run: Run | None
    queues: list[Queue]
    labelled: int
    size: int


def offers(
    labelling: Labelling, name: str, together: bool, summary: CriterionSummary
) -> list[Offer]:
    """The likeliest first: a run that people are labelling, production, then the newest runs."""
    runs, done = labelling.runs_for(labelling.criteria[name]), summary.subjects.unique("output")
    if together:
        read = labelling.readings(QueueChoice(name, "random", together=True))
        done = done.join(read, on="output", how="semi")
    labelled = dict(done["run"].value_counts().iter_rows())
    periods = [run for run in runs if run.role == "production"]
    rest = [run for run in runs if run.role != "production"]
    rest.sort(key=lambda run: (run.name not in labelled, run.role != "added"))
    sets = [
        Offer(
            run,
            _queues(run.name in summary.informative, run.name in labelled and not together),
            labelled.get(run.name, 0),
            run.size,
        )
        for run in rest[:_RUNS_LISTED]
        if not labelling.purged(run)
    ]

    def queued(run: Run | None, queue: Queue) -> list[Offer]:
        keys = labelling.order(QueueChoice(name, queue, run.key if run else 0))["output"]
        answered = int(keys.is_in(done["output"].implode()).sum())
        return [Offer(run, [queue], answered, len(keys))] if len(keys) else []

    live = queued(None, "production") if periods else []
    live += [offer for run in periods[:_PERIODS_LISTED] for offer in queued(run, "random")]
    return [*sets[:2], *live[:2], *sets[2:], *live[2:]]


def request(labelling: Labelling, choice: QueueChoice | None) -> None:
    """Point raters at one queue, or with None at none."""
    labelling.store.documents.save(_REQUEST, "", [choice] if choice else [])


def requested(labelling: Labelling) -> QueueChoice | None:
    """The queue that raters were last pointed at, while it can still be labelled."""
    newest = labelling.store.documents.newest(_REQUEST)
    choice = newest[0].body[0] if newest and newest[0].body else None
    return choice if choice and exists(labelling, choice) else None


def exists(labelling: Labelling, choice: QueueChoice) -> bool:
    if choice.criterion not in labelling.criteria:
        return False
    runs = labelling.runs_for(labelling.criteria[choice.criterion])
    return choice.queue == "production" or labelling.run(choice.run) in runs


def _queues(rated: bool, labelled: bool) -> list[Queue]:
    offered: dict[Queue, bool] = {"second": labelled, "informative": rated, "random": True}
    return [queue for queue, is_offered in offered.items() if is_offered]
