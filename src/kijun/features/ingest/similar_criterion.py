"""How to use labels that came under another name, or on another scale, than the project's."""

import shlex
from collections.abc import Mapping
from difflib import get_close_matches

import polars as pl

from kijun.i18n import sentences, tr
from kijun.records.criteria import FAIL, PASS, Criterion

_MOST_LABELS = 11  # of a scale that is spelled out


def step_to_use(unused: pl.DataFrame, criteria: Mapping[str, Criterion]) -> str | None:
    """The step that makes the `unused` labels count, if their criterion's name is like one here."""
    names = unused["criterion"].unique().sort().to_list()
    alike = ((own, like) for own in criteria for like in get_close_matches(own, names, 1, 0.7))
    if (match := next(alike, None)) is None:
        return None
    ours, theirs = match
    again = tr(
        "If `{theirs}` is your `{ours}`, add the file again with `{options}`.",
        theirs=theirs,
        ours=ours,
        options=shlex.join(["--rename", f"{theirs}={ours}"]),
    )
    labels = unused.filter(criterion=theirs)["label"].drop_nulls().unique().to_list()
    if not (line := _spellings(labels, criteria[ours])):
        return again
    first = tr(
        "Before that, say which labels pass, under [criteria.{ours}] in `kijun.toml`. For only the "
        "highest: `{line}`.",
        ours=ours,
        line=line,
    )
    return sentences(again, first)


def _spellings(labels: list[str], criterion: Criterion) -> str | None:
    """The line that reads a scale of whole numbers as fail and pass, where one is needed."""
    scale = len(labels) <= _MOST_LABELS and all(label.isdecimal() for label in labels)
    if not scale or criterion.labels != (FAIL, PASS) or all(map(criterion.read, labels)):
        return None
    *lower, highest = sorted(labels, key=int)
    meanings = [*(f'{label} = "{FAIL}"' for label in lower), f'{highest} = "{PASS}"']
    return f"spellings = {{ {', '.join(meanings)} }}"  # not translated: TOML
