"""What is known of an agent's tools: which calls are the same, valid, or able to change state."""

import re
from collections.abc import Callable, Iterable, Mapping
from fnmatch import translate
from functools import lru_cache
from typing import Any

from kijun.raters.schemas import validator
from kijun.raters.trajectories import EMPTY
from kijun.records.agents import (
    EXPECTED,
    REPEATS,
    AgentsConfig,
    CallCheck,
    ForbiddenTools,
    ToolCalled,
)
from kijun.records.base import canonical, digest
from kijun.records.criteria import fold
from kijun.records.trajectories import Call, Signature

# Until the config says otherwise, a tool may change state unless its name says that it reads.
_READS = re.compile(
    r"(?:.*(?:__|\.)|web_|file_)?"
    r"(?i:get|list|search|find|look_?up|read|fetch|retrieve|describe|calculate|think)(?![a-z])"
    r"(?!.*_(?:or|and)_)"
)


def named(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Whether a tool's name is one of `patterns`, whatever its case or width."""
    either = re.compile("|".join(translate(fold(pattern)) for pattern in patterns) or "(?!)")
    return lru_cache(1024)(lambda tool: bool(either.match(fold(tool))))


class Toolkit:
    def __init__(self, config: AgentsConfig, schemas: Mapping[str, Any] | None = None) -> None:
        self.config = config
        self.schemas = {fold(tool): schema for tool, schema in (schemas or {}).items()}
        self.ignores = named(config.ignore_tools)
        self._reads = named(config.read_only or ())
        self._changes = named(config.state_changing or ())
        self._ignores_argument = named(config.ignore_arguments)
        self._validators = {
            tool: validator(schema, f"{config.tools}, tool {tool}")
            for tool, schema in self.schemas.items()
        }

    @property
    def rule(self) -> str:
        """What tells an unnecessary call where no judge is asked, as in checks and alerts."""
        return EXPECTED if self.config.unnecessary == EXPECTED else REPEATS

    def definition(self, check: CallCheck) -> dict[str, Any]:
        """All else that decides what `check` finds, for the lock. A new tool alters few checks."""
        if isinstance(check, ToolCalled | ForbiddenTools):
            return {}
        decisive = self.config.model_dump(mode="json", exclude={"tools", "erratic"})
        validates = check.type in ("valid_arguments", "max_argument_retries")
        return decisive | ({"schemas": digest(self.schemas)} if validates else {})

    def changes_state(self, tool: str) -> bool:
        if self._changes(tool):
            return True
        if self.config.read_only is not None:
            return not self._reads(tool)
        return self.config.state_changing is None and not _READS.match(tool)

    def signature(self, call: Call) -> Signature:
        """Key order, spacing, 1 against 1.0 and ignorable arguments make no difference."""
        arguments = call.arguments
        if self.config.ignore_arguments and isinstance(arguments, dict):
            ignored = self._ignores_argument
            arguments = {
                name: value
                for name, value in arguments.items()
                if not (ignored(name) or ignored(f"{call.tool}.{name}"))
            }
        spelled = canonical(arguments)
        return fold(call.tool), canonical(_whole(arguments)) if b".0" in spelled else spelled

    def fault(self, call: Call) -> str | None:
        """What is wrong with the call as it was made, in words that quote none of it."""
        if not self.schemas or call.fault not in (None, EMPTY):
            return call.fault
        if fold(call.tool) not in self.schemas:
            return "The tool is not among the tools' definitions"
        error = next(self._validators[fold(call.tool)].iter_errors(call.arguments), None)
        if error is None:
            return None
        rule = ".".join(str(key) for key in error.schema_path if key != "properties")
        return f"The arguments break the rule `{rule}` of the tool's schema"


def _whole(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _whole(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_whole(inner) for inner in value]
    exact = isinstance(value, float) and value.is_integer() and abs(value) < 2**63
    return int(value) if exact else value
