"""Loading the user's own Python functions, named as `module:function`."""

import hashlib
import importlib
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from kijun.errors import KijunError
from kijun.records.secrets import hiding

_imported: dict[str, tuple[Path, str]] = {}  # each project module's folder and source, as loaded


@dataclass(frozen=True, slots=True)
class Function:
    """`code` is a digest of the module's source, where the module lies in the project."""

    target: str
    root: Path
    where: str  # its entry in the config, for messages

    @property
    def code(self) -> str:
        *packages, module = self.target.partition(":")[0].split(".")
        spec = PathFinder.find_spec(module, [str(self.root.joinpath(*packages))])
        if spec is None or spec.origin is None:
            return ""
        source = Path(spec.origin).read_bytes().replace(b"\r\n", b"\n")
        return hashlib.sha256(source).hexdigest()[:12]

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, (self.target, str(self.root), self.where, self.code)

    def load(self) -> Callable[..., Any]:
        module, _, name = self.target.partition(":")
        try:
            function: Callable[..., Any] = getattr(self._import(module), name)
        except (Exception, SystemExit) as error:
            why = hiding()(f"{type(error).__name__}: {error}")
            raise KijunError(
                f"{self.where}: {self.target!r} cannot be loaded: {why}",
                f'Write call = "module:function", for a module that imports from {self.root}.',
            ) from error
        try:
            inspect.signature(function)
        except (TypeError, ValueError):
            raise KijunError(
                f"{self.where}: {self.target!r} is no function with named parameters.",
                "Name a Python function whose parameters are the columns that it reads.",
            ) from None
        return function

    def _import(self, module: str) -> Any:
        # A notebook outlives edits and projects, and must not run yesterday's code.
        version = (self.root, self.code)
        if _imported.setdefault(module, version) != version:
            for name in (module, module.partition(".")[0]):
                sys.modules.pop(name, None)
            _imported[module] = version
        if sys.path[0] != str(self.root):
            sys.path.insert(0, str(self.root))
        importlib.invalidate_caches()
        # Bytecode files would leave the user's checkout dirty after a gate.
        writing, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            return importlib.import_module(module)
        finally:
            sys.dont_write_bytecode = writing


def _arrived(target: str, root: str, where: str, code: str) -> Function:
    """On a cluster's worker. Answers are stored under the sender's code, so its own must match."""
    function = Function(target, worker_root(root), where)
    if function.code != code:
        raise KijunError(
            f"{where}: a worker lacks the module of {target!r}, or has another version of it. "
            f"It looked in {function.root}.",
            f"Give each worker this project at {root}, or start it in a copy of the project.",
        )
    return function


def worker_root(root: str | Path) -> Path:
    """Where a worker finds the project: at the sender's path, or else in its working folder."""
    return Path(root) if Path(root).is_dir() else Path.cwd()
