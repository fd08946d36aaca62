"""Reading the definitions of an agent's tools."""

from pathlib import Path
from typing import Any

import orjson

from kijun.errors import KijunError
from kijun.files.project import read_text

_FIX = "Save the list of tools that the model is given, in OpenAI's, Anthropic's or MCP's form."
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")


def read_tools(root: Path, path: str) -> dict[str, Any]:
    """Each tool's name, and the JSON Schema of its arguments."""
    try:
        content = orjson.loads(read_text(root, path))
    except orjson.JSONDecodeError as error:
        raise KijunError(f"{path} is not valid JSON: {error}.", _FIX) from None
    tools = content.get("tools") if isinstance(content, dict) else content
    if not tools or not isinstance(tools, list):
        raise KijunError(f"{path} holds no list of tools.", _FIX)
    schemas: dict[str, Any] = {}
    for number, tool in enumerate(tools, 1):
        match tool:
            case {"function": {"name": str(name)} as entry} | ({"name": str(name)} as entry):
                schemas[name] = next((entry[key] for key in _SCHEMA_KEYS if entry.get(key)), {})
            case {"type": str(built_in)} if built_in != "function":
                schemas[built_in] = {}
            case _:
                raise KijunError(f"{path}: tool {number} has no name.", _FIX)
    return schemas
