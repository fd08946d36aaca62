"""Makes each check of the config ready to run."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from kijun.core.agents.tools import Tools
from kijun.core.checks import calls, retrieval, text, values
from kijun.core.checks.budgets import within_budget
from kijun.core.checks.functions import CheckFunction
from kijun.core.checks.text import ANSWER, PAIR, InspectText, on_answers
from kijun.core.usercode import Function
from kijun.files.columns import missing_column
from kijun.i18n import tr
from kijun.privacy.detector import PersonalDataDetector
from kijun.records import checks as entries
from kijun.records.findings import Inspect
from kijun.records.outputs import SYSTEM_ERROR


@dataclass(frozen=True, slots=True)
class Check:
    """A check that is ready to run: the columns that it needs, and what inspects an output."""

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

    def require(self, columns: Collection[str], source: str) -> None:
        """Refuse outputs that lack a column which the check reads."""
        if missing := self.lacks(columns):
            fix = tr(
                "Add it, map another with --column {column}=NAME, or remove the check.",
                column=missing[0],
            )
            raise missing_column(
                source, missing[0], sorted(columns), fix, reader=f"checks.{self.name}"
            )


@dataclass(frozen=True, slots=True)
class CheckContext:
    """What checks need of their project."""

    function: Callable[[str], Function]  # that of a check with `call`, by the check's name
    toolkit: Tools
    detector: PersonalDataDetector
    masked: bool  # the outputs have been through the masker
    variation: Mapping[int, float]  # between the trials of each output's case, by its key


def build(name: str, entry: entries.CheckConfig, context: CheckContext) -> Check:
    """Make the config's entry `[checks.NAME]` ready to run."""
    where = f"checks.{name}"
    if isinstance(entry, entries.FunctionCheck):
        function = CheckFunction(context.function(name), entry)
        return Check(name, entry, function.needs, function.inspect)
    if isinstance(entry, entries.Retrieval):
        return Check(name, entry, entry.needs, retrieval.inspector(entry))
    if isinstance(entry, entries.BudgetCheck):
        return Check(name, entry, entry.needs, within_budget(entry))
    if isinstance(entry, entries.TextCheck):
        return Check(name, entry, entry.needs, on_answers(_on_text(entry, context, where)))
    return Check(
        name, entry, entry.needs, calls.inspector(entry, context.toolkit, context.variation)
    )


def _on_text(entry: Any, context: CheckContext, where: str) -> InspectText:
    builders: dict[str, Callable[[], InspectText]] = {
        "json_schema": lambda: values.json_schema(entry.shape, where),
        "required_fields": lambda: values.required_fields(entry),
        "banned": lambda: text.banned(entry),
        "required": lambda: text.required(entry),
        "regex": lambda: text.regex(entry, where),
        "max_length": lambda: text.max_length(entry),
        "equals": lambda: values.equals(entry),
        "number": lambda: values.number(entry),
        "citations": lambda: text.citations(entry),
        "urls": lambda: text.urls(entry),
        "personal_data": lambda: text.personal_data(context.detector, context.masked),
    }
    return builders[entry.type]()
