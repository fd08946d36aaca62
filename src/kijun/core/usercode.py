"""The user's own functions: loading them, and telling one version of their code from another."""

import importlib
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from kijun.core.callable_digest import callable_digest
from kijun.core.code_digest import file_digest, files_matching, path_in, places_of, source_digests
from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.records.base import digest, short
from kijun.records.judges import hiding

_imported: dict[Path, dict[str, str]] = {}  # a project's folder, and its files' digests as loaded


@dataclass(frozen=True)
class Function:
    """A function that the config names as `module:function`, and the code behind it."""

    target: str
    root: Path
    where: str  # its entry in the config, for messages
    reads: tuple[str, ...] | None = None  # its data files, where the config lists them

    @cached_property
    def files(self) -> dict[str, str]:
        """A digest of each of the user's files that decides its answers, by path."""
        self._require_reads()
        return source_digests(self.root, self.module, self.reads)

    @property
    def code(self) -> str:
        """One digest of all its files. A module on its own keeps its version 1 digest."""
        return short(digest(self.files)) if self.files.keys() - self._paths else self.module_code

    @property
    def module_code(self) -> str:
        """The digest of its own module alone, which is all that version 1 formats recorded."""
        return next((self.files[path] for path in self._paths if path in self.files), "")

    @property
    def module(self) -> str:
        return self.target.partition(":")[0]

    @property
    def _paths(self) -> tuple[str, str]:
        stem = self.module.replace(".", "/")
        return f"{stem}/__init__.py", f"{stem}.py"

    def __reduce__(self) -> tuple[Any, ...]:
        return _on_worker, (self.target, str(self.root), self.where, self.reads, self.code)

    def load(self) -> Callable[..., Any]:
        """The function itself, as its code is now."""
        function = self._find()
        try:
            inspect.signature(function)
        except (TypeError, ValueError):
            raise KijunError(
                tr(
                    "{where}: {target!r} is no function with named parameters.",
                    where=self.where,
                    target=self.target,
                ),
                tr("Name a Python function whose parameters are the columns that it reads."),
            ) from None
        return function

    def _find(self) -> Callable[..., Any]:
        module, _, name = self.target.partition(":")
        try:
            function: Callable[..., Any] = getattr(self._import(module), name)
        except (Exception, SystemExit) as error:
            why = hiding()(f"{type(error).__name__}: {error}")
            raise KijunError(
                tr(
                    "{where}: {target!r} cannot be loaded: {why}",
                    where=self.where,
                    target=self.target,
                    why=why,
                ),
                tr(
                    'Write call = "module:function", for a module that imports from {root}.',
                    root=self.root,
                ),
            ) from error
        return function

    def _require_reads(self) -> None:
        if absent := [path for path in self.reads or () if not files_matching(self.root, path)]:
            raise KijunError(
                tr(
                    "{where}.reads names {path!r}, and the project has no such file.",
                    where=self.where,
                    path=absent[0],
                ),
                tr(
                    "Give files or patterns, such as words/*.txt. Paths start from {root}.",
                    root=self.root,
                ),
            )

    def _import(self, module: str) -> ModuleType:
        self._forget_older_code()
        if sys.path[0] != str(self.root):
            sys.path.insert(0, str(self.root))
        importlib.invalidate_caches()
        # Bytecode files would leave the user's checkout dirty after a gate.
        writing, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            return importlib.import_module(module)
        finally:
            sys.dont_write_bytecode = writing

    def _forget_older_code(self) -> None:
        """Unload the project's modules if any has changed: a notebook outlives edits."""
        now = self.files | {f"{self.target} {self.reads}": self.code}  # a file may come or go
        known = _imported.get(self.root)
        if known is None or any(known.get(path, now[path]) != now[path] for path in now):
            loaded = ((root, name) for root, files in _imported.items() for name in files)
            paths = {str(path) for root, name in loaded for path in places_of(root, name)}
            for name, module in list(sys.modules.items()):
                if name != "__main__" and getattr(module, "__dict__", {}).get("__file__") in paths:
                    sys.modules.pop(name, None)
                    sys.modules.pop(name.partition(".")[0], None)
            _imported.clear()
        _imported.setdefault(self.root, {}).update(now)


@dataclass(frozen=True)
class GivenFunction(Function):
    """A callable that was passed in from Python. Its `target` is only a name."""

    function: Callable[..., Any] = field(kw_only=True)

    @cached_property
    def files(self) -> dict[str, str]:
        """A digest of the callable, under its `target`, and one of each file in `reads`."""
        self._require_reads()
        paths = [
            path for pattern in self.reads or () for path in files_matching(self.root, pattern)
        ]
        digests = {path_in(self.root, path): file_digest(path) for path in paths}
        try:
            return digests | {self.target: callable_digest(self.function, self.root)}
        except RecursionError:
            raise KijunError(
                tr(
                    "{where}: the values that the callable uses are nested too deeply to compare.",
                    where=self.where,
                ),
                tr('Put the function in a module, and name it with call = "module:function".'),
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        raise KijunError(
            tr(
                "{where}: a callable that was passed in from Python cannot run on a cluster.",
                where=self.where,
            ),
            tr('Put the function in a module, and name it with call = "module:function".'),
        )

    def _find(self) -> Callable[..., Any]:
        return self.function


def _on_worker(
    target: str, root: str, where: str, reads: tuple[str, ...] | None, code: str
) -> Function:
    """Unpickle a function on a cluster's worker, whose code must match the sender's."""
    function = Function(target, worker_root(root), where, reads)
    if function.code != code:
        raise KijunError(
            tr(
                "{where}: a worker lacks the module of {target!r}, or has another version "
                "of it. It looked in {root}.",
                where=where,
                target=target,
                root=function.root,
            ),
            tr(
                "Give each worker this project at {root}, or start it in a copy of the project.",
                root=root,
            ),
        )
    return function


def worker_root(root: str | Path) -> Path:
    """Where a worker finds the project: at the sender's path, or else in its working folder."""
    return Path(root) if Path(root).is_dir() else Path.cwd()
