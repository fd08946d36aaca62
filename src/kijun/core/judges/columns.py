"""Requiring the columns that a judge saw before, so that it is never sent the answer alone."""

from collections.abc import Iterable, Sequence

from kijun.core.judges.judge import Judge
from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.records.lock import Anchor
from kijun.records.outputs import ANSWERS, SYSTEM_ERROR, Output


def beside_the_answer(judge: Judge) -> list[str]:
    """The columns that the judge sees apart from the answer, such as the input and context."""
    return [column for column in judge.sees if column not in (*ANSWERS, "messages")]


def seen_in_anchors(judge: Judge, anchors: Sequence[Anchor]) -> list[str]:
    """The columns that most of its anchors have. Anchors may come from runs of several shapes."""
    own = [anchor.as_output() for anchor in anchors if anchor.criterion == judge.criterion_name]
    return [c for c in beside_the_answer(judge) if 2 * sum(o.has(c) for o in own) > len(own)]


def empty_columns(columns: Sequence[str], outputs: Iterable[Output]) -> list[str]:
    """Those of `columns` that no output fills. Crashes tell nothing, as they may lack any."""
    empty = None
    for output in outputs:
        if not output.fields.get(SYSTEM_ERROR):
            empty = [column for column in empty or columns if not output.has(column)]
            if not empty:
                break
    return empty or []


def require_columns(
    judge: Judge, columns: Sequence[str], outputs: Iterable[Output], source: str
) -> None:
    """Refuse outputs in which one of `columns` is missing or empty throughout."""
    if empty := empty_columns(columns, outputs):
        raise KijunError(
            tr(
                "The judge {judge} saw the column {column!r} in the baseline or its "
                "anchors, and in {source} that column is missing or empty throughout.",
                judge=judge.name,
                column=empty[0],
                source=source,
            ),
            tr(
                "Fill it in. If it has another name, read the file with --column {column}=YOURS.",
                column=empty[0],
            ),
        )
