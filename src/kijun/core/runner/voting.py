"""Putting one task to a panel: each member in turn, until the rest could not change the verdict."""

import asyncio
from collections.abc import Sequence

from kijun.core.judges.judge import Task
from kijun.core.judges.meaning import interpreter
from kijun.core.judges.panel import SERVED_BY, Panel
from kijun.core.runner.calls import Ask
from kijun.records.criteria import FAIL, PASS, REVIEW
from kijun.records.ratings import Answer
from kijun.stats.panels import NO_VOTE, majority


def voting(panel: Panel, asks: Sequence[Ask]) -> Ask:
    """What asks the panel, given what asks each of its members."""
    criterion, members = panel.criterion, panel.members
    classes = (FAIL, PASS) if criterion.passing else criterion.labels
    places = [asyncio.Semaphore(member.config.most_at_once) for member in members]
    meanings = [interpreter(criterion, member.config) for member in members]

    def vote(member: int, label: str | None, score: float | None) -> str | None:
        meant = meanings[member](label, score)
        cast: str | None = meant["label"] if meant["passed"] is None else classes[meant["passed"]]
        return cast

    async def ask(task: Task) -> Answer:
        answers: list[Answer] = []
        votes: list[str | None] = [None] * len(members)
        for i, member in enumerate(members):
            async with places[i]:
                answers.append(answer := member.automatic_failure(task) or await asks[i](task))
            votes[i] = None if answer.unanswered else vote(i, answer.label, answer.score)
            won = majority([classes.index(v) if v in classes else NO_VOTE for v in votes])
            if won != NO_VOTE:
                return _joined(panel, answers, votes, classes[int(won)])
        return _joined(panel, answers, votes, None if None in votes else REVIEW)

    return ask


def _joined(
    panel: Panel, answers: Sequence[Answer], votes: Sequence[str | None], label: str | None
) -> Answer:
    """The panel's answer, with each vote in its reason. With no `label`, it is unanswered."""
    asked = list(zip(panel.members, answers, votes, strict=False))
    causes = (answer.unanswered or "off_scale" for _, answer, vote in asked if vote is None)
    reasons = (
        f"{m.name} ({vote or a.unanswered}) {a.reason or ''}".strip() for m, a, vote in asked
    )
    served = {f"{a.served_model} {a.fingerprint or ''}".strip() for a in answers if a.served_model}
    return Answer(
        label=label,
        unanswered=None if label else next(causes),
        reason="\n".join(reasons),
        raw="\n".join(f"{member.name}: {a.raw}" for member, a, _ in asked if a.raw) or None,
        served_model=SERVED_BY.join(sorted(served)) or None,
        input_tokens=sum(answer.input_tokens for answer in answers),
        output_tokens=sum(answer.output_tokens for answer in answers),
    )
