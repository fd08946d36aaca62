"""`choose` on one table, or on sequences: no project, key or database."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from kijun.core.ratings.golden import GoldenSet
from kijun.core.ratings.thresholds import Thresholds, by_judge
from kijun.features.calibrate import Columns, checked, read_rated_table, require_a_try
from kijun.features.choose.analysis import Candidate, compare
from kijun.features.choose.report import Choice
from kijun.features.choose.split import Split, checked_prices
from kijun.files.options import ReadOptions, Source
from kijun.i18n import Language, in_language
from kijun.records.judges import JudgeConfig
from kijun.records.policy import Policy


def choose(
    table: Source | None = None,
    *,
    human: Columns,
    judge: Columns,
    prices: Mapping[str, float] | None = None,
    cases: str | Iterable[Any] | None = None,
    threshold: Thresholds = None,
    scale: Sequence[str | float] | None = None,
    pass_from: str | float | None = None,
    policy: Mapping[str, Any] | None = None,
    tries: int = 1,
    options: ReadOptions | None = None,
    lang: Language | None = None,
) -> Choice:
    """Find the cheapest judge, or panel of three, that is good enough, with no project.

    `prices` holds the cost of one verdict of each judge, in any one unit. Scores are cut at a tuned
    threshold, unless `threshold` fixes it. The other arguments are those of `calibrate`.
    """
    with in_language(lang):
        require_a_try(tries)
        limits = checked(Policy, policy)
        found = read_rated_table(
            table, options, human, judge, (), cases, threshold, scale, pass_from, limits
        )
        costs = checked_prices(prices, list(found.judges))
        split = Split.of(found.name, GoldenSet.of(found.outputs, found.people, found.criterion))
        cuts = {name: JudgeConfig(threshold=cut) for name, cut in found.thresholds.items()}
        judges = {name: (ratings, cuts.get(name)) for name, ratings in found.judges.items()}

        def ask(names: Sequence[str], n: int) -> list[Candidate]:
            return [
                split.candidate(name, judges[name], costs.get(name, math.inf), n, name not in cuts)
                for name in names
            ]

        compared = compare(list(judges), ask, split.forecast(limits), in_rounds=False)
        assert compared.finalist
        return Choice(
            criterion=found.name,
            candidates={c.name: split.figures(c) for c in compared.shown},
            finalist=compared.finalist.name,
            certificate=split.certify_recorded(compared.finalist, judges, limits, tries),
            choosing=split.choosing.subjects.height,
            certifying=split.certifying.subjects.height,
            policy=limits.model_dump(mode="json", exclude_unset=True),
            fixed=by_judge(threshold, list(judges)),
            notes=found.notes,
            in_project=False,
        )
