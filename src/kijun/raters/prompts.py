"""What a model judge is asked."""

from collections.abc import Mapping, Sequence
from typing import Any

from kijun.records.calls import Example, Prompt
from kijun.records.criteria import REVIEW, Criterion
from kijun.records.outputs import as_text

VERSION = 1


class Template:
    def __init__(self, criterion: Criterion, rubric: str, examples: Sequence[Example]) -> None:
        self.system = f"{criterion.question}\n\n{rubric}"
        verdict = {"type": "string", "enum": [*criterion.labels, REVIEW]}
        self.schema = {"type": "object", "properties": {"verdict": verdict}}

    def prompt(self, view: Mapping[str, Any]) -> Prompt:
        user = "\n".join(f"{name}: {as_text(value)}" for name, value in view.items())
        return Prompt(self.system, user, self.schema)
