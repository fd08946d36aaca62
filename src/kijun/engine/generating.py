"""Putting cases to the system under test, on the one runner."""

import asyncio
import inspect
import os
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from kijun.engine.placing import Call, placed
from kijun.engine.progress import progress
from kijun.engine.pump import pump
from kijun.engine.runner import Runner
from kijun.errors import KijunError
from kijun.raters.functions import Function, worker_root
from kijun.records.agents import SystemConfig
from kijun.records.calls import Budget
from kijun.records.outputs import SYSTEM_ERROR, Output
from kijun.records.secrets import hiding
from kijun.systems import command, function
from kijun.systems.replies import Failed, Send, as_columns

_USUAL = ("input", "context")  # and never, unasked, the reference or the expected calls
_ERROR_CHARACTERS = 1100


@dataclass(frozen=True)
class System:
    name: str
    config: SystemConfig
    root: Path

    @property
    def where(self) -> str:
        return f"systems.{self.name}"

    @cached_property
    def source(self) -> Function | None:
        """Only its modules count, since a product often writes to the files that it reads."""
        call = self.config.call
        return Function(call, self.root, self.where, reads=()) if call else None

    @property
    def settings(self) -> dict[str, Any]:
        """What decides its answers. An address does not, and may hold what must not be stored."""
        decisive = {"call", "command", "sees", "params"}
        entry = self.config.model_dump(mode="json", include=decisive, exclude_defaults=True)
        return {"system": self.name, **entry} | ({"code": self.source.code} if self.source else {})

    def sees(self, columns: Collection[str]) -> Sequence[str]:
        """The columns to send. Cases that it cannot be called with are refused before any call."""
        sees = self.config.sees or [name for name in _USUAL if name in columns]
        signature = inspect.signature(self.source.load()) if self.source else None
        if signature and not self.config.sees:
            takes = signature.parameters
            if not any(p.kind is p.VAR_KEYWORD for p in takes.values()):
                sees = []
            sees = [*sees, *(name for name in takes if name in columns and name not in sees)]
        fix = (
            f"The cases have the columns {', '.join(sorted(columns))}. Map yours with "
            f"--column input=YOUR_COLUMN, or name what to send in `sees` under [{self.where}]."
        )
        if signature:
            try:
                signature.bind(**dict.fromkeys([*sees, *self.config.params]))
            except TypeError as error:
                problem = f"{self.where}: {self.config.call} cannot be called: {error}."
                raise KijunError(problem, fix) from None
        for name in sees or _USUAL:
            if name not in columns:
                raise KijunError(f"{self.where} sees {name!r}, and the cases have none.", fix)
        return sees

    @asynccontextmanager
    async def connect(self, budget: Budget) -> AsyncIterator[Send]:
        if self.source:
            yield function.sender(self.source.load(), budget)
        elif self.config.command:
            yield command.sender(self.where, self.config.command, self.root, budget)
        else:
            from kijun.systems import endpoint

            async with endpoint.sender(self.where, self.config, budget) as send:
                yield send


@asynccontextmanager
async def answering(
    system: System, sees: Sequence[str], budget: Budget
) -> AsyncIterator[Call[Output, Output]]:
    """Gives what fills in a trial's answer, or why there is none."""
    config = system.config
    variables = (config.api_key_env or "", *config.headers_env.values())
    hide = hiding(*(os.environ.get(name, "").strip() for name in variables))

    async def answer(trial: Output) -> Output:
        given = {name: trial.get(name) for name in sees} | config.params
        try:
            async with asyncio.timeout(config.timeout):
                columns = as_columns(await send(given))
        except TimeoutError:
            columns = {SYSTEM_ERROR: f"It timed out after {config.timeout:g} s."}
        except Failed as failure:
            said = hide(str(failure))[:_ERROR_CHARACTERS]
            columns = {SYSTEM_ERROR: said.encode(errors="replace").decode()}
        return replace(trial, fields=trial.fields | columns)

    async with system.connect(budget) as send:
        yield answer


@asynccontextmanager
async def _placed(
    system: System, sees: Sequence[str], runner: Runner
) -> AsyncIterator[Call[Output, Output]]:
    """An endpoint gains nothing from a cluster, and its retries must be counted here."""
    cluster, budget = runner.workspace.cluster, runner.budget
    if cluster is None or system.config.url:
        async with answering(system, sees, budget) as answer:
            yield answer
        return
    async with placed(partial(_on_a_worker, system, sees), cluster, budget) as there:

        async def counted(trial: Output) -> Output:
            budget.spend()
            return await there(trial)

        yield counted


def _on_a_worker(
    system: System, sees: Sequence[str]
) -> AbstractAsyncContextManager[Call[Output, Output]]:
    return answering(replace(system, root=worker_root(system.root)), sees, Budget())


def call(
    runner: Runner,
    system: System,
    sees: Sequence[str],
    trials: Sequence[Output],
    save: Callable[[list[Output]], None],
) -> None:
    """Put each trial to the system, and save its answer as it arrives."""

    def saved(outputs: list[Output]) -> None:
        save(outputs)
        advance(len(outputs))

    async def call_all() -> bool:
        async with _placed(system, sees, runner) as answer:
            return await pump(trials, answer, saved, system.config.concurrency)

    with progress("Generating", len(trials)) as advance:
        runner.cut_short = not runner.wait(call_all())
