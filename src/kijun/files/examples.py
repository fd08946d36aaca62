"""Reading a judge's few-shot examples."""

from pathlib import Path

from kijun.records.calls import Example
from kijun.records.criteria import Criterion


def read_examples(root: Path, path: str, criterion: Criterion) -> tuple[Example, ...]:
    raise NotImplementedError
