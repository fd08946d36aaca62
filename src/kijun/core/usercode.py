"""Loading and calling the user's own Python functions, named as `module:function`."""

import asyncio
import importlib
import inspect
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Self, TypeVar

from kijun.core.code_digest import files_matching, source_digests
from kijun.errors import KijunError
from kijun.records.base import digest, short
from kijun.records.judges import hiding

_imported: dict[Path, dict[str, str]] = {}  # a project's folder, and its files' digests as loaded


@dataclass(frozen=True)
class Function:
    """A function that the config names, and the version of the project's code behind it."""

    target: str
    root: Path
    where: str  # its entry in the config, for messages
    reads: tuple[str, ...] | None = None  # its data files, where the config lists them

    @cached_property
    def files(self) -> dict[str, str]:
        """A digest of each file in the project that decides its answers, by path."""
        if absent := [path for path in self.reads or () if not files_matching(self.root, path)]:
            raise KijunError(
                f"{self.where}.reads names {absent[0]!r}, and the project has no such file.",
                f"Give files or patterns, such as words/*.txt. Paths start from {self.root}.",
            )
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
        return _arrived, (self.target, str(self.root), self.where, self.reads, self.code)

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
        """A notebook outlives edits and projects, and must not run yesterday's code."""
        now = self.files | {f"{self.target} {self.reads}": self.code}  # a file may come or go
        known = _imported.get(self.root)
        if known is None or any(known.get(path, now[path]) != now[path] for path in now):
            paths = {str(root / path) for root, files in _imported.items() for path in files}
            for name, module in list(sys.modules.items()):
                if name != "__main__" and getattr(module, "__dict__", {}).get("__file__") in paths:
                    sys.modules.pop(name, None)
                    sys.modules.pop(name.partition(".")[0], None)
            _imported.clear()
        _imported.setdefault(self.root, {}).update(now)


def _arrived(
    target: str, root: str, where: str, reads: tuple[str, ...] | None, code: str
) -> Function:
    """On a cluster's worker. Answers are stored under the sender's code, so its own must match."""
    function = Function(target, worker_root(root), where, reads)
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


T = TypeVar("T")
Inbox = SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]  # None ends its thread


class Threads:
    """Python cannot stop a thread, and in the standard pool one that hangs blocks even the exit.

    Here it is left behind, and another takes its place.
    """

    def __init__(self, count: int) -> None:
        self._places = asyncio.Semaphore(count)
        self._idle: list[Inbox] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._idle:
            self._idle.pop().put(None)

    async def run(self, work: Callable[[], T], timeout: float | None = None) -> T:
        """The wait for a free thread does not count towards `timeout`."""
        async with self._places:
            inbox, outcome = self._idle.pop() if self._idle else _start(), Future[T]()
            outcome.set_running_or_notify_cancel()
            inbox.put((work, outcome))
            try:
                async with asyncio.timeout(timeout):
                    return await asyncio.wrap_future(outcome)
            finally:
                if outcome.done():
                    self._idle.append(inbox)
                else:
                    inbox.put(None)


def _start() -> Inbox:
    inbox = Inbox()
    threading.Thread(target=_serve, args=[inbox], daemon=True).start()
    return inbox


def _serve(inbox: Inbox) -> None:
    for work, outcome in iter(inbox.get, None):
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)
