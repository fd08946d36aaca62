"""Reading a judge's few-shot examples."""

from pathlib import Path

from kijun.errors import KijunError
from kijun.files.options import ReadOptions
from kijun.files.outputs import read_rows
from kijun.records.calls import Example
from kijun.records.criteria import REVIEW, Criterion, fold
from kijun.records.outputs import as_text


def read_examples(root: Path, path: str, criterion: Criterion) -> tuple[Example, ...]:
    """A table with the columns that the judge sees, `label`, and optionally `reason`."""
    examples = []
    for row, fields, slices, _ in read_rows(root / path, ReadOptions(), ["reason"], ["label"]):
        given, reason = as_text(fields.pop("label", "")), as_text(fields.pop("reason", ""))
        label = REVIEW if fold(given) == REVIEW else criterion.read(given)
        if label is None:
            raise KijunError(
                f"{path}, row {row}: label {given[:80]!r} is not a known label.",
                f"Give every example one of: {', '.join(criterion.labels)}.",
            )
        # A checkout's line endings must not change the judge's digest.
        shown = {name: _unix(value) for name, value in (slices | fields).items()}
        examples.append(Example(shown=shown, label=label, reason=reason.replace("\r\n", "\n")))
    return tuple(examples)


def _unix(value: object) -> object:
    return value.replace("\r\n", "\n") if isinstance(value, str) else value
