"""`calibrate` on one table, or on sequences: no project, key or database."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from kijun.core.ratings.golden import GoldenSet
from kijun.core.ratings.thresholds import Thresholds
from kijun.features.calibrate.analysis.golden_audit import audit_golden_set
from kijun.features.calibrate.analysis.judge import calibrate_on
from kijun.features.calibrate.analysis.people import among_people
from kijun.features.calibrate.arguments import Columns, checked, require_a_try
from kijun.features.calibrate.rated_table import RatedTable, read_rated_table
from kijun.features.calibrate.report import Calibration
from kijun.files.options import ReadOptions, Source
from kijun.i18n import Language, in_language
from kijun.records.judges import Costs, JudgeConfig
from kijun.records.policy import Policy


def calibrate_table(
    table: Source | None = None,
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
    tries: int = 1,
    options: ReadOptions | None = None,
    lang: Language | None = None,
) -> Calibration:
    """Measure judges against people, with no project.

    Give `human` and `judge` as sequences of equal length, or as dicts of them where there are
    several. Or give a `table` (a file, a frame or a list of dicts), and name its columns.

    Rows that share one of the `cases` are not counted as independent. `threshold` cuts scores:
    one number, or one for each judge by name. `scale` lists the labels from worst to best, and
    `pass_from` is the worst that passes. `policy` takes the keys of [gate.NAME], and `costs` those
    of a false_accept, a false_reject and a review. `tries` is how many judges you have tried on
    these labels, with this one. `lang` is the report's language.
    """
    with in_language(lang):
        require_a_try(tries)
        limits, prices = checked(Policy, policy), checked(Costs, costs)
        found = read_rated_table(
            table, options, human, judge, slices, cases, threshold, scale, pass_from, limits
        )
        return _calibrate(found, limits, prices, tries)


def _calibrate(found: RatedTable, limits: Policy, prices: Costs, tries: int) -> Calibration:
    name = found.name
    golden = GoldenSet.of(found.outputs, found.people, found.criterion)
    assessed, distinct = {}, golden.distinct()
    for column, ratings in found.judges.items():
        entry = JudgeConfig(threshold=found.thresholds.get(column), costs=prices)
        assessed[column] = calibrate_on(
            distinct, ratings, entry, limits, tries=tries, criterion=name
        )
    return Calibration(
        judges=assessed,
        people={name: among_people(golden)},
        golden_set={name: audit_golden_set(golden, limits)},
        notes=found.notes,
        in_project=False,
    )
