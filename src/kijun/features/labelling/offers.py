"""The runs and queues that a person can choose to label."""

from dataclasses import dataclass

from kijun.features.labelling.calibrations import CriterionSummary
from kijun.features.labelling.labelling import Labelling
from kijun.features.labelling.queues import QueueChoice
from kijun.records.outputs import Run
from kijun.records.ratings import Queue

_RUNS_LISTED, _PERIODS_LISTED = 50, 7


@dataclass(frozen=True, slots=True)
class Offer:
    """A run to label, or with none the outputs that were flagged in production."""

    run: Run | None
    queues: list[Queue]
    labelled: int
    size: int


def offers(labelling: Labelling, name: str, summary: CriterionSummary) -> list[Offer]:
    """The likeliest first: a run that people are labelling, production, then the newest runs."""
    runs, done = labelling.runs_for(labelling.criteria[name]), summary.subjects.unique("output")
    labelled = dict(done["run"].value_counts().iter_rows())
    periods = [run for run in runs if run.role == "production"]
    rest = [run for run in runs if run.role != "production"]
    rest.sort(key=lambda run: (run.name not in labelled, run.role != "added"))
    sets = [
        Offer(run, _queues(run.name in summary.informative), labelled.get(run.name, 0), run.size)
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


def _queues(rated: bool) -> list[Queue]:
    return ["informative", "random"] if rated else ["random"]
