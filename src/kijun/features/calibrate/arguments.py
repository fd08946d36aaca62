"""Checking what `calibrate` and `choose` are given: a policy, tries, and columns or sequences."""

from collections.abc import Iterable, Mapping, Set
from typing import Any, TypeVar

import polars as pl
from pydantic import BaseModel, ValidationError

from kijun.core.ratings.verdicts import high_risk
from kijun.errors import KijunError
from kijun.files.validation import explain
from kijun.i18n import tr
from kijun.records.policy import Policy
from kijun.render.figures import listed, with_commas

_Model = TypeVar("_Model", bound=BaseModel)
# With a table, a column's name or several. Without, a sequence, or a dict of them by name.
Columns = str | Iterable[Any] | Mapping[str, Iterable[Any]]


def checked(model: type[_Model], given: Mapping[str, Any] | None) -> _Model:
    """Keys that a user gave, as a policy or as costs."""
    try:
        return model.model_validate(given or {})
    except ValidationError as error:
        raise KijunError(
            f"{model.__name__.lower()}: " + explain(model, error.errors()[0]),
            tr("Correct it. The keys are: {keys}.", keys=with_commas(model.model_fields)),
        ) from None


def policy_keys(given: Mapping[str, Any] | None) -> dict[str, Any]:
    """The keys of a policy that a user gave, checked, and as JSON values."""
    return checked(Policy, given).model_dump(mode="json", exclude_unset=True)


def require_a_try(tries: int) -> None:
    if tries < 1:
        raise KijunError(tr("This judge is itself a try."), tr("Give `tries` as 1 or more."))


def require_high_risk(outputs: pl.DataFrame, limits: Policy) -> None:
    """Refuse a high-risk slice that holds none of these outputs."""
    if limits.high_risk and not outputs.select(high_risk(outputs, limits).any()).item():
        named = [f"{c}={value}" for c, values in limits.high_risk.items() for value in values]
        raise KijunError(
            tr("No labelled row is high risk: {slices}.", slices=listed(named)),
            tr("Check the values."),
        )


def column_names(given: Columns, required: str = "") -> list[str]:
    """The columns that an argument names. `required` is its name, if it must name some."""
    names = [given] if isinstance(given, str) else list(given)
    if not all(isinstance(name, str) for name in names) or (required and not names):
        raise KijunError(
            tr(
                "With a table, {argument} must name one or more of its columns.",
                argument=required or "slices",
            ),
            tr("Name them, as in: kijun calibrate labels.csv --human human --judge judge"),
        )
    return names


def sequences_as_table(
    human: Columns, judge: Columns, slices: Columns, cases: Columns | None
) -> tuple[Iterable[dict[str, Any]], list[list[str]]]:
    """Sequences as rows, and the names of the columns that the first three became."""
    groups = [_named(human, "human"), _named(judge, "judge"), _named(slices, "slice")]
    groups[2] = {name: values for name, values in groups[2].items() if values}
    columns = {} if cases is None else _named(cases, "case_id")
    for name, values in (pair for group in groups for pair in group.items()):
        if name in columns:
            raise KijunError(
                tr("Two sequences are named {name!r}.", name=name), tr("Give each its own name.")
            )
        columns[name] = values
    if len({len(values) for values in columns.values()}) > 1:
        sizes = with_commas(
            tr("{name} has {n:,}", name=name, n=len(values)) for name, values in columns.items()
        )
        raise KijunError(
            tr("The sequences differ in length: {sizes}.", sizes=sizes),
            tr("Give one value for each output, with None where there is no label or verdict."),
        )
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return rows, [list(group) for group in groups]


def _named(given: Any, default: str) -> dict[str, list[Any]]:
    named = given if isinstance(given, Mapping) else {default: given}
    return {str(name): _values(values, str(name)) for name, values in named.items()}


def _values(given: Any, name: str) -> list[Any]:
    if isinstance(given, str | Set) or not isinstance(given, Iterable):
        raise KijunError(
            tr("{name} is a {type}, and no table was given.", name=name, type=type(given).__name__),
            tr(
                "Give a sequence with one value for each output, or a table and its columns' names."
            ),
        )
    if hasattr(given, "notna"):  # pandas has missing values of its own
        given = given.astype(object).where(given.notna(), None)  # type: ignore[attr-defined]
    return list(given)
