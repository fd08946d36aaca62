"""Loads a package's public names on first use, so that a command imports only what it needs.

The package's `__init__.py` imports them in the usual way, but for type checkers alone:

    if TYPE_CHECKING:
        from kijun.features.lock.command import lock
    else:
        __getattr__ = load_on_use(__name__)
"""

import ast
import inspect
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module


def load_on_use(package: str) -> Callable[[str], object]:
    """A `__getattr__` for `package`, which makes the import that its source has for the name."""

    def load(name: str) -> object:
        if name not in sys.modules[package].__all__:  # not translated: Python's own words
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module, original = _imports(package)[name]
        return getattr(import_module(module), original)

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
