"""Reading a file of outputs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import orjson

from kijun.files.options import ReadOptions, Source
from kijun.records.outputs import Output, as_text


def read_outputs(
    source: Source, options: ReadOptions, slice_columns: Sequence[str] = ()
) -> Iterator[Output]:
    lines = source if isinstance(source, list) else map(orjson.loads, Path(source).open("rb"))
    for row in map(dict, lines):
        id, slices = str(row.pop("id")), row.pop("slices", {})
        case_id = str(row.pop("case_id", id))
        yield Output(id, case_id, row, {name: as_text(value) for name, value in slices.items()})
