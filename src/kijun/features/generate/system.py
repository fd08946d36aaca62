"""The system under test, and putting trials to it, here or on a cluster."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from kijun.core.runner.cluster import Call, placed
from kijun.core.runner.concurrency import run_jobs
from kijun.core.runner.functions import Caller, Threads
from kijun.core.runner.lookahead import Lookahead
from kijun.core.runner.runner import Runner
from kijun.core.usercode import Function, worker_root
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.generate.senders import (
    CaseFailed,
    Send,
    as_columns,
    command_sender,
    endpoint_sender,
    function_sender,
)
from kijun.i18n import sentences, tr
from kijun.records.agents import SystemConfig
from kijun.records.calls import Budget
from kijun.records.columns import LATENCY
from kijun.records.judges import hiding
from kijun.records.outputs import SYSTEM_ERROR, Output
from kijun.render.progress import progress

_USUAL = ("input", "context")  # and never, unasked, the reference or the expected calls
_ERROR_CHARACTERS = 1100


@dataclass(frozen=True)
class System:
    """The system under test, as `[systems.NAME]` describes it."""

    name: str
    config: SystemConfig
    root: Path
    given: Function | None = None  # a callable that was passed in from Python

    @property
    def where(self) -> str:
        return f"systems.{self.name}"

    @cached_property
    def source(self) -> Function | None:
        """Its function, if it is one. Only modules count as its code: products write to files."""
        call = self.config.call
        return self.given or (Function(call, self.root, self.where, reads=()) if call else None)

    @property
    def settings(self) -> dict[str, Any]:
        """What decides its answers. An address does not, and may hold what must not be stored."""
        decisive = {"call", "command", "sees", "params"}
        entry = self.config.model_dump(mode="json", include=decisive, exclude_defaults=True)
        return {"system": self.name, **entry} | ({"code": self.source.code} if self.source else {})

    def sees(self, columns: Collection[str]) -> Sequence[str]:
        """The columns to send. Cases that it cannot be called with are refused before any call."""
        sees = self.config.sees or [name for name in _USUAL if name in columns]
        fix = tr(
            "The cases have the columns {columns}. Map yours with --column "
            "input=YOUR_COLUMN, or name what to send in `sees` under [{where}].",
            columns=", ".join(sorted(columns)),
            where=self.where,
        )
        if self.source:
            caller = self._caller(self.source)
            if not self.config.sees:
                named = [name for name in caller.named if name in columns]
                sees = list(dict.fromkeys([*sees, *named])) if caller.takes_all else named
            caller.require(sees, fix)
        if missing := [name for name in sees or _USUAL if name not in columns]:
            raise KijunError(
                tr(
                    "{where} sees {column!r}, and the cases have none.",
                    where=self.where,
                    column=missing[0],
                ),
                fix,
            )
        return sees

    @asynccontextmanager
    async def connect(self, budget: Budget) -> AsyncIterator[Send]:
        """Give what sends one case to the system."""
        if self.source:
            yield function_sender(self._caller(self.source), budget)
        elif self.config.command:
            yield command_sender(self.where, self.config.command, self.root, budget)
        else:
            async with endpoint_sender(self.where, self.config, budget) as send:
                yield send

    def _caller(self, source: Function) -> Caller:
        config = self.config
        return Caller(
            source,
            sees=config.sees,
            params=config.params,
            timeout=config.timeout,
            limit_plain=True,  # a product that hangs has failed its case
            threads=Threads(self.where, config.concurrency),
        )


def find_system(workspace: Workspace, name: str) -> System:
    systems = workspace.config.systems
    if name not in systems:
        raise KijunError(
            sentences(
                tr("kijun.toml has no [systems.{name}].", name=name),
                tr("Its systems are: {names}.", names=", ".join(systems)) if systems else None,
            ),
            tr('Add it, with call = "module:function", command = ["PROGRAM", ...] or url = "...".'),
        )
    return System(name, systems[name], workspace.root)


def open_system(
    runner: Runner,
    system: System,
    sees: Sequence[str],
    budget: Budget,
    arrived: Callable[[Output], None] | None = None,
) -> Lookahead[Output, Output]:
    """What answers trials until the runner ends. `arrived` sees each answer, on its loop."""
    connection = _placed(system, sees, runner.workspace.cluster, budget)
    answer = runner.wait(runner.pools.keep_open(connection))

    async def shown(trial: Output) -> Output:
        output = await answer(trial)
        if arrived:
            arrived(output)
        return output

    most = system.config.concurrency
    return runner.pools.add(shown, attrgetter("id"), most, lambda: most)


def call_system(
    runner: Runner,
    calls: Lookahead[Output, Output],
    trials: Sequence[Output],
    save: Callable[[list[Output]], None],
) -> None:
    """Put each trial to the system, and save its answer as it arrives."""

    def saved(outputs: list[Output]) -> None:
        save(outputs)
        advance(len(outputs))

    with progress(tr("Generating"), len(trials)) as advance:
        runner.cut_short = not runner.wait(
            run_jobs(calls.round(trials), calls.do, saved, calls.most)
        )


@asynccontextmanager
async def _answering(
    system: System, sees: Sequence[str], budget: Budget
) -> AsyncIterator[Call[Output, Output]]:
    """Give what fills in a trial's answer, or why there is none."""
    config = system.config
    variables = (config.api_key_env or "", *config.headers_env.values())
    hide = hiding(*(os.environ.get(name, "").strip() for name in variables))

    async def answer(trial: Output) -> Output:
        given = {name: trial.get(name) for name in sees} | config.params
        started = time.perf_counter()
        try:
            async with asyncio.timeout(None if system.source else config.timeout):  # see `Caller`
                columns = as_columns(await send(given))
        except TimeoutError:
            # not translated: stored in the run
            columns = {SYSTEM_ERROR: f"It timed out after {config.timeout:g} s."}
        except CaseFailed as failure:
            why = hide(str(failure))[:_ERROR_CHARACTERS]
            columns = {SYSTEM_ERROR: why.encode(errors="replace").decode()}
        measured = {LATENCY: round(1000 * (time.perf_counter() - started))}
        return replace(trial, fields=trial.fields | measured | columns)  # the system's own wins

    async with system.connect(budget) as send:
        yield answer


@asynccontextmanager
async def _placed(
    system: System, sees: Sequence[str], cluster: str | None, budget: Budget
) -> AsyncIterator[Call[Output, Output]]:
    """Answer here, or on a cluster. An endpoint stays here, where its retries are counted."""
    if cluster is None or system.config.url:
        async with _answering(system, sees, budget) as answer:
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
    return _answering(replace(system, root=worker_root(system.root)), sees, Budget())
