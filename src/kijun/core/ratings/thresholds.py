"""Thresholds that a command is given: checking them, and putting them in place of a judge's own."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, TypeVar

from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.records.judges import JudgeConfig
from kijun.render.figures import with_commas

if TYPE_CHECKING:  # `calibrate TABLE` must not load the store
    from kijun.core.judges.judge import Judge
    from kijun.core.ratings.recorded import JudgeRatings

# One for all judges, or one for each by name, where "" stands for those that are not named.
Thresholds = float | Mapping[str, float] | None

_Judge = TypeVar("_Judge", "Judge", "JudgeRatings")


def by_judge(thresholds: Thresholds, judges: Collection[str]) -> dict[str, float]:
    """The threshold of each of `judges` that is given one."""
    if thresholds is None:
        return {}
    given = dict(thresholds) if isinstance(thresholds, Mapping) else {"": thresholds}
    if given and not judges:
        raise KijunError(
            tr("A threshold cuts recorded scores, and no recorded judge is being measured."),
            tr("Set a live judge's `threshold` in kijun.toml, under [judges.NAME]."),
        )
    for name, threshold in given.items():
        if name not in ("", *judges):
            raise KijunError(
                tr(
                    "A threshold is given for {name!r}, which is not among the judges that take "
                    "one.",
                    name=name,
                ),
                tr(
                    "They are: {judges}. `calibrate` reads a live judge's from kijun.toml.",
                    judges=with_commas(judges),
                ),
            )
        if not (isinstance(threshold, Real) and math.isfinite(threshold)):
            raise KijunError(
                tr("The threshold {threshold!r} is no number.", threshold=threshold),
                tr("Give one such as 0.5."),
            )
    return {name: given.get(name, given.get("", 0)) for name in judges if {name, ""} & given.keys()}


def with_thresholds(
    thresholds: Thresholds, live: Sequence["Judge"], recorded: Mapping[str, "JudgeRatings"]
) -> tuple[list["Judge"], dict[str, "JudgeRatings"]]:
    """The live and the recorded judges, each with the threshold that it is given, if any."""
    names = {judge.name for judge in live} | {rated.judge for rated in recorded.values()}
    cuts = by_judge(thresholds, sorted(names))
    return (
        [cut_at(judge, cuts.get(judge.name)) for judge in live],
        {name: cut_at(rated, cuts.get(rated.judge)) for name, rated in recorded.items()},
    )


def cut_at(judge: _Judge, threshold: float | None) -> _Judge:
    """The judge with `threshold`, if given, in place of its own threshold and review band."""
    if threshold is None:
        return judge
    entry = judge.config or JudgeConfig(threshold=threshold)
    return replace(
        judge, config=entry.model_copy(update={"threshold": threshold, "review_band": None})
    )
