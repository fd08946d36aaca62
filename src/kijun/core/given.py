"""Judges and checks that are passed in from Python as callables, and join those of `kijun.toml`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from kijun.core.usercode import Function, GivenFunction
from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.records.config import Config

Callables = Mapping[str, Callable[..., Any]]  # by the name of their judge or check
Sections = Mapping[str, Callables]  # under "judges" and "checks", as in the config

_OF_A_MODEL = ("model", "rubric", "examples", "params", "base_url", "api_key_env", "price")


def name_of(function: Callable[..., Any]) -> str:
    """The name of a judge that is given as a bare function."""
    name: str = getattr(function, "__name__", "")
    if not name.isidentifier():
        raise KijunError(
            tr("A judge needs a name, and this callable has none."),
            tr('Give it one, as in judges={{"polite": function}}.'),
        )
    return name


def with_callables(sections: Sections, content: dict[str, Any]) -> dict[str, Any]:
    """The content of `kijun.toml`, with an entry for each callable.

    A callable takes the place of the model, function or rule of its name, and keeps the settings
    that still apply. A judge with no criterion of its own answers the project's only one.
    """
    criteria = _table(content, "criteria")
    for section, callables in sections.items():
        for name in callables:
            entries = _table(content, section)
            entry = _table(entries, name)
            if "model" in entry:
                entry = {key: value for key, value in entry.items() if key not in _OF_A_MODEL}
            if entry.get("type", "call") != "call":
                entry = {"alert": entry.get("alert", False)}
            if section == "judges" and name not in criteria and len(criteria) == 1:
                entry = {"criterion": next(iter(criteria))} | entry
            content = content | {section: entries | {name: entry | {"call": _call(section, name)}}}
    return content


def given_functions(sections: Sections, root: Path, config: Config) -> dict[str, Function]:
    """Each callable, by the `call` of its entry."""
    functions: dict[str, Function] = {}
    for section, callables in sections.items():
        for name, function in callables.items():
            call, reads = _call(section, name), getattr(config, section)[name].reads
            given = GivenFunction(call, root, f"{section}.{name}", reads, function=function)
            given.load()
            _ = given.files  # digest it now, before any call changes the values that it holds
            functions[call] = given
    return functions


def _call(section: str, name: str) -> str:
    """What stands for a callable in a contract and in the lock. No module has such a name."""
    return f"<{section}.{name}>"


def _table(content: Mapping[str, Any], key: str) -> dict[str, Any]:
    value = content.get(key)
    return value if isinstance(value, dict) else {}
