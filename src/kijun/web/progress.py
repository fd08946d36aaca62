"""How far the labels under one criterion are from accepting its judge."""

from dataclasses import dataclass

from kijun.features.labelling.calibrations import JudgeSummary
from kijun.i18n import trn
from kijun.web.visit import Visit


@dataclass(frozen=True, slots=True)
class Progress:
    """What the progress card beside a queue shows."""

    criterion: str
    fresh: bool  # whether the newest labels have been counted
    labelled: int
    own: int
    verdict: str | None  # on the criterion's first judge
    wanted: list[str]
    share: float
    unrated: int


def progress_of(visit: Visit, criterion: str, timeout: float) -> Progress:
    summaries, fresh = visit.labelling.summaries(timeout)
    summary, labels = summaries[criterion], visit.labelling.cache.under(criterion)
    judge = next(iter(summary.judges), None)
    return Progress(
        criterion,
        fresh,
        labelled=summary.subjects.height,
        own=labels.filter(rater=visit.person, ruling=False).height,
        verdict=("need_labels" if judge.needed else judge.verdict) if judge else None,
        wanted=wanted(judge) if judge else [],
        share=judge.progress if judge else 0,
        unrated=judge.unrated if judge else 0,
    )


def wanted(judge: JudgeSummary) -> list[str]:
    """The labels that a judge's acceptance still needs, a line for each kind."""
    return [
        {
            "fail": trn("{n:,} more failure needed", "{n:,} more failures needed", more),
            "pass": trn("{n:,} more pass needed", "{n:,} more passes needed", more),
            "any": trn("{n:,} more label needed", "{n:,} more labels needed", more),
        }[kind]
        for kind, more in judge.needed.items()
    ]
