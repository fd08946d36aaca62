"""Strata: the combinations of slices within which one period is compared with the others."""

from collections.abc import Mapping, Sequence

import polars as pl

from kijun.records.outputs import SLICE
from kijun.records.ratings import slice_names
from kijun.stats.detector import Tally, pooled

JOIN = "\t"  # between the slices in a stratum's name, each as NAME=VALUE
MOST_STRATA = 40


def by_slice(counts: Tally) -> Tally:
    """Regroup counts by stratum into counts for each NAME=VALUE on its own."""
    return pooled(
        {part: n} for stratum, n in counts.items() for part in stratum.split(JOIN) if part
    )


def coarse_slices(outputs: pl.DataFrame) -> tuple[str, ...]:
    """As many slices as leave each stratum something to compare with, fewest values first."""
    values = {name: outputs[SLICE + name].n_unique() for name in slice_names(outputs)}
    most, chosen = min(MOST_STRATA, max(12, outputs.height // 3)), list[str]()
    for name in sorted(values, key=values.__getitem__):
        recurs = values[name] <= max(2, outputs.height // 2)
        if recurs and outputs.n_unique([SLICE + n for n in (*chosen, name)]) <= most:
            chosen.append(name)
    return tuple(sorted(chosen))


def strata_of(outputs: pl.DataFrame, slices: Sequence[str]) -> dict[int, str]:
    """Each output's stratum, by its key."""
    parts = [
        f"{name}=" + pl.col(SLICE + name).str.replace_all(JOIN, " ", literal=True)
        for name in slices
        if SLICE + name in outputs.columns
    ]
    stratum = pl.concat_str(parts, separator=JOIN, ignore_nulls=True) if parts else pl.lit("")
    return dict(outputs.select("output", stratum.alias("stratum")).iter_rows())


def in_unseen_slices(strata: Mapping[int, str], seen: Mapping[str, object]) -> list[int]:
    """The outputs with a slice whose value is not among those `seen`."""
    return [
        key
        for key, stratum in strata.items()
        if any(part and part not in seen for part in stratum.split(JOIN))
    ]
