"""Puts off imports and patterns until their first use, so that a command pays only for its own."""

import ast
import inspect
import re
import sys
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

__all__ = ["OnUse", "load_on_use", "module", "pattern", "pl"]


class OnUse:
    """Stands for the module or pattern that `make` returns, and has its attributes."""

    def __init__(self, make: Callable[[], object]) -> None:
        self._make = make

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # asked by pickle and by inspection, which are no use of it
            raise AttributeError(name)
        vars(self)[name] = value = getattr(self._make(), name)
        return value


def module(name: str) -> Any:
    """A module that is imported at its first use."""
    return OnUse(partial(import_module, name))


# For the modules that every command loads, since some commands need no frame.
if TYPE_CHECKING:
    import polars as pl
else:
    pl = module("polars")


def pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """A pattern that is compiled at its first use. A range of kanji takes a millisecond."""
    return cast("re.Pattern[str]", OnUse(partial(re.compile, source, flags)))


def load_on_use(package: str) -> Callable[[str], object]:
    """A `__getattr__` for `package`, which makes the import that its source has for the name.

    The package's `__init__.py` imports its public names as usual, but for type checkers alone:

        if TYPE_CHECKING:
            from kijun.features.lock.command import lock
        else:
            __getattr__ = load_on_use(__name__)
    """

    def load(name: str) -> object:
        if name not in sys.modules[package].__all__:  # not translated: Python's own words
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        source, original = _imports(package)[name]
        return getattr(import_module(source), original)

    return load


@cache
def _imports(package: str) -> dict[str, tuple[str, str]]:
    """Each name that the package's source imports, with its module and its name there."""
    return {
        alias.asname or alias.name: (node.module, alias.name)
        for node in ast.walk(ast.parse(inspect.getsource(sys.modules[package])))
        if isinstance(node, ast.ImportFrom) and node.module
        for alias in node.names
    }
