"""`calibrate` on one table, or on sequences: no project, key or database."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from kijun.analysis.calibration import Golden, assess_on
from kijun.analysis.calibration.audit import audit
from kijun.analysis.calibration.people import among_people
from kijun.analysis.calibration.report import Calibration
from kijun.analysis.calibration.scores import Thresholds, by_judge
from kijun.analysis.verdicts import high_risk
from kijun.errors import KijunError
from kijun.files.options import ReadOptions, Source
from kijun.files.side_by_side import read_side_by_side
from kijun.records.judges import Costs, JudgeConfig
from kijun.records.policy import Policy
from kijun.render.figures import listed

Model = TypeVar("Model", bound=BaseModel)
# With a table, a column's name or several. Without, a sequence, or a dict of them by name.
Columns = str | Iterable[Any] | Mapping[str, Iterable[Any]]


def calibrate_table(
    table: Source = None,
    *,
    human: Columns,
    judge: Columns,
    slices: Columns = (),
    cases: str | Iterable[Any] | None = None,
    threshold: Thresholds = None,
    scale: Sequence[str | float] | None = None,
    pass_from: str | float | None = None,
    policy: Mapping[str, Any] | None = None,
    costs: Mapping[str, float] | None = None,
    options: ReadOptions | None = None,
) -> Calibration:
    """Measure judges against people, with no project.

    Give `human` and `judge` as sequences of equal length, or as dicts of them where there are
    several. Or give a `table` (a file, a frame or a list of dicts), and name its columns.

    Rows that share one of the `cases` are not counted as independent. `threshold` cuts scores:
    one number, or one for each judge by name. `scale` lists the labels from worst to best, and
    `pass_from` is the worst that passes. `policy` takes the keys of [gate.NAME], and `costs` those
    of a false_accept, a false_reject and a review.
    """
    options = options or ReadOptions()
    if table is None:
        table, (human, judge, slices) = _as_table(human, judge, slices, cases)
    elif cases is not None:
        options = replace(options, columns={**options.columns, "case_id": str(cases)})
    humans, judges = _names(human, "human"), _names(judge, "judge")
    limits, prices = _checked(Policy, policy), _checked(Costs, costs)
    found = read_side_by_side(
        table,
        options,
        humans,
        judges,
        list(dict.fromkeys([*_names(slices), *limits.high_risk])),
        by_judge(threshold, judges),
        [str(label).strip() for label in scale or ()],
        None if pass_from is None else str(pass_from),
    )
    if limits.high_risk and not found.outputs.select(high_risk(found.outputs, limits).any()).item():
        named = [f"{c}={value}" for c, values in limits.high_risk.items() for value in values]
        raise KijunError(f"No labelled row is high risk: {listed(named)}.", "Check the values.")
    golden, name = Golden.of(found.outputs, found.people, found.criterion), humans[0]
    assessed, distinct = {}, golden.distinct()
    for column, ratings in found.judges.items():
        entry = JudgeConfig(threshold=found.thresholds.get(column), costs=prices)
        measured = assess_on(distinct, ratings, entry, limits)
        assessed[column] = measured.model_copy(update={"criterion": name})
    return Calibration(
        judges=assessed,
        people={name: among_people(golden)},
        golden_set={name: audit(golden, limits)},
        notes=found.notes,
        in_project=False,
    )


def _names(given: Columns, required: str = "") -> list[str]:
    names = [given] if isinstance(given, str) else list(given)
    if not all(isinstance(name, str) for name in names) or (required and not names):
        raise KijunError(
            f"With a table, {required or 'slices'} must name one or more of its columns.",
            "Name them, as in: kijun calibrate labels.csv --human human --judge judge",
        )
    return names


def _as_table(
    human: Columns, judge: Columns, slices: Columns, cases: Columns | None
) -> tuple[Iterable[dict[str, Any]], list[list[str]]]:
    """Sequences as rows, and the names of the columns that the first three became."""
    groups = [_named(human, "human"), _named(judge, "judge"), _named(slices, "slice")]
    groups[2] = {name: values for name, values in groups[2].items() if values}
    columns = {} if cases is None else _named(cases, "case_id")
    for name, values in (pair for group in groups for pair in group.items()):
        if name in columns:
            raise KijunError(f"Two sequences are named {name!r}.", "Give each its own name.")
        columns[name] = values
    if len({len(values) for values in columns.values()}) > 1:
        sizes = ", ".join(f"{name} has {len(values):,}" for name, values in columns.items())
        raise KijunError(
            f"The sequences differ in length: {sizes}.",
            "Give one value for each output, with None where there is no label or verdict.",
        )
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return rows, [list(group) for group in groups]


def _named(given: Any, default: str) -> dict[str, list[Any]]:
    named = given if isinstance(given, Mapping) else {default: given}
    return {str(name): _values(values, str(name)) for name, values in named.items()}


def _values(given: Any, name: str) -> list[Any]:
    if isinstance(given, str | Set) or not isinstance(given, Iterable):
        raise KijunError(
            f"{name} is a {type(given).__name__}, and no table was given.",
            "Give a sequence with one value for each output, or a table and its columns' names.",
        )
    if hasattr(given, "notna"):  # pandas has missing values of its own
        given = given.astype(object).where(given.notna(), None)  # type: ignore[attr-defined]
    return list(given)


def _checked(model: type[Model], given: Mapping[str, Any] | None) -> Model:
    try:
        return model.model_validate(given or {})
    except ValidationError as error:
        first = error.errors()[0]
        raise KijunError(
            f"{model.__name__.lower()}: {'.'.join(map(str, first['loc']))}: {first['msg']}.",
            f"Correct it. The keys are: {', '.join(model.model_fields)}.",
        ) from None
