"""An agent's tools: their definitions, and which calls are the same, valid or read-only."""

import re
from collections.abc import Callable, Iterable, Mapping
from fnmatch import translate
from functools import lru_cache
from pathlib import Path
from typing import Any

import jsonschema_rs

from kijun.errors import KijunError
from kijun.files.project import read_text
from kijun.i18n import tr
from kijun.records import json_text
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
from kijun.records.messages import EMPTY
from kijun.records.outputs import as_text
from kijun.records.trajectories import Signature, ToolCall

_BACKTRACKING = jsonschema_rs.FancyRegexOptions(backtrack_limit=100_000)
# Until the config says otherwise, a tool may change state unless its name says that it reads.
_READS = re.compile(
    r"(?:.*(?:__|\.)|web_|file_)?"
    r"(?i:get|list|search|find|look_?up|read|fetch|retrieve|describe|calculate|think)(?![a-z])"
    r"(?!.*_(?:or|and)_)"
)
_FIX = tr("Save the list of tools that the model is given, in OpenAI's, Anthropic's or MCP's form.")
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")


def validator(schema: Any, where: str) -> jsonschema_rs.Validator:
    """Compile a JSON Schema. It never fetches a `$ref`."""
    try:
        return jsonschema_rs.validator_for(
            as_text(schema), validate_formats=True, offline=True, pattern_options=_BACKTRACKING
        )
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise KijunError(
            tr(
                "{where}: the schema cannot be used: {reason}",
                where=where,
                reason=str(error).splitlines()[0],
            ),
            tr("Give a valid JSON Schema whose `$ref`s all point inside it."),
        ) from None


def named(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Whether a tool's name is one of `patterns`, whatever its case or width."""
    either = re.compile("|".join(translate(fold(pattern)) for pattern in patterns) or "(?!)")
    return lru_cache(1024)(lambda tool: bool(either.match(fold(tool))))


class Tools:
    """What `[agents]` and the tools' definitions say about each tool."""

    def __init__(self, config: AgentsConfig, schemas: Mapping[str, Any] | None = None) -> None:
        self.config = config
        self.schemas = {fold(tool): schema for tool, schema in (schemas or {}).items()}
        self.ignores = named(config.ignore_tools)
        self._reads = named(config.read_only or ())
        self._changes = named(config.state_changing or ())
        self._ignores_argument = named(config.ignore_arguments)
        self._validators = {
            tool: validator(schema, tr("{path}, tool {tool}", path=config.tools, tool=tool))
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

    def signature(self, call: ToolCall) -> Signature:
        """What equal calls share. Key order, spacing, 1.0 for 1 and ignored arguments vanish."""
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

    def fault(self, call: ToolCall) -> str | None:
        """What is wrong with the call as it was made, in words that quote none of it."""
        if not self.schemas or call.fault not in (None, EMPTY):
            return call.fault
        if fold(call.tool) not in self.schemas:
            return tr("The tool is not among the tools' definitions")
        error = next(self._validators[fold(call.tool)].iter_errors(call.arguments), None)
        if error is None:
            return None
        rule = ".".join(str(key) for key in error.schema_path if key != "properties")
        return tr("The arguments break the rule `{rule}` of the tool's schema", rule=rule)


def _whole(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _whole(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_whole(inner) for inner in value]
    exact = isinstance(value, float) and value.is_integer() and abs(value) < 2**63
    return int(value) if exact else value


def read_tools(root: Path, path: str) -> dict[str, Any]:
    """Each tool's name, and the JSON Schema of its arguments."""
    try:
        content = json_text.loads(read_text(root, path))
    except json_text.NotJson as error:
        raise KijunError(
            tr("{path} is not valid JSON: {error}.", path=path, error=error), _FIX
        ) from None
    tools = content.get("tools") if isinstance(content, dict) else content
    if not tools or not isinstance(tools, list):
        raise KijunError(tr("{path} holds no list of tools.", path=path), _FIX)
    schemas: dict[str, Any] = {}
    for number, tool in enumerate(tools, 1):
        match tool:
            case {"function": {"name": str(name)} as entry} | ({"name": str(name)} as entry):
                schemas[name] = next((entry[key] for key in _SCHEMA_KEYS if entry.get(key)), {})
            case {"type": str(built_in)} if built_in != "function":
                schemas[built_in] = {}
            case _:
                raise KijunError(
                    tr("{path}: tool {number} has no name.", path=path, number=number), _FIX
                )
    return schemas
