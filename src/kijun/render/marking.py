"""Marking where two answers differ, so that a reviewer's eye goes there first."""

import re
from collections.abc import Iterable

from markupsafe import Markup
from rapidfuzz.distance import Indel

from kijun.render.writing import visible

_PIECES = re.compile(r"[A-Za-z0-9]+|.", re.DOTALL)  # Japanese has no spaces to split at
_ALIKE = 0.6  # below this, marks would cover nearly everything
_MOST_PIECES = 20_000


def differences(before: str, after: str) -> tuple[Markup, Markup]:
    old, new = (_PIECES.findall(visible(text)) for text in (before, after))
    if len(old) + len(new) > _MOST_PIECES or Indel.normalized_similarity(old, new) < _ALIKE:
        return Markup().join(old), Markup().join(new)
    edits = Indel.opcodes(old, new)
    return (
        _joined((old[e.src_start : e.src_end], e.tag == "equal") for e in edits),
        _joined((new[e.dest_start : e.dest_end], e.tag == "equal") for e in edits),
    )


def _joined(stretches: Iterable[tuple[list[str], bool]]) -> Markup:
    return Markup().join(
        "".join(pieces) if same else Markup("<mark>{}</mark>").format("".join(pieces))
        for pieces, same in stretches
        if pieces
    )
