"""Checks: rules that decide what rules can, with no model call."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kijun.core.agents.tools import Tools
from kijun.core.checks import calls, functions
from kijun.core.checks import text as citations
from kijun.core.checks import text as urls
from kijun.core.checks import text as wording
from kijun.core.checks import values as reference
from kijun.core.checks import values as structure
from kijun.core.checks.text import ANSWER, PAIR, InspectText, on_answers
from kijun.core.usercode import Function
from kijun.errors import KijunError
from kijun.privacy.detector import PersonalDataDetector
from kijun.records import checks as entries
from kijun.records.findings import Inspect
from kijun.records.outputs import SYSTEM_ERROR


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    entry: entries.CheckConfig
    needs: tuple[str, ...]
    inspect: Inspect

    def lacks(self, columns: Collection[str]) -> list[str]:
        """The columns that it reads and that a run with these `columns` does not have."""
        held = {*columns}
        if "messages" in held or held.issuperset(PAIR):
            held.add(ANSWER)
        elif SYSTEM_ERROR in held and ANSWER not in held:  # the system crashed on every case
            held |= {ANSWER, "messages"}
        return [column for column in self.needs if column not in held]

    def require(self, columns: Collection[str], what: str) -> None:
        if missing := self.lacks(columns):
            raise KijunError(
                f"checks.{self.name} reads the column {missing[0]!r}, and {what} has none.",
                f"Add it, map another with --column {missing[0]}=NAME, or remove the check.",
            )


@dataclass(frozen=True, slots=True)
class CheckContext:
    """What checks need of their project."""

    root: Path
    toolkit: Tools
    detector: PersonalDataDetector
    masked: bool  # the outputs have been through the masker
    variation: Mapping[int, float]  # between the trials of each output's case, by its key


def build(name: str, entry: entries.CheckConfig, setting: CheckContext) -> Check:
    where = f"checks.{name}"
    if isinstance(entry, entries.FunctionCheck):
        function = Function(entry.call, setting.root, where, entry.reads).load()
        columns = dict.fromkeys(entry.sees, True) if entry.sees else functions.parameters(function)
        needs = tuple(column for column, needed in columns.items() if needed)
        return Check(name, entry, needs, functions.calling(function, columns, where))
    if isinstance(entry, entries.TextCheck):
        return Check(name, entry, entry.needs, on_answers(_on_text(entry, setting, where)))
    return Check(
        name, entry, entry.needs, calls.inspector(entry, setting.toolkit, setting.variation)
    )


def _on_text(entry: Any, setting: CheckContext, where: str) -> InspectText:
    builders: dict[str, Callable[[], InspectText]] = {
        "json_schema": lambda: structure.json_schema(entry.shape, where),
        "required_fields": lambda: structure.required_fields(entry),
        "banned": lambda: wording.banned(entry),
        "required": lambda: wording.required(entry),
        "regex": lambda: wording.regex(entry, where),
        "max_length": lambda: wording.max_length(entry),
        "equals": lambda: reference.equals(entry),
        "number": lambda: reference.number(entry),
        "citations": lambda: citations.citations(entry),
        "urls": lambda: urls.urls(entry),
        "personal_data": lambda: wording.personal_data(setting.detector, setting.masked),
    }
    return builders[entry.type]()
