"""Keys and values as `kijun.toml` spells them, for a new project and for lines to paste."""

import json
import re
from collections.abc import Mapping


def table(section: str, name: str, keys: Mapping[str, object]) -> str:
    """The heading [SECTION.NAME], and a line for each key."""
    lines = (f"{key(own)} = {value(given)}" for own, given in keys.items())
    return "\n".join([f"[{section}.{key(name)}]", *lines])


def key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else value(name)


def value(given: object) -> str:
    """A value as TOML, whose strings are JSON's but for DEL."""
    if isinstance(given, dict):
        return "{ " + ", ".join(f"{key(k)} = {value(v)}" for k, v in given.items()) + " }"
    if isinstance(given, list | tuple):
        return f"[{', '.join(map(value, given))}]"
    if isinstance(given, float):
        return f"{given:.15g}"
    return json.dumps(given, ensure_ascii=False).replace("\x7f", "\\u007f")
