"""Requiring the columns that a judge saw before, so that it is never sent the answer alone."""

from collections.abc import Iterable

from kijun.errors import KijunError
from kijun.raters.judges import Judge
from kijun.records.outputs import ANSWERS, SYSTEM_ERROR, Output


def beside_the_answer(judge: Judge) -> list[str]:
    return [column for column in judge.sees if column not in (*ANSWERS, "messages")]


def lost_column(judge: Judge, before: Iterable[Output], now: Iterable[Output]) -> str | None:
    """The first column that the judge saw in `before`, and that is empty throughout `now`."""
    empty, answered = beside_the_answer(judge), False
    for output in now:
        if not output.fields.get(SYSTEM_ERROR):  # a crash may leave no context
            empty, answered = [column for column in empty if not output.has(column)], True
        if not empty:
            return None
    lost = (column for output in before for column in empty if output.has(column))
    return next(lost, None) if answered else None


def require_seen(
    judge: Judge, before: Iterable[Output], now: Iterable[Output], source: str
) -> None:
    if column := lost_column(judge, before, now):
        raise KijunError(
            f"The judge {judge.name} saw the column {column!r} in the baseline or its anchors, and "
            f"in {source} that column is missing or empty throughout.",
            f"Fill it in. If it has another name there, read the file with --column {column}=YOURS.",
        )
