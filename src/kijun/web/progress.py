"""How far the labels under one criterion are from accepting its judge."""

from dataclasses import dataclass

from kijun.features.labelling.calibrations import JudgeSummary
from kijun.web.visit import Visit
from kijun.web.words import Words


@dataclass(frozen=True, slots=True)
class Progress:
    criterion: str
    fresh: bool  # whether the newest labels have been counted
    labelled: int
    own: int
    verdict: str | None  # on the criterion's first judge, if it has rated any labelled subject
    wanted: list[str]
    share: float
    unrated: int


def progress_of(visit: Visit, criterion: str, patience: float) -> Progress:
    studies, fresh = visit.desk.studies(patience)
    study, labels = studies[criterion], visit.desk.ledger.under(criterion)
    judge = next(iter(study.judges), None)
    return Progress(
        criterion,
        fresh,
        labelled=study.subjects.height,
        own=labels.filter(rater=visit.person, ruling=False).height,
        verdict=judge.found.verdict if judge and judge.found else None,
        wanted=wanted(judge, visit.say) if judge else [],
        share=_share(judge) if judge else 0,
        unrated=judge.unrated if judge else 0,
    )


def wanted(judge: JudgeSummary, say: Words) -> list[str]:
    """What stands between a judge and acceptance."""
    return [
        {
            "fail": say("{:,} more failure needed|{:,} more failures needed", more),
            "pass": say("{:,} more pass needed|{:,} more passes needed", more),
            "any": say("{:,} more label needed|{:,} more labels needed", more),
        }[kind]
        for kind, more in (judge.found.needed if judge.found else {}).items()
    ]


def _share(judge: JudgeSummary) -> float:
    """How far the scarcest kind of label has come."""
    rows, needed = judge.rows, judge.found.needed if judge.found else {}
    passes = int(rows["human_passed"].sum())
    have = {"pass": passes, "fail": rows.height - passes, "any": rows.height}
    return min((have[kind] / (have[kind] + more) for kind, more in needed.items()), default=0)
