"""A digest of all that decides the answers of a callable that was passed in from Python.

A lambda or a notebook's function has no file to digest, so this reads the live objects: the code,
and every value that it can reach through its defaults, its closure and the globals that it names.
Where in doubt a value counts, since a needless change costs calls and a missed one gives stale
verdicts.
"""

import copyreg
import dis
import hashlib
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

from kijun.core.code_digest import file_digest, input_files, source_digests

_FILE_NAME = re.compile(r"[^\n\0]{1,250}\.\w{1,10}")
# The state of a lock, a logger or a pool of connections changes with use, and decides no answer.
_PLUMBING = ("asyncio", "concurrent", "threading", "logging", "httpcore", "httpcore2", "urllib3")
# Of the names with two underscores that hold no function, these alone are the author's.
_AUTHORED = ("__doc__", "__annotations__", "__pydantic_fields__")


def callable_digest(function: object, root: Path) -> str:
    """Digest `function`, with the files of the project at `root` that it names or imports."""
    return _Digester(root).digest(function)[:12]


class _Digester:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._folders = {root, Path.cwd()}  # where a relative path may start
        self._seen: dict[int, tuple[object, str]] = {}  # holding each object keeps its id taken

    def digest(self, value: object) -> str:
        if value is None or type(value) in (bool, int, float, complex):
            return repr(value)
        if type(value) is bytes:
            return hashlib.sha256(value).hexdigest()
        if type(value) is str:
            return _hashed([repr(value), *self._files(value)])
        if id(value) not in self._seen:
            self._seen[id(value)] = value, f"cycle {len(self._seen)}"
            parts = [type(value).__name__, *map(self.digest, self._parts(value))]
            self._seen[id(value)] = value, _hashed(parts)
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> Iterable[object]:
        """What `value` is made of."""
        kind = type(value)
        if kind in (list, tuple):
            return list(value)
        if kind in (set, frozenset):
            return sorted(map(self.digest, value))
        if kind in (dict, MappingProxyType):
            return list(value.items())
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, PurePath):
            inside = value.is_relative_to(self._root)
            return [(value.relative_to(self._root) if inside else value).as_posix()]
        return _definition(value) or _state(value)

    def _function(self, function: FunctionType) -> Iterator[object]:
        code, names = function.__code__, function.__globals__
        if _is_library(sys.modules.get(names.get("__name__", ""))):
            yield names["__name__"], code.co_qualname
        else:
            self._folders.add(Path(code.co_filename).absolute().parent)
            yield code
            for step in _instructions(code):
                if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval != "__file__":
                    yield step.argval in names, names.get(step.argval)
                elif step.opname == "IMPORT_NAME":
                    yield source_digests(self._root, step.argval, None)
        # A library's decorator holds the user's function in these too.
        yield function.__defaults__, function.__kwdefaults__, vars(function)
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # a variable that has no value yet
                yield cell.cell_contents

    def _files(self, text: str) -> list[str]:
        """The digests of the project's files that `text` may name."""
        if not _FILE_NAME.fullmatch(text):
            return []
        paths = {path for start in self._folders for path in input_files(self._root, text, start)}
        in_order = sorted(paths, key=lambda path: path.parts)  # Windows would ignore case
        return [file_digest(path) for path in in_order]


def _definition(value: object) -> Iterable[object]:
    """What code, a method, a class or a module is made of. Empty for any other object."""
    match value:
        case CodeType():
            shape = value.co_argcount, value.co_kwonlyargcount, value.co_flags
            names = value.co_names, value.co_varnames, value.co_freevars
            return value.co_code, value.co_exceptiontable, value.co_consts, shape, names
        case MethodType():
            return value.__func__, value.__self__
        case staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return [value.fget]
        case ModuleType():
            return value.__name__, None if _is_library(value) else _members(vars(value))
        case type() if _is_library(sys.modules.get(value.__module__)):
            return value.__module__, value.__qualname__
        case type():
            return value.__name__, value.__bases__, _members(vars(value))
    return ()


def _state(value: Any) -> list[object]:
    """What pickle would save of an object. A connection or an open file has only its type."""
    if type(value).__module__.partition(".")[0] in _PLUMBING:
        return [type(value)]
    reduce = copyreg.dispatch_table.get(type(value))
    try:
        saved = reduce(value) if reduce else value.__reduce_ex__(4)
    except Exception:
        saved = ""
    if isinstance(saved, str):
        return [type(value), saved, getattr(value, "__dict__", None)]
    return [type(value), *(list(part) if isinstance(part, Iterator) else part for part in saved)]


def _members(members: Mapping[str, object]) -> dict[str, object]:
    return {
        name: member
        for name, member in members.items()
        if not name.startswith("__") or name in _AUTHORED or isinstance(member, FunctionType)
    }


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Those of `code`, and of the functions and comprehensions inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _is_library(module: ModuleType | None) -> bool:
    """Whether `module` is installed or part of Python, and so not the user's to edit."""
    if module is None or module.__name__ == "__main__":
        return False
    file = vars(module).get("__file__")
    if file is None:
        return module.__name__.partition(".")[0] in sys.stdlib_module_names
    return _is_installed(file)


@cache
def _is_installed(file: str) -> bool:
    path = Path(file)
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_packages or path.is_relative_to(sysconfig.get_path("stdlib"))


def _hashed(parts: list[str]) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
